//! When each device's days last changed, so that a cached answer never hides a late fix.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::HashMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::fix::{Bundle, Day, Millis, TimeRange};

/// Counts appends, and keeps rising across restarts.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub(crate) struct Stamp(pub u64);

/// The days from `first` to `last` last changed at `stamp`.
#[derive(Clone, Copy)]
struct ChangedDays {
    first: Day,
    last: Day,
    stamp: Stamp,
}

/// Past this, a device's two oldest changes become one, which can only cause a needless reload.
const CHANGES_PER_DEVICE: usize = 4;

#[derive(Default)]
struct ChangeIndex {
    by_device: HashMap<Box<str>, Vec<ChangedDays>>,
    /// Of any device. A day would be too coarse: a report of yesterday reads the first hours of today.
    by_hour: BTreeMap<Day, [Stamp; 24]>,
}

fn hour_of(time: Millis) -> usize {
    (time.since(time.day().range().from).as_secs() / 3600) as usize
}

pub(super) struct Generations {
    latest: AtomicU64,
    changes: Mutex<ChangeIndex>,
    /// Everything changed at this stamp; and how many segments had been found damaged by then.
    floor: Mutex<(Stamp, u64)>,
    /// The latest stamp when the repair that is under way began.
    before_repair: Mutex<Option<Stamp>>,
}

impl Generations {
    pub(super) fn new(starts: u64) -> Self {
        Self {
            latest: AtomicU64::new(starts << 40),
            changes: Mutex::default(),
            floor: Mutex::default(),
            before_repair: Mutex::default(),
        }
    }

    pub(super) fn latest(&self) -> Stamp {
        Stamp(self.latest.load(Ordering::SeqCst))
    }

    /// The same, but short of those that a repair has given to files which it has yet to list.
    pub(super) fn latest_visible(&self) -> Stamp {
        let before_repair = self.before_repair.lock();
        before_repair.unwrap_or_else(|| self.latest())
    }

    pub(super) fn during_repair<T>(&self, repair: impl FnOnce() -> T) -> T {
        let mut before_repair = self.before_repair.lock();
        *before_repair = Some(self.latest());
        drop(before_repair);
        let outcome = repair();
        *self.before_repair.lock() = None;
        outcome
    }

    pub(super) fn raise_to(&self, stamp: Stamp) {
        self.latest.fetch_max(stamp.0, Ordering::SeqCst);
    }

    pub(super) fn next(&self) -> Stamp {
        Stamp(self.latest.fetch_add(1, Ordering::SeqCst) + 1)
    }

    pub(super) fn record(&self, bundle: &Bundle<'_>, stamp: Stamp) {
        let ChangeIndex { by_device, by_hour } = &mut *self.changes.lock();
        let day = bundle.earliest.day();
        for hour in
            &mut by_hour.entry(day).or_default()[hour_of(bundle.earliest)..=hour_of(bundle.latest)]
        {
            *hour = stamp.max(*hour);
        }
        let changes = match by_device.get_mut(bundle.device) {
            Some(changes) => changes,
            None => by_device.entry(bundle.device.into()).or_default(),
        };
        if let Some(same) = changes
            .iter_mut()
            .find(|change| (change.first, change.last) == (day, day))
        {
            same.stamp = same.stamp.max(stamp);
            return;
        }
        if changes.len() == CHANGES_PER_DEVICE {
            changes.sort_by_key(|change| change.stamp);
            let oldest = changes.remove(0);
            changes[0].first = changes[0].first.min(oldest.first);
            changes[0].last = changes[0].last.max(oldest.last);
        }
        changes.reserve_exact(1);
        changes.push(ChangedDays {
            first: day,
            last: day,
            stamp,
        });
    }

    pub(super) fn of(&self, device: &str, range: TimeRange) -> Stamp {
        let first = range.from.day();
        let last = range.to.plus(-1).day();
        let devices = &self.changes.lock().by_device;
        let touched = devices
            .get(device)
            .into_iter()
            .flatten()
            .filter(|change| change.first <= last && first <= change.last);
        touched.map(|change| change.stamp).max().unwrap_or_default()
    }

    pub(super) fn of_all(&self, range: TimeRange) -> Stamp {
        let last_time = range.to.plus(-1).max(range.from);
        let hours = (range.from.day(), hour_of(range.from))..=(last_time.day(), hour_of(last_time));
        let mut latest = Stamp::default();
        for (day, stamps) in self
            .changes
            .lock()
            .by_hour
            .range(range.from.day()..=last_time.day())
        {
            let touched = (0..24).filter(|hour| hours.contains(&(*day, *hour)));
            latest = touched.map(|hour| stamps[hour]).fold(latest, Stamp::max);
        }
        latest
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
