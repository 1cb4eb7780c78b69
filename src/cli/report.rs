//! `report` and `logbook`, which take the same periods and give the same formats.

use anyhow::Result;

use super::destination::{TableOutput, word_for};
use super::{Context, groups, terminal};
use crate::client;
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
    #[command(flatten)]
    output: TableOutput,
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
        let (destination, format) = self.output.choose(context)?;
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
        destination
            .write_table(connection.client.get(&target).await?, format)
            .await
    }
}
