//! How a device's messages have fared since the start. It is not stored.

use std::net::SocketAddr;

use jiff::tz::TimeZone;
use serde::Serialize;
use utoipa::ToSchema;

use super::device_clock::STEADY_WITHIN;
use super::{Cause, Device, Present, Trouble};
use crate::fix::{Fault, Millis, Point, Source};
use crate::protocol::DeviceMemory;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum MessageKind {
    Position,
    NoLock,
    Unsupported,
    Unreadable,
    /// A login, a heartbeat or the like.
    Other,
}

/// How often a device has had one kind of trouble.
#[derive(Clone)]
pub(super) struct Tally {
    /// As it was the last time.
    pub trouble: Trouble,
    pub count: u64,
    pub first: Millis,
    pub last: Millis,
    /// Nothing since has shown that it is over.
    pub is_current: bool,
}

#[derive(Default)]
pub(super) struct Reception {
    pub source: Option<Source>,
    pub address: Option<SocketAddr>,
    pub last_message: Option<MessageKind>,
    /// How far its last position was ahead of the present when it came.
    pub lead_ms: Option<i64>,
    /// That differs from the one before, as it does while a buffer is sent.
    pub is_lead_changing: bool,
    /// At most one for each cause, the latest last.
    pub tallies: Vec<Tally>,
    pub memory: DeviceMemory,
}

impl Reception {
    pub(super) fn note_message(&mut self, kind: MessageKind) {
        self.last_message = Some(kind);
        for tally in &mut self.tallies {
            tally.is_current &= kind != MessageKind::Position && !tally.trouble.cause.keeps_out();
        }
    }

    /// `newest` is the time of the newest position, unless that came without one.
    pub(super) fn note_positions(&mut self, newest: Option<Millis>, present: Present) {
        self.note_message(MessageKind::Position);
        let lead_ms = newest.map(|time| time.get() - present.agreed.get());
        let change_ms = lead_ms
            .zip(self.lead_ms)
            .map(|(now, before)| now.abs_diff(before));
        self.is_lead_changing = change_ms > Some(STEADY_WITHIN.as_millis() as u64);
        self.lead_ms = lead_ms;
    }

    /// For a packet in which no fix is both valid and sound.
    pub(super) fn note_failed_fix(&mut self, point: &Point, present: Present) {
        let now = present.receipt.at;
        let (kind, trouble) = match Fault::of(point, present.receipt) {
            // It stands for an alarm or the ignition, and says nothing of the receiver.
            _ if *point == Point::without_position(now) => {
                return self.note_message(MessageKind::Other);
            }
            Some(fault @ Fault::BadCoordinates) => {
                let trouble = Trouble::such_as(Cause::UnreadableMessage, &fault.to_string());
                (MessageKind::Unreadable, trouble)
            }
            Some(_) if point.valid => {
                let explanation = format!(
                    "Its clock is wrong: it gives the date as {}, so its fixes are set aside. No \
                     offset reaches that far; update or reset the tracker.",
                    point.time.date_in(&TimeZone::UTC)
                );
                let trouble = Trouble::explained(Cause::WrongClock, explanation);
                (MessageKind::Unreadable, trouble)
            }
            _ => (MessageKind::NoLock, Trouble::new(Cause::NoLock)),
        };
        self.note_message(kind);
        self.note_trouble(trouble, 1, now);
    }

    pub(super) fn note_trouble(&mut self, trouble: Trouble, count: u64, now: Millis) {
        let is_same = |tally: &Tally| tally.trouble.cause == trouble.cause;
        let known = self.tallies.iter().position(is_same);
        let earlier = known.map(|at| self.tallies.remove(at));
        self.tallies.reserve_exact(1);
        self.tallies.push(Tally {
            trouble,
            count: count + earlier.as_ref().map_or(0, |earlier| earlier.count),
            first: earlier.map_or(now, |earlier| earlier.first),
            last: now,
            is_current: true,
        });
    }
}

impl Device {
    /// For one that has been let in.
    pub(crate) fn note_origin(&self, source: Source, address: SocketAddr) {
        let reception = &mut self.activity.lock().reception;
        reception.source = Some(source);
        reception.address = Some(address);
    }

    pub(crate) fn note_trouble(&self, trouble: Trouble, count: u64, now: Millis) {
        let reception = &mut self.activity.lock().reception;
        reception.note_trouble(trouble, count, now);
    }

    /// For an attempt in its name that failed. It does not replace an address that is surely its own.
    pub(crate) fn note_attempt_from(&self, address: SocketAddr) {
        let reception = &mut self.activity.lock().reception;
        if reception.source.is_none() {
            reception.address = Some(address);
        }
    }

    pub(crate) fn memory(&self) -> DeviceMemory {
        let activity = self.activity.lock();
        let mut memory = activity.reception.memory.clone();
        memory.has_history = activity.sighting.marker.is_some();
        memory
    }

    pub(crate) fn remember(&self, memory: DeviceMemory) {
        self.activity.lock().reception.memory = memory;
    }
}
