use anyhow::Result;

use super::Context;
use super::search::Search;
use crate::events::EventId;
use crate::ops::events::AcknowledgeEvents;
use crate::web::searches::EventParams;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub(super) struct Events {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    filter: EventParams,
    #[command(flatten)]
    search: Search,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Say that someone has seen to an event, which takes it off the app's banner
    Acknowledge {
        #[arg(
            value_name = "ID",
            required_unless_present = "all",
            conflicts_with = "all"
        )]
        ids: Vec<EventId>,
        /// Every SOS, crash and power cut that is on the banner
        #[arg(long)]
        all: bool,
    },
}

impl Events {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        if let Some(Action::Acknowledge { ids, .. }) = self.action {
            let done = context.perform(AcknowledgeEvents { ids }).await?;
            return context.report(&done, |done| {
                format!("Acknowledged {}.", done.acknowledged.len())
            });
        }
        let EventParams {
            kind,
            rule,
            zone,
            limit,
        } = self.filter;
        let filter = [
            ("kind", kind),
            ("rule", rule),
            ("zone", zone),
            ("limit", limit),
        ];
        self.search.fetch(context, "/api/v1/events", &filter).await
    }
}
