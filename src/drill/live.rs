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
use tokio::sync::{Semaphore, oneshot, watch};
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
    /// Each device adds a permit with its first ack.
    joined: Semaphore,
    /// While it is set, a device that has joined sends no more.
    is_waiting: watch::Sender<bool>,
}

impl LiveState {
    async fn until_none_wait(&self) {
        _ = self.is_waiting.subscribe().wait_for(|is_so| !is_so).await;
    }
}

pub(super) struct LiveFleet {
    state: Arc<LiveState>,
    devices: u32,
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
            joined: Semaphore::new(0),
            is_waiting: watch::Sender::new(false),
        });
        let devices = numbers.len() as u32;
        let vehicles: Vec<_> = numbers.map(|number| Vehicle::new(prefix, number)).collect();
        let fleet = state.clone();
        let (done, accounts) = oneshot::channel();
        let run = async move {
            let mut trackers = JoinSet::new();
            let mut relays = Vec::new();
            let mut on_udp = 0;
            let count = vehicles.len();
            // A stride that shares no factor with the count spreads each transport over the interval.
            let turn_of = |index: usize| index * 1_000_003 % count;
            let mut vehicles = Vec::from_iter(vehicles.into_iter().enumerate());
            // Those that send one after another then share a relay, which wakes once for their acks.
            vehicles.sort_by_key(|(index, _)| turn_of(*index));
            let start = Instant::now();
            for (index, vehicle) in vehicles {
                let link = match (index % 20, http) {
                    _ if index >= sockets => {
                        let channel = on_udp % DEVICES_PER_RELAY;
                        on_udp += 1;
                        if channel == 0 {
                            relays.push(Relay::open(teltonika).await?);
                        }
                        Link::TeltonikaUdp {
                            relay: relays[relays.len() - 1].clone(),
                            channel: channel as u8,
                            packet: 0,
                        }
                    }
                    (19, Some(server)) => Link::OsmAnd(server, None),
                    (place, _) => others
                        .link(place)
                        .unwrap_or(Link::Teltonika(teltonika, None)),
                };
                let first = start + interval.mul_f64(turn_of(index) as f64 / count as f64);
                trackers.spawn(drive(
                    Tracker::new(vehicle, link),
                    first,
                    interval,
                    fleet.clone(),
                ));
            }
            let mut accounts = Vec::new();
            while let Some(ended) = trackers.join_next().await {
                accounts.push(ended??);
            }
            Ok(accounts)
        };
        threads::spawn("live-fleet", move || {
            done.send(threads::block_on(run).map_err(Into::into).flatten())
                .is_ok()
        });
        Ok(Self {
            state,
            devices,
            accounts,
        })
    }

    /// Lets each device report at least once, and then keeps all quiet while `settle` runs.
    pub(super) async fn join_and_wait(
        &mut self,
        settle: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        self.state.is_waiting.send_replace(true);
        tokio::select! {
            joined = self.state.joined.acquire_many(self.devices) => drop(joined?),
            ended = &mut self.accounts => ended?.map(drop)?,
        }
        settle.await?;
        self.state.is_waiting.send_replace(false);
        Ok(())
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
    let mut has_joined = false;
    loop {
        sleep_until(due).await;
        if state.stopping.load(Ordering::Relaxed) {
            return Ok((tracker.vehicle.id, tracker.account));
        }
        tracker.report([time].into_iter()).await?;
        // From when the fix was made, so that a stall counts against every fix that it holds up.
        state.acks.lock().record(due.elapsed().as_micros() as u64)?;
        let mut intervals = 1;
        if !std::mem::replace(&mut has_joined, true) {
            state.joined.add_permits(1);
            Box::pin(state.until_none_wait()).await;
            intervals += due.elapsed().div_duration_f64(interval) as u32;
        }
        due += interval * intervals;
        time = time + interval * intervals;
    }
}
