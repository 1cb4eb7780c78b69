//! Gathers the driving legs that end in a range into trips.

use std::mem;

use serde::{Deserialize, Serialize};

use super::legs::Leg;
use super::sample::whole_seconds;
use super::{Rules, Waypoint};
use crate::fix::{Millis, TimeRange};

/// A trip, or as much of one as lies in a range and has one driver. Views store it as a positional record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Trip {
    /// Its time is before the range if the first leg crosses into that.
    pub from: Waypoint,
    pub to: Waypoint,
    /// Where the tracker fell asleep, if it woke at `from`.
    pub slept_at: Option<Waypoint>,
    pub distance_m: u64,
    pub driving_seconds: u64,
    pub idle_seconds: u64,
    /// The highest that the device reported.
    pub max_speed_kmh: Option<f64>,
    /// The last that the device reported.
    pub odometer_m: Option<u64>,
    pub driver_key: Option<String>,
    /// This is the rest of a trip that is counted where it began.
    pub began_earlier: bool,
    pub continues: bool,
}

impl Trip {
    /// Takes `next` in if it is the rest of this trip, with the same driver, and else gives it back.
    pub(crate) fn join(&mut self, next: Self) -> Option<Self> {
        let is_the_rest = next.began_earlier && next.from.time == self.to.time;
        if !is_the_rest || !self.may_be_driven_by(next.driver_key.as_deref()) {
            return Some(next);
        }
        self.to = next.to;
        self.distance_m += next.distance_m;
        self.driving_seconds += next.driving_seconds;
        self.idle_seconds += next.idle_seconds;
        self.note_speed(next.max_speed_kmh);
        self.odometer_m = next.odometer_m.or(self.odometer_m);
        self.driver_key = self.driver_key.take().or(next.driver_key);
        self.continues = next.continues;
        None
    }

    fn may_be_driven_by(&self, key: Option<&str>) -> bool {
        let both = self.driver_key.as_deref().zip(key);
        both.is_none_or(|(own, other)| own == other)
    }

    fn note_speed(&mut self, speed_kmh: Option<f64>) {
        if speed_kmh > self.max_speed_kmh {
            self.max_speed_kmh = speed_kmh;
        }
    }
}

/// Which trip has the idling at a stop. It may lie on either side of the range's edge, so each
/// trip takes only as much as is sure to be in sight.
enum Idling {
    /// The next, for the seconds since the engine was started.
    WarmingUp(u64),
    /// The last, since the engine has run ever since.
    CoolingDown { is_in_range: bool, seconds: u64 },
}

pub(super) struct Trips {
    range: TimeRange,
    /// Lengths are rounded as if the range began here.
    round_from: Millis,
    all: Vec<Trip>,
    /// The length so far of the trip that is under way.
    under_way_m: Option<f64>,
    /// Where the vehicle slept, if the last leg was that sleep.
    slept_at: Option<Waypoint>,
    idling: Idling,
}

impl Trips {
    pub(super) fn new(range: TimeRange, round_from: Millis) -> Self {
        Self {
            range,
            round_from,
            all: Vec::new(),
            under_way_m: None,
            slept_at: None,
            idling: Idling::WarmingUp(0),
        }
    }

    pub(super) fn drive(&mut self, leg: Leg<'_>, idle_seconds: u64, driver_key: Option<&str>) {
        let end = leg.to.time();
        let began_earlier = self.under_way_m.is_some();
        let before_m = self.under_way_m.unwrap_or(0.0);
        let after_m = before_m
            + if end >= self.round_from {
                leg.metres
            } else {
                0.0
            };
        self.under_way_m = Some(after_m);
        let slept_at = self.slept_at.take();
        let is_in_range = self.range.contains(end);
        let warm_up_seconds = match mem::replace(
            &mut self.idling,
            Idling::CoolingDown {
                is_in_range,
                seconds: 0,
            },
        ) {
            Idling::WarmingUp(seconds) => seconds,
            Idling::CoolingDown { .. } => 0,
        };
        if let Some(last) = self.all.last_mut()
            && last.to.time == leg.from.time()
        {
            last.continues = true;
        }
        if !is_in_range {
            return;
        }
        let step = Trip {
            from: leg.from.at,
            slept_at,
            to: leg.to.at,
            distance_m: (after_m.round() - before_m.round()) as u64,
            driving_seconds: whole_seconds(leg.from.time(), end),
            idle_seconds: idle_seconds + warm_up_seconds,
            max_speed_kmh: leg.to.speed_kmh(),
            odometer_m: leg.to.odometer_m.map(|metres| metres.round() as u64),
            driver_key: driver_key.map(str::to_owned),
            began_earlier,
            continues: false,
        };
        let new = match self.all.last_mut() {
            Some(last) => last.join(step),
            None => Some(step),
        };
        self.all.extend(new);
    }

    /// For any leg that is not driven.
    pub(super) fn pause(&mut self, leg: Leg<'_>, idle_seconds: u64, is_sleep: bool, rules: &Rules) {
        self.under_way_m = None;
        self.slept_at = is_sleep.then_some(leg.from.at);
        let most_seconds = rules.gap.as_secs();
        match &mut self.idling {
            Idling::WarmingUp(seconds) => *seconds = most_seconds.min(*seconds + idle_seconds),
            Idling::CoolingDown {
                is_in_range,
                seconds,
            } => {
                let taken = idle_seconds.min(most_seconds - *seconds);
                *seconds += taken;
                if let Some(last) = self.all.last_mut().filter(|_| *is_in_range) {
                    last.idle_seconds += taken;
                }
                if taken < idle_seconds {
                    self.idling = Idling::WarmingUp(idle_seconds - taken);
                }
            }
        }
        let has_stalled = idle_seconds == 0 || leg.to.ignition == Some(false);
        if has_stalled {
            self.idling = Idling::WarmingUp(0);
        }
    }

    pub(super) fn finish(self) -> Vec<Trip> {
        self.all
    }
}
