//! What a decoder is given, and what it gives back.

use crate::fix::{AttributeWriter, Degrees, Fix, Millis, Parcel, Point, Source, Unreadable};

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

/// A record whose time or coordinates are unreadable is refused, unless it has an alarm. Then
/// `alarm_received` is the present, and it is kept as an invalid fix.
pub(super) fn point_or_alarm(
    time: Result<Millis, &str>,
    coordinates: Option<(Degrees, Degrees)>,
    alarm_received: Option<Millis>,
) -> Result<Point, String> {
    match (time, coordinates, alarm_received) {
        (Ok(time), Some((lat, lon)), _) => Ok(Point::new(time, lat, lon)),
        (Err(_), Some((lat, lon)), Some(now)) => Ok(Point {
            valid: false,
            ..Point::new(now, lat, lon)
        }),
        (time, None, Some(now)) => Ok(Point::without_position(time.unwrap_or(now))),
        (_, None, None) => Err("the coordinates are unreadable".to_owned()),
        (Err(problem), Some(_), None) => Err(problem.to_owned()),
    }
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
