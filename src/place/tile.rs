//! The named roads and towns of one vector tile, in the early or the current Protomaps schema.
//! Coordinates and distances are in widths of the tile.

use anyhow::{Result, anyhow};
use geo_types::{Coord, Geometry, LineString};
use mvt_reader::Reader;
use mvt_reader::feature::{Feature, Value};

use super::roads::{Roads, Xy, distance_to_side};

/// Where the two schemas say what a feature is.
const KIND_KEYS: [&str; 4] = ["highway", "pmap:kind", "kind", "kind_detail"];
/// A street for pedestrians counts, since vans deliver there.
const NO_ROAD: [&str; 15] = [
    "footway",
    "path",
    "cycleway",
    "steps",
    "track",
    "bridleway",
    "sidewalk",
    "crossing",
    "corridor",
    "rail",
    "ferry",
    "aerialway",
    "aeroway",
    "pier",
    "piste",
];
/// With the population that is taken for one that states none.
const SETTLEMENTS: [(&str, f64); 3] = [("city", 100_000.0), ("town", 10_000.0), ("village", 500.0)];
const MAX_NAME_BYTES: usize = 256;

pub(super) struct Town {
    pub name: Box<str>,
    pub population: f64,
    centre: Xy,
}

#[derive(Default)]
pub(super) struct Tile {
    pub roads: Roads,
    pub towns: Vec<Town>,
}

impl Tile {
    pub(super) fn decode(bytes: Vec<u8>) -> Result<Self> {
        let unreadable = |error| anyhow!("{error}");
        let reader = Reader::new(bytes).map_err(unreadable)?;
        let mut tile = Self::default();
        for layer in reader.get_layer_metadata().map_err(unreadable)? {
            let add = match &*layer.name {
                "roads" => Self::add_road,
                "places" => Self::add_town,
                _ => continue,
            };
            for feature in reader.get_features(layer.layer_index).map_err(unreadable)? {
                add(&mut tile, &feature, layer.extent as f32);
            }
        }
        Ok(tile)
    }

    fn add_road(&mut self, feature: &Feature, extent: f32) {
        let kinds = KIND_KEYS.map(|key| text(feature, key));
        let is_excluded = kinds.iter().flatten().any(|kind| NO_ROAD.contains(kind));
        if is_excluded && !kinds.contains(&Some("pedestrian")) {
            return;
        }
        let Some(name) = text(feature, "name").or_else(|| text(feature, "ref")) else {
            return;
        };
        let lines: &[LineString<f32>] = match &feature.geometry {
            Geometry::LineString(line) => std::slice::from_ref(line),
            Geometry::MultiLineString(lines) => &lines.0,
            _ => &[],
        };
        for line in lines {
            self.roads.add(
                name,
                line.coords().map(|point| scaled(*point, extent)).collect(),
            );
        }
    }

    fn add_town(&mut self, feature: &Feature, extent: f32) {
        let kind = text(feature, "place").or_else(|| text(feature, "kind_detail"));
        let settlement = SETTLEMENTS.iter().find(|(known, _)| Some(*known) == kind);
        let centre = match &feature.geometry {
            Geometry::MultiPoint(points) => points.0.first(),
            _ => None,
        };
        if let (Some(name), Some((_, usual)), Some(centre)) =
            (text(feature, "name"), settlement, centre)
        {
            self.towns.push(Town {
                name: name.into(),
                population: number(feature, "population")
                    .filter(|count| *count >= 1.0)
                    .unwrap_or(*usual),
                centre: scaled(centre.0, extent),
            });
        }
    }

    /// The memory that it holds.
    pub(super) fn bytes(&self) -> u32 {
        let of_town = |town: &Town| size_of::<Town>() + town.name.len();
        (self.roads.bytes() + self.towns.iter().map(of_town).sum::<usize>()) as u32
    }
}

impl Town {
    pub(super) fn distance_to(&self, place: Xy) -> f32 {
        distance_to_side(place, self.centre, self.centre)
    }
}

fn scaled(point: Coord<f32>, extent: f32) -> Xy {
    [point.x / extent, point.y / extent]
}

fn text<'a>(feature: &'a Feature, key: &str) -> Option<&'a str> {
    match feature.properties.as_ref()?.get(key)? {
        Value::String(text) if (1..=MAX_NAME_BYTES).contains(&text.len()) => Some(text),
        _ => None,
    }
}

fn number(feature: &Feature, key: &str) -> Option<f64> {
    match feature.properties.as_ref()?.get(key)? {
        Value::String(text) => text.parse().ok(),
        Value::Float(number) => Some((*number).into()),
        Value::Double(number) => Some(*number),
        Value::Int(number) | Value::SInt(number) => Some(*number as f64),
        Value::UInt(number) => Some(*number as f64),
        Value::Bool(_) | Value::Null => None,
    }
}
