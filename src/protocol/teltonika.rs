//! Teltonika Codec 8, 8 Extended and 16, over TCP and UDP.

use std::time::Duration;

use super::bytes::{ByteReader, CRC_ARC};
use super::{
    Datagrams, Decoder, Exchange, Flaw, Listener, Protocol, Resending, Session, Simulator, Step,
};
use crate::fix::{
    AttributeWriter, Degrees, Key, Millis, Point, Source, Tenths, Track, Value, check_device_id,
};

pub(crate) const PROTOCOL: Protocol = Protocol {
    name: "teltonika",
    title: "Teltonika",
    source: Source(2),
    listener: Some(Listener {
        default_port: 5027,
        is_on_unless_named: true,
        new_decoder: |_| Box::new(Teltonika),
        datagrams: Some(Datagrams {
            peek: peek_datagram,
            decode: decode_datagram,
        }),
        simulator: Simulator {
            login: Some(simulate_login),
            report: |_, point| simulate_report(point),
        },
    }),
    // The shortest response timeout that a device can be given is 5 s.
    resending: Resending::UntilAcked {
        longest_delay: Duration::from_secs(3),
    },
    may_send_local_time: false,
    is_text: false,
    decode_letter: |records, _, session| decode_records(records, session),
};

const CODEC_8: u8 = 0x08;
const CODEC_8E: u8 = 0x8e;
const CODEC_16: u8 = 0x10;
const KEEP_ALIVE: u8 = 0xff;
const MAX_FRAME_BYTES: usize = 65_535;
const PANIC_PRIORITY: u8 = 2;

const IO_IGNITION: u16 = 239;
const IO_HDOP_TENTHS: u16 = 182;

struct Teltonika;

impl Decoder for Teltonika {
    fn decode(&mut self, input: &[u8], session: &mut Session) -> Step {
        match *input {
            [KEEP_ALIVE, ..] => Step::Consumed(1),
            [0, 0, 0, 0, a, b, c, d, ..] => {
                decode_frame(input, u32::from_be_bytes([a, b, c, d]) as usize, session)
            }
            [0, len @ 1..=128, ref rest @ ..] => match rest.get(..len.into()).map(device_id) {
                None => Step::NeedMore,
                Some(None) => Step::close("the login is not a device id"),
                Some(Some(device)) => {
                    session.reply.push(1);
                    Step::Login {
                        len: 2 + usize::from(len),
                        device,
                        refusal: vec![0],
                    }
                }
            },
            _ if input.len() < 8 && input.iter().take(4).all(|byte| *byte == 0) => Step::NeedMore,
            _ => Step::close("this is not a Teltonika message"),
        }
    }
}

fn device_id(bytes: &[u8]) -> Option<String> {
    str::from_utf8(bytes)
        .ok()
        .filter(|id| check_device_id(id).is_ok())
        .map(str::to_owned)
}

fn decode_frame(input: &[u8], len: usize, session: &mut Session) -> Step {
    if session.device.is_none() {
        return Step::Close(Flaw::NoLogin);
    } else if !(3..=MAX_FRAME_BYTES).contains(&len) {
        return Step::close("the frame's length is not between 3 and 65,535");
    }
    let Some((data, checksum)) = input.get(8..len + 12).map(|rest| rest.split_at(len)) else {
        return Step::NeedMore;
    };
    if checksum != u32::from(CRC_ARC.checksum(data)).to_be_bytes() {
        return Step::Corrupt(len + 12, Flaw::Checksum);
    }
    // Codecs 12 to 15 carry command answers, which hold no record and expect no reply.
    if !(0x0c..=0x0f).contains(&data[0]) {
        decode_records(data, session);
        session.reply.extend_from_slice(&[0, 0, 0, data[1]]);
    }
    Step::Consumed(len + 12)
}

fn decode_datagram(datagram: &[u8], session: &mut Session) -> Option<()> {
    let ([channel_high, channel_low, _, packet], device, data) = split_datagram(datagram)?;
    session.device = Some(device);
    let count = *data.get(1)?;
    decode_records(data, session);
    session
        .reply
        .extend_from_slice(&[0, 5, channel_high, channel_low, 1, packet, count]);
    Some(())
}

fn peek_datagram(datagram: &[u8]) -> Option<(String, Millis)> {
    let (_, device, data) = split_datagram(datagram)?;
    let time = ByteReader(data.get(2..)?).array().map(i64::from_be_bytes)?;
    Some((device, Millis::new(time)))
}

/// The bytes that name the packet, the device, and the records.
fn split_datagram(datagram: &[u8]) -> Option<([u8; 4], String, &[u8])> {
    let mut header = ByteReader(datagram);
    let len = header.unsigned(2)?;
    let packet = header.array()?;
    let id_len = header
        .unsigned(2)
        .filter(|_| len as usize == datagram.len() - 2)?;
    let device = device_id(header.bytes(id_len as usize)?)?;
    Some((packet, device, header.0))
}

