use std::time::Duration;

use super::*;
use crate::fix::{AttributeWriter, Day, Degrees, Fix, Key, Millis, Point, TimeRange, Track, Value};

const RULES: Rules = Rules {
    radius_m: 200.0,
    stop: Duration::from_secs(180),
    gap: Duration::from_secs(3600),
    max_speed_kmh: 300.0,
};
const METRES_PER_DEGREE: f64 = 111_195.08;

/// A vehicle on the equator that reports every ten seconds.
struct Drive {
    fixes: Track,
    time: Millis,
    east_m: f64,
    ignition: Option<bool>,
    random: fastrand::Rng,
}

impl Drive {
    fn from(lon: f64) -> Self {
        let time = Day(20_000).range().from;
        let random = fastrand::Rng::with_seed(7);
        Self {
            fixes: Track::default(),
            time,
            east_m: lon * METRES_PER_DEGREE,
            ignition: None,
            random,
        }
    }

    fn report(&mut self, off_m: f64) -> &mut Self {
        let lon = ((self.east_m + off_m) / METRES_PER_DEGREE + 180.0).rem_euclid(360.0) - 180.0;
        let mut attributes = AttributeWriter::default();
        self.ignition
            .into_iter()
            .for_each(|on| attributes.add(Key::IGNITION, Value::Bool(on)));
        self.fixes.push(Fix {
            point: Point::new(self.time, Degrees(0), Degrees::new(lon)),
            attributes: attributes.finish(),
        });
        self.time = self.time.plus(10_000);
        self
    }

    fn drive(&mut self, metres: u32) -> &mut Self {
        for _ in 0..metres / 100 {
            self.east_m += 100.0;
            self.report(0.0);
        }
        self
    }

    fn park(&mut self, seconds: u32, drift_m: f64) -> &mut Self {
        for _ in 0..seconds / 10 {
            let off_m = (self.random.f64() * 2.0 - 1.0) * drift_m;
            self.report(off_m);
        }
        self
    }

    fn journey(&self, range: TimeRange) -> Journey {
        let mut builder = JourneyBuilder::new(RULES, range);
        let mut fixes = self.fixes.clone();
        fixes.retain(|point| range.widened(RULES.margin()).contains(point.time));
        builder.push(&fixes);
        builder.finish()
    }

    fn outline(&self) -> (u64, usize, usize, usize) {
        let journey = self.journey(TimeRange::ALL);
        (
            journey.distance_m,
            journey.trips.len(),
            journey.stops.len(),
            journey.gaps.len(),
        )
    }
}

#[test]
fn a_stop_splits_trips_and_takes_none_of_their_distance() {
    assert_eq!(
        Drive::from(30.0)
            .report(0.0)
            .drive(5000)
            .park(600, 0.0)
            .drive(5000)
            .outline(),
        (10_000, 2, 1, 0)
    );
    assert_eq!(
        Drive::from(30.0)
            .report(0.0)
            .drive(5000)
            .park(60, 0.0)
            .drive(5000)
            .outline(),
        (10_000, 1, 0, 0)
    );
}

#[test]
fn parked_drift_adds_nothing() {
    assert_eq!(
        Drive::from(30.0).park(8 * 3600, 80.0).outline(),
        (0, 0, 1, 0)
    );
}

#[test]
fn a_spike_adds_nothing_and_splits_nothing() {
    assert_eq!(
        Drive::from(30.0)
            .report(0.0)
            .drive(1000)
            .report(90_000.0)
            .drive(1000)
            .outline(),
        (2000, 1, 0, 0)
    );
}

#[test]
fn a_long_silence_is_a_gap_unless_the_vehicle_stayed() {
    for (moved_m, expected) in [(9000.0, (2000, 2, 0, 1)), (0.0, (2000, 2, 1, 0))] {
        let mut drive = Drive::from(30.0);
        drive.report(0.0).drive(1000);
        drive.time = drive.time + 2 * RULES.gap;
        drive.east_m += moved_m;
        assert_eq!(drive.report(0.0).drive(1000).outline(), expected);
    }
}

#[test]
fn switching_off_is_a_stop_however_short() {
    let mut drive = Drive::from(30.0);
    drive.report(0.0).drive(1000).ignition = Some(false);
    drive.park(60, 0.0).ignition = Some(true);
    assert_eq!(drive.drive(1000).outline(), (2000, 2, 1, 0));
}

#[test]
fn the_antimeridian_is_no_obstacle() {
    assert_eq!(
        Drive::from(179.99).report(0.0).drive(3000).outline(),
        (3000, 1, 0, 0)
    );
}

#[test]
fn days_add_up_to_the_whole() {
    let mut drive = Drive::from(30.0);
    while drive.time.day() < Day(20_004) {
        let metres = drive.random.u32(..40_000);
        let seconds = drive.random.u32(..900);
        let silence_ms = drive.random.i64(0..2) * drive.random.i64(0..5_000_000);
        drive.drive(metres).park(seconds, 40.0);
        drive.time = drive.time.plus(silence_ms);
    }
    let whole = drive.journey(TimeRange::ALL);
    let days = (20_000..20_006)
        .map(|day| drive.journey(Day(day).range()))
        .collect::<Vec<_>>();
    let metres = |journey: &Journey| {
        journey
            .trips
            .iter()
            .map(|trip| trip.distance_m)
            .sum::<f64>()
    };
    assert!(
        days.iter().any(|day| day.continues_a_trip),
        "no trip crossed midnight"
    );
    assert!((days.iter().map(metres).sum::<f64>() - metres(&whole)).abs() < 1e-3);
    assert_eq!(
        days.iter()
            .map(|day| day.trips.len() - usize::from(day.continues_a_trip))
            .sum::<usize>(),
        whole.trips.len()
    );
}

#[test]
fn simplifying_keeps_the_ends_and_the_turns() {
    let mut drive = Drive::from(30.0);
    drive.report(0.0).drive(2000).report(-900.0);
    let mut simplifier = Simplifier::new(10.0);
    let mut kept = Track::default();
    drive
        .fixes
        .iter()
        .for_each(|fix| simplifier.push(fix, &mut kept));
    simplifier.finish(&mut kept);
    assert!(kept.iter().eq([0, 20, 21].map(|row| drive.fixes.get(row))));
}
