use anyhow::Result;

use super::terminal::{items, table_in};
use super::{Context, groups};
use crate::client;

#[derive(clap::Args)]
pub(super) struct Positions {
    /// Only this group's vehicles and devices
    #[arg(long)]
    group: Option<String>,
    /// Only those inside this zone
    #[arg(long)]
    zone: Option<String>,
    /// Only the nearest to this place, nearest first
    #[arg(long, value_name = "LAT,LON", allow_hyphen_values = true)]
    near: Option<String>,
    /// How many of the nearest [default: 5]
    #[arg(long, requires = "near")]
    limit: Option<String>,
}

impl Positions {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let group = self.group.as_deref();
        let mut connection = context.connect().await?;
        groups::warn_if_unknown(&mut connection.client, group).await?;
        let parameters = [
            ("group", group),
            ("zone", self.zone.as_deref()),
            ("near", self.near.as_deref()),
            ("limit", self.limit.as_deref()),
        ];
        let target = client::target("/api/v1/positions", &parameters);
        let positions = connection.client.json(&target).await?;
        let mut columns = vec![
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
        columns.extend(self.near.as_ref().map(|_| "distance_m"));
        context.report(&positions, |positions| {
            table_in(
                context.config.units,
                items(&positions["positions"]),
                &columns,
            )
        })
    }
}
