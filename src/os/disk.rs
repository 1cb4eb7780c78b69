//! Free space, and a ballast file for when another program has taken the last byte.
//!
//! RocksDB cannot open, or resume after a failed write, without room for a memtable. Deleting the
//! ballast gives it that, so old days can still be pruned. Ingest never gets the space.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::fs::{FallocateFlags, fallocate, statvfs};

const BALLAST_BYTES: u64 = if cfg!(test) { 1 << 10 } else { 40 << 20 };

pub(crate) struct Disk {
    folder: PathBuf,
    ballast_released: AtomicBool,
}

impl Disk {
    pub(crate) fn open(folder: &Path) -> Self {
        let disk = Self {
            folder: folder.to_owned(),
            ballast_released: false.into(),
        };
        disk.free_bytes(true);
        disk
    }

    /// Releases or renews the ballast as need be, and returns the space that ingest may count on.
    pub(crate) fn free_bytes(&self, database_needs_room: bool) -> u64 {
        let free = statvfs(&self.folder).map_or(0, |space| space.f_bavail * space.f_frsize);
        let ballast = self.folder.join("ballast");
        if database_needs_room && free < BALLAST_BYTES && fs::remove_file(&ballast).is_ok() {
            self.ballast_released.store(true, Ordering::Relaxed);
        } else if free >= 2 * BALLAST_BYTES && !ballast.exists() {
            _ = File::create(&ballast)
                .map(|file| fallocate(file, FallocateFlags::empty(), 0, BALLAST_BYTES));
            self.ballast_released.store(false, Ordering::Relaxed);
        }
        if self.ballast_released.load(Ordering::Relaxed) {
            free.saturating_sub(BALLAST_BYTES)
        } else {
            free
        }
    }
}
