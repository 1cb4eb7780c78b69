//! Pure functions from one device's time-ordered fixes to trips, stops, distance and simpler lines.
//! `docs/reports.md` states the rules.
//!
//! Every rule looks only a bounded time around a fix. So a day can be worked out alone, given the
//! fixes [in sight](Rules::sight_of) of it, and days add up exactly to any range that they cover.
//! Only a gap reaches further, and [`Silence`] judges that from its two ends alone.

mod corners;
mod crawl;
mod driver;
pub(crate) mod events;
mod false_positions;
mod footprint;
mod hidden_stops;
mod journey;
mod left_out;
mod legs;
mod sample;
mod silence;
mod simplify;
mod slow_work;
mod sphere;
mod steps;
mod stops;
#[cfg(test)]
mod tests;
mod trips;
mod visits;

use std::time::Duration;

use crate::fix::{Fix, TimeRange};
pub(crate) use footprint::{CellBox, Footprint, FootprintBuilder};
pub(crate) use journey::{Journey, JourneyBuilder, Passage, Totals};
pub(crate) use left_out::Period;
pub(crate) use sample::Waypoint;
pub(crate) use silence::Silence;
pub(crate) use simplify::{Simplifier, Tolerance};
pub(crate) use steps::Whereabouts;
pub(crate) use trips::Trip;
pub(crate) use visits::{Visit, VisitFinder};

/// An ignition that has been on within this long has a wire, so its "off" is believed.
/// It outlasts a night on a ferry.
const IGNITION_REACH: Duration = Duration::from_secs(12 * 3600);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Rules {
    /// A trip gets at least this far from where it starts, and a stop stays within it.
    pub radius_m: f64,
    pub stop: Duration,
    pub gap: Duration,
    pub max_speed_kmh: f64,
    pub corner_allowance: bool,
}

impl Rules {
    /// No position further away than this can change how a leg is judged.
    pub(crate) fn margin(&self) -> Duration {
        3 * (self.gap + self.stop)
    }

    /// Longer than a tracker that is awake stays silent, and than a queue lasts within the radius.
    fn long_wait(&self) -> Duration {
        4 * self.stop
    }

    fn look_back(&self) -> Duration {
        self.margin().max(IGNITION_REACH + self.gap + self.stop)
    }

    /// The times of the fixes that a range is judged by.
    pub(crate) fn sight_of(&self, range: TimeRange) -> TimeRange {
        TimeRange {
            from: range.from - self.look_back(),
            to: range.to + self.margin(),
        }
    }

    /// The times that have any of these fixes in sight.
    pub(crate) fn in_sight_of(&self, fixes: TimeRange) -> TimeRange {
        TimeRange {
            from: fixes.from - self.margin(),
            to: fixes.to + self.look_back(),
        }
    }
}

/// A rule that takes a device's fixes in order and never looks ahead, so that it can run live. It
/// forgets where it began, so a reader can begin shortly before the times that it wants.
pub(crate) trait Tracer {
    fn add(&mut self, fix: Fix<'_>);
    /// Whether it would go on alike from here, however much earlier it had begun.
    fn is_settled(&self) -> bool;
    /// Whether later fixes may add to what it has found in `range`.
    fn needs_more(&self, range: TimeRange) -> bool;
}
