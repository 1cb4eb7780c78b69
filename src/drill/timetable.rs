//! When a live device makes its fixes, and how long their acks take.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;
use hdrhistogram::Histogram;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::percentiles;
use crate::fix::Millis;

/// The acks of the fixes that are made in it, however late they come.
pub(super) struct Period {
    start: Instant,
    /// In microseconds.
    acks: Mutex<Histogram<u64>>,
}

impl Period {
    pub(super) fn beginning_now() -> Result<Self> {
        Ok(Self {
            start: Instant::now(),
            acks: Histogram::new(3)?.into(),
        })
    }

    /// They are complete once the fleet has stopped.
    pub(super) fn figures(&self) -> Value {
        percentiles(&self.acks.lock())
    }
}

/// What the whole live fleet shares.
pub(super) struct LiveState {
    pub interval: Duration,
    /// In order. Each lasts until the next begins.
    pub periods: Mutex<Vec<Arc<Period>>>,
    /// The fixes that were due before then are still sent, or a stall at the end would count only once.
    pub stopped_at: OnceLock<Instant>,
    /// Each device adds a permit with its first ack.
    pub joined: Semaphore,
    /// While it is set, a device that has joined makes no fixes.
    pub is_waiting: AtomicBool,
}

/// What a device does when its next fix is due.
pub(super) enum Turn {
    Report,
    Skip,
    Stop,
}

pub(super) struct Timetable {
    pub due: Instant,
    /// That of the fix which is due.
    pub time: Millis,
    has_joined: bool,
}

impl Timetable {
    pub(super) fn beginning_at(due: Instant) -> Self {
        Self {
            due,
            time: Millis::now() + due.saturating_duration_since(Instant::now()),
            has_joined: false,
        }
    }

    pub(super) fn take_turn(&mut self, state: &LiveState) -> Turn {
        if state.stopped_at.get().is_some_and(|end| self.due >= *end) {
            Turn::Stop
        } else if self.has_joined && state.is_waiting.load(Ordering::Relaxed) {
            self.move_on(state);
            Turn::Skip
        } else {
            Turn::Report
        }
    }

    pub(super) fn note_ack(&mut self, state: &LiveState) -> Result<()> {
        // From when the fix was made, so that a stall counts against every fix that it holds up.
        let took = self.due.elapsed();
        let periods = state.periods.lock();
        if let Some(period) = periods.iter().rfind(|period| period.start <= self.due) {
            period.acks.lock().record(took.as_micros() as u64)?;
        }
        if !std::mem::replace(&mut self.has_joined, true) {
            state.joined.add_permits(1);
        }
        self.move_on(state);
        Ok(())
    }

    fn move_on(&mut self, state: &LiveState) {
        self.due += state.interval;
        self.time = self.time + state.interval;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_that_is_behind_sends_what_was_due_before_it_stops() {
        let start = Instant::now();
        let state = LiveState {
            interval: Duration::from_secs(1),
            periods: Mutex::default(),
            stopped_at: (start + Duration::from_millis(2500)).into(),
            joined: Semaphore::new(0),
            is_waiting: false.into(),
        };
        let mut timetable = Timetable::beginning_at(start);
        let mut sent = 0;
        while matches!(timetable.take_turn(&state), Turn::Report) {
            timetable.note_ack(&state).unwrap();
            sent += 1;
        }
        assert_eq!(sent, 3);
    }
}
