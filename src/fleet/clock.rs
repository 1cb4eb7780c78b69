//! Whether the server's clock can be believed. Trackers take their time from satellites, so they
//! are the judges; until one speaks, the clock is compared with what it last said.
//!
//! While it is in doubt, no fix is refused for being in the future and no history expires.

use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::db::{self, Db, Family, Write};
use crate::fix::{Millis, Receipt};

const LAST_TRUSTED: &str = "clock/last_trusted";
const REACHED: &str = "clock/reached";
const HOUR: Duration = Duration::from_secs(3600);
/// 2026-01-01. This program did not exist before it.
const EARLIEST_POSSIBLE: Millis = Millis::new(1_767_225_600_000);
const LARGEST_STEP_BACK: Duration = HOUR.saturating_mul(12);
/// A server may well have been switched off for a few weeks.
const LARGEST_STEP_FORWARD: Duration = HOUR.saturating_mul(30 * 24);
const AGREES_WITHIN_MS: u64 = 10 * 60_000;
/// More than any time zone, which a tracker may have been set to by mistake.
const DISAGREES_FROM_MS: u64 = 24 * 3_600_000;
/// A buffer being uploaded is far from the present too, but it does not keep pace with it.
const STEADY_FOR: Duration = Duration::from_secs(30);
const STEADY_WITHIN_MS: u64 = 10_000;
const AGREEMENT_HOLDS_FOR: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Testimony {
    Agrees,
    Disagrees,
    Nothing,
}

/// How far one device's clock is from ours, and since when it has been so.
#[derive(Default)]
pub(super) struct Witness(Option<(i64, Instant)>);

impl Witness {
    pub(super) fn testify(&mut self, own_time: Millis, our_time: Millis, at: Instant) -> Testimony {
        let skew_ms = own_time.get() - our_time.get();
        let steady = self.0.filter(|(earlier, _)| earlier.abs_diff(skew_ms) <= STEADY_WITHIN_MS);
        let (_, since) = *self.0.insert(steady.unwrap_or((skew_ms, at)));
        match skew_ms.unsigned_abs() {
            ..=AGREES_WITHIN_MS => Testimony::Agrees,
            DISAGREES_FROM_MS.. if at - since >= STEADY_FOR => Testimony::Disagrees,
            _ => Testimony::Nothing,
        }
    }
}

struct Belief {
    /// What the clock said when it was last believed, and when that was.
    trusted: (Millis, Instant),
    agreed: Option<Instant>,
    contradicted: bool,
}

impl Belief {
    fn doubt(&mut self, now: Millis, at: Instant) -> Option<&'static str> {
        let expected = self.trusted.0 + at.saturating_duration_since(self.trusted.1);
        if now < EARLIEST_POSSIBLE {
            Some("it is set to before this program was written")
        } else if now < expected - LARGEST_STEP_BACK {
            Some("it has gone back by more than 12 hours")
        } else if now > expected + LARGEST_STEP_FORWARD {
            Some("it has gone forward by more than 30 days")
        } else if self.contradicted {
            Some("the trackers' clocks differ from it by more than a day")
        } else {
            self.trusted = (now, at);
            None
        }
    }

    fn hear(&mut self, testimony: Testimony, now: Millis, at: Instant) {
        match testimony {
            Testimony::Agrees => *self = Self { trusted: (now, at), agreed: Some(at), contradicted: false },
            Testimony::Disagrees => {
                self.contradicted |= self.agreed.is_none_or(|agreed| at - agreed > AGREEMENT_HOLDS_FOR)
            }
            Testimony::Nothing => {}
        }
    }
}

pub(crate) struct Clock {
    belief: Mutex<Belief>,
    reached: AtomicI64,
}

impl Clock {
    pub(super) fn open(db: &Db) -> db::Result<Self> {
        let trusted = db.get(Family::Meta, LAST_TRUSTED)?.unwrap_or_else(Millis::now);
        let belief = Belief { trusted: (trusted, Instant::now()), agreed: None, contradicted: false }.into();
        Ok(Self { belief, reached: db.get(Family::Meta, REACHED)?.unwrap_or(Millis::MIN).get().into() })
    }

    /// Why the clock is not believed, if it is not.
    pub(crate) fn doubt(&self) -> Option<&'static str> {
        self.belief.lock().doubt(Millis::now(), Instant::now())
    }

    pub(crate) fn receipt(&self) -> Receipt {
        self.receipt_at(Millis::now())
    }

    /// `at` is a reading of the clock from a moment ago.
    pub(crate) fn receipt_at(&self, at: Millis) -> Receipt {
        Receipt { at, clock_trusted: self.belief.lock().doubt(at, Instant::now()).is_none() }
    }

    /// The present, as far as the fixes' own times bear it out. None while the clock is in doubt.
    /// So a clock that is ahead, and not yet found out, expires nothing early unless a sender shares it.
    pub(crate) fn borne_out(&self) -> Option<Millis> {
        self.doubt().is_none().then(|| Millis::new(self.reached.load(Ordering::Relaxed)).min(Millis::now()))
    }

    /// `reached` is a time that a fix has shown to have come.
    pub(super) fn hear(&self, testimony: Testimony, reached: Option<Millis>) {
        self.reached.fetch_max(reached.unwrap_or(Millis::MIN).get(), Ordering::Relaxed);
        if testimony != Testimony::Nothing {
            self.belief.lock().hear(testimony, Millis::now(), Instant::now());
        }
    }

    /// An operator's word counts as a tracker's.
    pub(crate) fn trust(&self) {
        self.hear(Testimony::Agrees, None);
    }

    pub(crate) fn stage(&self, write: &mut Write) {
        if self.doubt().is_none() {
            write.put(Family::Meta, LAST_TRUSTED, &Millis::now());
            write.put(Family::Meta, REACHED, &Millis::new(self.reached.load(Ordering::Relaxed)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Millis = Millis::new(1_800_000_000_000);
    const DECADE_MS: i64 = 3653 * 86_400_000;

    #[test]
    fn a_step_is_doubted_until_it_is_undone_or_a_tracker_agrees() {
        let at = Instant::now();
        let mut belief = Belief { trusted: (NOW, at), agreed: Some(at), contradicted: false };
        for step in [DECADE_MS, -DECADE_MS, -86_400_000] {
            assert!(belief.doubt(NOW.plus(step), at).is_some());
            assert!(belief.doubt(NOW, at).is_none());
        }
        belief.hear(Testimony::Agrees, NOW.plus(DECADE_MS), at);
        assert!(belief.doubt(NOW.plus(DECADE_MS), at).is_none());
    }

    #[test]
    fn a_clock_that_keeps_pace_disagrees_and_an_upload_does_not() {
        let start = Instant::now();
        for (pace, expected) in [(1, Testimony::Disagrees), (50, Testimony::Nothing), (0, Testimony::Nothing)] {
            let mut witness = Witness::default();
            let testify = |ms: i64| {
                witness.testify(NOW.plus(ms * pace - DECADE_MS), NOW.plus(ms), start + Duration::from_millis(ms as u64))
            };
            assert_eq!((0..60_000).step_by(5000).map(testify).collect::<Vec<_>>().pop(), Some(expected));
        }
    }
}
