//! GPX: reads the track points of 1.0 and 1.1, and writes 1.1 with a track for each device.

use std::io::{BufReader, Read};

use jiff::tz::TimeZone;
use quick_xml::encoding::DecodingReader;
use quick_xml::escape::{escape, resolve_predefined_entity};
use quick_xml::events::{BytesStart, Event};

use super::ReadError;
use super::collector::{Collector, finite, needs_device, satellites};
use super::lines::{MAX_BYTES, Meter};
use super::problem::Problem;
use super::text_format::TextFormat;
use super::xml::Declaration;
use crate::fix::{Degrees, Key, Point, SpeedUnit, Tenths, Track, Value};

const CREATOR: &str = "Trackyard";
const MAX_DEPTH: usize = 32;

/// A track point, flattened: its coordinates and every element inside it that holds text.
struct TrackPoint {
    line: u64,
    lat: String,
    lon: String,
    /// A name, its text, and whether it is an extension.
    values: Vec<(String, String, bool)>,
}

impl TrackPoint {
    fn read(&self, collector: &mut Collector<'_>) -> Result<Point, Problem> {
        let time = self
            .values
            .iter()
            .find(|(name, _, extension)| name == "time" && !extension);
        let (_, time, _) =
            time.ok_or_else(|| Problem::Row("no_time", "the track point has no time".to_owned()))?;
        let time = collector.dates.read(time)?;
        let mut point = collector.point(time, finite("lat", &self.lat)?, finite("lon", &self.lon)?);
        for (name, text, extension) in &self.values {
            match (name.as_str(), extension, collector.options.speed_unit) {
                ("time", false, _) => {}
                ("ele", false, _) => point.altitude_m = Tenths::new(finite(name, text)?),
                ("course", false, _) => point.heading = Tenths::unsigned(finite(name, text)?),
                ("sat", false, _) => point.satellites = satellites(finite(name, text)?)?,
                ("fix", false, _) => point.valid = text != "none",
                // GPX 1.0 defines its speed as m/s. Extensions differ among themselves.
                ("speed", false, _) => point.speed_kmh = SpeedUnit::Mps.to_kmh(finite(name, text)?),
                ("speed", true, Some(unit)) => point.speed_kmh = unit.to_kmh(finite(name, text)?),
                _ => {
                    if name == "speed" {
                        collector.remark_on_speed(name);
                    }
                    collector
                        .attributes
                        .add(Key::named(name), Value::from_text(text));
                }
            }
        }
        Ok(point)
    }

    /// A whole document with this point alone, for its dead letter.
    fn document(&self, device: &str) -> String {
        let values = self
            .values
            .iter()
            .map(|(name, text, extension)| match extension {
                true => format!("<extensions><{name}>{}</{name}></extensions>", escape(text)),
                false => format!("<{name}>{}</{name}>", escape(text)),
            });
        let device = escape(device);
        let lat = escape(&self.lat);
        let lon = escape(&self.lon);
        let values = values.collect::<String>();
        format!(
            "<gpx creator=\"{CREATOR}\"><trk><name>{device}</name><trkseg><trkpt lat=\"{lat}\" lon=\"{lon}\">{values}</trkpt></trkseg></trk></gpx>"
        )
    }
}

#[derive(Default)]
struct Reader {
    /// The open elements' names.
    path: Vec<String>,
    text: String,
    /// Only in our own files is a track's name known to be a device's id.
    is_ours: bool,
    track_name: Option<String>,
    point: Option<TrackPoint>,
}

impl Reader {
    fn open(
        &mut self,
        element: &BytesStart<'_>,
        line: u64,
        collector: &mut Collector<'_>,
    ) -> Result<(), ReadError> {
        let attribute = |name: &str| {
            element
                .try_get_attribute(name)
                .ok()
                .flatten()
                .map_or_else(String::new, |found| found.value.into_owned())
        };
        let name = element.local_name().into_inner().to_owned();
        match (self.path.len(), name.as_str()) {
            (0, "gpx") => self.is_ours = attribute("creator") == CREATOR,
            (0, _) => {
                return Err(ReadError::Refused(format!(
                    "this is XML, but not GPX: it begins with <{}>",
                    name.escape_debug()
                )));
            }
            (MAX_DEPTH, _) => {
                return Err(ReadError::Refused(format!(
                    "line {line}: elements are nested deeper than the limit of {MAX_DEPTH}"
                )));
            }
            (_, "trkpt") => {
                self.point = Some(TrackPoint {
                    line,
                    lat: attribute("lat"),
                    lon: attribute("lon"),
                    values: Vec::new(),
                })
            }
            (1, "wpt") => collector.skip("waypoint"),
            (2, "rtept") => collector.skip("route_point"),
            _ => {}
        }
        self.path.push(name);
        self.text.clear();
        Ok(())
    }

