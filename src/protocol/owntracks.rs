//! OwnTracks in HTTP mode.

use serde_json::Value as Json;

use super::json::{add_json, is_an_alarm, json_number, json_place, scalar};
use super::{OVER_HTTP, Protocol, Session};
use crate::fix::{Key, Source, Tenths, Value};

pub(crate) const PROTOCOL: Protocol = Protocol {
    name: "owntracks",
    title: "OwnTracks",
    source: Source(6),
    listener: None,
    resending: OVER_HTTP,
    may_send_local_time: false,
    is_text: true,
    decode_letter: |body, _, session| decode(body, session),
};

/// The apps expect an array, in which a server could send them messages.
pub(crate) const REPLY: &str = "[]";

pub(crate) fn is_message(json: &Json) -> bool {
    json.get("_type").is_some()
}

pub(crate) fn is_location(json: &Json) -> bool {
    json["_type"] == "location"
}

/// Whether it is of another type, which may yet say where the phone is. A waypoint's place is a region's.
pub(crate) fn is_unsupported(json: &Json) -> bool {
    let has_place = json.get("lat").is_some() && json["_type"] != "waypoint";
    !is_location(json) && (has_place || json["_type"] == "encrypted")
}

/// `user` and `device` come from the request's headers or query.
pub(crate) fn device(message: &Json, user: Option<&str>, device: Option<&str>) -> Option<String> {
    let from_request = || {
        user.zip(device)
            .map(|(user, device)| format!("owntracks/{user}/{device}"))
    };
    message["topic"]
        .as_str()
        .map(str::to_owned)
        .or_else(from_request)
        .or_else(|| scalar(&message["tid"]).map(Into::into))
}

pub(crate) fn decode(body: &[u8], session: &mut Session) {
    let read = match serde_json::from_slice::<Json>(body) {
        Ok(message) if is_unsupported(&message) => {
            let what = format!("type {:.32}", scalar(&message["_type"]).unwrap_or_default());
            return session.keep_unsupported(PROTOCOL.source, &what, body);
        }
        Ok(message) => read_location(&message, session),
        Err(_) => Err("the body is not valid JSON".to_owned()),
    };
    if let Err(message) = read {
        session.keep_unreadable(PROTOCOL.source, message, body);
    }
}

fn read_location(message: &Json, session: &mut Session) -> Result<(), String> {
    let alarm_received = is_an_alarm(&message["alarm"]).then_some(session.now);
    let mut point = json_place(message, ["tst", "lat", "lon"], alarm_received)?;
    let attributes = &mut session.attributes;
    for (name, json) in message.as_object().into_iter().flatten() {
        match (name.as_str(), json_number(json)) {
            // The last three differ between two sendings of one fix.
            (
                "_type" | "lat" | "lon" | "tst" | "topic" | "tid" | "created_at" | "_id"
                | "randomId",
                _,
            ) => {}
            ("vel", Some(speed)) => point.speed_kmh = Tenths::unsigned(speed),
            ("cog", Some(heading)) => point.heading = Tenths::unsigned(heading),
            ("alt", Some(metres)) => point.altitude_m = Tenths::new(metres),
            ("acc", _) => add_json(Key::ACCURACY_M, json, attributes),
            ("batt", _) => add_json(Key::BATTERY_PERCENT, json, attributes),
            ("bs", Some(state @ 1.0..=3.0)) => {
                attributes.add(Key::CHARGING, Value::Bool(state > 1.0))
            }
            _ => add_json(Key::named(name), json, attributes),
        }
    }
    session.push(PROTOCOL.source, point)
}
