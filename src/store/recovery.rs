//! Opens the store: makes the files on disk and the manifest agree.
//!
//! After a crash they differ only by files that the database has marked as copies, which are
//! deleted. Any other file that is not listed may be the only copy of its fixes, so it is listed.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::entry::{Entry, PENDING, Partition, RETIRED, ROUTES, pending_key, retired_key};
use super::files::{self, Files};
use super::{Contents, Repaired, Result, Segment, Store, index};
use crate::db::{self, Db, Family, Write};
use crate::os::durable;

/// How often the store has been opened. Without it, there is no manifest.
const STARTS: &str = "store/starts";
/// Format 2 did not mark pending files, so until this is set any unlisted one may be from a crash.
const MARKS_PENDING: &str = "store/marks_pending";
/// Format 2's name for it.
const FORMER_UNDATED_FOLDER: &str = "date=__HIVE_DEFAULT_PARTITION__";

pub(crate) fn has_manifest(db: &Db) -> db::Result<bool> {
    Ok(db.get::<u64>(Family::Meta, STARTS)?.is_some())
}

/// What is on disk, before anything is done about it.
pub(crate) struct Recovery {
    /// Segments that the database has never heard of, which show that it is behind.
    pub unknown_segments: usize,
    starts: u64,
    store: Store,
    copies: Vec<PathBuf>,
    to_list: Vec<PathBuf>,
    /// Deletes the marks, and the indexes of segments that still had readers at the last stop.
    tidying: Write,
}

impl Recovery {
    /// Reads no segment, and marks as damaged those that are listed and missing.
    pub(crate) fn inspect(db: Arc<Db>, root: &Path) -> Result<Self> {
        _ = fs::remove_dir_all(root.join(files::UNFINISHED));
        for folder in [ROUTES, files::UNFINISHED] {
            fs::create_dir_all(root.join(folder))?;
        }
        durable::sync_folder(root)?;
        move_out_of_former_undated_folder(&root.join(ROUTES))?;
        let starts = db.get(Family::Meta, STARTS)?.unwrap_or(0);
        let files = Arc::new(Files::open(db, root, starts + 1)?);
        let mut unlisted: BTreeSet<_> = files.on_disk()?.into_iter().collect();
        let mut contents = Contents::default();
        files.db.each(Family::Manifest, &[], |_, entry: Entry| {
            // A start that was cut short may have given out stamps without being counted.
            files.generations.raise_to(entry.last_stamp);
            let segment = Segment::new(&files, entry);
            if !unlisted.remove(&segment.path()) {
                segment.set_aside("the file is missing, or was set aside earlier");
            }
            contents.insert(segment);
        })?;
        files.next_id.store(
            first_unused_id(&files, &contents, &unlisted),
            Ordering::Relaxed,
        );
        let store = Store::new(files, contents);
        let mut recovery = Self {
            unknown_segments: 0,
            starts,
            store,
            copies: vec![],
            to_list: vec![],
            tidying: Write::default(),
        };
        recovery.classify_unlisted(unlisted)?;
        Ok(recovery)
    }

    fn classify_unlisted(&mut self, unlisted: BTreeSet<PathBuf>) -> Result<()> {
        let db = &self.store.files.db;
        let listed: HashSet<_> = self
            .store
            .contents()
            .segments()
            .map(|segment| segment.entry.key().to_vec())
            .collect();
        let mut retired = HashSet::new();
        let mut pending = HashSet::new();
        db.each(Family::Meta, RETIRED, |key, ()| {
            if !listed.contains(key) {
                index::stage_delete(key, &mut self.tidying);
                retired.insert(key.to_vec());
            }
            self.tidying.delete(Family::Meta, retired_key(key));
        })?;
        db.each(Family::Meta, PENDING, |name, ()| {
            pending.insert(name.to_vec());
            self.tidying.delete(Family::Meta, pending_key(name));
        })?;
        let every_copy_is_marked =
            db.get::<()>(Family::Meta, MARKS_PENDING)?.is_some() || self.starts == 0;
        // A pending file is a copy only of what is still there.
        let is_whole = self.store.size().damaged_segments == 0 && !db.has_lost_writes;
        for path in unlisted {
            let Some((id, _)) = Entry::parse_file_name(&path) else {
                tracing::warn!(file = %path.display(), "setting aside a file that is no segment");
                self.store.files.set_aside(&path, files::UNLISTED)?;
                continue;
            };
            let is_pending =
                pending.contains(path.file_name().unwrap_or_default().as_encoded_bytes());
            if retired.contains(&id.to_be_bytes()[..]) || (is_pending && is_whole) {
                self.copies.push(path);
            } else {
                self.unknown_segments += usize::from(!is_pending && every_copy_is_marked);
                self.to_list.push(path);
            }
        }
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Result<(Store, Repaired)> {
        let store = self.store;
        let mut repaired = Repaired::default();
        self.copies
            .iter()
            .try_for_each(|copy| durable::delete(copy))?;
        store.files.tombstones.save()?;
        if let Some((oldest, _)) = self
            .to_list
            .iter()
            .filter_map(|path| Entry::parse_file_name(path))
            .min()
        {
            tracing::warn!(
                segments = self.to_list.len(),
                "listing segments that the manifest lacks"
            );
            store.files.tombstones.reopen_from(oldest)?;
        }
        self.to_list
            .iter()
            .try_for_each(|path| store.relist(path, &mut repaired))?;
        // Only now, so that until all are listed a store without a manifest still looks like one.
        self.tidying.put(Family::Meta, STARTS, &(self.starts + 1));
        self.tidying.put(Family::Meta, MARKS_PENDING, &());
        store.files.db.commit(self.tidying)?;
        Ok((store, repaired))
    }
}

/// At every start, since an operator may have copied a file back from an old backup.
fn move_out_of_former_undated_folder(routes: &Path) -> Result<()> {
    let folder = routes.join(Partition::Undated.folder());
    for file in files::set_aside_in(routes, FORMER_UNDATED_FOLDER) {
        let moved = folder.join(file.file_name().expect("a file has a name"));
        durable::rename(&file, &moved)?;
        durable::sync_folders_of(&moved)?;
    }
    _ = fs::remove_dir(routes.join(FORMER_UNDATED_FOLDER));
    Ok(())
}

/// Above that of every file, and out of the reach of every tombstone.
fn first_unused_id(files: &Files, contents: &Contents, unlisted: &BTreeSet<PathBuf>) -> u64 {
    let set_aside = [files::UNLISTED, files::DAMAGED]
        .map(|folder| files::set_aside_in(&files.root, folder))
        .concat();
    let named = unlisted
        .iter()
        .chain(&set_aside)
        .filter_map(|path| Entry::parse_file_name(path))
        .map(|(id, _)| id);
    let last_used = named
        .chain(contents.segments().map(|segment| segment.entry.id))
        .max()
        .unwrap_or(0);
    let first_spared = files
        .tombstones
        .current()
        .iter()
        .map(|tombstone| tombstone.first_spared_segment)
        .max();
    first_spared.unwrap_or(0).max(last_used + 1)
}
