//! Vehicles as a sheet, with a row for each assignment.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde_json::json;

use crate::cli::terminal;
use crate::fix::Millis;
use crate::fix::time::{self, Written};
use crate::fleet::{VEHICLE_COLUMNS, VehicleChange, VehicleView};
use crate::format::sheet::{self, Row, Sheet};
use crate::format::table::{self, Cell, Style, TableFormat};
use crate::format::{Units, csv};
use crate::ops::vehicles::VehicleRow;
use crate::web::params::{Side, bound};

/// The names that `VEHICLE_COLUMNS` go by, normalised, the most telling first.
const COLUMNS: [&[&str]; 6] = [
    &["vehicle", "vehiclename", "name"],
    &["group", "groupname"],
    &[
        "tracker",
        "trackerid",
        "device",
        "deviceid",
        "imei",
        "uniqueid",
    ],
    &["from", "assignedfrom", "since"],
    &["to", "assignedto", "until"],
    &["retired", "retiredon"],
];

pub(super) fn read(path: &Path, zone: &TimeZone) -> Result<Vec<VehicleRow>> {
    let sheet = sheet::read(path, COLUMNS)?;
    let mut names = BTreeSet::new();
    for (_, name) in &sheet.other_columns {
        ensure!(names.insert(name), "two columns are named {name:?}");
    }
    let mut rows: Vec<VehicleRow> = Vec::new();
    let mut rows_by_name = HashMap::<String, Vec<usize>>::new();
    for cells in &sheet.rows {
        let at_its_place = |problem: anyhow::Error| anyhow!("{}: {problem}", cells.place);
        let row = read_row(&sheet, cells, zone).map_err(at_its_place)?;
        let namesakes = rows_by_name.entry(row.name.clone()).or_default();
        // Comparing with the last few is enough for a mistake, and keeps a long run of them cheap.
        for earlier in namesakes.iter().rev().take(100) {
            check_is_another_assignment(&row, &rows[*earlier]).map_err(at_its_place)?;
        }
        namesakes.push(rows.len());
        rows.push(row);
    }
    Ok(rows)
}

fn read_row(sheet: &Sheet<6>, cells: &Row, zone: &TimeZone) -> Result<VehicleRow> {
    let [name, group, tracker, from, to, retired] = sheet.columns.map(|column| cells.get(column));
    let field = |(column, name): &(usize, String)| {
        Some((name.clone(), cells.get(Some(*column))?.to_owned()))
    };
    ensure!(
        tracker.is_some() || (from.is_none() && to.is_none()),
        "the row has a `from` or a `to`, and no tracker"
    );
    let tracker = tracker
        .map(csv::unrounded)
        .transpose()
        .map_err(|problem| anyhow!(problem))?;
    Ok(VehicleRow {
        place: cells.place.clone(),
        name: name
            .ok_or_else(|| anyhow!("the vehicle has no name"))?
            .to_owned(),
        change: VehicleChange {
            group: group.map(str::to_owned),
            fields: sheet.other_columns.iter().filter_map(field).collect(),
        },
        tracker: tracker.map(str::to_owned),
        from: from
            .map(|text| read_time(text, Side::From, zone))
            .transpose()?,
        to: to.map(|text| read_time(text, Side::To, zone)).transpose()?,
        retired: retired.map(read_date).transpose()?,
    })
}

/// Takes neither how long ago nor a bare number, which in a sheet is a date that has lost its format.
fn read_time(text: &str, side: Side, zone: &TimeZone) -> Result<Millis> {
    let is_written_out = text.parse::<f64>().is_err() && time::parse(text).is_some();
    match bound(text, side, zone, zone) {
        Ok(time) if is_written_out => Ok(time),
        _ => bail!(
            "{text:?} is not a date or a time: write it year first, as 2026-03-01 or 2026-03-01 08:00"
        ),
    }
}

fn read_date(text: &str) -> Result<Date> {
    match time::parse(text) {
        Some(Written::Date(date)) => Ok(date),
        _ => bail!("{text:?} is not a date: write it year first, as 2026-03-01"),
    }
}

fn check_is_another_assignment(row: &VehicleRow, earlier: &VehicleRow) -> Result<()> {
    let used_twice = format!(
        "the name {:?} is used twice, here and in {}",
        row.name, earlier.place
    );
    let are_assignments =
        row.tracker.is_some() && earlier.tracker.is_some() && row.from != earlier.from;
    ensure!(
        are_assignments,
        "{used_twice}: a vehicle has more rows only for more trackers, each with its own `from`"
    );
    fn differ<T: PartialEq>(own: Option<T>, other: Option<T>) -> bool {
        own.zip(other).is_some_and(|(own, other)| own != other)
    }
    let mut fields = row.change.fields.iter();
    let disagree = differ(row.change.group.as_ref(), earlier.change.group.as_ref())
        || differ(row.retired, earlier.retired)
        || fields.any(|(name, value)| differ(Some(value), earlier.change.fields.get(name)));
    ensure!(
        !disagree,
        "{used_twice}, with another group, field or retirement"
    );
    Ok(())
}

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
