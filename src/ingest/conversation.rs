//! One connection's bytes, turned into a session's fixes and replies. It does no I/O.

use std::sync::Arc;

use super::troubles::{Peer, trouble_of};
use super::{Ingest, Refusal, count_chatter, count_protocol_errors, count_refusal};
use crate::fix::Millis;
use crate::fleet::{Cause, Trouble};
use crate::protocol::{
    BuffersWhen, Decoder, DeviceMemory, Flaw, OPENING_BYTES, Protocol, Resending, Session, Step,
};

/// Why a connection ends.
pub(super) enum End {
    /// Closing without an ack tells the device to keep its fixes.
    Refused,
    Closed,
    TimedOut,
    Flawed(Flaw),
}

impl From<std::io::Error> for End {
    fn from(_: std::io::Error) -> Self {
        Self::Closed
    }
}

/// What came of one read.
#[derive(Default)]
pub(super) struct Progress {
    pub consumed: usize,
    /// Some message was sound.
    pub is_heard: bool,
    /// It takes effect once the messages before it are answered.
    pub end: Option<End>,
    /// It stopped after a fix that has the time of its receipt, so that the next has a later one.
    pub may_have_more: bool,
    chatter: u64,
    /// The last, and how many there were.
    flaws: Option<(Flaw, u64)>,
}

pub(super) struct Conversation {
    pub ingest: Arc<Ingest>,
    pub protocol: &'static Protocol,
    pub session: Session,
    pub input: Vec<u8>,
    decoder: Box<dyn Decoder>,
    peer: Peer,
    /// Its first bytes, until it has named its device.
    opening: Vec<u8>,
    has_noted_failure: bool,
    /// The session's memory, as its device last had it.
    remembered: DeviceMemory,
}

impl Conversation {
    pub(super) fn new(
        ingest: Arc<Ingest>,
        protocol: &'static Protocol,
        decoder: Box<dyn Decoder>,
        peer: Peer,
    ) -> Self {
        Self {
            ingest,
            protocol,
            session: Session::default(),
            input: Vec::new(),
            decoder,
            peer,
            opening: Vec::new(),
            has_noted_failure: false,
            remembered: DeviceMemory::default(),
        }
    }

    pub(super) fn is_in_a_message(&self) -> bool {
        self.decoder.is_in_a_message(&self.input)
    }

    /// Decodes every whole message in the input, of which the last `fresh` bytes are new.
    pub(super) fn decode(&mut self, fresh: usize) -> Progress {
        if self.session.device.is_none() {
            let fresh = &self.input[self.input.len() - fresh..];
            let room = OPENING_BYTES - self.opening.len();
            self.opening.extend(fresh.iter().take(room));
        }
        self.session.now = self.session.memory.next_stamp(Millis::now());
        let mut progress = Progress::default();
        while progress.end.is_none() && !progress.may_have_more && self.take_step(&mut progress) {}
        self.input.drain(..progress.consumed);
        // A connection that is idle, or waiting for its turn to commit, holds no buffer.
        if self.input.is_empty() {
            self.input = Vec::new();
        }
        count_chatter(self.protocol, progress.chatter);
        // It would wait in vain for the rest of a message, while its sender waits for a reply.
        if self.is_unexplained() && self.ingest.note_if_wrong_port(self.peer, &self.opening) {
            self.has_noted_failure = true;
            progress.end = Some(End::Flawed(Flaw::Other("it speaks another protocol")));
        } else if let Some((flaw, count)) = progress.flaws {
            self.note_flaws(flaw, count);
        }
        progress
    }

