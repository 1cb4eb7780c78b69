//! Puts a fix's attributes into their canonical form.

use std::ops::Range;

use super::attributes::{FALSE, MAX_BYTES, TRUE, encode, put_short, tagged};
use super::{Attributes, Key, Value};

/// A coded key with a flag or a small number, which is most of what trackers send, already encoded
/// in the bytes of one word.
#[derive(Clone, Copy)]
struct Plain {
    code: u32,
    len: u32,
    bytes: u64,
}

impl Plain {
    #[inline(always)]
    fn new(key: Key<'_>, value: Value<'_>) -> Option<Self> {
        let (tag, number, number_len) = match value {
            Value::Bool(flag) => (if flag { TRUE } else { FALSE }, 0, 0),
            Value::Int(integer) => tagged(integer),
            _ => return None,
        };
        let code = key.code()?;
        let value = u64::from(tag) | number << 8;
        let (bytes, len) = match code {
            ..0x80 => (u64::from(code) | value << 8, 2 + number_len),
            0x80..0x4000 => (
                u64::from(code & 0x7f | 0x80 | code >> 7 << 8) | value << 16,
                3 + number_len,
            ),
            _ => return None,
        };
        (len <= 8).then_some(Self {
            code,
            len: len as u32,
            bytes,
        })
    }
}

/// Collects one fix's attributes in any order. Reused from fix to fix, it does not allocate.
#[derive(Default)]
pub(crate) struct AttributeWriter {
    /// In order. Empty once there is a repeat or any other entry.
    plain: Vec<Plain>,
    unsorted: Vec<u8>,
    /// Each entry's code, `u32::MAX` for a text key, and its place in `unsorted`. Empty if all
    /// were [added in order](Self::add_in_order).
    entries: Vec<(u32, Range<usize>)>,
    sorted: Vec<u8>,
}

impl AttributeWriter {
    #[inline(always)]
    pub(crate) fn add(&mut self, key: Key<'_>, value: Value<'_>) {
        debug_assert!(
            self.unsorted.is_empty() || !self.entries.is_empty(),
            "it follows `add_in_order`"
        );
        // After anything else, only the general way keeps repeats in the order in which they came.
        let Some(new) = Plain::new(key, value).filter(|_| self.entries.is_empty()) else {
            return self.add_other(key, value);
        };
        let mut place = self.plain.len();
        self.plain.push(new);
        let plain = &mut self.plain[..];
        while place > 0 && plain[place - 1].code > new.code {
            plain[place] = plain[place - 1];
            place -= 1;
        }
        plain[place] = new;
        if place > 0 && plain[place - 1].code == new.code {
            self.leave_plain();
        }
    }

    /// Quicker, for a caller that gives distinct keys in order and calls no [`Self::add`] after them.
    #[inline(always)]
    pub(crate) fn add_in_order(&mut self, key: Key<'_>, value: Value<'_>) {
        match self.plain.is_empty() && self.entries.is_empty() {
            true => encode(key, value, &mut self.unsorted),
            false => self.add_other(key, value),
        }
    }

    #[inline(never)]
    fn add_other(&mut self, key: Key<'_>, value: Value<'_>) {
        self.leave_plain();
        self.add_entry(key, value);
    }

    #[inline(never)]
    fn leave_plain(&mut self) {
        for plain in self.plain.drain(..) {
            let start = self.unsorted.len();
            put_short(plain.bytes, plain.len as usize, &mut self.unsorted);
            self.entries.push((plain.code, start..self.unsorted.len()));
        }
    }

    fn add_entry(&mut self, key: Key<'_>, value: Value<'_>) {
        let start = self.unsorted.len();
        encode(key, value, &mut self.unsorted);
        self.entries
            .push((key.code().unwrap_or(u32::MAX), start..self.unsorted.len()));
    }

    pub(crate) fn clear(&mut self) {
        self.plain.clear();
        self.unsorted.clear();
        self.entries.clear();
    }

