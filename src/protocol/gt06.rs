//! GT06 and its Concox dialects.

use std::collections::VecDeque;

use crc::{CRC_16_IBM_SDLC, Crc};

use super::bytes::{ByteReader, is_bcd, utc_parts, utc_time};
use super::{
    BuffersWhen, Decoder, Exchange, Flaw, Listener, Protocol, Resending, Session, Simulator, Step,
};
use crate::fix::{AttributeWriter, Degrees, Key, Millis, Point, Source, Tenths, Value};

pub(crate) const PROTOCOL: Protocol = Protocol {
    name: "gt06",
    title: "GT06",
    source: Source(3),
    listener: Some(Listener {
        default_port: 5023,
        is_on_unless_named: true,
        new_decoder: |_| Box::<Gt06>::default(),
        datagrams: None,
        simulator: Simulator {
            login: Some(simulate_login),
            report: |_, point| simulate_location(point),
        },
    }),
    resending: Resending::Never(BuffersWhen::LoginIsUnanswered),
    may_send_local_time: true,
    is_text: false,
    decode_letter: |frame, _, session| _ = Gt06::default().decode(frame, session),
};

static CRC_ITU: Crc<u16> = Crc::<u16>::new(&CRC_16_IBM_SDLC);
const MAX_FRAME_BYTES: usize = 4096;
const MAX_FRAMES_BEFORE_LOGIN: usize = 8;
/// Less content than this has no room for a time and two coordinates.
const LEAST_POSITION_BYTES: usize = 12;
const UNKNOWN_ALARM: &str = "unknown";
const STOP: [u8; 2] = *b"\r\n";
const UNITS_PER_DEGREE: f64 = 1_800_000.0;

const LOGIN: u8 = 0x01;
const LOCATION: u8 = 0x12;
const LOCATION_WITH_TAIL: u8 = 0x22;
const LOCATION_4G: u8 = 0xa0;
const ALARMS: [u8; 2] = [0x16, 0x26];
const ALARM_WITH_FENCE: u8 = 0x27;
const ALARM_4G: u8 = 0xa4;
const ALARM_WITHOUT_POSITION: u8 = 0x19;
const HEARTBEATS: [u8; 2] = [0x13, 0x23];
const TIME_REQUEST: u8 = 0x8a;
/// Information, answers to commands, cells and serial data. They expect no reply.
const CHATTER: [u8; 6] = [0x94, 0x15, 0x21, 0x18, 0x28, 0x9b];
const POSITION_MODULE: u64 = 0x0033;

const HEADING: u16 = 0x03ff;
const NORTH: u16 = 0x0400;
const WEST: u16 = 0x0800;
const HAS_FIX: u16 = 0x1000;
const HAS_IGNITION: u16 = 0x4000;
const IGNITION: u16 = 0x8000;

const STATUS_IGNITION: u8 = 0b10;
const STATUS_CHARGING: u8 = 0b100;

#[derive(Default)]
struct Gt06 {
    /// Frames that came before the login, and wait for it.
    early: VecDeque<Vec<u8>>,
}

/// One whose length, checksum and stop bytes are right.
struct Frame<'a> {
    whole: &'a [u8],
    /// It begins with `79 79`.
    is_long: bool,
    kind: u8,
    content: &'a [u8],
    serial: &'a [u8],
}

impl Decoder for Gt06 {
    fn decode(&mut self, input: &[u8], session: &mut Session) -> Step {
        if session.device.is_some()
            && let Some(early) = self.early.pop_front()
            && let Ok(frame) = Frame::cut(&early, session)
        {
            frame.read(session);
            return Step::Consumed(0);
        }
        let frame = match Frame::cut(input, session) {
            Ok(frame) => frame,
            Err(step) => return step,
        };
        let len = frame.whole.len();
        if frame.kind == LOGIN {
            let Some(device) = frame.imei() else {
                return Step::close("the login is too short");
            };
            session.reply.extend(frame.ack());
            let refusal = Vec::new();
            Step::Login {
                len,
                device,
                refusal,
            }
        } else if session.device.is_some() {
            frame.read(session);
            Step::Consumed(len)
        } else if self.early.len() < MAX_FRAMES_BEFORE_LOGIN {
            self.early.push_back(frame.whole.to_vec());
            Step::Passed(len)
        } else {
            Step::Close(Flaw::NoLogin)
        }
    }
}

