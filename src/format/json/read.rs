//! Reads fixes from JSON. A key that is no field of a fix becomes an attribute.

use std::borrow::Cow;
use std::fmt;
use std::io::{BufRead, Read};

use serde::de::{Error as _, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::fix::{AttributeWriter, Key, Point, Tenths, Value};
use crate::format::ReadError;
use crate::format::collector::{Collector, finite, satellites};
use crate::format::lines::{Lines, Meter};
use crate::format::problem::{Problem, quoted};

const MAX_DEPTH: usize = 16;

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// An object's members in order, repeats included, their values not yet parsed.
struct Members<'a>(Vec<(Text<'a>, &'a RawValue)>);

impl Members<'_> {
    fn get(&self, field: &str) -> Option<&str> {
        let found = self.0.iter().filter(|(name, _)| name.0 == field);
        found
            .map(|(_, value)| value.get())
            .find(|json| *json != "null")
    }

    fn has_alarm(&self) -> bool {
        let attributes = self
            .get("attributes")
            .map(serde_json::from_str::<Members<'_>>);
        self.get("alarm").is_some()
            || matches!(attributes, Some(Ok(attributes)) if attributes.get("alarm").is_some())
    }
}

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

/// A string's content, or any other value as it is written.
fn text(json: &str) -> Result<Cow<'_, str>, String> {
    match json.starts_with('"') {
        true => serde_json::from_str::<Text<'_>>(json)
            .map(|text| text.0)
            .map_err(|error| error.to_string()),
        false => Ok(json.into()),
    }
}

/// `json` is one well-formed value. A null adds nothing.
fn add_attribute(name: &str, json: &str, attributes: &mut AttributeWriter) -> Result<(), String> {
    let key = Key::named(name);
    match json.as_bytes().first() {
        None | Some(b'n') => {}
        Some(b't' | b'f') => attributes.add(key, Value::Bool(json == "true")),
        Some(b'"') => attributes.add(key, Value::Text(&text(json)?)),
        Some(b'[' | b'{') => {
            let too_deep = || {
                format!(
                    "the attribute {} is nested deeper than the limit of {MAX_DEPTH}",
                    quoted(name)
                )
            };
            let mut value: serde_json::Value =
                serde_json::from_str(json).map_err(|error| match error.to_string() {
                    cause if cause.starts_with("recursion") => too_deep(),
                    cause => cause,
                })?;
            if depth(&value) > MAX_DEPTH {
                return Err(too_deep());
            }
            if json.contains("$serde_json::") {
                return Err(format!(
                    "the attribute {} has a key that the JSON parser reserves",
                    quoted(name)
                ));
            }
            value.sort_all_objects();
            attributes.add(key, Value::Json(&value.to_string()));
        }
        _ if json.contains(['.', 'e', 'E']) => {
            attributes.add(key, Value::number(finite(&quoted(name), json)?))
        }
        _ => attributes.add(key, json.parse().map_or(Value::Json(json), Value::Int)),
    }
    Ok(())
}

