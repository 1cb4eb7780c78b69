//! JT/T 808, in its editions of 2011, 2013 and 2019.

mod joining;

use std::time::Duration;

use super::bytes::{ByteReader, from_bcd, is_bcd, utc_parts, utc_time};
use super::{
    BuffersWhen, Decoder, Exchange, Flaw, Listener, Protocol, Resending, Session, Simulator, Step,
};
use crate::fix::{Degrees, Key, Millis, Point, Source, SpeedUnit, Tenths, Value};
use joining::Joining;

pub(crate) const PROTOCOL: Protocol = Protocol {
    name: "jt808",
    title: "JT/T 808",
    source: Source(8),
    listener: Some(Listener {
        default_port: 5015,
        is_on_unless_named: false,
        new_decoder: |_| Box::<Jt808>::default(),
        datagrams: None,
        simulator: Simulator {
            login: Some(|device| simulate(AUTHENTICATE, device, device.as_bytes())),
            report: |device, point| simulate(LOCATION, device, &encode_location(point)),
        },
    }),
    // It tries a few times, but then keeps only alarms.
    resending: Resending::Never(BuffersWhen::LoginIsUnanswered),
    may_send_local_time: true,
    is_text: false,
    decode_letter,
};

const FLAG: u8 = 0x7e;
const ESCAPE: u8 = 0x7d;
const MAX_FRAME_BYTES: usize = 4096;
const MAX_PARTS: u16 = 255;
/// The standard's times are China's.
const AHEAD_OF_UTC: Duration = Duration::from_secs(8 * 3600);
/// Up to its extra items.
const LOCATION_BYTES: usize = 28;
/// Its count and its kind.
const BATCH_HEADER_BYTES: usize = 3;

const BODY_LENGTH: u16 = 0x03ff;
const ENCRYPTION: u16 = 0x1c00;
const IS_A_PART: u16 = 0x2000;
const IS_2019: u16 = 0x4000;

const ANSWER: u16 = 0x0001;
const REGISTER: u16 = 0x0100;
const AUTHENTICATE: u16 = 0x0102;
const LOCATION: u16 = 0x0200;
const LOCATION_ANSWER: u16 = 0x0201;
const BATCH: u16 = 0x0704;
const GENERAL_REPLY: u16 = 0x8001;
const REGISTER_REPLY: u16 = 0x8100;
/// Heartbeats, logging out, parameters, properties, upgrades, drivers, the bus, and media.
const CHATTER: [u16; 12] = [
    0x0002, 0x0003, 0x0104, 0x0107, 0x0108, 0x0702, 0x0705, 0x0800, 0x0801, 0x0802, 0x0805, 0x1205,
];

const FROM_BUFFER: u8 = 1;

const DONE: u8 = 0;
const FAILED: u8 = 1;
const UNKNOWN_TERMINAL: u8 = 4;

const IGNITION: u32 = 1;
const HAS_FIX: u32 = 1 << 1;
const SOUTH: u32 = 1 << 2;
const WEST: u32 = 1 << 3;
const OBFUSCATED: u32 = 1 << 5;

/// These clear once they are acknowledged.
const SINGLE_ALARMS: [(u32, &str); 4] = [
    (0, "sos"),
    (20, "fence"),
    (27, "illegal_ignition"),
    (28, "towed"),
];
/// The most urgent first, since a fix raises only a few events.
const LASTING_ALARMS: [(u32, &str); 9] = [
    (29, "crash"),
    (8, "power_cut"),
    (30, "rollover"),
    (26, "theft"),
    (1, "overspeed"),
    (2, "fatigue_driving"),
    (5, "gps_antenna_cut"),
    (6, "gps_antenna_shorted"),
    (7, "low_power"),
];

#[derive(Default)]
struct Jt808 {
    /// The parts so far of a location or a batch that comes in several.
    joining: Option<Joining>,
}

/// A frame's content, unescaped and without its check.
struct Message<'a> {
    id: u16,
    properties: u16,
    /// With the version before it, in the edition of 2019.
    terminal: &'a [u8],
    serial: [u8; 2],
    /// Which part it is, and of how many.
    part: Option<(u16, u16)>,
    body: &'a [u8],
}

