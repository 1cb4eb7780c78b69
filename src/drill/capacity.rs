//! Forecasts an outage from a small storm that is run here and now.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::storm::fill;
use super::tracker::Buffer;
use super::{Progress, Target, duration, rounded};
use crate::fix::{LaneId, Millis};
use crate::ops::compact::Compact;
use crate::ops::lanes::{Drain, Pause};

const SAMPLE_DEVICES: u32 = 1000;
const SAMPLE_FIXES_EACH: u32 = 2000;
const FIXES_PER_PACKET: f64 = 25.0;

#[derive(Clone, clap::Args)]
pub(crate) struct CapacityPlan {
    /// Devices in the fleet, all of which go silent
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    devices: u32,
    /// How long they are silent
    #[arg(long, value_parser = duration, value_name = "TIME")]
    outage: Duration,
    /// Between a device's fixes
    #[arg(long, default_value = "3500ms", value_parser = duration, value_name = "TIME")]
    interval: Duration,
    /// The network's round trip, between one packet of 25 fixes and the next
    #[arg(long, default_value = "500ms", value_parser = duration, value_name = "TIME")]
    round_trip: Duration,
}

pub(crate) async fn capacity(
    target: &Target,
    plan: &CapacityPlan,
    progress: Progress<'_>,
) -> Result<Value> {
    ensure!(
        (Duration::from_millis(100)..=Duration::from_secs(24 * 3600)).contains(&plan.interval),
        "--interval is between 100ms and 24h"
    );
    let mut admin = target.admin().await?;
    let hour_ago = Millis::now() - Duration::from_secs(3600);
    let sample = |fixes: u32| Buffer::of(plan.interval * fixes, hour_ago, plan.interval);
    let pause = |paused: bool| Pause {
        lane: LaneId::Backfill,
        paused,
    };

    progress("measuring the lane", 0, 0);
    admin.perform(pause(true)).await?;
    fill(target, "96", SAMPLE_DEVICES, sample(100)).await?;
    let lane = admin.status().await?.lanes.backfill;
    admin.perform(pause(false)).await?;
    admin.perform(Drain { lane: None }).await?;

    progress("measuring a storm", 0, 0);
    let started = Instant::now();
    fill(target, "97", SAMPLE_DEVICES, sample(SAMPLE_FIXES_EACH)).await?;
    admin.perform(Drain { lane: None }).await?;
    let rate = f64::from(SAMPLE_DEVICES * SAMPLE_FIXES_EACH) / started.elapsed().as_secs_f64();
    progress("measuring the store", 0, 0);
    let store = admin.perform(Compact).await?;

    let lane_bytes = lane.bytes as f64 / lane.depth as f64;
    let store_bytes = store.bytes as f64 / store.fixes as f64;
    let each = plan.outage.div_duration_f64(plan.interval);
    let live_rate = f64::from(plan.devices) / plan.interval.as_secs_f64();
    let fixes = each * f64::from(plan.devices);
    // The fleet goes on making fixes while it catches up.
    let by_server = (rate > live_rate).then(|| fixes / (rate - live_rate));
    let by_network = each / FIXES_PER_PACKET * plan.round_trip.as_secs_f64();
    Ok(json!({
        "measured": {"fixes_per_second": rate as u64, "lane_bytes_per_fix": rounded(lane_bytes), "store_bytes_per_fix": rounded(store_bytes)},
        "fixes": fixes as u64,
        "catch_up_seconds": by_server.map(|seconds| seconds.max(by_network).ceil() as u64),
        "limited_by": if by_server.is_none_or(|seconds| seconds >= by_network) { "server" } else { "network" },
        "store_bytes": (fixes * store_bytes) as u64,
        "lane_bytes_at_worst": (fixes * lane_bytes) as u64,
        "disk_bytes": (fixes * (store_bytes + lane_bytes)) as u64,
        "ordinary_day_bytes": (live_rate * 86_400.0 * store_bytes) as u64,
    }))
}