    fn close(&mut self, collector: &mut Collector<'_>) -> Result<(), ReadError> {
        let name = self.path.pop().unwrap_or_default();
        let text = std::mem::take(&mut self.text);
        let parent = self.path.last().map_or("", String::as_str);
        if name == "trkpt"
            && let Some(point) = self.point.take()
        {
            let device = collector
                .options
                .device
                .clone()
                .or_else(|| self.track_name.clone());
            let device = device.ok_or_else(|| needs_device("a GPX file names no device"))?;
            let read = point.read(collector);
            let raw = if read.is_err() {
                point.document(&device)
            } else {
                String::new()
            };
            collector.row(point.line, raw.as_bytes(), Some(&device), read)?;
        } else if let Some(point) = &mut self.point {
            if !text.trim().is_empty() {
                point
                    .values
                    .push((name, text.trim().to_owned(), parent != "trkpt"));
            }
        } else if (parent, name.as_str()) == ("trk", "name") && self.is_ours {
            self.track_name = Some(text);
        }
        Ok(())
    }
}

pub(super) fn read(input: &mut dyn Read, collector: &mut Collector<'_>) -> Result<(), ReadError> {
    // GPX defines its times as UTC.
    collector.dates.zone.get_or_insert(TimeZone::UTC);
    let meter = Meter::new();
    let mut xml =
        quick_xml::Reader::from_reader(meter.watch(DecodingReader::new(BufReader::new(input))));
    let mut declaration = Declaration::default();
    xml.config_mut().expand_empty_elements = true;
    let mut reader = Reader::default();
    let mut buffer = Vec::new();
    let mut seen_root = false;
    loop {
        buffer.clear();
        if reader.point.is_none() && reader.text.len() < MAX_BYTES {
            meter.start_item();
        }
        let invalid = |cause: &dyn std::fmt::Display| {
            ReadError::Refused(format!(
                "line {}: this is not valid GPX: {cause}",
                meter.line()
            ))
        };
        let event = xml.read_event_into(&mut buffer).map_err(|error| {
            meter
                .overrun("an element")
                .unwrap_or_else(|| invalid(&error))
        })?;
        declaration.apply(&event, &mut xml.get_mut().input);
        match event {
            Event::Start(element) => {
                seen_root = true;
                reader.open(&element, meter.line(), collector)?;
            }
            Event::End(_) => reader.close(collector)?,
            Event::Text(text) => reader.text.push_str(&text),
            Event::CData(text) => reader.text.push_str(&text),
            Event::GeneralRef(entity) => {
                match entity.resolve_char_ref().map_err(|error| invalid(&error))? {
                    Some(character) => reader.text.push(character),
                    None => reader
                        .text
                        .push_str(resolve_predefined_entity(&entity).unwrap_or_default()),
                }
            }
            Event::Eof if reader.path.is_empty() && seen_root => return Ok(()),
            Event::Eof => return Err(invalid(&"it ends before </gpx>")),
            _ => {}
        }
    }
}

#[derive(Default)]
pub(super) struct Document {
    device: Option<String>,
}

impl Document {
    fn end_track(&self, out: &mut Vec<u8>) {
        if self.device.is_some() {
            out.extend_from_slice(b"</trkseg></trk>\n");
        }
    }
}

impl TextFormat for Document {
    fn begin(&mut self, _: Option<&str>, out: &mut Vec<u8>) {
        let root = format!(
            "<gpx version=\"1.1\" creator=\"{CREATOR}\" xmlns=\"http://www.topografix.com/GPX/1/1\">\n"
        );
        out.extend_from_slice(b"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
        out.extend_from_slice(root.as_bytes());
    }

    fn fixes(&mut self, device: &str, fixes: &Track, out: &mut Vec<u8>) {
        if self.device.as_deref() != Some(device) {
            self.end_track(out);
            out.extend_from_slice(
                format!(
                    "<trk><name>{}</name><trkseg>\n",
                    super::escape::for_xml(device)
                )
                .as_bytes(),
            );
            self.device = Some(device.to_owned());
        }
        for point in fixes.points() {
            out.extend_from_slice(b"<trkpt lat=\"");
            point.lat.write(out);
            out.extend_from_slice(b"\" lon=\"");
            // The schema allows -180 and not 180.
            if point.lon == Degrees::new(180.0) {
                Degrees::new(-180.0)
            } else {
                point.lon
            }
            .write(out);
            out.extend_from_slice(b"\">");
            if point.altitude_m.raw().is_some() {
                out.extend_from_slice(b"<ele>");
                point.altitude_m.write(out);
                out.extend_from_slice(b"</ele>");
            }
            out.extend_from_slice(b"<time>");
            point.time.write(out);
            out.extend_from_slice(if point.valid {
                b"</time>"
            } else {
                b"</time><fix>none</fix>"
            });
            if let Some(satellites) = point.satellites {
                out.extend_from_slice(format!("<sat>{satellites}</sat>").as_bytes());
            }
            out.extend_from_slice(b"</trkpt>\n");
        }
    }

    fn end(&mut self, _: bool, out: &mut Vec<u8>) {
        self.end_track(out);
        out.extend_from_slice(b"</gpx>\n");
    }
}
