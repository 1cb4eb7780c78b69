//! Writes fixes as CSV that reads back to the same fixes.

use crate::fix::Track;
use crate::format::text_format::TextFormat;
use crate::format::{escape, json};

/// Without it, Excel garbles names that are not ASCII.
pub(in crate::format) const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const HEADER: &[u8] =
    b"device,time,lat,lon,speed_kmh,heading,altitude_m,satellites,valid,attributes\n";

/// Whether a spreadsheet would run it as a formula, or a reader trim it. Text that merely looks
/// guarded needs a guard too, so that taking one off always gives the original.
fn needs_guard(text: &str) -> bool {
    text.trim_start_matches('\'')
        .starts_with(|c: char| matches!(c, '=' | '+' | '-' | '@') || c.is_whitespace())
}

pub(crate) fn unguard(cell: &str) -> &str {
    cell.strip_prefix('\'')
        .filter(|rest| needs_guard(rest))
        .unwrap_or(cell)
}

fn write_quoted(guard: &[u8], text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    out.extend_from_slice(guard);
    for part in text.split_inclusive(|byte| *byte == b'"') {
        out.extend_from_slice(part);
        if part.ends_with(b"\"") {
            out.push(b'"');
        }
    }
    out.push(b'"');
}

/// Writes a cell of users' text, behind an apostrophe if it could be taken for a formula.
pub(in crate::format) fn write_text(text: &str, out: &mut Vec<u8>) {
    let guard: &[u8] = if needs_guard(text) { b"'" } else { b"" };
    // Quoting semicolons and tabs too keeps a cell whole in a spreadsheet that splits on them.
    if text.contains([',', ';', '\t', '"', '\n', '\r']) || text.ends_with(char::is_whitespace) {
        write_quoted(guard, text.as_bytes(), out);
    } else {
        out.extend_from_slice(guard);
        out.extend_from_slice(text.as_bytes());
    }
}

pub(in crate::format) struct Table;

impl TextFormat for Table {
    fn begin(&mut self, _: Option<&str>, out: &mut Vec<u8>) {
        out.extend_from_slice(HEADER);
    }

    fn fixes(&mut self, device: &str, fixes: &Track, out: &mut Vec<u8>) {
        let mut device_cell = Vec::new();
        let mut attributes = Vec::new();
        write_text(device, &mut device_cell);
        for fix in fixes.iter() {
            let point = fix.point;
            out.extend_from_slice(&device_cell);
            out.push(b',');
            point.time.write(out);
            for degrees in [point.lat, point.lon] {
                out.push(b',');
                degrees.write(out);
            }
            for value in [point.speed_kmh, point.heading, point.altitude_m] {
                out.push(b',');
                value.write(out);
            }
            out.push(b',');
            if let Some(satellites) = point.satellites {
                out.extend_from_slice(itoa::Buffer::new().format(satellites).as_bytes());
            }
            out.extend_from_slice(if point.valid { b",true," } else { b",false," });
            if !fix.attributes.0.is_empty() {
                attributes.clear();
                json::write_attributes(fix.attributes, &mut attributes);
                escape::in_json(&mut attributes, 0);
                write_quoted(b"", &attributes, out);
            }
            out.push(b'\n');
        }
    }
}
