//! The change feed: what has changed in the store since a follower last looked?
//!
//! - Each stored fix lies in a [`Change`] at least once. A change may also cover fixes that are not new.
//! - A removal comes once for each cursor, and before any fix that was stored after it. One that a later
//!   one includes may not come at all.
//! - A follower holds nothing back. It keeps a [`Cursor`] in the database, so a restore rewinds it with
//!   the data, and going on from any earlier cursor is safe.
//!
//! A follower that keeps up **tails** the heads, which are the lanes' records in order of their stamps.
//! Whatever was sealed before it looked, it **sweeps** out of the segments. Both go on in each page, so
//! new fixes do not wait for history.

mod news;
mod sweep;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Erasure, Removal, Result, Snapshot, Stamp, Store, Tombstone};
use crate::fix::{Day, Millis, TimeRange};
pub(crate) use news::News;
use sweep::Sweep;

const RECORDS_PER_PAGE: usize = if cfg!(test) { 3 } else { 8192 };

/// How far a follower has got. The default is before all history.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cursor {
    last_tombstone: u64,
    /// Every fix with a stamp up to this has been delivered, wherever it is kept.
    watermark: Stamp,
    /// So has every one up to this that a head still held when its turn came.
    tailed: Stamp,
    sweep: Option<Sweep>,
    /// The damaged segments that a sweep had to pass, each with the watermark of that time.
    skipped: BTreeMap<u64, Stamp>,
}

/// Some of a device's times, all on one UTC day.
#[derive(Debug)]
pub(crate) struct Change {
    pub device: String,
    pub time: TimeRange,
}

/// At most one for each device and day.
#[derive(Default)]
struct Changes {
    times: BTreeMap<(String, Day), TimeRange>,
    news: News,
}

impl Changes {
    fn add(&mut self, device: &str, first: Millis, last: Millis) {
        let added = TimeRange {
            from: first,
            to: last.plus(1),
        };
        let time = self
            .times
            .entry((device.to_owned(), first.day()))
            .or_insert(added);
        time.from = time.from.min(added.from);
        time.to = time.to.max(added.to);
    }

    fn take_list(&mut self) -> Vec<Change> {
        std::mem::take(&mut self.times)
            .into_iter()
            .map(|((device, _), time)| Change { device, time })
            .collect()
    }
}

/// Apply the removals in order, read the changes from the snapshot, and then save [`Page::finish`].
/// If a new removal cuts the reading short, drop the page and ask again.
pub(crate) struct Page {
    pub removals: Vec<Removal>,
    /// Those of the removals that are of a device's history.
    pub erasures: Vec<Erasure>,
    pub changes: Vec<Change>,
    /// For a follower that wants only the new fixes, and not all in the changed times.
    pub news: News,
    pub snapshot: Snapshot,
    /// Whether to ask for the next page at once.
    pub has_more: bool,
    pub heads_have_more: bool,
    start: Cursor,
    end: Cursor,
    damage_count: u64,
}

impl Page {
    /// Whether it has only what came into the heads.
    pub(crate) fn is_only_a_tail(&self) -> bool {
        self.removals.is_empty() && self.news.swept.is_none() && self.start.sweep.is_none()
    }

    /// Damage that was found meanwhile may have hidden fixes, so the page then comes again.
    pub(crate) fn has_met_damage(&self) -> bool {
        self.snapshot.files.damage_count() != self.damage_count
    }

    /// The cursor to go on from.
    pub(crate) fn finish(self) -> Cursor {
        if self.has_met_damage() {
            Cursor {
                last_tombstone: self.end.last_tombstone,
                ..self.start
            }
        } else {
            self.end
        }
    }
}

impl Store {
    pub(crate) fn changes_after(&self, start: &Cursor) -> Result<Page> {
        self.changes_within(start, u64::MAX)
    }

