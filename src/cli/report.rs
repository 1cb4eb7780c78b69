use anyhow::Result;

use super::route::Presentation;
use super::terminal::{self, items, plain};
use super::{Context, groups};
use crate::client;
use crate::web::params::DaysParams;

#[derive(clap::Args)]
pub(super) struct Report {
    #[command(flatten)]
    days: DaysParams,
    /// Only this group's devices
    #[arg(long)]
    group: Option<String>,
    #[arg(long)]
    format: Option<Presentation>,
}

impl Report {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let format = Presentation::chosen(self.format, context);
        let DaysParams {
            date,
            month,
            from,
            to,
        } = &self.days;
        let csv = (format == Presentation::Csv).then(|| "csv".to_owned());
        let parameters = [
            ("date", date),
            ("month", month),
            ("from", from),
            ("to", to),
            ("group", &self.group),
            ("format", &csv),
        ];
        let target = client::target(
            "/api/v1/reports/fleet",
            &parameters.map(|(name, value)| (name, value.as_deref())),
        );
        let mut connection = context.connect().await?;
        groups::warn_if_unknown(&mut connection.client, self.group.as_deref()).await?;
        match format {
            Presentation::Csv => {
                terminal::write_answer(connection.client.get(&target).await?).await
            }
            Presentation::Json => {
                terminal::write_json(format!("{:#}\n", connection.client.json(&target).await?))
            }
            Presentation::Table => {
                let report = connection.client.json(&target).await?;
                let rows = items(&report["devices"]);
                let table = terminal::table(
                    rows,
                    &[
                        "device",
                        "name",
                        "group",
                        "fixes",
                        "trips",
                        "distance_m",
                        "complete",
                    ],
                );
                let km = rows
                    .iter()
                    .filter_map(|row| row["distance_m"].as_u64())
                    .sum::<u64>() as f64
                    / 1e3;
                terminal::say(format!(
                    "{table}\n\n{km:.1} km from {} to {} ({})",
                    plain(&report["from"]),
                    plain(&report["to"]),
                    plain(&report["time_zone"])
                ))
            }
        }
    }
}
