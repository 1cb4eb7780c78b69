use anyhow::Result;

use super::Context;
use crate::ops::events::TestChannel;

#[derive(clap::Subcommand)]
pub(super) enum Notify {
    /// Send a trial message, and say what went wrong
    Test {
        /// As the settings name it, in [notify.CHANNEL]
        channel: String,
    },
}

impl Notify {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let Self::Test { channel } = self;
        let mut connection = context.connect_creating().await?;
        let sent = connection
            .perform("sending", TestChannel { channel })
            .await?;
        context.report(&sent, |sent| {
            format!("{} took the trial message.", sent.channel)
        })
    }
}
