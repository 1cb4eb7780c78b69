//! All that a vehicle did in a range of time, worked out with only a few hours of fixes in memory.

use std::mem;
use std::ops::AddAssign;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::driver::Driver;
use super::left_out::{LeftOut, Period};
use super::legs::{Kind, Leg, Legs, is_switched_off, says_it_stands};
use super::sample::{Sample, Sampler};
use super::stops::{Stop, Stops};
use super::trips::Trips;
use super::{Rules, Silence, Trip, Waypoint};
use crate::fix::{Millis, TimeRange, Track};

const JUDGE_EVERY_SAMPLES: usize = if cfg!(test) { 500 } else { 32_768 };
/// A range with no end is not padded with more of a tracker's last silence than this.
const LONGEST_OPEN_STOP: Duration = Duration::from_secs(31 * 24 * 3600);

/// Each counts whole in the range in which it ends, so that ranges add up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Totals {
    /// Valid ones.
    pub fixes: u64,
    pub distance_m: u64,
    /// Those that began in the range.
    pub trips: u64,
    pub driving_seconds: u64,
    pub gap_m: u64,
    pub carried_m: u64,
    pub engine_seconds: u64,
    pub idle_seconds: u64,
}

impl AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.fixes += other.fixes;
        self.distance_m += other.distance_m;
        self.trips += other.trips;
        self.driving_seconds += other.driving_seconds;
        self.gap_m += other.gap_m;
        self.carried_m += other.carried_m;
        self.engine_seconds += other.engine_seconds;
        self.idle_seconds += other.idle_seconds;
    }
}

/// A move that is no trip, cut to the range.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Passage {
    pub start: Millis,
    pub end: Millis,
    /// Of the legs that end in the range.
    pub distance_m: u64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Journey {
    pub totals: Totals,
    /// A part of a trip may be 0 m long, if the vehicle stood at lights throughout the range.
    pub trips: Vec<Trip>,
    pub stops: Vec<Stop>,
    pub gaps: Vec<Passage>,
    pub carried: Vec<Passage>,
    /// Legs too fast to have been travelled, with no fix to blame for it.
    pub jumps: Vec<Passage>,
    /// Where the positions are false or too coarse.
    pub left_out: Vec<Period>,
    /// The range's first position, if none comes before it. It may end a gap that began out of sight.
    pub woke: Option<Waypoint>,
    /// The range's last position.
    pub last: Option<Waypoint>,
}

pub(crate) struct JourneyBuilder {
    rules: Rules,
    range: TimeRange,
    sampler: Sampler,
    samples: Vec<Sample>,
    judge_at: usize,
    /// Legs that end at or before this are in the journey.
    judged_to: Millis,
    /// The end of the last of those.
    latest: Option<Sample>,
    driver: Driver,
    trips: Trips,
    stops: Stops,
    coarse_positions: LeftOut,
    false_positions: LeftOut,
    journey: Journey,
}

impl JourneyBuilder {
    /// Give it at least the fixes that are in sight of `range`.
    pub(crate) fn new(rules: Rules, range: TimeRange) -> Self {
        Self::for_part_of(rules, range, range)
    }

    /// The parts of `whole` add up to it, to the metre. Give it the fixes in sight of `whole`.
    pub(crate) fn for_part_of(rules: Rules, whole: TimeRange, range: TimeRange) -> Self {
        Self {
            rules,
            range,
            sampler: Sampler::default(),
            samples: Vec::new(),
            judge_at: JUDGE_EVERY_SAMPLES,
            judged_to: Millis::MIN,
            latest: None,
            driver: Driver::default(),
            trips: Trips::new(range, whole.from),
            stops: Stops::default(),
            coarse_positions: LeftOut::default(),
            false_positions: LeftOut::default(),
            journey: Journey::default(),
        }
    }

    pub(crate) fn push(&mut self, fixes: &Track) {
        self.samples.reserve(fixes.len().min(JUDGE_EVERY_SAMPLES));
        for fix in fixes.iter() {
            let engine_seconds = self.sampler.engine_seconds;
            let sample = self.sampler.take(fix, &self.rules);
            let is_sampled = sample.is_some();
            self.samples.extend(sample);
            if self.range.contains(fix.point.time) {
                if is_sampled {
                    self.coarse_positions.keep(fix.point.time);
                } else if fix.point.valid && self.sampler.is_due(fix.point.time) {
                    self.coarse_positions.add(fix.point.time);
                }
                let totals = &mut self.journey.totals;
                totals.fixes += u64::from(fix.point.valid);
                totals.engine_seconds += self.sampler.engine_seconds - engine_seconds;
            }
            if self.samples.len() >= self.judge_at {
                self.judge_up_to(fix.point.time - self.rules.margin());
                self.forget_the_judged();
            }
        }
    }

    pub(crate) fn finish(mut self) -> Journey {
        self.judge_up_to(Millis::MAX);
        self.into_journey()
    }

    /// For when no later position exists. A vehicle that stood at its last one is still there at `now`.
    pub(crate) fn finish_at(mut self, now: Millis) -> Journey {
        self.judge_up_to(Millis::MAX);
        let stands = |last: &Sample| {
            self.stops.ends_at(last.time()) || says_it_stands(last) || is_switched_off(last)
        };
        let Some(last) = self.latest.clone().filter(stands) else {
            return self.into_journey();
        };
        let silence = now.since(last.time());
        let is_last_in_range = self.range.to == Millis::MAX && self.range.contains(last.time());
        let end = match is_last_in_range && silence > LONGEST_OPEN_STOP {
            true => last.time(),
            false => last.time() + silence,
        };
        let is_parked = silence >= self.rules.stop;
        self.stops.add(last.time(), end, last.at, is_parked);
        self.stops.leave_the_last_open();
        self.into_journey()
    }

