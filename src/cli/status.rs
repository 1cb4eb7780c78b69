use std::io::{self, IsTerminal};
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::terminal::{self, items, plain, size, span};
use super::{Context, Explained};
use crate::node::Operation;

#[derive(clap::Args)]
pub(super) struct Status {
    /// Show it again every second
    #[arg(long, conflicts_with = "check")]
    watch: bool,
    /// Exit 1 while any alarm is raised
    #[arg(long)]
    check: bool,
}

impl Status {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let read = async || context.connect_to_server().await?.client.json("/api/v1/status").await;
        let status = read().await?;
        if self.watch {
            return watch(context, read).await;
        }
        context.report(&status, |status| if self.check { alarms(status) } else { describe(status) })?;
        ensure!(!self.check || items(&status["alarms"]).is_empty(), Explained);
        Ok(())
    }
}

/// Once it is watching, a server that restarts is worth waiting for.
async fn watch(context: &Context, read: impl AsyncFn() -> Result<Value>) -> Result<()> {
    loop {
        match read().await {
            Ok(status) if context.json => terminal::write_json(format!("{status}\n"))?,
            Err(error) if context.json => terminal::remark(error),
            status => {
                terminal::write(if io::stdout().is_terminal() { b"\x1b[H\x1b[J" } else { b"\n" })?;
                terminal::say(status.as_ref().map_or_else(ToString::to_string, describe))?;
            }
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

fn alarms(status: &Value) -> String {
    let line = |alarm: &Value| {
        format!("ALARM {} since {}: {}", plain(&alarm["name"]), plain(&alarm["since"]), plain(&alarm["message"]))
    };
    let lines: Vec<_> = items(&status["alarms"]).iter().map(line).collect();
    if lines.is_empty() { "No alarms.".to_owned() } else { lines.join("\n") }
}

fn describe(status: &Value) -> String {
    let lane = |name: &str| {
        let lane = &status["lanes"][name];
        json!({
            "lane": name, "depth": lane["depth"], "size": size(&lane["bytes"]).to_string(), "age_s": lane["age_seconds"],
            "in/s": lane["in_per_second"], "out/s": lane["out_per_second"], "writer": if lane["paused"] == true { "paused" } else { "running" },
        })
    };
    let lanes = terminal::table(
        &[lane("live"), lane("backfill")],
        &["lane", "depth", "size", "age_s", "in/s", "out/s", "writer"],
    );
    let (history, devices, store, cache) = (&status["history"], &status["devices"], &status["store"], &status["cache"]);
    let history = match history["complete_in_seconds"].as_u64() {
        Some(0) => "complete".to_owned(),
        Some(_) => format!(
            "complete in about {}; {} devices catching up",
            span(&history["complete_in_seconds"]),
            history["devices_catching_up"]
        ),
        None => format!("arriving, with no forecast yet; {} devices catching up", history["devices_catching_up"]),
    };
    let full_in = store["days_until_full"].as_u64().map_or_else(String::new, |days| format!(", full in {days} days"));
    let backup = match &status["backup"]["age_seconds"] {
        Value::Null => "none yet".to_owned(),
        age => format!("{} old", span(age)),
    };
    let listeners: Vec<_> = status["listen"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, address)| format!("{name} {}", plain(address)))
        .collect();
    [
        lanes,
        String::new(),
        format!("History       {history}"),
        format!(
            "Devices       {} online of {}; {} await approval",
            devices["online"], devices["total"], devices["held"]
        ),
        format!(
            "Store         {} fixes, {} in {} segments; {} free{full_in}",
            store["fixes"],
            size(&store["bytes"]),
            store["segments"],
            size(&store["free_bytes"])
        ),
        format!("Last backup   {backup}"),
        format!("Dead letters  {}", status["dead_letters"]["count"]),
        format!(
            "Cache         {} hits, {} loads, {} stale; breaker {}",
            cache["hits"],
            cache["loads"],
            cache["stale_served"],
            plain(&cache["breaker"])
        ),
        format!("Listening     {}", listeners.join(", ")),
        String::new(),
        alarms(status),
    ]
    .join("\n")
}

pub(super) async fn trust_clock(context: &Context) -> Result<()> {
    context.report(&context.perform(Operation::TrustClock).await?, |clock| {
        format!("The clock, at {}, is trusted.", plain(&clock["now"]))
    })
}
