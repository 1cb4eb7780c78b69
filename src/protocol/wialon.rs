//! Wialon IPS 1.1 and 2.0.

use std::io::Read;
use std::time::Duration;

use flate2::read::ZlibDecoder;
use jiff::tz::TimeZone;

use super::bytes::CRC_ARC;
use super::decoder::{point_or_alarm, unreadable};
use super::{Decoder, Exchange, Flaw, Listener, Protocol, Resending, Session, Simulator, Step};
use crate::fix::time::{clock_digits, date_digits};
use crate::fix::{
    AttributeWriter, Degrees, Key, Millis, Point, Source, Tenths, Value, check_device_id, flag_word,
};

pub(crate) const PROTOCOL: Protocol = Protocol {
    name: "wialon",
    title: "Wialon IPS",
    source: Source(4),
    listener: Some(Listener {
        default_port: 5039,
        is_on_unless_named: true,
        new_decoder: |options| {
            Box::new(Wialon {
                ignores_checksums: options.ignore_wialon_checksums,
            })
        },
        datagrams: None,
        simulator: Simulator {
            login: Some(simulate_login),
            report: |_, point| simulate_short_data(point),
        },
    }),
    resending: Resending::UntilAcked {
        longest_delay: Duration::from_secs(3),
    },
    may_send_local_time: false,
    is_text: true,
    decode_letter: |raw, _, session| decode_letter(raw, session),
};

const COMPRESSED: u8 = 0xff;
const MAX_LINE_BYTES: usize = 4 << 20;
const MAX_LOGIN_BYTES: usize = 512;
const MAX_BLACK_BOX_RECORDS: usize = 20_000;
const SHORT_FIELDS: usize = 10;
const LONG_FIELDS: usize = 16;

struct Wialon {
    ignores_checksums: bool,
}

impl Decoder for Wialon {
    fn decode(&mut self, input: &[u8], session: &mut Session) -> Step {
        let limit = if session.device.is_some() {
            MAX_LINE_BYTES
        } else {
            MAX_LOGIN_BYTES
        };
        if input.first() == Some(&COMPRESSED) {
            let packed = input.get(1..3).and_then(|len| {
                input.get(3..3 + usize::from(u16::from_le_bytes([len[0], len[1]])))
            });
            let Some(packed) = packed else {
                return Step::NeedMore;
            };
            let mut line = Vec::new();
            return match ZlibDecoder::new(packed)
                .take(limit as u64 + 1)
                .read_to_end(&mut line)
            {
                Ok(len) if len <= limit => {
                    self.decode_line(line.trim_ascii_end(), 3 + packed.len(), session)
                }
                _ => Step::close("a compressed packet is damaged or inflates past the limit"),
            };
        }
        match memchr::memchr(b'\n', &input[..input.len().min(limit)]) {
            Some(end) => self.decode_line(
                input[..end].strip_suffix(b"\r").unwrap_or(&input[..end]),
                end + 1,
                session,
            ),
            None if input.len() >= limit => Step::close("the line is longer than the limit"),
            None => Step::NeedMore,
        }
    }
}

impl Wialon {
    fn decode_line(&self, line: &[u8], len: usize, session: &mut Session) -> Step {
        let mut parts = line.splitn(3, |byte| *byte == b'#');
        let prefix = parts.next();
        let kind = parts.next().filter(|kind| is_packet_type(kind));
        let (Some(prefix), Some(kind), Some(body)) = (prefix, kind, parts.next()) else {
            return if line.is_empty() {
                Step::Passed(len)
            } else {
                Step::close("this is not a Wialon IPS packet")
            };
        };
        if kind == b"L" {
            return self.decode_login(body, len, session);
        }
        // In its UDP form each packet names its device. That is a login which consumes nothing.
        let named = device_id(prefix.strip_prefix(b"2.0;").unwrap_or(prefix));
        if let Some(login) = named.and_then(|device| session.login_for(&device)) {
            return login;
        } else if session.device.is_none() {
            return Step::Close(Flaw::NoLogin);
        }
        let (answer, code) = match kind {
            b"P" => ("AP", Ok(String::new())),
            b"M" => ("AM", Ok("1".to_owned())),
            b"SD" => (
                "ASD",
                self.decode_data(body, SHORT_FIELDS, session).ok_or("13"),
            ),
            b"D" => (
                "AD",
                self.decode_data(body, LONG_FIELDS, session).ok_or("16"),
            ),
            b"B" if memchr::memchr_iter(b'|', body).count() > MAX_BLACK_BOX_RECORDS => {
                return Step::close("the black box holds over 20,000 records");
            }
            b"B" => (
                "AB",
                self.decode_black_box(body, session)
                    .map(|count| count.to_string())
                    .ok_or(""),
            ),
            b"I" | b"T" => return Step::close("pictures and tachograph files are not supported"),
            _ => {
                keep_unknown_packet(kind, body, session);
                return Step::Consumed(len);
            }
        };
        session.reply.extend(
            format!(
                "#{answer}#{}\r\n",
                code.as_deref().unwrap_or_else(|code| code)
            )
            .bytes(),
        );
        if code.is_ok() {
            Step::Consumed(len)
        } else {
            Step::Corrupt(len, Flaw::Checksum)
        }
    }

