//! The alarms that a fix carries, under our names, Traccar's and Teltonika's.

use std::ops::RangeInclusive;

use super::{Event, EventKind};
use crate::fix::{Fix, Key, Value};
use crate::report::Waypoint;

/// Of one fix. Traccar joins several with commas.
const MOST_ALARMS: usize = 4;
const MOST_WORD_CHARS: usize = 64;

/// With the tracker's word for it, if the kind does not say all.
type Alarm = (EventKind, Option<String>);

fn other(word: &str) -> Alarm {
    let printable = word.chars().filter(|letter| !letter.is_control());
    (
        EventKind::Alarm,
        Some(printable.take(MOST_WORD_CHARS).collect()),
    )
}

fn of_word(word: &str) -> Alarm {
    let kind = match word
        .to_ascii_lowercase()
        .replace(['_', '-', ' '], "")
        .as_str()
    {
        "sos" | "panic" => EventKind::Sos,
        "powercut" => EventKind::PowerCut,
        "crash" | "accident" => EventKind::Crash,
        "tow" | "towed" => EventKind::Towed,
        _ => return other(word.trim()),
    };
    (kind, None)
}

fn of_attribute(value: Value<'_>) -> Vec<Alarm> {
    match value {
        Value::Text(words) => words
            .split(',')
            .filter(|word| Value::Text(word).is_an_alarm())
            .map(of_word)
            .take(MOST_ALARMS)
            .collect(),
        _ if !value.is_an_alarm() => Vec::new(),
        Value::Int(code) => vec![other(&code.to_string())],
        _ => vec![(EventKind::Alarm, None)],
    }
}

/// Later records repeat an IO value, so it is an alarm only in the record that it caused.
fn of_teltonika_event(fix: Fix<'_>, id: i64, is_fmb640: bool) -> Option<Alarm> {
    let wanted = Some(Key::io(id.try_into().ok()?)).filter(|key| alarms_depend_on(*key))?;
    let (_, value) = { fix.attributes }.find(|(key, _)| *key == wanted)?;
    let Value::Int(value) = value else {
        return None;
    };
    if fix.attributes.has_other_io_maker() {
        return None;
    }
    Some(match (id, value, is_fmb640) {
        (236, 1, false) => (EventKind::Sos, None),
        (246, 1, _) => (EventKind::Towed, None),
        // 2 to 5 are the samples of a crash's trace.
        (247, 1, _) | (247, 6, false) => (EventKind::Crash, None),
        (249, 1, _) => other("jamming"),
        (252, 1, false) => (EventKind::PowerCut, None),
        (253, 1, _) => other("harsh_acceleration"),
        (253, 2, _) => other("harsh_braking"),
        (253, 3, _) => other("harsh_cornering"),
        _ => return None,
    })
}

fn read(fix: Fix<'_>, is_fmb640: bool) -> Vec<Alarm> {
    let mut alarms = Vec::new();
    for attribute in fix.attributes.take_while(|(key, _)| *key <= Key::EVENT) {
        match attribute {
            (Key::ALARM, value) => alarms = of_attribute(value),
            (Key::EVENT, Value::Int(id)) => alarms.extend(of_teltonika_event(fix, id, is_fmb640)),
            _ => {}
        }
    }
    alarms.sort();
    alarms.dedup();
    alarms
}

/// Whether an attribute may have a part in an alarm.
pub(crate) fn alarms_depend_on(key: Key<'_>) -> bool {
    const ALARM_IOS: RangeInclusive<Key<'_>> = Key::io(236)..=Key::io(253);
    matches!(key, Key::ALARM | Key::EVENT | Key::IO_MAKER) || ALARM_IOS.contains(&key)
}

/// For any model of tracker.
pub(crate) fn has_alarm(fix: Fix<'_>) -> bool {
    !read(fix, false).is_empty()
}

/// Without a lock a tracker sends its last position, or else none.
pub(crate) fn alarms_of(fix: Fix<'_>, is_fmb640: bool) -> impl Iterator<Item = Event> + use<> {
    let point = fix.point;
    read(fix, is_fmb640)
        .into_iter()
        .map(move |(kind, detail)| Event {
            detail,
            position: point.has_coordinates().then(|| Waypoint::of(&point)),
            ..Event::at(kind, point.time)
        })
}
