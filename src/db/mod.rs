//! RocksDB and its column families. Modules stage changes in a [`Write`]; their caller commits it.
//!
//! All families share one log, so a synced write makes every earlier write durable too.

mod editions;
mod migrations;
mod open;
mod options;
pub(crate) mod record;
mod synced_sequence;
mod table;

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rocksdb::checkpoint::Checkpoint;
use rocksdb::{ColumnFamily, PrefixRange, ReadOptions, WriteBatch, WriteOptions};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::os::faults::{self, Step};
pub(crate) use editions::{Edition, Saved};
use synced_sequence::SyncedSequence;
pub(crate) use table::{Record, Table};

/// On a full disk the first write fails, the ballast goes, and RocksDB takes a few seconds to resume.
pub(crate) const RESUME_PATIENCE: Duration = Duration::from_secs(30);
/// In the data folder. It says which format the records are in.
pub(crate) const FORMAT_FILE: &str = "format.json";

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("the database failed: {0}")]
    Engine(rocksdb::Error),
    #[error("a stored record is unreadable: {0}")]
    Record(String),
    #[error("a file of the database is missing: {0}")]
    FileMissing(String),
    #[error("the database failed: {0}")]
    Io(String),
    #[error("a newer version has written to the database: upgrade trackyard")]
    TooNew,
}

impl Error {
    pub(crate) fn is_damage(&self) -> bool {
        match self {
            Self::Engine(error) => error.kind() == rocksdb::ErrorKind::Corruption,
            Self::Record(_) | Self::FileMissing(_) => true,
            Self::Io(_) | Self::TooNew => false,
        }
    }

    /// The one failed write that RocksDB gets over by itself. It refuses all writes after any other.
    pub(crate) fn is_lack_of_space(&self) -> bool {
        matches!(self, Self::Engine(error) if error.as_ref().contains("No space left on device"))
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Io(error.to_string())
    }
}

impl From<rocksdb::Error> for Error {
    fn from(error: rocksdb::Error) -> Self {
        Self::Engine(error)
    }
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    Meta,
    Live,
    Backfill,
    DeadLetters,
    Held,
    Manifest,
    Indexes,
    Devices,
    Markers,
    Views,
    Events,
}

impl Family {
    const ALL: [Self; 11] = [
        Self::Meta,
        Self::Live,
        Self::Backfill,
        Self::DeadLetters,
        Self::Held,
        Self::Manifest,
        Self::Indexes,
        Self::Devices,
        Self::Markers,
        Self::Views,
        Self::Events,
    ];

    /// Whether all of it can be worked out again from the segments.
    fn is_derived(self) -> bool {
        matches!(self, Self::Indexes | Self::Views)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Meta => "default",
            Self::Live => "live",
            Self::Backfill => "backfill",
            Self::DeadLetters => "dead_letters",
            Self::Held => "held",
            Self::Manifest => "manifest",
            Self::Indexes => "indexes",
            Self::Devices => "devices",
            Self::Markers => "markers",
            // Its name since format 2, in which it held only day totals.
            Self::Views => "summaries",
            Self::Events => "events",
        }
    }
}

/// Changes that happen together or not at all.
#[derive(Default)]
pub(crate) struct Write(Vec<(Family, Vec<u8>, Mutation)>);

enum Mutation {
    Put(Vec<u8>),
    Delete,
    DeleteUpTo(Vec<u8>),
}

impl Write {
    /// As a [tagged record](record), which can grow.
    pub(crate) fn put(&mut self, family: Family, key: impl Into<Vec<u8>>, value: &impl Serialize) {
        self.put_encoded(family, key, record::tagged(value));
    }

    pub(crate) fn put_positional(
        &mut self,
        family: Family,
        key: impl Into<Vec<u8>>,
        value: &impl Serialize,
    ) {
        self.put_encoded(family, key, record::positional(value));
    }

    pub(crate) fn put_encoded(&mut self, family: Family, key: impl Into<Vec<u8>>, record: Vec<u8>) {
        self.0.push((family, key.into(), Mutation::Put(record)));
    }

    pub(crate) fn delete(&mut self, family: Family, key: impl Into<Vec<u8>>) {
        self.0.push((family, key.into(), Mutation::Delete));
    }

    /// Excludes `end`.
    pub(crate) fn delete_range(
        &mut self,
        family: Family,
        start: impl Into<Vec<u8>>,
        end: impl Into<Vec<u8>>,
    ) {
        self.0
            .push((family, start.into(), Mutation::DeleteUpTo(end.into())));
    }

