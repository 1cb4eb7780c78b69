use anyhow::{Result, ensure};
use serde_json::Value;

use super::consent::Consent;
use super::{Context, Usage, terminal};
use crate::fix::time::Side;
use crate::fleet::Groups;
use crate::ops::letter_summary::{GroupBy, SummariseLetters};
use crate::ops::letters::{LetterFilter, ListLetters, PurgeLetters};
use crate::ops::replay::ReplayLetters;
use crate::web::params::bound;

/// A table is laid out this many rows at a time, so that no list is too long to show.
const ROWS_PER_TABLE: usize = 1000;

#[derive(clap::Args)]
pub(super) struct Filter {
    /// Only this letter
    #[arg(long)]
    id: Option<u64>,
    /// Only those with this reason, such as bad_coordinates
    #[arg(long)]
    reason: Option<String>,
    /// Only this device's, by id
    #[arg(long)]
    device: Option<String>,
    /// Only those received since a time, a date, or how long ago, such as 7d
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
}

#[derive(clap::Subcommand)]
pub(super) enum Dlq {
    /// Count them by group, this week against the week before
    Summary {
        #[arg(long, default_value = "reason")]
        by: GroupBy,
        #[command(flatten)]
        filter: Filter,
    },
    /// List them
    List(Filter),
    /// Show them with their fix or their raw bytes
    Show {
        /// The same as --id
        #[arg(value_name = "ID", conflicts_with = "id")]
        letter: Option<u64>,
        #[command(flatten)]
        filter: Filter,
    },
    /// Send them through ingest again; those that are still refused stay
    Replay(Filter),
    /// Delete them
    Purge {
        #[command(flatten)]
        filter: Filter,
        #[command(flatten)]
        consent: Consent,
    },
}

impl Filter {
    fn resolve(self, context: &Context) -> Result<LetterFilter> {
        let zone = context.config.zone();
        let since = self
            .since
            .map(|text| bound(&text, Side::From, &zone, &zone))
            .transpose()
            .map_err(|problem| Usage(format!("--since: {problem}")))?;
        Ok(LetterFilter {
            id: self.id,
            reason: self.reason,
            device: self.device,
            since,
        })
    }
}

impl Dlq {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Summary { by, filter } => {
                let summary = context
                    .perform(SummariseLetters {
                        filter: filter.resolve(context)?,
                        by,
                        reader: Groups::ALL,
                    })
                    .await?;
                context.report(&summary, |summary| {
                    terminal::table(
                        &summary.groups,
                        &[
                            "key",
                            "count",
                            "this_week",
                            "week_before",
                            "first_seen",
                            "last_seen",
                        ],
                    )
                })
            }
            Self::List(filter) => list(context, filter.resolve(context)?, false).await,
            Self::Show { letter, filter } => {
                list(
                    context,
                    Filter {
                        id: letter.or(filter.id),
                        ..filter
                    }
                    .resolve(context)?,
                    true,
                )
                .await
            }
            Self::Replay(filter) => {
                let outcome = context
                    .connect()
                    .await?
                    .perform(
                        "replaying",
                        ReplayLetters {
                            filter: filter.resolve(context)?,
                        },
                    )
                    .await?;
                context.report(&outcome, |outcome| {
                    format!(
                        "Replayed {}; {} are still refused, and stay.",
                        outcome.replayed, outcome.still_refused
                    )
                })
            }
            Self::Purge { filter, consent } => {
                let filter = filter.resolve(context)?;
                let purge = |dry_run| PurgeLetters {
                    filter: filter.clone(),
                    dry_run,
                };
                consent
                    .remove(context, purge, |found| {
                        format!("{} dead letters", found.dead_letters)
                    })
                    .await
                    .map(drop)
            }
        }
    }
}

async fn list(context: &Context, filter: LetterFilter, with_content: bool) -> Result<()> {
    let table = |rows: &[Value]| {
        terminal::say(terminal::table(
            rows,
            &["id", "received", "reason", "device", "protocol", "message"],
        ))
    };
    let only = filter.id.filter(|_| with_content);
    let mut rows = Vec::new();
    let mut count = 0;
    let show = |letter: Value| {
        count += 1;
        if only.is_some() || (with_content && !context.json) {
            context.report(&letter, |letter| terminal::figures(letter) + "\n")
        } else if context.json {
            terminal::write_json(format!("{}\n{letter}", if count == 1 { '[' } else { ',' }))
        } else {
            rows.push(letter);
            if rows.len() == ROWS_PER_TABLE {
                table(&std::mem::take(&mut rows))
            } else {
                Ok(())
            }
        }
    };
    context
        .connect()
        .await?
        .perform_listing(
            "reading",
            ListLetters {
                filter,
                with_content,
            },
            show,
        )
        .await?;
    if let Some(id) = only {
        ensure!(count == 1, "there is no dead letter {id}");
    } else if context.json {
        terminal::say(if count == 0 { "[]" } else { "\n]" })?;
    } else if count == 0 || !rows.is_empty() {
        table(&rows)?;
    }
    Ok(())
}
