//! Who is at the wheel. Some readers report a key for as long as it is in, and others only once.

use std::rc::Rc;

use super::Rules;
use super::legs::{Kind, Leg};
use super::sample::Sample;
use crate::fix::Millis;

#[derive(Default)]
pub(super) struct Driver {
    key: Option<Rc<str>>,
    /// When it was presented, until a trip has used it.
    waiting_since: Option<Millis>,
}

impl Driver {
    pub(super) fn key(&self) -> Option<&str> {
        self.key.as_deref()
    }

    pub(super) fn begin_at(&mut self, sample: &Sample) {
        self.key = sample.driver_key.clone();
        self.waiting_since = Some(sample.time());
    }

    /// Moves on to the leg's end.
    pub(super) fn follow(&mut self, leg: Leg<'_>, rules: &Rules) {
        let shown = &leg.to.driver_key;
        // One that is merely still in after a trip must not pass to the next.
        let is_presented = shown.is_some() && *shown != leg.from.driver_key;
        let is_running =
            leg.to.ignition == Some(true) && leg.from.time_to(leg.to) <= rules.long_wait();
        let still_waits = self
            .waiting_since
            .is_some_and(|since| leg.to.time().since(since) <= rules.gap);
        match leg.kind {
            Kind::Driving | Kind::Jump => {
                self.key = shown.clone().or(self.key.take());
                self.waiting_since = None;
            }
            _ if is_presented => self.begin_at(leg.to),
            _ if is_running || still_waits => {}
            _ => self.key = None,
        }
    }
}
