//! Sums the days of a whole fleet, a date at a time, since neighbours share the pages that they are read from.

use std::collections::BTreeMap;

use jiff::ToSpan;
use jiff::civil::Date;

use super::days::{Waking, dates};
use super::roster::Roster;
use super::{FleetRequest, Queries};
use crate::derive::DayTotals;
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

impl Sums {
    fn add_waking(&mut self, entry: usize, waking: Waking) {
        self.totals[entry].gap_m += waking.gap_m;
        self.lacks_fixes |= !waking.is_whole;
    }
}

/// A day that ended a silence which began before any position that has been read.
struct Sleeper {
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
    sleepers: BTreeMap<String, Sleeper>,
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
            sleepers: BTreeMap::new(),
            first_read: request.first,
        };
        dates(request.first, request.last).try_for_each(|date| summing.add_date(date))?;
        summing.add_sleepers()?;
        Ok(summing)
    }

    fn add_date(&mut self, date: Date) -> Result<()> {
        let queries = self.queries;
        let day = TimeRange::of_dates(date, date, &queries.settings.zone);
        let is_wanted = |device: &str| self.roster.may_cover(device);
        let views =
            self.roster
                .views_on::<DayTotals>(&queries.views, date, is_wanted, self.is_in_time)?;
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
            for (entry, listed) in entries.iter().enumerate() {
                let stint = &listed.stint;
                // However short time is, no reader gets a part of the day that is hidden from them.
                let part = match (self.is_in_time)() || listed.visible != TimeRange::ALL {
                    true => queries.part_of_day(listed, day)?,
                    false => None,
                };
                let record = match &part {
                    Some(part) => &part.value,
                    // With no time to divide a day, it goes to the vehicle in which it began.
                    None if stint.range.contains(day.from) => &view.value,
                    None => continue,
                };
                sums.totals[entry] += record.totals;
                sums.lacks_fixes |= part.as_ref().is_some_and(|part| !part.is_whole);
                match (record.woke, sums.last_position) {
                    (Some(woke), None) => {
                        let sleeper = Sleeper {
                            entry,
                            date,
                            woke,
                            before: None,
                        };
                        self.sleepers.insert(device.clone(), sleeper);
                    }
                    (woke, before) => {
                        sums.add_waking(entry, queries.waking(listed, date, woke, before)?)
                    }
                }
            }
            sums.last_position = view.value.last.or(sums.last_position);
        }
        Ok(())
    }

    /// Finds where many trackers fell asleep at once, which is quicker than looking for each.
    fn read_back(&mut self) -> Result<()> {
        for days_back in 1..=DATES_READ_BACK {
            let is_wanted = |device: &str| {
                self.sleepers
                    .get(device)
                    .is_some_and(|sleeper| sleeper.before.is_none())
            };
            let Ok(date) = self.request.first.checked_sub(days_back.days()) else {
                break;
            };
            if self
                .sleepers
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
                if let Some(sleeper) = self.sleepers.get_mut(&device) {
                    sleeper.before = sleeper.before.or(view.value.last);
                }
            }
        }
        Ok(())
    }

    fn add_sleepers(&mut self) -> Result<()> {
        self.read_back()?;
        let sleepers = std::mem::take(&mut self.sleepers).into_iter();
        for (device, sleeper) in sleepers.take_while(|_| (self.is_in_time)()) {
            let Sleeper {
                entry,
                date,
                woke,
                before,
            } = sleeper;
            let listed = &self.roster.by_device[&*device][entry];
            let waking = self.queries.waking(listed, date, Some(woke), before)?;
            let sums = self.sums.get_mut(&device).expect("its day was added");
            sums.add_waking(entry, waking);
        }
        Ok(())
    }
}
