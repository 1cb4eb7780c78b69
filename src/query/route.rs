//! One device's route or trips, and exports, read from a snapshot.

use std::io::Write;
use std::ops::ControlFlow;

use serde::Serialize;
use utoipa::ToSchema;

use crate::fix::{TimeRange, Track};
use crate::format::parquet::Census;
use crate::format::{FixWriter, OutputFormat};
use crate::report::{Journey, JourneyBuilder, Rules, Simplifier};
use crate::store::{Result, Selection, Snapshot};

pub(crate) struct Export {
    pub selection: Selection,
    pub format: OutputFormat,
    /// A route is one device's, leaves out invalid fixes, and may be simplified to a tolerance.
    route: Option<Option<f64>>,
}

impl Export {
    pub(crate) fn everything_in(selection: Selection, format: OutputFormat) -> Self {
        Self { selection, format, route: None }
    }

    pub(crate) fn route(device: &str, range: TimeRange, format: OutputFormat, simplify_m: Option<f64>) -> Self {
        Self { selection: Selection::device(device, range), format, route: Some(simplify_m) }
    }

    fn route_of(&self) -> Option<&str> {
        self.route.map(|_| self.selection.from_device.as_str())
    }

    /// Returns whether it is complete: all has `arrived`, and nothing is damaged.
    pub(super) fn write(&self, snapshot: &Snapshot, arrived: bool, sink: impl Write + Send) -> Result<bool> {
        let census =
            if self.format == OutputFormat::Parquet { snapshot.census(&self.selection)? } else { Census::default() };
        let mut writer = FixWriter::new(self.format, sink, self.route_of(), &census)?;
        let (mut simplifier, mut kept) = (self.route.flatten().map(Simplifier::new), Track::default());
        snapshot.scan(&self.selection, |chunk| {
            kept.clear();
            if self.route.is_some() {
                for fix in chunk.fixes.iter().filter(|fix| fix.point.valid) {
                    match &mut simplifier {
                        Some(simplifier) => simplifier.push(fix, &mut kept),
                        None => kept.push(fix),
                    }
                }
            }
            writer.push(chunk.device, if self.route.is_some() { &kept } else { chunk.fixes })?;
            Ok(ControlFlow::Continue(()))
        })?;
        if let Some(simplifier) = &mut simplifier {
            kept.clear();
            simplifier.finish(&mut kept);
            writer.push(&self.selection.from_device, &kept)?;
        }
        let complete = arrived && snapshot.is_whole(&self.selection);
        writer.finish(complete)?;
        Ok(complete)
    }
}

#[derive(Serialize, ToSchema)]
pub(crate) struct TripsAnswer {
    device: String,
    #[serde(flatten)]
    journey: Journey,
    pub(super) complete: bool,
}

pub(super) fn trips(
    snapshot: &Snapshot,
    device: &str,
    range: TimeRange,
    rules: Rules,
    arrived: bool,
) -> Result<TripsAnswer> {
    let (selection, mut builder) =
        (Selection::device(device, range.widened(rules.margin())), JourneyBuilder::new(rules, range));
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
