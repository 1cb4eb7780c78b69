//! Opens the store: makes the files on disk and the manifest agree, without reading any segment.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::files::{self, Files};
use super::generations::Generations;
use super::manifest::RETIRED;
use super::segment::Entry;
use super::{Contents, Error, Result, Segment, Store, index};
use crate::db::{Db, Family, Write};

/// How often the store has been opened. Without it, there is no manifest.
const STARTS: &str = "store/starts";
/// A crash leaves a few files that are copies. They are kept in case it was the manifest that was behind.
const UNLISTED_KEPT: usize = 256;

impl Store {
    pub(crate) fn has_manifest(db: &Db) -> Result<bool> {
        Ok(this_start(db)? > 1)
    }

    pub(crate) fn open(db: Arc<Db>, root: &Path) -> Result<Self> {
        let has_manifest = Self::has_manifest(&db)?;
        let (files, contents, unlisted) = survey(db, root)?;
        if !has_manifest && !unlisted.is_empty() {
            return Err(Error::NoManifest(unlisted.len()));
        }
        forget_oldest_unlisted(root);
        for path in unlisted {
            tracing::warn!(file = %path.display(), "setting aside a segment that the manifest does not list");
            files.set_aside(&path, files::UNLISTED)?;
        }
        let store = Self::assemble(files, contents)?;
        store.record_start()?;
        Ok(store)
    }

    /// Also drops the indexes of segments that still had readers when the store last stopped.
    pub(super) fn record_start(&self) -> Result<()> {
        let (db, mut write) = (&self.files.db, Write::default());
        write.put(Family::Meta, STARTS, &this_start(db)?);
        let listed: HashSet<_> = self.contents().segments().map(|segment| segment.entry.key()).collect();
        db.each(Family::Meta, RETIRED, |key, ()| {
            if !listed.contains(key) {
                index::stage_delete(key, &mut write);
            }
            write.delete(Family::Meta, [RETIRED, key].concat());
        })?;
        Ok(db.commit(write)?)
    }

    pub(super) fn assemble(files: Arc<Files>, contents: Contents) -> Result<Self> {
        let starts = this_start(&files.db)?;
        Ok(Self {
            files,
            contents: Arc::new(contents).into(),
            generations: Generations::new(starts),
            appending: Default::default(),
            listing: Default::default(),
            rewriting: Default::default(),
            stopping: false.into(),
        })
    }
}

fn this_start(db: &Db) -> Result<u64> {
    Ok(db.get::<u64>(Family::Meta, STARTS)?.unwrap_or(0) + 1)
}

/// Reads the manifest, marks what is missing from disk, and returns the files that it does not list.
pub(super) fn survey(db: Arc<Db>, root: &Path) -> Result<(Arc<Files>, Contents, Vec<PathBuf>)> {
    _ = fs::remove_dir_all(root.join(files::UNFINISHED));
    for folder in [files::ROUTES, files::UNFINISHED] {
        fs::create_dir_all(root.join(folder))?;
    }
    File::open(root)?.sync_all()?;
    let files = Arc::new(Files::new(db, root));
    let mut unlisted: HashSet<_> = files.on_disk()?.into_iter().collect();
    let mut last_id = unlisted
        .iter()
        .chain(&files::set_aside_in(root, files::UNLISTED))
        .filter_map(|path| Entry::parse_file_name(path))
        .map(|(id, _)| id)
        .max()
        .unwrap_or(0);
    let mut contents = Contents::default();
    files.db.each(Family::Manifest, &[], |_, entry: Entry| {
        last_id = last_id.max(entry.id);
        let segment = Segment::new(&files, entry, true);
        if !unlisted.remove(&segment.path()) {
            segment.set_aside("the file is missing, or was set aside earlier");
        }
        contents.insert(segment);
    })?;
    files.next_id.store(last_id + 1, Ordering::Relaxed);
    Ok((files, contents, unlisted.into_iter().collect()))
}

/// Going by ids, since the clock may be wrong.
fn forget_oldest_unlisted(root: &Path) {
    let mut paths = files::set_aside_in(root, files::UNLISTED);
    paths.sort();
    paths.iter().rev().skip(UNLISTED_KEPT).for_each(|path| _ = fs::remove_file(path));
}
