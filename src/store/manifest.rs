//! The list of segments, and the one write that changes it.

use std::fs;
use std::sync::Arc;

use super::files;
use super::index::Index;
use super::{Contents, Result, Segment, Store};
use crate::db::{Family, Write};

/// Marks a segment that is no longer listed, and whose index stays for as long as it has readers.
pub(super) const RETIRED: &[u8] = b"store/retired/";

/// A file that is on disk, synced, and not yet listed.
pub(super) struct NewSegment {
    pub segment: Arc<Segment>,
    pub index: Index,
}

impl Store {
    /// Lists `added` in place of `removed`, atomically with `write` on disk and `also` in memory.
    pub(super) fn list(
        &self,
        added: Vec<NewSegment>,
        removed: &[Arc<Segment>],
        mut write: Write,
        also: impl FnOnce(&mut Contents),
    ) -> Result<()> {
        for NewSegment { segment, index } in &added {
            write.put(Family::Manifest, segment.entry.key(), &segment.entry);
            index.stage(&segment.entry.key(), &mut write);
        }
        for segment in removed {
            write.delete(Family::Manifest, segment.entry.key());
            write.put(Family::Meta, [RETIRED, &segment.entry.key()].concat(), &());
        }
        let added: Vec<_> = added.into_iter().map(|new| new.segment).collect();

        let mut in_doubt = self.listing.lock();
        files::step()?;
        added.iter().for_each(|segment| segment.set_listed(true));
        if let Err(error) = self.files.db.commit(write) {
            // A write that failed may have reached the log all the same, and a crash would then
            // bring it back. Its files stay until a later write shows that the log has moved on.
            in_doubt.extend(added);
            return Err(error.into());
        }
        in_doubt.drain(..).for_each(|segment| segment.set_listed(false));
        removed.iter().for_each(|segment| segment.set_listed(false));
        self.change(|contents| {
            for segment in removed {
                let siblings = Arc::make_mut(contents.partitions.entry(segment.entry.partition).or_default());
                siblings.retain(|sibling| !Arc::ptr_eq(sibling, segment));
            }
            added.into_iter().for_each(|segment| contents.insert(segment));
            contents.partitions.retain(|_, segments| !segments.is_empty());
            also(contents);
        });
        Ok(())
    }

    /// Runs `copy_database` while the manifest cannot change, and pins the segments that it lists.
    pub(crate) fn pin_with<T>(&self, copy_database: impl FnOnce() -> T) -> (T, Vec<Arc<Segment>>) {
        let _listing = self.listing.lock();
        (copy_database(), self.contents().segments().cloned().collect())
    }

    /// Removes the folders of days that have no file left.
    pub(super) fn remove_empty_folders(&self) {
        // Excludes a seal that has made its folder and not yet moved its file in.
        let _publishing = self.files.publishing.lock();
        for folder in fs::read_dir(self.files.root.join(files::ROUTES)).into_iter().flatten().flatten() {
            _ = fs::remove_dir(folder.path());
        }
    }
}

impl Contents {
    pub(super) fn insert(&mut self, segment: Arc<Segment>) {
        Arc::make_mut(self.partitions.entry(segment.entry.partition).or_default()).push(segment);
    }
}
