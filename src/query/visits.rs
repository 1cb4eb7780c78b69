//! Who was in an area, and from when to when.
//!
//! The footprints say which devices came near it at which times. Only those times are read, and each
//! visit that they hold is followed to both of its ends.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use jiff::civil::Date;
use serde::Serialize;
use utoipa::ToSchema;

use super::Queries;
use super::book::MayGoOn;
use super::roster::{Roster, RosterEntry};
use super::search::{Found, Row, Scope, check_count};
use crate::events::trace;
use crate::fix::{Fix, Millis, TimeRange};
use crate::fleet::Vehicles;
use crate::format::table::Cell;
use crate::os::threads::map_in_parallel;
use crate::report::{CellBox, Footprint, Visit, VisitFinder, Waypoint, Whereabouts};
use crate::shape::{Shape, ShapeIndex};
use crate::store::{Direction, Result, Snapshot};

/// Well over that of a place part of the way along a step.
const ROUNDING_M: f64 = 1.0;
/// These bound the memory of the work that is shared among threads.
const DAYS_AT_A_TIME: usize = 8;
const DEVICES_AT_A_TIME: usize = 64;

pub(crate) struct VisitSearch {
    pub scope: Scope,
    pub shape: Shape,
    /// If the shape is a zone's.
    pub zone: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Visit)]
pub(crate) struct VisitRow {
    device: String,
    vehicle: String,
    group: Option<String>,
    zone: Option<String>,
    /// It may be before the period.
    entered: Millis,
    /// Null while it is inside. It may be after the period.
    left: Option<Millis>,
    /// It entered during a silence, or before its first fix.
    entered_unknown: bool,
    /// It left during a silence.
    left_unknown: bool,
}

impl Row for VisitRow {
    const KEY: &str = "visits";
    const TITLE: &str = "Visits";
    const COLUMNS: &[&str] = &[
        "vehicle", "group", "zone", "entered", "left", "stayed", "note", "tracker",
    ];

