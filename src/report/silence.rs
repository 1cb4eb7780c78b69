//! What a silence of over `gap` was. It goes by the two ends alone, so that a reader can judge one
//! that began days before the range.

use super::sphere::Place;
use super::{Rules, Waypoint};

/// A sleeping tracker may need this many radii to wake and find its position,
const WAKING_RADII: f64 = 10.0;
/// and this many after a sleep so long that it cannot have been moving all the while.
const DEEP_SLEEP_RADII: f64 = 25.0;
const DEEP_SLEEP_M_PER_HOUR: f64 = 1000.0;

pub(crate) struct Silence {
    /// Whether the vehicle stayed where it fell silent, for all but the last moments.
    pub is_stop: bool,
    /// The ground that it covered unseen, in a straight line.
    pub gap_m: u64,
}

impl Silence {
    pub(crate) fn between(from: Waypoint, to: Waypoint, rules: &Rules) -> Self {
        let metres = Place::at(from.lat, from.lon).distance_m(Place::at(to.lat, to.lon));
        let has_moved = metres > rules.radius_m;
        let hours = to.time.since(from.time).as_secs_f64() / 3600.0;
        let is_deep_sleep = metres <= DEEP_SLEEP_M_PER_HOUR * hours;
        let radii = if is_deep_sleep {
            DEEP_SLEEP_RADII
        } else {
            WAKING_RADII
        };
        Self {
            is_stop: metres <= radii * rules.radius_m,
            gap_m: if has_moved { metres.round() as u64 } else { 0 },
        }
    }
}
