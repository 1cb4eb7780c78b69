//! A lake's trips and events, a file for each of the depot's dates.

use std::collections::BTreeSet;
use std::io;

use anyhow::{Context, Result};

use super::erasing::Erased;
use super::layout::{Table, date_of, day_of};
use super::table_file::{self, Cell, Column, Kind, Row, TableWriter};
use super::{Round, again_after_a_removal};
use crate::fix::{Day, Millis, TimeRange};
use crate::fleet::{Fleet, Groups};
use crate::query::{DayTrip, EventRow, EventSearch, Scope};
use crate::store;

/// Every table but that of fixes begins with these.
pub(super) const DEVICE: usize = 0;
pub(super) const VEHICLE: usize = 1;
pub(super) const GROUP: usize = 2;
pub(super) const START: usize = 3;
pub(super) const END: usize = 4;
const EVENT_ID: usize = 5;
/// An event's position: its time, its two coordinates and its place.
const EVENT_POSITION: std::ops::Range<usize> = 6..10;

const TRIPS: &[Column] = &[
    ("device", Kind::Text),
    ("vehicle", Kind::Text),
    ("group_name", Kind::Text),
    ("start_time", Kind::Time),
    ("end_time", Kind::Time),
    ("driver", Kind::Text),
    ("from_lat", Kind::Number),
    ("from_lon", Kind::Number),
    ("from_place", Kind::Text),
    ("to_lat", Kind::Number),
    ("to_lon", Kind::Number),
    ("to_place", Kind::Text),
    ("distance_m", Kind::Whole),
    ("driving_seconds", Kind::Whole),
    ("idle_seconds", Kind::Whole),
    ("max_speed_kmh", Kind::Number),
    ("odometer_m", Kind::Whole),
    ("began_earlier", Kind::Flag),
    ("continues", Kind::Flag),
];

const EVENTS: &[Column] = &[
    ("device", Kind::Text),
    ("vehicle", Kind::Text),
    ("group_name", Kind::Text),
    ("start_time", Kind::Time),
    ("end_time", Kind::Time),
    ("id", Kind::Text),
    ("position_time", Kind::Time),
    ("lat", Kind::Number),
    ("lon", Kind::Number),
    ("place", Kind::Text),
    ("kind", Kind::Text),
    ("rule", Kind::Text),
    ("zone", Kind::Text),
    ("detail", Kind::Text),
    ("value", Kind::Number),
    ("time_unknown", Kind::Flag),
];

fn columns_of(table: Table) -> &'static [Column] {
    if table == Table::Trips { TRIPS } else { EVENTS }
}

/// The first cells of a row. `time` decides the vehicle and the group.
pub(super) fn labels(fleet: &Fleet, device: &str, time: Millis) -> [Cell; 3] {
    let identity = fleet.identity_of(device, time);
    let vehicle = Cell::Text(identity.vehicle);
    [
        Cell::Text(device.to_owned()),
        vehicle,
        Cell::text(identity.group),
    ]
}

fn trip_row(fleet: &Fleet, found: DayTrip) -> Row {
    let DayTrip { trip, from, .. } = found;
    let whole = |number: u64| Cell::Whole(number as i64);
    let mut row = Row::from(labels(fleet, &found.device, found.start));
    row.extend([
        Cell::Time(found.start),
        Cell::Time(trip.to.time),
        Cell::text(found.driver),
        Cell::Number(from.lat.get()),
        Cell::Number(from.lon.get()),
        Cell::Text(found.from_place),
        Cell::Number(trip.to.lat.get()),
        Cell::Number(trip.to.lon.get()),
        Cell::Text(found.to_place),
        whole(trip.distance_m),
        whole(trip.driving_seconds),
        whole(trip.idle_seconds),
        trip.max_speed_kmh.map_or(Cell::Null, Cell::Number),
        trip.odometer_m.map_or(Cell::Null, whole),
        Cell::Flag(trip.began_earlier),
        Cell::Flag(trip.continues),
    ]);
    row
}

