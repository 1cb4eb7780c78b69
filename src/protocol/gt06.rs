//! GT06 and its Concox dialects.

use crc::{CRC_16_IBM_SDLC, Crc};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::bytes::ByteReader;
use super::{Decoder, Listener, Protocol, Resending, Session, Step};
use crate::fix::{AttributeWriter, Degrees, Key, Millis, Point, Source, Tenths, Value};

pub(crate) const PROTOCOL: Protocol = Protocol {
    name: "gt06",
    source: Source(3),
    listener: Some(Listener {
        default_port: 5023,
        new_decoder: |_| Box::new(Gt06),
        datagrams: None,
        encode_conversation,
    }),
    resending: Resending::Never,
    may_send_local_time: true,
    is_text: false,
    decode_letter: |frame, _, session| _ = Gt06.decode(frame, session),
};

static CRC_ITU: Crc<u16> = Crc::<u16>::new(&CRC_16_IBM_SDLC);
const MAX_FRAME_BYTES: usize = 4096;
const UNKNOWN_ALARM: &str = "unknown";
const STOP: [u8; 2] = *b"\r\n";
const UNITS_PER_DEGREE: f64 = 1_800_000.0;

const LOGIN: u8 = 0x01;
const LOCATION: u8 = 0x12;
const LOCATION_WITH_TAIL: u8 = 0x22;
const LOCATION_4G: u8 = 0xa0;
const ALARMS: [u8; 2] = [0x16, 0x26];
const ALARM_WITHOUT_POSITION: u8 = 0x19;
const HEARTBEATS: [u8; 2] = [0x13, 0x23];
const TIME_REQUEST: u8 = 0x8a;

const HEADING: u16 = 0x03ff;
const NORTH: u16 = 0x0400;
const WEST: u16 = 0x0800;
const HAS_FIX: u16 = 0x1000;

struct Gt06;

impl Decoder for Gt06 {
    fn decode(&mut self, input: &[u8], session: &mut Session) -> Step {
        let (header_len, len) = match *input {
            [0x78, 0x78, len, ..] => (3, usize::from(len)),
            [0x79, 0x79, high, low, ..] => (4, usize::from(u16::from_be_bytes([high, low]))),
            [] | [0x78 | 0x79] | [0x78, 0x78] | [0x79, 0x79, ..] => return Step::NeedMore,
            _ if session.device.is_none() => return Step::Close("this is not a GT06 message"),
            _ => return skip_to_next_start(input),
        };
        if !(5..=MAX_FRAME_BYTES).contains(&len) {
            return skip_to_next_start(input);
        }
        let Some(frame) = input.get(..header_len + len + 2) else {
            return Step::NeedMore;
        };
        let (checked, trailer) = frame.split_at(frame.len() - 4);
        if trailer[2..] != STOP {
            return skip_to_next_start(input);
        } else if trailer[..2] != CRC_ITU.checksum(&checked[2..]).to_be_bytes() {
            return Step::Corrupt(frame.len());
        }
        let kind = checked[header_len];
        let (content, serial) = checked[header_len + 1..].split_at(len - 5);
        match kind {
            LOGIN => {
                let Some(imei) = content.get(..8) else {
                    return Step::Close("the login is too short");
                };
                session.reply.extend(encode_frame(kind, &[], serial));
                return Step::Login {
                    len: frame.len(),
                    device: hex::encode(imei).split_off(1),
                    refusal: &[],
                };
            }
            _ if session.device.is_none() => return Step::Close("data came before the login"),
            TIME_REQUEST => {
                session
                    .reply
                    .extend(encode_frame(kind, &encode_time(session.now), serial))
            }
            _ if HEARTBEATS.contains(&kind) => {
                session.reply.extend(encode_frame(kind, &[], serial))
            }
            _ if matches!(kind, LOCATION | LOCATION_WITH_TAIL | LOCATION_4G)
                || ALARMS.contains(&kind) =>
            {
                let point = read_position(kind, content, session)
                    .ok_or_else(|| "the GPS block is cut short".to_owned());
                keep(point, frame, session);
                session.reply.extend(encode_frame(kind, &[], serial));
            }
            ALARM_WITHOUT_POSITION => {
                let point = read_cell_alarm(content, session)
                    .ok_or_else(|| "the alarm has an unknown layout".to_owned());
                keep(point, frame, session);
                session.reply.extend(encode_frame(kind, &[], serial));
            }
            _ => {}
        }
        Step::Consumed(frame.len())
    }
}

