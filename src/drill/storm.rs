//! The reconnect storm: part of the fleet uploads hours of fixes at once while the rest stays live.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use super::alerts::{AlertPlan, Alerts};
use super::ledger::{self, Account};
use super::link::{Link, OtherProtocols};
use super::live::{LiveFleet, socket_budget};
use super::maps::{MapPlan, Maps};
use super::tracker::{Buffer, POISON_LETTERS, Tracker};
use super::vehicle::Vehicle;
use super::{Limits, Outsiders, Progress, Report, Target, duration, readiness, rounded};
use crate::client::Client;
use crate::fix::{LaneId, Millis, TimeRange};
use crate::health::Status;
use crate::ops::lanes::{Drain, Pause};
use crate::os::threads::{self, Priority};

const POLL_EVERY: Duration = Duration::from_millis(100);
/// Even when the whole fleet is silent, a few more devices stay live, to be timed.
const LEAST_LIVE_DEVICES: u32 = 100;
/// One silent device in this many sends poison, and another resends what was acknowledged.
const MISBEHAVING: u32 = 100;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Disruption {
    /// Pause the live writer during the storm
    PauseLive,
    /// Count one fix as acknowledged without sending it
    WithholdFix,
}

#[derive(Clone, clap::Args)]
pub(crate) struct StormPlan {
    /// Devices in the fleet
    #[arg(long, default_value_t = 3000, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    devices: u32,
    /// How many of them go silent [default: a tenth]
    #[arg(long)]
    silent: Option<u32>,
    /// How long they were silent
    #[arg(long, default_value = "2h", value_parser = duration, value_name = "TIME")]
    outage: Duration,
    /// Between a device's fixes
    #[arg(long, default_value = "3500ms", value_parser = duration, value_name = "TIME")]
    interval: Duration,
    /// How long to measure before the storm
    #[arg(long, default_value = "7s", value_parser = duration, value_name = "TIME")]
    calm: Duration,
    /// The network's round trip, between an ack and a device's next packet
    #[arg(long, default_value = "0s", value_parser = duration, value_name = "TIME")]
    round_trip: Duration,
    /// Fail if the 99th percentile of live acks in the storm is longer
    #[arg(long, default_value = "250ms", value_parser = duration, value_name = "TIME")]
    max_ack: Duration,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    pub(super) alerts: AlertPlan,
    #[command(flatten)]
    maps: MapPlan,
    /// Also forward to a head office, which is a second temporary server
    #[arg(long, conflicts_with = "on_running_server")]
    pub(super) head_office: bool,
    /// Break something on purpose, to see the drill fail
    #[arg(long)]
    fault: Option<Disruption>,
}

/// What the server's status showed while it was watched.
pub(super) struct Observed {
    pub live_age_seconds: f64,
    pub last: Status,
    backfill_depth: u64,
    /// Each forecast, with when it was made.
    forecasts: Vec<(Instant, Option<u64>)>,
}

impl Observed {
    pub(super) async fn begin(admin: &mut Client) -> Result<Self> {
        Ok(Self {
            live_age_seconds: 0.0,
            last: admin.status().await?,
            backfill_depth: 0,
            forecasts: Vec::new(),
        })
    }

    pub(super) async fn poll(&mut self, admin: &mut Client) -> Result<()> {
        sleep(POLL_EVERY).await;
        self.last = admin.status().await?;
        self.live_age_seconds = self.live_age_seconds.max(self.last.lanes.live.age_seconds);
        self.backfill_depth = self.backfill_depth.max(self.last.lanes.backfill.depth);
        self.forecasts
            .push((Instant::now(), self.last.history.complete_in_seconds));
        Ok(())
    }

    async fn watch(
        &mut self,
        admin: &mut Client,
        phase: &'static str,
        length: Duration,
        progress: Progress<'_>,
    ) -> Result<()> {
        let started = Instant::now();
        while started.elapsed() < length {
            self.poll(admin).await?;
            progress(phase, started.elapsed().as_secs(), length.as_secs());
        }
        Ok(())
    }
}

/// Runs `work` for each tracker, with at most `sockets` connected at a time.
pub(super) fn for_each<F>(
    trackers: Vec<Tracker>,
    sockets: usize,
    work: impl Fn(Tracker) -> F,
) -> JoinSet<Result<Tracker>>
where
    F: Future<Output = Result<Tracker>> + Send + 'static,
{
    let sockets = Arc::new(Semaphore::new(sockets));
    let task = |tracker| {
        let sockets = sockets.clone();
        let work = work(tracker);
        async move {
            let _socket = sockets.acquire().await?;
            let mut tracker = work.await?;
            tracker.hang_up();
            Ok(tracker)
        }
    };
    trackers.into_iter().map(task).collect()
}