fn depth(value: &serde_json::Value) -> usize {
    match value {
        serde_json::Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        serde_json::Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

pub(crate) fn read_attributes(
    object: &str,
    attributes: &mut AttributeWriter,
) -> Result<(), String> {
    let members: Members<'_> =
        serde_json::from_str(object).map_err(|_| "attributes is not a JSON object".to_owned())?;
    members
        .0
        .iter()
        .try_for_each(|(name, value)| add_attribute(&name.0, value.get(), attributes))
}

/// For what [`super::write_attributes`] wrote, in which nested values are canonical already.
pub(crate) fn read_stored_attributes(
    object: &str,
    attributes: &mut AttributeWriter,
) -> Result<(), String> {
    for (Text(name), value) in serde_json::from_str::<Members<'_>>(object)
        .map_err(|error| error.to_string())?
        .0
    {
        match value.get() {
            nested if nested.starts_with(['[', '{']) => {
                attributes.add(Key::named(&name), Value::Json(nested))
            }
            scalar => add_attribute(&name, scalar, attributes)?,
        }
    }
    Ok(())
}

fn read_point(members: &Members<'_>, collector: &mut Collector<'_>) -> Result<Point, Problem> {
    let required = |field: &str| {
        text(
            members
                .get(field)
                .ok_or_else(|| format!("{field} is missing"))?,
        )
    };
    if members
        .0
        .iter()
        .any(|(name, value)| name.0 == "fixes" && value.get().starts_with('['))
    {
        return Err(Problem::NeedsOption(
            "this object holds a list of fixes: give the list alone, or JSON Lines".to_owned(),
        ));
    }
    let time = || required("time");
    let mut point = if required("lat").is_err() && required("lon").is_err() && members.has_alarm() {
        Point::without_position(collector.dates.read(&time()?)?)
    } else {
        let lat = finite("lat", &required("lat")?)?;
        let lon = finite("lon", &required("lon")?)?;
        let time = collector.dates.read(&time()?)?;
        collector.point(time, lat, lon)
    };
    for (Text(name), value) in members.0.iter().filter(|(_, value)| value.get() != "null") {
        let json = value.get();
        let number = || finite(name, &text(json)?);
        match (&**name, collector.options.speed_unit) {
            ("device" | "time" | "lat" | "lon", _) => {}
            ("speed_kmh", _) => point.speed_kmh = Tenths::unsigned(number()?),
            ("speed", Some(unit)) => point.speed_kmh = unit.to_kmh(number()?),
            ("heading", _) => point.heading = Tenths::unsigned(number()?),
            ("altitude_m", _) => point.altitude_m = Tenths::new(number()?),
            ("satellites", _) => point.satellites = satellites(number()?)?,
            ("valid", _) => {
                point.valid &= json
                    .parse::<bool>()
                    .map_err(|_| format!("valid is neither true nor false: {}", quoted(json)))?
            }
            ("attributes", _) => read_attributes(json, &mut collector.attributes)?,
            _ => {
                if name == "speed" {
                    collector.remark_on_speed(name);
                }
                add_attribute(name, json, &mut collector.attributes)?;
            }
        }
    }
    Ok(point)
}

fn read_fix(line: u64, raw: &[u8], collector: &mut Collector<'_>) -> Result<(), ReadError> {
    let members = match serde_json::from_slice::<Members<'_>>(raw) {
        Ok(members) => members,
        Err(error) => {
            return collector.row(
                line,
                raw,
                None,
                Err(format!("this is not a JSON object: {error}").into()),
            );
        }
    };
    let device = members
        .0
        .iter()
        .find(|(name, _)| name.0 == "device")
        .map(|(_, value)| value.get());
    let device = device
        .filter(|json| json.starts_with(|c: char| c == '"' || c.is_ascii_digit()))
        .and_then(|json| text(json).ok());
    let point = read_point(&members, collector);
    collector.row(line, raw, device.as_deref(), point)
}

pub(in crate::format) fn read_lines(
    input: &mut dyn Read,
    collector: &mut Collector<'_>,
) -> Result<(), ReadError> {
    let mut lines = Lines::new(input);
    let mut line = Vec::new();
    while let Some(number) = lines.next(&mut line)? {
        if !line.trim_ascii().is_empty() {
            read_fix(number, &line, collector)?;
        }
    }
    Ok(())
}

/// Reads an array of fixes, or one fix after another, holding one in memory at a time.
pub(in crate::format) fn read_document(
    input: &mut dyn Read,
    collector: &mut Collector<'_>,
) -> Result<(), ReadError> {
    let meter = Meter::new();
    let mut input = meter.watch(std::io::BufReader::new(input));
    while input
        .fill_buf()?
        .first()
        .is_some_and(u8::is_ascii_whitespace)
    {
        input.consume(1);
    }
    let is_array = input.fill_buf()?.first() == Some(&b'[');
    let mut items = Items {
        collector,
        meter: &meter,
        failure: None,
    };
    let mut json = serde_json::Deserializer::from_reader(input);
    let parsed = match is_array {
        true => json.deserialize_seq(&mut items).and_then(|()| json.end()),
        false => json
            .into_iter::<Box<RawValue>>()
            .try_for_each(|item| items.take(&item?).map_err(serde_json::Error::custom)),
    };
    parsed.map_err(|error| {
        let syntax = || {
            if error.is_io() {
                ReadError::Io(error.into())
            } else {
                ReadError::Refused(format!("this is not valid JSON: {error}"))
            }
        };
        items
            .failure
            .or_else(|| meter.overrun("a fix"))
            .unwrap_or_else(syntax)
    })
}

struct Items<'a, 'b> {
    collector: &'a mut Collector<'b>,
    meter: &'a Meter,
    /// Serde can carry only the text of an error.
    failure: Option<ReadError>,
}

impl Items<'_, '_> {
    fn take(&mut self, item: &RawValue) -> Result<(), &'static str> {
        let first_line = self.meter.line() - item.get().matches('\n').count() as u64;
        self.meter.start_item();
        self.failure = read_fix(first_line, item.get().as_bytes(), self.collector).err();
        if self.failure.is_some() {
            Err("stopped")
        } else {
            Ok(())
        }
    }
}

impl<'de> Visitor<'de> for &mut Items<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array of fixes")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<(), A::Error> {
        while let Some(item) = array.next_element::<Box<RawValue>>()? {
            self.take(&item).map_err(A::Error::custom)?;
        }
        Ok(())
    }
}
