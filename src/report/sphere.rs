//! Places as vectors from the Earth's centre, which have no seam at the antimeridian or the poles.

use std::sync::LazyLock;

use crate::fix::{Degrees, Point};

/// The mean radius.
const EARTH_M: f64 = 6_371_008.8;
/// Up to this, a distance without trigonometry is right to 1e-10 m.
const SHORT_M: f64 = 5000.0;
/// Of a coordinate's bits, so many lie between two entries of the table: a tenth of a degree.
const FINE_BITS: u32 = 20;

/// The sine and cosine for each value of the other bits.
static COARSE_ANGLES: LazyLock<Vec<(f64, f64)>> = LazyLock::new(|| {
    let angles = (0..=u32::MAX >> FINE_BITS).map(|bits| Degrees((bits << FINE_BITS) as i32));
    angles
        .map(|angle| angle.get().to_radians().sin_cos())
        .collect()
});

/// As exact as the library's, and several times as quick.
#[inline(always)]
fn sin_cos(Degrees(angle): Degrees) -> (f64, f64) {
    let (coarse_sin, coarse_cos) = COARSE_ANGLES[(angle as u32 >> FINE_BITS) as usize];
    let fine = f64::from(angle & ((1 << FINE_BITS) - 1)) * 1e-7_f64.to_radians();
    let squared = fine * fine;
    let fine_sin = fine * (1.0 - squared * (1.0 / 6.0));
    let fine_cos = 1.0 - squared * (0.5 - squared * (1.0 / 24.0));
    (
        coarse_sin * fine_cos + coarse_cos * fine_sin,
        coarse_cos * fine_cos - coarse_sin * fine_sin,
    )
}

/// In metres.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place([f64; 3]);

fn dot(a: [f64; 3], b: [f64; 3]) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

impl Place {
    #[inline(always)]
    pub(super) fn of(point: &Point) -> Self {
        Self::at(point.lat, point.lon)
    }

    #[inline(always)]
    pub(super) fn at(lat: Degrees, lon: Degrees) -> Self {
        let (sin_lat, cos_lat) = sin_cos(lat);
        let (sin_lon, cos_lon) = sin_cos(lon);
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
    #[inline]
    pub(super) fn distance_m(self, other: Self) -> f64 {
        let squared = self.chord_squared(other);
        if squared <= SHORT_M * SHORT_M {
            // The start of the arcsine's series.
            return squared.sqrt() * (1.0 + squared * (1.0 / (24.0 * EARTH_M * EARTH_M)));
        }
        let sine = squared.sqrt() / (2.0 * EARTH_M);
        2.0 * EARTH_M * sine.min(1.0).asin()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shortcuts_agree_with_trigonometry() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..10_000 {
            let angle = Degrees(random.i32(..));
            let (sin, cos) = sin_cos(angle);
            let (true_sin, true_cos) = angle.get().to_radians().sin_cos();
            assert!((sin - true_sin).hypot(cos - true_cos) < 2e-15, "{angle:?}");

            let step = Degrees(random.i32(0..1_000_000));
            let metres = Place::at(Degrees(0), angle).distance_m(Place::at(step, angle));
            assert!((metres - EARTH_M * step.get().to_radians()).abs() < 1e-8);
        }
    }
}
