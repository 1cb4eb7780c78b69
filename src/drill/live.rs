//! The part of the fleet that keeps reporting as usual, and times each ack.
//!
//! It has an event loop to itself, so that its timings are not those of the rest of the drill.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use hdrhistogram::Histogram;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use super::ledger::Account;
use super::link::{DEVICES_PER_RELAY, Link, OtherProtocols, Relay};
use super::tracker::Tracker;
use super::vehicle::Vehicle;
use super::{Target, percentiles};
use crate::fix::Millis;
use crate::os::threads;

struct LiveState {
    /// In microseconds.
    acks: Mutex<Histogram<u64>>,
    stopping: AtomicBool,
}

pub(super) struct LiveFleet {
    state: Arc<LiveState>,
    accounts: oneshot::Receiver<Result<Vec<(String, Account)>>>,
}

/// Raises the limit on open files as far as it goes, and returns how many sockets that allows.
pub(super) fn socket_budget() -> usize {
    (threads::raise_open_files().min(28_000) as usize)
        .saturating_sub(1000)
        .max(64)
}

impl LiveFleet {
    /// Of the first `sockets` devices, one in twenty is a phone, one in twenty speaks each other
    /// protocol, and the others Teltonika over TCP. The rest use Teltonika over UDP.
    pub(super) fn start(
        target: &Target,
        prefix: &str,
        numbers: Range<u32>,
        sockets: usize,
        interval: Duration,
    ) -> Result<Self> {
        let teltonika = target.address("teltonika")?;
        let others = OtherProtocols::of(target);
        let http = target.address("ingest").ok();
        let state = Arc::new(LiveState {
            acks: Histogram::new(3)?.into(),
            stopping: false.into(),
        });
        let vehicles: Vec<_> = numbers.map(|number| Vehicle::new(prefix, number)).collect();
        let fleet = state.clone();
        let (done, accounts) = oneshot::channel();
        let run = async move {
            let mut trackers = JoinSet::new();
            let mut relays = Vec::new();
            let count = vehicles.len();
            for (index, vehicle) in vehicles.into_iter().enumerate() {
                let link = match (index.checked_sub(sockets), index % 20, http) {
                    (Some(state), ..) => {
                        if state % DEVICES_PER_RELAY == 0 {
                            relays.push(Relay::open(teltonika).await?);
                        }
                        Link::TeltonikaUdp {
                            relay: relays[relays.len() - 1].clone(),
                            channel: (state % DEVICES_PER_RELAY) as u8,
                            packet: 0,
                        }
                    }
                    (_, 19, Some(server)) => Link::OsmAnd(server, None),
                    (_, place, _) => others
                        .link(place)
                        .unwrap_or(Link::Teltonika(teltonika, None)),
                };
                // A stride that shares no factor with the count spreads each transport over the interval.
                let first = Instant::now()
                    + interval.mul_f64((index * 1_000_003 % count) as f64 / count as f64);
                trackers.spawn(drive(
                    Tracker::new(vehicle, link),
                    first,
                    interval,
                    fleet.clone(),
                ));
            }
            trackers.join_all().await.into_iter().collect()
        };
        threads::spawn("live-fleet", move || {
            done.send(threads::block_on(run).map_err(Into::into).flatten())
                .is_ok()
        });
        Ok(Self { state, accounts })
    }

    /// The acks since this was last called.
    pub(super) fn take_acks(&self) -> Value {
        let mut acks = self.state.acks.lock();
        let figures = percentiles(&acks);
        acks.reset();
        figures
    }

    pub(super) async fn stop(self) -> Result<Vec<(String, Account)>> {
        self.state.stopping.store(true, Ordering::Relaxed);
        self.accounts.await?
    }
}

async fn drive(
    mut tracker: Tracker,
    mut due: Instant,
    interval: Duration,
    state: Arc<LiveState>,
) -> Result<(String, Account)> {
    let mut time = Millis::now() + due.saturating_duration_since(Instant::now());
    loop {
        sleep_until(due).await;
        if state.stopping.load(Ordering::Relaxed) {
            return Ok((tracker.vehicle.id, tracker.account));
        }
        tracker.report([time].into_iter()).await?;
        // From when the fix was made, so that a stall counts against every fix that it holds up.
        state.acks.lock().record(due.elapsed().as_micros() as u64)?;
        due += interval;
        time = time + interval;
    }
}
