mod sheet;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use jiff::civil::Date;
use serde::Deserialize;
use serde_json::json;

use super::destination::Destination;
use super::{Context, Usage, terminal};
use crate::fix::time::Side;
use crate::fix::{Millis, TimeRange};
use crate::fleet::{VehicleChange, VehicleView};
use crate::format::DateOrder;
use crate::format::sheet::SheetFile;
use crate::format::table::TableFormat;
use crate::ops::sheets;
use crate::ops::vehicles::{EditVehicle, ImportVehicles, VehicleEdit};
use crate::web::params::bound;

#[derive(clap::Args)]
pub(super) struct Details {
    /// It overrides the tracker's; "" removes it
    #[arg(long)]
    group: Option<String>,
    /// Anything that its log book should show, such as plate=AB-123; plate= removes it
    #[arg(long = "field", value_name = "NAME=VALUE", value_parser = field)]
    fields: Vec<(String, String)>,
}

#[derive(clap::Subcommand)]
pub(super) enum Vehicles {
    /// Show the vehicles, each with its tracker
    List,
    /// Add a vehicle
    Add {
        name: String,
        #[command(flatten)]
        details: Details,
    },
    /// Change a vehicle
    Set {
        name: String,
        #[command(flatten)]
        details: Details,
        /// Another name, for its past too
        #[arg(long = "name", value_name = "NAME")]
        new_name: Option<String>,
        /// Undo its retirement
        #[arg(long)]
        in_service: bool,
    },
    /// Put a tracker in a vehicle, which ends the earlier assignment of either
    Assign {
        name: String,
        /// By its id or its name
        #[arg(long)]
        tracker: String,
        /// A time, a date, how long ago, or now
        #[arg(long, value_name = "WHEN")]
        from: String,
        /// For an assignment that has ended; a bare date includes that day
        #[arg(long, value_name = "WHEN")]
        to: Option<String>,
    },
    /// Leave a vehicle without a tracker from some time on, which also undoes later assignments
    Unassign {
        name: String,
        /// A time, a date, how long ago, now, or beginning
        #[arg(long, value_name = "WHEN")]
        from: String,
    },
    /// Take a vehicle off the map; its past stays
    Retire {
        name: String,
        /// Its last day [default: today]
        #[arg(long, value_name = "DATE")]
        on: Option<Date>,
    },
    /// Remove a vehicle that has no assignment
    Remove { name: String },
    /// Add or change vehicles from CSV or XLSX with the columns vehicle, group, tracker, from, to and retired; any other is a field
    Import {
        file: PathBuf,
        /// Only check the file, and say what would change
        #[arg(long)]
        dry_run: bool,
        /// How to read a date such as 01/02/2026
        #[arg(long)]
        date_order: Option<DateOrder>,
    },
    /// Write out the vehicles as `import` reads them, with a row for each assignment
    Export {
        /// Write to this file instead of standard output
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
        /// [default: as the output file's name says, or else csv]
        #[arg(long)]
        format: Option<TableFormat>,
    },
}

fn field(text: &str) -> Result<(String, String), String> {
    let (name, value) = text
        .split_once('=')
        .ok_or("write it as NAME=VALUE, such as plate=AB-123")?;
    Ok((name.trim().to_owned(), value.trim().to_owned()))
}

impl From<Details> for VehicleEdit {
    fn from(details: Details) -> Self {
        Self::Change(VehicleChange {
            group: details.group,
            fields: details.fields.into_iter().collect(),
        })
    }
}

