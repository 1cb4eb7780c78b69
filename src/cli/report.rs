//! `report` and `logbook`, which take the same periods and give the same formats.

use std::path::PathBuf;

use anyhow::Result;

use super::destination::{Destination, word_for};
use super::{Context, groups, terminal};
use crate::client;
use crate::query::INCOMPLETE;
use crate::web::params::{BookFormat, DaysParams, ReportBy};

#[derive(clap::Args)]
pub(super) struct Book {
    #[command(flatten)]
    days: DaysParams,
    /// Only this group's vehicles
    #[arg(long)]
    group: Option<String>,
    /// Only this vehicle, or this device by its id or name
    #[arg(long)]
    vehicle: Option<String>,
    /// [default: as the output file's name says, or else table]
    #[arg(long)]
    format: Option<BookFormat>,
    /// Write to this file instead of standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(clap::Args)]
pub(super) struct Report {
    #[command(flatten)]
    book: Book,
    #[arg(long, default_value = "vehicle")]
    by: ReportBy,
    /// name, group, distance, driving, trips, engine, idle, gaps, carried or fixes; a leading - descends
    #[arg(long, value_name = "COLUMN", allow_hyphen_values = true)]
    sort: Option<String>,
}

impl Report {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        self.book
            .fetch(context, "/api/v1/reports/fleet", Some(self.by), self.sort)
            .await
    }
}

impl Book {
    pub(super) async fn run_logbook(self, context: &Context) -> Result<()> {
        self.fetch(context, "/api/v1/logbook", None, None).await
    }

    async fn fetch(
        self,
        context: &Context,
        path: &str,
        by: Option<ReportBy>,
        sort: Option<String>,
    ) -> Result<()> {
        let destination = Destination::new(self.output);
        let usual = if context.json {
            BookFormat::Json
        } else {
            BookFormat::Table
        };
        let format = destination.format(self.format, usual);
        if format == BookFormat::Xlsx {
            destination.refuse_a_terminal("XLSX")?;
        }
        let parameters = [
            ("date", self.days.date),
            ("month", self.days.month),
            ("from", self.days.from),
            ("to", self.days.to),
            ("group", self.group.clone()),
            ("vehicle", self.vehicle),
            ("by", by.map(word_for)),
            ("sort", sort),
            ("format", Some(word_for(format))),
        ];
        let parameters = parameters
            .each_ref()
            .map(|(name, value)| (*name, value.as_deref()));
        let target = client::target(path, &parameters);
        let mut connection = context.connect().await?;
        groups::warn_if_unknown(&mut connection.client, self.group.as_deref()).await?;
        let is_short = by == Some(ReportBy::Vehicle);
        if is_short && format == BookFormat::Json && !destination.is_file() {
            return terminal::write_json(format!("{:#}\n", connection.client.json(&target).await?));
        }
        let response = connection.client.get(&target).await?;
        // The other formats end by saying so.
        let is_in_sight =
            !destination.is_file() && matches!(format, BookFormat::Table | BookFormat::Json);
        if !is_in_sight && !client::is_complete(&response) {
            terminal::remark(INCOMPLETE);
        }
        destination.write_answer(response).await
    }
}
