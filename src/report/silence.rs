//! What a silence of over `gap` was. It goes by the two ends alone, so that a reader can judge one
//! that began days before the range.

use super::sphere::Place;
use super::{Rules, Waypoint};

/// A sleeping tracker may need this many radii to wake and find its position.
const WAKING_RADII: f64 = 10.0;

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
        Self {
            is_stop: metres <= WAKING_RADII * rules.radius_m,
            gap_m: if has_moved { metres.round() as u64 } else { 0 },
        }
    }
}
