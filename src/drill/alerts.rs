//! The storm's part with zones and rules: live alerts must stay quick, and the backlog's must all come.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::ledger::Account;
use super::probes::{self, Probes};
use super::vehicle::{Vehicle, in_town};
use super::webhook::{CHANNEL, Webhook};
use super::{Findings, Target, duration, percentiles, rounded, rules};
use crate::client::{self, Client};
use crate::events::EventId;
use crate::fix::TimeRange;
use crate::health::Status;
use crate::shape::Outline;

/// The zones lie up to this far from the town's centre, and the fleet drives in the middle of them.
const REGION_M: f64 = 20_000.0;
/// The devices whose alerts are held against their events.
const AUDITED_DEVICES: u32 = 50;
/// An alert that is this far past its limit is waited for no longer.
const PATIENCE: Duration = Duration::from_secs(60);
const POLL_EVERY: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, clap::Args)]
pub(crate) struct AlertPlan {
    /// Also watch this many zones with five rules, and send the alerts to a webhook of the drill's own
    #[arg(long, value_name = "COUNT", conflicts_with = "on_running_server", value_parser = clap::value_parser!(u32).range(1..=50_000))]
    pub zones: Option<u32>,
    /// Fail if the 99th percentile of live alerts in the storm is longer
    #[arg(long, default_value = "1s", value_parser = duration, value_name = "TIME")]
    max_alert: Duration,
    /// Fail if the backlog's events take longer after the storm's end
    #[arg(long, default_value = "60s", value_parser = duration, value_name = "TIME")]
    max_event_lag: Duration,
}

/// Circles and polygons by turns, each 60 to 200 m across.
fn scattered_zone(number: u32) -> (String, Outline) {
    const CORNERS: u32 = 12;
    let mut random = fastrand::Rng::with_seed(number.into());
    let [north_m, east_m] = [(); 2].map(|()| (2.0 * random.f64() - 1.0) * REGION_M);
    let radius_m = 30.0 + 70.0 * random.f64();
    let corner = |corner: u32| {
        let (sin, cos) = (std::f64::consts::TAU * f64::from(corner) / f64::from(CORNERS)).sin_cos();
        let reach_m = radius_m * (0.6 + 0.4 * random.f64());
        in_town(north_m + reach_m * sin, east_m + reach_m * cos)
    };
    let outline = match number % 2 {
        0 => Outline::Polygons(vec![vec![(0..CORNERS).map(corner).collect()]]),
        _ => Outline::Circle {
            centre: in_town(north_m, east_m),
            radius_m,
        },
    };
    (format!("Zone {number}"), outline)
}

pub(super) struct Alerts<'a> {
    plan: AlertPlan,
    webhook: &'a Webhook,
    probes: Probes,
}

impl<'a> Alerts<'a> {
    pub(super) async fn begin(
        target: &Target,
        plan: AlertPlan,
        webhook: &'a Webhook,
        prefix: &str,
        fleet_size: u32,
    ) -> Result<Self> {
        let zones = (1..plan.zones.unwrap_or(0))
            .map(scattered_zone)
            .chain([probes::zone()]);
        let all_rules = [
            json!({"on": "sos"}),
            json!({"on": "zone_entered"}),
            json!({"on": "zone_left"}),
            json!({"on": "speeding", "over": 68, "for_seconds": 5}),
            json!({"on": "sensor", "sensor": "supply_mv", "under": 12_510, "for_seconds": 5}),
        ];
        let told = all_rules.map(|mut rule| {
            rule["name"] = rule["on"].clone();
            rule["notify"] = json!([CHANNEL]);
            rule
        });
        rules::add(target, zones, told).await?;
        Ok(Self {
            plan,
            webhook,
            probes: Probes::start(target.address("teltonika")?, prefix, fleet_size),
        })
    }

    pub(super) async fn until_all_are_judged(&self, admin: &mut Client) -> Result<()> {
        let deadline = Instant::now() + self.plan.max_event_lag + PATIENCE;
        let status = until(admin, deadline, is_judged).await?;
        ensure!(
            is_judged(&status),
            "the fleet's first fixes were not judged within --max-event-lag"
        );
        Ok(())
    }