impl Decoder for Jt808 {
    fn decode(&mut self, input: &[u8], session: &mut Session) -> Step {
        let rest = match input {
            [] | [FLAG] => return Step::NeedMore,
            [FLAG, FLAG, ..] => return Step::Passed(1),
            [FLAG, rest @ ..] => rest,
            // One flag may end a frame and begin the next.
            _ if session.device.is_some() => input,
            _ => return Step::skip_junk(1, session),
        };
        let Some(end) = memchr::memchr(FLAG, &rest[..rest.len().min(MAX_FRAME_BYTES)]) else {
            return match rest.len() < MAX_FRAME_BYTES {
                true => Step::NeedMore,
                false => Step::skip_junk(MAX_FRAME_BYTES, session),
            };
        };
        let frame = &input[..input.len() - rest.len() + end + 1];
        let content = unescape(&rest[..end]);
        let Some(message) = Message::split(&content) else {
            // The flag at its end may be the start of a sound frame.
            return Step::skip_junk(frame.len() - 1, session);
        };
        let device = message.device();
        let flaw = if xor(&content) != 0 {
            Some(Flaw::Checksum)
        } else if message.body.len() != usize::from(message.properties & BODY_LENGTH) {
            Some(Flaw::Other("a frame's length is wrong"))
        } else if message.properties & ENCRYPTION != 0 {
            Some(Flaw::Other("a frame is encrypted"))
        } else {
            None
        };
        if let Some(flaw) = flaw {
            session.claimed_device = Some(device);
            return Step::Corrupt(frame.len() - 1, flaw);
        }
        if session.device.as_ref() != Some(&device) {
            self.give_up_joining(session);
            return Step::Login {
                len: 0,
                device,
                refusal: message.refusal(),
            };
        }
        match message.part {
            Some(part) if matches!(message.id, LOCATION | BATCH) && part.1 <= MAX_PARTS => {
                self.join(&message, part, frame, session);
            }
            Some(_) if matches!(message.id, LOCATION | BATCH) => {
                session.keep_unsupported(PROTOCOL.source, "a message of over 255 parts", frame);
            }
            _ => read_body(message.id, message.body, frame, session),
        }
        session.reply.extend(message.acceptance(&device));
        Step::Consumed(frame.len())
    }

    fn is_in_a_message(&self, input: &[u8]) -> bool {
        matches!(input, [FLAG, _, ..])
    }

    fn finish(&mut self, session: &mut Session) {
        self.give_up_joining(session);
    }
}

/// A letter holds one frame, or those of all the parts of a message.
fn decode_letter(mut frames: &[u8], _: Option<SpeedUnit>, session: &mut Session) {
    let mut decoder = Jt808::default();
    while let Step::Consumed(len) = decoder.decode(frames, session) {
        frames = &frames[len..];
    }
    decoder.finish(session);
}

fn xor(bytes: &[u8]) -> u8 {
    bytes.iter().fold(0, |check, byte| check ^ byte)
}

fn unescape(mut escaped: &[u8]) -> Vec<u8> {
    let mut content = Vec::with_capacity(escaped.len());
    loop {
        let (byte, rest) = match escaped {
            [] => return content,
            [ESCAPE, 1, rest @ ..] => (ESCAPE, rest),
            [ESCAPE, 2, rest @ ..] => (FLAG, rest),
            // Some devices forget to escape the escape itself.
            [byte, rest @ ..] => (*byte, rest),
        };
        content.push(byte);
        escaped = rest;
    }
}

impl<'a> Message<'a> {
    /// `content` ends in its check.
    fn split(content: &'a [u8]) -> Option<Self> {
        let mut input = ByteReader(content.split_last()?.1);
        let id = input.unsigned(2)? as u16;
        let properties = input.unsigned(2)? as u16;
        let terminal = input.bytes(if properties & IS_2019 != 0 { 11 } else { 6 })?;
        let serial = input.array()?;
        let mut part = None;
        if properties & IS_A_PART != 0 {
            let parts = input.unsigned(2)? as u16;
            part = Some((input.unsigned(2)? as u16, parts));
        }
        Some(Self {
            id,
            properties,
            terminal,
            serial,
            part,
            body: input.0,
        })
    }

    fn device(&self) -> String {
        let number = match self.terminal {
            [_version, number @ ..] if self.properties & IS_2019 != 0 => number,
            number if !is_bcd(number) => return imei_of_integer(number),
            number => number,
        };
        match hex::encode(number).trim_start_matches('0') {
            "" => "0".to_owned(),
            digits => digits.to_owned(),
        }
    }

