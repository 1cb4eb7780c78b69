//! Where a simulated vehicle is at any time: it drives a round of streets in Florence, parks, and
//! drives it again. Being a function of time alone, it needs no memory of what it has sent.

use crate::fix::{Degrees, Millis, Point, Tenths};
use crate::protocol::teltonika::Sensors;
use crate::shape::Location;

const CENTRE: (f64, f64) = (43.7765, 11.2480);
const METRES_PER_DEGREE: f64 = 111_195.0;
const CORNERS: usize = 12;

pub(super) struct Vehicle {
    pub id: String,
    pub number: u32,
    seed: u64,
    /// North and east of the centre, in metres. The last is the first.
    corners: [(f64, f64); CORNERS + 1],
    round_m: f64,
    driving_s: f64,
    parked_s: f64,
}

/// So many metres north and east of the town's centre.
pub(super) fn in_town(north_m: f64, east_m: f64) -> Location {
    Location {
        lat: CENTRE.0 + north_m / METRES_PER_DEGREE,
        lon: CENTRE.1 + east_m / METRES_PER_DEGREE / CENTRE.0.to_radians().cos(),
    }
}

impl Vehicle {
    /// The id is 15 digits, as an IMEI is, and begins with `prefix`.
    pub(super) fn new(prefix: &str, number: u32) -> Self {
        let mut random = fastrand::Rng::with_seed(number.into());
        let mut metres = |reach: f64| (random.f64() * 2.0 - 1.0) * reach;
        let home = (metres(2200.0), metres(3800.0));
        let tilt = metres(0.5);
        let junctions: [_; CORNERS / 2] = std::array::from_fn(|_| (metres(1300.0), metres(1800.0)));
        // It goes from junction to junction along a grid of streets that is a little askew.
        let corners = std::array::from_fn(|corner| {
            let north = junctions[corner.div_ceil(2) % junctions.len()].0;
            let east = junctions[corner / 2 % junctions.len()].1;
            (
                home.0 + north * tilt.cos() + east * tilt.sin(),
                home.1 + east * tilt.cos() - north * tilt.sin(),
            )
        });
        let round_m = corners
            .windows(2)
            .map(|leg: &[(f64, f64)]| (leg[1].0 - leg[0].0).hypot(leg[1].1 - leg[0].1))
            .sum();
        let driving_s = round_m / (9.0 + metres(2.0));
        let parked_s = 600.0 + metres(300.0);
        Self {
            id: format!("{prefix}{number:0width$}", width = 15 - prefix.len()),
            number,
            seed: random.u64(..),
            corners,
            round_m,
            driving_s,
            parked_s,
        }
    }

    /// Where it parks.
    pub(super) fn home(&self) -> Location {
        let (north_m, east_m) = self.corners[0];
        in_town(north_m, east_m)
    }

    /// Around all the streets that it drives, as `west,south,east,north`.
    pub(super) fn bounding_box(&self) -> String {
        const MARGIN_M: f64 = 100.0;
        let corner = |outermost: fn(f64, f64) -> f64, margin_m: f64| {
            let further = |a: (f64, f64), b: (f64, f64)| (outermost(a.0, b.0), outermost(a.1, b.1));
            let (north_m, east_m) = self.corners.into_iter().fold(self.corners[0], further);
            let Location { lat, lon } = in_town(north_m + margin_m, east_m + margin_m);
            format!("{lon},{lat}")
        };
        [corner(f64::min, -MARGIN_M), corner(f64::max, MARGIN_M)].join(",")
    }

    pub(super) fn at(&self, time: Millis) -> (Point, Sensors) {
        let mut noise = fastrand::Rng::with_seed(self.seed ^ time.get() as u64);
        let clock = time.get() as f64 / 1e3 + (self.seed % 10_000) as f64;
        let cycle = self.driving_s + self.parked_s;
        let is_driving = clock % cycle < self.driving_s;
        // Traffic comes in waves, a whole number of them to a round.
        let share = (clock % cycle / self.driving_s).min(1.0);
        let waves = 14.0 * std::f64::consts::TAU;
        let driven_m = self.round_m * (share - 0.8 * (share * waves).sin() / waves);
        let speed_kmh = if is_driving {
            3.6 * self.round_m / self.driving_s * (1.0 - 0.8 * (share * waves).cos())
        } else {
            0.0
        };
        let ((north, east), heading) = self.place(driven_m);
        let mut scattered = |metres: f64| metres + noise.f64() * 4.0 - 2.0;
        let Location { lat, lon } = in_town(scattered(north), scattered(east));
        let point = Point {
            speed_kmh: Tenths::whole(speed_kmh as i32),
            heading: Tenths::whole(heading as i32),
            altitude_m: Tenths::whole(50 + (north / 200.0) as i32),
            satellites: Some(noise.u8(9..13)),
            ..Point::new(time, Degrees::new(lat), Degrees::new(lon))
        };
        let odometer_m = ((clock / cycle).floor() % 20_000.0 * self.round_m + driven_m) as u32;
        let supply_mv = if is_driving { 13_900 } else { 12_500 } + noise.u16(..200);
        (
            point,
            Sensors {
                ignition: is_driving,
                signal: noise.u8(3..6),
                supply_mv,
                battery_mv: 4_000 + noise.u16(..20),
                odometer_m,
            },
        )
    }

    fn place(&self, mut along_m: f64) -> ((f64, f64), f64) {
        for leg in self.corners.windows(2) {
            let north = leg[1].0 - leg[0].0;
            let east = leg[1].1 - leg[0].1;
            let share = along_m / north.hypot(east);
            if share <= 1.0 {
                return (
                    (leg[0].0 + north * share, leg[0].1 + east * share),
                    east.atan2(north).to_degrees().rem_euclid(360.0),
                );
            }
            along_m -= north.hypot(east);
        }
        (self.corners[0], 0.0)
    }
}
