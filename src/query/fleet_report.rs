//! A row for each device, summed from its days.

use std::collections::BTreeMap;
use std::time::Instant;

use jiff::ToSpan;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::Serialize;
use utoipa::ToSchema;

use super::Queries;
use super::arrivals::Arrivals;
use crate::derive::DayTotals;
use crate::fix::{Millis, TimeRange};
use crate::format::ReportFormat;
use crate::format::csv::{Cell, Sheet};
use crate::store::{Result, Selection};

#[derive(Clone, Debug)]
pub(crate) struct FleetRequest {
    pub first: Date,
    pub last: Date,
    pub group: Option<String>,
}

impl FleetRequest {
    pub(super) fn range(&self, zone: &TimeZone) -> TimeRange {
        let day_after = self.last.tomorrow().unwrap_or(self.last);
        TimeRange {
            from: Millis::start_of(self.first, zone),
            to: Millis::start_of(day_after, zone),
        }
    }
}

#[derive(Clone, Serialize, ToSchema)]
pub(crate) struct FleetReport {
    as_of: Millis,
    /// The first and the last day, both included.
    from: String,
    to: String,
    time_zone: String,
    /// Made from stored day totals, not all of which could be brought up to date.
    simplified: bool,
    pub(super) devices: Vec<FleetRow>,
    /// Every row is complete, and none can be missing.
    #[serde(skip)]
    pub(super) complete: bool,
}

#[derive(Clone, Default, Serialize, ToSchema)]
pub(crate) struct FleetRow {
    device: String,
    name: Option<String>,
    group: Option<String>,
    fixes: u64,
    distance_m: u64,
    /// Those that began in the period.
    trips: u64,
    driving_seconds: u64,
    complete: bool,
}

impl FleetRow {
    fn add(&mut self, day: crate::report::Totals) {
        self.fixes += day.fixes;
        self.distance_m += day.distance_m;
        self.trips += day.trips;
        self.driving_seconds += day.driving_seconds;
    }
}

fn registered_rows(
    queries: &Queries,
    request: &FleetRequest,
    arrivals: &Arrivals<'_>,
) -> BTreeMap<String, FleetRow> {
    let mut rows = BTreeMap::new();
    queries.fleet.register.walk(|device| {
        let profile = &device.profile;
        let is_asked_for = request.group.is_none() || profile.group == request.group;
        if is_asked_for && !device.is_held {
            let row = FleetRow {
                device: device.id.to_string(),
                name: profile.name.clone(),
                group: profile.group.clone(),
                complete: arrivals.are_in_for(device),
                ..FleetRow::default()
            };
            rows.insert(device.id.to_string(), row);
        }
    });
    rows
}

impl FleetReport {
    pub(super) fn new(
        queries: &Queries,
        request: &FleetRequest,
        deadline: Option<Instant>,
    ) -> Result<Self> {
        let as_of = Millis::now();
        let zone = &queries.settings.zone;
        let range = queries.settings.rules.sight_of(request.range(zone));
        let arrivals = queries.arrivals(range);
        let mut rows = registered_rows(queries, request, &arrivals);
        let is_in_time = || deadline.is_none_or(|deadline| Instant::now() < deadline);
        for date in request
            .first
            .series(1.day())
            .take_while(|date| *date <= request.last)
        {
            let is_wanted = |device: &str| request.group.is_none() || rows.contains_key(device);
            for (device, day) in queries
                .views
                .on_date::<DayTotals>(date, is_wanted, is_in_time)?
            {
                // A device that was removed from the register keeps its history.
                if request.group.is_none() && day.value.totals.fixes > 0 {
                    let unregistered = || {
                        let complete = arrivals.are_in_for_id(&device);
                        FleetRow {
                            device: device.clone(),
                            complete,
                            ..FleetRow::default()
                        }
                    };
                    rows.entry(device.clone()).or_insert_with(unregistered);
                }
                if let Some(row) = rows.get_mut(&device) {
                    row.add(day.value.totals);
                    row.complete &= day.is_complete();
                }
            }
        }
        let simplified = !is_in_time();
        let snapshot = queries.store.snapshot();
        let is_whole = snapshot.is_whole(&Selection::all(range));
        for row in rows.values_mut() {
            row.complete &= !simplified
                && (is_whole || snapshot.is_whole(&Selection::device(&row.device, range)));
        }
        let from = request.first.to_string();
        let to = request.last.to_string();
        let time_zone = crate::fix::time::zone_name(zone);
        // A device that has left the register is known only by its fixes, and is in no group.
        let has_departed_rows = is_whole || request.group.is_some();
        let has_every_row = !simplified
            && has_departed_rows
            && arrivals.are_in_for_departed(|_| request.group.is_none());
        let complete = has_every_row && rows.values().all(|row| row.complete);
        Ok(Self {
            as_of,
            from,
            to,
            time_zone,
            simplified,
            devices: rows.into_values().collect(),
            complete,
        })
    }

    pub(super) fn as_incomplete(&self) -> Self {
        let mut report = Self {
            complete: false,
            ..self.clone()
        };
        report
            .devices
            .iter_mut()
            .for_each(|row| row.complete = false);
        report
    }

    pub(super) fn encode(&self, format: ReportFormat) -> Vec<u8> {
        match format {
            ReportFormat::Json => serde_json::to_vec(self).expect("plain data"),
            ReportFormat::Csv => self.to_csv(),
        }
    }

    fn to_csv(&self) -> Vec<u8> {
        let mut sheet = Sheet::new([
            "device",
            "name",
            "group",
            "fixes",
            "distance_m",
            "trips",
            "driving_seconds",
            "complete",
        ]);
        for row in &self.devices {
            sheet.add_row([
                Cell::Text(Some(&row.device)),
                Cell::Text(row.name.as_deref()),
                Cell::Text(row.group.as_deref()),
                Cell::Figure(&row.fixes),
                Cell::Figure(&row.distance_m),
                Cell::Figure(&row.trips),
                Cell::Figure(&row.driving_seconds),
                Cell::Figure(&row.complete),
            ]);
        }
        sheet.finish()
    }
}
