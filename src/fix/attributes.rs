//! A fix's sensor values, in a compact form that is canonical: equal values give equal bytes.
//!
//! The bytes are entries in key order, each a key and a tagged value. Integers are LEB128.

use std::fmt;
use std::ops::Range;

use super::varint::{self, unzigzag, zigzag};

/// The most that one fix's attributes may take in this form.
const MAX_BYTES: usize = 32 * 1024;

/// Names that take one byte. Their positions are stored, so this list can never change.
const COMMON: [&str; 15] = [
    "ignition",
    "odometer_m",
    "supply_mv",
    "battery_mv",
    "battery_percent",
    "hdop",
    "alarm",
    "event",
    "priority",
    "generation",
    "accuracy_m",
    "driver",
    "charging",
    "inputs",
    "outputs",
];
const FIRST_IO_CODE: u32 = 16;

/// An attribute's name. Each name has exactly one representation, which [`Key::named`] finds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Key<'a> {
    Coded(u32),
    Text(&'a str),
}

impl<'a> Key<'a> {
    pub(crate) const IGNITION: Self = Self::Coded(1);
    pub(crate) const ODOMETER_M: Self = Self::Coded(2);
    pub(crate) const SUPPLY_MV: Self = Self::Coded(3);
    pub(crate) const BATTERY_MV: Self = Self::Coded(4);
    pub(crate) const BATTERY_PERCENT: Self = Self::Coded(5);
    pub(crate) const HDOP: Self = Self::Coded(6);
    pub(crate) const ALARM: Self = Self::Coded(7);
    pub(crate) const EVENT: Self = Self::Coded(8);
    pub(crate) const PRIORITY: Self = Self::Coded(9);
    pub(crate) const GENERATION: Self = Self::Coded(10);
    pub(crate) const ACCURACY_M: Self = Self::Coded(11);
    pub(crate) const DRIVER: Self = Self::Coded(12);
    pub(crate) const CHARGING: Self = Self::Coded(13);
    pub(crate) const INPUTS: Self = Self::Coded(14);
    pub(crate) const OUTPUTS: Self = Self::Coded(15);

    /// The key named `io<id>`.
    pub(crate) fn io(id: u16) -> Self {
        Self::Coded(FIRST_IO_CODE + u32::from(id))
    }

    pub(crate) fn named(name: &'a str) -> Self {
        if let Some(index) = COMMON.iter().position(|common| *common == name) {
            return Self::Coded(index as u32 + 1);
        }
        name.strip_prefix("io")
            .filter(|id| *id == "0" || !id.starts_with(['0', '+']))
            .and_then(|id| id.parse().ok())
            .map_or(Self::Text(name), Self::io)
    }
}

impl fmt::Display for Key<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Text(name) => f.write_str(name),
            Self::Coded(code) if code < FIRST_IO_CODE => f.write_str(COMMON[code as usize - 1]),
            Self::Coded(code) => write!(f, "io{}", code - FIRST_IO_CODE),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Value<'a> {
    Bool(bool),
    Int(i64),
    /// Finite and not a whole number: see [`Value::number`].
    Float(f64),
    Text(&'a str),
    /// An array, an object with sorted keys, or an integer too large for `Int`.
    Json(&'a str),
}

impl<'a> Value<'a> {
    /// Up to this, a float holds every integer.
    pub(crate) const LARGEST_EXACT: i64 = 1 << 53;

    /// Makes `2.0` the same value as `2`.
    pub(crate) fn number(number: f64) -> Self {
        if number.fract() == 0.0 && number.abs() <= Self::LARGEST_EXACT as f64 {
            Self::Int(number as i64)
        } else {
            Self::Float(number)
        }
    }

    /// Types a value that came as text, unless that would change it: `007` stays text.
    pub(crate) fn from_text(text: &'a str) -> Self {
        if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") {
            return Self::Bool(text.len() == 4);
        }
        let digits = text.strip_prefix('-').unwrap_or(text);
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, "0"));
        let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
        if !is_digits(whole) || !is_digits(fraction) || (whole.len() > 1 && whole.starts_with('0')) {
            return Self::Text(text);
        }
        match (text.parse(), text.parse()) {
            (Ok(integer), _) => Self::Int(integer),
            (_, Ok(number)) if whole.len() <= 15 => Self::number(number),
            _ => Self::Text(text),
        }
    }
}

