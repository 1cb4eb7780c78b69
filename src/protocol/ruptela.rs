//! Ruptela's records and extended records: commands 1 and 68.

use std::time::Duration;

use crc::{CRC_16_KERMIT, Crc};

use super::bytes::ByteReader;
use super::{Decoder, Exchange, Flaw, Listener, Protocol, Resending, Session, Simulator, Step};
use crate::fix::{AttributeWriter, Degrees, Key, Millis, Point, Source, Tenths, Value};

pub(crate) const PROTOCOL: Protocol = Protocol {
    name: "ruptela",
    title: "Ruptela",
    source: Source(10),
    listener: Some(Listener {
        default_port: 5046,
        is_on_unless_named: false,
        new_decoder: |_| Box::new(Ruptela),
        datagrams: None,
        simulator: Simulator {
            login: None,
            report: simulate_report,
        },
    }),
    // Its timeout is not known. A NACK would make it wait for up to an hour, so none is ever sent.
    resending: Resending::UntilAcked {
        longest_delay: Duration::from_secs(3),
    },
    may_send_local_time: false,
    is_text: false,
    decode_letter: |packet, _, session| _ = Ruptela.decode(packet, session),
};

static CRC: Crc<u16> = Crc::<u16>::new(&CRC_16_KERMIT);
/// The IMEI and the command.
const HEADER_BYTES: usize = 9;
const MAX_PACKET_BYTES: usize = 4096;
const LARGEST_IMEI: u64 = 999_999_999_999_999;
/// Less than this has no room for a time and two coordinates.
const LEAST_POSITION_BYTES: usize = 12;

const RECORDS: u8 = 1;
const EXTENDED_RECORDS: u8 = 68;
const FAULT_CODES: u8 = 9;
const IDENTIFICATIONS: [u8; 2] = [15, 18];
const HEARTBEAT: u8 = 16;
/// Answers to commands, cards, tachographs, serial data and files. They get no reply.
const CHATTER: [u8; 10] = [2, 3, 4, 5, 6, 7, 14, 17, 19, 37];

const RECORDS_ACK: u8 = 100;
const FAULT_CODES_ACK: u8 = 109;
const IDENTIFICATION_ACK: u8 = 115;
const HEARTBEAT_ACK: u8 = 116;

const HDOP_OF_CELL_TOWERS: u8 = 0xfe;
/// As configured, virtual, and the input that it is usually wired to.
const IO_IGNITIONS: [u16; 3] = [409, 251, 5];
const IO_IBUTTON: u16 = 34;
const NAMED_IO: [(u16, Key<'_>); 3] = [
    (29, Key::SUPPLY_MV),
    (30, Key::BATTERY_MV),
    (65, Key::ODOMETER_M),
];
const ALARM_IO: [(u16, &str); 3] = [(88, "jamming"), (410, "towed"), (411, "crash")];

struct Ruptela;

impl Decoder for Ruptela {
    fn decode(&mut self, input: &[u8], session: &mut Session) -> Step {
        let mut reader = ByteReader(input);
        let Some(len) = reader.unsigned(2).map(|len| len as usize) else {
            return Step::NeedMore;
        };
        // Nothing marks a packet's start, so after a flaw only a new connection can find one.
        if !(HEADER_BYTES..=MAX_PACKET_BYTES).contains(&len) {
            return Step::close("a packet's length is not between 9 and 4,096");
        }
        let Some(imei) = ByteReader(reader.0).unsigned(8) else {
            return Step::NeedMore;
        };
        if imei > LARGEST_IMEI {
            return Step::close("a packet has no IMEI");
        }
        let Some((content, checksum)) = reader.bytes(len).zip(reader.array()) else {
            return Step::NeedMore;
        };
        let device = format!("{imei:015}");
        if checksum != CRC.checksum(content).to_be_bytes() {
            session.claimed_device = Some(device);
            return Step::Close(Flaw::Checksum);
        }
        if let Some(login) = session.login_for(&device) {
            return login;
        }
        let packet = &input[..len + 4];
        let command = content[HEADER_BYTES - 1];
        if let Some(ack) = read_payload(command, &content[HEADER_BYTES..], packet, session) {
            session.reply.extend(encode_packet(&[ack, 1]));
        }
        Step::Consumed(packet.len())
    }
}

/// Returns the command to acknowledge it with.
fn read_payload(command: u8, payload: &[u8], packet: &[u8], session: &mut Session) -> Option<u8> {
    match command {
        RECORDS | EXTENDED_RECORDS => {
            match read_records(payload, command == EXTENDED_RECORDS) {
                Some(records) => merge(records).for_each(|record| record.keep(packet, session)),
                // It would come back for ever.
                None => {
                    let message = "the records do not fill the packet as their counts say";
                    session.keep_unreadable(PROTOCOL.source, message.to_owned(), packet);
                }
            }
            Some(RECORDS_ACK)
        }
        FAULT_CODES => Some(FAULT_CODES_ACK),
        HEARTBEAT => Some(HEARTBEAT_ACK),
        _ if IDENTIFICATIONS.contains(&command) => Some(IDENTIFICATION_ACK),
        _ if CHATTER.contains(&command) || payload.len() < LEAST_POSITION_BYTES => None,
        _ => {
            session.keep_unsupported(PROTOCOL.source, &format!("command {command}"), packet);
            Some(RECORDS_ACK)
        }
    }
}

struct Record<'a> {
    point: Point,
    /// If its IO values are spread over several records.
    part: Option<Part>,
    priority: u8,
    hdop_tenths: u8,
    event: u16,
    io: Vec<(u16, &'a [u8])>,
}

#[derive(Clone, Copy)]
struct Part {
    /// The parts of one fix share this and their time.
    group: u8,
    number: u8,
}

fn read_records(payload: &[u8], is_extended: bool) -> Option<Vec<Record<'_>>> {
    let mut input = ByteReader(payload);
    let [_more_waiting, count] = input.array()?;
    let records = (0..count).map(|_| Record::read(&mut input, is_extended));
    let records = records.collect::<Option<_>>()?;
    input.0.is_empty().then_some(records)
}

