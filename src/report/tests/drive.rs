use std::time::Duration;

use crate::fix::{
    AttributeWriter, Day, Degrees, Fix, Key, Millis, Point, Tenths, TimeRange, Track, Value,
};
use crate::report::{Journey, JourneyBuilder, Rules, Totals};

pub(super) const RULES: Rules = Rules {
    radius_m: 200.0,
    stop: Duration::from_secs(180),
    gap: Duration::from_secs(3600),
    max_speed_kmh: 300.0,
    corner_allowance: false,
};
const METRES_PER_DEGREE: f64 = 111_195.08;

/// A vehicle on the equator. Its fields say what its next fixes report.
pub(super) struct Drive {
    pub fixes: Track,
    pub time: Millis,
    pub every_seconds: u32,
    pub east_m: f64,
    pub north_m: f64,
    pub speed_kmh: Option<f64>,
    pub ignition: Option<bool>,
    pub accuracy_m: Option<i64>,
    pub key: Option<&'static str>,
    pub random: fastrand::Rng,
}

impl Drive {
    pub(super) fn from(lon: f64) -> Self {
        Self {
            fixes: Track::default(),
            time: Day(20_000).range().from,
            every_seconds: 10,
            east_m: lon * METRES_PER_DEGREE,
            north_m: 0.0,
            speed_kmh: None,
            ignition: None,
            accuracy_m: None,
            key: None,
            random: fastrand::Rng::with_seed(7),
        }
    }

    pub(super) fn report(&mut self, off_m: f64) -> &mut Self {
        let lon = ((self.east_m + off_m) / METRES_PER_DEGREE + 180.0).rem_euclid(360.0) - 180.0;
        let lat = self.north_m / METRES_PER_DEGREE;
        let mut point = Point::new(self.time, Degrees::new(lat), Degrees::new(lon));
        point.speed_kmh = self.speed_kmh.map_or(Tenths::UNKNOWN, Tenths::new);
        let mut attributes = AttributeWriter::default();
        for (key, value) in [
            (Key::IGNITION, self.ignition.map(Value::Bool)),
            (Key::ACCURACY_M, self.accuracy_m.map(Value::Int)),
            (Key::DRIVER, self.key.map(Value::Text)),
        ] {
            value.inspect(|value| attributes.add(key, *value));
        }
        self.fixes.push(Fix {
            point,
            attributes: attributes.finish(),
        });
        self.sleep(self.every_seconds)
    }

    pub(super) fn sleep(&mut self, seconds: u32) -> &mut Self {
        self.time = self.time.plus(i64::from(seconds) * 1000);
        self
    }

    pub(super) fn moved(&mut self, metres: f64) -> &mut Self {
        self.east_m += metres;
        self
    }

    pub(super) fn ignition(&mut self, is_on: bool) -> &mut Self {
        self.ignition = Some(is_on);
        self
    }

    pub(super) fn speed(&mut self, kmh: f64) -> &mut Self {
        self.speed_kmh = Some(kmh);
        self
    }

    pub(super) fn key(&mut self, key: Option<&'static str>) -> &mut Self {
        self.key = key;
        self
    }

    pub(super) fn steps(&mut self, count: u32, metres: f64) -> &mut Self {
        for _ in 0..count {
            self.moved(metres).report(0.0);
        }
        self
    }

    pub(super) fn drive(&mut self, metres: u32) -> &mut Self {
        self.steps(metres / 100, 100.0)
    }

    pub(super) fn park(&mut self, seconds: u32, drift_m: f64) -> &mut Self {
        for _ in 0..seconds / self.every_seconds {
            let off_m = (self.random.f64() * 2.0 - 1.0) * drift_m;
            self.report(off_m);
        }
        self
    }

    /// With all the fixes, as a reader has who looks for the nearest on either side.
    pub(super) fn builder(&self, rules: Rules, range: TimeRange) -> JourneyBuilder {
        let mut builder = JourneyBuilder::new(rules, range);
        builder.push(&self.fixes);
        builder
    }

    pub(super) fn journey(&self) -> Journey {
        self.builder(RULES, TimeRange::ALL).finish()
    }

    pub(super) fn totals(&self) -> Totals {
        self.journey().totals
    }

    /// The distance, and how many trips, stops and gaps there are.
    pub(super) fn outline(&self) -> (u64, usize, usize, usize) {
        let journey = self.journey();
        (
            journey.totals.distance_m,
            journey.trips.len(),
            journey.stops.len(),
            journey.gaps.len(),
        )
    }
}