    /// Every key that is `prefix` and some more text.
    pub(crate) fn delete_under(&mut self, family: Family, prefix: &str) {
        // No UTF-8 has this byte.
        self.delete_range(family, prefix, [prefix.as_bytes(), &[0xff]].concat());
    }

    /// For a family in which no key begins with 0xff.
    pub(crate) fn clear(&mut self, family: Family) {
        self.delete_range(family, [], [0xff]);
    }

    pub(crate) fn append(&mut self, other: &mut Self) {
        self.0.append(&mut other.0);
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Every write has failed since then.
#[derive(Clone)]
pub(crate) struct WriteFailure {
    pub since: Instant,
    pub latest: Error,
}

pub(crate) struct Db {
    /// It opened without writes that it had synced. The first commit wipes out the evidence.
    pub has_lost_writes: bool,
    engine: rocksdb::DB,
    synced_sequence: SyncedSequence,
    suspect_mark: PathBuf,
    /// Whether there is a `failure`, for ingest to ask without a lock.
    failing: AtomicBool,
    failure: Mutex<Option<WriteFailure>>,
}

impl Db {
    fn handle(&self, family: Family) -> &ColumnFamily {
        self.engine
            .cf_handle(family.name())
            .expect("every family is opened")
    }

    /// Returns once the write is on disk.
    pub(crate) fn commit(&self, write: Write) -> Result<()> {
        self.apply(write, true)
    }

    /// For what can be worked out again: a power cut may undo it.
    pub(crate) fn commit_unsynced(&self, write: Write) -> Result<()> {
        self.apply(write, false)
    }

    fn apply(&self, write: Write, sync: bool) -> Result<()> {
        let mut batch = WriteBatch::default();
        for (family, key, change) in write.0 {
            let family = self.handle(family);
            match change {
                Mutation::Put(value) => batch.put_cf(family, key, value),
                Mutation::Delete => batch.delete_cf(family, key),
                Mutation::DeleteUpTo(end) => batch.delete_range_cf(family, key, end),
            }
        }
        // At least this much of the log is on disk once the write is.
        let sequence = self.engine.latest_sequence_number() + batch.len() as u64;
        let result = self.write_batch(batch, sync);
        if sync && result.is_ok() {
            self.synced_sequence.raise(sequence);
        }
        if result.is_err() || self.is_failing() {
            let mut failure = self.failure.lock();
            let since = failure
                .as_ref()
                .map_or_else(Instant::now, |failure| failure.since);
            *failure = result
                .clone()
                .err()
                .map(|latest| WriteFailure { since, latest });
            self.failing.store(result.is_err(), Ordering::Relaxed);
        }
        result
    }

    fn write_batch(&self, batch: WriteBatch, sync: bool) -> Result<()> {
        let mut options = WriteOptions::default();
        options.set_sync(sync);
        faults::before(Step::DatabaseWrite)?;
        self.note_corruption(self.engine.write_opt(batch, &options))?;
        Ok(faults::before(Step::DatabaseReply)?)
    }

    fn note_corruption<T>(&self, result: std::result::Result<T, rocksdb::Error>) -> Result<T> {
        let result = result.map_err(Error::from);
        if result.as_ref().is_err_and(Error::is_damage) {
            _ = std::fs::write(&self.suspect_mark, "");
        }
        result
    }

    /// Whether the last write failed.
    pub(crate) fn is_failing(&self) -> bool {
        self.failing.load(Ordering::Relaxed)
    }

    pub(crate) fn failure(&self) -> Option<WriteFailure> {
        self.failure.lock().clone()
    }

    /// Succeeds if writes do.
    pub(crate) fn probe(&self) -> Result<()> {
        if self.is_failing() {
            self.sync()
        } else {
            Ok(())
        }
    }

    /// A write that changes nothing. Once it succeeds, every earlier one is on disk or never will be.
    pub(crate) fn sync(&self) -> Result<()> {
        let mut write = Write::default();
        write.delete(Family::Meta, "probe");
        self.commit(write)
    }

    pub(crate) fn get<T: DeserializeOwned>(
        &self,
        family: Family,
        key: impl AsRef<[u8]>,
    ) -> Result<Option<T>> {
        faults::before(Step::DatabaseRead)?;
        let found = self.note_corruption(self.engine.get_pinned_cf(self.handle(family), key))?;
        found.map(|bytes| record::decode(&bytes)).transpose()
    }

    /// Visits the encoded records from `start` up to, but not including, `end`.
    pub(crate) fn scan(
        &self,
        family: Family,
        start: &[u8],
        end: Option<&[u8]>,
        mut visit: impl FnMut(&[u8], &[u8]) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        faults::before(Step::DatabaseRead)?;
        let mut options = ReadOptions::default();
        options.fill_cache(false);
        // Both bounds, so that the iterator never walks over the tombstones of a trimmed lane.
        options.set_iterate_lower_bound(start);
        if let Some(end) = end {
            options.set_iterate_upper_bound(end);
        }
        let mut records = self
            .engine
            .raw_iterator_cf_opt(self.handle(family), options);
        records.seek(start);
        while let Some((key, value)) = records.item() {
            if visit(key, value)?.is_break() {
                break;
            }
            records.next();
        }
        self.note_corruption(records.status())
    }

    /// Visits every record whose key starts with `prefix`, passing the rest of the key.
    pub(crate) fn each<T: DeserializeOwned>(
        &self,
        family: Family,
        prefix: &[u8],
        mut visit: impl FnMut(&[u8], T),
    ) -> Result<()> {
        self.scan(family, prefix, None, |key, value| {
            let Some(rest) = key.strip_prefix(prefix) else {
                return Ok(ControlFlow::Break(()));
            };
            visit(rest, record::decode(value)?);
            Ok(ControlFlow::Continue(()))
        })
    }

    /// What follows `prefix` in the last `limit` keys that start with it, last first.
    pub(crate) fn last_keys_under(
        &self,
        family: Family,
        prefix: &[u8],
        limit: usize,
    ) -> Result<Vec<Vec<u8>>> {
        faults::before(Step::DatabaseRead)?;
        let mut options = ReadOptions::default();
        options.set_iterate_range(PrefixRange(prefix));
        let mut records = self
            .engine
            .raw_iterator_cf_opt(self.handle(family), options);
        records.seek_to_last();
        let mut keys = Vec::new();
        while let Some(key) = records.key().filter(|_| keys.len() < limit) {
            keys.push(key[prefix.len()..].to_vec());
            records.prev();
        }
        self.note_corruption(records.status())?;
        Ok(keys)
    }

    pub(crate) fn last_key(&self, family: Family) -> Result<Option<Vec<u8>>> {
        let mut records = self.engine.raw_iterator_cf(self.handle(family));
        records.seek_to_last();
        records.status()?;
        Ok(records.key().map(<[u8]>::to_vec))
    }

    /// Frees at once the files that hold only keys up to and **including** `last`.
    pub(crate) fn drop_files_through(&self, family: Family, last: &[u8]) -> Result<()> {
        Ok(self
            .engine
            .delete_file_in_range_cf(self.handle(family), &[][..], last)?)
    }

    /// Whether more writes to `family` could soon stall every family.
    pub(crate) fn flush_is_behind(&self, family: Family) -> bool {
        let waiting = self.engine.property_int_value_cf(
            self.handle(family),
            rocksdb::properties::NUM_IMMUTABLE_MEM_TABLE,
        );
        waiting
            .ok()
            .flatten()
            .is_some_and(|memtables| memtables >= options::MEMTABLES_BEHIND)
    }

    /// Leaves nothing that is only in the log.
    pub(crate) fn flush(&self) -> Result<()> {
        faults::before(Step::Sync)?;
        Ok(Family::ALL
            .into_iter()
            .try_for_each(|family| self.engine.flush_cf(self.handle(family)))?)
    }

    /// Rewrites the files so that what has been deleted is gone from them too.
    pub(crate) fn purge_deleted(&self) -> Result<()> {
        self.flush()?;
        for family in Family::ALL {
            self.engine
                .compact_range_cf(self.handle(family), None::<&[u8]>, None::<&[u8]>);
        }
        Ok(())
    }

    /// Makes a consistent copy, of hard links, in a new folder on the same file system.
    pub(crate) fn copy_to(&self, folder: &Path) -> Result<()> {
        faults::before(Step::Create)?;
        Ok(Checkpoint::new(&self.engine)?.create_checkpoint(folder)?)
    }

    /// Reads every record, which makes the engine check every block's checksum.
    pub(crate) fn verify(&self) -> Result<u64> {
        let mut records = 0;
        for family in Family::ALL {
            self.scan(family, &[], None, |_, _| {
                records += 1;
                Ok(ControlFlow::Continue(()))
            })?;
        }
        Ok(records)
    }
}
