use anyhow::Result;

use super::Context;
use super::terminal::{items, table};

pub(super) async fn run(context: &Context) -> Result<()> {
    let positions = context.connect().await?.client.json("/api/v1/positions").await?;
    let columns = ["device", "name", "state", "time", "lat", "lon", "speed_kmh", "last_seen"];
    context.report(&positions, |positions| table(items(&positions["positions"]), &columns))
}
