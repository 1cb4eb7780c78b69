//! The fixes that the rules go by, each with what the others have said of the engine and the driver.

use std::rc::Rc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Rules;
use super::sphere::Place;
use crate::fix::{Degrees, Fix, Millis, Point, Readings, Tenths};
use crate::shape::Location;

/// A parked receiver reports speeds up to this.
pub(super) const FASTEST_DRIFT_KMH: f64 = 10.0;
/// Over a long silence, a slower vehicle may have slept with its engine off.
const SLOWEST_RUNNING_KMH: f64 = 5.0;

/// Where a vehicle was at some time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Waypoint {
    pub time: Millis,
    pub lat: Degrees,
    pub lon: Degrees,
}

impl Waypoint {
    pub(crate) fn of(point: &Point) -> Self {
        Self {
            time: point.time,
            lat: point.lat,
            lon: point.lon,
        }
    }

    pub(crate) fn location(self) -> Location {
        Location::at(self.lat, self.lon)
    }
}

#[derive(Clone)]
pub(super) struct Sample {
    pub at: Waypoint,
    pub speed: Tenths,
    pub place: Place,
    pub ignition: Option<bool>,
    /// When the ignition was last on twice in a row, up to this fix, or else the earliest time. Once may be a glitch.
    pub last_on: Millis,
    /// A running count, from the first fix in sight.
    pub engine_seconds: u64,
    /// The last that was shown since the sample before.
    pub driver_key: Option<Rc<str>>,
    pub odometer_m: Option<f64>,
}

impl Sample {
    pub(super) fn time(&self) -> Millis {
        self.at.time
    }

    pub(super) fn speed_kmh(&self) -> Option<f64> {
        self.speed.get()
    }

    pub(super) fn is_within(&self, radius_m: f64, other: &Self) -> bool {
        self.place.chord_squared(other.place) <= radius_m * radius_m
    }

    pub(super) fn metres_to(&self, other: &Self) -> f64 {
        self.place.distance_m(other.place)
    }

    pub(super) fn time_to(&self, other: &Self) -> Duration {
        self.time().distance_to(other.time())
    }

    /// The speed that the two positions show, as against the one that the tracker reports.
    pub(super) fn pace_kmh(&self, other: &Self) -> f64 {
        3.6 * self.metres_to(other) / self.time_to(other).as_secs_f64()
    }
}

impl Rules {
    /// Whether a fix may say where the vehicle is.
    pub(crate) fn trusts(&self, fix: Fix<'_>) -> bool {
        let is_precise = !self.is_coarse(&Readings::of(fix.attributes));
        fix.point.valid && (is_precise || says_it_moves(fix.point.speed_kmh))
    }

    /// Two that are each off by half of the radius could make a trip between them.
    fn is_coarse(&self, readings: &Readings<'_>) -> bool {
        readings.accuracy_m > Some(self.radius_m / 2.0)
    }
}

pub(super) fn says_it_moves(speed_kmh: Tenths) -> bool {
    speed_kmh.get() > Some(FASTEST_DRIFT_KMH)
}

/// Counted on the clock's seconds, so that the parts of any time add up to it.
pub(super) fn whole_seconds(from: Millis, to: Millis) -> u64 {
    let second = |time: Millis| time.get().div_euclid(1000);
    second(to).abs_diff(second(from))
}

/// Reads every fix, since one without a position still tells of the ignition and the driver.
#[derive(Default)]
pub(super) struct Sampler {
    pub engine_seconds: u64,
    last_ignition: Option<(Point, bool)>,
    last_on: Option<Millis>,
    last_sampled: Option<Millis>,
    last_precise: Option<Millis>,
    last_key: Option<Rc<str>>,
    /// When `last_key` was shown, unless a sample has taken it since.
    key_shown_at: Option<Millis>,
}

impl Sampler {
    #[inline(always)]
    pub(super) fn take(&mut self, fix: Fix<'_>, rules: &Rules) -> Option<Sample> {
        let time = fix.point.time;
        let readings = Readings::of(fix.attributes);
        if let Some(is_on) = readings.ignition {
            self.note_ignition(fix.point, is_on, rules);
        }
        if let Some(key) = readings.driver_key.as_deref() {
            if self.last_key.as_deref() != Some(key) {
                self.last_key = Some(key.into());
            }
            self.key_shown_at = Some(time);
        }
        if !self.is_due(time) || !fix.point.valid {
            return None;
        }
        if !rules.is_coarse(&readings) {
            self.last_precise = Some(time);
        } else if !self.is_better_than_none(&fix.point, rules) {
            return None;
        }
        self.last_sampled = Some(time);
        let shown_at = self.key_shown_at.take();
        let has_key = shown_at.is_some_and(|shown| time.since(shown) <= rules.gap);
        Some(Sample {
            at: Waypoint::of(&fix.point),
            speed: fix.point.speed_kmh,
            place: Place::of(&fix.point),
            ignition: readings.ignition,
            last_on: self.last_on.unwrap_or(Millis::MIN),
            engine_seconds: self.engine_seconds,
            driver_key: self.last_key.clone().filter(|_| has_key),
            odometer_m: readings.odometer_m,
        })
    }

    /// One fix a second is plenty, and it bounds the work that a window can take.
    pub(super) fn is_due(&self, time: Millis) -> bool {
        self.last_sampled
            .is_none_or(|last| whole_seconds(last, time) > 0)
    }

    /// For a coarse position. One with a speed is from satellites, and does not hop between masts.
    fn is_better_than_none(&self, point: &Point, rules: &Rules) -> bool {
        let is_recent = |precise: Millis| point.time.since(precise) <= rules.long_wait();
        says_it_moves(point.speed_kmh) && !self.last_precise.is_some_and(is_recent)
    }

    fn note_ignition(&mut self, point: Point, is_on: bool, rules: &Rules) {
        let Some((before, true)) = self.last_ignition.replace((point, is_on)) else {
            return;
        };
        let duration = point.time.since(before.time);
        let has_kept_moving = || {
            let metres = Place::of(&before).distance_m(Place::of(&point));
            before.valid
                && point.valid
                && 3.6 * metres > SLOWEST_RUNNING_KMH * duration.as_secs_f64()
        };
        if duration <= rules.long_wait() || (duration <= rules.gap && has_kept_moving()) {
            self.engine_seconds += whole_seconds(before.time, point.time);
        }
        if is_on {
            self.last_on = Some(point.time);
        }
    }
}
