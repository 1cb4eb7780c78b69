//! What each device did on each of the depot's days, stored, and worked out again only where the
//! store has newer fixes than the summary has seen.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Settings;
use crate::db::{self, Db, Family, Write};
use crate::fix::{Millis, TimeRange};
use crate::report::{Journey, JourneyBuilder, Rules};
use crate::store::{Result, Selection, Snapshot, Stamp, Store};

/// Neighbours share the pages that they are read from, so they are worked out together.
const FIXES_PER_SCAN: u64 = 500_000;
const DAY_KEY_BYTES: usize = 4;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, ToSchema)]
pub(crate) struct Totals {
    pub fixes: u64,
    pub distance_m: u64,
    /// Those that began in the period.
    pub trips: u64,
    pub driving_seconds: u64,
}

impl Totals {
    fn of(journey: &Journey) -> Self {
        Self {
            fixes: journey.fixes,
            distance_m: journey.distance_m,
            trips: journey.trips.len() as u64 - u64::from(journey.continues_a_trip),
            driving_seconds: journey.driving.as_secs(),
        }
    }

    pub(super) fn add(&mut self, other: Self) {
        self.fixes += other.fixes;
        self.distance_m += other.distance_m;
        self.trips += other.trips;
        self.driving_seconds += other.driving_seconds;
    }
}

#[derive(Serialize, Deserialize)]
struct Summary {
    totals: Totals,
    stamp: Stamp,
    /// Of the rules and the day's bounds, either of which the settings can change.
    basis: u32,
}

/// A device's totals, and whether they are up to date and whole.
pub(super) type DayTotals = BTreeMap<String, (Totals, bool)>;

pub(crate) struct Summaries {
    db: Arc<Db>,
    store: Arc<Store>,
    rules: Rules,
    zone: TimeZone,
    /// Keeps a summary from before a removal from being stored after that has dropped the others.
    writing: Mutex<()>,
}

fn day_key(date: Date) -> [u8; DAY_KEY_BYTES] {
    let [high, low] = date.year().max(0).to_be_bytes();
    [high, low, date.month() as u8, date.day() as u8]
}

impl Summaries {
    pub(super) fn new(db: Arc<Db>, store: Arc<Store>, settings: &Settings) -> Self {
        Self { db, store, rules: settings.rules, zone: settings.zone.clone(), writing: Mutex::default() }
    }

    /// Past `deadline`, outdated summaries are returned as they are.
    pub(super) fn day(
        &self,
        date: Date,
        wanted: impl Fn(&str) -> bool,
        deadline: Option<Instant>,
    ) -> Result<DayTotals> {
        self.store.read(|snapshot| self.day_in(snapshot, date, &wanted, deadline))
    }

