//! Pure functions from one device's time-ordered fixes to trips, stops, distance and simpler lines.
//!
//! Every rule looks only a bounded time around a fix. So a day can be worked out alone, given a
//! margin on each side, and days add up exactly to any range that they cover.

mod journey;
mod legs;
mod simplify;
mod sphere;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub(crate) use journey::{Journey, JourneyBuilder};
pub(crate) use simplify::Simplifier;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Rules {
    /// A trip gets at least this far from where it starts, and a stop stays within it.
    pub radius_m: f64,
    pub stop: Duration,
    pub gap: Duration,
    pub max_speed_kmh: f64,
}

impl Rules {
    /// No fix further away than this can change how a leg is judged.
    pub(crate) fn margin(&self) -> Duration {
        3 * (self.gap + self.stop)
    }
}
