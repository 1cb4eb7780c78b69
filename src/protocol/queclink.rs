//! Queclink's @Track, in ASCII.
//!
//! The fields around a position differ by model, firmware and settings. So there is no table of
//! models: positions are found by their shape, and other values by their distance from one.

use std::time::Duration;

use super::{
    BuffersWhen, Decoder, Exchange, Listener, Protocol, Resending, Session, Simulator, Step,
};
use crate::fix::time::clock_digits;
use crate::fix::{AttributeWriter, Degrees, Key, Millis, Point, Source, Tenths, Value};

pub(crate) const PROTOCOL: Protocol = Protocol {
    name: "queclink",
    title: "Queclink",
    source: Source(9),
    listener: Some(Listener {
        default_port: 5004,
        is_on_unless_named: false,
        new_decoder: |_| Box::new(Queclink),
        datagrams: None,
        simulator: Simulator {
            login: None,
            report: simulate_report,
        },
    }),
    resending: Resending::Never(BuffersWhen::ConnectionIsRefused),
    may_send_local_time: false,
    is_text: true,
    decode_letter: |message, _, session| _ = Queclink.decode(message, session),
};

const MAX_MESSAGE_BYTES: usize = 8192;
const HEADS: [&str; 3] = ["+RESP:", "+BUFF:", "+ACK:"];
/// Power, information, versions and the data link: they have no position.
const CHATTER: [&str; 12] = [
    "GTPNA", "GTPFA", "GTINF", "GTVER", "GTPDP", "GTALL", "GTALM", "GTCID", "GTCSQ", "GTBAT",
    "GTTMZ", "GTIOS",
];
const PERIODIC: [&str; 2] = ["GTFRI", "GTERI"];
const IGNITION_ON: [&str; 2] = ["GTIGN", "GTVGN"];
const IGNITION_OFF: [&str; 2] = ["GTIGF", "GTVGF"];
/// A position that is older than this does not tell when an alarm happened.
const STALE_AFTER: Duration = Duration::from_secs(60);

struct Queclink;

impl Decoder for Queclink {
    fn decode(&mut self, input: &[u8], session: &mut Session) -> Step {
        let skip_to_next_start = |session: &Session| {
            let len = 1 + memchr::memchr(b'+', &input[1..]).unwrap_or(input.len() - 1);
            Step::skip_junk(len, session)
        };
        let may_begin = |head: &&str| {
            head.bytes()
                .zip(input)
                .all(|(ours, theirs)| ours == *theirs)
        };
        match input {
            [] => return Step::NeedMore,
            [b'\r' | b'\n' | 0, ..] => return Step::Passed(1),
            _ if !HEADS.iter().any(may_begin) => return skip_to_next_start(session),
            _ => {}
        }
        let Some(end) = memchr::memchr(b'$', &input[..input.len().min(MAX_MESSAGE_BYTES)]) else {
            return match input.len() < MAX_MESSAGE_BYTES {
                true => Step::NeedMore,
                false => skip_to_next_start(session),
            };
        };
        let raw = &input[..=end];
        let text = String::from_utf8_lossy(&input[..end]);
        let Some(message) = Message::split(&text) else {
            return skip_to_next_start(session);
        };
        if let Some(login) = session.login_for(message.device) {
            return login;
        }
        message.read(raw, session);
        session.reply.extend(message.reply().bytes());
        Step::Consumed(raw.len())
    }
}

struct Message<'a> {
    /// `+RESP`, `+BUFF` or `+ACK`.
    head: &'a str,
    kind: &'a str,
    device: &'a str,
    fields: Vec<&'a str>,
}

