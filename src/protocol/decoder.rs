//! What a decoder is given, and what it gives back.

use super::DeviceMemory;
use crate::fix::{
    AttributeWriter, Attributes, Degrees, Fix, Key, Millis, Parcel, Point, Source, Unreadable,
    Value,
};

/// When a fix's attributes pass their limit, those that are longer than this are left out.
const BULKY_BYTES: usize = 1024;
const MOST_QUOTED_CHARS: usize = 60;

/// Each connection has its own, so it may remember what its protocol needs between messages.
pub(crate) trait Decoder: Send {
    /// Deals with the first message in `input`.
    fn decode(&mut self, input: &[u8], session: &mut Session) -> Step;

    /// Whether the rest of a message is due, after [`Step::NeedMore`] for this input.
    fn is_in_a_message(&self, input: &[u8]) -> bool {
        !input.is_empty()
    }

    /// The connection has ended, so no unfinished message will be completed.
    fn finish(&mut self, _session: &mut Session) {}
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
    /// A sound message of this many bytes. Any fixes and any reply are in the session.
    Consumed(usize),
    /// This many bytes lie between messages, or have been set aside for later.
    Passed(usize),
    /// The session's reply may be sent only if the device is let in. With a `len` of 0, the message
    /// merely names its device, and is decoded next.
    Login {
        len: usize,
        device: String,
        refusal: Vec<u8>,
    },
    /// This many bytes were skipped.
    Corrupt(usize, Flaw),
    Close(Flaw),
}

/// Why some bytes are no message.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Flaw {
    Checksum,
    /// The message is sound, but nothing says whose it is.
    NoLogin,
    Other(&'static str),
}

impl Step {
    pub(super) fn close(cause: &'static str) -> Self {
        Self::Close(Flaw::Other(cause))
    }

    /// For bytes that begin no message. On a connection that has named no device, they are
    /// likelier to be another protocol than a slip.
    pub(super) fn skip_junk(len: usize, session: &Session) -> Self {
        let flaw = Flaw::Other("some bytes began no message");
        match session.device {
            Some(_) => Self::Corrupt(len, flaw),
            None => Self::Close(flaw),
        }
    }
}

/// As in `lat={48.1} is unreadable`.
pub(super) fn unreadable(name: &str, value: Option<&str>) -> String {
    let Some(value) = value else {
        return format!("{name} is missing");
    };
    let shown: String = value.chars().take(MOST_QUOTED_CHARS).collect();
    let cut = if shown.len() < value.len() { "…" } else { "" };
    format!("{name}={}{cut} is unreadable", shown.escape_debug())
}

/// A record whose time or coordinates are unreadable is refused, unless it has an alarm. Then
/// `alarm_received` is the present, and it is kept as an invalid fix.
pub(super) fn point_or_alarm(
    time: Result<Millis, String>,
    lat: Result<Degrees, String>,
    lon: Result<Degrees, String>,
    alarm_received: Option<Millis>,
) -> Result<Point, String> {
    let coordinates = lat.and_then(|lat| Ok((lat, lon?)));
    match (time, coordinates, alarm_received) {
        (Ok(time), Ok((lat, lon)), _) => Ok(Point::new(time, lat, lon)),
        (Err(_), Ok((lat, lon)), Some(now)) => Ok(Point {
            valid: false,
            ..Point::new(now, lat, lon)
        }),
        (time, Err(_), Some(now)) => Ok(Point::without_position(time.unwrap_or(now))),
        (_, Err(problem), None) | (Err(problem), _, None) => Err(problem),
    }
}

/// News of a message that comes in parts, each of which is acknowledged.
pub(crate) enum Parts {
    /// All that have come. They are kept as a dead letter, in place of the earlier ones.
    SoFar(Unreadable),
    /// The parcel has what came of them.
    Done,
}

/// What is the same in every protocol: who is speaking, and what has come of it so far.
#[derive(Default)]
pub(crate) struct Session {
    pub now: Millis,
    pub device: Option<String>,
    /// The id in a corrupt message. It may be wrong, so it serves only to explain the fault.
    pub claimed_device: Option<String>,
    pub memory: DeviceMemory,
    pub parcel: Parcel,
    /// To be committed with the parcel.
    pub parts: Option<Parts>,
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

    pub(crate) fn has_something_to_commit(&self) -> bool {
        !self.parcel.is_empty() || self.parts.is_some()
    }

    /// For a protocol in which each message names its device: the login to make first, if any.
    pub(super) fn login_for(&self, device: &str) -> Option<Step> {
        (self.device.as_deref() != Some(device)).then(|| Step::Login {
            len: 0,
            device: device.to_owned(),
            refusal: Vec::new(),
        })
    }

    /// Adds a fix with the attributes gathered since the last.
    pub(super) fn push(&mut self, source: Source, point: Point) -> Result<(), String> {
        let mut lighter = AttributeWriter::default();
        let all = self.attributes.finish();
        let attributes = all
            .within_limit()
            .or_else(|_| without_bulk(all, &mut lighter).within_limit())?;
        self.parcel.batch.push(
            self.device.as_deref().unwrap_or_default(),
            source,
            Fix { point, attributes },
        );
        Ok(())
    }

    /// Adds the fix, or else keeps `raw` with the reason.
    pub(super) fn keep(&mut self, source: Source, point: Result<Point, String>, raw: &[u8]) {
        if let Err(message) = point.and_then(|point| self.push(source, point)) {
            self.keep_unreadable(source, message, raw);
        }
    }

    pub(super) fn keep_unreadable(&mut self, source: Source, message: String, raw: &[u8]) {
        self.attributes.clear();
        let letter = Unreadable::packet(source, self.device.clone(), message, raw);
        self.parcel.unreadable.push(letter);
    }

    /// For a sound message that may hold a position, so that a later release can read it.
    pub(super) fn keep_unsupported(&mut self, source: Source, what: &str, raw: &[u8]) {
        self.attributes.clear();
        let letter = Unreadable::unsupported(source, self.device.clone(), what, raw);
        self.parcel.unreadable.push(letter);
    }

    /// An alarm that came with an old position happened at `time`, and not when that was taken.
    pub(super) fn push_alarm_apart(
        &mut self,
        source: Source,
        alarm: &str,
        time: Millis,
        last_position: Point,
    ) {
        self.attributes.add(Key::ALARM, Value::Text(alarm));
        self.attributes.add(Key::LAST_KNOWN, Value::Bool(true));
        let point = Point {
            valid: false,
            ..Point::new(time, last_position.lat, last_position.lon)
        };
        self.keep(source, Ok(point), alarm.as_bytes());
    }

    pub(super) fn add_alarms(&mut self, alarms: &[&str]) {
        if !alarms.is_empty() {
            self.attributes
                .add(Key::ALARM, Value::Text(&alarms.join(",")));
        }
    }
}

/// A picture must not cost a fix its position. What is left out is named under `omitted`.
fn without_bulk<'a>(attributes: Attributes<'_>, out: &'a mut AttributeWriter) -> Attributes<'a> {
    let mut omitted = Vec::new();
    for (key, value) in attributes {
        match value {
            Value::Text(text) | Value::Json(text) if text.len() > BULKY_BYTES => {
                omitted.push(key.to_string());
            }
            _ => out.add(key, value),
        }
    }
    out.add(Key::Text("omitted"), Value::Text(&omitted.join(",")));
    out.finish()
}
