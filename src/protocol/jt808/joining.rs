//! Joins a location or a batch that comes in several parts, each of which is acknowledged.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{
    BATCH, BATCH_HEADER_BYTES, FROM_BUFFER, Jt808, Message, PROTOCOL, read_body, read_location,
};
use crate::fix::{Millis, Unreadable};
use crate::protocol::bytes::ByteReader;
use crate::protocol::{Parts, Session};

const MAX_JOINED_BYTES: usize = 64 << 10;
const JOINED_WITHIN: Duration = Duration::from_secs(60);

pub(super) struct Joining {
    message_id: u16,
    parts: u16,
    began: Millis,
    bodies: BTreeMap<u16, Vec<u8>>,
    /// How much of a batch's body has been read.
    read_bytes: usize,
    /// As they came.
    frames: Vec<u8>,
}

impl Jt808 {
    pub(super) fn join(
        &mut self,
        message: &Message<'_>,
        part: (u16, u16),
        frame: &[u8],
        session: &mut Session,
    ) {
        let (number, parts) = part;
        let continues = |joining: &Joining| {
            let is_another = joining
                .bodies
                .get(&number)
                .is_some_and(|known| known != message.body);
            (joining.message_id, joining.parts) == (message.id, parts)
                && !is_another
                && session.now.since(joining.began) <= JOINED_WITHIN
                && joining.frames.len() + frame.len() <= MAX_JOINED_BYTES
        };
        if !self.joining.as_ref().is_some_and(continues) {
            self.give_up_joining(session);
        }
        let joining = self.joining.get_or_insert_with(|| Joining {
            message_id: message.id,
            parts,
            began: session.now,
            bodies: BTreeMap::new(),
            read_bytes: BATCH_HEADER_BYTES,
            frames: Vec::new(),
        });
        joining.bodies.insert(number, message.body.to_vec());
        joining.frames.extend(frame);
        if message.id == BATCH {
            joining.read_whole_locations(session);
        }
        if !joining.bodies.keys().copied().eq(1..=parts) {
            session.parts = Some(Parts::SoFar(joining.letter(session).into_unfinished()));
            return;
        }
        let mut body = joining.body_so_far();
        if message.id == BATCH && body.len() >= joining.read_bytes {
            body.drain(BATCH_HEADER_BYTES..joining.read_bytes);
        }
        read_body(message.id, &body, &joining.frames, session);
        session.parts = Some(Parts::Done);
        self.joining = None;
    }

    /// Its parts have been acknowledged, so they are kept.
    pub(super) fn give_up_joining(&mut self, session: &mut Session) {
        if let Some(joining) = self.joining.take() {
            let letter = joining.letter(session);
            session.parcel.unreadable.push(letter);
            session.parts = Some(Parts::Done);
        }
    }
}

impl Joining {
    fn letter(&self, session: &Session) -> Unreadable {
        let came = self.bodies.len();
        let message = format!("only {came} of a message's {} parts came", self.parts);
        let device = session.device.clone();
        Unreadable::packet(PROTOCOL.source, device, message, &self.frames)
    }

    /// Up to the first part that is missing.
    fn body_so_far(&self) -> Vec<u8> {
        let numbered = self.bodies.iter().zip(1..=self.parts);
        let in_order = numbered.take_while(|((number, _), expected)| **number == *expected);
        in_order.flat_map(|((_, body), _)| body).copied().collect()
    }

    /// So that a message which is never completed costs only the location that was cut.
    fn read_whole_locations(&mut self, session: &mut Session) {
        let body = self.body_so_far();
        let mut input = ByteReader(body.get(self.read_bytes..).unwrap_or_default());
        while let Some(len) = input.unsigned(2)
            && let Some(location) = input.bytes(len as usize)
            && read_location(location, Some(body[2] == FROM_BUFFER), session).is_some()
        {
            self.read_bytes += 2 + location.len();
        }
    }
}