    fn into_journey(self) -> Journey {
        let mut journey = self.journey;
        journey.stops = self.stops.within(self.range);
        journey.left_out = self.coarse_positions.joined(self.false_positions);
        journey.trips = self.trips.finish();
        for trip in &journey.trips {
            journey.totals.distance_m += trip.distance_m;
            journey.totals.driving_seconds += trip.driving_seconds;
            journey.totals.trips += u64::from(!trip.began_earlier);
        }
        journey
    }

    fn judge_up_to(&mut self, end: Millis) {
        let samples = mem::take(&mut self.samples);
        let legs = Legs::judge(&samples, &self.rules);
        if self.latest.is_none()
            && let Some(first) = legs.samples.first().filter(|first| first.time() <= end)
        {
            self.begin_at(first);
        }
        self.note_false_positions(&samples, &legs.samples, end);
        let judged_to = self.judged_to;
        let is_due = |leg: &Leg<'_>| judged_to < leg.to.time() && leg.to.time() <= end;
        let last_leg = legs
            .iter()
            .filter(is_due)
            .inspect(|leg| self.add(*leg))
            .last();
        self.latest = last_leg.map(|leg| leg.to.clone()).or(self.latest.take());
        self.judged_to = end;
        self.samples = samples;
    }

    /// Keeps only the samples by which later legs are judged.
    fn forget_the_judged(&mut self) {
        let end = self.judged_to;
        // The last that was judged may begin a long gap, so its margin is kept too.
        let latest = self.latest.as_ref().map_or(end, Sample::time);
        let margin = self.rules.margin();
        self.samples.retain(|sample| {
            sample.time() >= end - margin || sample.time().distance_to(latest) <= margin
        });
        self.judge_at = self.samples.len() + JUDGE_EVERY_SAMPLES;
    }

    /// They are the samples up to `end` that are not among those `kept`.
    fn note_false_positions(&mut self, samples: &[Sample], kept: &[Sample], end: Millis) {
        let mut kept = kept.iter().map(Sample::time).peekable();
        let is_due =
            |time: &Millis| self.judged_to < *time && *time <= end && self.range.contains(*time);
        for time in samples.iter().map(Sample::time).filter(is_due) {
            while kept.next_if(|earlier| *earlier < time).is_some() {}
            if kept.peek() == Some(&time) {
                self.false_positions.keep(time);
            } else {
                self.false_positions.add(time);
            }
        }
    }

    fn begin_at(&mut self, first: &Sample) {
        self.latest = Some(first.clone());
        self.driver.begin_at(first);
        if self.range.contains(first.time()) {
            self.journey.woke = Some(first.at);
            self.journey.last = Some(first.at);
        }
    }

    fn add(&mut self, leg: Leg<'_>) {
        let start = leg.from.time();
        let end = leg.to.time();
        let idle_seconds = match leg.is_standing() {
            true => leg.to.engine_seconds - leg.from.engine_seconds,
            false => 0,
        };
        if self.range.contains(end) {
            self.journey.last = Some(leg.to.at);
            self.journey.totals.idle_seconds += idle_seconds;
        }
        self.driver.follow(leg, &self.rules);
        let mut is_sleep = false;
        match leg.kind {
            Kind::Driving => return self.trips.drive(leg, idle_seconds, self.driver.key()),
            Kind::Carried => self.add_carried(leg),
            Kind::Parked | Kind::Lingering => {
                let is_parked = leg.kind == Kind::Parked;
                self.stops.add(start, end, leg.to.at, is_parked);
            }
            Kind::Gap => is_sleep = self.add_silence(leg),
            Kind::Jump => {
                let jump = self.passage(leg, leg.metres.round() as u64);
                self.journey.jumps.extend(jump);
            }
        }
        self.trips.pause(leg, idle_seconds, is_sleep, &self.rules);
    }

    fn add_carried(&mut self, leg: Leg<'_>) {
        let Some(passage) = self.passage(leg, leg.metres.round() as u64) else {
            return;
        };
        self.journey.totals.carried_m += passage.distance_m;
        match self.journey.carried.last_mut() {
            Some(last) if last.end == passage.start => {
                last.end = passage.end;
                last.distance_m += passage.distance_m;
            }
            _ => self.journey.carried.push(passage),
        }
    }

    /// Says whether it was a stop.
    fn add_silence(&mut self, leg: Leg<'_>) -> bool {
        let from = leg.from.at;
        let silence = Silence::between(from, leg.to.at, &self.rules);
        let passage = self.passage(leg, silence.gap_m);
        self.journey.totals.gap_m += passage.as_ref().map_or(0, |gap| gap.distance_m);
        if silence.is_stop {
            self.stops.add(from.time, leg.to.time(), from, true);
        } else {
            self.journey.gaps.extend(passage);
        }
        silence.is_stop
    }

    fn passage(&self, leg: Leg<'_>, metres: u64) -> Option<Passage> {
        let start = leg.from.time();
        let end = leg.to.time();
        self.range.touches(start, end).then(|| Passage {
            start: start.max(self.range.from),
            end: end.min(self.range.to),
            distance_m: if self.range.contains(end) { metres } else { 0 },
        })
    }
}
