//! Gathers the legs on which a vehicle stands into stops, whole, and then cuts those to a range.

use super::Waypoint;
use crate::fix::{Degrees, Millis, TimeRange};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Stop {
    pub start: Millis,
    pub end: Millis,
    pub lat: Degrees,
    pub lon: Degrees,
    pub began_earlier: bool,
    /// Past `end`, which is the range's or the last that is known.
    pub continues: bool,
    is_parked: bool,
}

#[derive(Default)]
pub(super) struct Stops(Vec<Stop>);

impl Stops {
    pub(super) fn add(&mut self, start: Millis, end: Millis, place: Waypoint, is_parked: bool) {
        match self.0.last_mut().filter(|stop| stop.end == start) {
            Some(stop) => {
                stop.end = end;
                stop.is_parked |= is_parked;
            }
            None => self.0.push(Stop {
                start,
                end,
                lat: place.lat,
                lon: place.lon,
                began_earlier: false,
                continues: false,
                is_parked,
            }),
        }
    }

    pub(super) fn ends_at(&self, time: Millis) -> bool {
        self.0.last().is_some_and(|stop| stop.end == time)
    }

    pub(super) fn leave_the_last_open(&mut self) {
        if let Some(last) = self.0.last_mut() {
            last.continues = true;
        }
    }

    pub(super) fn within(mut self, range: TimeRange) -> Vec<Stop> {
        self.0
            .retain(|stop| stop.is_parked && stop.start < range.to && stop.end > range.from);
        for stop in &mut self.0 {
            stop.began_earlier = stop.start < range.from;
            stop.continues |= stop.end > range.to;
            stop.start = stop.start.max(range.from);
            stop.end = stop.end.min(range.to);
        }
        self.0
    }
}
