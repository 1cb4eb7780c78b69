//! H02, as Sinotrack's trackers and their clones speak it: text and binary on one connection.

use jiff::tz::TimeZone;

use super::bytes::{from_bcd, is_bcd, utc_time};
use super::decoder::{point_or_alarm, unreadable};
use super::{
    BuffersWhen, Decoder, Exchange, Listener, Protocol, Resending, Session, Simulator, Step,
};
use crate::fix::time::{clock_digits, date_digits};
use crate::fix::{Degrees, Key, Millis, Point, Source, SpeedUnit, Tenths, Value, check_device_id};

pub(crate) const PROTOCOL: Protocol = Protocol {
    name: "h02",
    title: "H02",
    source: Source(7),
    listener: Some(Listener {
        default_port: 5013,
        is_on_unless_named: false,
        new_decoder: |_| Box::<H02>::default(),
        datagrams: None,
        simulator: Simulator {
            login: None,
            report: simulate_report,
        },
    }),
    resending: Resending::Never(BuffersWhen::ConnectionIsRefused),
    may_send_local_time: true,
    is_text: true,
    decode_letter: |message, _, session| _ = H02::default().decode(message, session),
};

const MAX_TEXT_BYTES: usize = 1024;
/// The part of a binary message that all models share.
const BINARY_BYTES: usize = 32;
const MAX_TAIL_BYTES: usize = 48;
const BINARY_MAKER: &str = "HQ";

const POSITION_TYPES: [&str; 8] = ["V1", "V2", "V4", "V5", "V6", "V8", "V19", "VI1"];
/// Their last field is the status.
const CELL_TYPES: [&str; 3] = ["NBR", "V3", "LINK"];
const GREETINGS: [&str; 2] = ["V0", "HTBT"];
const CHATTER: [&str; 2] = ["SMS", "XT"];
/// Where the status is in a message whose position is blank.
const USUAL_STATUS_FIELD: usize = 12;

const IGNITION_BIT: u32 = 10;
/// For an alarm, a clear bit means that it is on.
const SOS_BIT: u32 = 1;
const LASTING_ALARMS: [(u32, &str); 3] = [(0, "vibration"), (2, "overspeed"), (19, "power_cut")];

#[derive(Default)]
struct H02 {
    /// Nothing marks the end of a binary message, so what follows one is its tail until the next
    /// message is seen to begin. This is how much longer that may be.
    tail_room: usize,
}

/// Whether some bytes begin a message.
#[derive(PartialEq)]
enum Start {
    Yes,
    No,
    TooShortToTell,
}

impl Decoder for H02 {
    fn decode(&mut self, input: &[u8], session: &mut Session) -> Step {
        let start_at = |at: usize| match input[at] {
            b'*' => text_start(&input[at..]),
            b'$' | b'X' => binary_start(&input[at..], session.device.as_deref()),
            _ => Start::No,
        };
        let first = (0..input.len()).find(|at| start_at(*at) != Start::No);
        match (first.unwrap_or(input.len()), input) {
            (_, []) => Step::NeedMore,
            (0, _) if start_at(0) == Start::TooShortToTell => Step::NeedMore,
            (0, [b'*', ..]) => self.decode_text(input, session),
            (0, _) => self.decode_binary(input, session),
            (len, _) if self.tail_room > 0 => {
                let len = len.min(self.tail_room);
                self.tail_room -= len;
                Step::Passed(len)
            }
            (_, [b'\r' | b'\n', ..]) => Step::Passed(1),
            (len, _) => Step::skip_junk(len, session),
        }
    }

    /// A tail may well end in a byte that could begin a message.
    fn is_in_a_message(&self, input: &[u8]) -> bool {
        !input.is_empty() && self.tail_room == 0
    }
}

/// `*`, two letters and a comma.
fn text_start(input: &[u8]) -> Start {
    let fits = |(at, byte): (usize, &u8)| match at {
        0 => *byte == b'*',
        1 | 2 => byte.is_ascii_alphabetic(),
        _ => *byte == b',',
    };
    match input.iter().take(4).enumerate().all(fits) {
        false => Start::No,
        true if input.len() < 4 => Start::TooShortToTell,
        true => Start::Yes,
    }
}

