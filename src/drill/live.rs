//! The part of the fleet that keeps reporting as usual, and times each ack.
//!
//! It has an event loop to itself, so that its timings are not those of the rest of the drill.

use std::ops::Range;
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;
use tokio::sync::{Semaphore, oneshot};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use super::Target;
use super::ledger::Account;
use super::link::{Link, OtherProtocols};
use super::relay::{self, DEVICES_PER_RELAY};
use super::timetable::{LiveState, Period, Timetable, Turn};
use super::tracker::Tracker;
use super::vehicle::Vehicle;
use crate::os::threads;

type Accounts = Vec<(String, Account)>;

pub(super) struct LiveFleet {
    state: Arc<LiveState>,
    devices: u32,
    accounts: oneshot::Receiver<Result<Accounts>>,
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
            periods: Vec::new().into(),
            interval,
            stopped_at: OnceLock::new(),
            joined: Semaphore::new(0),
            is_waiting: false.into(),
        });
        let devices = numbers.len() as u32;
        let vehicles: Vec<_> = numbers.map(|number| Vehicle::new(prefix, number)).collect();
        let fleet = state.clone();
        let (done, accounts) = oneshot::channel();
        let run = async move {
            let mut trackers = JoinSet::new();
            let count = vehicles.len();
            // A stride that shares no factor with the count spreads each transport over the interval.
            let turn_of = |index: usize| index * 1_000_003 % count;
            let mut vehicles = Vec::from_iter(vehicles.into_iter().enumerate());
            // Those that send one after another then share a relay, which wakes once for their acks.
            vehicles.sort_by_key(|(index, _)| turn_of(*index));
            let start = Instant::now();
            let mut on_udp = Vec::new();
            for (index, vehicle) in vehicles {
                let first = start + interval.mul_f64(turn_of(index) as f64 / count as f64);
                let timetable = Timetable::beginning_at(first);
                if index >= sockets {
                    on_udp.push((vehicle, timetable));
                    continue;
                }
                let link = match (index % 20, http) {
                    (19, Some(server)) => Link::OsmAnd(server, None),
                    (place, _) => others
                        .link(place)
                        .unwrap_or(Link::Teltonika(teltonika, None)),
                };
                trackers.spawn(drive(Tracker::new(vehicle, link), timetable, fleet.clone()));
            }
            while !on_udp.is_empty() {
                let sharing = on_udp.split_off(on_udp.len().saturating_sub(DEVICES_PER_RELAY));
                trackers.spawn(relay::drive(teltonika, sharing, fleet.clone()));
            }
            let mut accounts = Vec::new();
            while let Some(ended) = trackers.join_next().await {
                accounts.extend(ended??);
            }
            Ok(accounts)
        };
        threads::spawn("live-fleet", move || {
            // Else it and the server's threads that it wakes can queue for one core while the others have room.
            threads::keep_to_one_core();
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
        self.state.is_waiting.store(true, Ordering::Relaxed);
        tokio::select! {
            joined = self.state.joined.acquire_many(self.devices) => drop(joined?),
            ended = &mut self.accounts => ended?.map(drop)?,
        }
        settle.await?;
        self.state.is_waiting.store(false, Ordering::Relaxed);
        Ok(())
    }

    /// It ends the one before.
    pub(super) fn begin_period(&self) -> Result<Arc<Period>> {
        let period = Arc::new(Period::beginning_now()?);
        self.state.periods.lock().push(period.clone());
        Ok(period)
    }

    pub(super) async fn stop(self) -> Result<Accounts> {
        self.state.stopped_at.get_or_init(Instant::now);
        self.accounts.await?
    }
}

async fn drive(
    mut tracker: Tracker,
    mut timetable: Timetable,
    state: Arc<LiveState>,
) -> Result<Accounts> {
    loop {
        sleep_until(timetable.due).await;
        match timetable.take_turn(&state) {
            Turn::Report => {
                tracker.report([timetable.time].into_iter()).await?;
                timetable.note_ack(&state)?;
            }
            Turn::Skip => {}
            Turn::Stop => return Ok(vec![(tracker.vehicle.id, tracker.account)]),
        }
    }
}