    /// Returns what precedes the last `separator`, if what follows it is the right checksum.
    fn checked<'a>(&self, body: &'a [u8], separator: u8) -> Option<&'a [u8]> {
        let end = memchr::memrchr(separator, body)?;
        let written = str::from_utf8(&body[end + 1..])
            .ok()
            .and_then(|hex| u16::from_str_radix(hex.trim_start_matches("0x"), 16).ok());
        (self.ignores_checksums || written == Some(CRC_ARC.checksum(&body[..=end])))
            .then_some(&body[..end])
    }

    fn decode_login(&self, body: &[u8], len: usize, session: &mut Session) -> Step {
        let fields: Vec<_> = body.split(|byte| *byte == b';').collect();
        // Some firmware names its version and yet sends no checksum.
        let has_version = match fields[..] {
            [b"2.0", ..] => true,
            [[major, b'.', minor], _, _, ..] => major.is_ascii_digit() && minor.is_ascii_digit(),
            _ => false,
        };
        let id = fields.get(usize::from(has_version));
        let device = id.filter(|id| **id != b"NA").and_then(|id| device_id(id));
        if has_version && fields.len() >= 4 && self.checked(body, b';').is_none() {
            session.claimed_device = device;
            session.reply.extend(b"#AL#10\r\n");
            return Step::Corrupt(len, Flaw::Checksum);
        }
        let Some(device) = device else {
            session.reply.extend(b"#AL#0\r\n");
            return Step::Corrupt(len, Flaw::Other("the login has no id"));
        };
        session.reply.extend(b"#AL#1\r\n");
        Step::Login {
            len,
            device,
            refusal: b"#AL#0\r\n".to_vec(),
        }
    }

    /// None if the checksum is wrong.
    fn decode_data(&self, body: &[u8], fields: usize, session: &mut Session) -> Option<String> {
        let has_checksum = memchr::memchr_iter(b';', body).count() == fields;
        decode_record(
            if has_checksum {
                self.checked(body, b';')?
            } else {
                body
            },
            session,
        );
        Some("1".to_owned())
    }

    fn decode_black_box(&self, body: &[u8], session: &mut Session) -> Option<usize> {
        let last = body.rsplit(|byte| *byte == b'|').next().unwrap_or_default();
        let records = if last.is_empty() || last.contains(&b';') {
            body
        } else {
            self.checked(body, b'|')?
        };
        let records = records
            .split(|byte| *byte == b'|')
            .filter(|record| !record.is_empty());
        Some(records.map(|record| decode_record(record, session)).count())
    }
}

fn device_id(bytes: &[u8]) -> Option<String> {
    Some(String::from_utf8_lossy(bytes).into_owned()).filter(|id| check_device_id(id).is_ok())
}

fn is_packet_type(kind: &[u8]) -> bool {
    (1..=8).contains(&kind.len()) && kind.iter().all(u8::is_ascii_alphanumeric)
}

fn is_known(field: &str) -> bool {
    !matches!(field, "" | "NA")
}

/// It is answered as the known types are.
fn keep_unknown_packet(kind: &[u8], body: &[u8], session: &mut Session) {
    if !body.is_empty() {
        let what = format!("type {}", kind.escape_ascii());
        session.keep_unsupported(PROTOCOL.source, &what, &[b"#", kind, b"#", body].concat());
    }
    session.reply.extend([b"#A", kind, b"#1\r\n"].concat());
}

/// A letter holds one record, or a whole packet of an unknown type.
fn decode_letter(raw: &[u8], session: &mut Session) {
    if raw.starts_with(b"#") {
        let decoder = Wialon {
            ignores_checksums: false,
        };
        decoder.decode_line(raw, raw.len(), session);
    }
    if session.parcel.is_empty() {
        decode_record(raw, session);
    }
}

/// A record that cannot be read is kept aside and acknowledged, so that the device moves on.
fn decode_record(record: &[u8], session: &mut Session) {
    let point = read_record(&String::from_utf8_lossy(record), session);
    session.keep(PROTOCOL.source, point, record);
}

