//! A fix's sensor values, in a compact form that is canonical: equal values give equal bytes.
//!
//! The bytes are entries in key order, each a key and a tagged value. A key and a length are LEB128;
//! an integer is zigzag in as few bytes as hold it, and its tag says how many.

use std::fmt;

use super::varint::{self, unzigzag, zigzag};

/// The most that one fix's attributes may take in this form.
pub(super) const MAX_BYTES: usize = 32 * 1024;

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
    /// Whose numbers a fix's `io<id>` and `event` go by, if not Teltonika's.
    pub(crate) const IO_MAKER: Self = Self::Text("io_maker");
    /// The fix repeats an earlier position, for a message that was about something else.
    pub(crate) const LAST_KNOWN: Self = Self::Text("last_known");

    /// The key named `io<id>`.
    pub(crate) const fn io(id: u16) -> Self {
        Self::Coded(FIRST_IO_CODE + id as u32)
    }

    pub(crate) fn is_io(self) -> bool {
        self.code().is_some_and(|code| code >= FIRST_IO_CODE)
    }

    pub(crate) fn code(self) -> Option<u32> {
        if let Self::Coded(code) = self {
            Some(code)
        } else {
            None
        }
    }

    /// Its name is one after the other.
    pub(crate) fn name_parts<'b>(self, digits: &'b mut itoa::Buffer) -> [&'b str; 2]
    where
        'a: 'b,
    {
        match self {
            Self::Text(name) => [name, ""],
            Self::Coded(code) if code < FIRST_IO_CODE => [COMMON[code as usize - 1], ""],
            Self::Coded(code) => ["io", digits.format(code - FIRST_IO_CODE)],
        }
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
        let mut digits = itoa::Buffer::new();
        let parts = self.name_parts(&mut digits);
        parts.into_iter().try_for_each(|part| f.write_str(part))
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

    /// As the attribute `alarm`. Some senders have one in every report, to say that there is none.
    pub(crate) fn is_an_alarm(self) -> bool {
        match self {
            Self::Text(word) => !["", "none", "false", "0"]
                .iter()
                .any(|none| word.trim().eq_ignore_ascii_case(none)),
            other => !matches!(other, Self::Bool(false) | Self::Int(0)),
        }
    }

    /// Makes a flag of a word such as `OFF`, under a key that holds one.
    pub(crate) fn as_flag_under(self, key: Key<'_>) -> Self {
        match (key, self) {
            (Key::IGNITION | Key::CHARGING, Self::Text(word)) => {
                flag_word(word).map_or(self, Self::Bool)
            }
            _ => self,
        }
    }

    pub(crate) fn as_number(self) -> Option<f64> {
        match self {
            Self::Int(integer) => Some(integer as f64),
            Self::Float(number) => Some(number),
            _ => None,
        }
    }

    /// Types a value that came as text, unless that would change it: `007` stays text.
    #[inline(always)]
    pub(crate) fn from_text(text: &'a str) -> Self {
        // Most are whole, and need none of the checks below.
        if matches!(text.as_bytes(), [b'0'] | [b'1'..=b'9', ..])
            && let Ok(integer) = text.parse()
        {
            return Self::Int(integer);
        }
        if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") {
            return Self::Bool(text.len() == 4);
        }
        let digits = text.strip_prefix('-').unwrap_or(text);
        let whole_len = digits.bytes().take_while(u8::is_ascii_digit).count();
        let (whole, rest) = digits.as_bytes().split_at(whole_len);
        let ends_well = match rest {
            [] => true,
            [b'.', fraction @ ..] => {
                !fraction.is_empty() && fraction.iter().all(u8::is_ascii_digit)
            }
            _ => false,
        };
        if !ends_well || matches!(whole, [] | [b'0', _, ..]) {
            return Self::Text(text);
        }
        let number = || text.parse().ok().filter(|_| whole.len() <= 15);
        let value = text.parse().ok().map(Self::Int);
        value
            .or_else(|| number().map(Self::number))
            .unwrap_or(Self::Text(text))
    }
}

/// In any case.
pub(crate) fn flag_word(word: &str) -> Option<bool> {
    let is_any = |words: [&str; 5]| words.iter().any(|own| word.eq_ignore_ascii_case(own));
    let is_true = is_any(["true", "t", "1", "yes", "on"]);
    (is_true || is_any(["false", "f", "0", "no", "off"])).then_some(is_true)
}

pub(super) const FALSE: u8 = 0;
pub(super) const TRUE: u8 = 1;
const FLOAT: u8 = 2;
const TEXT: u8 = 3;
const JSON: u8 = 4;
/// Plus the number of bytes, from one to eight.
const INT: u8 = 8;

/// An integer's tag, its bytes, and how many of them count.
#[inline(always)]
pub(super) fn tagged(integer: i64) -> (u8, u64, usize) {
    let number = zigzag(integer);
    let len = (number | 1).ilog2() as usize / 8 + 1;
    (INT + len as u8, number, len)
}

