use anyhow::Result;
use bytesize::ByteSize;
use jiff::civil::Date;

use super::consent::Consent;
use super::{Context, Usage, terminal};
use crate::ops::{erase, prune};
use crate::web::params::RangeParams;

#[derive(clap::Args)]
pub(super) struct Prune {
    /// The first UTC day to keep
    #[arg(long, value_name = "DATE", value_parser = first_day_to_keep)]
    before: Date,
    #[command(flatten)]
    consent: Consent,
}

fn first_day_to_keep(text: &str) -> Result<Date, &'static str> {
    text.parse().or(Err(
        "give a date, such as 2026-03-01; to keep a length of time, set store.keep",
    ))
}

impl Prune {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let before = self.before;
        let describe = |old: &prune::Removed| {
            format!(
                "{} fixes from before {before} ({} in {} segments)",
                old.fixes,
                ByteSize(old.bytes),
                old.segments
            )
        };
        self.consent
            .remove(
                context,
                |dry_run| prune::Prune { before, dry_run },
                describe,
            )
            .await
            .map(drop)
    }
}

#[derive(clap::Args)]
pub(super) struct Erase {
    /// By id or name; of a vehicle, what its trackers sent while they were in it
    #[arg(long)]
    device: String,
    #[command(flatten)]
    range: RangeParams,
    #[command(flatten)]
    consent: Consent,
}

impl Erase {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let zone = context.config.zone();
        let range = self
            .range
            .resolve(&zone, &zone, None)
            .map_err(|(name, problem)| Usage(format!("--{name}: {problem}")))?;
        let describe = |found: &erase::Erased| {
            let trackers = match found.trackers.is_empty() {
                true => String::new(),
                false => format!(", from the trackers {:?}", Vec::from_iter(&found.trackers)),
            };
            format!(
                "{} fixes and {} dead letters of {}{trackers}",
                found.fixes, found.dead_letters, found.device
            )
        };
        let erased = self
            .consent
            .remove(
                context,
                |dry_run| erase::Erase {
                    device: self.device.clone(),
                    range,
                    dry_run,
                },
                describe,
            )
            .await?;
        if !self.consent.dry_run {
            terminal::remark("Backups and exports made before now still hold them.");
        }
        let has_files = |folder| {
            context
                .config
                .data_dir
                .join(folder)
                .read_dir()
                .is_ok_and(|mut all| all.next().is_some())
        };
        if has_files("damaged") || erased.damaged_segments > 0 {
            terminal::remark(
                "So may the files in the data folder's `damaged` folder, which cannot be rewritten.",
            );
        }
        if has_files("unlisted") {
            terminal::remark(
                "So may those in its `unlisted` folder, which `trackyard verify` describes.",
            );
        }
        Ok(())
    }
}
