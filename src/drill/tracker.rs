//! A vehicle's tracker: one packet at a time, sent again until it is acknowledged.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::time::{Instant, sleep, timeout};

use super::ledger::Account;
use super::link::Link;
use super::vehicle::Vehicle;
use crate::fix::{Degrees, Millis};
use crate::protocol::teltonika;

const RECORDS_PER_PACKET: usize = 25;
const ACK_TIMEOUT: Duration = Duration::from_secs(30);
pub(super) const GIVE_UP_AFTER: Duration = Duration::from_secs(600);
/// The dead letters that [`Tracker::send_poison`] makes.
pub(super) const POISON_LETTERS: u64 = 2;

pub(super) struct Tracker {
    pub vehicle: Vehicle,
    pub link: Link,
    pub account: Account,
}

/// The fixes that a tracker made while it was silent.
#[derive(Clone, Copy)]
pub(super) struct Buffer {
    pub first: Millis,
    pub interval: Duration,
    pub fixes: u32,
    pub newest_first: bool,
    /// The network's round trip, between an ack and the next packet.
    pub pace: Duration,
}

impl Buffer {
    /// For an outage that ends at `end`.
    pub(super) fn of(outage: Duration, end: Millis, interval: Duration) -> Self {
        let fixes = outage.div_duration_f64(interval) as u32;
        Self {
            first: end - interval * fixes,
            interval,
            fixes,
            newest_first: false,
            pace: Duration::ZERO,
        }
    }
}

impl Tracker {
    pub(super) fn new(vehicle: Vehicle, link: Link) -> Self {
        Self {
            vehicle,
            link,
            account: Account::default(),
        }
    }

    pub(super) fn teltonika(vehicle: Vehicle, server: SocketAddr) -> Self {
        Self::new(vehicle, Link::Teltonika(server, None))
    }

    pub(super) fn hang_up(&mut self) {
        if let Link::Teltonika(_, connection) | Link::Simulated(_, _, connection) = &mut self.link {
            connection.take();
        }
    }

    /// Returns once the fixes for `times` are acknowledged.
    pub(super) async fn report(&mut self, times: impl Iterator<Item = Millis>) -> Result<()> {
        let fixes: Vec<_> = times
            .map(|time| self.vehicle.at(time))
            .map(|(point, sensors)| (self.link.fit(point), sensors))
            .collect();
        let started = Instant::now();
        loop {
            // A timeout becomes an error only at the end, since making one can cost a backtrace.
            let outcome = timeout(ACK_TIMEOUT, self.link.send(&self.vehicle.id, &fixes)).await;
            if matches!(outcome, Ok(Ok(()))) {
                break;
            }
            if started.elapsed() > GIVE_UP_AFTER {
                let failure = outcome.context("no ack came").flatten();
                return failure.context(format!("tracker {} gave up", self.vehicle.id));
            }
            self.account.resends += 1;
            sleep(Duration::from_millis(fastrand::u64(200..1500))).await;
        }
        fixes
            .iter()
            .for_each(|(point, _)| self.account.add(point.time, point.lat, point.lon));
        Ok(())
    }

    pub(super) async fn upload(&mut self, buffer: Buffer, uploaded: &AtomicU64) -> Result<()> {
        let time = |sent: u32| {
            buffer.first
                + buffer.interval
                    * if buffer.newest_first {
                        buffer.fixes - 1 - sent
                    } else {
                        sent
                    }
        };
        for first in (0..buffer.fixes).step_by(RECORDS_PER_PACKET) {
            let packet = first..buffer.fixes.min(first + RECORDS_PER_PACKET as u32);
            self.report(packet.clone().map(time)).await?;
            uploaded.fetch_add(packet.len() as u64, Ordering::Relaxed);
            if !buffer.pace.is_zero() {
                sleep(buffer.pace).await;
            }
        }
        Ok(())
    }

    /// A fix that is off the Earth, and a packet that is well framed but cut short.
    pub(super) async fn send_poison(&mut self, time: Millis) -> Result<()> {
        let (mut point, sensors) = self.vehicle.at(time);
        point.lat = Degrees::new(95.0);
        let records = teltonika::encode_records(&[(point, sensors)]);
        for packet in [&records[..], &records[..20]] {
            self.send_once(packet).await?;
        }
        Ok(())
    }

    /// They are kept out of its account.
    pub(super) async fn send_once(&mut self, records: &[u8]) -> Result<()> {
        timeout(
            ACK_TIMEOUT,
            self.link.send_records(&self.vehicle.id, records),
        )
        .await?
    }

    /// Sends a fix that was acknowledged already, as after a lost ack.
    pub(super) async fn repeat(&mut self, time: Millis) -> Result<()> {
        let account = self.account;
        self.report([time].into_iter()).await?;
        self.account = Account {
            resends: self.account.resends + 1,
            ..account
        };
        Ok(())
    }
}
