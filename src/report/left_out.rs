//! The times whose valid fixes the rules do not go by, so that a map need not draw them either.

use crate::fix::Millis;

/// From the first to the last of some consecutive fixes, both included.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Period {
    pub start: Millis,
    pub end: Millis,
}

/// Gathers the fixes that one test turns down, from its verdicts in order of time.
#[derive(Default)]
pub(super) struct LeftOut {
    periods: Vec<Period>,
    is_open: bool,
}

impl LeftOut {
    pub(super) fn add(&mut self, time: Millis) {
        match self.periods.last_mut() {
            Some(last) if self.is_open => last.end = time,
            _ => self.periods.push(Period {
                start: time,
                end: time,
            }),
        }
        self.is_open = true;
    }

    /// A fix that is kept saves its instant, though another of the same time was turned down.
    pub(super) fn keep(&mut self, time: Millis) {
        self.is_open = false;
        if let Some(last) = self.periods.last_mut().filter(|last| last.end == time) {
            last.end = time.plus(-1);
            self.periods.pop_if(|last| last.end < last.start);
        }
    }

    /// What either test turned down, in order and without overlaps.
    pub(super) fn joined(self, other: Self) -> Vec<Period> {
        let mut periods = [self.periods, other.periods].concat();
        periods.sort_by_key(|period| period.start);
        periods.dedup_by(|later, earlier| {
            let overlaps = later.start <= earlier.end;
            if overlaps {
                earlier.end = earlier.end.max(later.end);
            }
            overlaps
        });
        periods
    }
}
