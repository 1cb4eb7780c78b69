//! Zones as GeoJSON. It has no circles, so one is a point with `radius_m` among its properties.

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use super::{DrawnZone, Feature, Figure, circle_or_point, parse_radius};
use crate::format::csv::normalise;
use crate::shape::{Location, Outline, Rings, Shape};

/// The ends of the names of WGS 84, and of ETRS89 and NAD83, which are within two metres of it.
const SYSTEMS_IN_DEGREES: [&str; 4] = ["CRS84", ":4326", ":4258", ":4269"];

/// Longitude, latitude, and perhaps a height.
type Position = Vec<f64>;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(tag = "type")]
#[schema(as = ZoneGeometry)]
enum Geometry {
    Point {
        coordinates: Vec<f64>,
    },
    Polygon {
        coordinates: Vec<Vec<Vec<f64>>>,
    },
    MultiPolygon {
        coordinates: Vec<Vec<Vec<Vec<f64>>>>,
    },
}

/// A collection, a feature or a geometry. Its parts are read later, so that an error can name them.
#[derive(Deserialize)]
struct Object<'a> {
    #[serde(rename = "type")]
    kind: String,
    #[serde(borrow)]
    features: Option<Vec<&'a RawValue>>,
    geometry: Option<&'a RawValue>,
    geometries: Option<Vec<&'a RawValue>>,
    properties: Option<Map<String, Value>>,
    crs: Option<Value>,
}

pub(super) fn read(text: &[u8]) -> Result<Vec<Feature>> {
    let not_geojson = "this is not GeoJSON";
    let whole: &RawValue = serde_json::from_slice(text).context(not_geojson)?;
    ensure!(
        whole.get().starts_with('{'),
        "{not_geojson}: it is a list, and no FeatureCollection"
    );
    let document: Object<'_> = serde_json::from_str(whole.get()).context(not_geojson)?;
    check_system(document.crs.as_ref())?;
    let features = match document.kind.as_str() {
        "FeatureCollection" => document.features.unwrap_or_default(),
        "Feature" => vec![whole],
        other => bail!("it is a bare {other:?}, with no name: save it as a FeatureCollection"),
    };
    let numbered = features.into_iter().zip(1..);
    numbered
        .map(|(feature, number)| read_feature(feature, format!("feature {number}")))
        .collect()
}

fn check_system(crs: Option<&Value>) -> Result<()> {
    if let Some(system) = crs.and_then(|crs| crs["properties"]["name"].as_str()) {
        ensure!(
            SYSTEMS_IN_DEGREES.iter().any(|end| system.ends_with(end)),
            "its coordinate system is {system:?}: convert it to WGS 84 (EPSG:4326)"
        );
    }
    Ok(())
}

fn read_feature(text: &RawValue, place: String) -> Result<Feature> {
    let feature: Object<'_> = serde_json::from_str(text.get()).with_context(|| place.clone())?;
    let properties = feature.properties.unwrap_or_default();
    let property = |aliases: &[&str]| {
        aliases.iter().find_map(|alias| {
            let mut members = properties.iter();
            let (_, value) = members.find(|(name, _)| normalise(name) == *alias)?;
            Some(value).filter(|value| !value.is_null() && *value != "")
        })
    };
    let text_of = |value: &Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    };
    let read_figure = || {
        check_system(feature.crs.as_ref())?;
        let Some(geometry) = feature.geometry else {
            return Ok(Figure::NoArea);
        };
        Ok(match read_geometry(geometry)? {
            Figure::Point(centre) => {
                let metres = |value: &Value| {
                    value
                        .as_f64()
                        .map_or_else(|| parse_radius(&text_of(value)), Ok)
                };
                let radius_m = property(&["radiusm", "radius"]).map(metres).transpose()?;
                circle_or_point(centre, radius_m)
            }
            other => other,
        })
    };
    Ok(Feature {
        place,
        name: property(&["name", "title", "label"]).map(text_of),
        group: property(&["group"]).map(text_of),
        figure: read_figure(),
    })
}

