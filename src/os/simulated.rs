//! The time and the failures that the simulation puts in place of the real ones.
//!
//! They belong to a thread and to all that it starts, so that tests can run side by side.

use std::cell::RefCell;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::fix::Millis;
use crate::os::faults::Step;

thread_local! {
    static WORLD: RefCell<Option<Arc<Mutex<World>>>> = const { RefCell::new(None) };
}

pub(crate) struct World {
    pub true_time: Millis,
    /// How far the server's clock is ahead of that.
    pub clock_error_ms: i64,
    pub monotonic: Instant,
    pub planned_fault: Option<PlannedFault>,
    /// The step at which the planned fault struck.
    pub failed_at: Option<Step>,
    /// Until this is cleared, nothing reaches the disk, clean-ups included.
    pub crashed: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct PlannedFault {
    /// None counts steps of every kind.
    pub kind: Option<Step>,
    pub steps_spared: u32,
    pub is_crash: bool,
}

impl World {
    pub(crate) fn new(true_time: Millis) -> Self {
        let monotonic = Instant::now();
        Self {
            true_time,
            clock_error_ms: 0,
            monotonic,
            planned_fault: None,
            failed_at: None,
            crashed: false,
        }
    }

    pub(crate) fn pass(&mut self, time: Duration) {
        self.true_time = self.true_time + time;
        self.monotonic += time;
    }

    fn fails(&mut self, step: Step) -> bool {
        let counts = |fault: &&mut PlannedFault| {
            fault.kind.is_none_or(|kind| kind == step)
                && (fault.is_crash || step != Step::DatabaseReply)
        };
        let Some(fault) = self.planned_fault.as_mut().filter(counts) else {
            return self.crashed;
        };
        if fault.steps_spared > 0 {
            fault.steps_spared -= 1;
            return false;
        }
        self.crashed = fault.is_crash;
        self.planned_fault = None;
        self.failed_at = Some(step);
        true
    }
}

pub(crate) fn current() -> Option<Arc<Mutex<World>>> {
    WORLD.with_borrow(Clone::clone)
}

pub(crate) fn enter(world: Option<Arc<Mutex<World>>>) {
    WORLD.set(world);
}

pub(crate) fn wall_clock() -> Option<Millis> {
    let world = current()?;
    let world = world.lock();
    Some(world.true_time.plus(world.clock_error_ms))
}

pub(crate) fn take_step(step: Step) -> io::Result<()> {
    match current().is_some_and(|world| world.lock().fails(step)) {
        true => Err(io::Error::other(format!("an injected failure at {step:?}"))),
        false => Ok(()),
    }
}
