//! Joins a device's positions into steps as they come, with no look ahead. Visits and events go by these.
//!
//! A trip judges a leg by the fixes on both sides of it, and an alert cannot wait for those. So here
//! only a position that could not have been reached is doubted, until more of them bear it out.

use std::time::Duration;

use super::false_positions::FEW_FIXES;
use super::hidden_stops::{Drive, Ends, TOWN_KMH};
use super::legs::FASTEST_PARKED_KMH;
use super::sample::FASTEST_DRIFT_KMH;
use super::{Rules, Silence, Tracer, Waypoint};
use crate::fix::{Degrees, Fix, Millis, Readings, TimeRange};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum StepKind {
    /// Along the straight line.
    Driven,
    /// A silence of over `gap` that was a stop, but for a short way at one end.
    Sleep,
    /// A gap or a jump: nothing is known of the way.
    Unseen,
    /// There is no earlier position, and both ends are the same.
    First,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Step {
    pub from: Waypoint,
    pub to: Waypoint,
    pub kind: StepKind,
    /// When it was under way. Before and after that, it stood at one end.
    pub moving: TimeRange,
    pub metres: f64,
    /// As reported at its end.
    pub speed_kmh: Option<f64>,
    /// It is among the first few, which earlier fixes might have changed.
    pub is_early: bool,
}

impl Step {
    pub(super) fn is_seen(&self) -> bool {
        matches!(self.kind, StepKind::Driven | StepKind::Sleep)
    }

    pub(super) fn duration(&self) -> Duration {
        self.to.time.since(self.from.time)
    }

    pub(super) fn pace_kmh(&self) -> f64 {
        3.6 * self.metres / self.duration().as_secs_f64()
    }

    pub(super) fn says_it_moves(&self) -> bool {
        self.speed_kmh > Some(FASTEST_DRIFT_KMH)
    }

    /// When and where it was at this share of the way.
    pub(super) fn at(&self, share: f64) -> Waypoint {
        let location = self.from.location().part_way_to(self.to.location(), share);
        let moving_ms = self.moving.to.get() - self.moving.from.get();
        Waypoint {
            time: self
                .moving
                .from
                .plus((share * moving_ms as f64).round() as i64),
            lat: Degrees::new(location.lat),
            lon: Degrees::new(location.lon),
        }
    }
}

#[derive(Clone, Copy)]
struct Position {
    at: Waypoint,
    speed_kmh: Option<f64>,
    ignition: Option<bool>,
}

/// The positions in a row that lie beyond a jump.
#[derive(Clone, Copy)]
struct Doubted {
    first: Millis,
    last: Waypoint,
    count: usize,
}

#[derive(Default)]
pub(super) struct Stepper {
    last: Option<Position>,
    /// Of the step that ended there, if it was driven.
    last_pace_kmh: f64,
    doubted: Option<Doubted>,
    /// Up to one more than a few.
    steps: usize,
}

impl Rules {
    pub(crate) fn is_position(&self, fix: Fix<'_>) -> bool {
        self.trusts(fix) && fix.point.has_coordinates()
    }
}

fn metres_between(from: Waypoint, to: Waypoint) -> f64 {
    from.location().distance_m(to.location())
}

impl Stepper {
    pub(super) fn last(&self) -> Option<Waypoint> {
        self.last.map(|last| last.at)
    }

    pub(super) fn is_settled(&self) -> bool {
        self.steps > FEW_FIXES
    }

    /// None if the fix is no position, or not yet believed.
    pub(super) fn take(&mut self, fix: Fix<'_>, rules: &Rules) -> Option<Step> {
        let is_later = self.last.is_none_or(|last| last.at.time < fix.point.time);
        if !is_later || !rules.is_position(fix) {
            return None;
        }
        let to = Position {
            at: Waypoint::of(&fix.point),
            speed_kmh: fix.point.speed_kmh.get(),
            ignition: Readings::of(fix.attributes).ignition,
        };
        let from = self.last.unwrap_or(to);
        let mut step = Step {
            from: from.at,
            to: to.at,
            kind: StepKind::First,
            moving: TimeRange {
                from: from.at.time,
                to: to.at.time,
            },
            metres: metres_between(from.at, to.at),
            speed_kmh: to.speed_kmh,
            is_early: !self.is_settled(),
        };
        if self.last.is_some() {
            step.kind = self.judge(&step, rules)?;
        }
        if let Some(drive) = self.drive_in(&step, from, to, rules) {
            match drive.was_arriving {
                true => step.moving.to = from.at.time + drive.duration,
                false => step.moving.from = to.at.time - drive.duration,
            }
        }
        self.last = Some(to);
        self.last_pace_kmh = match step.kind {
            StepKind::Driven => step.pace_kmh(),
            _ => 0.0,
        };
        self.doubted = None;
        self.steps += usize::from(step.is_early);
        Some(step)
    }

    /// None while its end is in doubt.
    fn judge(&mut self, step: &Step, rules: &Rules) -> Option<StepKind> {
        if step.duration() > rules.gap {
            return Some(match Silence::between(step.from, step.to, rules).is_stop {
                true => StepKind::Sleep,
                false => StepKind::Unseen,
            });
        }
        let seconds = step.duration().as_secs_f64().max(1.0);
        let is_jump = step.metres > rules.max_speed_kmh / 3.6 * seconds;
        let is_still_beyond =
            |doubted: &Doubted| metres_between(doubted.last, step.to) < step.metres;
        let earlier = self.doubted.filter(is_still_beyond);
        if !is_jump && earlier.is_none() {
            return Some(StepKind::Driven);
        }
        let doubted = self.doubted.insert(Doubted {
            first: earlier.map_or(step.to.time, |doubted| doubted.first),
            last: step.to,
            count: earlier.map_or(1, |doubted| doubted.count + 1),
        });
        let has_lasted = step.to.time.since(doubted.first) >= rules.stop / 3;
        (doubted.count > FEW_FIXES && has_lasted).then_some(StepKind::Unseen)
    }

    /// None unless it stood for some of the step.
    fn drive_in(&self, step: &Step, from: Position, to: Position, rules: &Rules) -> Option<Drive> {
        let ends = Ends {
            silence: step.duration(),
            metres: step.metres,
            before_kmh: from.speed_kmh.unwrap_or(self.last_pace_kmh),
            // Only the next fix could tell, and trackers mostly wake because they move.
            after_kmh: to.speed_kmh.unwrap_or(TOWN_KMH),
            was_switched_off: from.ignition == Some(false)
                && from.speed_kmh <= Some(FASTEST_PARKED_KMH),
            is_running: from.ignition == Some(true) && to.ignition == Some(true),
        };
        match step.kind {
            StepKind::Driven => ends.drive_beside_a_stop(rules),
            StepKind::Sleep => Some(ends.likely_drive()),
            StepKind::Unseen | StepKind::First => None,
        }
    }
}

/// Finds the last position before some time that is believed.
pub(crate) struct Whereabouts {
    stepper: Stepper,
    rules: Rules,
    before: Millis,
}

impl Whereabouts {
    pub(crate) fn before(time: Millis, rules: Rules) -> Self {
        Self {
            stepper: Stepper::default(),
            rules,
            before: time,
        }
    }

    pub(crate) fn finish(self) -> Option<Waypoint> {
        self.stepper.last()
    }
}

impl Tracer for Whereabouts {
    fn add(&mut self, fix: Fix<'_>) {
        if fix.point.time < self.before {
            self.stepper.take(fix, &self.rules);
        }
    }

    fn is_settled(&self) -> bool {
        self.stepper.is_settled()
    }

    fn needs_more(&self, _: TimeRange) -> bool {
        false
    }
}