const FALSE: u8 = 0;
const TRUE: u8 = 1;
const INT: u8 = 2;
const FLOAT: u8 = 3;
const TEXT: u8 = 4;
const JSON: u8 = 5;

/// Appends one entry. The caller keeps the keys in order; [`AttributeWriter`] does it for others.
#[inline(always)]
pub(crate) fn encode(key: Key<'_>, value: Value<'_>, out: &mut Vec<u8>) {
    match key {
        Key::Coded(code) => varint::put(code.into(), out),
        Key::Text(name) => put_text(0, name, out),
    }
    match value {
        Value::Bool(flag) => out.push(if flag { TRUE } else { FALSE }),
        Value::Int(integer) => {
            out.push(INT);
            varint::put(zigzag(integer), out);
        }
        Value::Float(number) => {
            out.push(FLOAT);
            out.extend_from_slice(&number.to_le_bytes());
        }
        Value::Text(text) => put_text(TEXT, text, out),
        Value::Json(json) => put_text(JSON, json, out),
    }
}

fn put_text(tag: u8, text: &str, out: &mut Vec<u8>) {
    out.push(tag);
    varint::put(text.len() as u64, out);
    out.extend_from_slice(text.as_bytes());
}

/// Encoded attributes, and an iterator over them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Attributes<'a>(pub &'a [u8]);

impl<'a> Attributes<'a> {
    pub(crate) fn within_limit(self) -> Result<Self, String> {
        if self.0.len() > MAX_BYTES {
            return Err(format!("the attributes take more than the limit of {MAX_BYTES} bytes"));
        }
        Ok(self)
    }

    pub(crate) fn get(mut self, wanted: Key<'_>) -> Option<Value<'a>> {
        Iterator::find(&mut self, |(key, _)| *key >= wanted).filter(|(key, _)| *key == wanted).map(|(_, value)| value)
    }

    #[inline(always)]
    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn text(&mut self) -> Option<&'a str> {
        let len = varint::take(&mut self.0)? as usize;
        str::from_utf8(self.0.split_off(..len)?).ok()
    }
}

impl<'a> Iterator for Attributes<'a> {
    type Item = (Key<'a>, Value<'a>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let key = match varint::take(&mut self.0)? as u32 {
            0 => Key::Text(self.text()?),
            code => Key::Coded(code),
        };
        let value = match self.byte()? {
            FALSE => Value::Bool(false),
            TRUE => Value::Bool(true),
            INT => Value::Int(unzigzag(varint::take(&mut self.0)?)),
            FLOAT => Value::Float(f64::from_le_bytes(self.0.split_off(..8)?.try_into().ok()?)),
            TEXT => Value::Text(self.text()?),
            JSON => Value::Json(self.text()?),
            _ => return None,
        };
        Some((key, value))
    }
}

/// Collects one fix's attributes in any order. Reused from fix to fix, it does not allocate.
#[derive(Default)]
pub(crate) struct AttributeWriter {
    /// Most of what trackers send: coded keys with numbers or flags. In order, and without repeats.
    plain: Vec<(u32, Value<'static>)>,
    /// The rest.
    unsorted: Vec<u8>,
    /// Each entry's code, `u32::MAX` for a text key, and its place in `unsorted`.
    entries: Vec<(u32, Range<usize>)>,
    sorted: Vec<u8>,
}

impl AttributeWriter {
    #[inline(always)]
    pub(crate) fn add(&mut self, key: Key<'_>, value: Value<'_>) {
        let (code, plain) = match (key, value) {
            (Key::Coded(code), Value::Int(integer)) => (code, Value::Int(integer)),
            (Key::Coded(code), Value::Bool(flag)) => (code, Value::Bool(flag)),
            _ => return self.add_other(key, value),
        };
        let place = self.plain.iter().rposition(|(other, _)| *other <= code);
        match place {
            // After anything else, only the general way keeps repeats in the order in which they came.
            _ if !self.entries.is_empty() => self.add_other(key, value),
            Some(place) if self.plain[place].0 == code => self.add_other(key, value),
            _ => {
                self.plain.push((code, plain));
                for later in (place.map_or(1, |place| place + 2)..self.plain.len()).rev() {
                    self.plain.swap(later - 1, later);
                }
            }
        }
    }

