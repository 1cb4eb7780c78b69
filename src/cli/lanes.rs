use anyhow::Result;

use super::Context;
use crate::fix::LaneId;
use crate::ops::lanes::Pause;

#[derive(clap::Subcommand)]
pub(super) enum Lanes {
    /// Stop a lane's writer, until it is resumed or the server restarts
    Pause { lane: LaneId },
    /// Start it again
    Resume { lane: LaneId },
}

impl Lanes {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let (Self::Pause { lane } | Self::Resume { lane }) = self;
        let paused = matches!(self, Self::Pause { .. });
        let result = context
            .connect_to_server()
            .await?
            .client
            .perform(Pause { lane, paused })
            .await?;
        context.report(&result, |_| {
            format!(
                "The {} writer is {}.",
                lane.name(),
                if paused { "paused" } else { "running" }
            )
        })
    }
}
