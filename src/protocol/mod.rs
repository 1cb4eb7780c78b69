//! Trackers' bytes to fixes and replies, and back for the drill. No I/O, and no clock but an argument.
//!
//! Settings, listeners, dead letters, the property tests and the fuzzer all read [`PROTOCOLS`].

mod bytes;
mod decoder;
pub(crate) mod gt06;
mod h02;
mod json;
pub(crate) mod jt808;
mod memory;
pub(crate) mod osmand;
pub(crate) mod owntracks;
#[cfg(test)]
mod property_test;
mod queclink;
mod recognise;
pub(crate) mod ruptela;
pub(crate) mod teltonika;
pub(crate) mod traccar;
pub(crate) mod wialon;

use std::time::Duration;

use crate::fix::{Millis, Parcel, Point, Source, SpeedUnit, Unreadable};
pub(crate) use decoder::{Decoder, Flaw, Options, Parts, Session, Step};
pub(crate) use memory::DeviceMemory;
pub(crate) use recognise::{OPENING_BYTES, Speech, recognise};

pub(crate) static PROTOCOLS: &[Protocol] = &[
    teltonika::PROTOCOL,
    gt06::PROTOCOL,
    wialon::PROTOCOL,
    osmand::PROTOCOL,
    owntracks::PROTOCOL,
    h02::PROTOCOL,
    jt808::PROTOCOL,
    queclink::PROTOCOL,
    ruptela::PROTOCOL,
    traccar::PROTOCOL,
];

/// That of the listener for all that comes over HTTP.
pub(crate) const DEFAULT_HTTP_PORT: u16 = 5055;

pub(crate) struct Protocol {
    /// In settings, metrics and dead letters.
    pub name: &'static str,
    /// For people.
    pub title: &'static str,
    /// It is stored with each fix, so it never changes.
    pub source: Source,
    /// None if it comes through the HTTP ingest listener.
    pub listener: Option<Listener>,
    pub resending: Resending,
    /// Whether its trackers are often set to a time zone, which the protocol does not state.
    pub may_send_local_time: bool,
    /// Whether a dead letter's bytes are worth showing as text.
    pub is_text: bool,
    /// Reads the bytes that it kept as a dead letter. The unit is the one set for their device.
    pub decode_letter: fn(&[u8], Option<SpeedUnit>, &mut Session),
}

pub(crate) struct Listener {
    pub default_port: u16,
    /// Whether a settings file that does not name it leaves it on. False for any new one, so that an
    /// upgrade opens no port.
    pub is_on_unless_named: bool,
    pub new_decoder: fn(Options) -> Box<dyn Decoder>,
    /// For a protocol that also comes over UDP, to the same port.
    pub datagrams: Option<Datagrams>,
    pub simulator: Simulator,
}

/// Speaks for a device whose id is 15 digits, in the drill, the property tests and the fuzzer.
pub(crate) struct Simulator {
    /// None if each message names its device.
    pub login: Option<fn(&str) -> Exchange>,
    pub report: fn(&str, &Point) -> Exchange,
}

pub(crate) struct Exchange {
    pub message: Vec<u8>,
    /// What a server answers, apart from any time at its end.
    pub reply: Vec<u8>,
}

#[cfg(any(test, fuzzing))]
impl Simulator {
    /// What a device would send for these fixes, from its login on.
    pub(crate) fn conversation(&self, device: &str, points: &[Point]) -> Vec<u8> {
        let login = self.login.map(|login| login(device));
        let reports = points.iter().map(|point| (self.report)(device, point));
        let exchanges = login.into_iter().chain(reports);
        exchanges.flat_map(|exchange| exchange.message).collect()
    }
}

pub(crate) struct Datagrams {
    /// The device and the time of the first fix, without decoding any.
    pub peek: fn(&[u8]) -> Option<(String, Millis)>,
    /// Sets the session's device. None if the datagram is not of this protocol.
    pub decode: fn(&[u8], &mut Session) -> Option<()>,
}

/// What a device does with a fix that is not acknowledged.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Resending {
    /// It sends it again. So it can be refused, or slowed by holding its ack back for up to this long.
    UntilAcked { longest_delay: Duration },
    /// It has forgotten it. So it is never paced, and nothing that it has sent is refused.
    Never(BuffersWhen),
}

/// How a device that never resends is made to keep its fixes, while there is no room for them.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum BuffersWhen {
    LoginIsUnanswered,
    /// For one that has no login, and sends as soon as it is connected.
    ConnectionIsRefused,
}

impl Resending {
    pub(crate) fn longest_delay(self) -> Duration {
        match self {
            Self::UntilAcked { longest_delay } => longest_delay,
            Self::Never(_) => Duration::ZERO,
        }
    }
}

/// Under the shortest timeout of the phone apps and of common HTTP clients.
pub(crate) const OVER_HTTP: Resending = Resending::UntilAcked {
    longest_delay: Duration::from_secs(5),
};

/// The protocols that have a port of their own.
pub(crate) fn listeners() -> impl Iterator<Item = (&'static Protocol, &'static Listener)> {
    PROTOCOLS
        .iter()
        .filter_map(|protocol| Some((protocol, protocol.listener.as_ref()?)))
}

/// None for a file or a program.
pub(crate) fn of(source: Source) -> Option<&'static Protocol> {
    PROTOCOLS.iter().find(|protocol| protocol.source == source)
}

pub(crate) fn name_of(source: Source) -> &'static str {
    match source {
        Source::IMPORT => "import",
        Source::HTTP => "http",
        Source::DEPOT => "depot",
        _ => of(source).map_or("unknown", |protocol| protocol.name),
    }
}

/// Decodes a dead letter's packet again, by today's rules.
pub(crate) fn decode_again(
    packet: &Unreadable,
    received: Millis,
    speed_unit: Option<SpeedUnit>,
) -> Parcel {
    let mut session = Session::new(received, packet.device.clone());
    if let Some(protocol) = of(packet.source) {
        (protocol.decode_letter)(&packet.raw, speed_unit, &mut session);
    }
    session.parcel
}