/// `$` and the connection's own id are a start. Anything else has to look the part, since a tail
/// may hold any byte, and other forms have their fields elsewhere.
fn binary_start(input: &[u8], device: Option<&str>) -> Start {
    // The id, the time and the date.
    if !is_bcd(&input[1..input.len().min(12)]) || (input[0] == b'X' && device.is_none()) {
        return Start::No;
    }
    let Some(block) = input.first_chunk::<BINARY_BYTES>() else {
        return Start::TooShortToTell;
    };
    let own_id = device.and_then(|device| hex::decode(device).ok());
    let own_start = own_id.and_then(|id| memchr::memmem::find(block, &[&b"$"[..], &id].concat()));
    let is_undated = block[9..12] == [0; 3] && device.is_none();
    let is_start = match own_start {
        Some(at) => at == 0,
        None => (binary_time(block).is_some() || is_undated) && binary_point(block).is_some(),
    };
    if is_start { Start::Yes } else { Start::No }
}

impl H02 {
    fn decode_binary(&mut self, input: &[u8], session: &mut Session) -> Step {
        let Some(block) = input.first_chunk::<BINARY_BYTES>() else {
            return Step::NeedMore;
        };
        // The form X has the mileage in place of the id, and is otherwise the same.
        if block[0] == b'$'
            && let Some(login) = session.login_for(&hex::encode(&block[1..6]))
        {
            return login;
        }
        self.tail_room = MAX_TAIL_BYTES;
        let time = binary_time(block);
        let [.., a, b, c, d, _, _, _] = *block;
        let has_alarm = read_status(u32::from_be_bytes([a, b, c, d]), time, session);
        let point = binary_point(block).map(|point| Point {
            time: time.unwrap_or(session.now),
            valid: point.valid && time.is_some(),
            ..point
        });
        let point = point
            .or_else(|| has_alarm.then(|| Point::without_position(session.now)))
            .ok_or_else(|| unreadable("position", Some(&hex::encode(&block[12..25]))));
        session.keep(PROTOCOL.source, point, block);
        let device = session.device.as_deref().unwrap_or_default();
        let reply = receipt(BINARY_MAKER, device, session.now);
        session.reply.extend(reply.bytes());
        Step::Consumed(BINARY_BYTES)
    }

    fn decode_text(&mut self, input: &[u8], session: &mut Session) -> Step {
        self.tail_room = 0;
        let Some(end) = memchr::memchr(b'#', &input[..input.len().min(MAX_TEXT_BYTES)]) else {
            return match input.len() < MAX_TEXT_BYTES {
                true => Step::NeedMore,
                false => Step::skip_junk(1, session),
            };
        };
        let raw = &input[..=end];
        let text = String::from_utf8_lossy(&input[1..end]);
        let fields: Vec<_> = text.split(',').map(str::trim).collect();
        let [maker, device, kind, ..] = fields[..] else {
            return Step::skip_junk(raw.len(), session);
        };
        if check_device_id(device).is_err() {
            return Step::skip_junk(raw.len(), session);
        }
        if let Some(login) = session.login_for(device) {
            return login;
        }
        if POSITION_TYPES.contains(&kind) {
            read_text_position(&fields, raw, session);
        } else if CELL_TYPES.contains(&kind) {
            keep_if_alarm(fields.last().copied(), raw, session);
        } else if !GREETINGS.contains(&kind) && !CHATTER.contains(&kind) {
            session.keep_unsupported(PROTOCOL.source, &format!("type {kind:.16}"), raw);
        }
        let reply = match kind {
            "V1" | "NBR" => confirmation(maker, device, kind, session.now),
            "V4" => String::new(),
            _ if GREETINGS.contains(&kind) => format!("*{maker},{device},{kind}#"),
            _ if CELL_TYPES.contains(&kind) || CHATTER.contains(&kind) => String::new(),
            _ => receipt(maker, device, session.now),
        };
        session.reply.extend(reply.bytes());
        Step::Consumed(raw.len())
    }
}