    fn day_in(
        &self,
        snapshot: &Snapshot,
        date: Date,
        wanted: impl Fn(&str) -> bool,
        deadline: Option<Instant>,
    ) -> Result<DayTotals> {
        let range = TimeRange {
            from: Millis::start_of(date, &self.zone),
            to: Millis::start_of(date.tomorrow().unwrap_or(date), &self.zone),
        };
        let read = range.widened(self.rules.margin());
        let basis = crc32fast::hash(format!("{:?}{range:?}", self.rules).as_bytes());
        // Finishing a removal drops the summaries that it touches. Until then they are not used or kept.
        let is_being_removed = |device: &str| {
            snapshot.tombstones.touching(device, read.from, read.to).any(|(tombstone, _)| !tombstone.finished)
        };
        let mut stored = self.stored(date)?;
        stored.retain(|device, summary| summary.basis == basis && !is_being_removed(device));
        let in_time = || deadline.is_none_or(|deadline| Instant::now() < deadline);
        if !in_time() {
            return Ok(stored.into_iter().map(|(device, summary)| (device, (summary.totals, false))).collect());
        }
        // A device that has a summary and no run has no fixes: a run of other days once spanned this one.
        let mut day = DayTotals::new();
        let mut scans: Vec<Vec<String>> = Vec::new();
        let mut scan_fixes = FIXES_PER_SCAN;
        for (device, (fixes, changed)) in snapshot.survey(&Selection::all(read))? {
            let summary = stored.get(&device);
            let is_current = summary.is_some_and(|summary| summary.stamp >= changed);
            day.insert(device.clone(), (summary.map(|summary| summary.totals).unwrap_or_default(), is_current));
            if is_current || !wanted(&device) {
                scan_fixes = FIXES_PER_SCAN;
                continue;
            }
            if scan_fixes >= FIXES_PER_SCAN {
                scans.push(Vec::new());
                scan_fixes = 0;
            }
            scan_fixes += fixes;
            scans.last_mut().expect("one was pushed").push(device);
        }
        // The longest outdated go first, so that a report which runs out of time starves nobody.
        scans.sort_by_cached_key(|devices| {
            devices.iter().map(|device| stored.get(device).map(|summary| summary.stamp)).min()
        });
        for devices in scans.iter().take_while(|_| in_time()) {
            let mut write = Write::default();
            for (device, totals) in devices.iter().zip(self.work_out(snapshot, devices, range)?) {
                let whole = snapshot.is_whole(&Selection::device(device, read));
                day.insert(device.clone(), (totals, whole));
                if whole && !is_being_removed(device) {
                    write.put(
                        Family::Summaries,
                        [&day_key(date), device.as_bytes()].concat(),
                        &Summary { totals, stamp: snapshot.stamp, basis },
                    );
                }
            }
            // On a full disk, or after an erase that the snapshot predates, they are simply not kept.
            let _writing = self.writing.lock();
            if self.store.removal_generation() <= snapshot.stamp {
                _ = self.db.commit_unsynced(write);
            }
        }
        Ok(day)
    }

    /// Those that are damaged count as missing.
    fn stored(&self, date: Date) -> db::Result<BTreeMap<String, Summary>> {
        let mut stored = BTreeMap::new();
        let read = self.db.each(Family::Summaries, &day_key(date), |device, summary| {
            stored.insert(String::from_utf8_lossy(device).into_owned(), summary);
        });
        match read {
            Err(error) if !error.is_damage() => Err(error),
            _ => Ok(stored),
        }
    }

    /// `devices` are neighbours, in order.
    fn work_out(&self, snapshot: &Snapshot, devices: &[String], range: TimeRange) -> Result<Vec<Totals>> {
        let selection =
            Selection::devices(&devices[0], &devices[devices.len() - 1], range.widened(self.rules.margin()));
        let mut totals = vec![Totals::default(); devices.len()];
        let mut current: Option<(usize, JourneyBuilder)> = None;
        let mut finish = |done: Option<(usize, JourneyBuilder)>| {
            done.into_iter().for_each(|(number, builder)| totals[number] = Totals::of(&builder.finish()))
        };
        snapshot.scan(&selection, |chunk| {
            if let Ok(number) = devices.binary_search_by(|device| device.as_str().cmp(chunk.device)) {
                finish(current.take_if(|(other, _)| *other != number));
                current.get_or_insert_with(|| (number, JourneyBuilder::new(self.rules, range))).1.push(chunk.fixes);
            }
            Ok(ControlFlow::Continue(()))
        })?;
        finish(current);
        Ok(totals)
    }

    /// Drops every summary that fixes from before `time` can have had a part in.
    pub(crate) fn forget_before(&self, time: Millis) -> db::Result<()> {
        let last = (time + self.rules.margin()).date_in(&self.zone);
        let mut write = Write::default();
        write.delete_range(Family::Summaries, [], day_key(last.tomorrow().unwrap_or(last)));
        let _writing = self.writing.lock();
        self.db.commit(write)
    }

    pub(crate) fn forget_device(&self, device: &str) -> db::Result<()> {
        let mut write = Write::default();
        let writing = self.writing.lock();
        let scanned = self.db.scan(Family::Summaries, &[], None, |key, _| {
            if key.get(DAY_KEY_BYTES..) == Some(device.as_bytes()) {
                write.delete(Family::Summaries, key);
            }
            Ok(ControlFlow::Continue(()))
        });
        drop(writing);
        match scanned {
            Err(error) if error.is_damage() => self.forget_before(Millis::MAX),
            scanned => scanned.and_then(|()| self.db.commit(write)),
        }
    }
}
