//! One immutable Parquet file: its manifest entry, reading it, and its end.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::ops::{ControlFlow, Range};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::checked_file::{CheckedFile, Checksums};
use super::files::{self, Files};
use super::index::{self, Index, Outline, Run};
use super::manifest::RETIRED;
use super::{Error, Result, Selection};
use crate::db::{self, Family, Write};
use crate::fix::{Day, Millis, Track};
use crate::format::parquet::{self, Footer};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Partition {
    /// Fixes scattered thinly over very many days, as broken clocks produce.
    Stray,
    Day(Day),
}

impl Partition {
    fn folder(self) -> String {
        match self {
            // Hive's name for a null.
            Self::Stray => "date=__HIVE_DEFAULT_PARTITION__".to_owned(),
            Self::Day(day) => format!("date={day}"),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub id: u64,
    pub partition: Partition,
    /// How many merges its fixes have been through.
    pub level: u8,
    pub rows: u64,
    pub bytes: u64,
    pub checksum: u32,
    pub first_device: String,
    pub last_device: String,
    pub first_time: Millis,
    pub last_time: Millis,
}

impl Entry {
    pub(super) fn new(id: u64, partition: Partition, level: u8, index: &Index, checksums: &Checksums) -> Self {
        let runs = || index.devices().flat_map(|(_, runs)| runs);
        Self {
            id,
            partition,
            level,
            rows: index.rows().into(),
            bytes: checksums.bytes,
            checksum: checksums.whole,
            first_device: index.devices().next().map_or("", |(device, _)| device).to_owned(),
            last_device: index.last_device().unwrap_or_default().to_owned(),
            first_time: runs().map(|run| run.first).min().unwrap_or_default(),
            last_time: runs().map(|run| run.last).max().unwrap_or_default(),
        }
    }

    pub(super) fn key(&self) -> [u8; 8] {
        self.id.to_be_bytes()
    }

    /// The checksum is in the name so that a file can be checked when the manifest is lost.
    pub(super) fn file_name(&self) -> String {
        format!("{:010}-{:08x}.parquet", self.id, self.checksum)
    }

    pub(super) fn parse_file_name(path: &Path) -> Option<(u64, u32)> {
        let (id, checksum) = path.file_stem()?.to_str()?.split_once('-')?;
        Some((id.parse().ok()?, u32::from_str_radix(checksum, 16).ok()?))
    }

    /// From the data folder.
    pub(crate) fn path(&self) -> PathBuf {
        [files::ROUTES, &self.partition.folder(), &self.file_name()].iter().collect()
    }

    pub(super) fn may_hold(&self, selection: &Selection) -> bool {
        selection.time.touches(self.first_time, self.last_time)
            && self.last_device >= selection.from_device
            && selection.reaches(&self.first_device)
    }
}

/// What is kept in memory of a segment that is being read.
pub(super) struct Opened {
    pub outline: Arc<Outline>,
    footer: OnceLock<Footer>,
}

impl Opened {
    pub(super) fn bytes(&self) -> usize {
        const FOOTER_BYTES: usize = 16 << 10;
        // The footer's index of pages grows with the file, as the checksums do.
        FOOTER_BYTES + 16 * size_of_val(&*self.outline.block_checksums)
    }
}

pub(crate) struct Segment {
    pub entry: Entry,
    pub(super) made: Instant,
    files: Arc<Files>,
    damaged: AtomicBool,
    /// Whether the manifest lists it, or may. Otherwise its file goes when its last holder does.
    listed: AtomicBool,
}

impl Segment {
    pub(super) fn new(files: &Arc<Files>, entry: Entry, listed: bool) -> Arc<Self> {
        Arc::new(Self {
            entry,
            made: Instant::now(),
            files: files.clone(),
            damaged: false.into(),
            listed: listed.into(),
        })
    }

    pub(super) fn path(&self) -> PathBuf {
        self.files.root.join(self.entry.path())
    }

    pub(super) fn set_listed(&self, listed: bool) {
        self.listed.store(listed, Ordering::SeqCst);
    }

    pub(crate) fn is_damaged(&self) -> bool {
        self.damaged.load(Ordering::SeqCst)
    }

    /// It stays in the manifest, so that answers which it would have been part of say so.
    pub(super) fn set_aside(&self, cause: &str) {
        if !self.damaged.swap(true, Ordering::SeqCst) {
            self.files.damage_count.fetch_add(1, Ordering::SeqCst);
            let moved = self.files.set_aside(&self.path(), files::DAMAGED).is_ok();
            tracing::error!(segment = %self.entry.path().display(), cause, moved, "a segment is damaged");
        }
    }

    pub(super) fn open(&self) -> Result<Arc<Opened>> {
        let load = || {
            let outline = self.files.db.get(Family::Indexes, self.entry.key())?.ok_or_else(missing_index)?;
            Ok(Arc::new(Opened { outline: Arc::new(outline), footer: OnceLock::new() }))
        };
        self.files.opened.try_get_with(self.entry.id, load).map_err(|error| index_error(Arc::unwrap_or_clone(error)))
    }

    /// Visits the devices from `from` on, without opening the file.
    pub(super) fn devices_from(&self, from: &str, visit: impl FnMut(&str, &[Run]) -> ControlFlow<()>) -> Result<()> {
        match index::devices_from(&self.files.db, &self.entry.key(), from, visit) {
            Ok(false) if from <= self.entry.last_device.as_str() => Err(index_error(missing_index())),
            visited => visited.map(drop).map_err(index_error),
        }
    }

    pub(super) fn read(&self, ranges: &[Range<usize>], out: &mut Track) -> Result<()> {
        self.read_from(&self.path(), ranges, out)
    }

    pub(super) fn read_from(&self, path: &Path, ranges: &[Range<usize>], out: &mut Track) -> Result<()> {
        let opened = self.open()?;
        let file = File::open(path).map_err(|error| match error.kind() {
            ErrorKind::NotFound => Error::Damaged("the file is missing".to_owned()),
            _ => Error::Io(error),
        })?;
        let file = Arc::new(CheckedFile { file, bytes: self.entry.bytes, outline: opened.outline.clone() });
        let mut read = || {
            let footer = match opened.footer.get() {
                Some(footer) => footer,
                None => Footer::read(&*file).map(|footer| opened.footer.get_or_init(|| footer))?,
            };
            parquet::read_rows(&file, footer, ranges, out)
        };
        read().map_err(|error| Error::Damaged(error.to_string()))
    }
}

fn missing_index() -> db::Error {
    db::Error::Record("a segment's index is missing".to_owned())
}

fn index_error(error: db::Error) -> Error {
    if error.is_damage() { Error::Damaged(error.to_string()) } else { Error::Db(error) }
}

/// Whatever fails here, recovery finds and finishes.
impl Drop for Segment {
    fn drop(&mut self) {
        if *self.listed.get_mut() || files::step().is_err() {
            return;
        }
        _ = fs::remove_file(self.path());
        self.files.opened.invalidate(&self.entry.id);
        let mut write = Write::default();
        index::stage_delete(&self.entry.key(), &mut write);
        write.delete(Family::Meta, [RETIRED, &self.entry.key()].concat());
        _ = self.files.db.commit_unsynced(write);
    }
}
