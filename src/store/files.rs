//! Where the store keeps things, and what its segments share.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use parking_lot::Mutex;

use super::segment::Opened;
use crate::db::Db;

const OPENED_CACHE_BYTES: u64 = 16 << 20;

pub(super) const ROUTES: &str = "routes";
pub(super) const UNFINISHED: &str = "unfinished";
pub(super) const UNLISTED: &str = "unlisted";
pub(super) const DAMAGED: &str = "damaged";

pub(super) struct Files {
    pub db: Arc<Db>,
    pub root: PathBuf,
    pub opened: Cache<u64, Arc<Opened>>,
    pub next_id: AtomicU64,
    pub damage_count: AtomicU64,
    pub publishing: Mutex<()>,
}

impl Files {
    pub(super) fn new(db: Arc<Db>, root: &Path) -> Self {
        let opened = Cache::builder()
            .max_capacity(OPENED_CACHE_BYTES)
            .eviction_policy(EvictionPolicy::lru())
            .weigher(|_, opened: &Arc<Opened>| opened.bytes() as u32)
            .build();
        Self {
            db,
            root: root.to_owned(),
            opened,
            next_id: AtomicU64::new(1),
            damage_count: AtomicU64::new(0),
            publishing: Mutex::new(()),
        }
    }

    pub(super) fn damage_count(&self) -> u64 {
        self.damage_count.load(Ordering::SeqCst)
    }

    /// Moves a synced file to `to`, and syncs each folder that may have changed on the way there.
    pub(super) fn publish(&self, from: &Path, to: &Path) -> io::Result<()> {
        let partition = to.parent().expect("a segment is in a folder");
        let publishing = self.publishing.lock();
        fs::create_dir_all(partition)?;
        step()?;
        fs::rename(from, to)?;
        drop(publishing);
        step()?;
        crate::durable::sync_folders_of(to)
    }

    /// Moves a file out of `routes`, where other engines would read it.
    pub(super) fn set_aside(&self, path: &Path, folder: &str) -> io::Result<()> {
        let folder = self.root.join(folder);
        fs::create_dir_all(&folder)?;
        fs::rename(path, folder.join(path.file_name().expect("a file has a name")))
    }

    /// Every file in a partition's folder.
    pub(super) fn on_disk(&self) -> io::Result<Vec<PathBuf>> {
        let mut found = Vec::new();
        for partition in fs::read_dir(self.root.join(ROUTES))? {
            let partition = partition?.path();
            if partition.is_dir() {
                for file in fs::read_dir(partition)? {
                    found.push(file?.path());
                }
            }
        }
        found.retain(|path| path.extension().is_some_and(|extension| extension == "parquet"));
        Ok(found)
    }
}

pub(super) fn set_aside_in(root: &Path, folder: &str) -> Vec<PathBuf> {
    fs::read_dir(root.join(folder)).into_iter().flatten().flatten().map(|file| file.path()).collect()
}

/// Marks a point between two steps of a seal or a rewrite, at which tests make it fail.
#[cfg(not(test))]
pub(super) fn step() -> io::Result<()> {
    Ok(())
}

#[cfg(test)]
pub(super) use faults::step;

#[cfg(test)]
pub(crate) mod faults {
    use std::cell::Cell;
    use std::io;

    thread_local! {
        /// How many steps may still succeed on this thread, and whether all later ones then fail
        /// too, clean-ups included, as in a crash.
        static PLAN: Cell<Option<(i64, bool)>> = const { Cell::new(None) };
    }

    pub(crate) fn fail_after(steps: u32, crash: bool) {
        PLAN.set(Some((steps.into(), crash)));
    }

    /// Says whether the failure happened.
    pub(crate) fn clear() -> bool {
        PLAN.take().is_some_and(|(left, _)| left < 0)
    }

    pub(crate) fn step() -> io::Result<()> {
        let Some((left, crash)) = PLAN.get() else { return Ok(()) };
        PLAN.set(Some((left - 1, crash)));
        if left == 0 || (left < 0 && crash) { Err(io::Error::other("an injected failure")) } else { Ok(()) }
    }
}
