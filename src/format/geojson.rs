//! Writes a GeoJSON feature collection: lines with a time for each position, and lone points.

use super::text_format::TextFormat;
use super::{escape, json};
use crate::fix::{Point, Track};

/// A feature lists its times apart from its positions, so each is held whole until it is written.
const LINE_POINTS: usize = 100_000;

#[derive(Default)]
pub(super) struct Collection {
    device: String,
    line: Vec<Point>,
    started: bool,
}

impl Collection {
    fn feature(&mut self, points: &[Point], out: &mut Vec<u8>) {
        let Some(first) = points.first() else { return };
        if std::mem::replace(&mut self.started, true) {
            out.push(b',');
        }
        out.extend_from_slice(b"{\"type\":\"Feature\",\"properties\":{\"device\":");
        let start = out.len();
        json::write_string(&self.device, out);
        escape::in_json(out, start);
        out.extend_from_slice(format!(",\"valid\":{},\"times\":", first.valid).as_bytes());
        array(points, out, |point, out| {
            out.push(b'"');
            point.time.write(out);
            out.push(b'"');
        });
        if points.len() == 1 {
            out.extend_from_slice(b"},\"geometry\":{\"type\":\"Point\",\"coordinates\":");
            position(first, out);
        } else {
            out.extend_from_slice(b"},\"geometry\":{\"type\":\"LineString\",\"coordinates\":");
            array(points, out, position);
        }
        out.extend_from_slice(b"}}");
    }

    fn end_line(&mut self, out: &mut Vec<u8>) {
        let line = std::mem::take(&mut self.line);
        self.feature(&line, out);
    }
}

fn position(point: &Point, out: &mut Vec<u8>) {
    array(&[point.lon, point.lat], out, |degrees, out| {
        degrees.write(out)
    });
}

fn array<T>(items: &[T], out: &mut Vec<u8>, write: impl Fn(&T, &mut Vec<u8>)) {
    out.push(b'[');
    for (index, item) in items.iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write(item, out);
    }
    out.push(b']');
}

impl TextFormat for Collection {
    fn begin(&mut self, _: Option<&str>, out: &mut Vec<u8>) {
        out.extend_from_slice(b"{\"type\":\"FeatureCollection\",\"features\":[");
    }

    fn fixes(&mut self, device: &str, fixes: &Track, out: &mut Vec<u8>) {
        if device != self.device {
            self.end_line(out);
            device.clone_into(&mut self.device);
        }
        for point in fixes.points() {
            if !point.valid {
                self.feature(&[*point], out);
                continue;
            }
            // A line across the antimeridian would be drawn the long way round the world.
            if self.line.len() == LINE_POINTS
                || self
                    .line
                    .last()
                    .is_some_and(|last| (last.lon.get() - point.lon.get()).abs() > 180.0)
            {
                self.end_line(out);
            }
            self.line.push(*point);
        }
    }

    fn end(&mut self, complete: bool, out: &mut Vec<u8>) {
        self.end_line(out);
        out.extend_from_slice(format!("],\"complete\":{complete}}}\n").as_bytes());
    }
}
