//! A checkpoint saves what the commit hook has kept back, so that a start need not read the lanes before it.
//!
//! It is spread over several commits, since a live fix shares each of them.

use std::time::{Duration, Instant};

use super::{CommitHook, Lane, Offset};
use crate::db::Write;
use crate::fix::time;

const EVERY: Duration = Duration::from_secs(300);

pub(super) struct Checkpoints {
    last_began: Instant,
    /// The lanes' tails when the one that is under way began.
    under_way: Option<[Offset; 2]>,
    finished: u64,
    /// Some caller waits until that many are finished.
    asked_for: u64,
}

impl Checkpoints {
    pub(super) fn new() -> Self {
        Self {
            last_began: time::monotonic(),
            under_way: None,
            finished: 0,
            asked_for: 0,
        }
    }

    /// For one that has yet to begin. Returns its number.
    pub(super) fn ask(&mut self) -> u64 {
        self.asked_for = self.finished + u64::from(self.under_way.is_some()) + 1;
        self.asked_for
    }

    pub(super) fn is_finished(&self, number: u64) -> bool {
        self.finished >= number
    }

    pub(super) fn begin_if_due(&mut self, lanes: &[Lane; 2], hook: &impl CommitHook) {
        let now = time::monotonic();
        let is_due = !self.is_finished(self.asked_for) || now - self.last_began >= EVERY;
        if is_due && self.under_way.is_none() {
            self.last_began = now;
            self.under_way = Some(lanes.each_ref().map(|lane| lane.state().tail));
            hook.begin_checkpoint();
        }
    }

    /// Says whether `write` ends a checkpoint. If so, call [`Self::finish`] once it is on disk.
    pub(super) fn stage_end(
        &self,
        lanes: &[Lane; 2],
        hook: &impl CommitHook,
        write: &mut Write,
    ) -> bool {
        let Some(tails) = self.under_way.filter(|_| hook.has_staged_checkpoint()) else {
            return false;
        };
        for (lane, tail) in lanes.iter().zip(tails) {
            lane.stage_checkpoint(write, tail);
        }
        true
    }

    pub(super) fn finish(&mut self) {
        self.under_way = None;
        self.finished += 1;
    }
}
