//! A few live trackers whose events are known beforehand: by turns they enter a zone, and leave it with an SOS.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use hdrhistogram::Histogram;
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::ledger::Account;
use super::tracker::Tracker;
use super::vehicle::{Vehicle, in_town};
use super::webhook::Inbox;
use crate::fix::{Degrees, Millis, Tenths, TimeRange};
use crate::os::threads;
use crate::protocol::teltonika;
use crate::report::events::EventKind;
use crate::shape::{Location, Outline};

const PROBES: u32 = 40;
const INTERVAL: Duration = Duration::from_secs(1);
/// Far from the fleet and from the other zones.
const NORTH_M: f64 = 100_000.0;
const RADIUS_M: f64 = 15.0;
const OUTSIDE_M: f64 = 50.0;

pub(super) fn zone() -> (String, Outline) {
    let circle = Outline::Circle {
        centre: in_town(NORTH_M, 0.0),
        radius_m: RADIUS_M,
    };
    ("Probes".to_owned(), circle)
}

/// By one probe.
pub(super) struct Sent {
    pub device: String,
    pub account: Account,
    times: Vec<Millis>,
}

pub(super) struct Probes {
    stopping: Arc<AtomicBool>,
    sent: oneshot::Receiver<Result<Vec<Sent>>>,
}

impl Probes {
    /// Their ids follow those of the `fleet_size` other devices.
    pub(super) fn start(server: SocketAddr, prefix: &str, fleet_size: u32) -> Self {
        let tracker =
            |number| Tracker::teltonika(Vehicle::new(prefix, fleet_size + number), server);
        let trackers: Vec<_> = (0..PROBES).map(tracker).collect();
        let stopping = Arc::<AtomicBool>::default();
        let (done, sent) = oneshot::channel();
        let shared = stopping.clone();
        let run = async move {
            let numbered = (0..).zip(trackers);
            let probes = numbered.map(|(number, tracker)| probe(number, tracker, shared.clone()));
            JoinSet::from_iter(probes)
                .join_all()
                .await
                .into_iter()
                .collect()
        };
        threads::spawn("probes", move || {
            done.send(threads::block_on(run).map_err(Into::into).flatten())
                .is_ok()
        });
        Self { stopping, sent }
    }

    pub(super) async fn stop(self) -> Result<Vec<Sent>> {
        self.stopping.store(true, Ordering::Relaxed);
        self.sent.await?
    }
}

async fn probe(number: u32, mut tracker: Tracker, stopping: Arc<AtomicBool>) -> Result<Sent> {
    let mut times = Vec::new();
    let mut time = Millis::now() + INTERVAL * number / PROBES;
    while !stopping.load(Ordering::Relaxed) {
        sleep(time.since(Millis::now())).await;
        let is_inside = times.len() % 2 == 1;
        let Location { lat, lon } = in_town(NORTH_M, if is_inside { 0.0 } else { OUTSIDE_M });
        let (mut point, sensors) = tracker.vehicle.at(time);
        point.lat = Degrees::new(lat);
        point.lon = Degrees::new(lon);
        point.speed_kmh = Tenths::whole(30);
        let records = match is_inside {
            true => teltonika::encode_records(&[(point, sensors)]),
            false => teltonika::encode_panic((point, sensors)),
        };
        tracker.send_once(&records).await?;
        tracker.account.add(time, point.lat, point.lon);
        times.push(time);
        time = time + INTERVAL;
    }
    Ok(Sent {
        device: tracker.vehicle.id,
        account: tracker.account,
        times,
    })
}

/// For each fix that was made `during` some time, how long after that its alert came, in microseconds.
/// Also counts those whose alerts never came.
pub(super) fn delays(
    sent: &[Sent],
    inbox: &Inbox,
    during: TimeRange,
) -> Result<(Histogram<u64>, u64)> {
    let mut delays = Histogram::new(3)?;
    let timed = inbox
        .alerts
        .values()
        .filter(|alert| matches!(alert.kind, EventKind::Sos | EventKind::ZoneEntered));
    let times_of: HashMap<_, _> = sent
        .iter()
        .map(|probe| (&probe.device, &probe.times))
        .collect();
    for alert in timed {
        let mut own = times_of.get(&alert.device).copied().into_iter().flatten();
        let shown_by = own.find(|time| **time >= alert.time);
        if let Some(&made) = shown_by.filter(|made| during.contains(**made)) {
            delays.record(alert.received.since(made).as_micros() as u64)?;
        }
    }
    let fixes = sent
        .iter()
        .flat_map(|probe| &probe.times)
        .filter(|time| during.contains(**time));
    let missing = (fixes.count() as u64).abs_diff(delays.len());
    Ok((delays, missing))
}