impl<'a> Frame<'a> {
    /// Fails with what to do instead.
    fn cut(input: &'a [u8], session: &mut Session) -> Result<Self, Step> {
        let to_next_start =
            || 1 + memchr::memchr2(0x78, 0x79, &input[1..]).unwrap_or(input.len() - 1);
        let misframed = || {
            let flaw = Flaw::Other("a frame's length or stop bytes are wrong");
            Step::Corrupt(to_next_start(), flaw)
        };
        let (header_len, len) = match *input {
            [0x78, 0x78, len, ..] => (3, usize::from(len)),
            [0x79, 0x79, high, low, ..] => (4, usize::from(u16::from_be_bytes([high, low]))),
            [] | [0x78 | 0x79] | [0x78, 0x78] | [0x79, 0x79, ..] => return Err(Step::NeedMore),
            _ => return Err(Step::skip_junk(to_next_start(), session)),
        };
        if !(5..=MAX_FRAME_BYTES).contains(&len) {
            return Err(misframed());
        }
        let whole = input.get(..header_len + len + 2).ok_or(Step::NeedMore)?;
        let (checked, trailer) = whole.split_at(whole.len() - 4);
        if trailer[2..] != STOP {
            return Err(misframed());
        }
        let (content, serial) = checked[header_len + 1..].split_at(len - 5);
        let frame = Self {
            whole,
            is_long: header_len == 4,
            kind: checked[header_len],
            content,
            serial,
        };
        if trailer[..2] != CRC_ITU.checksum(&checked[2..]).to_be_bytes() {
            if frame.kind == LOGIN {
                session.claimed_device = frame.imei();
            }
            return Err(Step::Corrupt(whole.len(), Flaw::Checksum));
        }
        Ok(frame)
    }

    fn imei(&self) -> Option<String> {
        Some(hex::encode(self.content.get(..8)?).split_off(1))
    }

    fn ack(&self) -> Vec<u8> {
        encode_frame(self.kind, &[], self.serial)
    }

    /// Any but a login.
    fn read(&self, session: &mut Session) {
        match self.kind {
            kind if CHATTER.contains(&kind) => return,
            TIME_REQUEST => {
                let reply = encode_frame(self.kind, &utc_parts(session.now), self.serial);
                return session.reply.extend(reply);
            }
            kind if HEARTBEATS.contains(&kind) => self.read_heartbeat(session),
            ALARM_WITHOUT_POSITION => {
                read_cell_alarm(self.content, session);
                let point = Point::without_position(session.now);
                session.keep(PROTOCOL.source, Ok(point), self.whole);
            }
            kind if matches!(kind, LOCATION | LOCATION_WITH_TAIL | LOCATION_4G)
                || ALARMS.contains(&kind) =>
            {
                let point = self.read_common_type(session);
                let point = point.ok_or_else(|| "the GPS block is cut short".to_owned());
                session.keep(PROTOCOL.source, point, self.whole);
            }
            _ => self.read_other_type(session),
        }
        session.reply.extend(self.ack());
    }

    /// It has no time and no position, so a change of the ignition is a fix of its own.
    fn read_heartbeat(&self, session: &mut Session) {
        let Some(status) = self.content.first() else {
            return;
        };
        let is_on = status & STATUS_IGNITION != 0;
        if session.memory.note_ignition(is_on) {
            session.attributes.add(Key::IGNITION, Value::Bool(is_on));
            let point = Point::without_position(session.now);
            session.keep(PROTOCOL.source, Ok(point), self.whole);
        }
    }

    fn read_common_type(&self, session: &mut Session) -> Option<Point> {
        let content = self.content;
        let is_imei = |at: usize| content[at] < 0x10 && is_bcd(&content[at..at + 8]);
        // Two dialects put the IMEI ahead of the GPS block.
        let start = match (self.kind, content.len()) {
            (LOCATION, 34) if is_imei(0) => 8,
            (LOCATION_WITH_TAIL, 55) if is_imei(1) => 15,
            _ => 0,
        };
        let block = GpsBlock::at(start, content)?;
        let ignition = if ALARMS.contains(&self.kind) {
            read_alarm(block.rest, &mut session.attributes)
        } else if self.kind != LOCATION && start == 0 {
            read_tail(self.kind, block.rest, &mut session.attributes)
        } else {
            None
        };
        Some(block.finish(ignition, session))
    }

