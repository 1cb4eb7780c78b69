//! Writes vehicles as a sheet, with a row for each assignment.

use std::collections::BTreeSet;

use anyhow::Result;
use jiff::tz::TimeZone;
use serde_json::json;

use crate::cli::terminal;
use crate::fix::Millis;
use crate::fleet::{VEHICLE_COLUMNS, VehicleView};
use crate::format::Units;
use crate::format::table::{self, Cell, Style, TableFormat};

/// With its offset, since a local time alone can be either of two when the clocks go back.
fn spelled(time: Option<Millis>, zone: &TimeZone) -> Option<String> {
    let time = time?.timestamp();
    Some(time.display_with_offset(zone.to_offset(time)).to_string())
}

/// The tracker, `from` and `to` of each assignment.
fn assignments(vehicle: &VehicleView, zone: &TimeZone) -> Vec<[Option<String>; 3]> {
    let all = vehicle.assignments.iter();
    all.map(|one| {
        [
            Some(one.tracker.clone()),
            spelled(one.from, zone),
            spelled(one.to, zone),
        ]
    })
    .collect()
}

pub(super) fn write(
    vehicles: &[VehicleView],
    format: TableFormat,
    zone: TimeZone,
) -> Result<Vec<u8>> {
    let field_names: BTreeSet<_> = vehicles
        .iter()
        .flat_map(|vehicle| vehicle.fields.keys().cloned())
        .collect();
    let header: Vec<_> = VEHICLE_COLUMNS
        .map(str::to_owned)
        .into_iter()
        .chain(field_names.clone())
        .collect();
    let style = Style {
        zone: zone.clone(),
        units: Units::default(),
        spool_folder: std::env::temp_dir(),
    };
    let mut bytes = Vec::new();
    let mut writer = table::writer(format, "Vehicles", &header, style, &mut bytes)?;
    for vehicle in vehicles {
        let mut rows = assignments(vehicle, &zone);
        if rows.is_empty() {
            rows.push(Default::default());
        }
        for row in &rows {
            let mut cells = vec![
                Cell::Text(&vehicle.name),
                Cell::text_or_empty(vehicle.group.as_deref()),
            ];
            cells.extend(row.iter().map(|text| Cell::text_or_empty(text.as_deref())));
            cells.push(vehicle.retired.map_or(Cell::Empty, Cell::Date));
            let fields = &vehicle.fields;
            cells.extend(
                field_names
                    .iter()
                    .map(|name| Cell::text_or_empty(fields.get(name).map(String::as_str))),
            );
            writer.add_row(&cells)?;
        }
    }
    writer.finish(&[])?;
    Ok(bytes)
}

pub(super) fn for_a_terminal(vehicle: &VehicleView, zone: &TimeZone) -> String {
    let row = |[tracker, from, to]: [Option<String>; 3]| json!({"tracker": tracker, "from": from, "to": to});
    let rows: Vec<_> = assignments(vehicle, zone).into_iter().map(row).collect();
    let retired = vehicle
        .retired
        .map(|date| format!(", retired on {date}"))
        .unwrap_or_default();
    match rows.is_empty() {
        true => format!("Saved {}{retired}. It has no tracker.", vehicle.name),
        false => format!(
            "Saved {}{retired}.\n{}",
            vehicle.name,
            terminal::table(&rows, &["tracker", "from", "to"])
        ),
    }
}
