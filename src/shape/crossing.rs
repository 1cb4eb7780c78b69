//! Where a straight line runs inside a shape, and how near a place is to one.

use std::ops::Range;

use geo::{Bearing, Coord, Distance, Euclidean, Haversine, Line, Polygon};

use super::{Geometry, Location, Shape, location_of, metres_per_degree, rings_of};

impl Shape {
    /// The parts of a line that are inside, in order, as shares of its length.
    pub(crate) fn parts_inside(&self, from: Location, to: Location) -> Vec<Range<f64>> {
        match &self.0 {
            Geometry::Circle { centre, radius_m } => {
                Vec::from_iter(part_in_circle(*centre, *radius_m, from, to))
            }
            Geometry::Polygons(polygons) => {
                let is_inside = |share| self.contains(from.part_way_to(to, share));
                parts_between(crossings(polygons, from, to), is_inside)
            }
        }
    }

    /// Whether the place is inside, or no further than this from the border.
    pub(crate) fn is_within(&self, metres: f64, location: Location) -> bool {
        match &self.0 {
            Geometry::Circle { centre, radius_m } => {
                centre.distance_m(location) <= radius_m + metres
            }
            Geometry::Polygons(polygons) => {
                let is_near = |edge| metres_to_edge(location, edge) <= metres;
                edges(polygons).any(is_near) || self.contains(location)
            }
        }
    }
}

fn dot(a: Coord, b: Coord) -> f64 {
    a.x * b.x + a.y * b.y
}

fn cross(a: Coord, b: Coord) -> f64 {
    a.x * b.y - a.y * b.x
}

/// A line that is straight in degrees bends on the Earth, so a long one is halved where it meets the border.
fn part_in_circle(
    centre: Location,
    radius_m: f64,
    from: Location,
    to: Location,
) -> Option<Range<f64>> {
    const STRAIGHT_ENOUGH_M: f64 = 200.0;
    let middle = from.part_way_to(to, 0.5);
    let length_m = from.distance_m(middle) + middle.distance_m(to);
    if length_m <= STRAIGHT_ENOUGH_M {
        return part_of_chord(centre, radius_m, from, to);
    }
    let outside_m = centre.distance_m(middle) - radius_m;
    // Its halves differ a little in length.
    if outside_m.abs() > 0.75 * length_m {
        return (outside_m < 0.0).then_some(0.0..1.0);
    }
    let half = |start: f64, from, to| {
        let part = part_in_circle(centre, radius_m, from, to)?;
        Some(start + part.start / 2.0..start + part.end / 2.0)
    };
    match (half(0.0, from, middle), half(0.5, middle, to)) {
        (Some(first), Some(second)) => Some(first.start..second.end),
        (first, second) => first.or(second),
    }
}

/// On a map about the centre, on which each distance from that is true.
fn part_of_chord(
    centre: Location,
    radius_m: f64,
    from: Location,
    to: Location,
) -> Option<Range<f64>> {
    let project = |location: Location| {
        let bearing = Haversine.bearing(centre.on_the_plane(), location.on_the_plane());
        Coord::from(bearing.to_radians().sin_cos()) * centre.distance_m(location)
    };
    let start = project(from);
    let line = project(to) - start;
    let length_squared = dot(line, line);
    if length_squared == 0.0 {
        return (centre.distance_m(from) <= radius_m).then_some(0.0..1.0);
    }
    let nearest = -dot(start, line) / length_squared;
    let miss_squared = cross(start, line).powi(2) / length_squared;
    let half_chord_squared = radius_m * radius_m - miss_squared;
    if half_chord_squared <= 0.0 {
        return None;
    }
    let half_chord = (half_chord_squared / length_squared).sqrt();
    let part = (nearest - half_chord).max(0.0)..(nearest + half_chord).min(1.0);
    (!part.is_empty()).then_some(part)
}

fn edges(polygons: &[Polygon]) -> impl Iterator<Item = Line> {
    let rings = polygons.iter().flat_map(rings_of);
    rings.flat_map(|ring| ring.lines())
}

/// The shares of the line at which it meets an edge. A few too many do no harm.
fn crossings(polygons: &[Polygon], from: Location, to: Location) -> Vec<f64> {
    /// So that rounding cannot slip a line between two edges.
    const EDGE: Range<f64> = -1e-9..1.0 + 1e-9;

    let line = to.beside(from).on_the_plane().0 - from.on_the_plane().0;
    let crossing = |edge: Line| {
        let middle = location_of(&((edge.start + edge.end) / 2.0));
        let apart = edge.start - from.beside(middle).on_the_plane().0;
        let angle = cross(line, edge.delta());
        let along_the_line = cross(apart, edge.delta()) / angle;
        let along_the_edge = cross(apart, line) / angle;
        let meets = (0.0..1.0).contains(&along_the_line) && EDGE.contains(&along_the_edge);
        meets.then_some(along_the_line)
    };
    edges(polygons).filter_map(crossing).collect()
}

/// Between two crossings a line is all inside or all outside, so its middle tells.
fn parts_between(mut shares: Vec<f64>, is_inside: impl Fn(f64) -> bool) -> Vec<Range<f64>> {
    shares.extend([0.0, 1.0]);
    shares.sort_by(f64::total_cmp);
    shares.dedup();
    let mut parts: Vec<Range<f64>> = Vec::new();
    for part in shares.windows(2).map(|ends| ends[0]..ends[1]) {
        if !is_inside(part.start.midpoint(part.end)) {
            continue;
        }
        match parts.last_mut() {
            Some(last) if last.end == part.start => last.end = part.end,
            _ => parts.push(part),
        }
    }
    parts
}

/// On a map about the place, which is true enough nearby.
fn metres_to_edge(location: Location, edge: Line) -> f64 {
    let middle = location_of(&((edge.start + edge.end) / 2.0));
    let origin = location.beside(middle);
    let narrowing = origin.lat.to_radians().cos();
    let project = |corner: Coord| Coord {
        x: (corner.x - origin.lon) * narrowing,
        y: corner.y - origin.lat,
    };
    let projected = Line::new(project(edge.start), project(edge.end));
    Euclidean.distance(Coord::zero(), &projected) * metres_per_degree()
}