fn keep(point: Result<Point, String>, frame: &[u8], session: &mut Session) {
    if let Err(message) = point.and_then(|point| session.push(PROTOCOL.source, point)) {
        session.keep_unreadable(PROTOCOL.source, message, frame);
    }
}

fn skip_to_next_start(input: &[u8]) -> Step {
    Step::Corrupt(1 + memchr::memchr2(0x78, 0x79, &input[1..]).unwrap_or(input.len() - 1))
}

fn read_position(kind: u8, content: &[u8], session: &mut Session) -> Option<Point> {
    let is_imei = |at: usize| {
        content[at] < 0x10
            && content[at..at + 8]
                .iter()
                .all(|byte| byte >> 4 < 10 && byte & 0xf < 10)
    };
    // Two dialects put the IMEI ahead of the GPS block.
    let start = match (kind, content.len()) {
        (LOCATION, 34) if is_imei(0) => 8,
        (LOCATION_WITH_TAIL, 55) if is_imei(1) => 15,
        _ => 0,
    };
    let mut input = ByteReader(&content[start..]);
    let [year, month, day, hour, minute, second] = input.array()?.map(|byte: u8| byte as i8);
    let [satellites] = input.array::<1>()?;
    let lat = input.unsigned(4)? as f64 / UNITS_PER_DEGREE;
    let lon = input.unsigned(4)? as f64 / UNITS_PER_DEGREE;
    let [speed] = input.array::<1>()?;
    let flags = input.unsigned(2)? as u16;
    let time = DateTime::new(
        2000 + i16::from(year as u8),
        month,
        day,
        hour,
        minute,
        second,
        0,
    )
    .ok();
    let time = time.and_then(|time| Millis::from_utc(time.date(), time.time()));
    if ALARMS.contains(&kind) {
        read_alarm(input.0, &mut session.attributes);
    } else if kind != LOCATION && start == 0 {
        read_tail(kind, input, &mut session.attributes);
    }
    let lat = Degrees::new(if flags & NORTH != 0 { lat } else { -lat });
    let lon = Degrees::new(if flags & WEST != 0 { -lon } else { lon });
    Some(Point {
        speed_kmh: Tenths::whole(speed),
        heading: Tenths::whole(flags & HEADING),
        satellites: Some(satellites & 0xf),
        valid: flags & HAS_FIX != 0 && time.is_some(),
        ..Point::new(time.unwrap_or(session.now), lat, lon)
    })
}

/// Any other layout is a dialect, of which only the GPS block is understood.
fn read_tail(kind: u8, mut input: ByteReader<'_>, attributes: &mut AttributeWriter) -> Option<()> {
    let (area_width, cell_width) = if kind == LOCATION_4G { (4, 8) } else { (2, 3) };
    let mcc = input.unsigned(2)?;
    let cell = [
        mcc & 0x7fff,
        input.unsigned(if mcc & 0x8000 == 0 { 1 } else { 2 })?,
        input.unsigned(area_width)?,
        input.unsigned(cell_width)?,
    ];
    let [ignition, reason, reupload] = input.array().filter(|_| matches!(input.0.len(), 0 | 4))?;
    for (name, number) in ["mcc", "mnc", "lac", "cell_id"].into_iter().zip(cell) {
        attributes.add(Key::Text(name), Value::Int(number as i64));
    }
    attributes.add(Key::IGNITION, Value::Bool(ignition != 0));
    attributes.add(Key::Text("upload_reason"), Value::Int(reason.into()));
    attributes.add(Key::Text("reupload"), Value::Bool(reupload != 0));
    attributes.add(Key::ODOMETER_M, Value::Int(input.unsigned(4)? as i64));
    Some(())
}

