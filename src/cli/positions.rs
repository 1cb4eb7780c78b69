use anyhow::Result;

use super::terminal::{items, table_in};
use super::{Context, groups};
use crate::client;

#[derive(clap::Args)]
pub(super) struct Positions {
    /// Only this group's vehicles and devices
    #[arg(long)]
    group: Option<String>,
}

impl Positions {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let group = self.group.as_deref();
        let mut connection = context.connect().await?;
        groups::warn_if_unknown(&mut connection.client, group).await?;
        let positions = connection
            .client
            .json(&client::target("/api/v1/positions", &[("group", group)]))
            .await?;
        let columns = [
            "device",
            "name",
            "vehicle",
            "state",
            "time",
            "lat",
            "lon",
            "speed_kmh",
            "last_seen",
        ];
        context.report(&positions, |positions| {
            table_in(
                context.config.units,
                items(&positions["positions"]),
                &columns,
            )
        })
    }
}
