//! OsmAnd and Traccar Client: a position as a query string, a form or JSON.

use std::borrow::Cow;

use serde_json::Value as Json;

use super::decoder::{point_or_alarm, unreadable};
use super::json::{
    add_json, is_an_alarm, json_degrees, json_number, json_time, may_hold_a_position,
    names_a_position, number, scalar,
};
use super::{OVER_HTTP, Protocol, Session};
use crate::fix::{Degrees, Key, Point, Source, SpeedUnit, Tenths, Value, flag_word, time};

pub(crate) const PROTOCOL: Protocol = Protocol {
    name: "osmand",
    title: "OsmAnd",
    source: Source(5),
    listener: None,
    resending: OVER_HTTP,
    may_send_local_time: false,
    is_text: true,
    decode_letter: |raw, speed_unit, session| Report::from_raw(raw).decode(speed_unit, session),
};

/// Secrets, which are neither stored nor logged.
const NEVER_KEPT: [&str; 2] = ["token", "notificationToken"];

pub(crate) enum Report {
    Form(Vec<(String, String)>),
    Json(Json),
    /// A body that claimed to be JSON.
    Garbled(Vec<u8>),
}

impl Report {
    /// Where both give a value, the query wins.
    pub(crate) fn from_form(query: &str, body: &[u8]) -> Self {
        let mut pairs: Vec<_> = form_urlencoded::parse(query.as_bytes())
            .into_owned()
            .collect();
        let in_query: foldhash::HashSet<_> = pairs.iter().map(|(name, _)| name.clone()).collect();
        pairs.extend(
            form_urlencoded::parse(body)
                .into_owned()
                .filter(|(name, _)| !in_query.contains(name)),
        );
        pairs.retain(|(name, value)| !NEVER_KEPT.contains(&name.as_str()) && !value.is_empty());
        Self::Form(pairs)
    }

    pub(crate) fn from_json(body: &[u8]) -> Self {
        serde_json::from_slice(body).map_or_else(|_| Self::Garbled(body.to_vec()), Self::Json)
    }

    fn from_raw(raw: &[u8]) -> Self {
        if raw.trim_ascii_start().starts_with(b"{") {
            Self::from_json(raw)
        } else {
            Self::from_form("", raw)
        }
    }

    pub(crate) fn device(&self) -> Option<String> {
        match self {
            Self::Form(pairs) => pairs
                .iter()
                .find(|(name, _)| name == "id" || name == "deviceid")
                .map(|(_, id)| id.clone()),
            Self::Json(json) => scalar(&json["device_id"]).map(Cow::into_owned),
            Self::Garbled(_) => None,
        }
    }

    /// A report with no position and no alarm is a sign of life, and gives neither a fix nor a dead letter.
    pub(crate) fn decode(&self, speed_unit: Option<SpeedUnit>, session: &mut Session) {
        match self {
            Self::Form(pairs) => decode_form(pairs, speed_unit, session),
            Self::Json(json) => decode_json(json, session),
            Self::Garbled(body) => session.keep_unreadable(
                PROTOCOL.source,
                "the body is not valid JSON".to_owned(),
                body,
            ),
        }
    }
}

fn decode_form(pairs: &[(String, String)], speed_unit: Option<SpeedUnit>, session: &mut Session) {
    let raw = || {
        let mut form = form_urlencoded::Serializer::new(String::new());
        form.extend_pairs(pairs).finish()
    };
    match read_form(pairs, speed_unit, session) {
        Err(message) => session.keep_unreadable(PROTOCOL.source, message, raw().as_bytes()),
        Ok(()) if session.parcel.is_empty() => {
            if let Some((name, _)) = pairs.iter().find(|(name, _)| names_a_position(name)) {
                let what = format!("a position under the name {name}");
                session.keep_unsupported(PROTOCOL.source, &what, raw().as_bytes());
            }
        }
        Ok(()) => {}
    }
}

fn decode_json(json: &Json, session: &mut Session) {
    let locations = json["location"]
        .as_array()
        .map_or(std::slice::from_ref(&json["location"]), Vec::as_slice);
    let is_known = |location: &&Json| location["coords"].is_object() || has_alarm(location);
    for location in locations.iter().filter(is_known) {
        if let Err(message) = read_location(location, session) {
            let raw = serde_json::json!({"location": location}).to_string();
            session.keep_unreadable(PROTOCOL.source, message, raw.as_bytes());
        }
    }
    if session.parcel.is_empty() && may_hold_a_position(json) {
        let mut kept = json.clone();
        if let Some(members) = kept.as_object_mut() {
            members.retain(|name, _| !NEVER_KEPT.contains(&name.as_str()));
        }
        let what = "JSON with no location.coords";
        session.keep_unsupported(PROTOCOL.source, what, kept.to_string().as_bytes());
    }
}

fn has_alarm(location: &Json) -> bool {
    is_an_alarm(&location["alarm"]) || is_an_alarm(&location["extras"]["alarm"])
}