    /// Dialects reuse these numbers, so only a block that makes sense is believed.
    fn read_other_type(&self, session: &mut Session) {
        match self.find_other_position() {
            Found::Block(block) if block.is_possible() => {
                let ignition = match self.kind {
                    ALARM_WITH_FENCE | ALARM_4G => {
                        read_alarm_with_fence(self.kind, block.rest, &mut session.attributes)
                    }
                    _ => None,
                };
                let point = block.finish(ignition, session);
                session.keep(PROTOCOL.source, Ok(point), self.whole);
            }
            Found::NoPosition => {}
            _ if self.content.len() < LEAST_POSITION_BYTES => {}
            Found::Block(_) | Found::Unknown => {
                let what = format!("type {:02X} with {} bytes", self.kind, self.content.len());
                session.keep_unsupported(PROTOCOL.source, &what, self.whole);
            }
        }
    }

    fn find_other_position(&self) -> Found<'a> {
        let content = self.content;
        let length_field = content.len() + 5;
        let block = match (self.kind, length_field) {
            (0x32 | 0x33, _) if self.is_long => match *content {
                [_, _, _, _, _, _, 0, ..] => return Found::NoPosition,
                _ => GpsBlock::with_length_byte(content),
            },
            (0x70, _) if self.is_long => return find_position_module(content),
            (0xa3, 0x0c | 0x18) | (0x34, 0x37) => None,
            (0x10 | 0x11 | 0x1a | 0x1e | 0x2d | 0x31 | 0x32 | 0x37..=0x39 | 0xa3, _)
            | (ALARM_WITH_FENCE | ALARM_4G, _)
            | (0x17, 0x28)
            | (0x24, 0x2e)
            | (0x36, 0x35)
            | (0xa2, 0x40) => GpsBlock::at(0, content),
            (0x34, _) => GpsBlock::at(4, content),
            (0x61, _) => GpsBlock::at(8, content),
            _ => None,
        };
        block.map_or(Found::Unknown, Found::Block)
    }
}

enum Found<'a> {
    Block(GpsBlock<'a>),
    /// The message says that it has none.
    NoPosition,
    Unknown,
}

/// Jimi's 4G models send a list of modules.
fn find_position_module(content: &[u8]) -> Found<'_> {
    let mut input = ByteReader(content);
    while !input.0.is_empty() {
        let id = input.unsigned(2);
        let module = input.unsigned(2).and_then(|len| input.bytes(len as usize));
        match (id, module) {
            (Some(POSITION_MODULE), Some(module)) => {
                return GpsBlock::of_module(module).map_or(Found::Unknown, Found::Block);
            }
            (_, Some(_)) => {}
            (_, None) => return Found::Unknown,
        }
    }
    Found::NoPosition
}

struct GpsBlock<'a> {
    /// None if the date does not exist.
    time: Option<Millis>,
    /// The date is all zeros, as before the first lock.
    is_undated: bool,
    /// All but its time.
    point: Point,
    flags: u16,
    rest: &'a [u8],
}

impl<'a> GpsBlock<'a> {
    fn at(start: usize, content: &'a [u8]) -> Option<Self> {
        let (date, rest) = content.get(start..)?.split_first_chunk()?;
        Self::dated(*date, rest)
    }

    fn with_length_byte(content: &'a [u8]) -> Option<Self> {
        let (date, rest) = content.split_first_chunk()?;
        Self::dated(*date, rest.get(1..)?)
    }

    fn dated(date: [u8; 6], rest: &'a [u8]) -> Option<Self> {
        let (satellites, rest) = rest.split_first()?;
        Some(Self {
            is_undated: date == [0; 6],
            ..Self::from_latitude(utc_time(date), satellites & 0xf, rest)?
        })
    }

    fn of_module(module: &'a [u8]) -> Option<Self> {
        let mut input = ByteReader(module);
        let time = Millis::new(input.unsigned(4)? as i64 * 1000);
        let [satellites] = input.array()?;
        let altitude = i16::from_be_bytes(input.array()?);
        let mut block = Self::from_latitude(Some(time), satellites, input.0)?;
        block.point.altitude_m = Tenths::whole(altitude);
        Some(block)
    }