fn confirmation(maker: &str, device: &str, kind: &str, now: Millis) -> String {
    let now = now.timestamp().strftime("%Y%m%d%H%M%S");
    format!("*{maker},{device},V4,{kind},{now}#")
}

/// Some models repeat old positions until they get one.
fn receipt(maker: &str, device: &str, now: Millis) -> String {
    let now = now.timestamp().strftime("%H%M%S");
    format!("*{maker},{device},R12,{now}#")
}

fn binary_time(block: &[u8; BINARY_BYTES]) -> Option<Millis> {
    let [hour, minute, second, day, month, year] = from_bcd(*block[6..].first_chunk()?)?;
    utc_time([year, month, day, hour, minute, second])
}

/// All but its time.
fn binary_point(block: &[u8; BINARY_BYTES]) -> Option<Point> {
    const HAS_FIX: u8 = 2;
    const NORTH: u8 = 4;
    const EAST: u8 = 8;
    let digits = hex::encode(&block[12..25]);
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let (lat, lon, motion) = (&digits[..8], &digits[10..19], &digits[20..]);
    if ![lat, lon, motion].into_iter().all(is_digits) {
        return None;
    }
    let flags = block[21] & 0xf;
    let (lat, lat_is_sound) = coordinate(lat, if flags & NORTH != 0 { "N" } else { "S" })?;
    let (lon, lon_is_sound) = coordinate(lon, if flags & EAST != 0 { "E" } else { "W" })?;
    Some(Point {
        speed_kmh: SpeedUnit::Knots.to_kmh(motion[..3].parse().ok()?),
        heading: Tenths::unsigned(motion[3..].parse().ok()?),
        valid: flags & HAS_FIX != 0 && lat_is_sound && lon_is_sound,
        ..Point::new(Millis::MIN, lat, lon)
    })
}

/// Degrees and minutes, as `4605.757`, `46057570` or `-46-05.757`.
fn coordinate(number: &str, hemisphere: &str) -> Option<(Degrees, bool)> {
    let number = number.trim_start_matches('-');
    let number = match number.split_once('-') {
        Some((degrees, minutes)) => {
            degrees.parse::<f64>().ok()? * 100.0 + minutes.parse::<f64>().ok()?
        }
        None if number.contains('.') => number.parse().ok()?,
        None => number.parse::<f64>().ok()? / 1e4,
    };
    Degrees::from_joined_minutes(number, hemisphere)
}

fn read_text_position(fields: &[&str], raw: &[u8], session: &mut Session) {
    const BEFORE_NORTH: usize = 3;
    let is_position = |window: &[&str]| matches!(window, [_, _, _, "N" | "S", _, "E" | "W"]);
    let start = fields.windows(BEFORE_NORTH + 3).position(is_position);
    let position = start.map_or(&[][..], |start| &fields[start..]);
    let [clock, lock, lat, north, lon, east, ref rest @ ..] = *position else {
        if fields.iter().any(|field| looks_like_a_coordinate(field)) {
            session.keep_unsupported(PROTOCOL.source, "this layout of a position", raw);
        }
        return keep_if_alarm(fields.get(USUAL_STATUS_FIELD).copied(), raw, session);
    };
    let field = |index: usize| rest.get(index).copied().unwrap_or_default();
    // Some models put the battery's level before the date.
    let date_at = if matches!(field(2).len(), 1..=3) {
        3
    } else {
        2
    };
    let status = match fields {
        [_, _, "V19", .., last] => last,
        _ => field(date_at + 1),
    };
    if lat.is_empty() && lon.is_empty() {
        return keep_if_alarm(Some(status), raw, session);
    }
    let time = date_digits(field(date_at))
        .zip(clock_digits(clock))
        .and_then(|(date, clock)| Millis::from_utc(date, clock));
    let has_lock = lock == "A" || lock.starts_with(|first: char| first.is_ascii_digit());
    let mut valid = has_lock && time.is_some();
    let has_alarm = parse_status(status).is_some_and(|status| read_status(status, time, session));
    let mut read = |name: &str, number: &str, hemisphere: &str| {
        let (degrees, is_sound) =
            coordinate(number, hemisphere).ok_or_else(|| unreadable(name, Some(number)))?;
        valid &= is_sound;
        Ok(degrees)
    };
    let lat = read("lat", lat, north);
    let lon = read("lon", lon, east);
    let number = |text: &str| match text {
        "" => Some(0.0),
        _ => text.parse().ok(),
    };
    let point = point_or_alarm(
        Ok(time.unwrap_or(session.now)),
        lat,
        lon,
        has_alarm.then_some(session.now),
    );
    let point = point.map(|point| Point {
        speed_kmh: number(field(0)).map_or(Tenths::UNKNOWN, |knots| SpeedUnit::Knots.to_kmh(knots)),
        heading: number(field(1)).map_or(Tenths::UNKNOWN, Tenths::unsigned),
        valid: point.valid && valid,
        ..point
    });
    session.keep(PROTOCOL.source, point, raw);
}