fn read_geometry(text: &RawValue) -> Result<Figure> {
    let object: Object<'_> = serde_json::from_str(text.get())?;
    let Some(members) = object.geometries else {
        return read_simple_geometry(text);
    };
    // KML becomes this when a polygon has a point for its label.
    let mut polygons = Vec::new();
    for member in members {
        if let Figure::Area(Outline::Polygons(more)) = read_simple_geometry(member)? {
            polygons.extend(more);
        }
    }
    Ok(match polygons.is_empty() {
        true => Figure::NoArea,
        false => Figure::Area(Outline::Polygons(polygons)),
    })
}

fn read_simple_geometry(text: &RawValue) -> Result<Figure> {
    let object: Object<'_> = serde_json::from_str(text.get())?;
    if ["LineString", "MultiLineString", "MultiPoint"].contains(&object.kind.as_str()) {
        return Ok(Figure::NoArea);
    }
    let geometry: Geometry =
        serde_json::from_str(text.get()).context("its geometry cannot be read")?;
    geometry.into_figure()
}

impl Geometry {
    fn into_figure(self) -> Result<Figure> {
        let polygons = match self {
            Self::Point { coordinates } => return location_of(coordinates).map(Figure::Point),
            Self::Polygon { coordinates } => vec![coordinates],
            Self::MultiPolygon { coordinates } => coordinates,
        };
        let polygons = polygons.into_iter().map(rings_of).collect::<Result<_>>()?;
        Ok(Figure::Area(Outline::Polygons(polygons)))
    }
}

fn rings_of(rings: Vec<Vec<Position>>) -> Result<Rings> {
    let corners = |ring: Vec<Position>| ring.into_iter().map(location_of).collect();
    rings.into_iter().map(corners).collect()
}

fn location_of(position: Position) -> Result<Location> {
    match position[..] {
        [lon, lat, ..] => Ok(Location { lat, lon }),
        _ => bail!("{position:?} is not a longitude and a latitude"),
    }
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Zone)]
pub(crate) struct ZoneView {
    pub name: String,
    pub group: Option<String>,
    /// A circle's, whose geometry is its centre.
    pub radius_m: Option<f64>,
    #[serde(default)]
    #[schema(read_only)]
    pub area_m2: u64,
    /// GeoJSON. Across the antimeridian, its longitudes run on past 180.
    geometry: Geometry,
}

impl ZoneView {
    pub(crate) fn into_drawn(self) -> Result<DrawnZone> {
        let outline = match (self.geometry.into_figure()?, self.radius_m) {
            (Figure::Area(outline), None) => outline,
            (Figure::Point(centre), Some(radius_m)) => Outline::Circle { centre, radius_m },
            _ => bail!("a zone is a point with a radius, or polygons without one"),
        };
        Ok(DrawnZone {
            label: format!("{:?}", self.name),
            name: self.name,
            group: self.group,
            outline,
        })
    }

    pub(crate) fn new(name: &str, group: Option<&str>, shape: &Shape) -> Self {
        let position = |location: Location| vec![location.lon, location.lat];
        let positions = |ring: Vec<Location>| ring.into_iter().map(position).collect();
        let polygon = |rings: Rings| rings.into_iter().map(positions).collect();
        let mut radius = None;
        let geometry = match shape.clone().into() {
            Outline::Circle { centre, radius_m } => {
                radius = Some(radius_m);
                Geometry::Point {
                    coordinates: position(centre),
                }
            }
            Outline::Polygons(mut all) if all.len() == 1 => Geometry::Polygon {
                coordinates: polygon(all.remove(0)),
            },
            Outline::Polygons(all) => Geometry::MultiPolygon {
                coordinates: all.into_iter().map(polygon).collect(),
            },
        };
        Self {
            name: name.to_owned(),
            group: group.map(str::to_owned),
            radius_m: radius,
            area_m2: shape.area_m2().round() as u64,
            geometry,
        }
    }
}

/// A feature to a line.
pub(crate) fn write(zones: &[ZoneView]) -> String {
    let feature = |zone: &ZoneView| {
        let properties = json!({"name": zone.name, "group": zone.group, "radius_m": zone.radius_m});
        json!({"type": "Feature", "properties": properties, "geometry": zone.geometry}).to_string()
    };
    let features: Vec<_> = zones.iter().map(feature).collect();
    format!(
        "{{\"type\":\"FeatureCollection\",\"features\":[\n{}\n]}}\n",
        features.join(",\n")
    )
}