    fn from_latitude(time: Option<Millis>, satellites: u8, rest: &'a [u8]) -> Option<Self> {
        let mut input = ByteReader(rest);
        let lat = input.unsigned(4)? as f64 / UNITS_PER_DEGREE;
        let lon = input.unsigned(4)? as f64 / UNITS_PER_DEGREE;
        let [speed] = input.array::<1>()?;
        let flags = input.unsigned(2)? as u16;
        let lat = Degrees::new(if flags & NORTH != 0 { lat } else { -lat });
        let lon = Degrees::new(if flags & WEST != 0 { -lon } else { lon });
        let point = Point {
            speed_kmh: Tenths::whole(speed),
            heading: Tenths::whole(flags & HEADING),
            satellites: Some(satellites),
            valid: flags & HAS_FIX != 0 && time.is_some(),
            ..Point::new(Millis::MIN, lat, lon)
        };
        Some(Self {
            time,
            is_undated: false,
            point,
            flags,
            rest: input.0,
        })
    }

    fn is_possible(&self) -> bool {
        self.point.on_earth() && (self.time.is_some() || self.is_undated)
    }

    /// `ignition` is what the rest of the message says, which wins over the flags.
    fn finish(self, ignition: Option<bool>, session: &mut Session) -> Point {
        let in_flags = (self.flags & HAS_IGNITION != 0).then_some(self.flags & IGNITION != 0);
        session.memory.has_history = true;
        if let Some(is_on) = ignition.or(in_flags) {
            session.attributes.add(Key::IGNITION, Value::Bool(is_on));
            session.memory.compare_ignition(is_on);
        }
        Point {
            time: self.time.unwrap_or(session.now),
            ..self.point
        }
    }
}

/// The country, the network, the area and the cell.
fn read_cell(is_4g: bool, input: &mut ByteReader<'_>) -> Option<[u64; 4]> {
    let (area_width, cell_width) = if is_4g { (4, 8) } else { (2, 3) };
    let mcc = input.unsigned(2)?;
    Some([
        mcc & 0x7fff,
        input.unsigned(if mcc & 0x8000 == 0 { 1 } else { 2 })?,
        input.unsigned(area_width)?,
        input.unsigned(cell_width)?,
    ])
}

/// Returns the ignition. Any other layout is a dialect, of which only the GPS block is understood.
fn read_tail(kind: u8, rest: &[u8], attributes: &mut AttributeWriter) -> Option<bool> {
    let mut input = ByteReader(rest);
    let cell = read_cell(kind == LOCATION_4G, &mut input)?;
    let [ignition, reason, reupload] = input.array().filter(|_| matches!(input.0.len(), 0 | 4))?;
    for (name, number) in ["mcc", "mnc", "lac", "cell_id"].into_iter().zip(cell) {
        attributes.add(Key::Text(name), Value::Int(number as i64));
    }
    attributes.add(Key::Text("upload_reason"), Value::Int(reason.into()));
    attributes.add(Key::Text("reupload"), Value::Bool(reupload != 0));
    read_mileage(input.0, attributes);
    Some(ignition != 0)
}

fn read_mileage(rest: &[u8], attributes: &mut AttributeWriter) {
    if let Some(metres) = ByteReader(rest).unsigned(4) {
        attributes.add(Key::ODOMETER_M, Value::Int(metres as i64));
    }
}

/// It has a cell in place of the GPS block, and no time.
fn read_cell_alarm(content: &[u8], session: &mut Session) {
    let mut input = ByteReader(content);
    let state = read_cell(false, &mut input).and_then(|_| input.0.try_into().ok());
    let Some(state) = state else {
        return session.add_alarms(&[UNKNOWN_ALARM]);
    };
    let is_on = read_alarm_state(state, &mut session.attributes);
    session.attributes.add(Key::IGNITION, Value::Bool(is_on));
    session.memory.note_ignition(is_on);
}

/// `rest` follows the GPS block. Returns the ignition.
fn read_alarm(rest: &[u8], attributes: &mut AttributeWriter) -> Option<bool> {
    match *rest {
        _ if matches!(rest.len(), 14 | 18) => {
            let (state, mileage) = rest[9..].split_first_chunk()?;
            read_mileage(mileage, attributes);
            return Some(read_alarm_state(*state, attributes));
        }
        // Its cell has no length before it, and only the status says which alarm it is.
        [.., status, _, _, _, _] if rest.len() == 13 => {
            let name = alarm_in_status(status).unwrap_or(UNKNOWN_ALARM);
            attributes.add(Key::ALARM, Value::Text(name));
        }
        [.., status, _, _, code, _] if rest.len() == 15 => {
            read_alarm_code(code, status, attributes)
        }
        _ => attributes.add(Key::ALARM, Value::Text(UNKNOWN_ALARM)),
    }
    None
}