    /// Call it as the storm ends, with the fleet still live. Also returns the probes' accounts.
    pub(super) async fn finish(
        self,
        admin: &mut Client,
        storm: TimeRange,
        prefix: &str,
        silent: u32,
    ) -> Result<(Findings, Vec<(String, Account)>)> {
        let began = Instant::now();
        let deadline = began + self.plan.max_event_lag + PATIENCE;
        until_all_are_delivered(admin, deadline).await?;
        let lag = began.elapsed();
        // The time of catching up is part of the storm for alerts.
        let during = TimeRange {
            to: storm.to + lag,
            ..storm
        };
        let sent = self.probes.stop().await?;
        let deadline = Instant::now() + self.plan.max_alert + PATIENCE;
        let (delays, missing) = loop {
            let (delays, missing) = probes::delays(&sent, &self.webhook.inbox.lock(), during)?;
            if missing == 0 || Instant::now() > deadline {
                break (delays, missing);
            }
            sleep(POLL_EVERY).await;
        };
        let p99 = Duration::from_micros(delays.value_at_quantile(0.99));

        let mut audited = 0;
        let mut wrong = 0;
        for number in 0..silent.min(AUDITED_DEVICES) {
            let device = Vehicle::new(prefix, number).id;
            let listed = listed_ids(admin, &device).await?;
            let inbox = self.webhook.inbox.lock();
            let told = inbox
                .alerts
                .iter()
                .filter(|(_, alert)| alert.device == device);
            audited += listed.len();
            wrong += listed
                .symmetric_difference(&told.map(|(id, _)| *id).collect())
                .count();
        }

        let inbox = self.webhook.inbox.lock();
        let figures = json!({
            "zones": self.plan.zones,
            "delivered": inbox.alerts.len() + inbox.retractions,
            "retracted": inbox.retractions,
            "live": percentiles(&delays),
            "backlog": {"complete_after_seconds": rounded(lag.as_secs_f64()), "audited": audited, "wrong": wrong},
        });
        let checks = vec![
            (
                p99 < self.plan.max_alert,
                format!("the 99th percentile of live alerts was {p99:.2?}"),
            ),
            (
                missing == 0,
                format!("{missing} live alerts are missing or too many"),
            ),
            (
                lag < self.plan.max_event_lag,
                format!("the backlog's events took {lag:.0?} after the storm"),
            ),
            (
                wrong == 0,
                format!("{wrong} of the backlog's events were not told, or were not retracted"),
            ),
        ];
        let accounts = sent.into_iter().map(|probe| (probe.device, probe.account));
        let findings = Findings {
            name: "alerts",
            figures,
            checks,
        };
        Ok((findings, accounts.collect()))
    }
}

/// Returns the first status that `is_so`, or the one at the deadline.
async fn until(
    admin: &mut Client,
    deadline: Instant,
    is_so: impl Fn(&Status) -> bool,
) -> Result<Status> {
    loop {
        sleep(POLL_EVERY).await;
        let status = admin.status().await?;
        if is_so(&status) || Instant::now() > deadline {
            return Ok(status);
        }
    }
}

fn is_judged(Status { events, .. }: &Status) -> bool {
    const LIVE_FIXES: u64 = 5000;
    events.devices_waiting == 0 && events.fixes_waiting < LIVE_FIXES
}

/// Waits for what is pending now. Live events keep coming, so nothing is ever quite empty.
async fn until_all_are_delivered(admin: &mut Client, deadline: Instant) -> Result<()> {
    const NOTICES_PER_MESSAGE: u64 = 100;
    until(admin, deadline, is_judged).await?;
    let fits_a_message = |status: &Status| status.notify[CHANNEL].waiting < NOTICES_PER_MESSAGE;
    let mut status = until(admin, deadline, fits_a_message).await?;
    // The message that is on its way, and the one that takes the rest. The probes keep them coming.
    for _ in 0..2 {
        let delivered = status.notify[CHANNEL].last_delivered;
        let has_more = |status: &Status| status.notify[CHANNEL].last_delivered > delivered;
        status = until(admin, deadline, has_more).await?;
    }
    Ok(())
}

async fn listed_ids(admin: &mut Client, device: &str) -> Result<BTreeSet<EventId>> {
    let target = client::target(
        "/api/v1/events",
        &[("device", Some(device)), ("from", Some("31d"))],
    );
    let listed = admin.json(&target).await?;
    let events = listed["events"].as_array().into_iter().flatten();
    events
        .map(|event| Ok(serde_json::from_value(event["id"].clone())?))
        .collect()
}