/// Appends one entry. The caller keeps the keys in order; [`super::AttributeWriter`] does it for others.
#[inline(always)]
pub(crate) fn encode(key: Key<'_>, value: Value<'_>, out: &mut Vec<u8>) {
    match key {
        Key::Coded(code) => varint::put(code.into(), out),
        Key::Text(name) => put_text(0, name, out),
    }
    match value {
        Value::Bool(flag) => out.push(if flag { TRUE } else { FALSE }),
        Value::Int(integer) => {
            let (tag, number, len) = tagged(integer);
            out.push(tag);
            put_short(number, len, out);
        }
        Value::Float(number) => {
            out.push(FLOAT);
            out.extend_from_slice(&number.to_le_bytes());
        }
        Value::Text(text) => put_text(TEXT, text, out),
        Value::Json(json) => put_text(JSON, json, out),
    }
}

/// Copying the whole word and taking some back is quicker than a copy of unknown length.
#[inline(always)]
pub(super) fn put_short(word: u64, len: usize, out: &mut Vec<u8>) {
    let end = out.len() + len;
    out.extend_from_slice(&word.to_le_bytes());
    out.truncate(end);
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
    #[inline]
    pub(crate) fn within_limit(self) -> Result<Self, String> {
        if self.0.len() > MAX_BYTES {
            return Err(format!(
                "the attributes take more than the limit of {MAX_BYTES} bytes"
            ));
        }
        Ok(self)
    }

    /// Whether they are exactly what we would write, which all else relies on.
    pub(super) fn are_canonical(self, scratch: &mut Vec<u8>) -> bool {
        scratch.clear();
        let mut last_key = None;
        for (key, value) in self {
            let is_sound_key = match key {
                Key::Text(name) => Key::named(name) == key,
                Key::Coded(code) => code <= FIRST_IO_CODE + u32::from(u16::MAX),
            };
            let is_sound_value = match value {
                Value::Float(number) => number.is_finite() && Value::number(number) == value,
                Value::Json(json) => serde_json::from_str::<serde::de::IgnoredAny>(json).is_ok(),
                _ => true,
            };
            if !is_sound_key || !is_sound_value || last_key.replace(key) >= Some(key) {
                return false;
            }
            encode(key, value, scratch);
        }
        scratch == self.0 && self.0.len() as u64 <= super::packing::WIDEST
    }

    pub(crate) fn has(mut self, wanted: Key<'_>) -> bool {
        self.any(|(key, _)| key == wanted)
    }

    /// If so, nothing that is known of Teltonika's IO values holds for these.
    pub(crate) fn has_other_io_maker(self) -> bool {
        self.has(Key::IO_MAKER)
    }

    /// Takes the next entry if it is a flag or a number under `key`.
    #[inline(always)]
    pub(crate) fn take_flag_or_number(&mut self, key: Key<'_>) -> Option<Value<'static>> {
        let mut rest = *self;
        let code = varint::take(&mut rest.0)?;
        let is_under_key = match key {
            Key::Coded(wanted) => code == u64::from(wanted),
            Key::Text(name) => code == 0 && rest.text_bytes()? == name.as_bytes(),
        };
        if !is_under_key {
            return None;
        }
        let tag = rest.byte()?;
        let value = rest.flag_or_number(tag)?;
        *self = rest;
        Some(value)
    }

    #[inline(always)]
    fn flag_or_number(&mut self, tag: u8) -> Option<Value<'static>> {
        if let FALSE | TRUE = tag {
            return Some(Value::Bool(tag == TRUE));
        }
        if tag == FLOAT {
            let bytes = self.0.split_off(..8)?.try_into().ok()?;
            return Some(Value::Float(f64::from_le_bytes(bytes)));
        }
        let number = match *self.0.split_off(..tag.checked_sub(INT)?.into())? {
            [byte] => byte.into(),
            [low, high] => u16::from_le_bytes([low, high]).into(),
            [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
            ref bytes => bytes
                .iter()
                .rfold(0, |number, byte| number << 8 | u64::from(*byte)),
        };
        Some(Value::Int(unzigzag(number)))
    }

    #[inline(always)]
    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    /// Of the first entry, whose key is text. Its bytes are in the same order as the key.
    pub(super) fn first_name(mut self) -> Option<&'a [u8]> {
        self.byte()?;
        self.text_bytes()
    }

    fn text_bytes(&mut self) -> Option<&'a [u8]> {
        let len = varint::take(&mut self.0)? as usize;
        self.0.split_off(..len)
    }

    fn text(&mut self) -> Option<&'a str> {
        str::from_utf8(self.text_bytes()?).ok()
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
            TEXT => Value::Text(self.text()?),
            JSON => Value::Json(self.text()?),
            tag => self.flag_or_number(tag)?,
        };
        Some((key, value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_flag_or_a_number_under_the_very_key_is_taken() {
        let names = ["ignition", "hdop", "io1", "fuel", "fuel_2", "fuem", ""];
        let values = [
            Value::Bool(true),
            Value::Int(-300),
            Value::Float(0.5),
            Value::Text("1"),
        ];
        for (key, value) in names
            .map(Key::named)
            .into_iter()
            .zip(values.into_iter().cycle())
        {
            let mut bytes = Vec::new();
            encode(key, value, &mut bytes);
            for wanted in names.map(Key::named) {
                let mut rest = Attributes(&bytes);
                let is_taken = wanted == key && !matches!(value, Value::Text(_));
                assert_eq!(rest.take_flag_or_number(wanted), is_taken.then_some(value));
                assert_eq!(rest.0, if is_taken { &[] } else { &bytes[..] });
            }
        }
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
