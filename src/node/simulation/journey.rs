//! A van's days on a road through two zones, with all that makes events hard to find.

use std::time::Duration;

use crate::fix::{AttributeWriter, Degrees, Fix, Key, Millis, Point, Tenths, Track, Value};
use crate::shape::{Location, Outline};

const METRES_PER_DEGREE: f64 = 111_195.0;
const ROAD_M: f64 = 8000.0;
/// Where the road crosses the zones' borders.
const BORDERS_M: [f64; 6] = [700.0, 1300.0, 3000.0, 3500.0, 4000.0, 5000.0];

/// The road runs along the equator, and across the antimeridian.
fn location(east_m: f64, north_m: f64) -> Location {
    let lon = 179.97 + east_m / METRES_PER_DEGREE;
    Location {
        lat: north_m / METRES_PER_DEGREE,
        lon: if lon > 180.0 { lon - 360.0 } else { lon },
    }
}

pub(super) fn zones() -> [(&'static str, Outline); 2] {
    let ring = |west, east, side: f64| {
        let corners = [(west, -side), (east, -side), (east, side), (west, side)];
        Vec::from(corners.map(|(east_m, north_m)| location(east_m, north_m)))
    };
    let circle = Outline::Circle {
        centre: location(1000.0, 0.0),
        radius_m: 300.0,
    };
    let with_a_hole = vec![ring(3000.0, 5000.0, 900.0), ring(3500.0, 4000.0, 400.0)];
    [
        ("Gate", circle),
        ("Park", Outline::Polygons(vec![with_a_hole])),
    ]
}

struct Van<'a> {
    random: &'a mut fastrand::Rng,
    fixes: Track,
    time: Millis,
    east_m: f64,
    ignition: bool,
    temperature: i64,
    has_speed: bool,
}

pub(super) fn journey(start: Millis, random: &mut fastrand::Rng) -> Track {
    let mut van = Van {
        fixes: Track::default(),
        time: start,
        east_m: random.f64() * ROAD_M,
        ignition: true,
        temperature: 4,
        has_speed: random.u8(..4) > 0,
        random,
    };
    while van.fixes.len() < 250 {
        match van.random.u8(..12) {
            0..4 => {
                let goal_m = van.random.f64() * ROAD_M;
                van.drive_to(goal_m);
            }
            4..7 => van.park_on_a_border(),
            7 | 8 => van.sleep(),
            9 => van.go_astray(),
            10 => van.press_sos(),
            _ => van.temperature = 14 - van.temperature,
        }
    }
    van.fixes
}

impl Van<'_> {
    fn report(&mut self, off_m: f64, speed_kmh: f64, after_seconds: u64) {
        self.time = self.time + Duration::from_secs(after_seconds);
        let Location { lat, lon } = location(self.east_m + off_m, 1.0);
        let mut point = Point::new(self.time, Degrees::new(lat), Degrees::new(lon));
        if self.has_speed {
            point.speed_kmh = Tenths::new(speed_kmh);
        }
        point.valid = self.random.u8(..30) > 0;
        self.push(point, None);
    }

    fn push(&mut self, point: Point, alarm: Option<&str>) {
        let mut attributes = AttributeWriter::default();
        attributes.add(Key::IGNITION, Value::Bool(self.ignition));
        attributes.add(Key::Text("temp1"), Value::Int(self.temperature));
        alarm.inspect(|word| attributes.add(Key::ALARM, Value::Text(word)));
        let attributes = attributes.finish();
        self.fixes.push(Fix { point, attributes });
    }

    fn drive_to(&mut self, goal_m: f64) {
        self.ignition = true;
        let every_seconds = self.random.choice([20, 60, 120]).unwrap();
        while self.east_m != goal_m {
            let speed_kmh = self.random.choice([30.0, 70.0, 75.0]).unwrap();
            let reach_m = speed_kmh / 3.6 * every_seconds as f64;
            self.east_m = goal_m.clamp(self.east_m - reach_m, self.east_m + reach_m);
            self.report(0.0, speed_kmh, every_seconds);
        }
    }

    fn park_on_a_border(&mut self) {
        let goal_m = self.random.choice(BORDERS_M).unwrap()
            + self.random.choice([-50.0, 0.0, 50.0]).unwrap();
        self.drive_to(goal_m);
        self.ignition = self.random.bool();
        let every_seconds = self.random.choice([60, 60, 900, 3500]).unwrap();
        for _ in 0..self.random.u8(2..20) {
            let drift_m = self.random.f64() * 80.0 - 40.0;
            self.report(drift_m, 0.0, every_seconds);
        }
    }

    fn sleep(&mut self) {
        let minutes = self.random.choice([10, 50, 90, 900, 3000]).unwrap();
        self.east_m = match self.random.bool() {
            true => self.east_m + self.random.f64() * 600.0 - 300.0,
            false => self.random.f64() * ROAD_M,
        };
        self.report(0.0, 20.0, 60 * minutes);
    }

    fn go_astray(&mut self) {
        for _ in 0..self.random.u8(1..7) {
            self.report(-40_000.0, 0.0, 20);
        }
    }

    fn press_sos(&mut self) {
        self.time = self.time.plus(1000);
        self.push(Point::without_position(self.time), Some("sos"));
    }
}
