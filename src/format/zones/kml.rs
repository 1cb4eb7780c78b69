//! Reads the placemarks of KML, as Google Earth, My Maps and QGIS write them.

use std::io::{Read, Seek};

use anyhow::{Context, Result, bail, ensure};
use quick_xml::encoding::DecodingReader;
use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::Event;

use super::{Feature, Figure, parse_degrees};
use crate::format::xml::Declaration;
use crate::shape::{Location, Outline, Rings};

const MAX_DEPTH: usize = 64;

/// Of the KML in a KMZ.
pub(super) fn position_in(archive: &zip::ZipArchive<impl Read + Seek>) -> Option<usize> {
    let mut names = archive.file_names();
    names.position(|name| name.is_ok_and(|name| name.to_lowercase().ends_with(".kml")))
}

/// Each text is that of a `coordinates` element.
#[derive(Default)]
struct Placemark {
    name: Option<String>,
    point: Option<String>,
    /// The outer ring comes first.
    polygons: Vec<Vec<String>>,
}

impl Placemark {
    /// A point beside a polygon is only where its label goes.
    fn figure(&self) -> Result<Figure> {
        if !self.polygons.is_empty() {
            let rings = |texts: &Vec<String>| texts.iter().map(|text| corners(text)).collect();
            let polygons: Result<Vec<Rings>> = self.polygons.iter().map(rings).collect();
            return Ok(Figure::Area(Outline::Polygons(polygons?)));
        }
        let points = corners(self.point.as_deref().unwrap_or_default())?;
        Ok(points
            .first()
            .copied()
            .map_or(Figure::NoArea, Figure::Point))
    }
}

/// Some writers put a space after each comma.
fn corners(text: &str) -> Result<Vec<Location>> {
    let parts: Vec<_> = text.split(',').map(str::trim).collect();
    let corner = |tuple: &str| match tuple.split(',').collect::<Vec<_>>()[..] {
        [lon, lat] | [lon, lat, _] => Ok(Location {
            lat: parse_degrees(lat)?,
            lon: parse_degrees(lon)?,
        }),
        _ => bail!("{tuple:?} is not a longitude, a latitude and perhaps a height"),
    };
    parts.join(",").split_whitespace().map(corner).collect()
}

#[derive(Default)]
struct Reader {
    /// The open elements' names.
    path: Vec<String>,
    text: String,
    placemark: Placemark,
    features: Vec<Feature>,
    links_elsewhere: bool,
}

impl Reader {
    fn open(&mut self, name: &str) -> Result<()> {
        ensure!(
            !self.path.is_empty() || name == "kml",
            "this is XML, but not KML: it begins with <{}>",
            name.escape_debug()
        );
        ensure!(
            self.path.len() < MAX_DEPTH,
            "elements are nested deeper than the limit of {MAX_DEPTH}"
        );
        match name {
            "Placemark" => self.placemark = Placemark::default(),
            "Polygon" => self.placemark.polygons.push(Vec::new()),
            "NetworkLink" => self.links_elsewhere = true,
            _ => {}
        }
        self.path.push(name.to_owned());
        self.text.clear();
        Ok(())
    }

    fn close(&mut self) {
        let text = std::mem::take(&mut self.text);
        let placemark = &mut self.placemark;
        let path: Vec<_> = self.path.iter().map(String::as_str).collect();
        match (&path[..], placemark.polygons.last_mut()) {
            ([.., "Placemark", "name"], _) => {
                placemark.name = Some(text.split_whitespace().collect::<Vec<_>>().join(" "));
            }
            ([.., "Point", "coordinates"], _) => placemark.point = Some(text),
            ([.., "outerBoundaryIs", _, "coordinates"], Some(rings)) => rings.insert(0, text),
            ([.., "innerBoundaryIs", _, "coordinates"], Some(rings)) => rings.push(text),
            ([.., "Placemark"], _) => self.features.push(Feature {
                place: format!("placemark {}", self.features.len() + 1),
                name: placemark.name.take(),
                group: None,
                figure: placemark.figure(),
            }),
            _ => {}
        }
        self.path.pop();
    }
}

pub(super) fn read(bytes: &[u8]) -> Result<Vec<Feature>> {
    let invalid = "this is not valid KML";
    let mut xml = quick_xml::Reader::from_reader(DecodingReader::new(bytes));
    let mut declaration = Declaration::default();
    let mut buffer = Vec::new();
    xml.config_mut().expand_empty_elements = true;
    let mut reader = Reader::default();
    loop {
        buffer.clear();
        let event = xml.read_event_into(&mut buffer).context(invalid)?;
        declaration.apply(&event, xml.get_mut());
        match event {
            Event::Start(element) => reader.open(element.local_name().into_inner())?,
            Event::End(_) => reader.close(),
            Event::Text(text) => reader.text.push_str(&text),
            Event::CData(text) => reader.text.push_str(&text),
            Event::GeneralRef(entity) => match entity.resolve_char_ref().context(invalid)? {
                Some(character) => reader.text.push(character),
                None => reader.text += resolve_predefined_entity(&entity).unwrap_or_default(),
            },
            Event::Eof => break,
            _ => {}
        }
    }
    ensure!(reader.path.is_empty(), "{invalid}: it ends before </kml>");
    ensure!(
        !reader.features.is_empty() || !reader.links_elsewhere,
        "it holds only a link to a map elsewhere: export the map's own data"
    );
    Ok(reader.features)
}
