//! One device's route, and exports, read from a snapshot.

use std::io::Write;

use super::fix_writer::FixWriter;
use crate::fix::{TimeRange, Track};
use crate::format::OutputFormat;
use crate::report::Simplifier;
use crate::store::columns::AttributeCounts;
use crate::store::{Result, Selection, Store};

const KEPT_AT_A_TIME: usize = 256;

pub(crate) struct Export {
    pub selection: Selection,
    pub format: OutputFormat,
    /// A route is one device's, leaves out invalid fixes, and may be simplified to a tolerance.
    route: Option<Option<f64>>,
}

impl Export {
    pub(crate) fn everything_in(selection: Selection, format: OutputFormat) -> Self {
        Self {
            selection,
            format,
            route: None,
        }
    }

    pub(crate) fn route(
        device: &str,
        range: TimeRange,
        format: OutputFormat,
        simplify_m: Option<f64>,
    ) -> Self {
        Self {
            selection: Selection::device(device, range),
            format,
            route: Some(simplify_m),
        }
    }

    fn route_of(&self) -> Option<&str> {
        self.route.map(|_| self.selection.from_device.as_str())
    }

    /// Says whether no damaged segment kept a fix from it. It is complete if all has `arrived` too.
    pub(super) fn write(
        &self,
        store: &Store,
        arrived: bool,
        sink: impl Write + Send,
    ) -> Result<bool> {
        let attribute_counts = match self.format {
            OutputFormat::Parquet => {
                store.read(|snapshot| snapshot.attribute_counts(&self.selection))?
            }
            _ => AttributeCounts::default(),
        };
        let mut writer = FixWriter::new(self.format, sink, self.route_of(), &attribute_counts)?;
        let mut simplifier = self.route.flatten().map(Simplifier::new);
        let mut kept = Track::default();
        let is_whole = store.scan_through_removals(&self.selection, |device, fixes| {
            if self.route.is_none() {
                return Ok(writer.push(device, fixes)?);
            }
            kept.clear();
            for fix in fixes.iter().filter(|fix| fix.point.valid) {
                match &mut simplifier {
                    Some(simplifier) => simplifier.push(fix, &mut kept),
                    None => kept.push(fix),
                }
                if kept.len() >= KEPT_AT_A_TIME {
                    writer.push(device, &kept)?;
                    kept.clear();
                }
            }
            Ok(writer.push(device, &kept)?)
        })?;
        if let Some(simplifier) = &mut simplifier {
            kept.clear();
            simplifier.finish(&mut kept);
            writer.push(&self.selection.from_device, &kept)?;
        }
        writer.finish(arrived && is_whole)?;
        Ok(is_whole)
    }
}
