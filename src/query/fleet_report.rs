//! A row for each device, summed from its days.

use std::collections::BTreeMap;
use std::time::Instant;

use jiff::ToSpan;
use jiff::civil::Date;
use serde::Serialize;
use utoipa::ToSchema;

use super::Queries;
use super::summaries::Totals;
use crate::fix::{Millis, TimeRange};
use crate::format::csv::write_text;
use crate::store::{Result, Selection};

#[derive(Clone, Debug)]
pub(crate) struct FleetRequest {
    pub first: Date,
    pub last: Date,
    pub group: Option<String>,
    pub csv: bool,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct FleetReport {
    as_of: Millis,
    /// The first and the last day, both included.
    from: String,
    to: String,
    time_zone: String,
    /// Made from stored summaries, not all of which could be brought up to date.
    simplified: bool,
    pub(super) devices: Vec<FleetRow>,
}

#[derive(Default, Serialize, ToSchema)]
pub(crate) struct FleetRow {
    device: String,
    name: Option<String>,
    group: Option<String>,
    #[serde(flatten)]
    totals: Totals,
    pub(super) complete: bool,
}

impl FleetReport {
    pub(super) fn new(queries: &Queries, request: &FleetRequest, deadline: Option<Instant>) -> Result<Self> {
        let (as_of, arrivals, zone) = (Millis::now(), queries.arrivals(), &queries.settings.zone);
        let mut rows = BTreeMap::new();
        queries.fleet.walk(|device| {
            let profile = device.profile();
            if !device.is_held() && (request.group.is_none() || profile.group == request.group) {
                let (name, group, complete) =
                    (profile.name.clone(), profile.group.clone(), arrivals.are_in(Some(device)));
                rows.insert(
                    device.id.to_string(),
                    FleetRow { device: device.id.to_string(), name, group, totals: Totals::default(), complete },
                );
            }
        });
        for date in request.first.series(1.day()).take_while(|date| *date <= request.last) {
            let day =
                queries.summaries.day(date, |device| request.group.is_none() || rows.contains_key(device), deadline)?;
            for (device, (totals, is_current)) in day {
                // A device that was removed from the register keeps its history.
                if request.group.is_none() && totals.fixes > 0 {
                    let unregistered =
                        || FleetRow { device: device.clone(), complete: arrivals.are_in(None), ..FleetRow::default() };
                    rows.entry(device.clone()).or_insert_with(unregistered);
                }
                if let Some(row) = rows.get_mut(&device) {
                    row.totals.add(totals);
                    row.complete &= is_current;
                }
            }
        }
        let simplified = deadline.is_some_and(|deadline| Instant::now() >= deadline);
        let range = TimeRange {
            from: Millis::start_of(request.first, zone),
            to: Millis::start_of(request.last.tomorrow().unwrap_or(request.last), zone),
        };
        let snapshot = queries.store.snapshot();
        let is_whole = snapshot.is_whole(&Selection::all(range));
        for row in rows.values_mut() {
            row.complete &= !simplified && (is_whole || snapshot.is_whole(&Selection::device(&row.device, range)));
        }
        let (from, to, time_zone) =
            (request.first.to_string(), request.last.to_string(), crate::fix::time::zone_name(zone));
        Ok(Self { as_of, from, to, time_zone, simplified, devices: rows.into_values().collect() })
    }

    pub(super) fn encode(&self, csv: bool) -> Vec<u8> {
        if !csv {
            return serde_json::to_vec(self).expect("plain data");
        }
        // Without the byte-order mark, Excel garbles names that are not ASCII.
        let is_ascii = self
            .devices
            .iter()
            .flat_map(|row| [&row.device].into_iter().chain(&row.name).chain(&row.group))
            .all(|text| text.is_ascii());
        let mut out = Vec::from(if is_ascii { "" } else { "\u{feff}" });
        out.extend(b"device,name,group,fixes,distance_m,trips,driving_seconds,complete\n");
        for FleetRow { device, name, group, totals, complete } in &self.devices {
            for text in [Some(device), name.as_ref(), group.as_ref()] {
                write_text(text.map_or("", String::as_str), &mut out);
                out.push(b',');
            }
            out.extend(
                format!(
                    "{},{},{},{},{complete}\n",
                    totals.fixes, totals.distance_m, totals.trips, totals.driving_seconds
                )
                .bytes(),
            );
        }
        out
    }
}
