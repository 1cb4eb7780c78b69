//! When each outdated date has its turn.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use jiff::civil::Date;

use crate::fix::time;

/// A past date waits until it has not changed for this long, so that an import costs it one pass.
const QUIET: Duration = Duration::from_secs(4);
/// After this a date is due however often it changes. One that is still open always waits this long.
const LONGEST_WAIT: Duration = Duration::from_secs(15 * 60);
/// For a date that could not be finished, so that it does not keep the older ones from their turns.
const RETRY_AFTER: Duration = Duration::from_secs(60);

struct Waiting {
    since: Instant,
    last_change: Instant,
    not_before: Instant,
}

impl Waiting {
    fn from(now: Instant) -> Self {
        Self {
            since: now,
            last_change: now,
            not_before: now,
        }
    }
}

#[derive(Default)]
pub(super) struct Schedule(BTreeMap<Date, Waiting>);

impl Schedule {
    pub(super) fn note_change(&mut self, date: Date) {
        let now = time::monotonic();
        let waiting = self.0.entry(date).or_insert(Waiting::from(now));
        waiting.last_change = now;
    }

    pub(super) fn note_done(&mut self, date: Date) {
        self.0.remove(&date);
    }

    pub(super) fn postpone(&mut self, date: Date) {
        let mut waiting = Waiting::from(time::monotonic());
        waiting.not_before += RETRY_AFTER;
        self.0.insert(date, waiting);
    }

    pub(super) fn newest_due(&self, first_open: Date) -> Option<Date> {
        let now = time::monotonic();
        let is_due = |date: Date, waiting: &Waiting| {
            let has_settled = date < first_open && now - waiting.last_change >= QUIET;
            let is_overdue = now - waiting.since >= LONGEST_WAIT;
            now >= waiting.not_before && (has_settled || is_overdue)
        };
        let mut newest_first = self.0.iter().rev();
        newest_first.find_map(|(&date, waiting)| is_due(date, waiting).then_some(date))
    }
}
