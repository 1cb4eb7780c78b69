//! Turns an outline into a shape, or says what is wrong with it.

use geo::algorithm::validation::{InvalidPolygon, RingRole};
use geo::orient::Direction;
use geo::{Area, Orient, Polygon, Validation};

use super::{Geometry, Location, Outline, Rings, Shape, polygon_of, wrapped};

const RADIUS_M: std::ops::RangeInclusive<f64> = 1.0..=500_000.0;
/// Checking takes time by the square of each.
const MOST_CORNERS: usize = 5000;
const MOST_RINGS: usize = 256;

impl Outline {
    pub(crate) fn check(self) -> Result<Shape, String> {
        let corners = self.corners();
        if corners > MOST_CORNERS {
            return Err(format!(
                "it has {corners} corners, and the limit is {MOST_CORNERS}: simplify it"
            ));
        }
        match self {
            Self::Circle { centre, radius_m } => check_circle(centre, radius_m),
            Self::Polygons(polygons) => check_polygons(polygons),
        }
        .map(Shape)
    }
}

fn check_circle(centre: Location, radius_m: f64) -> Result<Geometry, String> {
    let centre = on_earth(centre)?;
    if !RADIUS_M.contains(&radius_m) {
        return Err(format!(
            "its radius is {radius_m} m, and must be from {} to {} m",
            RADIUS_M.start(),
            RADIUS_M.end()
        ));
    }
    let centre = rounded(Location {
        lon: wrapped(centre.lon),
        ..centre
    });
    Ok(Geometry::Circle { centre, radius_m })
}

fn check_polygons(polygons: Vec<Rings>) -> Result<Geometry, String> {
    if polygons.is_empty() || polygons.iter().any(Vec::is_empty) {
        return Err("it has a polygon with no corners".to_owned());
    }
    if polygons.iter().map(Vec::len).sum::<usize>() > MOST_RINGS {
        return Err(format!("it has over {MOST_RINGS} parts and holes"));
    }
    let checked = polygons.into_iter().map(check_polygon);
    Ok(Geometry::Polygons(checked.collect::<Result<_, _>>()?))
}

fn check_polygon(rings: Rings) -> Result<Polygon, String> {
    let mut rings = rings
        .into_iter()
        .map(unbroken)
        .collect::<Result<Rings, _>>()?;
    let outer_west = wrapped(west_of(&rings[0]));
    for ring in &mut rings {
        // A hole that shares the outer ring's west end may be a rounding error short of it.
        let turns = ((west_of(ring) - outer_west + 1e-9) / 360.0).floor();
        for corner in ring.iter_mut() {
            corner.lon -= 360.0 * turns;
            *corner = rounded(*corner);
        }
        ring.dedup();
    }
    let polygon = polygon_of(rings);
    polygon.check_validation().map_err(explain)?;
    if polygon.unsigned_area() == 0.0 {
        return Err("its corners are all on one line".to_owned());
    }
    Ok(polygon.orient(Direction::Default))
}

/// Takes each edge the short way round the Earth.
fn unbroken(ring: Vec<Location>) -> Result<Vec<Location>, String> {
    let mut corners: Vec<Location> = Vec::with_capacity(ring.len() + 1);
    for corner in ring.iter().chain(ring.first()) {
        let mut corner = on_earth(*corner)?;
        if let Some(before) = corners.last() {
            corner.lon -= 360.0 * ((corner.lon - before.lon) / 360.0).round();
        }
        corners.push(corner);
    }
    if corners.is_empty() {
        return Err("it has a ring with no corners".to_owned());
    }
    let west = west_of(&corners);
    if corners.iter().any(|corner| corner.lon - west > 359.0) {
        return Err("it goes round a pole; use a circle there".to_owned());
    }
    Ok(corners)
}

fn west_of(ring: &[Location]) -> f64 {
    let longitudes = ring.iter().map(|corner| corner.lon);
    longitudes.fold(f64::INFINITY, f64::min)
}

/// To the precision of a fix.
fn rounded(location: Location) -> Location {
    let round = |degrees: f64| (degrees * 1e7).round() / 1e7;
    Location {
        lat: round(location.lat),
        lon: round(location.lon),
    }
}

/// A longitude may run past 180, as maps of the Pacific and our own export have it.
pub(super) fn on_earth(location: Location) -> Result<Location, String> {
    let Location { lat, lon } = location;
    let advice = if lat.abs() <= 90.0 && lon.abs() <= 540.0 {
        return Ok(location);
    } else if lat.abs() <= 180.0 && lon.abs() <= 90.0 {
        "the two seem to be swapped"
    } else {
        "if they are in another coordinate system, convert them to WGS 84 (EPSG:4326)"
    };
    Err(format!(
        "latitude {lat} and longitude {lon} are not on the Earth: {advice}"
    ))
}

fn explain(problem: InvalidPolygon) -> String {
    let name = |ring| match ring {
        RingRole::Exterior => "its outer ring".to_owned(),
        RingRole::Interior(index) => format!("its hole {}", index + 1),
    };
    match problem {
        InvalidPolygon::TooFewPointsInRing(ring) => {
            format!("{} has under three corners", name(ring))
        }
        InvalidPolygon::SelfIntersection(ring) => format!("{} crosses itself", name(ring)),
        InvalidPolygon::InteriorRingNotContainedInExteriorRing(ring) => {
            format!("{} is not inside its outer ring", name(ring))
        }
        InvalidPolygon::IntersectingRingsOnALine(a, b)
        | InvalidPolygon::IntersectingRingsOnAnArea(a, b) => {
            format!("{} overlaps {}", name(a), name(b))
        }
        other => other.to_string(),
    }
}