fn read_form(
    pairs: &[(String, String)],
    speed_unit: Option<SpeedUnit>,
    session: &mut Session,
) -> Result<(), String> {
    let get = |wanted: &str| {
        pairs
            .iter()
            .find(|(name, _)| name == wanted)
            .map(|(_, value)| value.as_str())
    };
    let (lat, lon) = get("location")
        .and_then(|both| both.split_once(','))
        .unzip();
    let lat = get("lat").or(lat);
    let lon = get("lon").or(lon);
    let has_alarm = get("alarm").is_some_and(|word| Value::Text(word).is_an_alarm());
    if lat.is_none() && lon.is_none() && !has_alarm {
        return Ok(());
    }
    let time = get("timestamp").map_or(Ok(session.now), |text| {
        time::parse_utc(text).ok_or_else(|| unreadable("timestamp", Some(text)))
    });
    let degrees = |name: &str, text: Option<&str>| {
        let degrees = text.and_then(number).map(Degrees::new);
        degrees.ok_or_else(|| unreadable(name, text))
    };
    let mut point = point_or_alarm(
        time,
        degrees("lat", lat),
        degrees("lon", lon),
        has_alarm.then_some(session.now),
    )?;
    let in_url = get("speed_unit").and_then(|unit| clap::ValueEnum::from_str(unit, true).ok());
    let speed_unit = speed_unit.or(in_url).unwrap_or(SpeedUnit::Knots);
    let attributes = &mut session.attributes;
    for (name, text) in pairs {
        match (name.as_str(), number(text), flag_word(text)) {
            ("id" | "deviceid" | "lat" | "lon" | "location" | "timestamp" | "speed_unit", ..) => {}
            ("speed", Some(speed), _) => point.speed_kmh = speed_unit.to_kmh(speed),
            ("bearing" | "heading" | "direction", Some(heading), _) => {
                point.heading = Tenths::unsigned(heading)
            }
            ("altitude", Some(metres), _) => point.altitude_m = Tenths::new(metres),
            ("valid", _, Some(valid)) => point.valid &= valid,
            ("accuracy", Some(metres), _) => attributes.add(Key::ACCURACY_M, Value::number(metres)),
            ("batt", Some(percent), _) => {
                attributes.add(Key::BATTERY_PERCENT, Value::number(percent))
            }
            ("odometer", Some(metres), _) => attributes.add(Key::ODOMETER_M, Value::number(metres)),
            ("charge", _, Some(flag)) => attributes.add(Key::CHARGING, Value::Bool(flag)),
            ("ignition", _, Some(flag)) => attributes.add(Key::IGNITION, Value::Bool(flag)),
            ("driverUniqueId", ..) => attributes.add(Key::DRIVER, Value::Text(text)),
            _ => attributes.add(Key::named(name), Value::from_text(text)),
        }
    }
    session.push(PROTOCOL.source, point)
}

fn read_location(location: &Json, session: &mut Session) -> Result<(), String> {
    let coords = &location["coords"];
    let time = match scalar(&location["timestamp"]) {
        Some(_) => json_time(location, "timestamp"),
        None => Ok(session.now),
    };
    let mut point = point_or_alarm(
        time,
        json_degrees(coords, "latitude"),
        json_degrees(coords, "longitude"),
        has_alarm(location).then_some(session.now),
    )?;
    point.speed_kmh =
        json_number(&coords["speed"]).map_or(Tenths::UNKNOWN, |speed| SpeedUnit::Mps.to_kmh(speed));
    point.heading = json_number(&coords["heading"]).map_or(Tenths::UNKNOWN, Tenths::unsigned);
    point.altitude_m = json_number(&coords["altitude"]).map_or(Tenths::UNKNOWN, Tenths::new);
    let attributes = &mut session.attributes;
    if let Some(level) =
        json_number(&location["battery"]["level"]).filter(|level| (0.0..=1.0).contains(level))
    {
        attributes.add(
            Key::BATTERY_PERCENT,
            Value::number((level * 1000.0).round() / 10.0),
        );
    }
    let named = [
        (Key::ACCURACY_M, &coords["accuracy"]),
        (Key::ODOMETER_M, &location["odometer"]),
        (Key::CHARGING, &location["battery"]["is_charging"]),
        (Key::ALARM, &location["alarm"]),
        (Key::EVENT, &location["event"]),
        (Key::Text("moving"), &location["is_moving"]),
        (Key::Text("activity"), &location["activity"]["type"]),
        (Key::Text("mock"), &location["mock"]),
    ];
    let extras = location["extras"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, json)| (Key::named(name), json));
    named
        .into_iter()
        .chain(extras)
        .for_each(|(key, json)| add_json(key, json, attributes));
    session.push(PROTOCOL.source, point)
}

pub(crate) fn encode_query(device: &str, point: &Point) -> String {
    let [speed, heading] = [point.speed_kmh, point.heading].map(|value| value.get().unwrap_or(0.0));
    let time = point.time.get();
    let lat = point.lat.get();
    let lon = point.lon.get();
    format!(
        "id={device}&timestamp={time}&lat={lat}&lon={lon}&speed={speed}&speed_unit=kmh&bearing={heading}"
    )
}