impl<'a> Message<'a> {
    fn split(text: &'a str) -> Option<Self> {
        // One that has lost its end must not take the next one's position for its own.
        if HEADS.iter().any(|head| text[1..].contains(head)) {
            return None;
        }
        let fields: Vec<_> = text.split(',').collect();
        let (head, kind) = fields[0].split_once(':')?;
        // An IMEI or an MEID. The oldest models have no version before it.
        let is_id = |field: &&&str| matches!(field.len(), 14 | 15) && is_hex(field);
        let device = fields
            .get(2)
            .filter(is_id)
            .or(fields.get(1).filter(is_id))?;
        Some(Self {
            head,
            kind,
            device,
            fields,
        })
    }

    fn reply(&self) -> String {
        let count = self.field_from_end(0);
        match (self.head, self.kind) {
            ("+ACK", "GTHBD") => format!("+SACK:GTHBD,{},{count}$", self.fields[1]),
            _ if count.len() == 4 && is_hex(count) => format!("+SACK:{count}$"),
            _ => String::new(),
        }
    }

    fn field_from_end(&self, skipped: usize) -> &'a str {
        self.fields.iter().nth_back(skipped).unwrap_or(&"")
    }

    fn positions(&self) -> Vec<Position<'_>> {
        let windows = self.fields.windows(3).enumerate();
        let found = windows.filter(|(_, window)| {
            is_coordinate(window[0]) && is_coordinate(window[1]) && is_digits(window[2], 14)
        });
        let fields = &self.fields;
        found.map(|(at, _)| Position { fields, at }).collect()
    }

    fn read(&self, raw: &[u8], session: &mut Session) {
        if self.head == "+ACK" {
            return;
        }
        let positions = self.positions();
        let (Some(first), Some((last, earlier))) = (positions.first(), positions.split_last())
        else {
            return self.read_without_position(raw, session);
        };
        if self.fields[1] == self.device {
            return session.keep_unsupported(PROTOCOL.source, "the GT300 dialect", raw);
        }
        for position in earlier {
            let point = self.read_position(position, session);
            session.keep(PROTOCOL.source, Ok(point), raw);
        }
        let point = self.read_position(last, session);
        self.read_state(first, last, &mut session.attributes);
        let alarm = self.alarm(Some(first));
        let alarm_apart = alarm.filter(|_| self.is_stale(&point, session.now));
        if alarm_apart.is_none() {
            session.add_alarms(alarm.as_slice());
        }
        session.keep(PROTOCOL.source, Ok(point), raw);
        if let Some(alarm) = alarm_apart {
            session.push_alarm_apart(PROTOCOL.source, alarm, session.now, point);
        }
    }

    /// Many events come with the last known position, and its time. The send time may be local, so
    /// it can only show that a message was not merely delayed.
    fn is_stale(&self, point: &Point, now: Millis) -> bool {
        let is_far = |time: Millis| time.distance_to(point.time) > STALE_AFTER;
        let sent = parse_time(self.field_from_end(1));
        self.head == "+RESP" && !point.valid && is_far(now) && sent.is_none_or(is_far)
    }

    /// Before the first lock, a position's fields are there but empty.
    fn read_without_position(&self, raw: &[u8], session: &mut Session) {
        let alarm = self.alarm(None);
        let has_decimals = self.fields.iter().any(|field| looks_like_degrees(field));
        if has_decimals && !CHATTER.contains(&self.kind) {
            let what = format!("this layout of {:.16}", self.kind);
            session.keep_unsupported(PROTOCOL.source, &what, raw);
        }
        let ignition = self.ignition_by_type().filter(|_| self.head == "+RESP");
        if alarm.is_some() || ignition.is_some() {
            session.add_alarms(alarm.as_slice());
            if let Some(is_on) = ignition {
                session.attributes.add(Key::IGNITION, Value::Bool(is_on));
            }
            self.add_origin(false, &mut session.attributes);
            let point = Point::without_position(session.now);
            session.keep(PROTOCOL.source, Ok(point), raw);
        }
    }

    fn read_position(&self, position: &Position<'_>, session: &mut Session) -> Point {
        let number = |offset: isize| position.field(offset).parse::<f64>().ok();
        let degrees = |offset: isize| Degrees::new(number(offset).unwrap_or_default());
        let time = parse_time(position.field(2));
        let hdop = number(-4).filter(|hdop| hdop.is_finite());
        let mut point = Point {
            speed_kmh: number(-3).map_or(Tenths::UNKNOWN, Tenths::unsigned),
            heading: number(-2).map_or(Tenths::UNKNOWN, Tenths::unsigned),
            altitude_m: number(-1).map_or(Tenths::UNKNOWN, Tenths::new),
            satellites: position.satellites(),
            ..Point::new(time.unwrap_or(session.now), degrees(1), degrees(0))
        };
        point.valid = hdop != Some(0.0) && time.is_some() && point.on_earth();
        if let Some(hdop) = hdop.filter(|hdop| *hdop > 0.0) {
            session.attributes.add(Key::HDOP, Value::number(hdop));
        }
        if hdop == Some(0.0) && !PERIODIC.contains(&self.kind) {
            session.attributes.add(Key::LAST_KNOWN, Value::Bool(true));
        }
        self.add_origin(point.valid, &mut session.attributes);
        point
    }

    fn add_origin(&self, is_valid: bool, attributes: &mut AttributeWriter) {
        attributes.add(Key::Text("report"), Value::Text(self.kind));
        attributes.add(Key::Text("reupload"), Value::Bool(self.head == "+BUFF"));
        let sent = self.field_from_end(1);
        if !is_valid && is_digits(sent, 14) {
            attributes.add(Key::Text("send_time"), Value::Text(sent));
        }
    }

    /// The values that a message has once.
    fn read_state(&self, first: &Position<'_>, last: &Position<'_>, out: &mut AttributeWriter) {
        let end = last.end();
        let mut ignition = self.ignition_by_type();
        // Those messages have the hour meter first.
        let mileage_at = end + isize::from(ignition.is_some());
        let kilometres = [7, mileage_at].map(|offset| parse_mileage(last.field(offset)));
        if let Some(kilometres) = kilometres.into_iter().flatten().next() {
            out.add(
                Key::ODOMETER_M,
                Value::number((kilometres * 1000.0).round()),
            );
        }
        if PERIODIC.contains(&self.kind) {
            let supply = first.field(-7);
            if is_digits(supply, 4) || is_digits(supply, 5) {
                out.add(Key::SUPPLY_MV, Value::Int(supply.parse().unwrap_or(0)));
            }
            let status = (end..=end + 9).find_map(|offset| parse_status(last.field(offset)));
            if let Some([state, inputs, outputs]) = status {
                out.add(Key::INPUTS, Value::Int(inputs.into()));
                out.add(Key::OUTPUTS, Value::Int(outputs.into()));
                ignition = ignition_in(state);
            }
        }
        if let Some(is_on) = ignition {
            out.add(Key::IGNITION, Value::Bool(is_on));
        }
        if self.kind == "GTIDA" && !first.field(-7).is_empty() {
            out.add(Key::DRIVER, Value::Text(first.field(-7)));
        }
    }

    fn ignition_by_type(&self) -> Option<bool> {
        let is_on = IGNITION_ON.contains(&self.kind);
        (is_on || IGNITION_OFF.contains(&self.kind)).then_some(is_on)
    }

    fn alarm(&self, first: Option<&Position<'_>>) -> Option<&'static str> {
        let last_digit = |offset: isize| first?.field(offset).chars().next_back();
        Some(match (self.kind, last_digit(-6)) {
            ("GTSOS", _) => "sos",
            ("GTTOW", _) => "towed",
            ("GTCRA", _) => "crash",
            ("GTMPF" | "GTEPF", _) => "power_cut",
            ("GTBPL", _) => "low_battery",
            ("GTEPS", _) => "low_power",
            ("GTJDR", _) => "jamming",
            ("GTJDS", _) if last_digit(-5) == Some('2') => "jamming",
            ("GTGEO", Some('1')) => "fence_entered",
            ("GTGEO", Some('0')) => "fence_left",
            ("GTHBM", Some('0' | '3')) => "harsh_braking",
            ("GTHBM", Some('1' | '4')) => "harsh_acceleration",
            ("GTHBM", Some('2')) => "harsh_cornering",
            _ => return None,
        })
    }
}

