//! Reads the trackers from a sheet.

use anyhow::{Result, anyhow};
use clap::ValueEnum;

use crate::fix::SpeedUnit;
use crate::fleet::ProfileChange;
use crate::format::csv;
use crate::format::sheet::{self, SheetFile};

/// The names that a register's columns go by, normalised, the most telling first.
const COLUMNS: [&[&str]; 6] = [
    &["device", "imei", "uniqueid", "deviceid", "identifier", "id"],
    &["name", "devicename", "vehiclename", "label"],
    &["group", "groupname"],
    &["model"],
    &["speedunit"],
    &["clockoffset", "clockoffsetseconds"],
];

/// In seconds. A bare number is seconds too.
pub(crate) fn clock_offset(text: &str) -> Result<i64, String> {
    let (sign, size) = text
        .strip_prefix('-')
        .map_or((1, text.trim_start_matches('+')), |size| (-1, size));
    let on_a_clock = || {
        size.strip_suffix(":00")
            .filter(|rest| rest.contains(':'))
            .unwrap_or(size)
            .split_once(':')
            .and_then(|(hours, minutes)| {
                Some(
                    u32::from(hours.parse::<u8>().ok()?) * 3600
                        + u32::from(minutes.parse::<u8>().ok()?) * 60,
                )
            })
    };
    let seconds = size.parse().ok().or_else(on_a_clock).or_else(|| {
        humantime::parse_duration(size)
            .ok()?
            .as_secs()
            .try_into()
            .ok()
    });
    seconds
        .map(|seconds: u32| sign * i64::from(seconds))
        .ok_or_else(|| format!("{text:?} is not an offset, such as +08:00 or -3h"))
}

pub(crate) struct DeviceSheet {
    pub devices: Vec<(String, ProfileChange)>,
    pub warnings: Vec<String>,
}

pub(crate) fn read(file: SheetFile<'_>) -> Result<DeviceSheet> {
    let sheet = sheet::read(file, COLUMNS)?;
    sheet.check_for_extra_rows("device")?;
    let warn = |(_, name): &(usize, String)| {
        format!(
            "the column {name:?} is none of device, name, group, model, speed_unit and clock_offset, and is ignored"
        )
    };
    let read = |row: &sheet::Row| {
        let cells = sheet.columns.map(|column| row.get(column));
        read_device(cells).map_err(|problem| anyhow!("{}: {problem}", row.place))
    };
    Ok(DeviceSheet {
        devices: sheet.rows.iter().map(read).collect::<Result<_>>()?,
        warnings: sheet.other_columns.iter().map(warn).collect(),
    })
}

fn read_device(
    [id, name, group, model, unit, offset]: [Option<&str>; 6],
) -> Result<(String, ProfileChange), String> {
    let id = csv::plain_id(id.unwrap_or_default())?;
    let speed_unit = |unit| {
        SpeedUnit::from_str(unit, true)
            .map_err(|_| format!("{unit:?} is not one of kmh, knots, mps, mph"))
    };
    let change = ProfileChange {
        name: name.map(str::to_owned),
        group: group.map(str::to_owned),
        model: model.map(str::to_owned),
        speed_unit: unit.map(speed_unit).transpose()?,
        clock_offset_seconds: offset.map(clock_offset).transpose()?,
    };
    change.check(&id)?;
    Ok((id.into_owned(), change))
}
