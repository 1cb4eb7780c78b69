//! What `visits` and `events` both take.

use anyhow::Result;

use super::destination::{TableOutput, word_for};
use super::{Context, groups};
use crate::client;
use crate::web::params::RangeParams;

#[derive(clap::Args)]
pub(super) struct Search {
    #[command(flatten)]
    times: RangeParams,
    /// Only this group's vehicles
    #[arg(long)]
    group: Option<String>,
    /// Only this device, by its id or name, or this vehicle
    #[arg(long, visible_alias = "vehicle")]
    device: Option<String>,
    #[command(flatten)]
    output: TableOutput,
}

impl Search {
    pub(super) async fn fetch(
        self,
        context: &Context,
        path: &str,
        own: &[(&str, Option<String>)],
    ) -> Result<()> {
        let (destination, format) = self.output.choose(context)?;
        let common = [
            ("from", self.times.from),
            ("to", self.times.to),
            ("group", self.group.clone()),
            ("device", self.device),
            ("format", Some(word_for(format))),
        ];
        let parameters = common
            .iter()
            .chain(own)
            .map(|(name, value)| (*name, value.as_deref()));
        let target = client::target(path, &Vec::from_iter(parameters));
        let mut connection = context.connect().await?;
        groups::warn_if_unknown(&mut connection.client, self.group.as_deref()).await?;
        destination
            .write_table(connection.client.get(&target).await?, format)
            .await
    }
}