/// The fields around a longitude.
struct Position<'a> {
    fields: &'a [&'a str],
    at: usize,
}

impl<'a> Position<'a> {
    fn field(&self, offset: isize) -> &'a str {
        let index = self.at.checked_add_signed(offset);
        index.and_then(|at| self.fields.get(at)).unwrap_or(&"")
    }

    /// Each of its two bits adds a field after the cell.
    fn append_mask(&self) -> u8 {
        match self.field(7) {
            "01" => 1,
            "02" => 2,
            "03" => 3,
            _ => 0,
        }
    }

    fn satellites(&self) -> Option<u8> {
        let count = self.field(8).parse().ok();
        count.filter(|_| self.append_mask() & 1 != 0)
    }

    /// The offset of the first field after it.
    fn end(&self) -> isize {
        8 + self.append_mask().count_ones() as isize
    }
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn is_digits(text: &str, len: usize) -> bool {
    text.len() == len && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// How many digits follow the point, if it is a decimal.
fn decimal_places(text: &str) -> Option<usize> {
    let (whole, fraction) = text.strip_prefix('-').unwrap_or(text).split_once('.')?;
    let is_number = |part: &str| (1..=15).contains(&part.len()) && is_digits(part, part.len());
    (is_number(whole) && is_number(fraction)).then_some(fraction.len())
}

fn is_coordinate(text: &str) -> bool {
    decimal_places(text) == Some(6)
}

fn looks_like_degrees(text: &str) -> bool {
    decimal_places(text) >= Some(4)
}

fn parse_mileage(text: &str) -> Option<f64> {
    let kilometres = text.parse().ok();
    kilometres.filter(|kilometres| decimal_places(text) == Some(1) && *kilometres >= 0.0)
}

/// `YYYYMMDDhhmmss`.
fn parse_time(text: &str) -> Option<Millis> {
    let (date, clock) = text.split_at_checked(8).filter(|_| is_digits(text, 14))?;
    Millis::from_utc(date.parse().ok()?, clock_digits(clock)?)
}

/// The state, the inputs and the outputs.
fn parse_status(text: &str) -> Option<[u8; 3]> {
    let bytes = hex::decode(text)
        .ok()
        .filter(|bytes| matches!(bytes.len(), 3 | 5))?;
    let status: [u8; 3] = *bytes.last_chunk()?;
    let is_a_state = ignition_in(status[0]).is_some() || matches!(status[0], 0x41 | 0x42);
    is_a_state.then_some(status)
}

fn ignition_in(state: u8) -> Option<bool> {
    match state {
        0x11 | 0x12 | 0x16 | 0x1a => Some(false),
        0x21 | 0x22 => Some(true),
        _ => None,
    }
}

fn simulate_report(device: &str, point: &Point) -> Exchange {
    let [speed, heading, altitude] =
        [point.speed_kmh, point.heading, point.altitude_m].map(|value| value.get().unwrap_or(0.0));
    let lat = point.lat.get();
    let lon = point.lon.get();
    let time = point.time.timestamp().strftime("%Y%m%d%H%M%S");
    let position = format!("1,{speed:.1},{heading},{altitude:.1},{lon:.6},{lat:.6},{time}");
    let message = format!(
        "+RESP:GTFRI,060100,{device},,12500,10,1,{position},0222,0010,2F31,7621,00,2000.0,,,,80,220100,,,,{time},0001$"
    );
    Exchange {
        message: message.into_bytes(),
        reply: b"+SACK:0001$".to_vec(),
    }
}
