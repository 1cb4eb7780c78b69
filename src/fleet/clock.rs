//! Whether the server's clock can be believed. Trackers are the judges; until they speak, the clock
//! is compared with what it last said.
//!
//! While it is in doubt, no fix is refused for being in the future and no history expires.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::device_clock::Epoch;
use super::witnesses::{Majority, Vote, Witnesses};
use crate::db::{self, Db, Family, Write};
use crate::fix::{Millis, Receipt, time};

const LAST_TRUSTED: &str = "clock/last_trusted";
const FURTHEST: &str = "clock/furthest";
const REACHED: &str = "clock/reached";
const PROVEN: &str = "clock/proven";
const HOUR: Duration = Duration::from_secs(3600);
/// 2026-01-01. This program did not exist before it.
const EARLIEST_POSSIBLE: Millis = Millis::new(1_767_225_600_000);
const LARGEST_STEP_BACK: Duration = HOUR.saturating_mul(12);
/// A server may well have been switched off for a few weeks.
const LARGEST_STEP_FORWARD: Duration = HOUR.saturating_mul(30 * 24);
const AGREES_WITHIN: Duration = Duration::from_secs(600);
/// More than any time zone, and less than would have sound fixes refused as being in the future.
const DISAGREES_FROM: Duration = HOUR.saturating_mul(20);
const AGREEMENT_HOLDS_FOR: Duration = Duration::from_secs(600);

/// The present, in each of the ways that it is known.
#[derive(Clone, Copy)]
pub(crate) struct Present {
    pub receipt: Receipt,
    /// By a quorum of trackers, or else by the server.
    pub agreed: Millis,
    pub(super) uptime: Duration,
}

struct Belief {
    /// The server's clock when it was last believed.
    trusted: Epoch,
    /// The uptime at which some tracker's fix last bore the server's time.
    last_agreement: Option<Duration>,
    witnesses: Witnesses,
    /// A time that has surely come. It moves with the uptime, and jumps only on the fleet's word, so
    /// a step of the server's clock does not move it.
    proven: Epoch,
    /// The furthest that the server's own clock has been.
    furthest: Epoch,
    /// The newest time on any fix, or its receipt if that is earlier.
    reached: Millis,
}

impl Belief {
    fn majority(&mut self, now: Millis, uptime: Duration) -> Option<Majority> {
        self.witnesses.majority(Epoch::of(now, uptime), uptime)
    }

    fn quorum_time(&mut self, now: Millis, uptime: Duration) -> Option<Millis> {
        let quorum = self
            .majority(now, uptime)
            .filter(|majority| majority.is_quorum)?;
        self.proven = quorum.epoch;
        Some(quorum.epoch.time_at(uptime))
    }

    fn is_contradicted(&mut self, now: Millis, uptime: Duration) -> bool {
        let Some(majority) = self.majority(now, uptime) else {
            return false;
        };
        let is_agreed = self
            .last_agreement
            .is_some_and(|at| uptime.saturating_sub(at) <= AGREEMENT_HOLDS_FOR);
        majority.epoch.time_at(uptime).distance_to(now) >= DISAGREES_FROM
            && (majority.is_quorum || !is_agreed)
    }

    fn doubt(&mut self, now: Millis, uptime: Duration) -> Option<&'static str> {
        let expected = self
            .quorum_time(now, uptime)
            .unwrap_or(self.trusted.time_at(uptime));
        if now < EARLIEST_POSSIBLE {
            Some("it is set to before this program was written")
        } else if self.is_contradicted(now, uptime) {
            Some("the trackers' clocks differ from it by 20 hours or more")
        } else if now < expected - LARGEST_STEP_BACK {
            Some("it has gone back by more than 12 hours")
        } else if now > expected + LARGEST_STEP_FORWARD {
            Some("it has gone forward by more than 30 days")
        } else {
            self.trusted = Epoch::of(now, uptime);
            None
        }
    }

    fn agree(&mut self, now: Millis, uptime: Duration) {
        self.trusted = Epoch::of(now, uptime);
        self.last_agreement = Some(uptime);
    }
}

pub(crate) struct Clock {
    opened: Instant,
    belief: Mutex<Belief>,
}

impl Clock {
    pub(super) fn open(db: &Db) -> db::Result<Self> {
        let trusted = db
            .get(Family::Meta, LAST_TRUSTED)?
            .unwrap_or_else(Millis::now);
        let belief = Belief {
            trusted: Epoch::of(trusted, Duration::ZERO),
            last_agreement: None,
            witnesses: Witnesses::default(),
            proven: Epoch::of(
                db.get(Family::Meta, PROVEN)?.unwrap_or(trusted),
                Duration::ZERO,
            ),
            furthest: Epoch::of(
                db.get(Family::Meta, FURTHEST)?.unwrap_or(trusted),
                Duration::ZERO,
            ),
            reached: db.get(Family::Meta, REACHED)?.unwrap_or(Millis::MIN),
        };
        Ok(Self {
            opened: time::monotonic(),
            belief: belief.into(),
        })
    }

    pub(super) fn uptime(&self) -> Duration {
        time::monotonic() - self.opened
    }

