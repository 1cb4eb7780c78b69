//! Trackers' bytes to fixes and replies, and back for the drill. No I/O, and no clock but an argument.

pub(crate) mod gt06;
pub(crate) mod osmand;
pub(crate) mod owntracks;
#[cfg(test)]
mod property_test;
pub(crate) mod teltonika;
pub(crate) mod wialon;

use std::time::Duration;

use crate::fix::{AttributeWriter, Fix, Millis, Parcel, Point, Source, Unreadable};

/// A protocol that runs over a connection.
pub(crate) struct Protocol {
    pub source: Source,
    pub decode: fn(&[u8], &mut Session) -> Step,
    /// How long an ack may be held back to slow a device. None if the device never resends, in
    /// which case it is never paced and nothing that it has sent is refused.
    pub longest_delay: Option<Duration>,
}

pub(crate) const OVER_TCP: [&Protocol; 3] = [&teltonika::PROTOCOL, &gt06::PROTOCOL, &wialon::PROTOCOL];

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

#[derive(Default)]
pub(crate) struct Session {
    pub now: Millis,
    pub device: Option<String>,
    pub parcel: Parcel,
    /// To be sent once the parcel is on disk.
    pub reply: Vec<u8>,
    /// For firmware that was only ever tested against servers which do not check.
    pub ignore_wialon_checksums: bool,
    attributes: AttributeWriter,
}

impl Session {
    pub(crate) fn new(now: Millis, device: Option<String>) -> Self {
        Self { now, device, ..Self::default() }
    }

    /// Adds a fix with the attributes gathered since the last.
    fn push(&mut self, source: Source, point: Point) -> Result<(), String> {
        let attributes = self.attributes.finish().within_limit()?;
        self.parcel.batch.push(self.device.as_deref().unwrap_or_default(), source, Fix { point, attributes });
        Ok(())
    }

    fn keep_unreadable(&mut self, source: Source, message: String, raw: &[u8]) {
        self.attributes.clear();
        self.parcel.unreadable.push(Unreadable::packet(source, self.device.clone(), message, raw));
    }
}

/// Decodes a dead letter's packet again, by today's rules.
pub(crate) fn decode_again(packet: &Unreadable, received: Millis, speed_unit: Option<crate::fix::SpeedUnit>) -> Parcel {
    let mut session = Session::new(received, packet.device.clone());
    match packet.source {
        Source::Teltonika => teltonika::decode_records(&packet.raw, &mut session),
        Source::Gt06 => _ = gt06::decode(&packet.raw, &mut session),
        Source::Wialon => wialon::decode_record(&packet.raw, &mut session),
        Source::OsmAnd => osmand::Report::from_raw(&packet.raw).decode(speed_unit, &mut session),
        Source::OwnTracks => owntracks::decode(&packet.raw, &mut session),
        Source::Import | Source::Http => {}
    }
    session.parcel
}

/// Big-endian fields from the front of a slice.
struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    #[inline(always)]
    fn bytes(&mut self, len: usize) -> Option<&'a [u8]> {
        self.0.split_off(..len)
    }

    #[inline(always)]
    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.bytes(N)?.try_into().ok()
    }

    #[inline(always)]
    fn unsigned(&mut self, width: usize) -> Option<u64> {
        Some(match *self.bytes(width)? {
            [byte] => byte.into(),
            [high, low] => u16::from_be_bytes([high, low]).into(),
            [a, b, c, d] => u32::from_be_bytes([a, b, c, d]).into(),
            ref longer => longer.iter().fold(0, |number, byte| number << 8 | u64::from(*byte)),
        })
    }
}

static CRC_ARC: crc::Crc<u16, crc::Table<16>> = crc::Crc::<u16, crc::Table<16>>::new(&crc::CRC_16_ARC);