/// Parts may be out of order, and among those of other fixes.
fn merge(records: Vec<Record<'_>>) -> impl Iterator<Item = Record<'_>> {
    let group_of = |record: &Record<'_>| Some((record.point.time, record.part?.group));
    let mut groups: Vec<Vec<Record<'_>>> = Vec::new();
    for record in records {
        let own = group_of(&record);
        let is_own = |group: &&mut Vec<Record<'_>>| own.is_some() && group_of(&group[0]) == own;
        match groups.iter_mut().find(is_own) {
            Some(group) => group.push(record),
            None => groups.push(vec![record]),
        }
    }
    groups.into_iter().filter_map(|mut parts| {
        parts.sort_by_key(|record| record.part.map(|part| part.number));
        parts.into_iter().reduce(|mut whole, part| {
            whole.io.extend(part.io);
            whole
        })
    })
}

impl<'a> Record<'a> {
    fn read(input: &mut ByteReader<'a>, is_extended: bool) -> Option<Self> {
        let id_width = if is_extended { 2 } else { 1 };
        let time = Millis::new(input.unsigned(4)? as i64 * 1000);
        let [within_second] = input.array()?;
        let part = if is_extended {
            let [extension] = input.array()?;
            (extension != 0).then_some(Part {
                group: within_second,
                number: extension & 0xf,
            })
        } else {
            (100..200).contains(&within_second).then_some(Part {
                group: 0,
                number: within_second % 10,
            })
        };
        let [priority] = input.array()?;
        let mut point = read_point(time, input)?;
        let [hdop_tenths] = input.array()?;
        point.valid &= hdop_tenths != HDOP_OF_CELL_TOWERS;
        let event = input.unsigned(id_width)? as u16;
        let mut io = Vec::new();
        for width in [1, 2, 4, 8] {
            for _ in 0..input.unsigned(1)? {
                io.push((input.unsigned(id_width)? as u16, input.bytes(width)?));
            }
        }
        Some(Self {
            point,
            part,
            priority,
            hdop_tenths,
            event,
            io,
        })
    }

    fn value(&self, id: u16) -> Option<&'a [u8]> {
        let found = self.io.iter().find(|(own, _)| *own == id);
        found.map(|(_, value)| *value)
    }

    fn number(&self, id: u16) -> Option<i64> {
        let value = self.value(id)?;
        Some(ByteReader(value).unsigned(value.len())? as i64)
    }

    fn keep(mut self, packet: &[u8], session: &mut Session) {
        // Each part may repeat some values.
        self.io.sort_by_key(|(id, _)| *id);
        self.io.dedup();
        self.add_io(&mut session.attributes);
        self.add_named(&mut session.attributes);
        // Later records repeat an IO value, so it is an alarm only in the record that it caused.
        let cause = ALARM_IO.into_iter().find(|(id, _)| *id == self.event);
        if let Some((_, alarm)) = cause.filter(|(id, _)| self.number(*id) > Some(0)) {
            session.add_alarms(&[alarm]);
        }
        session.keep(PROTOCOL.source, Ok(self.point), packet);
    }

    fn add_io(&self, attributes: &mut AttributeWriter) {
        attributes.add(Key::IO_MAKER, Value::Text(PROTOCOL.name));
        for (id, value) in &self.io {
            match ByteReader(value).unsigned(value.len()) {
                Some(number) if value.len() <= 4 => {
                    attributes.add(Key::io(*id), Value::Int(number as i64));
                }
                // Keys and bit fields, which a JSON number would round.
                _ => attributes.add(Key::io(*id), Value::Text(&hex::encode(value))),
            }
        }
    }

    fn add_named(&self, attributes: &mut AttributeWriter) {
        for (key, number) in [
            (Key::EVENT, self.event),
            (Key::PRIORITY, self.priority.into()),
        ] {
            if number != 0 {
                attributes.add(key, Value::Int(number.into()));
            }
        }
        if self.hdop_tenths < HDOP_OF_CELL_TOWERS {
            let hdop = f64::from(self.hdop_tenths) / 10.0;
            attributes.add(Key::HDOP, Value::number(hdop));
        }
        if let Some(state) = IO_IGNITIONS.into_iter().find_map(|id| self.number(id)) {
            attributes.add(Key::IGNITION, Value::Bool(state != 0));
        }
        for (id, key) in NAMED_IO {
            if let Some(number) = self.number(id) {
                attributes.add(key, Value::Int(number));
            }
        }
        if let Some(key) = self.value(IO_IBUTTON).filter(|key| *key != [0; 8]) {
            attributes.add(Key::DRIVER, Value::Text(&hex::encode(key)));
        }
    }
}

