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

mod sweep;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Removal, Result, Snapshot, Stamp, Store};
use crate::fix::{Day, Millis, TimeRange};
use sweep::Sweep;

const RECORDS_PER_PAGE: usize = if cfg!(test) { 3 } else { 1024 };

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
    #[cfg_attr(
        not(test),
        expect(dead_code, reason = "the views' worker needs only the days")
    )]
    pub device: String,
    pub time: TimeRange,
}

/// At most one for each device and day.
#[derive(Default)]
struct Changes(BTreeMap<(String, Day), TimeRange>);

impl Changes {
    fn add(&mut self, device: &str, first: Millis, last: Millis) {
        let added = TimeRange {
            from: first,
            to: last.plus(1),
        };
        let time = self
            .0
            .entry((device.to_owned(), first.day()))
            .or_insert(added);
        time.from = time.from.min(added.from);
        time.to = time.to.max(added.to);
    }

    fn into_list(self) -> Vec<Change> {
        self.0
            .into_iter()
            .map(|((device, _), time)| Change { device, time })
            .collect()
    }
}

/// Apply the removals in order, read the changes from the snapshot, and then save [`Page::finish`].
/// If a new removal cuts the reading short, drop the page and ask again.
pub(crate) struct Page {
    pub removals: Vec<Removal>,
    pub changes: Vec<Change>,
    pub snapshot: Snapshot,
    /// Whether to ask for the next page at once.
    pub has_more: bool,
    start: Cursor,
    end: Cursor,
    damage_count: u64,
}

impl Page {
    /// The cursor to go on from. Damage found meanwhile may have hidden fixes, so the page then comes again.
    pub(crate) fn finish(self) -> Cursor {
        if self.snapshot.files.damage_count() == self.damage_count {
            self.end
        } else {
            Cursor {
                last_tombstone: self.end.last_tombstone,
                ..self.start
            }
        }
    }
}

impl Store {
    pub(crate) fn changes_after(&self, start: &Cursor) -> Result<Page> {
        let damage_count = self.files.damage_count();
        let all_visible = self.files.generations.latest_visible();
        self.read(|snapshot| {
            // A crash must not undo a removal that a follower has applied.
            self.tombstones().save()?;
            let mut end = start.clone();
            let mut changes = Changes::default();
            let removals = end.take_removals(snapshot);
            end.rewind_to_repaired_segments(snapshot);
            let heads_have_more = end.tail_heads(snapshot, &mut changes);
            end.sweep_segments(snapshot, all_visible, &mut changes)?;
            assert!(
                end.watermark <= end.tailed,
                "the watermark has passed fixes that may be in a head"
            );
            Ok(Page {
                removals,
                changes: changes.into_list(),
                snapshot: snapshot.clone(),
                // More may have been sealed during a sweep that has just ended.
                has_more: heads_have_more || end.sweep.is_some() || start.sweep.is_some(),
                start: start.clone(),
                end,
                damage_count,
            })
        })
    }
}

impl Cursor {
    fn take_removals(&mut self, snapshot: &Snapshot) -> Vec<Removal> {
        let tombstones = &snapshot.tombstones;
        let mut new: Vec<_> = tombstones
            .iter()
            .filter(|tombstone| tombstone.number > self.last_tombstone)
            .collect();
        new.sort_by_key(|tombstone| tombstone.number);
        self.last_tombstone = tombstones.last_number;
        new.into_iter()
            .map(|tombstone| tombstone.removal.clone())
            .collect()
    }

    /// Says whether the heads have more than a page.
    fn tail_heads(&mut self, snapshot: &Snapshot, changes: &mut Changes) -> bool {
        let mut records = Vec::new();
        for head in &snapshot.heads {
            let unseen = head.stamps_after(self.tailed, RECORDS_PER_PAGE + 1);
            records.extend(unseen.into_iter().map(|stamp| (stamp, head)));
        }
        // A later one may have overtaken an append to the other head.
        records.retain(|(stamp, _)| *stamp <= snapshot.stamp);
        records.sort_by_key(|(stamp, _)| *stamp);
        let has_more = records.len() > RECORDS_PER_PAGE;
        records.truncate(RECORDS_PER_PAGE);
        for (stamp, head) in records {
            head.bundles_at(stamp, |bundle| {
                changes.add(bundle.device, bundle.earliest, bundle.latest)
            });
            self.tailed = stamp;
        }
        if !has_more {
            self.tailed = self.tailed.max(snapshot.stamp);
        }
        has_more
    }
}
