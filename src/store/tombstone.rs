//! What has been removed, and how far each removal reaches.
//!
//! A tombstone covers the segments and the lanes' records that existed when it was made, so a later
//! import or the tracker's next fix stays. Every scan leaves covered fixes out. A segment is written
//! from a scan, so one that is numbered after a tombstone holds nothing that it removed.

use serde::{Deserialize, Serialize};

use super::Selection;
use crate::fix::{Day, LaneId, Millis, TimeRange};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Removal {
    /// `prune`, or retention.
    Days { before: Day },
    /// `erase`.
    History { device: String, range: TimeRange },
    /// `devices remove`. It takes no stored fix, but a repair must not register the device again.
    Registration { device: String },
}

impl Removal {
    pub(crate) fn device(&self) -> Option<&str> {
        match self {
            Self::Days { .. } => None,
            Self::History { device, .. } | Self::Registration { device } => Some(device),
        }
    }

    pub(crate) fn times(&self) -> Option<TimeRange> {
        match self {
            Self::Days { before } => Some(TimeRange {
                from: Millis::MIN,
                to: before.range().from,
            }),
            Self::History { range, .. } => Some(*range),
            Self::Registration { .. } => None,
        }
    }

    pub(crate) fn selection(&self) -> Option<Selection> {
        let times = self.times()?;
        Some(self.device().map_or_else(
            || Selection::all(times),
            |device| Selection::device(device, times),
        ))
    }

    /// Whether it removes all that `other` does.
    fn includes(&self, other: &Self) -> bool {
        let includes_times = match (self.times(), other.times()) {
            (Some(own), Some(other)) => own.from <= other.from && other.to <= own.to,
            (own, other) => own == other,
        };
        includes_times && self.device() == other.device()
    }
}

/// How far the lanes and the dead letters had got.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct QueuePosition {
    /// In fixes.
    pub lane_tails: [u64; 2],
    pub last_letter: u64,
}

/// Where a fix is kept.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Origin {
    Segment(u64),
    /// In the record of this lane that ends at this count of fixes.
    Record(LaneId, u64),
}

/// Tells a removal from every other, also on another server or after a restore, where numbers repeat.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct RemovalIdentity {
    pub id: u64,
    pub made: Millis,
    /// The ids of the latest few that it took the place of.
    pub includes: Vec<u64>,
}

impl RemovalIdentity {
    pub(crate) const MOST_INCLUDED: usize = 64;

    pub(crate) fn new() -> Self {
        Self {
            id: fastrand::u64(1..),
            made: Millis::now(),
            includes: Vec::new(),
        }
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = u64> {
        self.includes.iter().copied().chain([self.id])
    }
}

/// A removal of history, as copies elsewhere are told of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Erasure {
    pub identity: RemovalIdentity,
    pub device: String,
    pub range: TimeRange,
}

impl Erasure {
    /// Whether it is the other, or has taken its place.
    pub(crate) fn stands_for(&self, other: &Self) -> bool {
        self.names(other) || (self.has_outgrown(other) && !other.names(self))
    }

    fn names(&self, other: &Self) -> bool {
        self.identity.ids().any(|id| id == other.identity.id)
    }

    /// Whether it has taken the place of so many that it no longer names the other.
    fn has_outgrown(&self, other: &Self) -> bool {
        self.identity.includes.len() == RemovalIdentity::MOST_INCLUDED
            && self.device == other.device
            && self.range.overlap(other.range) == Some(other.range)
            && self.identity.made > other.identity.made
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tombstone {
    pub number: u64,
    pub removal: Removal,
    #[serde(default)]
    identity: Option<RemovalIdentity>,
    pub first_spared_segment: u64,
    pub queue: QueuePosition,
    /// What it covers is gone from the disk too, and from all that was worked out from it.
    pub finished: bool,
}

impl Tombstone {
    /// One that was saved without any gets one from what it has.
    fn identity(&self) -> RemovalIdentity {
        self.identity.clone().unwrap_or_else(|| {
            let device = self.removal.device().unwrap_or_default();
            RemovalIdentity {
                id: u64::from(crc32fast::hash(device.as_bytes())) << 32 | self.number,
                ..RemovalIdentity::default()
            }
        })
    }

    pub(crate) fn erasure(&self) -> Option<Erasure> {
        let Removal::History { device, range } = &self.removal else {
            return None;
        };
        Some(Erasure {
            identity: self.identity(),
            device: device.clone(),
            range: *range,
        })
    }

    pub(crate) fn covers(&self, origin: Origin) -> bool {
        match origin {
            Origin::Segment(id) => id < self.first_spared_segment,
            Origin::Record(lane, end) => end <= self.queue.lane_tails[lane],
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tombstones {
    /// Counts every change, to tell the later of two copies.
    pub(super) edition: u64,
    pub last_number: u64,
    /// In order of device, those of no device first.
    pub(super) all: Vec<Tombstone>,
}

impl Tombstones {
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Tombstone> {
        self.all.iter()
    }

    pub(crate) fn unfinished(&self) -> impl Iterator<Item = &Tombstone> {
        self.all.iter().filter(|tombstone| !tombstone.finished)
    }

    /// Those that name `device`, or that name none.
    pub(crate) fn of(&self, device: Option<&str>) -> &[Tombstone] {
        let start = self
            .all
            .partition_point(|tombstone| tombstone.removal.device() < device);
        let len =
            self.all[start..].partition_point(|tombstone| tombstone.removal.device() == device);
        &self.all[start..start + len]
    }

    /// Those that remove any of a device's times from `first` to `last`, each with all its times.
    pub(crate) fn touching(
        &self,
        device: &str,
        first: Millis,
        last: Millis,
    ) -> impl Iterator<Item = (&Tombstone, TimeRange)> {
        let candidates = self.of(None).iter().chain(self.of(Some(device)));
        let with_times =
            candidates.filter_map(|tombstone| Some((tombstone, tombstone.removal.times()?)));
        with_times.filter(move |(_, times)| times.touches(first, last))
    }

    /// Of a device's times from `first` to `last`, those that are removed from `origin`.
    pub(crate) fn removed_times(
        &self,
        device: &str,
        origin: Origin,
        first: Millis,
        last: Millis,
    ) -> Vec<TimeRange> {
        let covering = self
            .touching(device, first, last)
            .filter(|(tombstone, _)| tombstone.covers(origin));
        covering.map(|(_, times)| times).collect()
    }

    /// It takes the place of the older ones that it includes, so retention keeps only one.
    pub(super) fn add(
        &mut self,
        removal: Removal,
        mut identity: RemovalIdentity,
        first_spared_segment: u64,
        queue: QueuePosition,
    ) {
        let is_included = |older: &mut Tombstone| removal.includes(&older.removal);
        let included = self.all.extract_if(.., is_included);
        for older in included.filter_map(|older| older.erasure()) {
            identity.includes.extend(older.identity.ids());
        }
        let excess = identity
            .includes
            .len()
            .saturating_sub(RemovalIdentity::MOST_INCLUDED);
        identity.includes.drain(..excess);
        self.last_number += 1;
        let place = self
            .all
            .partition_point(|older| older.removal.device() <= removal.device());
        let tombstone = Tombstone {
            number: self.last_number,
            removal,
            identity: Some(identity),
            first_spared_segment,
            queue,
            finished: false,
        };
        self.all.insert(place, tombstone);
    }
}
