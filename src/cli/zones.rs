use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use serde::{Deserialize, Serialize};

use super::destination::Destination;
use super::{Context, Usage, terminal};
use crate::client;
use crate::format::zones::{self, DrawnZone, ZoneView};
use crate::ops::zones::{PutZones, RemoveZone, Replacing};
use crate::shape::Outline;

/// Of each kind.
const MOST_WARNINGS: usize = 10;

#[derive(clap::Subcommand)]
pub(super) enum Zones {
    /// Show the zones
    List {
        /// Only this group's
        #[arg(long)]
        group: Option<String>,
    },
    /// Add a circle; polygons come by `import`
    Add {
        name: String,
        #[arg(long, value_name = "LAT,LON,METRES", allow_hyphen_values = true, value_parser = circle)]
        circle: Outline,
        /// The group that it belongs to
        #[arg(long)]
        group: Option<String>,
        /// Take the place of a zone of this name
        #[arg(long)]
        replace: bool,
    },
    /// Add or redraw zones from GeoJSON, KML, KMZ, or CSV or XLSX with the columns name, lat, lon and radius, or Traccar's area
    Import {
        file: PathBuf,
        /// For zones that the file gives no group
        #[arg(long)]
        group: Option<String>,
        /// Make a circle of each point that the file gives no radius
        #[arg(long, value_name = "METRES", value_parser = metres)]
        radius: Option<f64>,
        /// Only check the file, and say what would change
        #[arg(long)]
        dry_run: bool,
    },
    /// Write out the zones as GeoJSON, which `import` reads
    Export {
        /// Write to this file instead of standard output
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
        /// Only this group's
        #[arg(long)]
        group: Option<String>,
    },
    /// Remove a zone
    Remove { name: String },
}

fn metres(text: &str) -> Result<f64, String> {
    let number = text.trim().parse::<f64>().ok();
    let finite = number.filter(|number| number.is_finite());
    finite.ok_or_else(|| format!("{text:?} is not a number of metres"))
}

fn circle(text: &str) -> Result<Outline, String> {
    let (centre, radius) = text
        .rsplit_once(',')
        .filter(|(centre, _)| centre.contains(','))
        .ok_or("write it as LAT,LON,METRES, such as 43.7731,11.256,150")?;
    Ok(Outline::Circle {
        centre: centre.parse()?,
        radius_m: metres(radius)?,
    })
}

impl Zones {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::List { group } => context.report(&fetch(context, group).await?, |listed| {
                terminal::table(&listed.zones, &["name", "group", "radius_m", "area_m2"])
            }),
            Self::Add {
                name,
                circle,
                group,
                replace,
            } => {
                let zone = DrawnZone {
                    label: format!("{name:?}"),
                    name,
                    group,
                    outline: circle,
                };
                let operation = PutZones {
                    zones: vec![zone],
                    replacing: if replace {
                        Replacing::Shape
                    } else {
                        Replacing::Never
                    },
                    dry_run: false,
                };
                put(context, operation).await
            }
            Self::Import {
                file,
                group,
                radius,
                dry_run,
            } => {
                let in_file = || file.display().to_string();
                let mut read = zones::read(&file, radius).with_context(in_file)?;
                warn_of_each(&read.skipped, |reason| format!("{reason}, and is left out"));
                for zone in read.zones.iter_mut().filter(|zone| zone.group.is_none()) {
                    zone.group.clone_from(&group);
                }
                let operation = PutZones {
                    zones: read.zones,
                    replacing: Replacing::Shape,
                    dry_run,
                };
                put(context, operation).await.with_context(in_file)
            }
            Self::Export { output, group } => export(context, output, group).await,
            Self::Remove { name } => {
                let removed = context.perform(RemoveZone { name }).await?;
                context.report(&removed, |removed| format!("Removed {}.", removed.name))
            }
        }
    }
}

fn warn_of_each(subjects: &[String], warning: impl Fn(&str) -> String) {
    for subject in subjects.iter().take(MOST_WARNINGS) {
        terminal::remark(format!("warning: {}", warning(subject)));
    }
    if let more @ 1.. = subjects.len().saturating_sub(MOST_WARNINGS) {
        terminal::remark(format!("warning: and {more} more like that"));
    }
}

async fn put(context: &Context, operation: PutZones) -> Result<()> {
    let dry_run = operation.dry_run;
    let mut connection = context.connect_creating().await?;
    let outcome = connection.perform("saving", operation).await?;
    warn_of_each(&outcome.seem_swapped, |name| {
        format!(
            "{name:?} is far from every vehicle, and its latitude and longitude seem to be swapped"
        )
    });
    context.report(&outcome, |outcome| match dry_run {
        true => format!(
            "Would add {} and update {}.",
            outcome.added, outcome.updated
        ),
        false => format!("Added {} and updated {}.", outcome.added, outcome.updated),
    })
}

#[derive(Serialize, Deserialize)]
struct Listed {
    zones: Vec<ZoneView>,
}

async fn fetch(context: &Context, group: Option<String>) -> Result<Listed> {
    let target = client::target("/api/v1/zones", &[("group", group.as_deref())]);
    Ok(serde_json::from_value(context.fetch_json(&target).await?)?)
}

async fn export(context: &Context, output: Option<PathBuf>, group: Option<String>) -> Result<()> {
    let extension = output.as_ref().and_then(|path| path.extension());
    let is_named = |format| extension.is_some_and(|given| given.eq_ignore_ascii_case(format));
    ensure!(
        !["kml", "kmz", "csv", "xlsx"].into_iter().any(is_named),
        Usage("zones are written as GeoJSON: name the file .geojson".to_owned())
    );
    let text = zones::write(&fetch(context, group).await?.zones);
    Destination::new(output).write(text.as_bytes())
}
