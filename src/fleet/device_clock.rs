//! A device's own clock, as its fixes show it.
//!
//! A buffer that is being uploaded is far from the present too, and so is one wild date. But only a
//! clock keeps pace with the time that passes here, so only that is believed.

use std::num::NonZeroU8;
use std::time::Duration;

use crate::fix::Millis;

const BELIEVED_AFTER: Duration = Duration::from_secs(30);
const BELIEVED_FROM_FIXES: u8 = 3;
/// The network delays some fixes more than others.
pub(super) const STEADY_WITHIN: Duration = Duration::from_secs(10);
/// Fixes that come closer together than this count as one, since an upload may send them so.
const COUNTED_EVERY: Duration = Duration::from_secs(2);
const ABANDONED_AFTER: Duration = Duration::from_secs(600);

/// What some clock said when the fleet was opened. With the uptime, that tells what it says now,
/// whatever has been done to the server's own clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Epoch(Millis);

impl Epoch {
    pub(super) fn of(time: Millis, uptime: Duration) -> Self {
        Self(time - uptime)
    }

    pub(super) fn time_at(self, uptime: Duration) -> Millis {
        self.0 + uptime
    }

    pub(super) fn distance_to(self, other: Self) -> Duration {
        self.0.distance_to(other.0)
    }
}

/// Advancing fixes that have kept pace with the uptime. Every device has room for three, so it is kept small.
#[derive(Clone, Copy)]
struct Streak {
    epoch: Epoch,
    fixes: NonZeroU8,
    last_fix: Millis,
    /// When its first and its last fix came, by its epoch.
    began: Millis,
    last_heard: Millis,
}

impl Streak {
    /// Says whether the fix belongs to it.
    fn extend(&mut self, time: Millis, uptime: Duration) -> bool {
        let belongs = self.epoch.distance_to(Epoch::of(time, uptime)) <= STEADY_WITHIN;
        let now = self.epoch.time_at(uptime);
        if belongs && time > self.last_fix && now >= self.last_heard + COUNTED_EVERY {
            self.fixes = self.fixes.saturating_add(1);
            self.last_fix = time;
            self.last_heard = now;
        }
        belongs
    }

    fn is_convincing(&self) -> bool {
        self.fixes.get() >= BELIEVED_FROM_FIXES
            && self.last_heard.since(self.began) >= BELIEVED_AFTER
    }
}

#[derive(Default)]
pub(super) struct DeviceClock {
    believed: Option<Streak>,
    /// Two, so that a backlog between live fixes does not keep breaking their streak.
    candidates: [Option<Streak>; 2],
}

impl DeviceClock {
    pub(super) fn epoch(&self) -> Option<Epoch> {
        self.believed.map(|streak| streak.epoch)
    }

    pub(super) fn forget(&mut self) {
        self.believed = None;
    }

    /// Takes the newest time in a packet, and says whether it confirms the clock that is believed.
    pub(super) fn note_time(&mut self, time: Millis, uptime: Duration) -> bool {
        let epoch = Epoch::of(time, uptime);
        // A clock is never overtaken by its own fixes, but an upload that pauses and goes on is.
        let is_overtaken = |streak: &mut Streak| {
            streak.epoch < epoch && streak.epoch.distance_to(epoch) > STEADY_WITHIN
        };
        self.candidates
            .iter_mut()
            .for_each(|candidate| _ = candidate.take_if(is_overtaken));
        if self
            .believed
            .as_mut()
            .is_some_and(|believed| believed.extend(time, uptime))
        {
            return true;
        }
        for candidate in &mut self.candidates {
            if candidate
                .as_mut()
                .is_some_and(|streak| streak.extend(time, uptime))
            {
                let convincing = candidate.take_if(|streak| streak.is_convincing());
                self.believed = convincing.or(self.believed);
                return convincing.is_some();
            }
        }
        // Of two that are as long, the one further ahead is likelier to be the live one.
        let promise = |streak: Streak| {
            (
                streak.epoch.time_at(uptime) < streak.last_heard + ABANDONED_AFTER,
                streak.fixes,
                streak.epoch,
            )
        };
        let weakest = self
            .candidates
            .iter_mut()
            .min_by_key(|candidate| candidate.map(promise))
            .expect("there are two");
        *weakest = Some(Streak {
            epoch,
            fixes: NonZeroU8::MIN,
            last_fix: time,
            began: time,
            last_heard: time,
        });
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Millis = Millis::new(1_800_000_000_000);
    const HOUR_MS: i64 = 3_600_000;

    /// Every 5 s for a minute, hears what `times` gives for that many milliseconds after the start.
    fn believed<const N: usize>(times: impl Fn(i64) -> [i64; N]) -> Option<Millis> {
        let mut clock = DeviceClock::default();
        for ms in (0..60_000).step_by(5000) {
            times(ms).into_iter().for_each(|time| {
                _ = clock.note_time(START.plus(time), Duration::from_millis(ms as u64))
            });
        }
        clock.epoch().map(|epoch| epoch.time_at(Duration::ZERO))
    }

    #[test]
    fn only_a_clock_that_keeps_pace_is_believed() {
        assert_eq!(believed(|ms| [ms + HOUR_MS]), Some(START.plus(HOUR_MS)));
        assert_eq!(believed(|ms| [50 * ms - HOUR_MS]), None, "an upload");
        assert_eq!(believed(|_| [HOUR_MS]), None, "a stuck clock");
        assert_eq!(
            believed(|ms| [ms.min(25_000) + HOUR_MS * (ms / 26_000)]),
            None,
            "too short"
        );
    }

    #[test]
    fn an_upload_of_single_fixes_is_no_clock_however_often_it_pauses() {
        let mut clock = DeviceClock::default();
        for number in 0..1000 {
            let uptime = Duration::from_millis(number * 10 + number / 40 * 32_000);
            clock.note_time(START.plus(number as i64 * 3000), uptime);
            assert_eq!(clock.epoch(), None, "{number}");
        }
    }

    #[test]
    fn a_backlog_between_live_fixes_does_not_hide_the_clock() {
        assert_eq!(
            believed(|ms| [50 * ms - HOUR_MS, ms, 50 * ms - 2 * HOUR_MS]),
            Some(START)
        );
    }
}
