//! A rate with a burst. Its whole state is the time at which its count will be back at zero.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

#[derive(Clone, Copy)]
pub(super) struct Allowance {
    pub at_once: u32,
    pub then_every: Duration,
}

impl Allowance {
    /// The error is how long to wait.
    pub(super) fn check(self, clear_at: Instant, now: Instant) -> Result<(), Duration> {
        let wait = (clear_at - now).saturating_sub(self.then_every * (self.at_once - 1));
        if wait.is_zero() { Ok(()) } else { Err(wait) }
    }

    pub(super) fn spend(self, clear_at: &mut Instant, now: Instant) {
        *clear_at = now.max(*clear_at) + self.then_every;
    }
}

/// At this rate one user needs over a day to push an entry out of the audit log.
const CHANGES: Allowance = Allowance {
    at_once: 300,
    then_every: Duration::from_secs(1),
};

/// What each user has changed of late.
#[derive(Default)]
pub(crate) struct ChangeCounts(Mutex<HashMap<String, Instant>>);

impl ChangeCounts {
    /// The error is how long to wait.
    pub(crate) fn count(&self, user: &str, now: Instant) -> Result<(), Duration> {
        let mut all = self.0.lock();
        all.retain(|_, clear_at| *clear_at > now);
        let clear_at = all.entry(user.to_owned()).or_insert(now);
        CHANGES.check(*clear_at, now)?;
        CHANGES.spend(clear_at, now);
        Ok(())
    }
}
