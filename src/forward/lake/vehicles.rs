//! A lake's vehicles: a row for each time that a tracker spent in one, or in none.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;

use super::Round;
use super::erasing::Erased;
use super::layout::{Table, date_of};
use super::table_file::{Cell, Column, Kind, Row, TableWriter};
use super::tables::{DEVICE, END, GROUP, START, VEHICLE, labels};
use crate::fix::{Millis, TimeRange};
use crate::fleet::{Fleet, Stint};
use crate::forward::register::RegisterUpdate;

const VEHICLES: &[Column] = &[
    ("device", Kind::Text),
    ("vehicle", Kind::Text),
    ("group_name", Kind::Text),
    ("start_time", Kind::Time),
    ("end_time", Kind::Time),
    ("assigned", Kind::Flag),
    ("model", Kind::Text),
    ("fields", Kind::Text),
];

fn row_of(
    fleet: &Fleet,
    Stint {
        device,
        range,
        vehicle,
    }: Stint,
) -> Row {
    let last = range.to.plus(-1);
    let edge = |time: Millis| match time {
        Millis::MIN | Millis::MAX => Cell::Null,
        time => Cell::Time(time),
    };
    let fields = vehicle
        .as_ref()
        .map(|own| serde_json::json!(own.fields).to_string());
    let mut row = Row::from(labels(fleet, &device, last));
    row.extend([
        edge(range.from),
        edge(range.to),
        Cell::Flag(vehicle.is_some()),
        Cell::text(fleet.model_of(&device, last)),
        Cell::text(fields),
    ]);
    row
}

fn times_of(row: &Row) -> TimeRange {
    TimeRange {
        from: row[START].as_time().unwrap_or(Millis::MIN),
        to: row[END].as_time().unwrap_or(Millis::MAX),
    }
}

impl Round<'_> {
    pub(super) fn update_vehicles(&mut self) -> Result<()> {
        let fleet = &self.from.fleet;
        let register = RegisterUpdate::whole(fleet, None);
        if register.digests == self.state.register_digests {
            return Ok(());
        }
        let catalogue = fleet.catalogue.current();
        let own_times = TimeRange {
            from: self.state.inherited_before.unwrap_or(Millis::MIN),
            to: Millis::MAX,
        };
        let listed = register.devices.iter().map(|entry| Arc::from(&*entry.id));
        let mut rows = BTreeMap::<Arc<str>, Vec<Row>>::new();
        for device in listed.chain(catalogue.vehicles.trackers().cloned()) {
            let stints = catalogue.vehicles.stints_of(&device, own_times);
            rows.insert(
                device,
                stints.into_iter().map(|one| row_of(fleet, one)).collect(),
            );
        }
        let mut table = TableWriter::new(VEHICLES)?;
        let mut changed = Vec::new();
        self.read_table(&self.layout.vehicles(), VEHICLES, |mut old| {
            let of_device = old[DEVICE].as_text().and_then(|id| rows.get(id));
            for new in of_device.into_iter().flatten() {
                if old[VEHICLE..=GROUP] != new[VEHICLE..=GROUP] {
                    changed.extend(times_of(&old).overlap(times_of(new)));
                }
            }
            let inherited = times_of(&old);
            if inherited.from < own_times.from {
                old[END] = Cell::Time(inherited.to.min(own_times.from));
                table.push(old)?;
            }
            Ok(())
        })?;
        // First, since afterwards nothing would show what has changed.
        self.mark_mislabelled(&changed)?;
        rows.into_values()
            .flatten()
            .try_for_each(|row| table.push(row))?;
        self.replace_table(&self.layout.vehicles(), table)?;
        self.put(&self.layout.register(), serde_json::to_vec(&register)?)?;
        self.state.register_digests = register.digests;
        Ok(())
    }

    /// The other rows follow the depot's register, but nothing there could ever remove these.
    pub(super) fn erase_inherited_vehicles(&self, erased: &Erased<'_>) -> Result<()> {
        let Some(inherited_before) = self.state.inherited_before else {
            return Ok(());
        };
        self.revise_table(&self.layout.vehicles(), VEHICLES, |row| {
            let times = times_of(&row);
            let covers = |erased: &TimeRange| erased.overlap(times) == Some(times);
            let is_erased = erased.times_of(row[DEVICE].as_text()?).iter().any(covers);
            (!is_erased || times.from >= inherited_before).then_some(row)
        })
    }

    /// An assignment or a name reaches back into history, and so into the trips and events.
    fn mark_mislabelled(&mut self, changed: &[TimeRange]) -> Result<()> {
        if changed.is_empty() {
            return Ok(());
        }
        let zone = &self.from.queries.settings.zone;
        for day in [self.days_in(Table::Trips)?, self.days_in(Table::Events)?].concat() {
            let times = TimeRange::of_dates(date_of(day), date_of(day), zone);
            for range in changed.iter().filter_map(|range| range.overlap(times)) {
                // A trip that a change cuts in two is worked out again.
                match range == times {
                    true => self.state.mislabelled.insert(day),
                    false => self.state.outdated.insert(day),
                };
            }
        }
        self.save()
    }
}
