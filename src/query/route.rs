//! A tracker's or a vehicle's route, and exports, read from a snapshot.

use std::io::Write;

use super::fix_writer::FixWriter;
use crate::fix::Track;
use crate::format::OutputFormat;
use crate::format::json::Extras;
use crate::report::{Simplifier, Tolerance};
use crate::store::columns::AttributeCounts;
use crate::store::{Result, Selection, Store};

const KEPT_AT_A_TIME: usize = 256;

pub(crate) struct Export {
    /// One after another.
    pub selections: Vec<Selection>,
    pub format: OutputFormat,
    pub route: Option<Route>,
}

/// A route leaves out invalid fixes.
pub(crate) struct Route {
    /// What a JSON document says that it is of.
    pub device: String,
    pub simplify: Option<Tolerance>,
    pub sensors: Option<Extras>,
}

impl Export {
    /// Says whether no damaged segment kept a fix from it. It is complete if all has `arrived` too.
    pub(super) fn write(
        self,
        store: &Store,
        arrived: bool,
        sink: impl Write + Send,
    ) -> Result<bool> {
        let mut attribute_counts = AttributeCounts::default();
        if self.format == OutputFormat::Parquet {
            for selection in &self.selections {
                attribute_counts.add(&store.read(|snapshot| snapshot.attribute_counts(selection))?);
            }
        }
        let (device, simplify, sensors) = match self.route {
            Some(route) => (Some(route.device), route.simplify, route.sensors),
            None => (None, None, None),
        };
        let mut writer = FixWriter::new(
            self.format,
            sink,
            device.as_deref(),
            sensors,
            &attribute_counts,
        )?;
        let mut is_whole = true;
        for selection in &self.selections {
            is_whole &= match device {
                Some(_) => write_route(store, selection, simplify, &mut writer)?,
                None => store.scan_through_removals(selection, |device, fixes| {
                    Ok(writer.push(device, fixes)?)
                })?,
            };
        }
        writer.finish(arrived && is_whole)?;
        Ok(is_whole)
    }
}

fn write_route(
    store: &Store,
    selection: &Selection,
    simplify: Option<Tolerance>,
    writer: &mut FixWriter<impl Write + Send>,
) -> Result<bool> {
    let mut simplifier = simplify.map(Simplifier::new);
    let mut kept = Track::default();
    let is_whole = store.scan_through_removals(selection, |device, fixes| {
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
        writer.push(&selection.from_device, &kept)?;
    }
    Ok(is_whole)
}