async fn reconnect(
    mut tracker: Tracker,
    buffer: Buffer,
    uploaded: Arc<AtomicU64>,
) -> Result<Tracker> {
    let number = tracker.vehicle.number;
    tracker
        .upload(
            Buffer {
                newest_first: number % 2 == 1,
                ..buffer
            },
            &uploaded,
        )
        .await?;
    match number % MISBEHAVING {
        0 => tracker.send_poison(buffer.first).await?,
        1 => tracker.repeat(buffer.first).await?,
        _ => {}
    }
    Ok(tracker)
}

pub(crate) async fn storm(
    target: &Target,
    plan: &StormPlan,
    outsiders: &Outsiders,
    progress: Progress<'_>,
) -> Result<Report> {
    let silent = plan.silent.unwrap_or(plan.devices.div_ceil(10));
    ensure!(silent <= plan.devices, "--silent is more than --devices");
    ensure!(
        plan.interval >= Duration::from_secs(1) && plan.outage >= plan.interval,
        "--interval is at least 1s, and --outage at least --interval"
    );
    ensure!(
        plan.outage.as_secs() <= 30 * 24 * 3600,
        "--outage is at most 30 days"
    );
    // A prefix of its own keeps each run's fixes apart from any others in the store.
    let prefix = format!("99{:05}", fastrand::u32(..100_000));
    let mut admin = target.admin().await?;
    let mut seen = Observed::begin(&mut admin).await?;
    let server = target.address("teltonika")?;
    let live_devices = (plan.devices - silent).max(LEAST_LIVE_DEVICES);
    readiness::check_ingest(target, silent + live_devices).await?;
    let live_sockets = (live_devices as usize).min(socket_budget() * 3 / 5);
    let storm_sockets = socket_budget() - live_sockets;
    let buffer = Buffer {
        pace: plan.round_trip,
        ..Buffer::of(
            plan.outage,
            Millis::now() + plan.interval + plan.calm,
            plan.interval,
        )
    };

    let alerts = match &outsiders.webhook {
        Some(webhook) => {
            Some(Alerts::begin(target, plan.alerts, webhook, &prefix, silent + live_devices).await?)
        }
        None => None,
    };

    // Each silent device's last fix before the outage.
    let others = OtherProtocols::of(target);
    let silent_tracker = |number: u32| {
        // The first two of each hundred misbehave in Teltonika's way. The next speak the other protocols.
        let place = (number % MISBEHAVING).checked_sub(2);
        let link = place.and_then(|place| others.link(place as usize));
        let link = link.unwrap_or(Link::Teltonika(server, None));
        Tracker::new(Vehicle::new(&prefix, number), link)
    };
    let trackers = (0..silent).map(silent_tracker).collect();
    let before = async move |mut tracker: Tracker| {
        tracker
            .report([buffer.first - buffer.interval].into_iter())
            .await
            .map(|()| tracker)
    };
    let trackers = for_each(
        trackers,
        storm_sockets.min(512),
        move |tracker| async move { before(tracker).await },
    )
    .join_all()
    .await
    .into_iter()
    .collect::<Result<Vec<_>>>()?;

    let mut live = LiveFleet::start(
        target,
        &prefix,
        silent..silent + live_devices,
        live_sockets,
        plan.interval,
    )?;
    if let Some(alerts) = &alerts {
        // A storm meets a fleet that has been live for a while, whose first fixes are long since judged.
        progress("joining", 0, 0);
        live.join_and_wait(alerts.until_all_are_judged(&mut admin))
            .await?;
    }
    seen.watch(&mut admin, "connecting", plan.interval, progress)
        .await?;
    let mut maps = None;
    if plan.maps.maps.is_some() {
        progress("opening maps", 0, 0);
        let watched = silent..silent + live_devices;
        maps = Some(Maps::open(target, plan.maps, &prefix, watched, plan.interval).await?);
    }
    let calm = live.begin_period()?;
    seen.watch(&mut admin, "calm", plan.calm, progress).await?;
    let stormy = live.begin_period()?;
    let letters_before = seen.last.dead_letters.count;

    let pause_live = |paused: bool| Pause {
        lane: LaneId::Live,
        paused,
    };
    if plan.fault == Some(Disruption::PauseLive) {
        admin.perform(pause_live(true)).await?;
    }
    // The silent devices stand for other machines, so they must not take the processor from the live ones.
    threads::lower(Priority::Backfill);
    let started = Instant::now();
    let uploaded = Arc::new(AtomicU64::new(0));
    let total = u64::from(silent) * u64::from(buffer.fixes);
    let mut uploads = for_each(trackers, storm_sockets, |tracker| {
        reconnect(tracker, buffer, uploaded.clone())
    });
    let mut accounts = Vec::new();
    while !uploads.is_empty() || seen.last.lanes.backfill.depth > 0 {
        while let Some(done) = uploads.try_join_next() {
            accounts.push(done?.map(|tracker| (tracker.vehicle.id, tracker.account))?);
        }
        seen.poll(&mut admin).await?;
        progress("storm", uploaded.load(Ordering::Relaxed), total);
    }
    let took = started.elapsed();
    live.begin_period()?;
    let halfway = seen
        .forecasts
        .iter()
        .find(|(at, _)| *at >= started + took / 2)
        .map(|(at, forecast)| (*forecast, (started + took - *at).as_secs_f64()));
    let mut findings = Vec::new();
    if let Some(alerts) = alerts {
        progress("events", 0, 0);
        let storm = TimeRange {
            from: Millis::now() - took,
            to: Millis::now(),
        };
        let (found, probes) = alerts.finish(&mut admin, storm, &prefix, silent).await?;
        findings.push(found);
        accounts.extend(probes);
    }
    if let Some(maps) = maps {
        findings.push(maps.close().await?);
    }
    accounts.extend(live.stop().await?);
    let storm_acks = stormy.figures();
    seen.poll(&mut admin).await?;
    if plan.fault == Some(Disruption::PauseLive) {
        admin.perform(pause_live(false)).await?;
    } else if plan.fault == Some(Disruption::WithholdFix) {
        accounts[0].1 = Account {
            fixes: accounts[0].1.fixes + 1,
            ..accounts[0].1
        };
    }

    admin.perform(Drain { lane: None }).await?;
    if let Some(office) = &outsiders.head_office {
        let found = office.audit(&mut admin, &prefix, &accounts, progress);
        findings.push(found.await?);
    }
    let audit = ledger::compact_and_audit(target, &mut admin, &prefix, &accounts, progress).await?;
    seen.poll(&mut admin).await?;
    let letters = seen.last.dead_letters.count.saturating_sub(letters_before);
    let poison = u64::from(silent.div_ceil(MISBEHAVING)) * POISON_LETTERS;
    let p99_ms = storm_acks["p99_ms"].as_f64().unwrap_or(0.0);
    let peak_bytes = seen.last.process.peak_resident_bytes;
    let mut figures = json!({
        "devices": {"live": live_devices, "silent": silent, "protocols": 1 + others.len()},
        "storm": {
            "fixes": total, "seconds": rounded(took.as_secs_f64()), "fixes_per_second": (total as f64 / took.as_secs_f64()) as u64,
            "max_backfill_depth": seen.backfill_depth,
            "halfway_forecast_seconds": halfway.and_then(|(forecast, _)| forecast), "halfway_true_seconds": halfway.map(|(_, truth)| rounded(truth)),
        },
        "live": {"max_age_seconds": seen.live_age_seconds, "acks_calm": calm.figures(), "acks_storm": storm_acks},
        "fixes": audit,
        "dead_letters": {"expected": poison, "found": letters},
        "server": {"peak_resident_bytes": peak_bytes, "store_bytes": seen.last.store.bytes},
    });
    for part in &findings {
        figures[part.name] = part.figures.clone();
    }
    let checks = [
        (
            p99_ms < plan.max_ack.as_secs_f64() * 1e3,
            format!("the 99th percentile of live acks in the storm was {p99_ms} ms"),
        ),
        (
            letters >= poison,
            format!("{poison} poisoned messages made only {letters} dead letters"),
        ),
    ];
    Ok(Report::new(
        figures,
        audit
            .checks()
            .into_iter()
            .chain(checks)
            .chain(findings.into_iter().flat_map(|part| part.checks))
            .chain(plan.limits.checks(seen.live_age_seconds, peak_bytes)),
    ))
}

/// Has `devices` trackers each upload `buffer`.
pub(super) async fn fill(
    target: &Target,
    prefix: &str,
    devices: u32,
    buffer: Buffer,
) -> Result<()> {
    let server = target.address("teltonika")?;
    let trackers = (0..devices)
        .map(|number| Tracker::teltonika(Vehicle::new(prefix, number), server))
        .collect();
    let upload = |mut tracker: Tracker| async move {
        tracker
            .upload(buffer, &AtomicU64::new(0))
            .await
            .map(|()| tracker)
    };
    for_each(trackers, socket_budget(), upload)
        .join_all()
        .await
        .into_iter()
        .try_for_each(|done| done.map(drop))
}
