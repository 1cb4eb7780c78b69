use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow, bail};

use super::Context;
use super::terminal::{items, table};
use crate::fleet::Driver;
use crate::format::{csv, sheet};
use crate::ops::drivers::{RemoveDriver, SetDrivers};

/// The names that the columns go by, normalised, the most telling first.
const COLUMNS: [&[&str]; 2] = [
    &[
        "key",
        "driverkey",
        "uniqueid",
        "driveruniqueid",
        "identifier",
        "ibutton",
        "rfid",
    ],
    &["name", "drivername", "driver"],
];

#[derive(clap::Subcommand)]
pub(super) enum Drivers {
    /// Show the keys that have names
    List,
    /// Name a driver's key, in all of history
    Set {
        /// As the log book shows it, or as Traccar does
        key: String,
        #[arg(long)]
        name: String,
    },
    /// Name keys from CSV or XLSX with the columns key and name
    Import { file: PathBuf },
    /// Take a key's name away; log books then show the key
    Remove { key: String },
}

impl Drivers {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::List => {
                let listed = context.fetch_json("/api/v1/drivers").await?;
                context.report(&listed, |listed| {
                    table(items(&listed["drivers"]), &["key", "name"])
                })
            }
            Self::Set { key, name } => set(context, vec![Driver { key, name }]).await,
            Self::Import { file } => {
                let drivers = read(&file).with_context(|| file.display().to_string())?;
                set(context, drivers).await
            }
            Self::Remove { key } => {
                let removed = context.perform(RemoveDriver { key }).await?;
                context.report(&removed, |removed| format!("Removed {}.", removed.name))
            }
        }
    }
}

async fn set(context: &Context, drivers: Vec<Driver>) -> Result<()> {
    let mut connection = context.connect_creating().await?;
    let outcome = connection.perform("saving", SetDrivers(drivers)).await?;
    context.report(&outcome, |outcome| {
        format!("Added {} and updated {}.", outcome.added, outcome.updated)
    })
}

fn read(path: &Path) -> Result<Vec<Driver>> {
    let sheet = sheet::read(path, COLUMNS)?;
    sheet.check_for_extra_rows("driver")?;
    let mut places = HashMap::new();
    let mut drivers = Vec::new();
    for row in &sheet.rows {
        let place = &row.place;
        let [Some(key), Some(name)] = sheet.columns.map(|column| row.get(column)) else {
            bail!("{place}: a row needs both a key and a name");
        };
        let key = &*csv::plain_id(key).map_err(|problem| anyhow!("{place}: {problem}"))?;
        let driver = Driver {
            key: key.to_owned(),
            name: name.to_owned(),
        };
        driver
            .check()
            .map_err(|problem| anyhow!("{place}: {problem}"))?;
        if let Some(earlier) = places.insert(Driver::plain_key(key), place) {
            bail!("{place}: the key {key:?} is used twice, here and in {earlier}");
        }
        drivers.push(driver);
    }
    Ok(drivers)
}
