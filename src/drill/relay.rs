//! Live devices that share a UDP socket, each under a channel number of its own.
//!
//! One task drives them all. A task and a timer for each would take as much of the processor as the
//! server does to answer them.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use tokio::net::UdpSocket;
use tokio::time::{Instant, timeout_at};

use super::ledger::Account;
use super::timetable::{LiveState, Timetable, Turn};
use super::tracker::GIVE_UP_AFTER;
use super::vehicle::Vehicle;
use crate::fix::Point;
use crate::protocol::teltonika;

pub(super) const DEVICES_PER_RELAY: usize = 256;
const RESEND_AFTER: Duration = Duration::from_secs(2);
const ACK_BYTES: usize = 7;

struct Channel {
    vehicle: Vehicle,
    timetable: Timetable,
    account: Account,
    packet: u8,
    unanswered: Option<Point>,
}

struct Relay {
    socket: UdpSocket,
    channels: Vec<Channel>,
    /// When each channel next acts, unless it has stopped. Outside `Channel`, these are quick to search.
    next_turns: Vec<Option<Instant>>,
    state: Arc<LiveState>,
}

/// Returns once the fleet is stopping and every fix has its ack.
pub(super) async fn drive(
    server: SocketAddr,
    devices: Vec<(Vehicle, Timetable)>,
    state: Arc<LiveState>,
) -> Result<Vec<(String, Account)>> {
    let socket = UdpSocket::bind((server.ip(), 0)).await?;
    socket.connect(server).await?;
    let next_turns = Vec::from_iter(devices.iter().map(|(_, timetable)| Some(timetable.due)));
    let channel = |(vehicle, timetable)| Channel {
        vehicle,
        timetable,
        account: Account::default(),
        packet: 0,
        unanswered: None,
    };
    let mut relay = Relay {
        socket,
        channels: devices.into_iter().map(channel).collect(),
        next_turns,
        state,
    };
    while let Some(next) = relay.next_turns.iter().flatten().min().copied() {
        _ = timeout_at(next, relay.socket.readable()).await;
        relay.receive_acks()?;
        relay.take_due_turns().await?;
    }
    let account = |channel: Channel| (channel.vehicle.id, channel.account);
    Ok(relay.channels.into_iter().map(account).collect())
}

impl Relay {
    fn receive_acks(&mut self) -> Result<()> {
        let mut ack = [0; ACK_BYTES];
        while self.socket.try_recv(&mut ack).is_ok() {
            let [_, _, _, number, _, packet, _] = ack;
            let number = usize::from(number);
            if let Some(channel) = self.channels.get_mut(number)
                && let Some(point) = channel.unanswered.take_if(|_| packet == channel.packet)
            {
                channel.account.add(point.time, point.lat, point.lon);
                channel.timetable.note_ack(&self.state)?;
                channel.packet = packet.wrapping_add(1);
                self.next_turns[number] = Some(channel.timetable.due);
            }
        }
        Ok(())
    }

    async fn take_due_turns(&mut self) -> Result<()> {
        let now = Instant::now();
        for number in 0..self.channels.len() {
            if self.next_turns[number].is_some_and(|turn| turn <= now) {
                self.next_turns[number] = self.take_turn(number, now).await?;
            }
        }
        Ok(())
    }

    /// Returns when its next one is.
    async fn take_turn(&mut self, number: usize, now: Instant) -> Result<Option<Instant>> {
        let channel = &mut self.channels[number];
        let id = &channel.vehicle.id;
        if channel.unanswered.is_some() {
            let has_patience = now < channel.timetable.due + GIVE_UP_AFTER;
            ensure!(has_patience, "tracker {id} gave up: no ack came");
            channel.account.resends += 1;
        } else {
            match channel.timetable.take_turn(&self.state) {
                Turn::Report => {}
                Turn::Skip => return Ok(Some(channel.timetable.due)),
                Turn::Stop => return Ok(None),
            }
        }
        let (point, sensors) = channel.vehicle.at(channel.timetable.time);
        let records = teltonika::encode_records(&[(point, sensors)]);
        let datagram = teltonika::encode_datagram(number as u16, channel.packet, id, &records);
        channel.unanswered = Some(point);
        // One that cannot be sent is sent again, like one that is lost.
        _ = self.socket.send(&datagram).await;
        Ok(Some(now + RESEND_AFTER))
    }
}
