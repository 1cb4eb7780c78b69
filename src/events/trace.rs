//! Runs a rule over some of a device's history, reading as far to either side as the rule needs.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::time::Duration;

use crate::fix::{Fix, Millis, TimeRange};
use crate::report::{Rules, Tracer, Waypoint};
use crate::store::{Direction, Result, Selection, Snapshot};

/// Enough, as a rule, for the first reading to be the only one.
const FIRST_STRETCH: Duration = Duration::from_secs(15 * 60);
const GROWTH: u32 = 4;
/// Behind this many fixes that are no positions, a device's history counts as beginning.
const MOST_FIXES_PASSED: u32 = 100_000;

pub(crate) struct Traced<T> {
    pub tracer: T,
    /// The times of the fixes that it was given.
    pub read: TimeRange,
}

/// The tracer is as it would be after all of the device's fixes, as far as `range` can tell.
pub(crate) fn trace<T: Tracer>(
    snapshot: &Snapshot,
    device: &str,
    range: TimeRange,
    rules: &Rules,
    warm_up: Duration,
    begin: impl Fn() -> T,
) -> Result<Traced<T>> {
    let mut stretch = warm_up.max(FIRST_STRETCH);
    let mut start = range.from - stretch;
    let mut traced = loop {
        let mut traced = Traced {
            tracer: begin(),
            read: TimeRange {
                from: start,
                to: range.to + FIRST_STRETCH,
            },
        };
        let earlier = || position_time_before(snapshot, device, start, rules);
        match traced.read_unless_unsettled(snapshot, device, range.from, earlier)? {
            Some(position) => start = position - stretch,
            None => break traced,
        }
        stretch = stretch.saturating_mul(GROWTH);
    };

    let mut stretch = FIRST_STRETCH;
    while traced.tracer.needs_more(range)
        && let Some(next) =
            snapshot.nearest_fix(device, Direction::After, traced.read.to, |_| true)?
    {
        stretch = stretch.saturating_mul(GROWTH);
        traced.read.to = next + stretch;
        let more = TimeRange {
            from: next,
            to: traced.read.to,
        };
        snapshot.scan(&Selection::device(device, more), |chunk| {
            chunk.fixes.iter().for_each(|fix| traced.tracer.add(fix));
            Ok(ControlFlow::Continue(()))
        })?;
    }
    Ok(traced)
}

impl<T: Tracer> Traced<T> {
    /// Gives up if the tracer has not settled by `deadline`, and there is an `earlier` position to
    /// begin from. Returns the time of that.
    fn read_unless_unsettled(
        &mut self,
        snapshot: &Snapshot,
        device: &str,
        deadline: Millis,
        earlier: impl Fn() -> Result<Option<Millis>>,
    ) -> Result<Option<Millis>> {
        let check = |tracer: &T| {
            if tracer.is_settled() {
                Ok(None)
            } else {
                earlier()
            }
        };
        let mut verdict = None;
        snapshot.scan(&Selection::device(device, self.read), |chunk| {
            for fix in chunk.fixes.iter() {
                if verdict.is_none()
                    && fix.point.time >= deadline
                    && verdict.insert(check(&self.tracer)?).is_some()
                {
                    return Ok(ControlFlow::Break(()));
                }
                self.tracer.add(fix);
            }
            Ok(ControlFlow::Continue(()))
        })?;
        verdict.map_or_else(|| check(&self.tracer), Ok)
    }
}

fn position_time_before(
    snapshot: &Snapshot,
    device: &str,
    time: Millis,
    rules: &Rules,
) -> Result<Option<Millis>> {
    let passed = Cell::new(0);
    let ends_the_search = |fix: Fix<'_>| {
        let is_position = rules.is_position(fix);
        passed.set(passed.get() + u32::from(!is_position));
        is_position || passed.get() > MOST_FIXES_PASSED
    };
    let found = snapshot.nearest_fix(device, Direction::Before, time, ends_the_search)?;
    Ok(found.filter(|_| passed.get() <= MOST_FIXES_PASSED))
}

/// The device's last position before `time`, however long before.
pub(crate) fn last_position(
    snapshot: &Snapshot,
    device: &str,
    time: Millis,
    rules: &Rules,
) -> Result<Option<Waypoint>> {
    let Some(from) = position_time_before(snapshot, device, time, rules)? else {
        return Ok(None);
    };

    let mut found = None;
    snapshot.scan(
        &Selection::device(device, TimeRange::instant(from)),
        |chunk| {
            let position = chunk.fixes.iter().find(|fix| rules.is_position(*fix));
            found = found.or(position.map(|fix| Waypoint::of(&fix.point)));
            Ok(ControlFlow::Continue(()))
        },
    )?;
    Ok(found)
}
