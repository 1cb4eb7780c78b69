//! The list of segments, and the one write that changes it.
//!
//! Only a file that is known to be a copy is ever deleted. So the database marks each one that is in
//! `routes` without being listed: as pending before it is moved there, and as retired once replaced.

use std::fs;
use std::sync::Arc;

use tempfile::TempPath;

use super::entry::{Entry, ROUTES, pending_key, retired_key};
use super::index::Index;
use super::{Contents, Result, Segment, Store};
use crate::db::{Family, Write};

/// A file that is written and synced, and still in `unfinished`.
pub(super) struct NewSegment {
    pub file: TempPath,
    pub entry: Entry,
    pub index: Index,
}

pub(super) fn stage_listing(entry: &Entry, index: &Index, write: &mut Write) {
    write.put(Family::Manifest, entry.key(), entry);
    write.delete(Family::Meta, pending_key(entry.file_name().as_bytes()));
    index.stage(&entry.key(), write);
}

impl Store {
    /// Lists `added` in place of `removed`, atomically with `write` on disk and `also` in memory.
    pub(super) fn commit_segments(
        &self,
        added: Vec<NewSegment>,
        removed: &[Arc<Segment>],
        mut write: Write,
        also: impl FnOnce(&mut Contents),
    ) -> Result<()> {
        // The new files lack what the tombstones cover.
        self.files.tombstones.save()?;
        added
            .iter()
            .for_each(|new| stage_listing(&new.entry, &new.index, &mut write));
        for segment in removed {
            write.delete(Family::Manifest, segment.entry.key());
            write.put(Family::Meta, retired_key(&segment.entry.key()), &());
        }
        let added = self.publish(added)?;

        let mut in_doubt = self.listing.lock();
        if let Err(error) = self.files.db.commit(write) {
            // A write that failed may have reached the log all the same, and a crash would then
            // bring it back. Its files stay until a later write shows that the log has moved on.
            in_doubt.extend(added);
            return Err(error.into());
        }
        in_doubt
            .drain(..)
            .for_each(|segment| segment.set_listed(false));
        self.change(|contents| {
            removed.iter().for_each(|segment| contents.remove(segment));
            added
                .into_iter()
                .for_each(|segment| contents.insert(segment));
            also(contents);
        });
        removed.iter().for_each(|segment| segment.set_listed(false));
        Ok(())
    }

    /// Moves the files into `routes`, or after a failure leaves none of them there.
    fn publish(&self, added: Vec<NewSegment>) -> Result<Vec<Arc<Segment>>> {
        let mut marks = Write::default();
        added.iter().for_each(|new| {
            marks.put(
                Family::Meta,
                pending_key(new.entry.file_name().as_bytes()),
                &(),
            )
        });
        if !marks.is_empty() {
            self.files.db.commit(marks)?;
        }
        let mut published = Vec::new();
        let mut moves = Vec::new();
        for new in &added {
            let segment = Segment::new(&self.files, new.entry.clone());
            moves.push((&*new.file, segment.path()));
            published.push(segment);
        }
        self.files.publish_each(&moves).inspect_err(|_| {
            published
                .iter()
                .for_each(|segment| segment.set_listed(false))
        })?;
        Ok(published)
    }

    /// Deletes some of the files that are not listed, whoever is still reading them.
    pub(super) fn delete_unlisted(&self, which: impl Fn(&Entry) -> bool) -> Result<()> {
        let mut in_doubt = self.listing.lock();
        if !in_doubt.is_empty() {
            self.files.db.sync()?;
            in_doubt
                .drain(..)
                .for_each(|segment| segment.set_listed(false));
        }
        drop(in_doubt);
        self.files.delete_unlisted(which)?;
        self.remove_empty_folders();
        Ok(())
    }

    /// Runs `copy_database` while the manifest cannot change, and pins the segments that it lists.
    pub(crate) fn pin_with<T>(&self, copy_database: impl FnOnce() -> T) -> (T, Vec<Arc<Segment>>) {
        let _listing = self.listing.lock();
        (
            copy_database(),
            self.contents().segments().cloned().collect(),
        )
    }

    /// Removes the folders of days that have no file left.
    pub(super) fn remove_empty_folders(&self) {
        let _publishing = self.files.publishing.lock();
        for folder in fs::read_dir(self.files.root.join(ROUTES))
            .into_iter()
            .flatten()
            .flatten()
        {
            _ = fs::remove_dir(folder.path());
        }
    }
}

impl Contents {
    pub(super) fn insert(&mut self, segment: Arc<Segment>) {
        Arc::make_mut(self.partitions.entry(segment.entry.partition).or_default()).push(segment);
    }

    fn remove(&mut self, segment: &Arc<Segment>) {
        let siblings = Arc::make_mut(self.partitions.entry(segment.entry.partition).or_default());
        let place = siblings
            .iter()
            .position(|sibling| Arc::ptr_eq(sibling, segment));
        siblings.remove(place.expect("no segment is replaced twice"));
        if siblings.is_empty() {
            self.partitions.remove(&segment.entry.partition);
        }
    }
}