fn read_record(record: &str, session: &mut Session) -> Result<Point, String> {
    let mut fields = [None; LONG_FIELDS];
    let mut count = 0;
    for field in record.splitn(LONG_FIELDS, ';') {
        fields[count] = Some(field).filter(|field| is_known(field));
        count += 1;
    }
    if count != SHORT_FIELDS && count != LONG_FIELDS {
        return Err(format!(
            "the record has {count} fields, not {SHORT_FIELDS} or {LONG_FIELDS}"
        ));
    }
    let [
        date,
        clock,
        lat,
        north,
        lon,
        east,
        speed,
        heading,
        altitude,
        satellites,
        sensors @ ..,
    ] = fields;
    let time = match date.zip(clock) {
        Some((date, clock)) => date_digits(date)
            .zip(clock_digits(clock))
            .and_then(|(date, clock)| Millis::from_utc(date, clock))
            .ok_or_else(|| unreadable("time", Some(&format!("{date};{clock}")))),
        None => Ok(session.now),
    };
    let mut is_sound = lat.is_some() && lon.is_some();
    let mut coordinate = |name: &str, number: Option<&str>, hemisphere: Option<&str>| {
        let Some(number) = number else {
            return Ok(Degrees(0));
        };
        let hemisphere = hemisphere.unwrap_or_default();
        let (degrees, has_sound_minutes) = Degrees::from_minutes(number, hemisphere)
            .ok_or_else(|| unreadable(name, Some(&format!("{number};{hemisphere}"))))?;
        is_sound &= has_sound_minutes;
        Ok(degrees)
    };
    let lat = coordinate("lat", lat, north);
    let lon = coordinate("lon", lon, east);
    let has_sos = read_sensors(sensors, &mut session.attributes);
    let point = point_or_alarm(time, lat, lon, has_sos.then_some(session.now))?;
    let tenths = |field: Option<&str>, convert: fn(f64) -> Tenths| {
        field
            .and_then(|field| field.parse().ok())
            .map_or(Tenths::UNKNOWN, convert)
    };
    let satellites = satellites.and_then(|count| count.parse().ok());
    Ok(Point {
        speed_kmh: tenths(speed, Tenths::unsigned),
        heading: tenths(heading, Tenths::unsigned),
        altitude_m: tenths(altitude, Tenths::new),
        satellites,
        valid: point.valid && is_sound && satellites != Some(0),
        ..point
    })
}

/// Says whether there is an SOS among them.
fn read_sensors(
    [hdop, inputs, outputs, analog, driver, parameters]: [Option<&str>; 6],
    attributes: &mut AttributeWriter,
) -> bool {
    let mut has_sos = false;
    for (key, text) in [
        (Key::HDOP, hdop),
        (Key::INPUTS, inputs),
        (Key::OUTPUTS, outputs),
    ] {
        text.into_iter()
            .for_each(|text| attributes.add(key, Value::from_text(text)));
    }
    for (number, text) in (1..).zip(analog.into_iter().flat_map(|list| list.split(','))) {
        if is_known(text) {
            attributes.add(Key::Text(&format!("adc{number}")), Value::from_text(text));
        }
    }
    driver
        .into_iter()
        .for_each(|driver| attributes.add(Key::DRIVER, Value::Text(driver)));
    for parameter in parameters.into_iter().flat_map(|list| list.split(',')) {
        let mut parts = parameter.splitn(3, ':');
        match (parts.next().unwrap_or_default(), parts.next(), parts.next()) {
            ("SOS", _, Some("1")) => {
                attributes.add(Key::ALARM, Value::Text("sos"));
                has_sos = true;
            }
            ("ign" | "ignition", _, Some(state)) if flag_word(state).is_some() => {
                attributes.add(
                    Key::IGNITION,
                    Value::Text(state).as_flag_under(Key::IGNITION),
                );
            }
            (_, Some("1" | "2"), Some(text)) if !is_known(text) => {}
            (name, Some("3"), Some(text)) => attributes.add(Key::named(name), Value::Text(text)),
            (name, _, Some(text)) => attributes.add(Key::named(name), Value::from_text(text)),
            _ => attributes.add(Key::Text("unparsed"), Value::Text(parameter)),
        }
    }
    has_sos
}

fn simulate_login(device: &str) -> Exchange {
    simulate("L", &format!("2.0;{device};NA;"))
}

fn simulate_short_data(point: &Point) -> Exchange {
    let north = if point.lat.0 < 0 { 'S' } else { 'N' };
    let east = if point.lon.0 < 0 { 'W' } else { 'E' };
    let time = TimeZone::UTC
        .to_datetime(point.time.timestamp())
        .strftime("%d%m%y;%H%M%S%.f");
    let [speed, heading, altitude] =
        [point.speed_kmh, point.heading, point.altitude_m].map(|value| value.get().unwrap_or(0.0));
    let lat = point.lat.joined_minutes();
    let lon = point.lon.joined_minutes();
    let satellites = point.satellites.unwrap_or(0);
    simulate(
        "SD",
        &format!(
            "{time};{lat:.7};{north};{lon:.7};{east};{speed};{heading};{altitude};{satellites};"
        ),
    )
}

fn simulate(kind: &str, body: &str) -> Exchange {
    let checksum = CRC_ARC.checksum(body.as_bytes());
    Exchange {
        message: format!("#{kind}#{body}{checksum:04X}\r\n").into_bytes(),
        reply: format!("#A{kind}#1\r\n").into_bytes(),
    }
}
