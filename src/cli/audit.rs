use anyhow::Result;

use super::{Context, Usage, terminal};
use crate::fix::Millis;
use crate::fix::time::Side;
use crate::ops::audit::ReadAudit;
use crate::web::params::bound;

#[derive(clap::Args)]
pub(super) struct Audit {
    /// A time, a date, or how long ago, such as 7d
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
    /// Only the latest so many
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    limit: u32,
}

impl Audit {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let zone = context.config.zone();
        let since = self
            .since
            .map(|text| bound(&text, Side::From, &zone, &zone));
        let since = since
            .transpose()
            .map_err(|problem| Usage(format!("--since: {problem}")))?;
        let request = ReadAudit {
            since: since.unwrap_or(Millis::MIN),
            limit: self.limit as usize,
        };
        let page = context.perform(request).await?;
        if page.has_more {
            terminal::remark("There are earlier entries too: raise --limit.");
        }
        context.report(&page, |page| {
            // A terminal ends with the newest.
            let entries = Vec::from_iter(page.entries.iter().rev());
            terminal::table(
                &entries,
                &[
                    "time", "who", "via", "action", "subject", "outcome", "detail",
                ],
            )
        })
    }
}