/// It has a cell in place of the GPS block, and no time.
fn read_cell_alarm(content: &[u8], session: &mut Session) -> Option<Point> {
    const CELL_BYTES: usize = 8;
    let state = content.get(CELL_BYTES..)?.try_into().ok()?;
    read_alarm_state(state, &mut session.attributes);
    Some(Point::without_position(session.now))
}

/// `rest` follows the GPS block.
fn read_alarm(rest: &[u8], attributes: &mut AttributeWriter) {
    match *rest {
        _ if matches!(rest.len(), 14 | 18) => {
            let (state, mileage) = rest[9..].split_first_chunk().expect("it is long enough");
            read_alarm_state(*state, attributes);
            if let Some(metres) = ByteReader(mileage).unsigned(4) {
                attributes.add(Key::ODOMETER_M, Value::Int(metres as i64));
            }
        }
        // Its cell has no length before it, and only the status says which alarm it is.
        [.., status, _, _, _, _] if rest.len() == 13 => {
            let name = match (status >> 3) & 0b111 {
                1 => "vibration",
                2 => "power_cut",
                3 => "low_battery",
                4 => "sos",
                _ => UNKNOWN_ALARM,
            };
            attributes.add(Key::ALARM, Value::Text(name));
        }
        [.., code, _] if rest.len() == 15 => read_alarm_code(code, attributes),
        _ => attributes.add(Key::ALARM, Value::Text(UNKNOWN_ALARM)),
    }
}

fn read_alarm_state([status, battery, signal, code, _]: [u8; 5], attributes: &mut AttributeWriter) {
    attributes.add(Key::IGNITION, Value::Bool(status & 0b10 != 0));
    attributes.add(Key::CHARGING, Value::Bool(status & 0b100 != 0));
    for (name, number) in [
        ("status", status),
        ("battery_level", battery),
        ("signal", signal),
    ] {
        attributes.add(Key::Text(name), Value::Int(number.into()));
    }
    read_alarm_code(code, attributes);
}

fn read_alarm_code(code: u8, attributes: &mut AttributeWriter) {
    attributes.add(Key::Text("alarm_code"), Value::Int(code.into()));
    // Above these, a code's meaning depends on the model.
    let names = [
        "sos",
        "power_cut",
        "vibration",
        "fence_entered",
        "fence_left",
        "overspeed",
    ];
    if let Some(name) = usize::from(code)
        .checked_sub(1)
        .and_then(|index| names.get(index))
    {
        attributes.add(Key::ALARM, Value::Text(name));
    }
}

fn encode_time(time: Millis) -> [u8; 6] {
    let utc = TimeZone::UTC.to_datetime(time.timestamp());
    [
        (utc.year() - 2000) as i8,
        utc.month(),
        utc.day(),
        utc.hour(),
        utc.minute(),
        utc.second(),
    ]
    .map(|part| part as u8)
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

/// `imei` is 15 digits.
fn encode_conversation(imei: &str, points: &[Point]) -> Vec<u8> {
    let mut bytes = encode_login(imei);
    bytes.extend(points.iter().flat_map(encode_location));
    bytes
}

pub(crate) fn encode_login(imei: &str) -> Vec<u8> {
    encode_frame(
        LOGIN,
        &hex::decode(format!("0{imei}")).unwrap_or_default(),
        &[0, 1],
    )
}

pub(crate) fn encode_location(point: &Point) -> Vec<u8> {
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
        &encode_time(point.time)[..],
        &satellites,
        &magnitude(point.lat),
        &magnitude(point.lon),
        &speed,
        &flags.to_be_bytes(),
        &[0; 8],
    ];
    encode_frame(LOCATION, &block.concat(), &[0, 2])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_request_is_answered_with_the_present() {
        let now = crate::fix::time::parse_utc("2015-12-29T00:00:21Z").unwrap();
        let mut session = Session::new(now, Some("1".to_owned()));
        assert_eq!(
            Gt06.decode(&hex::decode("7878058A000688290D0A").unwrap(), &mut session),
            Step::Consumed(10)
        );
        assert_eq!(
            hex::encode_upper(session.reply),
            "78780B8A0F0C1D0000150006F0860D0A"
        );
    }
}