/// The same, but its cell may be of either size, and a fence's number may follow.
fn read_alarm_with_fence(kind: u8, rest: &[u8], attributes: &mut AttributeWriter) -> Option<bool> {
    let mut input = ByteReader(rest.get(1..).unwrap_or_default());
    let state = read_cell(kind == ALARM_4G, &mut input).and_then(|_| input.array());
    match state.filter(|_| input.0.len() <= 1) {
        Some(state) => Some(read_alarm_state(state, attributes)),
        None => read_alarm(rest, attributes),
    }
}

/// Returns the ignition.
fn read_alarm_state(state: [u8; 5], attributes: &mut AttributeWriter) -> bool {
    let [status, battery, signal, code, _language] = state;
    attributes.add(Key::CHARGING, Value::Bool(status & STATUS_CHARGING != 0));
    for (name, number) in [
        ("status", status),
        ("battery_level", battery),
        ("signal", signal),
    ] {
        attributes.add(Key::Text(name), Value::Int(number.into()));
    }
    read_alarm_code(code, status, attributes);
    status & STATUS_IGNITION != 0
}

fn alarm_in_status(status: u8) -> Option<&'static str> {
    match (status >> 3) & 0b111 {
        1 => Some("vibration"),
        2 => Some("power_cut"),
        3 => Some("low_battery"),
        4 => Some("sos"),
        _ => None,
    }
}

fn read_alarm_code(code: u8, status: u8, attributes: &mut AttributeWriter) {
    attributes.add(Key::Text("alarm_code"), Value::Int(code.into()));
    const NAMES: [&str; 6] = [
        "sos",
        "power_cut",
        "vibration",
        "fence_entered",
        "fence_left",
        "overspeed",
    ];
    let name = match usize::from(code).checked_sub(1) {
        // Above these, a code's meaning depends on the model.
        Some(index) => NAMES.get(index).copied(),
        // Some models leave the code at 0.
        None => alarm_in_status(status),
    };
    if let Some(name) = name {
        attributes.add(Key::ALARM, Value::Text(name));
    }
}

pub(crate) fn encode_frame(kind: u8, content: &[u8], serial: &[u8]) -> Vec<u8> {
    let checked = [&[content.len() as u8 + 5, kind], content, serial].concat();
    [
        &[0x78, 0x78],
        &checked[..],
        &CRC_ITU.checksum(&checked).to_be_bytes(),
        &STOP,
    ]
    .concat()
}

fn simulate(kind: u8, content: &[u8]) -> Exchange {
    Exchange {
        message: encode_frame(kind, content, &[0, 1]),
        reply: encode_frame(kind, &[], &[0, 1]),
    }
}

fn simulate_login(imei: &str) -> Exchange {
    simulate(LOGIN, &hex::decode(format!("0{imei}")).unwrap_or_default())
}

fn simulate_location(point: &Point) -> Exchange {
    let magnitude =
        |degrees: Degrees| ((degrees.get().abs() * UNITS_PER_DEGREE).round() as u32).to_be_bytes();
    let whole = |value: Tenths| value.raw().unwrap_or(0) / 10;
    let flags = whole(point.heading) as u16
        | HAS_FIX
        | if point.lat.0 >= 0 { NORTH } else { 0 }
        | if point.lon.0 < 0 { WEST } else { 0 };
    let satellites = [0xc0 | point.satellites.unwrap_or(0).min(15)];
    let speed = [whole(point.speed_kmh) as u8];
    let block = [
        &utc_parts(point.time)[..],
        &satellites,
        &magnitude(point.lat),
        &magnitude(point.lon),
        &speed,
        &flags.to_be_bytes(),
        &[0; 8],
    ];
    simulate(LOCATION, &block.concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_request_is_answered_with_the_present() {
        let now = crate::fix::time::parse_utc("2015-12-29T00:00:21Z").unwrap();
        let mut session = Session::new(now, Some("1".to_owned()));
        let request = hex::decode("7878058A000688290D0A").unwrap();
        assert_eq!(
            Gt06::default().decode(&request, &mut session),
            Step::Consumed(10)
        );
        assert_eq!(
            hex::encode_upper(session.reply),
            "78780B8A0F0C1D0000150006F0860D0A"
        );
    }
}
