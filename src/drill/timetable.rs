//! When a live device makes its fixes, and how long their acks take.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use hdrhistogram::Histogram;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use crate::fix::Millis;

/// What the whole live fleet shares.
pub(super) struct LiveState {
    pub interval: Duration,
    /// In microseconds.
    pub acks: Mutex<Histogram<u64>>,
    pub is_stopping: AtomicBool,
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
        if state.is_stopping.load(Ordering::Relaxed) {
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
        state.acks.lock().record(took.as_micros() as u64)?;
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