    fn add_other(&mut self, key: Key<'_>, value: Value<'_>) {
        while let Some((code, plain)) = self.plain.pop() {
            self.add_entry(Key::Coded(code), plain);
        }
        self.add_entry(key, value);
    }

    fn add_entry(&mut self, key: Key<'_>, value: Value<'_>) {
        let start = self.unsorted.len();
        encode(key, value, &mut self.unsorted);
        let code = if let Key::Coded(code) = key { code } else { u32::MAX };
        self.entries.push((code, start..self.unsorted.len()));
    }

    pub(crate) fn clear(&mut self) {
        self.plain.clear();
        self.unsorted.clear();
        self.entries.clear();
    }

    /// Returns what was added and starts again. A key that came more than once keeps every value,
    /// the second under `<key>_2` and so on.
    pub(crate) fn finish(&mut self) -> Attributes<'_> {
        while !self.entries.is_empty() && self.sort_and_rename_repeats() {}
        self.sorted.clear();
        for (code, value) in &self.plain {
            encode(Key::Coded(*code), *value, &mut self.sorted);
        }
        for (_, place) in &self.entries {
            self.sorted.extend_from_slice(&self.unsorted[place.clone()]);
        }
        self.clear();
        Attributes(&self.sorted)
    }

    /// Says whether it renamed any, in which case a new name may be a repeat in its turn.
    fn sort_and_rename_repeats(&mut self) -> bool {
        let bytes = &self.unsorted;
        let entry = |place: &Range<usize>| Attributes(&bytes[place.clone()]).next().expect("written by `add`");
        let compare = |a: &(u32, Range<usize>), b: &(u32, Range<usize>)| match (a.0, b.0) {
            (u32::MAX, u32::MAX) => entry(&a.1).0.cmp(&entry(&b.1).0),
            (a, b) => a.cmp(&b),
        };
        self.entries.sort_by(compare);
        // Past the limit the fix is refused anyway, and renaming could take quadratic time.
        if bytes.len() > MAX_BYTES || self.entries.is_sorted_by(|a, b| compare(a, b).is_lt()) {
            return false;
        }
        let mut renamed = Self::default();
        for same in self.entries.chunk_by(|a, b| compare(a, b).is_eq()) {
            for (index, (_, place)) in same.iter().enumerate() {
                let (key, value) = entry(place);
                match index {
                    0 => renamed.add_entry(key, value),
                    _ => renamed.add_entry(Key::Text(&format!("{key}_{}", index + 1)), value),
                }
            }
        }
        *self = renamed;
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(entries: &[(&str, Value<'_>)]) -> Vec<u8> {
        let mut writer = AttributeWriter::default();
        for (name, value) in entries {
            writer.add(Key::named(name), *value);
        }
        writer.finish().0.to_vec()
    }

    #[test]
    fn the_order_of_writing_leaves_no_trace() {
        let mut entries = [
            ("io241", Value::Int(-23201)),
            ("io007", Value::Text("é")),
            ("ignition", Value::Bool(true)),
            ("fuel", Value::Float(0.5)),
            ("cells", Value::Json("[1]")),
        ];
        let bytes = written(&entries);
        entries.reverse();
        assert_eq!(bytes, written(&entries));
        for (name, value) in entries {
            assert_eq!(Attributes(&bytes).get(Key::named(name)), Some(value));
            assert_eq!(Key::named(name).to_string(), name);
        }
    }

    #[test]
    fn a_repeated_key_keeps_every_value() {
        let bytes = written(&[("io5", Value::Int(1)), ("io5", Value::Int(2)), ("io5_2", Value::Int(3))]);
        let names: Vec<_> = Attributes(&bytes).map(|(key, _)| key.to_string()).collect();
        assert_eq!(names, ["io5", "io5_2", "io5_2_2"]);
    }

    #[test]
    fn text_becomes_a_number_only_when_nothing_is_lost() {
        assert_eq!(Value::from_text("24.0"), Value::Int(24));
        assert_eq!(Value::from_text("-0.5"), Value::Float(-0.5));
        for text in ["007", "1e5", "+1", "NaN", "89014103211118510720", ""] {
            assert_eq!(Value::from_text(text), Value::Text(text));
        }
    }
}
