use std::path::PathBuf;

use anyhow::{Context as _, Result};

use super::Context;
use super::terminal::{items, table};
use crate::fleet::Driver;
use crate::format::sheet::SheetFile;
use crate::ops::drivers::{RemoveDriver, SetDrivers};
use crate::ops::sheets;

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
                let drivers = sheets::drivers::read(SheetFile::At(&file))
                    .with_context(|| file.display().to_string())?;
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
