//! The route store: a head in memory per lane, and immutable Parquet segments by UTC day.
//!
//! - An append is all or nothing, and queries see it at once.
//! - A file is written, synced and renamed; one synced write lists it; only then does anything that
//!   it replaces go. A crash at any step leaves files that are unlisted, never fixes that are.
//! - The same fix may be in many places. Scans hide that and compaction mends it, so every step
//!   here may be repeated.
//! - A [`Snapshot`] pins its heads and segments: a replaced file goes when its last reader does.
//! - A removal is a [`Tombstone`], which every scan obeys. It does not wait for readers.

mod checked_file;
mod column_types;
pub(crate) mod columns;
mod compaction;
mod entry;
mod feed;
mod files;
mod generations;
mod head;
mod index;
mod manifest;
mod merge;
mod nearest;
mod plan;
mod reading;
mod recovery;
mod reindex;
mod removal;
mod repair;
mod rewrite;
mod scan;
mod seal;
mod segment;
mod size_limit;
mod tombstone;
mod tombstone_log;

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Mutex, RwLock};

use crate::db;
use crate::fix::{Fault, LaneId, Malformed, Millis, Packed, Receipt, TimeRange};
pub(crate) use compaction::Pace;
#[cfg(test)]
pub(crate) use entry::Entry;
use entry::Partition;
pub(crate) use feed::{Change, Cursor, News, Page};
use files::Files;
pub(crate) use generations::Stamp;
use head::Head;
pub(crate) use nearest::Direction;
use reading::until_current;
pub(crate) use recovery::{Recovery, has_manifest};
pub(crate) use removal::Removed;
pub(crate) use repair::{Checked, Repaired};
pub(crate) use scan::{Chunk, Extent, Selection, Snapshot};
pub(crate) use segment::Segment;
pub(crate) use size_limit::Fit;
pub(crate) use tombstone::{
    Erasure, Origin, QueuePosition, Removal, RemovalIdentity, Tombstone, Tombstones,
};
use tombstone_log::TombstoneLog;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Db(#[from] db::Error),
    #[error("a record of a lane is unreadable: {0}")]
    Malformed(#[from] Malformed),
    #[error("a segment is damaged: {0}")]
    Damaged(String),
    #[error("history was removed while it was being read")]
    Superseded,
    #[error("the server is stopping")]
    Stopping,
}

impl Error {
    fn missing_file() -> Self {
        Self::Damaged("the file is missing".to_owned())
    }
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Replaced whole at each change, so that a reader sees every fix through one pointer.
#[derive(Clone, Default)]
struct Contents {
    partitions: BTreeMap<Partition, Arc<Vec<Arc<Segment>>>>,
    open: [Arc<Head>; 2],
    /// Heads that take no more appends and are being sealed.
    frozen: [Option<Arc<Head>>; 2],
}

impl Contents {
    fn segments(&self) -> impl Iterator<Item = &Arc<Segment>> {
        self.partitions
            .values()
            .flat_map(|segments| segments.iter())
    }

    fn heads(&self) -> impl Iterator<Item = &Arc<Head>> {
        self.open.iter().chain(self.frozen.iter().flatten())
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct StoreSize {
    pub fixes: u64,
    pub bytes: u64,
    pub segments: u64,
    pub damaged_segments: u64,
}

pub(crate) struct Store {
    files: Arc<Files>,
    contents: RwLock<Arc<Contents>>,
    /// Keeps a head from being frozen in the middle of an append.
    appending: [Mutex<()>; 2],
    /// Held across each change of the manifest. Holds the files of changes that failed.
    listing: Mutex<Vec<Arc<Segment>>>,
    /// Held by whatever replaces or removes segments, so that no two choose the same ones.
    rewriting: Mutex<()>,
    /// Read from the database when the first file is written.
    column_types: Mutex<Option<column_types::ColumnTypes>>,
    stopping: AtomicBool,
}

impl Store {
    fn new(files: Arc<Files>, contents: Contents) -> Self {
        Self {
            files,
            contents: Arc::new(contents).into(),
            appending: Default::default(),
            listing: Default::default(),
            rewriting: Default::default(),
            column_types: Default::default(),
            stopping: false.into(),
        }
    }

    pub(crate) fn tombstones(&self) -> &TombstoneLog {
        &self.files.tombstones
    }

    fn contents(&self) -> Arc<Contents> {
        self.contents.read().clone()
    }

    fn change(&self, change: impl FnOnce(&mut Contents)) {
        let mut current = self.contents.write();
        let mut next = Contents::clone(&current);
        change(&mut next);
        let replaced = std::mem::replace(&mut *current, Arc::new(next));
        // Dropping a segment may delete its file, which readers should not wait for.
        drop(current);
        drop(replaced);
    }

    /// Adds the fixes, or none of them if any is at fault. Their record ends at `lane_end` fixes.
    pub(crate) fn append(
        &self,
        lane: LaneId,
        lane_end: u64,
        fixes: &Packed,
        receipt: Receipt,
    ) -> std::result::Result<(), Fault> {
        if let Some(fault) = fixes.bundles().find_map(|bundle| bundle.fault(receipt)) {
            return Err(fault);
        }
        let _appending = self.appending[lane].lock();
        let open = self.contents.read().open[lane].clone();
        open.append(
            fixes,
            Origin::Record(lane, lane_end),
            &self.files.generations,
        );
        Ok(())
    }

    /// The memory that an open head holds, or that sealing it may need.
    pub(crate) fn head_bytes(&self, lane: LaneId) -> usize {
        self.contents.read().open[lane].bytes()
    }

    pub(crate) fn snapshot(&self) -> Snapshot {
        // The stamp comes first: every append up to it is then in the contents.
        let stamp = self.files.generations.latest();
        Snapshot::new(&self.files, stamp, &self.contents())
    }

    pub(crate) fn latest_stamp(&self) -> Stamp {
        self.files.generations.latest()
    }

    /// An answer about `device` in `range` lacks no fix if it was read at this stamp or later.
    pub(crate) fn generation(&self, device: &str, range: TimeRange) -> Stamp {
        self.files.generations.of(device, range)
    }

    /// The same for an answer about every device.
    pub(crate) fn generation_of_all(&self, range: TimeRange) -> Stamp {
        self.files.generations.of_all(range)
    }

    /// An answer holds nothing removed or damaged if it was read at this stamp or later.
    pub(crate) fn removal_generation(&self) -> Stamp {
        self.files.generations.floor(self.files.damage_count())
    }

    pub(crate) fn size(&self) -> StoreSize {
        let contents = self.contents();
        let mut size = StoreSize::default();
        for segment in contents.segments() {
            if segment.is_damaged() {
                size.damaged_segments += 1;
            } else {
                size.fixes += segment.entry.rows;
                size.bytes += segment.entry.bytes;
                size.segments += 1;
            }
        }
        size.fixes += contents.heads().map(|head| head.fixes()).sum::<u64>();
        size
    }

    /// The size of the segments that begin in `range`, and their earliest fix.
    pub(crate) fn written_in(&self, range: TimeRange) -> Option<(u64, Millis)> {
        let contents = self.contents();
        let entries = contents
            .segments()
            .map(|segment| &segment.entry)
            .filter(|entry| range.contains(entry.first_time));
        entries
            .map(|entry| (entry.bytes, entry.first_time))
            .reduce(|a, b| (a.0 + b.0, a.1.min(b.1)))
    }

    /// Makes compactions in progress give up. Seals still work.
    pub(crate) fn stop_rewrites(&self) {
        self.stopping.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::Relaxed)
    }
}
