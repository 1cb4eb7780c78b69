//! What the protocols that come as JSON share.

use std::borrow::Cow;

use serde_json::Value as Json;

use super::decoder::{point_or_alarm, unreadable};
use crate::fix::{AttributeWriter, Degrees, Key, Millis, Point, Value, time};

pub(super) fn number(text: &str) -> Option<f64> {
    let number = text.trim().parse().ok();
    number.filter(|number: &f64| number.is_finite())
}

/// A string's content, or a number's digits.
pub(super) fn scalar(json: &Json) -> Option<Cow<'_, str>> {
    json.as_str()
        .map(Cow::from)
        .or_else(|| json.as_number().map(|number| number.to_string().into()))
}

pub(super) fn json_number(json: &Json) -> Option<f64> {
    json.as_f64().or_else(|| number(json.as_str()?))
}

fn unreadable_member(object: &Json, name: &str) -> String {
    let value = &object[name];
    let text = scalar(value).unwrap_or_else(|| value.to_string().into());
    unreadable(name, (!value.is_null()).then_some(&text))
}

pub(super) fn json_time(object: &Json, name: &str) -> Result<Millis, String> {
    let time = scalar(&object[name]).and_then(|text| time::parse_utc(&text));
    time.ok_or_else(|| unreadable_member(object, name))
}

pub(super) fn json_degrees(object: &Json, name: &str) -> Result<Degrees, String> {
    let degrees = json_number(&object[name]).map(Degrees::new);
    degrees.ok_or_else(|| unreadable_member(object, name))
}

/// From the members of these names. For a report that has an alarm, `alarm_received` is the present.
pub(super) fn json_place(
    object: &Json,
    [time, lat, lon]: [&str; 3],
    alarm_received: Option<Millis>,
) -> Result<Point, String> {
    point_or_alarm(
        json_time(object, time),
        json_degrees(object, lat),
        json_degrees(object, lon),
        alarm_received,
    )
}

pub(super) fn is_an_alarm(json: &Json) -> bool {
    match scalar(json) {
        Some(text) => Value::Text(&text).is_an_alarm(),
        None => !matches!(json, Json::Null | Json::Bool(false)),
    }
}

pub(super) fn add_json(key: Key<'_>, json: &Json, attributes: &mut AttributeWriter) {
    match json {
        Json::Null => {}
        Json::Bool(flag) => attributes.add(key, Value::Bool(*flag)),
        Json::String(text) => attributes.add(key, Value::Text(text).as_flag_under(key)),
        Json::Number(number) => attributes.add(
            key,
            number
                .as_i64()
                .map_or_else(|| Value::number(number.as_f64().unwrap_or(0.0)), Value::Int),
        ),
        // As text, so that no depth of nesting can trouble a later reader.
        nested => attributes.add(key, Value::Text(&nested.to_string())),
    }
}

/// Whether a parameter or a member of this name may hold a position.
pub(super) fn names_a_position(name: &str) -> bool {
    const NAMES: [&str; 9] = [
        "lat",
        "latitude",
        "latlng",
        "latlon",
        "location",
        "position",
        "coordinates",
        "gprmc",
        "nmea",
    ];
    NAMES.iter().any(|own| name.eq_ignore_ascii_case(own))
}

/// Whether any member at any depth may. The parser has limited the depth.
pub(super) fn may_hold_a_position(json: &Json) -> bool {
    match json {
        Json::Array(items) => items.iter().any(may_hold_a_position),
        Json::Object(members) => members.iter().any(|(name, member)| {
            let is_a_value = !member.is_null() && !member.is_object();
            (is_a_value && member != &Json::Array(Vec::new()) && names_a_position(name))
                || may_hold_a_position(member)
        }),
        _ => false,
    }
}