/// Records that do not parse would come back for ever, so they are kept aside and acknowledged.
fn decode_records(data: &[u8], session: &mut Session) {
    let device = session.device.as_deref().unwrap_or_default();
    let attributes = &mut session.attributes;
    let mut read_as = |read: ReadArray| {
        attributes.clear();
        session
            .parcel
            .batch
            .push_with(device, PROTOCOL.source, |fixes| {
                read(data, attributes, fixes)
            })
            .is_some()
    };
    let is_read = match data.first() {
        // Some firmware adds a group of 16-byte values to Codec 8, and nothing flags it.
        Some(&CODEC_8) => {
            read_as(read_array::<CODEC_8, false>) || read_as(read_array::<CODEC_8, true>)
        }
        Some(&CODEC_8E) => read_as(read_array::<CODEC_8E, false>),
        Some(&CODEC_16) => read_as(read_array::<CODEC_16, false>),
        _ => false,
    };
    if is_read {
        return;
    }
    match data.first() {
        Some(&(CODEC_8 | CODEC_8E | CODEC_16)) => {
            let message = "the records do not fill the packet as their counts say".to_owned();
            session.keep_unreadable(PROTOCOL.source, message, data);
        }
        codec => {
            let what = format!("codec {:#04x}", codec.unwrap_or(&0));
            session.keep_unsupported(PROTOCOL.source, &what, data);
        }
    }
}

type ReadArray = fn(&[u8], &mut AttributeWriter, &mut Track) -> Option<()>;

/// Compiled once for each codec, so that every width is a constant.
fn read_array<const CODEC: u8, const HAS_16_BYTE_GROUP: bool>(
    data: &[u8],
    attributes: &mut AttributeWriter,
    fixes: &mut Track,
) -> Option<()> {
    let mut input = ByteReader(data);
    let [_, count] = input.array()?;
    let id_width = if CODEC == CODEC_8 { 1 } else { 2 };
    let count_width = if CODEC == CODEC_8E { 2 } else { 1 };
    fixes.reserve(count.into(), data.len() / 2);
    for _ in 0..count {
        let point = read_point(&mut input, attributes)?;
        match input.unsigned(id_width)? {
            0 => {}
            event => attributes.add(Key::EVENT, Value::Int(event as i64)),
        }
        if CODEC == CODEC_16 {
            attributes.add(Key::GENERATION, Value::Int(input.unsigned(1)? as i64));
        }
        let _redundant_total = input.bytes(count_width)?;
        read_group::<1>(&mut input, id_width, count_width, attributes)?;
        read_group::<2>(&mut input, id_width, count_width, attributes)?;
        read_group::<4>(&mut input, id_width, count_width, attributes)?;
        read_group::<8>(&mut input, id_width, count_width, attributes)?;
        if HAS_16_BYTE_GROUP {
            read_group::<16>(&mut input, id_width, count_width, attributes)?;
        }
        for _ in 0..if CODEC == CODEC_8E {
            input.unsigned(2)?
        } else {
            0
        } {
            let id = input.unsigned(2)? as u16;
            let len = input.unsigned(2)? as usize;
            add_bytes(id, input.bytes(len)?, attributes);
        }
        fixes.push_with(point, |out| attributes.finish_into(out));
        fixes.get(fixes.len() - 1).attributes.within_limit().ok()?;
    }
    (input.0 == [count]).then_some(())
}

/// The IO values of one width.
#[inline(always)]
fn read_group<const WIDTH: usize>(
    input: &mut ByteReader<'_>,
    id_width: usize,
    count_width: usize,
    attributes: &mut AttributeWriter,
) -> Option<()> {
    for _ in 0..input.unsigned(count_width)? {
        let id = input.unsigned(id_width)? as u16;
        match WIDTH {
            ..=4 => add_number(id, input.unsigned(WIDTH)? as i64, attributes),
            _ => add_bytes(id, input.bytes(WIDTH)?, attributes),
        }
    }
    Some(())
}

#[inline(always)]
fn read_point(input: &mut ByteReader<'_>, attributes: &mut AttributeWriter) -> Option<Point> {
    let time = Millis::new(i64::from_be_bytes(input.array()?));
    let [priority] = input.array()?;
    let lon = Degrees(i32::from_be_bytes(input.array()?));
    let lat = Degrees(i32::from_be_bytes(input.array()?));
    let altitude = i16::from_be_bytes(input.array()?);
    let heading = u16::from_be_bytes(input.array()?);
    let [satellites] = input.array()?;
    let speed = u16::from_be_bytes(input.array()?);
    if priority != 0 {
        attributes.add(Key::PRIORITY, Value::Int(priority.into()));
    }
    if priority == PANIC_PRIORITY {
        attributes.add(Key::ALARM, Value::Text("sos"));
    }
    let speed_kmh = Tenths::whole(speed);
    let heading = Tenths::whole(heading);
    let altitude_m = Tenths::whole(altitude);
    Some(Point {
        time,
        lat,
        lon,
        speed_kmh,
        heading,
        altitude_m,
        satellites: Some(satellites),
        valid: satellites > 0,
    })
}

