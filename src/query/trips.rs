//! One device's trips, read from a snapshot.

use std::ops::ControlFlow;

use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use crate::fix::TimeRange;
use crate::format::ReportFormat;
use crate::format::csv::{Cell, Sheet};
use crate::report::{Journey, JourneyBuilder, Rules};
use crate::store::{Result, Selection, Snapshot};

#[derive(Serialize, ToSchema)]
pub(crate) struct TripsAnswer {
    device: String,
    #[serde(flatten)]
    journey: Journey,
    pub(super) complete: bool,
}

pub(super) fn read(
    snapshot: &Snapshot,
    device: &str,
    range: TimeRange,
    rules: Rules,
    arrived: bool,
) -> Result<TripsAnswer> {
    let selection = Selection::device(device, range.widened(rules.margin()));
    let mut builder = JourneyBuilder::new(rules, range);
    snapshot.scan(&selection, |chunk| {
        builder.push(chunk.fixes);
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(TripsAnswer {
        device: device.to_owned(),
        journey: builder.finish(),
        complete: arrived && snapshot.is_whole(&selection),
    })
}

impl TripsAnswer {
    pub(super) fn encode(&self, format: ReportFormat) -> Vec<u8> {
        match format {
            ReportFormat::Json => serde_json::to_vec(self).expect("plain data"),
            ReportFormat::Csv => self.to_csv(),
        }
    }

    fn to_csv(&self) -> Vec<u8> {
        let mut sheet = Sheet::new(["start", "end", "distance_m", "max_speed_kmh"]);
        for trip in &self.journey.trips {
            let max_speed_kmh = trip.max_speed_kmh.map(|speed| json!(speed).to_string());
            sheet.add_row([
                Cell::Figure(&trip.start),
                Cell::Figure(&trip.end),
                Cell::Figure(&trip.distance_m.round()),
                Cell::Figure(&max_speed_kmh.unwrap_or_default()),
            ]);
        }
        sheet.finish()
    }
}
