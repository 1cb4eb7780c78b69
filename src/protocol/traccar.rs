//! What a Traccar server forwards with `forward.type=json`: one position in each request.

use std::time::Duration;

use serde_json::Value as Json;

use super::json::{add_json, is_an_alarm, json_number, json_place, scalar};
use super::{Protocol, Resending, Session};
use crate::fix::{AttributeWriter, Key, Millis, Point, Source, SpeedUnit, Tenths, Value, time};

pub(crate) const PROTOCOL: Protocol = Protocol {
    name: "traccar",
    title: "Traccar's forwarding",
    source: Source(11),
    listener: None,
    // Its requests run side by side, so a delay would slow nothing, and could pass its timeout.
    resending: Resending::UntilAcked {
        longest_delay: Duration::ZERO,
    },
    may_send_local_time: true,
    is_text: true,
    decode_letter: |body, _, session| {
        let message = serde_json::from_slice(body).unwrap_or_default();
        decode(&message, body, session);
    },
};

/// The end of 1980-01-06, the day that Traccar gives a device which has never had a position.
const NEVER_UNTIL: Millis = Millis::new(316_051_200_000);
/// A position that is older than this does not tell when an alarm happened.
const STALE_AFTER: Duration = Duration::from_secs(60);
/// Some of Traccar's decoders give millivolts or a raw reading in place of volts.
const MOST_VOLTS: f64 = 100.0;

/// A position, or an event, which need not have one.
pub(crate) fn is_message(json: &Json) -> bool {
    let is_event = json["event"].is_object() && json["device"].is_object();
    (has_position(json) || is_event) && json["device_id"].is_null()
}

pub(crate) fn has_position(message: &Json) -> bool {
    message["position"].is_object()
}

pub(crate) fn device(message: &Json) -> Option<String> {
    scalar(&message["device"]["uniqueId"]).map(Into::into)
}

/// `body` is what `message` was parsed from.
pub(crate) fn decode(message: &Json, body: &[u8], session: &mut Session) {
    let position = &message["position"];
    let read = match session.device {
        _ if !has_position(message) => Ok(()),
        Some(_) => read_position(position, session),
        None => Err("device.uniqueId is missing, or is no id".to_owned()),
    };
    if let Err(message) = read {
        session.keep_unreadable(PROTOCOL.source, message, body);
    }
}

fn read_position(position: &Json, session: &mut Session) -> Result<(), String> {
    let time_of = |name: &str| scalar(&position[name]).and_then(|text| time::parse_utc(&text));
    let alarm = &position["attributes"]["alarm"];
    let alarm_received = is_an_alarm(alarm).then_some(session.now);
    let names = ["fixTime", "latitude", "longitude"];
    let mut point = json_place(position, names, alarm_received)?;
    let device_time = time_of("deviceTime");
    let traccars_time = time_of("serverTime").unwrap_or(session.now);
    if point.time < NEVER_UNTIL && !point.has_coordinates() {
        point.time = device_time.unwrap_or(traccars_time);
    }
    read_motion(position, &mut point, &mut session.attributes);
    read_attributes(position, &mut session.attributes);
    if let Some(time) = device_time.filter(|time| *time != point.time) {
        let time = time.to_string();
        let key = Key::Text("device_time");
        session.attributes.add(key, Value::Text(&time));
    }
    // A message with no position is given the last one. The device's time may be local, but
    // nothing happened after Traccar heard of it.
    let sent = device_time.map(|time| time.min(traccars_time));
    let sent_later = sent.filter(|time| time.since(point.time) > STALE_AFTER);
    if sent_later.is_some() {
        session.attributes.add(Key::LAST_KNOWN, Value::Bool(true));
    }
    match (alarm.as_str().map(our_alarms), sent_later) {
        (Some(alarm), Some(time)) => {
            session.push(PROTOCOL.source, point)?;
            session.push_alarm_apart(PROTOCOL.source, &alarm, time, point);
            return Ok(());
        }
        (Some(alarm), None) => session.add_alarms(&[&alarm]),
        (None, _) => add_json(Key::ALARM, alarm, &mut session.attributes),
    }
    session.push(PROTOCOL.source, point)
}

fn read_motion(position: &Json, point: &mut Point, attributes: &mut AttributeWriter) {
    let number = |name: &str| json_number(&position[name]);
    // Traccar writes 0 for what it does not know.
    let known = |name: &str| number(name).filter(|number| *number != 0.0);
    let speed_kmh = number("speed").map(|knots| SpeedUnit::Knots.to_kmh(knots));
    point.speed_kmh = speed_kmh.unwrap_or(Tenths::UNKNOWN);
    point.heading = number("course").map_or(Tenths::UNKNOWN, Tenths::unsigned);
    point.altitude_m = known("altitude").map_or(Tenths::UNKNOWN, Tenths::new);
    point.valid &= position["valid"] != false;
    let satellites = json_number(&position["attributes"]["sat"]);
    let satellites = satellites.filter(|count| (0.0..=255.0).contains(count));
    point.satellites = satellites.map(|count| count as u8);
    if let Some(metres) = known("accuracy") {
        attributes.add(Key::ACCURACY_M, Value::number(metres));
    }
}

/// All but the alarm.
fn read_attributes(position: &Json, out: &mut AttributeWriter) {
    let mut has_io = false;
    for (name, json) in position["attributes"].as_object().into_iter().flatten() {
        let volts = json_number(json).filter(|volts| volts.abs() < MOST_VOLTS);
        let millivolts = volts.map(|volts| Value::number((volts * 1000.0).round()));
        let key = Key::named(name);
        has_io |= key.is_io();
        match (name.as_str(), millivolts) {
            ("sat" | "alarm", _) => {}
            ("power", Some(millivolts)) => out.add(Key::SUPPLY_MV, millivolts),
            ("battery", Some(millivolts)) => out.add(Key::BATTERY_MV, millivolts),
            ("charge", _) => add_json(Key::CHARGING, json, out),
            ("odometer", _) => add_json(Key::ODOMETER_M, json, out),
            ("batteryLevel", _) => add_json(Key::BATTERY_PERCENT, json, out),
            ("driverUniqueId", _) => add_json(Key::DRIVER, json, out),
            ("input", _) => add_json(Key::INPUTS, json, out),
            ("output", _) => add_json(Key::OUTPUTS, json, out),
            _ => add_json(key, json, out),
        }
    }
    if let Some(protocol) = position["protocol"].as_str() {
        out.add(Key::Text("protocol"), Value::Text(protocol));
        if has_io && protocol != "teltonika" {
            out.add(Key::IO_MAKER, Value::Text(protocol));
        }
    }
}

/// `geofenceExit,powerCut` becomes `fence_left,power_cut`.
fn our_alarms(traccars: &str) -> String {
    let renamed = traccars
        .replace("geofenceEnter", "fence_entered")
        .replace("geofenceExit", "fence_left");
    let mut ours = String::new();
    let mut follows_lower_case = false;
    for letter in renamed.chars() {
        if letter.is_ascii_uppercase() && follows_lower_case {
            ours.push('_');
        }
        follows_lower_case = letter.is_ascii_lowercase();
        ours.push(letter.to_ascii_lowercase());
    }
    ours
}