    fn acceptance(&self, device: &str) -> Vec<u8> {
        match self.id {
            ANSWER | LOCATION_ANSWER => Vec::new(),
            // The code that it is to authenticate with. Any other is accepted too.
            REGISTER => self.reply(REGISTER_REPLY, &[&[DONE], device.as_bytes()].concat()),
            _ => self.general_reply(DONE),
        }
    }

    fn refusal(&self) -> Vec<u8> {
        match self.id {
            REGISTER => self.reply(REGISTER_REPLY, &[UNKNOWN_TERMINAL]),
            AUTHENTICATE => self.general_reply(FAILED),
            _ => Vec::new(),
        }
    }

    fn general_reply(&self, result: u8) -> Vec<u8> {
        let [high, low] = self.id.to_be_bytes();
        self.reply(GENERAL_REPLY, &[high, low, result])
    }

    fn reply(&self, id: u16, rest: &[u8]) -> Vec<u8> {
        encode_frame(id, self.terminal, &[&self.serial, rest].concat())
    }
}

/// Some makers send an IMEI's first 14 digits as a binary number. The last is Luhn's check.
fn imei_of_integer(number: &[u8]) -> String {
    let number = ByteReader(number).unsigned(6).unwrap_or_default();
    let digits = format!("{number:014}");
    let weighted = digits.bytes().rev().zip([2, 1].into_iter().cycle());
    let products = weighted.map(|(digit, weight)| u32::from(digit - b'0') * weight);
    let sum: u32 = products.map(|product| product / 10 + product % 10).sum();
    format!("{digits}{}", (10 - sum % 10) % 10)
}

/// `raw` is what a letter would keep.
fn read_body(message_id: u16, body: &[u8], raw: &[u8], session: &mut Session) {
    let is_read = match message_id {
        LOCATION => read_location(body, None, session),
        LOCATION_ANSWER => read_location(body.get(2..).unwrap_or_default(), None, session),
        BATCH => read_batch(body, session),
        ANSWER | REGISTER | AUTHENTICATE => return,
        _ if CHATTER.contains(&message_id) || body.len() < LOCATION_BYTES / 2 => return,
        _ => {
            let what = format!("message {message_id:04X}");
            return session.keep_unsupported(PROTOCOL.source, &what, raw);
        }
    };
    if is_read.is_none() {
        let message = format!("a location in message {message_id:04X} is cut short");
        session.keep_unreadable(PROTOCOL.source, message, raw);
    }
}

fn read_batch(body: &[u8], session: &mut Session) -> Option<()> {
    let mut input = ByteReader(body);
    // Devices miscount, so the lengths decide.
    let [_, _, kind] = input.array()?;
    let mut is_whole = true;
    while !input.0.is_empty() {
        let len = input.unsigned(2)?;
        let location = input.bytes(len as usize)?;
        is_whole &= read_location(location, Some(kind == FROM_BUFFER), session).is_some();
    }
    is_whole.then_some(())
}

fn read_location(body: &[u8], from_buffer: Option<bool>, session: &mut Session) -> Option<()> {
    let mut input = ByteReader(body);
    let alarm_bits = input.unsigned(4)? as u32;
    let status = input.unsigned(4)? as u32;
    let mut coordinate = |negative: u32| {
        let degrees = input.unsigned(4)? as f64 / 1e6;
        let sign = if status & negative != 0 { -1.0 } else { 1.0 };
        Some(Degrees::new(sign * degrees))
    };
    let lat = coordinate(SOUTH)?;
    let lon = coordinate(WEST)?;
    let altitude = i16::from_be_bytes(input.array()?);
    let speed_tenths = input.unsigned(2)?;
    let heading = u16::from_be_bytes(input.array()?);
    let local_time = from_bcd(input.array()?).and_then(utc_time);
    let time = local_time.map(|local| local - AHEAD_OF_UTC);
    let mut point = Point {
        speed_kmh: Tenths::new(speed_tenths as f64 / 10.0),
        heading: Tenths::whole(heading),
        altitude_m: Tenths::whole(altitude),
        ..Point::new(time.unwrap_or(session.now), lat, lon)
    };
    point.valid = status & HAS_FIX != 0 && time.is_some() && point.on_earth();
    point.satellites = read_items(input, session);
    read_alarms(alarm_bits, time, session);
    let attributes = &mut session.attributes;
    attributes.add(Key::IGNITION, Value::Bool(status & IGNITION != 0));
    if status & OBFUSCATED != 0 {
        attributes.add(Key::Text("obfuscated"), Value::Bool(true));
    }
    if let Some(from_buffer) = from_buffer {
        attributes.add(Key::Text("reupload"), Value::Bool(from_buffer));
    }
    session.push(PROTOCOL.source, point).ok()
}

