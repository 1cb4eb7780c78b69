//! When each device's days last changed, so that a cached answer never hides a late fix.

use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::HashMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::fix::{Day, TimeRange};

/// Counts appends, and keeps rising across restarts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Stamp(pub u64);

/// The days from `first` to `last` last changed at `stamp`.
#[derive(Clone, Copy)]
struct Change {
    first: Day,
    last: Day,
    stamp: Stamp,
}

/// Past this, a device's two oldest changes become one, which can only cause a needless reload.
const CHANGES_PER_DEVICE: usize = 4;

pub(super) struct Generations {
    latest: AtomicU64,
    devices: Mutex<HashMap<Box<str>, Vec<Change>>>,
    /// Everything changed at this stamp; and how many segments had been found damaged by then.
    floor: Mutex<(Stamp, u64)>,
}

impl Generations {
    pub(super) fn new(starts: u64) -> Self {
        Self { latest: AtomicU64::new(starts << 40), devices: Mutex::default(), floor: Mutex::default() }
    }

    pub(super) fn latest(&self) -> Stamp {
        Stamp(self.latest.load(Ordering::SeqCst))
    }

    pub(super) fn next(&self) -> Stamp {
        Stamp(self.latest.fetch_add(1, Ordering::SeqCst) + 1)
    }

    pub(super) fn record(&self, device: &str, day: Day, stamp: Stamp) {
        let mut devices = self.devices.lock();
        let changes = match devices.get_mut(device) {
            Some(changes) => changes,
            None => devices.entry(device.into()).or_default(),
        };
        if let Some(same) = changes.iter_mut().find(|change| (change.first, change.last) == (day, day)) {
            same.stamp = same.stamp.max(stamp);
            return;
        }
        if changes.len() == CHANGES_PER_DEVICE {
            changes.sort_by_key(|change| change.stamp);
            let oldest = changes.remove(0);
            changes[0].first = changes[0].first.min(oldest.first);
            changes[0].last = changes[0].last.max(oldest.last);
        }
        changes.push(Change { first: day, last: day, stamp });
    }

    pub(super) fn of(&self, device: &str, range: TimeRange) -> Stamp {
        let (first, last) = (range.from.day(), range.to.plus(-1).day());
        let devices = self.devices.lock();
        let touched =
            devices.get(device).into_iter().flatten().filter(|change| change.first <= last && first <= change.last);
        touched.map(|change| change.stamp).max().unwrap_or_default()
    }

    pub(super) fn change_everything(&self) {
        self.floor.lock().0 = self.next();
    }

    pub(super) fn floor(&self, damage_count: u64) -> Stamp {
        let mut floor = self.floor.lock();
        if floor.1 < damage_count {
            *floor = (self.next(), damage_count);
        }
        floor.0
    }
}