    fn with_cells(&self, take: &mut dyn FnMut(&[Cell<'_>]) -> io::Result<()>) -> io::Result<()> {
        let notes = [
            self.entered_unknown.then_some("true entry unknown"),
            self.left_unknown.then_some("true exit unknown"),
            self.left.is_none().then_some("still inside"),
        ];
        let note = Vec::from_iter(notes.into_iter().flatten()).join(", ");
        let stayed = |left: Millis| Cell::Seconds(left.since(self.entered).as_secs());
        take(&[
            Cell::Text(&self.vehicle),
            Cell::text_or_empty(self.group.as_deref()),
            Cell::text_or_empty(self.zone.as_deref()),
            Cell::Time(self.entered),
            self.left.map_or(Cell::Empty, Cell::Time),
            self.left.map_or(Cell::Empty, stayed),
            Cell::Text(&note),
            Cell::Text(&self.device),
        ])
    }
}

/// For each device, the times at which it may have been inside, in order and apart.
#[derive(Default)]
struct Candidates(BTreeMap<Arc<str>, Vec<TimeRange>>);

impl Candidates {
    fn add(&mut self, device: &str, times: TimeRange) {
        let own = self.0.entry(device.into()).or_default();
        match own.last_mut().filter(|last| last.to >= times.from) {
            Some(last) => *last = last.and(times),
            None => own.push(times),
        }
    }

    /// The roster learns of the devices that only their fixes tell of.
    fn add_day(&mut self, by_device: TimesByDevice, range: TimeRange, roster: &mut Roster<'_>) {
        for (device, near) in by_device {
            roster.add_if_unknown(&device);
            for times in near.into_iter().filter_map(|times| times.overlap(range)) {
                self.add(&device, times);
            }
        }
    }
}

type TimesByDevice = Vec<(String, Vec<TimeRange>)>;

fn cells_within(shape: &Shape, margin_m: f64) -> Vec<CellBox> {
    let parts = shape.bounds().into_iter();
    parts
        .map(|part| CellBox::round(part.widened(margin_m)))
        .collect()
}

/// When on that day each device may have touched the cells.
fn near(
    footprints: BTreeMap<String, Option<Footprint>>,
    cells: &[CellBox],
    day: TimeRange,
) -> TimesByDevice {
    let of_device = |(device, footprint): (_, Option<Footprint>)| match footprint {
        Some(footprint) => (device, footprint.times_in(cells, day)),
        None => (device, vec![day]),
    };
    footprints.into_iter().map(of_device).collect()
}

impl Queries {
    /// In order of entry.
    pub(crate) fn find_visits(
        &self,
        search: &VisitSearch,
        may_go_on: MayGoOn<'_>,
    ) -> Result<Found<VisitRow>> {
        let days = self.days_of(&search.scope);
        let mut roster = Roster::new(self, &days);
        let candidates = self.candidates(search, &mut roster, may_go_on)?;
        let area = ShapeIndex::new(vec![search.shape.clone()]);
        let mut rows = Vec::new();
        let confirm = |(device, times): &(&Arc<str>, &Vec<TimeRange>)| {
            may_go_on()?;
            let visits = self
                .store
                .read(|snapshot| self.confirm(snapshot, device, times, &area))?;
            let mut rows = Vec::new();
            for entry in roster.by_device.get(*device).into_iter().flatten() {
                let vehicles = &roster.catalogue.vehicles;
                let seen = self.seen_times(entry)?;
                rows.extend(
                    visits
                        .iter()
                        .filter_map(|visit| row_of(visit, entry, seen?, search, vehicles)),
                );
            }
            Result::Ok(rows)
        };
        for devices in Vec::from_iter(&candidates.0).chunks(DEVICES_AT_A_TIME) {
            for own in map_in_parallel(devices, confirm) {
                rows.extend(own?);
            }
            check_count(rows.len(), "visits")?;
        }
        rows.sort_by_key(|row| row.entered);
        Ok(Found {
            rows,
            complete: self.has_searched_all(&roster, &search.scope),
            has_more: false,
        })
    }

    /// The unbroken time around an entry for which the reader knows where its tracker was. That begins with
    /// its first visible position: until then it counts as standing where another group left it.
    fn seen_times(&self, entry: &RosterEntry) -> Result<Option<TimeRange>> {
        let device = &entry.stint.device;
        let visible = entry.visible;
        if visible.from == Millis::MIN {
            return Ok(Some(visible));
        }
        let is_position = |fix: Fix<'_>| self.settings.rules.trusts(fix);
        let first = self.store.read(|snapshot| {
            snapshot.nearest_fix(device, Direction::After, visible.from, is_position)
        })?;
        Ok(first.map(|from| TimeRange { from, ..visible }))
    }

    fn candidates(
        &self,
        search: &VisitSearch,
        roster: &mut Roster<'_>,
        may_go_on: MayGoOn<'_>,
    ) -> Result<Candidates> {
        let range = search.scope.range;
        let cells = cells_within(&search.shape, ROUNDING_M);
        let days = self.days_to_search(range);
        let mut candidates = Candidates::default();

        let footprints = self.footprints(days[0], roster, may_go_on)?;
        footprints
            .keys()
            .for_each(|device| roster.add_if_unknown(device));
        for device in roster.by_device.keys() {
            may_go_on()?;
            if self.may_be_visiting_at_the_start(
                search,
                device,
                footprints.get(&**device),
                days[0].1,
            )? {
                candidates.add(device, TimeRange::instant(range.from));
            }
        }
        candidates.add_day(near(footprints, &cells, days[0].1), range, roster);

        for some_days in days[1..].chunks(DAYS_AT_A_TIME) {
            let search_day = |day: &(Date, TimeRange)| {
                let footprints = self.footprints(*day, roster, may_go_on)?;
                Result::Ok(near(footprints, &cells, day.1))
            };
            for by_device in map_in_parallel(some_days, search_day) {
                candidates.add_day(by_device?, range, roster);
            }
        }
        Ok(candidates)
    }

    /// One that lingers just outside may be in the middle of a visit.
    fn may_be_visiting_at_the_start(
        &self,
        search: &VisitSearch,
        device: &str,
        footprint: Option<&Option<Footprint>>,
        day: TimeRange,
    ) -> Result<bool> {
        let start = search.scope.range.from;
        let margin_m = self.settings.rules.drift_m();
        Ok(match footprint {
            Some(None) => true,
            Some(Some(footprint)) if footprint.knows(start) => {
                let near = footprint.times_in(&cells_within(&search.shape, margin_m), day);
                near.iter().any(|times| times.contains(start))
            }
            // It may have fallen asleep there long before.
            _ => {
                let last = self.position_before(device, start)?;
                last.is_some_and(|last| search.shape.is_within(margin_m, last.location()))
            }
        })
    }

    fn position_before(&self, device: &str, time: Millis) -> Result<Option<Waypoint>> {
        let rules = self.settings.rules;
        let begin = || Whereabouts::before(time, rules);
        let instant = TimeRange::instant(time);
        let traced = self
            .store
            .read(|snapshot| trace(snapshot, device, instant, &rules, Duration::ZERO, begin))?;
        Ok(traced.tracer.finish())
    }

    /// The whole visits that overlap any of the times.
    fn confirm(
        &self,
        snapshot: &Snapshot,
        device: &str,
        candidates: &[TimeRange],
        area: &ShapeIndex,
    ) -> Result<Vec<Visit>> {
        let rules = self.settings.rules;
        let mut visits: Vec<Visit> = Vec::new();
        for candidate in candidates {
            let after_the_last = TimeRange {
                from: visits.last().map_or(Millis::MIN, |last| last.times().to),
                to: Millis::MAX,
            };
            let Some(times) = candidate.overlap(after_the_last) else {
                continue;
            };
            let begin = || VisitFinder::new(area, rules);
            let found = trace(snapshot, device, times, &rules, Duration::ZERO, begin)?
                .tracer
                .finish();
            visits.extend(
                found
                    .into_iter()
                    .filter(|visit| visit.times().overlap(times).is_some()),
            );
        }
        Ok(visits)
    }
}

/// A tracker that changes vehicles inside the area ends the one's visit, and begins the other's.
fn row_of(
    visit: &Visit,
    entry: &RosterEntry,
    seen: TimeRange,
    search: &VisitSearch,
    vehicles: &Vehicles,
) -> Option<VisitRow> {
    let times = visit.times();
    let searched = times
        .overlap(seen)?
        .overlap(entry.stint.range)?
        .overlap(search.scope.range)?;
    // The roster's stints end with the days that are searched, and the visit may not.
    let mut stints = vehicles.stints_of(&entry.stint.device, times).into_iter();
    let own = stints
        .find(|stint| stint.range.contains(searched.from))?
        .range
        .overlap(seen)?;
    let left = match own.to == times.to {
        true => visit.left.map(|left| left.at.time),
        false => Some(own.to),
    };
    Some(VisitRow {
        device: entry.stint.device.to_string(),
        vehicle: entry.vehicle_name().to_owned(),
        group: entry.group.clone(),
        zone: search.zone.clone(),
        entered: own.from,
        left,
        entered_unknown: own.from > times.from || visit.entered.is_time_unknown,
        left_unknown: own.to < times.to || visit.left.is_some_and(|left| left.is_time_unknown),
    })
}
