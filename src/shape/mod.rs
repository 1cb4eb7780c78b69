//! Circles and polygons on the Earth. `docs/zones.md` states the rules.
//!
//! - An [`Outline`] is what somebody drew, and a [`Shape`] is one that has passed the checks.
//! - A polygon's longitudes run on past 180 rather than jump, so plane geometry holds for it across
//!   the antimeridian. Its edges are straight in latitude and longitude, as in GeoJSON.
//! - The border is inside.

mod checks;
mod crossing;
mod index;
#[cfg(test)]
mod tests;

use std::f64::consts::PI;
use std::str::FromStr;
use std::sync::Arc;

use geo::{
    BoundingRect, ChamberlainDuquetteArea, Distance, Haversine, Intersects, LineString, Polygon,
};
use serde::{Deserialize, Serialize};

use crate::fix::Degrees;
pub(crate) use index::ShapeIndex;

/// In degrees.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "[f64; 2]", into = "[f64; 2]")]
pub(crate) struct Location {
    pub lat: f64,
    pub lon: f64,
}

impl Location {
    pub(crate) fn at(lat: Degrees, lon: Degrees) -> Self {
        Self {
            lat: lat.get(),
            lon: lon.get(),
        }
    }

    /// Along the great circle, on the same sphere as a trip's distance.
    pub(crate) fn distance_m(self, other: Self) -> f64 {
        Haversine.distance(self.on_the_plane(), other.on_the_plane())
    }

    /// The same place, by both of the longitudes that a shape may know it by.
    pub(crate) fn spellings(self) -> [Self; 2] {
        let lon = wrapped(self.lon);
        [lon, lon + 360.0].map(|lon| Self { lon, ..self })
    }

    /// The same place, by the longitude that is nearest to another's.
    pub(crate) fn beside(self, other: Self) -> Self {
        let turns = ((self.lon - other.lon) / 360.0).round();
        Self {
            lon: self.lon - 360.0 * turns,
            ..self
        }
    }

    /// `share` of the way to `end`, the short way round.
    pub(crate) fn part_way_to(self, end: Self, share: f64) -> Self {
        let end = end.beside(self);
        Self {
            lat: self.lat + share * (end.lat - self.lat),
            lon: wrapped(self.lon + share * (end.lon - self.lon)),
        }
    }

    fn on_the_plane(self) -> geo::Point {
        geo::Point::new(self.lon, self.lat)
    }
}

/// Longitude first, as in GeoJSON.
impl From<[f64; 2]> for Location {
    fn from([lon, lat]: [f64; 2]) -> Self {
        Self { lat, lon }
    }
}

impl From<Location> for [f64; 2] {
    fn from(location: Location) -> Self {
        [location.lon, location.lat]
    }
}

/// Latitude first, as people write it.
impl FromStr for Location {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers: Result<Vec<f64>, _> =
            text.split(',').map(|part| part.trim().parse()).collect();
        let Ok(&[lat, lon]) = numbers.as_deref() else {
            return Err(format!("{text:?} is not LAT,LON, such as 43.7731,11.256"));
        };
        checks::on_earth(Self { lat, lon })
    }
}

/// From -180 up to 180.
fn wrapped(lon: f64) -> f64 {
    lon - 360.0 * ((lon + 180.0) / 360.0).floor()
}

/// The outer ring, and then any holes.
pub(crate) type Rings = Vec<Vec<Location>>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outline {
    Circle {
        centre: Location,
        radius_m: f64,
    },
    /// They may overlap.
    Polygons(Vec<Rings>),
}

impl Outline {
    pub(crate) fn corners(&self) -> usize {
        match self {
            Self::Circle { .. } => 1,
            Self::Polygons(polygons) => polygons.iter().flatten().map(Vec::len).sum(),
        }
    }
}

/// It is stored as its outline, and not checked again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Outline", into = "Outline")]
pub(crate) struct Shape(Geometry);

#[derive(Clone, Debug, PartialEq)]
enum Geometry {
    Circle { centre: Location, radius_m: f64 },
    Polygons(Arc<[Polygon]>),
}

/// Its west is from -180 up to 180, and its east may be past that.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bounds {
    pub south_west: Location,
    pub north_east: Location,
}

impl Bounds {
    pub(crate) fn of_line(from: Location, to: Location) -> Self {
        let to = to.beside(from);
        let west = wrapped(from.lon.min(to.lon));
        Self {
            south_west: Location {
                lat: from.lat.min(to.lat),
                lon: west,
            },
            north_east: Location {
                lat: from.lat.max(to.lat),
                lon: west + (to.lon - from.lon).abs(),
            },
        }
    }