#[inline(always)]
fn add_number(id: u16, number: i64, attributes: &mut AttributeWriter) {
    let key = match id {
        IO_IGNITION if number <= 1 => {
            return attributes.add(Key::IGNITION, Value::Bool(number == 1));
        }
        IO_HDOP_TENTHS => return attributes.add(Key::HDOP, Value::number(number as f64 / 10.0)),
        16 => Key::ODOMETER_M,
        66 => Key::SUPPLY_MV,
        67 => Key::BATTERY_MV,
        113 => Key::BATTERY_PERCENT,
        _ => Key::io(id),
    };
    attributes.add(key, Value::Int(number));
}

/// Long values are keys and bit fields that a JSON number would round, so they are hexadecimal text.
fn add_bytes(id: u16, bytes: &[u8], attributes: &mut AttributeWriter) {
    let mut short = [0; 32];
    match short.get_mut(..2 * bytes.len()) {
        Some(digits) => {
            hex::encode_to_slice(bytes, digits).expect("two digits a byte");
            attributes.add(
                Key::io(id),
                Value::Text(str::from_utf8(digits).expect("hexadecimal is ASCII")),
            );
        }
        None => attributes.add(Key::io(id), Value::Text(&hex::encode(bytes))),
    }
}

/// What a simulated device reports beside its position.
pub(crate) struct Sensors {
    pub ignition: bool,
    pub signal: u8,
    pub supply_mv: u16,
    pub battery_mv: u16,
    pub odometer_m: u32,
}

fn simulate_report(point: &Point) -> Exchange {
    let sensors = Sensors {
        ignition: true,
        signal: 3,
        supply_mv: 12_000,
        battery_mv: 4000,
        odometer_m: 7,
    };
    simulate_records(&encode_records(&[(*point, sensors)]))
}

pub(crate) fn simulate_login(device: &str) -> Exchange {
    Exchange {
        message: encode_login(device),
        reply: vec![1],
    }
}

pub(crate) fn simulate_records(records: &[u8]) -> Exchange {
    Exchange {
        message: encode_frame(records),
        reply: vec![0, 0, 0, records[1]],
    }
}

fn encode_login(device: &str) -> Vec<u8> {
    [&(device.len() as u16).to_be_bytes(), device.as_bytes()].concat()
}

/// A Codec 8 record array.
pub(crate) fn encode_records(records: &[(Point, Sensors)]) -> Vec<u8> {
    let count = records.len() as u8;
    let mut out = Vec::with_capacity(3 + 45 * records.len());
    out.extend([CODEC_8, count]);
    for (point, sensors) in records {
        let whole = |value: Tenths| ((value.raw().unwrap_or(0) / 10) as i16).to_be_bytes();
        out.extend(point.time.get().to_be_bytes());
        out.push(0);
        out.extend([point.lon.0.to_be_bytes(), point.lat.0.to_be_bytes()].as_flattened());
        out.extend([whole(point.altitude_m), whole(point.heading)].as_flattened());
        out.push(point.satellites.unwrap_or(0));
        out.extend(whole(point.speed_kmh));
        let [supply_high, supply_low] = sensors.supply_mv.to_be_bytes();
        let [battery_high, battery_low] = sensors.battery_mv.to_be_bytes();
        out.extend([
            0,
            5,
            2,
            IO_IGNITION as u8,
            sensors.ignition.into(),
            21,
            sensors.signal,
        ]);
        out.extend([
            2,
            66,
            supply_high,
            supply_low,
            67,
            battery_high,
            battery_low,
            1,
            16,
        ]);
        out.extend(sensors.odometer_m.to_be_bytes());
        out.push(0);
    }
    out.push(count);
    out
}

/// One record, as when the driver has pressed the button.
pub(crate) fn encode_panic(record: (Point, Sensors)) -> Vec<u8> {
    // After the codec, the count and the time.
    const PRIORITY_AT: usize = 10;
    let mut records = encode_records(&[record]);
    records[PRIORITY_AT] = PANIC_PRIORITY;
    records
}

pub(crate) fn encode_frame(records: &[u8]) -> Vec<u8> {
    [
        &(records.len() as u64).to_be_bytes()[..],
        records,
        &u32::from(CRC_ARC.checksum(records)).to_be_bytes(),
    ]
    .concat()
}

pub(crate) fn encode_datagram(channel: u16, packet: u8, device: &str, records: &[u8]) -> Vec<u8> {
    let body = [
        &channel.to_be_bytes()[..],
        &[1, packet],
        &encode_login(device),
        records,
    ]
    .concat();
    [&(body.len() as u16).to_be_bytes()[..], &body].concat()
}
