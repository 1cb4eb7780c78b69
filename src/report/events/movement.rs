//! Whether a vehicle is on a trip, by the last few minutes alone.

use std::collections::VecDeque;

use crate::fix::{Millis, TimeRange};
use crate::report::steps::Step;
use crate::report::{Rules, Waypoint};

/// How many are kept for the length of a stop.
const WAYPOINTS: i64 = 6;

/// The first position in each part of the clock, so that which are kept does not depend on the start.
#[derive(Default)]
pub(super) struct Trail(VecDeque<Waypoint>);

/// The latest move from over a radius away.
pub(super) struct Move {
    pub from: Waypoint,
    /// It ends when the vehicle came within the radius of where it is now.
    pub time: TimeRange,
}

impl Trail {
    /// None if the vehicle has stayed within the radius for as long as a stop takes.
    pub(super) fn follow(&mut self, step: &Step, rules: &Rules) -> Option<Move> {
        let oldest = step.to.time - rules.stop;
        self.0.retain(|kept| step.is_seen() && kept.time >= oldest);
        let latest_move = step.is_seen().then(|| self.latest_move(step, rules));

        let part_ms = (rules.stop.as_millis() as i64 / WAYPOINTS).max(1);
        let part = |time: Millis| time.get().div_euclid(part_ms);
        if self
            .0
            .back()
            .is_none_or(|kept| part(kept.time) < part(step.to.time))
        {
            self.0.push_back(step.to);
        }
        latest_move.flatten()
    }

    fn latest_move(&self, step: &Step, rules: &Rules) -> Option<Move> {
        if step.metres > rules.radius_m {
            return Some(Move {
                from: step.at(0.0),
                time: step.moving,
            });
        }
        let is_far =
            |kept: &Waypoint| kept.location().distance_m(step.to.location()) > rules.radius_m;
        let place = self.0.iter().rposition(is_far)?;
        let from = self.0[place];
        let near = self.0.get(place + 1).unwrap_or(&step.to);
        Some(Move {
            from,
            time: TimeRange {
                from: from.time,
                to: near.time,
            },
        })
    }
}