    /// Returns what was added and starts again. A key that came more than once keeps every value,
    /// the second under `<key>_2` and so on.
    pub(crate) fn finish(&mut self) -> Attributes<'_> {
        let mut sorted = std::mem::take(&mut self.sorted);
        sorted.clear();
        self.finish_into(&mut sorted);
        self.sorted = sorted;
        Attributes(&self.sorted)
    }

    /// Like [`Self::finish`], but appends them to `out`.
    #[inline(always)]
    pub(crate) fn finish_into(&mut self, out: &mut Vec<u8>) {
        for plain in &self.plain {
            put_short(plain.bytes, plain.len as usize, out);
        }
        if !self.unsorted.is_empty() {
            self.write_entries(out);
        }
        self.clear();
    }

    fn write_entries(&mut self, out: &mut Vec<u8>) {
        while self.sort_and_rename_repeats() {}
        // If they came in order, one copy is enough.
        if self.entries.is_sorted_by_key(|(_, place)| place.start) {
            out.extend_from_slice(&self.unsorted);
            return;
        }
        for (_, place) in &self.entries {
            out.extend_from_slice(&self.unsorted[place.clone()]);
        }
    }

    /// Says whether it renamed any, in which case a new name may be a repeat in its turn.
    fn sort_and_rename_repeats(&mut self) -> bool {
        let bytes = &self.unsorted;
        let entry = |place: &Range<usize>| {
            Attributes(&bytes[place.clone()])
                .next()
                .expect("written by `add`")
        };
        let name = |place: &Range<usize>| Attributes(&bytes[place.clone()]).first_name();
        let compare = |a: &(u32, Range<usize>), b: &(u32, Range<usize>)| match (a.0, b.0) {
            (u32::MAX, u32::MAX) => name(&a.1).cmp(&name(&b.1)),
            (a, b) => a.cmp(&b),
        };
        if self.entries.is_sorted_by(|a, b| compare(a, b).is_lt()) {
            return false;
        }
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
            assert_eq!(
                Attributes(&bytes)
                    .find(|(key, _)| *key == Key::named(name))
                    .map(|(_, value)| value),
                Some(value)
            );
            assert_eq!(Key::named(name).to_string(), name);
        }
    }

    #[test]
    fn the_quick_way_writes_what_the_general_one_does() {
        let numbers = (0..64)
            .flat_map(|bit| [1 << bit, -1 << bit, !(-1 << bit), !(1 << bit)])
            .map(Value::Int);
        for value in numbers.chain([Value::Bool(false), Value::Bool(true)]) {
            for name in [
                "ignition", "io111", "io112", "io16367", "io16368", "io65535",
            ] {
                let mut general = Vec::new();
                encode(Key::named(name), value, &mut general);
                assert_eq!(written(&[(name, value)]), general);
                assert!(Attributes(&general).eq([(Key::named(name), value)]));
            }
        }
    }

    #[test]
    fn keys_in_order_find_their_places_among_those_added_before() {
        let entries = [
            ("ignition", Value::Bool(true)),
            ("io7", Value::Int(7)),
            ("fuel", Value::Float(0.5)),
        ];
        for earlier in [
            &[][..],
            &[("io9", Value::Int(9))],
            &[("fuel", Value::Text("full"))],
        ] {
            let mut writer = AttributeWriter::default();
            for (name, value) in earlier {
                writer.add(Key::named(name), *value);
            }
            for (name, value) in entries {
                writer.add_in_order(Key::named(name), value);
            }
            assert_eq!(writer.finish().0, written(&[earlier, &entries].concat()));
        }
    }

    #[test]
    fn a_repeated_key_keeps_every_value() {
        let bytes = written(&[
            ("io5", Value::Int(1)),
            ("io5", Value::Int(2)),
            ("io5_2", Value::Int(3)),
        ]);
        let names: Vec<_> = Attributes(&bytes).map(|(key, _)| key.to_string()).collect();
        assert_eq!(names, ["io5", "io5_2", "io5_2_2"]);
    }
}
