//! Writes fixes as JSON, with every number exactly as it is stored.

use crate::fix::{Fix, Key, Track, Value};
use crate::format::escape;
use crate::format::text_format::TextFormat;

pub(crate) fn write_string(text: &str, out: &mut Vec<u8>) {
    serde_json::to_writer(out, text).expect("a Vec takes any write");
}

pub(crate) fn write_attributes<'a>(
    attributes: impl Iterator<Item = (Key<'a>, Value<'a>)>,
    out: &mut Vec<u8>,
) {
    out.push(b'{');
    for (index, (key, value)) in attributes.enumerate() {
        if index > 0 {
            out.push(b',');
        }
        match key {
            Key::Text(name) => write_string(name, out),
            coded => {
                out.push(b'"');
                for part in coded.name_parts(&mut itoa::Buffer::new()) {
                    out.extend_from_slice(part.as_bytes());
                }
                out.push(b'"');
            }
        }
        out.push(b':');
        match value {
            Value::Bool(flag) => out.extend_from_slice(if flag { b"true" } else { b"false" }),
            Value::Int(integer) => {
                out.extend_from_slice(itoa::Buffer::new().format(integer).as_bytes())
            }
            Value::Float(number) => {
                serde_json::to_writer(&mut *out, &number).expect("a Vec takes any write")
            }
            Value::Text(text) => write_string(text, out),
            Value::Json(json) => out.extend_from_slice(json.as_bytes()),
        }
    }
    out.push(b'}');
}

/// The members of a fix, without the braces, for those who add their own.
pub(crate) fn write_fix_fields(
    device: &str,
    Fix { point, attributes }: Fix<'_>,
    out: &mut Vec<u8>,
) {
    out.extend_from_slice(b"\"device\":");
    write_string(device, out);
    out.extend_from_slice(b",\"time\":\"");
    point.time.write(out);
    out.extend_from_slice(b"\",\"lat\":");
    point.lat.write(out);
    out.extend_from_slice(b",\"lon\":");
    point.lon.write(out);
    for (name, value) in [
        (",\"speed_kmh\":", point.speed_kmh),
        (",\"heading\":", point.heading),
        (",\"altitude_m\":", point.altitude_m),
    ] {
        if value.raw().is_some() {
            out.extend_from_slice(name.as_bytes());
            value.write(out);
        }
    }
    if let Some(satellites) = point.satellites {
        out.extend_from_slice(b",\"satellites\":");
        out.extend_from_slice(itoa::Buffer::new().format(satellites).as_bytes());
    }
    out.extend_from_slice(if point.valid {
        b",\"valid\":true"
    } else {
        b",\"valid\":false"
    });
    if !attributes.0.is_empty() {
        out.extend_from_slice(b",\"attributes\":");
        write_attributes(attributes, out);
    }
}

/// Adds members to a device's fix.
pub(crate) type Extras = Box<dyn Fn(&str, Fix<'_>, &mut Vec<u8>) + Send>;

pub(crate) fn write_fix(device: &str, fix: Fix<'_>, out: &mut Vec<u8>) {
    write_fix_with(device, fix, None, out);
}

fn write_fix_with(device: &str, fix: Fix<'_>, extras: Option<&Extras>, out: &mut Vec<u8>) {
    let start = out.len();
    out.push(b'{');
    write_fix_fields(device, fix, out);
    if let Some(write_extras) = extras {
        write_extras(device, fix, out);
    }
    out.push(b'}');
    escape::in_json(out, start);
}

pub(in crate::format) struct Lines(pub Option<Extras>);

impl TextFormat for Lines {
    fn fixes(&mut self, device: &str, fixes: &Track, out: &mut Vec<u8>) {
        for fix in fixes.iter() {
            write_fix_with(device, fix, self.0.as_ref(), out);
            out.push(b'\n');
        }
    }
}

/// `{"device", "fixes": [...], "complete"}`.
pub(in crate::format) struct Document {
    extras: Option<Extras>,
    started: bool,
}

impl Document {
    pub(in crate::format) fn new(extras: Option<Extras>) -> Self {
        Self {
            extras,
            started: false,
        }
    }
}

impl TextFormat for Document {
    fn begin(&mut self, device: Option<&str>, out: &mut Vec<u8>) {
        out.push(b'{');
        if let Some(device) = device {
            out.extend_from_slice(b"\"device\":");
            write_string(device, out);
            escape::in_json(out, 0);
            out.push(b',');
        }
        out.extend_from_slice(b"\"fixes\":[");
    }

    fn fixes(&mut self, device: &str, fixes: &Track, out: &mut Vec<u8>) {
        for fix in fixes.iter() {
            if std::mem::replace(&mut self.started, true) {
                out.push(b',');
            }
            write_fix_with(device, fix, self.extras.as_ref(), out);
        }
    }

    fn end(&mut self, complete: bool, out: &mut Vec<u8>) {
        out.extend_from_slice(format!("],\"complete\":{complete}}}\n").as_bytes());
    }
}
