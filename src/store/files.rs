//! Where the store keeps things, and what its segments share.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use parking_lot::Mutex;

use super::Result;
use super::columns::Footer;
use super::entry::{Entry, ROUTES};
use super::generations::Generations;
use super::index::{Index, Outline};
use super::tombstone_log::TombstoneLog;
use crate::db::Db;
use crate::os::durable;

const CACHE_BYTES: u64 = 16 << 20;

pub(super) const UNFINISHED: &str = "unfinished";
/// Files in `routes` that are no segments, and the segments that format 2 found unlisted.
pub(super) const UNLISTED: &str = "unlisted";
pub(super) const DAMAGED: &str = "damaged";

/// What is kept in memory of a segment that is being read.
pub(super) struct Opened {
    pub outline: Arc<Outline>,
    pub footer: OnceLock<Footer>,
}

impl Opened {
    fn bytes(&self) -> usize {
        const FIXED_BYTES: usize = 4 << 10;
        let footer_bytes = self.footer.get().map_or(0, Footer::bytes);
        FIXED_BYTES + footer_bytes + size_of_val(&*self.outline.block_checksums)
    }
}

pub(super) struct Files {
    pub db: Arc<Db>,
    pub root: PathBuf,
    pub tombstones: TombstoneLog,
    pub generations: Generations,
    pub opened: Cache<u64, Arc<Opened>>,
    /// Indexes read again from their files, for as long as the database cannot give them.
    pub rebuilt: Cache<u64, Arc<Index>>,
    pub next_id: AtomicU64,
    /// Held while a segment is marked as damaged, so that whoever has seen a mark finds it counted.
    pub damage_count: Mutex<u64>,
    /// Keeps a day's folder from being removed between being made and being given a file.
    pub publishing: Mutex<()>,
    /// Files that are not listed and still on disk, for their readers or after a failure.
    undeleted: Mutex<BTreeMap<u64, Entry>>,
}

fn cache_of<T: Send + Sync + 'static>(bytes: fn(&T) -> usize) -> Cache<u64, Arc<T>> {
    let builder = Cache::builder()
        .max_capacity(CACHE_BYTES)
        .eviction_policy(EvictionPolicy::lru());
    builder
        .weigher(move |_, entry: &Arc<T>| bytes(entry) as u32)
        .build()
}

impl Files {
    pub(super) fn open(db: Arc<Db>, root: &Path, starts: u64) -> Result<Self> {
        Ok(Self {
            tombstones: TombstoneLog::open(db.clone(), root)?,
            db,
            root: root.to_owned(),
            generations: Generations::new(starts),
            opened: cache_of(Opened::bytes),
            rebuilt: cache_of(Index::bytes),
            next_id: AtomicU64::new(1),
            damage_count: Mutex::new(0),
            publishing: Mutex::new(()),
            undeleted: Mutex::default(),
        })
    }

    pub(super) fn damage_count(&self) -> u64 {
        *self.damage_count.lock()
    }

    /// Moves a synced file to `to`, and syncs each folder that may have changed on the way there.
    pub(super) fn publish(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.publish_each(&[(from, to.to_owned())])
    }

    /// The same for several files, with one sync for each folder.
    pub(super) fn publish_each(&self, moves: &[(&Path, PathBuf)]) -> io::Result<()> {
        let mut folders = BTreeSet::new();
        for (from, to) in moves {
            let _publishing = self.publishing.lock();
            durable::rename(from, to)?;
            // Its partition's folder, which may be new, and so `routes` too.
            folders.extend(to.ancestors().skip(1).take(2));
        }
        folders.into_iter().try_for_each(durable::sync_folder)
    }

    /// Moves a file out of `routes`, where other engines would read it.
    pub(super) fn set_aside(&self, path: &Path, folder: &str) -> io::Result<()> {
        durable::rename(
            path,
            &self
                .root
                .join(folder)
                .join(path.file_name().expect("a file has a name")),
        )
    }

    pub(super) fn note_undeleted(&self, entry: &Entry) {
        self.undeleted.lock().insert(entry.id, entry.clone());
    }

    pub(super) fn delete(&self, id: u64) -> io::Result<()> {
        let Some(path) = self
            .undeleted
            .lock()
            .get(&id)
            .map(|entry| self.root.join(entry.path()))
        else {
            return Ok(());
        };
        durable::delete(&path)?;
        self.undeleted.lock().remove(&id);
        Ok(())
    }

    /// A removal does not wait for readers. They go on from a new snapshot.
    pub(super) fn delete_unlisted(&self, which: impl Fn(&Entry) -> bool) -> io::Result<()> {
        let ids: Vec<_> = self
            .undeleted
            .lock()
            .values()
            .filter(|entry| which(entry))
            .map(|entry| entry.id)
            .collect();
        ids.into_iter().try_for_each(|id| self.delete(id))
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
        found.retain(|path| {
            path.extension()
                .is_some_and(|extension| extension == "parquet")
        });
        Ok(found)
    }
}

pub(super) fn set_aside_in(root: &Path, folder: &str) -> Vec<PathBuf> {
    fs::read_dir(root.join(folder))
        .into_iter()
        .flatten()
        .flatten()
        .map(|file| file.path())
        .collect()
}
