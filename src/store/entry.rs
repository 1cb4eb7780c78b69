//! What the database records of a segment, and where that puts its file.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::checked_file::Checksums;
use super::index::Index;
use super::{Selection, Stamp};
use crate::fix::{Day, Millis};

pub(super) const ROUTES: &str = "routes";
/// Followed by a segment's key. Its index stays for as long as it has readers.
pub(super) const RETIRED: &[u8] = b"store/retired/";
/// Followed by a file's name, since a number that was never listed may be given out again.
pub(super) const PENDING: &[u8] = b"store/pending/";

pub(super) fn retired_key(segment: &[u8]) -> Vec<u8> {
    [RETIRED, segment].concat()
}

pub(super) fn pending_key(file_name: &[u8]) -> Vec<u8> {
    [PENDING, file_name].concat()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Partition {
    /// Fixes scattered thinly over very many days, as broken clocks produce.
    Undated,
    Day(Day),
}

impl Partition {
    pub(super) fn folder(self) -> String {
        match self {
            // No fix is that old, and ClickHouse reads no folder beside one whose date is null.
            Self::Undated => format!("date={}", Day(0)),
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
    /// The latest of its runs' stamps.
    #[serde(default = "before_every_follower")]
    pub last_stamp: Stamp,
    #[serde(default)]
    attribute_columns: usize,
}

/// Merges go by it. A row of many columns counts as several, since a file's footer grows with both.
pub(super) fn size_of_rows(rows: u64, attribute_columns: usize) -> u64 {
    const COLUMNS_OF_ONE_ROW: u64 = 48;
    rows.max(rows * attribute_columns as u64 / COLUMNS_OF_ONE_ROW)
}

/// Format 2 had no followers, so any stamp above a new one's watermark serves for its segments.
fn before_every_follower() -> Stamp {
    Stamp(1)
}

impl Entry {
    pub(super) fn new(
        id: u64,
        partition: Partition,
        level: u8,
        index: &Index,
        checksums: &Checksums,
    ) -> Self {
        let runs = || index.devices().flat_map(|(_, runs)| runs);
        Self {
            id,
            partition,
            level,
            rows: index.rows().into(),
            bytes: checksums.bytes,
            checksum: checksums.whole,
            first_device: index
                .devices()
                .next()
                .map_or("", |(device, _)| device)
                .to_owned(),
            last_device: index.last_device().unwrap_or_default().to_owned(),
            first_time: runs().map(|run| run.first).min().unwrap_or_default(),
            last_time: runs().map(|run| run.last).max().unwrap_or_default(),
            last_stamp: runs().map(|run| run.stamp).max().unwrap_or_default(),
            attribute_columns: index.outline.attribute_counts.columns().len(),
        }
    }

    pub(super) fn size(&self) -> u64 {
        size_of_rows(self.rows, self.attribute_columns)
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
        [ROUTES, &self.partition.folder(), &self.file_name()]
            .iter()
            .collect()
    }

    pub(super) fn may_hold(&self, selection: &Selection) -> bool {
        selection.time.touches(self.first_time, self.last_time)
            && self.last_device >= selection.from_device
            && selection.reaches(&self.first_device)
    }
}
