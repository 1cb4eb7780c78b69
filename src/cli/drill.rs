//! The commands that use the simulated fleet: `drill`, `capacity` and `demo`.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::serve::told_to_stop;
use super::terminal::{self, Progress, plain, size, span};
use super::{Context, Explained};
use crate::drill::{self, CapacityPlan, Outsiders, StampedePlan, StormPlan, Target};
use crate::node::folder;

#[derive(clap::Args)]
pub(super) struct Scratch {
    /// Where the temporary server keeps its data; choose the disk that you want measured
    #[arg(long, default_value = "/var/tmp", value_name = "DIR")]
    scratch: PathBuf,
}

impl Scratch {
    async fn start(&self, web_port: u16, settings: &str) -> Result<Target> {
        Target::temporary(&self.scratch, web_port, settings, folder::connect).await
    }
}

#[derive(clap::Args)]
pub(super) struct Where {
    /// Use the running server instead of a temporary one. The simulated devices and their fixes stay in it
    #[arg(long)]
    on_running_server: bool,
    #[command(flatten)]
    scratch: Scratch,
}

impl Where {
    /// `settings` are for a temporary one.
    async fn target(&self, context: &Context, settings: &str) -> Result<Target> {
        if self.on_running_server {
            Target::running(&context.config.data_dir, folder::connect).await
        } else {
            self.scratch.start(0, settings).await
        }
    }
}

#[derive(clap::Subcommand)]
pub(super) enum Drill {
    /// Part of a fleet uploads hours of buffered fixes at once, and the rest must not notice
    Storm {
        #[command(flatten)]
        plan: StormPlan,
        #[command(flatten)]
        place: Where,
    },
    /// Thousands of readers ask a cold server at once
    Stampede {
        #[command(flatten)]
        plan: StampedePlan,
        #[command(flatten)]
        place: Where,
    },
}

/// Dropping the work on a signal is what removes its temporary folder.
async fn unless_stopped<T>(work: impl AsyncFnOnce(drill::Progress<'_>) -> Result<T>) -> Result<T> {
    let bar = Progress::new();
    let last_phase = std::cell::Cell::new("");
    let progress = |phase, done, total| {
        if last_phase.replace(phase) != phase {
            bar.remark(format!("{phase}…"));
        }
        bar.show(phase, done, total);
    };
    tokio::select! {
        biased;
        () = told_to_stop() => bail!("stopped"),
        outcome = work(&progress) => outcome,
    }
}

impl Drill {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let report = unless_stopped(async |progress| match &self {
            Self::Storm { plan, place } => {
                let outsiders = Outsiders::start(plan, &place.scratch.scratch, folder::connect);
                let outsiders = outsiders.await?;
                let target = place.target(context, &outsiders.settings()).await?;
                drill::storm(&target, plan, &outsiders, progress).await
            }
            Self::Stampede { plan, place } => {
                drill::stampede(&mut place.target(context, "").await?, plan, progress).await
            }
        })
        .await?;
        let verdict = if report.passed {
            "PASSED".to_owned()
        } else {
            format!("FAILED: {}", report.failures.join("; "))
        };
        context.report(&json!(report), |_| {
            format!("{}\n\n{verdict}", terminal::figures(&report.figures))
        })?;
        ensure!(report.passed, Explained);
        Ok(())
    }
}

#[derive(clap::Args)]
pub(super) struct Capacity {
    #[command(flatten)]
    plan: CapacityPlan,
    #[command(flatten)]
    scratch: Scratch,
}

impl Capacity {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let forecast = unless_stopped(async |progress| {
            drill::capacity(&self.scratch.start(0, "").await?, &self.plan, progress).await
        })
        .await?;
        context.report(&forecast, describe_capacity)
    }
}

fn describe_capacity(forecast: &Value) -> String {
    let catch_up = match forecast["catch_up_seconds"].as_u64() {
        None => "never: the fleet makes fixes faster than this machine takes them".to_owned(),
        Some(seconds) => format!(
            "about {}, limited by the {}",
            span(seconds),
            plain(&forecast["limited_by"])
        ),
    };
    let [store, lane, day] = ["store_bytes", "lane_bytes_at_worst", "ordinary_day_bytes"]
        .map(|key| size(&forecast[key]));
    format!(
        "Measured     {} fixes a second\nBacklog      {} fixes\nCatch-up     {catch_up}\n\
         Disk         {store} for good, and up to {lane} in the backfill lane meanwhile\nEach day     {day}",
        forecast["measured"]["fixes_per_second"], forecast["fixes"]
    )
}

#[derive(clap::Args)]
pub(super) struct Demo {
    /// The map's port; 0 picks a free one
    #[arg(long, default_value_t = 0)]
    port: u16,
    #[command(flatten)]
    scratch: Scratch,
}

impl Demo {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let zone = crate::fix::time::zone_name(&context.config.zone());
        let map = &context.config.map;
        let shared = toml::to_string(
            &json!({"time_zone": zone, "map": {"tiles": map.file().map_or(Ok(map.tiles.clone().into()), std::path::absolute)?, "attribution": map.attribution}}),
        )?;
        let run = async {
            let target = self
                .scratch
                .start(self.port, &format!("{shared}{}", drill::DEMO_SETTINGS))
                .await?;
            let web = target.address("web")?;
            let data_dir = target.data_dir().display();
            let greeting = format!(
                "The map is at http://{web}\nThe trucks have been silent for two hours, and reconnect in 15 seconds. A driver presses SOS soon after.\nCommands work on it too, as in: trackyard --data-dir {data_dir} events --limit 10\nCtrl-C stops the demo and removes its data."
            );
            drill::demo(&target, || _ = terminal::say(greeting)).await
        };
        tokio::select! {
            biased;
            () = told_to_stop() => Ok(()),
            outcome = run => outcome,
        }
    }
}
