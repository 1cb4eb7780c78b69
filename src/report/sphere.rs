//! Places as vectors from the Earth's centre, which have no seam at the antimeridian or the poles.

use crate::fix::{Degrees, Point};

/// The mean radius.
const EARTH_M: f64 = 6_371_008.8;

/// In metres.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place([f64; 3]);

fn dot(a: [f64; 3], b: [f64; 3]) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

impl Place {
    pub(super) fn of(point: &Point) -> Self {
        Self::at(point.lat, point.lon)
    }

    pub(super) fn at(lat: Degrees, lon: Degrees) -> Self {
        let (sin_lat, cos_lat) = lat.get().to_radians().sin_cos();
        let (sin_lon, cos_lon) = lon.get().to_radians().sin_cos();
        Self([cos_lat * cos_lon, cos_lat * sin_lon, sin_lat].map(|unit| unit * EARTH_M))
    }

    fn towards(self, other: Self) -> [f64; 3] {
        [0, 1, 2].map(|axis| other.0[axis] - self.0[axis])
    }

    /// The straight line's length, squared: cheap, and in the same order as distance.
    pub(super) fn chord_squared(self, other: Self) -> f64 {
        dot(self.towards(other), self.towards(other))
    }

    /// Along the great circle.
    pub(super) fn distance_m(self, other: Self) -> f64 {
        2.0 * EARTH_M
            * (self.chord_squared(other).sqrt() / (2.0 * EARTH_M))
                .min(1.0)
                .asin()
    }

    /// By how many radians a line through here changes direction. None of it, if a side has no length.
    pub(super) fn turn(self, before: Self, after: Self) -> f64 {
        let lengths = (self.chord_squared(before) * self.chord_squared(after)).sqrt();
        if lengths == 0.0 {
            return 0.0;
        }
        let cosine = dot(before.towards(self), self.towards(after)) / lengths;
        cosine.clamp(-1.0, 1.0).acos()
    }

    /// The place that is `share` of the way along the straight line to another.
    pub(super) fn part_way_to(self, end: Self, share: f64) -> Self {
        let line = self.towards(end);
        Self([0, 1, 2].map(|axis| self.0[axis] + share * line[axis]))
    }
}