fn looks_like_a_coordinate(field: &str) -> bool {
    let has_decimals = field
        .split_once('.')
        .is_some_and(|(_, decimals)| decimals.len() >= 3);
    has_decimals && field.parse::<f64>().is_ok_and(|number| number != 0.0)
}

/// For a message with no position.
fn keep_if_alarm(status: Option<&str>, raw: &[u8], session: &mut Session) {
    let status = status.and_then(parse_status);
    if status.is_some_and(|status| read_status(status, None, session)) {
        let point = Point::without_position(session.now);
        session.keep(PROTOCOL.source, Ok(point), raw);
    }
    session.attributes.clear();
}

fn parse_status(text: &str) -> Option<u32> {
    let mut bytes = [0; 4];
    hex::decode_to_slice(text, &mut bytes).ok()?;
    Some(u32::from_be_bytes(bytes))
}

/// Says whether it raises an alarm.
fn read_status(status: u32, time: Option<Millis>, session: &mut Session) -> bool {
    let is_set = |bit: u32| status >> bit & 1 == 1;
    let attributes = &mut session.attributes;
    attributes.add(Key::IGNITION, Value::Bool(is_set(IGNITION_BIT)));
    attributes.add(Key::Text("status"), Value::Text(&format!("{status:08x}")));
    // No tracker has every alarm at once: this one does not fill the word in.
    if status == 0 {
        return false;
    }
    let mut alarms = Vec::from_iter((!is_set(SOS_BIT)).then_some("sos"));
    for (bit, alarm) in LASTING_ALARMS {
        if session
            .memory
            .note_alarm(alarm, !is_set(bit), time, session.now)
        {
            alarms.push(alarm);
        }
    }
    session.add_alarms(&alarms);
    !alarms.is_empty()
}

fn simulate_report(device: &str, point: &Point) -> Exchange {
    let utc = TimeZone::UTC.to_datetime(point.time.timestamp());
    let clock = utc.strftime("%H%M%S");
    let date = utc.strftime("%d%m%y");
    let north = if point.lat.0 < 0 { 'S' } else { 'N' };
    let east = if point.lon.0 < 0 { 'W' } else { 'E' };
    let lat = point.lat.joined_minutes();
    let lon = point.lon.joined_minutes();
    let knots = point.speed_kmh.get().unwrap_or(0.0) / 1.852;
    let heading = point.heading.get().unwrap_or(0.0);
    let message = format!(
        "*HQ,{device},V1,{clock},A,{lat:.4},{north},{lon:.4},{east},{knots:.2},{heading},{date},FFFFFFFF#"
    );
    Exchange {
        message: message.into_bytes(),
        reply: confirmation("HQ", device, "V1", point.time).into_bytes(),
    }
}