fn read_alarms(bits: u32, time: Option<Millis>, session: &mut Session) {
    let is_on = |bit: u32| bits >> bit & 1 == 1;
    let single = SINGLE_ALARMS.into_iter().filter(|(bit, _)| is_on(*bit));
    let mut alarms: Vec<_> = single.map(|(_, alarm)| alarm).collect();
    for (bit, alarm) in LASTING_ALARMS {
        if session
            .memory
            .note_alarm(alarm, is_on(bit), time, session.now)
        {
            alarms.push(alarm);
        }
    }
    session.add_alarms(&alarms);
    let bits = Value::Int(bits.into());
    session.attributes.add(Key::Text("alarm_bits"), bits);
}

/// Returns the satellites. Makers' own items clash, so only the standard's are read.
fn read_items(mut input: ByteReader<'_>, session: &mut Session) -> Option<u8> {
    let mut satellites = None;
    let mut seen = Vec::new();
    while let Some([id, len]) = input.array()
        && let Some(bytes) = input.bytes(len.into())
    {
        if seen.contains(&(id, len)) || len > 4 {
            continue;
        }
        seen.push((id, len));
        let number = ByteReader(bytes).unsigned(len.into())? as f64;
        let (key, number) = match (id, len) {
            (0x01, 4) => (Key::ODOMETER_M, number * 100.0),
            (0x02, 2) => (Key::Text("fuel"), number / 10.0),
            (0x03, 2) => (Key::Text("vehicle_speed_kmh"), number / 10.0),
            (0x25, 4) => (Key::Text("vehicle_signals"), number),
            (0x2a, 2) => (Key::Text("sleep_state"), number),
            (0x2b, 4) => (Key::Text("analog_inputs"), number),
            (0x30, 1) => (Key::Text("signal"), number),
            (0x31, 1) => {
                satellites = Some(bytes[0]);
                continue;
            }
            _ => continue,
        };
        session.attributes.add(key, Value::number(number));
    }
    satellites
}

/// Its own serial is always 0, which devices are known to accept.
pub(crate) fn encode_frame(id: u16, terminal: &[u8], body: &[u8]) -> Vec<u8> {
    let edition = if terminal.len() > 6 { IS_2019 } else { 0 };
    let properties = edition | body.len() as u16;
    let header = [id.to_be_bytes(), properties.to_be_bytes()];
    frame_around(&[header.as_flattened(), terminal, &[0, 0], body].concat())
}

/// `content` is a header and a body.
pub(crate) fn frame_around(content: &[u8]) -> Vec<u8> {
    let mut frame = vec![FLAG];
    for byte in content.iter().copied().chain([xor(content)]) {
        match byte {
            ESCAPE => frame.extend([ESCAPE, 1]),
            FLAG => frame.extend([ESCAPE, 2]),
            _ => frame.push(byte),
        }
    }
    frame.push(FLAG);
    frame
}

fn simulate(id: u16, device: &str, body: &[u8]) -> Exchange {
    let terminal = hex::decode(format!("01{device:0>20}")).unwrap_or_default();
    let [high, low] = id.to_be_bytes();
    Exchange {
        message: encode_frame(id, &terminal, body),
        reply: encode_frame(GENERAL_REPLY, &terminal, &[0, 0, high, low, DONE]),
    }
}

pub(super) fn encode_location(point: &Point) -> Vec<u8> {
    let status =
        HAS_FIX | if point.lat.0 < 0 { SOUTH } else { 0 } | if point.lon.0 < 0 { WEST } else { 0 };
    let magnitude = |degrees: Degrees| degrees.0.unsigned_abs() / 10;
    let words = [0, status, magnitude(point.lat), magnitude(point.lon)];
    let tenths = |value: Tenths| value.raw().unwrap_or(0);
    let half_words = [
        tenths(point.altitude_m) / 10,
        tenths(point.speed_kmh),
        tenths(point.heading) / 10,
    ];
    let time = utc_parts(point.time + AHEAD_OF_UTC).map(|part| ((part / 10) << 4) | (part % 10));
    [
        words.map(u32::to_be_bytes).as_flattened(),
        half_words
            .map(|half| (half as u16).to_be_bytes())
            .as_flattened(),
        &time,
        &[0x31, 1, point.satellites.unwrap_or(0)],
    ]
    .concat()
}
