//! A tracker's days in one vehicle, from the stored views.
//!
//! A view knows nothing of vehicles, nor of a sleep that began out of its sight. So a day on which
//! the tracker changed vehicles is worked out in parts, and such a sleep is judged here.

use jiff::ToSpan;
use jiff::civil::Date;
use serde::Serialize;
use utoipa::ToSchema;

use super::roster::RosterEntry;
use super::{Queries, trips};
use crate::derive::{DayRecord, DayTotals};
use crate::fix::{Millis, TimeRange};
use crate::report::{JourneyBuilder, Silence, Totals, Waypoint};
use crate::store::{Direction, Result, Selection, Snapshot};

const DATES_AT_A_TIME: usize = 32;

/// [`Totals`], as the API gives them.
#[derive(Clone, Copy, Default, Serialize, ToSchema)]
pub(super) struct Figures {
    fixes: u64,
    distance_m: u64,
    /// Those that began in the period.
    trips: u64,
    driving_seconds: u64,
    /// Covered unseen, in straight lines across gaps.
    gap_m: u64,
    /// Covered with the ignition off.
    carried_m: u64,
    engine_seconds: u64,
    idle_seconds: u64,
}

impl From<Totals> for Figures {
    fn from(totals: Totals) -> Self {
        Self {
            fixes: totals.fixes,
            distance_m: totals.distance_m,
            trips: totals.trips,
            driving_seconds: totals.driving_seconds,
            gap_m: totals.gap_m,
            carried_m: totals.carried_m,
            engine_seconds: totals.engine_seconds,
            idle_seconds: totals.idle_seconds,
        }
    }
}

/// Something that was read, and whether no damage or want of time kept any fix from it.
pub(super) struct Fetched<T> {
    pub value: T,
    pub is_whole: bool,
}

/// What a day gains from a silence that began out of its sight.
pub(super) struct Waking {
    pub gap_m: u64,
    pub slept_at: Option<Waypoint>,
    pub is_whole: bool,
}

pub(super) struct StintDay {
    pub date: Date,
    pub record: DayRecord,
    /// Where the vehicle stood until `record.woke`.
    pub slept_at: Option<Waypoint>,
    pub is_whole: bool,
}

pub(super) fn dates(first: Date, last: Date) -> impl Iterator<Item = Date> {
    first.series(1.day()).take_while(move |date| *date <= last)
}

impl Queries {
    /// None unless the stint has only a part of the day, or the day's view rests on fixes that the
    /// reader may not see. It is then worked out from its fixes.
    pub(super) fn part_of_day(
        &self,
        RosterEntry { stint, visible, .. }: &RosterEntry,
        day: TimeRange,
    ) -> Result<Option<Fetched<DayRecord>>> {
        let rules = self.settings.rules;
        let sight = rules.sight_of(day);
        let Some((part, read)) = stint.range.overlap(day).zip(sight.overlap(*visible)) else {
            return Ok(None);
        };
        if part == day && read == sight {
            return Ok(None);
        }
        let selection = Selection::device(&stint.device, read);
        self.store.read(|snapshot| {
            let mut builder = JourneyBuilder::for_part_of(rules, day, part);
            trips::fold(snapshot, &selection, &mut builder)?;
            Ok(Some(Fetched {
                value: builder.finish().into(),
                is_whole: snapshot.is_whole(&selection),
            }))
        })
    }

    /// The device's last position before a date, however long before.
    pub(super) fn last_position_before(
        &self,
        device: &str,
        date: Date,
    ) -> Result<Fetched<Option<Waypoint>>> {
        let zone = &self.settings.zone;
        let rules = self.settings.rules;
        let mut end = Millis::start_of(date, zone);
        let mut last = None;
        let search = |snapshot: &Snapshot, end| {
            snapshot.nearest_fix(device, Direction::Before, end, |fix| rules.trusts(fix))
        };
        // The rules may have dropped all the positions of the day that is found.
        while last.is_none()
            && let Some(time) = self.store.read(|snapshot| search(snapshot, end))?
        {
            let earlier = time.date_in(zone);
            let mut days = self.views.of_device::<DayTotals>(device, &[earlier])?;
            last = days.pop().and_then(|day| day.value.last);
            end = Millis::start_of(earlier, zone);
        }
        let searched = TimeRange {
            from: last.map_or(Millis::MIN, |_| end),
            to: Millis::start_of(date, zone),
        };
        Ok(Fetched {
            value: last,
            is_whole: self.is_whole(&Selection::device(device, rules.sight_of(searched))),
        })
    }

    pub(super) fn each_day(
        &self,
        entry: &RosterEntry,
        mut visit: impl FnMut(StintDay) -> Result<()>,
    ) -> Result<()> {
        let stint = &entry.stint;
        let zone = &self.settings.zone;
        let first = stint.range.from.date_in(zone);
        let all_dates: Vec<_> = dates(first, stint.range.to.plus(-1).date_in(zone)).collect();
        let mut last_position = None;
        for some_dates in all_dates.chunks(DATES_AT_A_TIME) {
            let views = self
                .views
                .of_device::<DayTotals>(&stint.device, some_dates)?;
            for (&date, view) in some_dates.iter().zip(views) {
                let before = last_position;
                // After a damaged day it is not known.
                last_position = view.value.last.or(before).filter(|_| view.is_complete());
                let part = self.part_of_day(entry, TimeRange::of_dates(date, date, zone))?;
                let mut read = part.unwrap_or(Fetched {
                    is_whole: view.is_complete(),
                    value: view.value,
                });
                let waking = self.waking(entry, date, read.value.woke, before)?;
                read.value.totals.gap_m += waking.gap_m;
                visit(StintDay {
                    date,
                    record: read.value,
                    slept_at: waking.slept_at,
                    is_whole: read.is_whole && waking.is_whole,
                })?;
            }
        }
        Ok(())
    }

    /// The silence that ended at `woke`. `before` is the last earlier position, if that is at hand.
    pub(super) fn waking(
        &self,
        entry: &RosterEntry,
        date: Date,
        woke: Option<Waypoint>,
        before: Option<Waypoint>,
    ) -> Result<Waking> {
        let before = match (woke, before) {
            (Some(_), None) => self.last_position_before(&entry.stint.device, date)?,
            _ => Fetched {
                value: before,
                is_whole: true,
            },
        };
        let mut waking = Waking {
            gap_m: 0,
            slept_at: None,
            is_whole: before.is_whole,
        };
        let visible = before
            .value
            .filter(|before| entry.visible.contains(before.time));
        if let Some((before, woke)) = visible.zip(woke) {
            let silence = Silence::between(before, woke, &self.settings.rules);
            waking.gap_m = silence.gap_m;
            waking.slept_at = silence.is_stop.then_some(before);
        }
        Ok(waking)
    }
}
