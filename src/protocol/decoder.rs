//! What a decoder is given, and what it gives back.

use crate::fix::{AttributeWriter, Fix, Millis, Parcel, Point, Source, Unreadable};

/// Each connection has its own, so it may remember what its protocol needs between messages.
pub(crate) trait Decoder: Send {
    /// Deals with the first message in `input`.
    fn decode(&mut self, input: &[u8], session: &mut Session) -> Step;
}

/// The settings that decoders go by.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Options {
    /// For firmware that was only ever tested against servers which do not check.
    pub ignore_wialon_checksums: bool,
}

/// What a decoder found at the start of its input.
#[derive(Debug, PartialEq)]
pub(crate) enum Step {
    NeedMore,
    /// This many bytes were dealt with. Any fixes and any reply are in the session.
    Consumed(usize),
    /// The session's reply may be sent only if the device is let in.
    Login {
        len: usize,
        device: String,
        refusal: &'static [u8],
    },
    /// This many bytes were skipped for their checksum or framing.
    Corrupt(usize),
    Close(&'static str),
}

/// What is the same in every protocol: who is speaking, and what has come of it so far.
#[derive(Default)]
pub(crate) struct Session {
    pub now: Millis,
    pub device: Option<String>,
    pub parcel: Parcel,
    /// To be sent once the parcel is on disk.
    pub reply: Vec<u8>,
    pub(super) attributes: AttributeWriter,
}

impl Session {
    pub(crate) fn new(now: Millis, device: Option<String>) -> Self {
        Self {
            now,
            device,
            ..Self::default()
        }
    }

    /// Adds a fix with the attributes gathered since the last.
    pub(super) fn push(&mut self, source: Source, point: Point) -> Result<(), String> {
        let attributes = self.attributes.finish().within_limit()?;
        self.parcel.batch.push(
            self.device.as_deref().unwrap_or_default(),
            source,
            Fix { point, attributes },
        );
        Ok(())
    }

    pub(super) fn keep_unreadable(&mut self, source: Source, message: String, raw: &[u8]) {
        self.attributes.clear();
        self.parcel.unreadable.push(Unreadable::packet(
            source,
            self.device.clone(),
            message,
            raw,
        ));
    }
}