    /// The tail ends at the record, and the sweep at the device, with which it reaches `most_fixes`.
    pub(crate) fn changes_within(&self, start: &Cursor, most_fixes: u64) -> Result<Page> {
        let damage_count = self.files.damage_count();
        let all_visible = self.files.generations.latest_visible();
        self.read(|snapshot| {
            // A crash must not undo a removal that a follower has applied.
            self.tombstones().save()?;
            let mut end = start.clone();
            let mut changes = Changes::default();
            let tombstones = end.take_tombstones(snapshot);
            end.rewind_to_repaired_segments(snapshot);
            let heads_have_more = end.tail_heads(snapshot, most_fixes, &mut changes);
            // One that began behind the tail would leave all that is newer to be swept again.
            if end.sweep.is_some() || !heads_have_more {
                end.sweep_segments(snapshot, all_visible, most_fixes, &mut changes)?;
            }
            assert!(
                end.watermark <= end.tailed,
                "the watermark has passed fixes that may be in a head"
            );
            Ok(Page {
                removals: Vec::from_iter(tombstones.iter().map(|new| new.removal.clone())),
                erasures: Vec::from_iter(tombstones.iter().filter_map(|new| new.erasure())),
                changes: changes.take_list(),
                news: changes.news,
                snapshot: snapshot.clone(),
                // More may have been sealed during a sweep that has just ended.
                has_more: heads_have_more || end.sweep.is_some() || start.sweep.is_some(),
                heads_have_more,
                start: start.clone(),
                end,
                damage_count,
            })
        })
    }

    /// Those that the next page would bring, for a follower who lets some fixes overtake its cursor.
    pub(crate) fn erasures_after(&self, cursor: &Cursor) -> Result<Vec<Erasure>> {
        let snapshot = self.snapshot();
        self.tombstones().save()?;
        let new = cursor.clone().take_tombstones(&snapshot).into_iter();
        Ok(new.filter_map(Tombstone::erasure).collect())
    }

    /// The earliest time in the segments that may hold something which has not been delivered.
    pub(crate) fn earliest_undelivered(&self, cursor: &Cursor) -> Option<Millis> {
        let contents = self.contents();
        let entries = contents.segments().map(|segment| &segment.entry);
        let unseen = entries.filter(|entry| entry.last_stamp > cursor.watermark);
        unseen.map(|entry| entry.first_time).min()
    }
}

impl Cursor {
    /// Whether a damaged segment has kept some fixes from its follower.
    pub(crate) fn awaits_a_repair(&self) -> bool {
        !self.skipped.is_empty()
    }

    fn take_tombstones<'a>(&mut self, snapshot: &'a Snapshot) -> Vec<&'a Tombstone> {
        let tombstones = &snapshot.tombstones;
        let mut new: Vec<_> = tombstones
            .iter()
            .filter(|tombstone| tombstone.number > self.last_tombstone)
            .collect();
        new.sort_by_key(|tombstone| tombstone.number);
        self.last_tombstone = tombstones.last_number;
        new
    }

    /// Says whether the heads have more than a page.
    fn tail_heads(&mut self, snapshot: &Snapshot, most_fixes: u64, changes: &mut Changes) -> bool {
        let mut records = Vec::new();
        for head in &snapshot.heads {
            let unseen = head.stamps_after(self.tailed, RECORDS_PER_PAGE + 1);
            records.extend(
                unseen
                    .into_iter()
                    .map(|(stamp, fixes)| (stamp, fixes, head)),
            );
        }
        // A later one may have overtaken an append to the other head.
        records.retain(|(stamp, ..)| *stamp <= snapshot.stamp);
        records.sort_by_key(|(stamp, ..)| *stamp);
        let mut fixes_taken = 0;
        for (number, (stamp, fixes, head)) in records.into_iter().enumerate() {
            if number == RECORDS_PER_PAGE || fixes_taken >= most_fixes {
                return true;
            }
            for bundle in head.record_at(stamp).0.bundles() {
                changes.add(bundle.device, bundle.earliest, bundle.latest);
            }
            changes.news.tailed.push((head.clone(), stamp));
            fixes_taken += fixes;
            self.tailed = stamp;
        }
        self.tailed = self.tailed.max(snapshot.stamp);
        false
    }
}
