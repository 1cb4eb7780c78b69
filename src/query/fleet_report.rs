//! A row for each pair of tracker and vehicle, summed from its days.

use serde::{Serialize, Serializer};
use utoipa::ToSchema;

use super::days::Figures;
use super::roster::{RosterEntry, VehicleKey, vehicle_key};
use super::summing::{Summing, Sums};
use super::{FleetRequest, Queries};
use crate::fix::{Millis, TimeRange};
use crate::format::ReportFormat;
use crate::format::csv::{CsvReport, ReportCell};
use crate::report::Totals;
use crate::store::{Result, Selection};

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

#[derive(Clone, Serialize, ToSchema)]
pub(crate) struct FleetRow {
    pub(super) device: String,
    name: Option<String>,
    /// The vehicle's, or else the device's.
    pub(super) group: Option<String>,
    /// Without an assignment, the device's name or id.
    pub(super) vehicle: String,
    pub(super) assigned: bool,
    #[serde(flatten, serialize_with = "as_figures")]
    #[schema(value_type = Figures)]
    pub(super) totals: Totals,
    pub(super) complete: bool,
}

fn as_figures<S: Serializer>(
    totals: &Totals,
    serializer: S,
) -> std::result::Result<S::Ok, S::Error> {
    Figures::from(*totals).serialize(serializer)
}

impl FleetRow {
    pub(super) fn vehicle_key(&self) -> VehicleKey<'_> {
        vehicle_key(&self.vehicle, self.assigned, &self.device)
    }
}

fn rows_of(entries: &[RosterEntry], sums: &Sums, is_whole: bool) -> Vec<FleetRow> {
    let mut rows: Vec<FleetRow> = Vec::new();
    for (index, entry) in entries.iter().enumerate() {
        let totals = sums.totals.get(index).copied().unwrap_or_default();
        if !entry.is_listed && totals == Totals::default() {
            continue;
        }
        let vehicle = entry.vehicle_name();
        let assigned = entry.stint.vehicle.is_some();
        match rows.iter_mut().find(|row| {
            row.vehicle == vehicle
                && row.assigned == assigned
                && (assigned || row.group == entry.group)
        }) {
            Some(row) => row.totals += totals,
            None => rows.push(FleetRow {
                device: entry.stint.device.to_string(),
                name: entry.name.clone(),
                group: entry.group.clone(),
                vehicle: vehicle.to_owned(),
                assigned,
                totals,
                complete: is_whole && entry.has_arrived && !sums.lacks_fixes,
            }),
        }
    }
    rows
}

impl FleetReport {
    pub(super) fn new(
        queries: &Queries,
        request: &FleetRequest,
        is_in_time: &dyn Fn() -> bool,
    ) -> Result<Self> {
        let as_of = Millis::now();
        let mut summing = Summing::of(queries, request, is_in_time)?;
        let simplified = !is_in_time();

        let zone = &queries.settings.zone;
        let dates_read = TimeRange::of_dates(summing.first_read, request.last, zone);
        let read = queries.settings.rules.sight_of(dates_read);
        let snapshot = queries.store.snapshot();
        let is_whole = snapshot.is_whole(&Selection::all(read));
        let mut devices = Vec::new();
        let mut complete = !simplified
            && (is_whole || !request.is_for_all())
            && summing.roster.have_the_departed_arrived();
        for (device, entries) in &summing.roster.by_device {
            let is_whole = is_whole || snapshot.is_whole(&Selection::device(device, read));
            // One that has no row yet may be about to.
            complete &= is_whole && entries[0].has_arrived;
            let sums = summing.sums.remove(&**device).unwrap_or_default();
            devices.extend(rows_of(entries, &sums, is_whole && !simplified));
        }
        if let Some(order) = request.order {
            devices = order.sort(&devices);
        }
        Ok(Self {
            as_of,
            from: request.first.to_string(),
            to: request.last.to_string(),
            time_zone: crate::fix::time::zone_name(zone),
            simplified,
            complete: complete && devices.iter().all(|row| row.complete),
            devices,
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
        let mut sheet = CsvReport::new([
            "device",
            "name",
            "group",
            "fixes",
            "distance_m",
            "trips",
            "driving_seconds",
            "complete",
            "vehicle",
            "gap_m",
            "carried_m",
            "engine_seconds",
            "idle_seconds",
        ]);
        for row in &self.devices {
            let totals = &row.totals;
            sheet.add_row([
                ReportCell::Text(Some(&row.device)),
                ReportCell::Text(row.name.as_deref()),
                ReportCell::Text(row.group.as_deref()),
                ReportCell::Figure(&totals.fixes),
                ReportCell::Figure(&totals.distance_m),
                ReportCell::Figure(&totals.trips),
                ReportCell::Figure(&totals.driving_seconds),
                ReportCell::Figure(&row.complete),
                ReportCell::Text(Some(&row.vehicle)),
                ReportCell::Figure(&totals.gap_m),
                ReportCell::Figure(&totals.carried_m),
                ReportCell::Figure(&totals.engine_seconds),
                ReportCell::Figure(&totals.idle_seconds),
            ]);
        }
        sheet.finish()
    }
}