impl Vehicles {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let zone = context.config.zone();
        let time = |flag: &str, text: &str, side| match text {
            "now" => Ok(Millis::now()),
            "beginning" => Ok(Millis::MIN),
            _ => bound(text, side, &zone, &zone)
                .map_err(|problem| Usage(format!("{flag}: {problem}"))),
        };
        let (name, edits) = match self {
            Self::List => return list(context).await,
            Self::Import {
                file,
                dry_run,
                date_order,
            } => return import(context, file, date_order, dry_run).await,
            Self::Export { output, format } => {
                return export(context, Destination::new(output), format).await;
            }
            Self::Add { name, details } => (name, vec![VehicleEdit::Add, details.into()]),
            Self::Set {
                name,
                details,
                new_name,
                in_service,
            } => {
                let mut edits = vec![details.into()];
                edits.extend(in_service.then_some(VehicleEdit::Retire(None)));
                edits.extend(new_name.map(VehicleEdit::Rename));
                (name, edits)
            }
            Self::Assign {
                name,
                tracker,
                from,
                to,
            } => {
                let range = TimeRange {
                    from: time("--from", &from, Side::From)?,
                    to: to.map_or(Ok(Millis::MAX), |to| time("--to", &to, Side::To))?,
                };
                (name, vec![VehicleEdit::Assign { tracker, range }])
            }
            Self::Unassign { name, from } => {
                let from = time("--from", &from, Side::From)?;
                (name, vec![VehicleEdit::Unassign { from }])
            }
            Self::Retire { name, on } => {
                let date = on.unwrap_or_else(|| Millis::now().date_in(&zone));
                (name, vec![VehicleEdit::Retire(Some(date))])
            }
            Self::Remove { name } => (name, vec![VehicleEdit::Remove]),
        };
        edit(context, EditVehicle { name, edits }).await
    }
}

async fn edit(context: &Context, operation: EditVehicle) -> Result<()> {
    let mut connection = match operation.edits[0] {
        VehicleEdit::Add => context.connect_creating().await?,
        _ => context.connect().await?,
    };
    let outcome = connection.perform("saving", operation).await?;
    warn_of(&outcome.unknown_trackers);
    context.report(&outcome.vehicle, |vehicle| match vehicle {
        Some(vehicle) => sheet::for_a_terminal(vehicle, &context.config.zone()),
        None => "Removed.".to_owned(),
    })
}

fn warn_of(unknown_trackers: &BTreeSet<String>) {
    let Some(first) = unknown_trackers.first() else {
        return;
    };
    let others = match unknown_trackers.len() - 1 {
        0 => String::new(),
        count => format!(", nor are {count} more"),
    };
    terminal::remark(format!(
        "warning: the tracker {first:?} is not in the register{others}; that is right only for one that is yet to send, or was removed"
    ));
}

#[derive(Deserialize, serde::Serialize)]
struct Listed {
    vehicles: Vec<VehicleView>,
}

async fn fetch(context: &Context) -> Result<Listed> {
    let listed = context.fetch_json("/api/v1/vehicles").await?;
    Ok(serde_json::from_value(listed)?)
}

async fn list(context: &Context) -> Result<()> {
    let row = |vehicle: &VehicleView| {
        let fields = vehicle
            .fields
            .iter()
            .map(|(name, value)| format!("{name}={value}"));
        json!({
            "vehicle": vehicle.name,
            "group": vehicle.group,
            "tracker": vehicle.tracker,
            "retired": vehicle.retired,
            "fields": fields.collect::<Vec<_>>().join(", "),
        })
    };
    context.report(&fetch(context).await?, |listed| {
        let rows: Vec<_> = listed.vehicles.iter().map(row).collect();
        terminal::table(&rows, &["vehicle", "group", "tracker", "retired", "fields"])
    })
}

async fn import(
    context: &Context,
    file: PathBuf,
    order: Option<DateOrder>,
    dry_run: bool,
) -> Result<()> {
    let in_file = || file.display().to_string();
    let rows = sheets::vehicles::read(SheetFile::At(&file), &context.config.zone(), order)
        .with_context(in_file)?;
    let mut connection = context.connect_creating().await?;
    let saving = connection.perform("saving", ImportVehicles { rows, dry_run });
    let outcome = saving.await.with_context(in_file)?;
    warn_of(&outcome.unknown_trackers);
    context.report(&outcome, |outcome| match dry_run {
        true => format!(
            "Would add {} and update {}.",
            outcome.added, outcome.updated
        ),
        false => format!("Added {} and updated {}.", outcome.added, outcome.updated),
    })
}

async fn export(
    context: &Context,
    destination: Destination,
    format: Option<TableFormat>,
) -> Result<()> {
    let format = destination.format(format, TableFormat::Csv);
    if format == TableFormat::Xlsx {
        destination.refuse_a_terminal("XLSX")?;
    }
    let vehicles = fetch(context).await?.vehicles;
    destination.write(&sheet::write(&vehicles, format, context.config.zone())?)
}