fn event_row(fleet: &Fleet, event: EventRow) -> Row {
    let mut row = Row::from(labels(fleet, &event.device, event.time));
    row.extend([
        Cell::Time(event.time),
        event.end.map_or(Cell::Null, Cell::Time),
        Cell::Text(event.id.into()),
        event.position_time.map_or(Cell::Null, Cell::Time),
        event.lat.map_or(Cell::Null, Cell::Number),
        event.lon.map_or(Cell::Null, Cell::Number),
        Cell::text(event.place),
        Cell::Text(event.kind.name().to_owned()),
        Cell::text(event.rule),
        Cell::text(event.zone),
        Cell::text(event.detail),
        event.value.map_or(Cell::Null, Cell::Number),
        Cell::Flag(event.time_unknown),
    ]);
    row
}

impl Round<'_> {
    pub(super) fn update_tables(&mut self) -> Result<()> {
        // A silence is an event that no fix brings.
        let today = day_of(Millis::now().date_in(&self.from.queries.settings.zone));
        let last_checked = self.state.events_checked.replace(today);
        let unchecked = last_checked.unwrap_or(today).0.max(today.0 - 366)..=today.0;
        self.state.outdated.extend(unchecked.map(Day));

        while let Some(&day) = self.state.outdated.last() {
            again_after_a_removal(|| self.work_out(day))?;
            self.state.outdated.remove(&day);
            self.save_if_due()?;
        }
        while let Some(&day) = self.state.mislabelled.last() {
            self.relabel(day)?;
            self.state.mislabelled.remove(&day);
            self.save_if_due()?;
        }
        Ok(())
    }

    fn work_out(&self, day: Day) -> Result<()> {
        let settings = &self.from.queries.settings;
        let times = TimeRange::of_dates(date_of(day), date_of(day), &settings.zone);
        let sight = settings.rules.sight_of(times);
        let generation = self.from.store.removal_generation();
        let outlives = self.may_outlive_the_depot(sight);
        let trips = self.trips_on(day, outlives.then_some(sight))?;
        let mut events = TableWriter::new(EVENTS)?;
        let mut ids = BTreeSet::new();
        self.find_events(times, &mut |event| {
            ids.extend(outlives.then(|| String::from(event.id)));
            events.push(event_row(&self.from.fleet, event))
        })?;
        // The depot cannot tell any more whether these happened.
        if outlives {
            self.read_rows(Table::Events, day, |row| match row[EVENT_ID].as_text() {
                Some(id) if ids.contains(id) => Ok(()),
                _ => events.push(row),
            })?;
        }
        self.check_nothing_removed_since(generation)?;
        self.replace_rows(Table::Trips, day, trips)?;
        self.replace_rows(Table::Events, day, events)
    }

    /// With some times, they are worked out from the lake's own fixes of those.
    fn trips_on(&self, day: Day, from_the_lake: Option<TimeRange>) -> Result<TableWriter> {
        let queries = &self.from.queries;
        let mut trips = TableWriter::new(TRIPS)?;
        let mut add = |trip| trips.push(trip_row(&self.from.fleet, trip));
        let Some(sight) = from_the_lake else {
            let may_go_on = || (self.give_way)().is_ok();
            queries.trips_on(date_of(day), may_go_on, &mut add)?;
            return (self.give_way)().map(|()| trips);
        };
        let mut folding = queries.fold_trips_on(date_of(day));
        for day in (sight.from.day().0..=sight.to.day().0).map(Day) {
            for part in self.layout.parts_on(self.storage, day)? {
                if part.times().overlap(sight).is_some() {
                    self.read_part(part, |device, fixes| {
                        folding.add(device, fixes);
                        Ok(())
                    })?;
                }
            }
        }
        folding.finish(&mut add)?;
        Ok(trips)
    }

    /// A search has a limit, so a busy time is halved.
    fn find_events(
        &self,
        range: TimeRange,
        visit: &mut dyn FnMut(EventRow) -> Result<()>,
    ) -> Result<()> {
        let search = EventSearch {
            scope: Scope {
                range,
                reader: Groups::ALL,
                group: None,
                subject: None,
            },
            kinds: Vec::new(),
            rule: None,
            zone: None,
            limit: None,
        };
        (self.give_way)()?;
        let middle = range.from + range.to.since(range.from) / 2;
        match self.from.queries.find_events(&search, &|| Ok(())) {
            Err(store::Error::Io(error))
                if error.kind() == io::ErrorKind::FileTooLarge && middle > range.from =>
            {
                self.find_events(
                    TimeRange {
                        to: middle,
                        ..range
                    },
                    visit,
                )?;
                self.find_events(
                    TimeRange {
                        from: middle,
                        ..range
                    },
                    visit,
                )
            }
            found => found?.rows.into_iter().try_for_each(visit),
        }
    }

    fn relabel(&self, day: Day) -> Result<()> {
        for table in [Table::Trips, Table::Events] {
            self.revise_rows(table, day, |mut row| {
                if let Some((device, time)) = row[DEVICE].as_text().zip(row[START].as_time()) {
                    let labels = labels(&self.from.fleet, device, time);
                    row[..START].clone_from_slice(&labels);
                }
                Some(row)
            })?;
        }
        Ok(())
    }

    pub(super) fn erase_rows(&self, day: Day, erased: &Erased<'_>) -> Result<()> {
        for table in [Table::Trips, Table::Events] {
            self.revise_rows(table, day, |mut row| {
                let times = erased.times_of(row[DEVICE].as_text()?);
                let is_erased = |first, last| times.iter().any(|times| times.touches(first, last));
                let start = row[START].as_time()?;
                let position = row[EVENT_POSITION.start].as_time();
                if table == Table::Events && position.is_some_and(|time| is_erased(time, time)) {
                    row[EVENT_POSITION].fill(Cell::Null);
                }
                (!is_erased(start, row[END].as_time().unwrap_or(start))).then_some(row)
            })?;
        }
        Ok(())
    }

    fn revise_rows(
        &self,
        table: Table,
        day: Day,
        revise: impl Fn(Row) -> Option<Row>,
    ) -> Result<()> {
        self.revise_table(&self.layout.rows(table, day), columns_of(table), revise)
    }

    /// It is written again only if a row has changed or gone.
    pub(super) fn revise_table(
        &self,
        path: &str,
        columns: &[Column],
        revise: impl Fn(Row) -> Option<Row>,
    ) -> Result<()> {
        let mut revised = TableWriter::new(columns)?;
        let mut has_changed = false;
        self.read_table(path, columns, |row| {
            let new = revise(row.clone());
            has_changed |= new.as_ref() != Some(&row);
            new.map_or(Ok(()), |new| revised.push(new))
        })?;
        match has_changed {
            true => self.replace_table(path, revised),
            false => Ok(()),
        }
    }

    fn read_rows(
        &self,
        table: Table,
        day: Day,
        visit: impl FnMut(Row) -> Result<()>,
    ) -> Result<()> {
        self.read_table(&self.layout.rows(table, day), columns_of(table), visit)
    }

    pub(super) fn read_table(
        &self,
        path: &str,
        columns: &[Column],
        visit: impl FnMut(Row) -> Result<()>,
    ) -> Result<()> {
        let Some(content) = self.storage.get(path)? else {
            return Ok(());
        };
        table_file::read_rows(content, columns, visit)
            .with_context(|| format!("cannot read {path}, which has to be put back or deleted"))
    }

    fn replace_rows(&self, table: Table, day: Day, rows: TableWriter) -> Result<()> {
        self.replace_table(&self.layout.rows(table, day), rows)
    }

    pub(super) fn replace_table(&self, path: &str, rows: TableWriter) -> Result<()> {
        match rows.finish()? {
            Some(content) => self.put(path, content),
            None => self.storage.delete(path),
        }
    }
}