    /// Why the clock is not believed, if it is not.
    pub(crate) fn doubt(&self) -> Option<&'static str> {
        self.belief.lock().doubt(Millis::now(), self.uptime())
    }

    pub(crate) fn present(&self) -> Present {
        self.present_at(Millis::now())
    }

    /// `at` is a reading of the server's clock from a moment ago.
    pub(crate) fn present_at(&self, at: Millis) -> Present {
        let uptime = self.uptime();
        let mut belief = self.belief.lock();
        let receipt = Receipt {
            at,
            clock_trusted: belief.doubt(at, uptime).is_none(),
        };
        Present {
            receipt,
            agreed: belief.quorum_time(at, uptime).unwrap_or(at),
            uptime,
        }
    }

    /// Takes the newest time in a packet that carried its own.
    pub(super) fn note_time(
        &self,
        time: Millis,
        is_witness: bool,
        Present {
            receipt, uptime, ..
        }: Present,
    ) {
        let mut belief = self.belief.lock();
        if is_witness && time.distance_to(receipt.at) <= AGREES_WITHIN {
            belief.agree(receipt.at, uptime);
        }
        if receipt.clock_trusted {
            belief.reached = belief.reached.max(time.min(receipt.at));
        }
    }

    pub(super) fn vote(&self, device: &Arc<str>, vote: Vote) {
        self.belief.lock().witnesses.vote(device, vote);
    }

    /// The latest that the present can be, by the server and by the fixes. None while the clock is in doubt.
    pub(super) fn claimed(&self) -> Option<Millis> {
        let Present {
            receipt, agreed, ..
        } = self.present();
        receipt
            .clock_trusted
            .then(|| self.belief.lock().reached.min(receipt.at).min(agreed))
    }

    pub(crate) fn proven(&self) -> Millis {
        self.belief.lock().proven.time_at(self.uptime())
    }

    /// The server's time, unless that has gone back. Trackers alone cannot move it on, nor can a step
    /// forward that has been undone.
    pub(crate) fn never_set_back(&self) -> Millis {
        let now = Millis::now();
        let uptime = self.uptime();
        let mut belief = self.belief.lock();
        belief.furthest = belief.furthest.max(Epoch::of(now, uptime));
        now.max(belief.furthest.min(belief.proven).time_at(uptime))
    }

    pub(super) fn prove(&self, time: Millis) {
        let mut belief = self.belief.lock();
        belief.proven = belief.proven.max(Epoch::of(time, self.uptime()));
    }

    /// An operator's word stands until trackers contradict it anew.
    pub(crate) fn trust(&self) {
        let now = Millis::now();
        let uptime = self.uptime();
        let mut belief = self.belief.lock();
        belief.agree(now, uptime);
        belief.witnesses = Witnesses::default();
        belief.proven = Epoch::of(now, uptime);
    }

    pub(crate) fn stage(&self, write: &mut Write) {
        if self.doubt().is_none() {
            write.put(Family::Meta, LAST_TRUSTED, &Millis::now());
            write.put(Family::Meta, REACHED, &self.belief.lock().reached);
            write.put(Family::Meta, FURTHEST, &self.never_set_back());
            write.put(Family::Meta, PROVEN, &self.proven());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Millis = Millis::new(1_800_000_000_000);
    const DAY_MS: i64 = 86_400_000;
    const UPTIME: Duration = Duration::ZERO;

    fn belief() -> Belief {
        let epoch = Epoch::of(NOW, UPTIME);
        Belief {
            trusted: epoch,
            last_agreement: None,
            witnesses: Witnesses::default(),
            proven: epoch,
            furthest: Epoch::of(NOW, Duration::ZERO),
            reached: NOW,
        }
    }

    #[test]
    fn a_step_is_doubted_until_it_is_undone_or_a_tracker_agrees() {
        let mut belief = belief();
        for days in [3653, -3653, -1] {
            assert!(belief.doubt(NOW.plus(days * DAY_MS), UPTIME).is_some());
            assert!(belief.doubt(NOW, UPTIME).is_none());
        }
        belief.agree(NOW.plus(3653 * DAY_MS), UPTIME);
        assert!(belief.doubt(NOW.plus(3653 * DAY_MS), UPTIME).is_none());
    }

    #[test]
    fn one_fix_that_agrees_outweighs_two_trackers_but_no_quorum() {
        let mut belief = belief();
        let wrong = NOW.plus(20 * DAY_MS);
        let vote = Vote {
            epoch: Epoch::of(NOW, UPTIME),
            uptime: UPTIME,
            may_be_local_time: false,
        };
        ["a", "b"]
            .into_iter()
            .for_each(|id| belief.witnesses.vote(&id.into(), vote));
        assert!(belief.doubt(wrong, UPTIME).is_some());
        belief.agree(wrong, UPTIME);
        assert!(belief.doubt(wrong, UPTIME).is_none());
        belief.witnesses.vote(&"c".into(), vote);
        assert!(belief.doubt(wrong, UPTIME).is_some());
        assert!(belief.doubt(NOW, UPTIME).is_none());
    }
}
