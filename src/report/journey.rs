//! Gathers judged legs into trips, stops and gaps, holding only a few hours of fixes at a time.

use std::time::Duration;

use serde::Serialize;
use utoipa::ToSchema;

use super::Rules;
use super::legs::{Kind, Sample, judge};
use crate::fix::{Millis, TimeRange, Track};

const JUDGE_EVERY_SAMPLES: usize = if cfg!(test) { 500 } else { 32_768 };

#[derive(Clone, Debug, Default, PartialEq, Serialize, ToSchema)]
pub(crate) struct Journey {
    pub distance_m: u64,
    /// Valid fixes in the range.
    pub fixes: u64,
    pub trips: Vec<Trip>,
    pub stops: Vec<Stop>,
    pub gaps: Vec<Gap>,
    /// Of every leg that ends in the range, whole, so that days add up.
    #[serde(skip)]
    pub driving: Duration,
    /// Whether the first trip began before the range.
    #[serde(skip)]
    pub continues_a_trip: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub(crate) struct Trip {
    pub start: Millis,
    pub end: Millis,
    #[serde(serialize_with = "whole_metres")]
    pub distance_m: f64,
    /// The highest that the device reported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_speed_kmh: Option<f64>,
}

fn whole_metres<S: serde::Serializer>(metres: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_u64(metres.round() as u64)
}

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub(crate) struct Stop {
    pub start: Millis,
    pub end: Millis,
    pub lat: f64,
    pub lon: f64,
    #[serde(skip)]
    parked: bool,
}

/// A silence, after which the vehicle was somewhere else.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub(crate) struct Gap {
    pub start: Millis,
    pub end: Millis,
}

pub(crate) struct JourneyBuilder {
    rules: Rules,
    range: TimeRange,
    samples: Vec<Sample>,
    judge_at: usize,
    /// Legs that end at or before this are in the journey.
    judged_to: Millis,
    previous: Option<Kind>,
    journey: Journey,
}

impl JourneyBuilder {
    /// Give it the fixes of `range` and of the rules' margin around that. A leg counts where it ends.
    pub(crate) fn new(rules: Rules, range: TimeRange) -> Self {
        Self {
            rules,
            range,
            samples: Default::default(),
            judge_at: JUDGE_EVERY_SAMPLES,
            judged_to: Millis::MIN,
            previous: None,
            journey: Default::default(),
        }
    }

    pub(crate) fn push(&mut self, fixes: &Track) {
        let second = |time: Millis| time.get().div_euclid(1000);
        for fix in fixes.iter().filter(|fix| fix.point.valid) {
            self.journey.fixes += u64::from(self.range.contains(fix.point.time));
            // One fix a second is plenty, and it bounds the work that a window can take.
            if self
                .samples
                .last()
                .is_none_or(|last| second(last.point.time) < second(fix.point.time))
            {
                self.samples.push(Sample::of(fix));
            }
            if self.samples.len() >= self.judge_at {
                self.judge_up_to(fix.point.time - self.rules.margin());
            }
        }
    }

    pub(crate) fn finish(mut self) -> Journey {
        self.judge_up_to(Millis::MAX);
        self.journey.stops.retain(|stop| stop.parked);
        self.journey.distance_m = self
            .journey
            .trips
            .iter()
            .map(|trip| trip.distance_m.round() as u64)
            .sum();
        self.journey
    }

    fn judge_up_to(&mut self, end: Millis) {
        let (samples, kinds) = judge(&self.samples, &self.rules);
        for (leg, kind) in samples.windows(2).zip(kinds) {
            if self.judged_to < leg[1].point.time && leg[1].point.time <= end {
                self.add(&leg[0], &leg[1], kind);
            }
        }
        self.judged_to = end;
        // One more is kept than the margin needs: it may be the far end of a gap.
        let needed_from = self
            .samples
            .partition_point(|sample| sample.point.time < end - self.rules.margin());
        self.samples.drain(..needed_from.saturating_sub(1));
        self.judge_at = self.samples.len() + JUDGE_EVERY_SAMPLES;
    }

    fn add(&mut self, from: &Sample, to: &Sample, kind: Kind) {
        let start = from.point.time.max(self.range.from);
        let end = to.point.time;
        let distance_m = from.place.distance_m(to.place);
        // A tracker that sleeps through the night was parked.
        let kind = if kind == Kind::Gap && distance_m <= self.rules.radius_m {
            Kind::Parked
        } else {
            kind
        };
        let previous = self.previous.replace(kind);
        let journey = &mut self.journey;
        if kind == Kind::Driving && self.range.contains(end) {
            journey.driving += end.since(from.point.time);
        }
        match kind {
            _ if !self.range.contains(end) => {}
            Kind::Driving => match journey
                .trips
                .last_mut()
                .filter(|_| previous == Some(Kind::Driving))
            {
                Some(trip) => {
                    trip.end = end;
                    trip.distance_m += distance_m;
                    trip.max_speed_kmh = trip
                        .max_speed_kmh
                        .into_iter()
                        .chain(to.point.speed_kmh.get())
                        .reduce(f64::max);
                }
                None => {
                    journey.continues_a_trip |= previous == Some(Kind::Driving);
                    journey.trips.push(Trip {
                        start,
                        end,
                        distance_m,
                        max_speed_kmh: to.point.speed_kmh.get(),
                    });
                }
            },
            Kind::Parked | Kind::Idle => {
                match journey
                    .stops
                    .last_mut()
                    .filter(|_| matches!(previous, Some(Kind::Parked | Kind::Idle)))
                {
                    Some(stop) => {
                        (stop.end, stop.parked) = (end, stop.parked || kind == Kind::Parked)
                    }
                    None => journey.stops.push(Stop {
                        start,
                        end,
                        lat: to.point.lat.get(),
                        lon: to.point.lon.get(),
                        parked: kind == Kind::Parked,
                    }),
                }
            }
            Kind::Gap => journey.gaps.push(Gap { start, end }),
            Kind::Jump => {}
        }
    }
}
