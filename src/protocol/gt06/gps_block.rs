//! The time, place, speed and flags that every GT06 location has.

use crate::fix::{Degrees, Key, Millis, Point, Tenths, Value};
use crate::protocol::Session;
use crate::protocol::bytes::{ByteReader, utc_parts, utc_time};

const UNITS_PER_DEGREE: f64 = 1_800_000.0;
const POSITION_MODULE: u64 = 0x0033;

const HEADING: u16 = 0x03ff;
const NORTH: u16 = 0x0400;
const WEST: u16 = 0x0800;
const HAS_FIX: u16 = 0x1000;
const HAS_IGNITION: u16 = 0x4000;
const IGNITION: u16 = 0x8000;

pub(super) enum Found<'a> {
    Block(GpsBlock<'a>),
    /// The message says that it has none.
    NoPosition,
    Unknown,
}

/// Jimi's 4G models send a list of modules.
pub(super) fn find_position_module(content: &[u8]) -> Found<'_> {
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

pub(super) struct GpsBlock<'a> {
    /// None if the date does not exist.
    time: Option<Millis>,
    /// The date is all zeros, as before the first lock.
    is_undated: bool,
    /// All but its time.
    point: Point,
    flags: u16,
    pub rest: &'a [u8],
}

impl<'a> GpsBlock<'a> {
    pub(super) fn at(start: usize, content: &'a [u8]) -> Option<Self> {
        let (date, rest) = content.get(start..)?.split_first_chunk()?;
        Self::dated(*date, rest)
    }

    pub(super) fn with_length_byte(content: &'a [u8]) -> Option<Self> {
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

    pub(super) fn is_possible(&self) -> bool {
        self.point.on_earth() && (self.time.is_some() || self.is_undated)
    }

    /// `ignition` is what the rest of the message says, which wins over the flags.
    pub(super) fn finish(self, ignition: Option<bool>, session: &mut Session) -> Point {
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

/// With an empty cell after it.
pub(super) fn encode_block(point: &Point) -> Vec<u8> {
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
    block.concat()
}
