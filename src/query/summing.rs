//! Sums the days of a whole fleet, a date at a time, since neighbours share the pages that they are read from.

use std::collections::BTreeMap;

use jiff::ToSpan;
use jiff::civil::Date;

use super::days::{Fetched, dates};
use super::roster::{Roster, RosterEntry};
use super::{FleetRequest, Queries};
use crate::derive::{DayRecord, DayTotals};
use crate::fix::TimeRange;
use crate::report::{Totals, Waypoint};
use crate::store::Result;

/// When more trackers than this have slept, as over a weekend, whole dates are read to find where.
const MANY_SLEEPERS: usize = 64;
const DATES_READ_BACK: i32 = 7;

/// What has been read of one device.
#[derive(Default)]
pub(super) struct Sums {
    /// For each of its entries in the roster.
    pub totals: Vec<Totals>,
    pub lacks_fixes: bool,
    last_position: Option<Waypoint>,
}

/// A day that ended a silence which began before any position that has been read.
struct Waking {
    entry: usize,
    date: Date,
    woke: Waypoint,
    before: Option<Waypoint>,
}

pub(super) struct Summing<'a> {
    queries: &'a Queries,
    request: &'a FleetRequest,
    is_in_time: &'a dyn Fn() -> bool,
    pub roster: Roster<'a>,
    pub sums: BTreeMap<String, Sums>,
    wakings: BTreeMap<String, Waking>,
    pub first_read: Date,
}

impl<'a> Summing<'a> {
    pub(super) fn of(
        queries: &'a Queries,
        request: &'a FleetRequest,
        is_in_time: &'a dyn Fn() -> bool,
    ) -> Result<Self> {
        let mut summing = Self {
            queries,
            request,
            is_in_time,
            roster: Roster::new(queries, request),
            sums: BTreeMap::new(),
            wakings: BTreeMap::new(),
            first_read: request.first,
        };
        dates(request.first, request.last).try_for_each(|date| summing.add_date(date))?;
        summing.add_wakings()?;
        Ok(summing)
    }

    fn add_date(&mut self, date: Date) -> Result<()> {
        let queries = self.queries;
        let day = TimeRange::of_dates(date, date, &queries.settings.zone);
        let is_wanted =
            |device: &str| self.request.is_for_all() || self.roster.by_device.contains_key(device);
        let views = queries
            .views
            .on_date::<DayTotals>(date, is_wanted, self.is_in_time)?;
        for (device, view) in views {
            if view.value.totals.fixes > 0 {
                self.roster.add_if_unknown(&device);
            }
            let Some(entries) = self.roster.by_device.get(&*device) else {
                continue;
            };
            let sums = self.sums.entry(device.clone()).or_default();
            sums.totals.resize(entries.len(), Totals::default());
            sums.lacks_fixes |= !view.is_complete();
            for (entry, RosterEntry { stint, .. }) in entries.iter().enumerate() {
                let part = match (self.is_in_time)() {
                    true => queries.part_of_day(stint, day)?,
                    false => None,
                };
                // With no time to divide a day, it goes to the vehicle in which it began.
                let whole = || {
                    stint.range.contains(day.from).then(|| Fetched {
                        value: view.value.without_trips(),
                        is_whole: true,
                    })
                };
                let Some(mut read) = part.or_else(whole) else {
                    continue;
                };
                if let Some(woke) = read.value.woke.take_if(|_| sums.last_position.is_none()) {
                    let waking = Waking {
                        entry,
                        date,
                        woke,
                        before: None,
                    };
                    self.wakings.insert(device.clone(), waking);
                }
                let day = queries.with_its_waking(&device, date, read, sums.last_position)?;
                sums.totals[entry] += day.record.totals;
                sums.lacks_fixes |= !day.is_whole;
            }
            sums.last_position = view.value.last.or(sums.last_position);
        }
        Ok(())
    }

    /// Finds where many trackers fell asleep at once, which is quicker than looking for each.
    fn read_back(&mut self) -> Result<()> {
        for days_back in 1..=DATES_READ_BACK {
            let is_wanted = |device: &str| {
                self.wakings
                    .get(device)
                    .is_some_and(|waking| waking.before.is_none())
            };
            let Ok(date) = self.request.first.checked_sub(days_back.days()) else {
                break;
            };
            if self
                .wakings
                .keys()
                .filter(|device| is_wanted(device))
                .count()
                <= MANY_SLEEPERS
            {
                break;
            }
            self.first_read = date;
            let views = &self.queries.views;
            for (device, view) in views.on_date::<DayTotals>(date, is_wanted, self.is_in_time)? {
                if let Some(waking) = self.wakings.get_mut(&device) {
                    waking.before = waking.before.or(view.value.last);
                }
            }
        }
        Ok(())
    }

    fn add_wakings(&mut self) -> Result<()> {
        self.read_back()?;
        let wakings = std::mem::take(&mut self.wakings).into_iter();
        for (device, waking) in wakings.take_while(|_| (self.is_in_time)()) {
            let read = Fetched {
                value: DayRecord::that_woke(waking.woke),
                is_whole: true,
            };
            let day = self
                .queries
                .with_its_waking(&device, waking.date, read, waking.before)?;
            let sums = self.sums.get_mut(&device).expect("its day was added");
            sums.totals[waking.entry] += day.record.totals;
            sums.lacks_fixes |= !day.is_whole;
        }
        Ok(())
    }
}