    /// False if the input has run out.
    fn take_step(&mut self, progress: &mut Progress) -> bool {
        let kept = |session: &Session| session.parcel.batch.len() + session.parcel.unreadable.len();
        let kept_before = kept(&self.session);
        let replies_before = self.session.reply.len();
        let input = &self.input[progress.consumed..];
        match self.decoder.decode(input, &mut self.session) {
            Step::NeedMore => return false,
            Step::Passed(len) => progress.consumed += len,
            Step::Consumed(len) => {
                progress.consumed += len;
                progress.is_heard = true;
                progress.chatter += u64::from(kept(&self.session) == kept_before);
                let last = self.session.parcel.batch.fixes().points().last();
                if last.is_some_and(|point| point.time == self.session.now) {
                    self.session.memory.last_stamp = Some(self.session.now);
                    progress.may_have_more = true;
                }
            }
            Step::Corrupt(len, flaw) => {
                progress.consumed += len;
                let earlier = progress.flaws.map_or(0, |(_, count)| count);
                progress.flaws = Some((flaw, earlier + 1));
            }
            Step::Login {
                len,
                device,
                refusal,
            } => {
                progress.consumed += len;
                match self.log_in(device, refusal, progress.is_heard) {
                    Ok(()) => progress.is_heard = true,
                    Err(refusal) => {
                        self.session.reply.truncate(replies_before);
                        self.session.reply.extend(refusal);
                        self.has_noted_failure = true;
                        progress.end = Some(End::Refused);
                    }
                }
            }
            Step::Close(flaw) => progress.end = Some(End::Flawed(flaw)),
        }
        true
    }

    /// Fails with the reply. `was_heard` is about the device before it, on a gateway's connection.
    fn log_in(&mut self, id: String, refusal: Vec<u8>, was_heard: bool) -> Result<(), Vec<u8>> {
        let ingest = &self.ingest;
        let device = ingest
            .let_in(&id, self.protocol.source, self.peer, &self.opening)
            .map_err(|_| refusal)?;
        let no_room = match self.protocol.resending {
            // It buffers until its login is answered.
            Resending::Never(BuffersWhen::LoginIsUnanswered) => {
                ingest.room().refusal_for(device.is_held)
            }
            // Its listener closes for lack of room, but not for the strangers' lack of it.
            Resending::Never(BuffersWhen::ConnectionIsRefused) => {
                (device.is_held && ingest.held.is_full()).then_some(Refusal::HeldFull)
            }
            Resending::UntilAcked { .. } => None,
        };
        if let Some(no_room) = no_room {
            count_refusal("login_withheld");
            ingest.note_refusal(Some(&id), &no_room);
            return Err(Vec::new());
        }
        if was_heard && self.session.parcel.is_empty() {
            ingest.note_contact(&self.session);
        }
        self.save_memory();
        self.remembered = device.memory();
        self.session.memory = self.remembered.clone();
        self.session.now = self.session.memory.next_stamp(self.session.now);
        self.session.device = Some(id);
        self.opening = Vec::new();
        Ok(())
    }

    /// Call it once the session's fixes are on disk.
    pub(super) fn save_memory(&mut self) {
        if self.session.memory != self.remembered
            && let Some(device) = self.ingest.device_of(&self.session)
        {
            self.remembered = self.session.memory.clone();
            device.remember(self.remembered.clone());
        }
    }

    fn is_unexplained(&self) -> bool {
        self.session.device.is_none() && !self.has_noted_failure
    }

    fn note_flaws(&mut self, flaw: Flaw, count: u64) {
        count_protocol_errors(self.protocol, count);
        if let Some(id) = &self.session.device {
            return self
                .ingest
                .note_trouble(Some(id), trouble_of(flaw, true), count);
        }
        let claimed = self.session.claimed_device.as_deref();
        let trouble = trouble_of(flaw, claimed.is_some());
        self.ingest
            .note_trouble(claimed, trouble.clone(), count - 1);
        self.ingest
            .note_failure(self.peer, claimed, trouble, &self.opening);
        self.has_noted_failure = true;
    }

    /// Leaves in the session whatever the decoder had kept back.
    pub(super) fn finish(&mut self, end: &End) {
        self.session.now = Millis::now();
        self.decoder.finish(&mut self.session);
        match end {
            End::Flawed(flaw) if self.session.device.is_some() || self.is_unexplained() => {
                self.note_flaws(*flaw, 1);
            }
            End::Flawed(_) | End::TimedOut => count_protocol_errors(self.protocol, 1),
            End::Refused | End::Closed => {}
        }
        if self.is_unexplained() {
            let cause = match (self.opening.is_empty(), self.input.is_empty()) {
                (true, _) => Cause::NothingSent,
                (false, true) => Cause::NoId,
                (false, false) => Cause::UnknownProtocol,
            };
            let trouble = Trouble::new(cause);
            self.ingest
                .note_failure(self.peer, None, trouble, &self.opening);
        }
    }
}
