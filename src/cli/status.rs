use std::io::{self, IsTerminal};
use std::time::Duration;

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use serde_json::{Value, json};

use super::terminal::{self, span};
use super::{Context, Explained};
use crate::health::{self, Alarm, LaneStatus};
use crate::ops::clock::TrustClock;

/// A disk that lasts ten years needs no forecast.
const FURTHEST_FORECAST_DAYS: u64 = 3650;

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
        let read = async || context.connect_to_server().await?.client.status().await;
        let status = read().await?;
        if self.watch {
            return watch(context, read).await;
        }
        context.report(&status, |status| {
            if self.check {
                alarms(status)
            } else {
                describe(status)
            }
        })?;
        ensure!(!self.check || status.alarms.is_empty(), Explained);
        Ok(())
    }
}

/// Once it is watching, a server that restarts is worth waiting for.
async fn watch(context: &Context, read: impl AsyncFn() -> Result<health::Status>) -> Result<()> {
    loop {
        match read().await {
            Ok(status) if context.json => terminal::write_json(format!("{}\n", json!(status)))?,
            Err(error) if context.json => terminal::remark(error),
            status => {
                terminal::write(if io::stdout().is_terminal() {
                    b"\x1b[H\x1b[J"
                } else {
                    b"\n"
                })?;
                terminal::say(status.as_ref().map_or_else(ToString::to_string, describe))?;
            }
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

fn alarms(status: &health::Status) -> String {
    let line = |alarm: &Alarm| {
        let Alarm {
            name,
            since,
            message,
            advice,
        } = alarm;
        format!("ALARM {name} since {since}: {message}. {advice}")
    };
    let lines: Vec<_> = status.alarms.iter().map(line).collect();
    if lines.is_empty() {
        "No alarms.".to_owned()
    } else {
        lines.join("\n")
    }
}

fn lane_row(name: &str, lane: &LaneStatus) -> Value {
    json!({
        "lane": name,
        "depth": lane.depth,
        "size": ByteSize(lane.bytes).to_string(),
        "age_s": lane.age_seconds,
        "in/s": lane.in_per_second,
        "out/s": lane.out_per_second,
        "writer": if lane.paused { "paused" } else { "running" },
    })
}

fn describe_events(status: &health::Status) -> String {
    let late = match status.events.devices_waiting {
        0 => "up to date".to_owned(),
        devices => format!("being worked out again for {devices} devices"),
    };
    let channel = |(name, channel): (&String, &health::ChannelStatus)| {
        let error = channel
            .error
            .as_ref()
            .map_or_else(String::new, |error| format!(" ({error})"));
        format!("; {} waiting for {name}{error}", channel.waiting)
    };
    late + &String::from_iter(status.notify.iter().map(channel))
}

/// A line for each destination, and for each depot.
fn describe_forwarding(status: &health::Status) -> String {
    let mut lines = String::new();
    for (name, destination) in &status.forward {
        let standing = match destination.behind_seconds {
            0 => "up to date".to_owned(),
            seconds => format!("{} behind", span(seconds)),
        };
        let error = destination.error.as_ref();
        let cause = error.map_or_else(String::new, |error| format!(" ({error})"));
        lines += &format!("\nForwarding    {name}: {standing}{cause}");
    }
    for (name, depot) in &status.depots {
        let state = super::depots::state_of(depot);
        let silence = span(status.now.since(depot.last_contact).as_secs());
        lines += &format!("\nDepot         {name}: {state}; last contact {silence} ago");
    }
    lines
}

fn describe(status: &health::Status) -> String {
    let health::Status {
        lanes,
        history,
        devices,
        store,
        cache,
        ..
    } = status;
    let lanes = [
        lane_row("live", &lanes.live),
        lane_row("backfill", &lanes.backfill),
    ];
    let catching_up = history.devices_catching_up;
    let history = match history.complete_in_seconds {
        Some(0) => "complete".to_owned(),
        Some(seconds) => format!(
            "complete in about {}; {catching_up} devices catching up",
            span(seconds)
        ),
        None => format!("arriving, with no forecast yet; {catching_up} devices catching up"),
    };
    let full_in = store
        .days_until_full
        .filter(|days| *days <= FURTHEST_FORECAST_DAYS)
        .map_or_else(String::new, |days| format!(", full in {days} days"));
    let backup = match status.backup.age_seconds {
        Some(age) => format!("{} old", span(age)),
        None => "none yet".to_owned(),
    };
    let listeners: Vec<_> = status
        .listen
        .iter()
        .map(|(name, address)| format!("{name} {address}"))
        .collect();
    [
        terminal::table(
            &lanes,
            &["lane", "depth", "size", "age_s", "in/s", "out/s", "writer"],
        ),
        String::new(),
        format!("History       {history}"),
        format!(
            "Devices       {} online of {}; {} await approval",
            devices.online, devices.total, devices.held
        ),
        format!(
            "Store         {} fixes, {} in {} segments; {} free{full_in}",
            store.fixes,
            ByteSize(store.bytes),
            store.segments,
            ByteSize(store.free_bytes)
        ),
        format!("Events        {}", describe_events(status)) + &describe_forwarding(status),
        format!("Last backup   {backup}"),
        format!("Dead letters  {}", status.dead_letters.count),
        format!(
            "Cache         {} hits, {} loads, {} stale; breaker {}",
            cache.hits, cache.loads, cache.stale_served, cache.breaker
        ),
        format!("Listening     {}", listeners.join(", ")),
        String::new(),
        alarms(status),
    ]
    .join("\n")
}

pub(super) async fn trust_clock(context: &Context) -> Result<()> {
    context.report(&context.perform(TrustClock).await?, |clock| {
        format!("The clock, at {}, is trusted.", clock.now)
    })
}
