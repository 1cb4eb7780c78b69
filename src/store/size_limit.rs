//! Which days must go for the segments to fit a size.
//!
//! A file that is not merged yet is uncompressed, and may be a copy. So only bytes that no merge
//! would save count against a day, and the rest are merged before anything is removed for them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, btree_map};
use std::sync::Arc;

use super::entry::{Entry, Partition};
use super::{Result, Segment, Store};
use crate::fix::Day;

/// Merging is not worth it for less than this part of the limit.
const TOLERATED_PART: u64 = 100;

#[derive(Debug, PartialEq)]
pub(crate) enum Fit {
    /// As far as it can: the newest day always stays.
    Fits,
    /// Some files were merged, which may have been enough. Ask again.
    Merged,
    RemoveBefore(Day),
}

#[derive(Default)]
struct Usage {
    /// What each day takes however well it is merged.
    least_by_day: BTreeMap<Day, u64>,
    /// What each partition takes on top of that.
    unmerged: BTreeMap<Partition, u64>,
}

impl Store {
    pub(crate) fn fit_within(&self, max_bytes: u64, today: Day) -> Result<Fit> {
        if self.size().bytes <= max_bytes {
            return Ok(Fit::Fits);
        }
        let _rewriting = self.rewriting.lock();
        let Usage {
            least_by_day,
            unmerged,
        } = self.usage()?;
        if let Some(last_removed) = newest_day_beyond(&least_by_day, max_bytes, today) {
            // No further: late fixes may be on their way to the empty days that follow it.
            return Ok(Fit::RemoveBefore(last_removed.range().to.day()));
        }
        let has_a_day_to_spare = least_by_day.range(..=today).nth(1).is_some();
        let is_worth_merging =
            has_a_day_to_spare && unmerged.values().sum::<u64>() > max_bytes / TOLERATED_PART;
        let Some((&partition, _)) = unmerged
            .iter()
            .max_by_key(|(_, bytes)| **bytes)
            .filter(|_| is_worth_merging)
        else {
            return Ok(Fit::Fits);
        };
        if partition == Partition::Undated {
            // A folder for a few fixes would take more room than they do.
            self.move_undated_into_days(u64::MAX)?;
        }
        self.merge_fully(partition)?;
        Ok(Fit::Merged)
    }

    fn usage(&self) -> Result<Usage> {
        let mut usage = Usage::default();
        // Undated fixes come last, when it is known which days have folders.
        for partition in self.partitions().into_iter().rev() {
            let segments = self.sound_segments(partition);
            let mut unmerged: u64 = segments.iter().map(|segment| segment.entry.bytes).sum();
            let least = least_bytes(&segments);
            match partition {
                Partition::Day(day) => {
                    usage.least_by_day.insert(day, least);
                    unmerged -= least;
                }
                Partition::Undated => {
                    unmerged -= usage.share_out(least, self.fixes_by_day(&segments)?)
                }
            }
            usage.unmerged.insert(partition, unmerged);
        }
        Ok(usage)
    }
}

impl Usage {
    /// Shares the undated segments' bytes between their days, apart from days with a folder, which may hold
    /// the same fixes. Returns how many it has placed.
    fn share_out(&mut self, bytes: u64, fixes_by_day: BTreeMap<Day, u64>) -> u64 {
        let mut bytes_left = bytes;
        let mut fixes_left = fixes_by_day.values().sum::<u64>();
        let mut in_doubt = 0;
        for (day, fixes) in fixes_by_day {
            let share =
                (u128::from(bytes_left) * u128::from(fixes) / u128::from(fixes_left)) as u64;
            bytes_left -= share;
            fixes_left -= fixes;
            match self.least_by_day.entry(day) {
                btree_map::Entry::Occupied(_) => in_doubt += share,
                btree_map::Entry::Vacant(day) => _ = day.insert(share),
            }
        }
        bytes - in_doubt
    }
}

/// The size of the largest merged files of which no two can hold the same fix.
fn least_bytes(segments: &[Arc<Segment>]) -> u64 {
    let mut merged: Vec<_> = segments
        .iter()
        .map(|segment| &segment.entry)
        .filter(|entry| entry.level > 0)
        .collect();
    merged.sort_by_key(|entry| Reverse(entry.bytes));
    let mut counted: Vec<&Entry> = Vec::new();
    for entry in merged {
        if !counted.iter().any(|other| overlap(entry, other)) {
            counted.push(entry);
        }
    }
    counted.iter().map(|entry| entry.bytes).sum()
}

fn overlap(a: &Entry, b: &Entry) -> bool {
    let share_a_device = a.first_device <= b.last_device && b.first_device <= a.last_device;
    share_a_device && a.first_time <= b.last_time && b.first_time <= a.last_time
}

/// None if all fit. The newest day stays, and days after `today` do not count as that.
fn newest_day_beyond(bytes_by_day: &BTreeMap<Day, u64>, max_bytes: u64, today: Day) -> Option<Day> {
    let mut total = 0;
    let mut keeps_a_day = false;
    for (&day, bytes) in bytes_by_day.iter().rev() {
        total += bytes;
        if total > max_bytes && keeps_a_day {
            return Some(day);
        }
        keeps_a_day = day <= today;
    }
    None
}
