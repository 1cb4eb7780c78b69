use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow};
use clap::ValueEnum;
use serde_json::Value;

use super::Context;
use super::terminal::{self, Consent, items, plain};
use crate::fix::SpeedUnit;
use crate::fleet::ProfileChange;
use crate::format::csv::{self, Rows};
use crate::node::{Operation, PutMode};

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

#[derive(clap::Args)]
pub(super) struct Profile {
    /// What people call it; "" removes it
    #[arg(long)]
    name: Option<String>,
    #[arg(long)]
    group: Option<String>,
    #[arg(long)]
    model: Option<String>,
    /// The unit of `speed` in its OsmAnd requests [default: knots]
    #[arg(long)]
    speed_unit: Option<SpeedUnit>,
    /// How far its clock is ahead of UTC, such as +08:00, -3h or 0
    #[arg(long, allow_hyphen_values = true, value_parser = clock_offset, value_name = "OFFSET")]
    clock_offset: Option<i64>,
}

#[derive(clap::Subcommand)]
pub(super) enum Devices {
    /// Show the register, with each device's state
    List,
    /// Add a device
    Add {
        /// The id that the tracker sends
        id: String,
        #[command(flatten)]
        profile: Profile,
    },
    /// Change a device
    Set {
        /// Its id or its name
        device: String,
        #[command(flatten)]
        profile: Profile,
    },
    /// Add or change devices from a CSV file with the columns device, name, group, model, speed_unit and clock_offset
    Import { file: PathBuf },
    /// Let in devices that are held, with all that they have sent
    Approve {
        #[arg(required_unless_present = "all", conflicts_with = "all")]
        devices: Vec<String>,
        /// Every device that is held
        #[arg(long)]
        all: bool,
    },
    /// Take a device out of the register and off the map; its history stays
    Remove {
        /// Its id or its name
        #[arg(required_unless_present = "held", conflicts_with = "held")]
        device: Option<String>,
        /// Every device that awaits approval, with all that it has sent
        #[arg(long)]
        held: bool,
        #[command(flatten)]
        consent: Consent,
    },
}

/// In seconds. A bare number is seconds too.
fn clock_offset(text: &str) -> Result<i64, String> {
    let (sign, size) = text.strip_prefix('-').map_or((1, text.trim_start_matches('+')), |size| (-1, size));
    let on_a_clock = || {
        size.strip_suffix(":00").filter(|rest| rest.contains(':')).unwrap_or(size).split_once(':').and_then(
            |(hours, minutes)| {
                Some(u32::from(hours.parse::<u8>().ok()?) * 3600 + u32::from(minutes.parse::<u8>().ok()?) * 60)
            },
        )
    };
    let seconds = size
        .parse()
        .ok()
        .or_else(on_a_clock)
        .or_else(|| humantime::parse_duration(size).ok()?.as_secs().try_into().ok());
    seconds
        .map(|seconds: u32| sign * i64::from(seconds))
        .ok_or_else(|| format!("{text:?} is not an offset, such as +08:00 or -3h"))
}

impl Devices {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let one = |id, Profile { name, group, model, speed_unit, clock_offset }| {
            vec![(id, ProfileChange { name, group, model, speed_unit, clock_offset_seconds: clock_offset })]
        };
        let (devices, mode) = match self {
            Self::Add { id, profile } => (one(id, profile), PutMode::Add),
            Self::Set { device, profile } => (one(device, profile), PutMode::Set),
            Self::Import { file } => {
                (read_register(&file).with_context(|| file.display().to_string())?, PutMode::AddOrSet)
            }
            Self::List => {
                let register = context.connect().await?.client.json("/api/v1/devices").await?;
                let columns = ["device", "name", "group", "model", "state", "last_seen", "last_fix"];
                return context.report(&register, |register| terminal::table(items(&register["devices"]), &columns));
            }
            Self::Approve { devices, .. } => {
                let outcome = context.perform(Operation::ApproveDevices { devices }).await?;
                return context.report(&outcome, |outcome| {
                    format!("Approved {} devices, with {} fixes.", outcome["approved"], outcome["fixes"])
                });
            }
            Self::Remove { device: None, consent, .. } => {
                let describe = |found: &Value| {
                    format!("{} devices that await approval, with {} held fixes", found["devices"], found["held_fixes"])
                };
                return consent
                    .remove(context, |dry_run| Operation::RemoveHeldDevices { dry_run }, describe)
                    .await
                    .map(drop);
            }
            Self::Remove { device: Some(device), consent, .. } => {
                let describe = |found: &Value| {
                    format!(
                        "{} from the register, with {} held fixes; its history stays",
                        plain(&found["device"]),
                        found["held_fixes"]
                    )
                };
                return consent
                    .remove(context, |dry_run| Operation::RemoveDevice { device: device.clone(), dry_run }, describe)
                    .await
                    .map(drop);
            }
        };
        let mut connection =
            if mode == PutMode::Set { context.connect().await? } else { context.connect_creating().await? };
        let outcome = connection.perform("saving", &Operation::PutDevices { devices, mode }).await?;
        context.report(&outcome, |outcome| format!("Added {} and updated {}.", outcome["added"], outcome["updated"]))
    }
}

/// Reads all of the file before anything changes, so that a mistake in it changes nothing.
fn read_register(path: &Path) -> Result<Vec<(String, ProfileChange)>> {
    let find = |names: &[&str]| {
        COLUMNS.map(|wanted| {
            wanted.iter().find_map(|wanted| names.iter().position(|name| csv::normalise(name) == *wanted))
        })
    };
    let is_header = |names: &[&str]| find(names)[0].is_some();
    let mut text = crate::format::text(File::open(path)?);
    let (mut rows, mut cells) = Rows::below_header(&mut text, is_header)?
        .map_err(|seen| anyhow!("no header with a device column was found ({seen})"))?;
    let names: Vec<_> = cells.get().map_err(|problem| anyhow!(problem))?.collect();
    let (columns, width, mut devices) = (find(&names), names.len(), Vec::new());
    for (_, name) in
        names.iter().enumerate().filter(|(column, name)| !name.is_empty() && !columns.contains(&Some(*column)))
    {
        terminal::remark(format!(
            "warning: the column {name:?} is none of device, name, group, model, speed_unit and clock_offset, and is ignored"
        ));
    }
    while rows.next(&mut cells)? {
        let read = || {
            let row: Vec<_> = cells.get()?.collect();
            if row.iter().skip(width).any(|extra| !extra.is_empty()) || (row.len() == 1 && width > 1) {
                return Err(format!("the row has {} cells and the header {width}", row.len()));
            }
            let [id, name, group, model, unit, offset] =
                columns.map(|column| row.get(column?).map(|cell| csv::unguard(cell)).filter(|cell| !cell.is_empty()));
            let id = csv::unrounded(id.unwrap_or_default())?;
            let [name, group, model] = [name, group, model].map(|label| label.map(str::to_owned));
            let speed_unit = unit
                .map(|unit| {
                    SpeedUnit::from_str(unit, true).map_err(|_| format!("{unit:?} is not one of kmh, knots, mps, mph"))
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
        anyhow::ensure!(devices.len() <= MAX_IMPORTED, "one file may hold at most {MAX_IMPORTED} devices");
    }
    Ok(devices)
}