    /// By at least this much on each side.
    pub(crate) fn widened(self, metres: f64) -> Self {
        let up = metres / metres_per_degree();
        let south = (self.south_west.lat - up).max(-90.0);
        let north = (self.north_east.lat + up).min(90.0);
        let narrowest = south.abs().max(north.abs()).to_radians().cos();
        let across = (up / narrowest).min(180.0);
        let west = wrapped(self.south_west.lon - across);
        let width = self.north_east.lon - self.south_west.lon + 2.0 * across;
        Self {
            south_west: Location {
                lat: south,
                lon: west,
            },
            north_east: Location {
                lat: north,
                lon: west + width.min(360.0),
            },
        }
    }
}

fn metres_per_degree() -> f64 {
    Haversine.radius().to_radians()
}

impl Shape {
    pub(crate) fn contains(&self, location: Location) -> bool {
        match &self.0 {
            Geometry::Circle { centre, radius_m } => centre.distance_m(location) <= *radius_m,
            Geometry::Polygons(polygons) => {
                let points = location.spellings().map(Location::on_the_plane);
                let has = |polygon: &Polygon| points.iter().any(|point| polygon.intersects(point));
                polygons.iter().any(has)
            }
        }
    }

    /// Where polygons overlap, that ground counts twice.
    pub(crate) fn area_m2(&self) -> f64 {
        match &self.0 {
            Geometry::Circle { radius_m, .. } => PI * radius_m * radius_m,
            Geometry::Polygons(polygons) => polygons.iter().map(area_m2_of).sum(),
        }
    }

    /// With the first of each ring counted again at its end.
    pub(crate) fn corners(&self) -> usize {
        match &self.0 {
            Geometry::Circle { .. } => 1,
            Geometry::Polygons(polygons) => {
                let rings = polygons.iter().flat_map(rings_of);
                rings.map(|ring| ring.0.len()).sum()
            }
        }
    }

    /// A box round each of its parts.
    pub(crate) fn bounds(&self) -> Vec<Bounds> {
        match &self.0 {
            Geometry::Circle { centre, radius_m } => vec![circle_bounds(*centre, *radius_m)],
            Geometry::Polygons(polygons) => {
                let boxes = polygons.iter().filter_map(Polygon::bounding_rect);
                let bounds = boxes.map(|rect| Bounds {
                    south_west: location_of(&rect.min()),
                    north_east: location_of(&rect.max()),
                });
                bounds.collect()
            }
        }
    }
}

fn area_m2_of(polygon: &Polygon) -> f64 {
    let within = |ring: &LineString| {
        Polygon::new(ring.clone(), Vec::new()).chamberlain_duquette_unsigned_area()
    };
    within(polygon.exterior()) - polygon.interiors().iter().map(within).sum::<f64>()
}

fn circle_bounds(centre: Location, radius_m: f64) -> Bounds {
    // A metre more, so that rounding cannot put the border outside.
    let angle = (radius_m + 1.0) / Haversine.radius();
    let up = angle.to_degrees();
    let holds_a_pole = centre.lat.abs() + up >= 90.0;
    let across = match holds_a_pole {
        true => 180.0,
        false => (angle.sin() / centre.lat.to_radians().cos())
            .asin()
            .to_degrees(),
    };
    let west = wrapped(centre.lon - across);
    Bounds {
        south_west: Location {
            lat: centre.lat - up,
            lon: west,
        },
        north_east: Location {
            lat: centre.lat + up,
            lon: west + 2.0 * across,
        },
    }
}

fn rings_of(polygon: &Polygon) -> impl Iterator<Item = &LineString> {
    std::iter::once(polygon.exterior()).chain(polygon.interiors())
}

fn location_of(corner: &geo::Coord) -> Location {
    Location {
        lat: corner.y,
        lon: corner.x,
    }
}

fn polygon_of(rings: Rings) -> Polygon {
    let mut rings = rings
        .into_iter()
        .map(|ring| ring.into_iter().map(Location::on_the_plane).collect());
    let outer = rings.next().unwrap_or_else(LineString::empty);
    Polygon::new(outer, rings.collect())
}

/// Only for one that came from a shape. [`Outline::check`] is for the rest.
impl From<Outline> for Shape {
    fn from(outline: Outline) -> Self {
        Self(match outline {
            Outline::Circle { centre, radius_m } => Geometry::Circle { centre, radius_m },
            Outline::Polygons(all) => Geometry::Polygons(all.into_iter().map(polygon_of).collect()),
        })
    }
}

impl From<Shape> for Outline {
    fn from(shape: Shape) -> Self {
        match shape.0 {
            Geometry::Circle { centre, radius_m } => Self::Circle { centre, radius_m },
            Geometry::Polygons(polygons) => {
                let corners = |ring: &LineString| ring.coords().map(location_of).collect();
                let rings = |polygon| rings_of(polygon).map(corners).collect();
                Self::Polygons(polygons.iter().map(rings).collect())
            }
        }
    }
}
