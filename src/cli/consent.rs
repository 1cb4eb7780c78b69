//! Asking before anything is removed.

use std::io::{self, IsTerminal};

use anyhow::{Result, ensure};
use serde::Serialize;

use super::{Context, Usage};
use crate::format::escape;
use crate::ops::Operation;

#[derive(clap::Args)]
pub(super) struct Consent {
    /// Only say what would be removed
    #[arg(long)]
    pub dry_run: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

#[derive(Serialize)]
struct Outcome<T> {
    #[serde(flatten)]
    answer: T,
    dry_run: bool,
}

impl Consent {
    /// Runs `operation` as a dry run, asks, and runs it for real. `describe` names what it removes.
    pub(super) async fn remove<O: Operation>(
        &self,
        context: &Context,
        operation: impl Fn(bool) -> O,
        describe: impl Fn(&O::Answer) -> String,
    ) -> Result<O::Answer> {
        let mut connection = context.connect().await?;
        if !self.dry_run && !self.yes {
            let planned = connection.perform("counting", operation(true)).await?;
            ask(&describe(&planned))?;
        }
        let answer = connection
            .perform("removing", operation(self.dry_run))
            .await?;
        let outcome = Outcome {
            answer,
            dry_run: self.dry_run,
        };
        let verb = if self.dry_run {
            "Would remove"
        } else {
            "Removed"
        };
        context.report(&outcome, |outcome| {
            format!("{verb} {}.", describe(&outcome.answer))
        })?;
        Ok(outcome.answer)
    }
}

fn ask(planned: &str) -> Result<()> {
    ensure!(
        io::stdin().is_terminal(),
        Usage(format!(
            "this would remove {planned}: give --yes to go ahead"
        ))
    );
    eprint!("Remove {}? [y/N] ", escape::for_a_terminal(planned));
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
    ensure!(
        matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"),
        "nothing was removed"
    );
    Ok(())
}