fn read_point(time: Millis, input: &mut ByteReader<'_>) -> Option<Point> {
    /// From here on, an altitude is below the sea.
    const HIGHEST_TENTHS: u16 = 60_000;
    let lon = i32::from_be_bytes(input.array()?);
    let lat = i32::from_be_bytes(input.array()?);
    let altitude = u16::from_be_bytes(input.array()?);
    let heading = u16::from_be_bytes(input.array()?);
    let [satellites] = input.array()?;
    let speed = u16::from_be_bytes(input.array()?);
    if lat == i32::MIN && lon == i32::MIN {
        return Some(Point::without_position(time));
    }
    let altitude_tenths = match altitude {
        ..HIGHEST_TENTHS => i32::from(altitude),
        _ => i32::from(altitude as i16),
    };
    let mut point = Point {
        speed_kmh: Tenths::whole(speed),
        heading: Tenths::new(f64::from(heading) / 100.0),
        altitude_m: Some(altitude_tenths).into(),
        satellites: Some(satellites),
        ..Point::new(time, Degrees(lat), Degrees(lon))
    };
    point.valid = (1..=254).contains(&satellites) && point.on_earth();
    Some(point)
}

/// Puts the length before `content`, and the checksum after it.
pub(crate) fn encode_packet(content: &[u8]) -> Vec<u8> {
    let len = (content.len() as u16).to_be_bytes();
    [&len, content, &CRC.checksum(content).to_be_bytes()].concat()
}

fn simulate_report(imei: &str, point: &Point) -> Exchange {
    let tenths = |value: Tenths| value.raw().unwrap_or(0);
    let mut content = imei.parse::<u64>().unwrap_or(0).to_be_bytes().to_vec();
    content.extend([RECORDS, 0, 1]);
    content.extend(((point.time.get() / 1000) as u32).to_be_bytes());
    content.extend([0, 0]);
    content.extend(point.lon.0.to_be_bytes());
    content.extend(point.lat.0.to_be_bytes());
    content.extend((tenths(point.altitude_m) as u16).to_be_bytes());
    content.extend(((tenths(point.heading) * 10) as u16).to_be_bytes());
    content.push(point.satellites.unwrap_or(0));
    content.extend(((tenths(point.speed_kmh) / 10) as u16).to_be_bytes());
    // The HDOP, the event, and four groups of IO values with only the ignition in them.
    content.extend([9, 7, 1, 5, 1, 0, 0, 0]);
    Exchange {
        message: encode_packet(&content),
        reply: encode_packet(&[RECORDS_ACK, 1]),
    }
}
