//! Reads vehicles from a sheet, with a row for each assignment.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Error, Result, anyhow, ensure};
use jiff::civil::Date;
use jiff::tz::TimeZone;

use crate::fix::time::{Side, Written};
use crate::fix::{Millis, TimeRange};
use crate::fleet::VehicleChange;
use crate::format::sheet::{self, Row, Sheet, SheetFile};
use crate::format::{DateOrder, Dates, csv};
use crate::ops::vehicles::VehicleRow;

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
    &["from", "assignedfrom"],
    &["to", "assignedto"],
    &["retired", "retiredon"],
];

pub(crate) fn read(
    file: SheetFile<'_>,
    zone: &TimeZone,
    order: Option<DateOrder>,
) -> Result<Vec<VehicleRow>> {
    let sheet = sheet::read(file, COLUMNS)?;
    sheet.check_for_extra_rows("vehicle")?;
    sheet.check_size_with_names()?;
    let mut dates = Dates {
        zone: Some(zone.clone()),
        order,
    };
    let mut names = BTreeSet::new();
    for (_, name) in &sheet.other_columns {
        ensure!(names.insert(name), "two columns are named {name:?}");
    }
    let mut rows: Vec<VehicleRow> = Vec::new();
    let mut rows_by_name = HashMap::<String, Vec<usize>>::new();
    for cells in &sheet.rows {
        let at_its_place = |problem: anyhow::Error| anyhow!("{}: {problem}", cells.place);
        let row = read_row(&sheet, cells, &mut dates, zone).map_err(at_its_place)?;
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

fn read_row(
    sheet: &Sheet<6>,
    cells: &Row,
    dates: &mut Dates,
    zone: &TimeZone,
) -> Result<VehicleRow> {
    let [name, group, tracker, from, to, retired] = sheet.columns.map(|column| cells.get(column));
    let field = |(column, name): &(usize, String)| {
        Some((name.clone(), cells.get(Some(*column))?.to_owned()))
    };
    ensure!(
        tracker.is_some() || (from.is_none() && to.is_none()),
        "the row has a `from` or a `to`, and no tracker"
    );
    let tracker = tracker
        .map(csv::plain_id)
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
        tracker: tracker.map(Into::into),
        from: from
            .map(|text| read_time(text, Side::From, dates, zone))
            .transpose()?,
        to: to
            .map(|text| read_time(text, Side::To, dates, zone))
            .transpose()?,
        retired: retired
            .map(|text| read_date(text, dates, zone))
            .transpose()?,
    })
}

/// As an end, a date includes its day.
fn read_time(text: &str, side: Side, dates: &mut Dates, zone: &TimeZone) -> Result<Millis> {
    match dates.read_cell(text).map_err(Error::msg)? {
        Written::Instant(time) => Ok(time),
        Written::Date(date) if side == Side::To => Ok(TimeRange::of_dates(date, date, zone).to),
        Written::Date(date) => Ok(Millis::start_of(date, zone)),
        Written::Local(_) => unreachable!("a local time is read in the zone"),
    }
}

fn read_date(text: &str, dates: &mut Dates, zone: &TimeZone) -> Result<Date> {
    Ok(read_time(text, Side::From, dates, zone)?.date_in(zone))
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
