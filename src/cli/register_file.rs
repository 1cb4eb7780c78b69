//! Reads the register from a CSV file.

use std::fs::File;
use std::path::Path;

use anyhow::{Result, anyhow};
use clap::ValueEnum;

use super::terminal;
use crate::fix::SpeedUnit;
use crate::fleet::ProfileChange;
use crate::format::csv::{self, Rows};

/// The names that a register's columns go by, normalised, the most telling first.
const COLUMNS: [&[&str]; 6] = [
    &["device", "imei", "uniqueid", "deviceid", "identifier", "id"],
    &["name", "devicename", "vehiclename", "label"],
    &["group", "groupname"],
    &["model"],
    &["speedunit"],
    &["clockoffset", "clockoffsetseconds"],
];
const MAX_IMPORTED: usize = 200_000;

/// In seconds. A bare number is seconds too.
pub(super) fn clock_offset(text: &str) -> Result<i64, String> {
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

/// Reads all of the file before anything changes, so that a mistake in it changes nothing.
pub(super) fn read_register(path: &Path) -> Result<Vec<(String, ProfileChange)>> {
    let find = |names: &[&str]| {
        COLUMNS.map(|wanted| {
            wanted.iter().find_map(|wanted| {
                names
                    .iter()
                    .position(|name| csv::normalise(name) == *wanted)
            })
        })
    };
    let is_header = |names: &[&str]| find(names)[0].is_some();
    let mut text = crate::format::text(File::open(path)?);
    let (mut rows, mut cells) = Rows::below_header(&mut text, is_header)?
        .map_err(|seen| anyhow!("no header with a device column was found ({seen})"))?;
    let names: Vec<_> = cells.get().map_err(|problem| anyhow!(problem))?.collect();
    let columns = find(&names);
    let width = names.len();
    let mut devices = Vec::new();
    for (_, name) in names
        .iter()
        .enumerate()
        .filter(|(column, name)| !name.is_empty() && !columns.contains(&Some(*column)))
    {
        terminal::remark(format!(
            "warning: the column {name:?} is none of device, name, group, model, speed_unit and clock_offset, and is ignored"
        ));
    }
    while rows.next(&mut cells)? {
        let read = || {
            let row: Vec<_> = cells.get()?.collect();
            if row.iter().skip(width).any(|extra| !extra.is_empty())
                || (row.len() == 1 && width > 1)
            {
                return Err(format!(
                    "the row has {} cells and the header {width}",
                    row.len()
                ));
            }
            let [id, name, group, model, unit, offset] = columns.map(|column| {
                row.get(column?)
                    .map(|cell| csv::unguard(cell))
                    .filter(|cell| !cell.is_empty())
            });
            let id = csv::unrounded(id.unwrap_or_default())?;
            let [name, group, model] = [name, group, model].map(|label| label.map(str::to_owned));
            let speed_unit = unit
                .map(|unit| {
                    SpeedUnit::from_str(unit, true)
                        .map_err(|_| format!("{unit:?} is not one of kmh, knots, mps, mph"))
                })
                .transpose()?;
            let change = ProfileChange {
                name,
                group,
                model,
                speed_unit,
                clock_offset_seconds: offset.map(clock_offset).transpose()?,
            };
            change.check(id).map(|()| (id.to_owned(), change))
        };
        devices.push(read().map_err(|problem| anyhow!("line {}: {problem}", cells.line))?);
        anyhow::ensure!(
            devices.len() <= MAX_IMPORTED,
            "one file may hold at most {MAX_IMPORTED} devices"
        );
    }
    Ok(devices)
}
