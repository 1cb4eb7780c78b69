//! Tells an event that late fixes have merely shifted from one that they have added or taken away.

use std::collections::BTreeMap;

use super::Event;
use crate::fix::{Millis, TimeRange};
use crate::report::Rules;

/// The times at which it may truly have been.
fn extent(event: &Event) -> TimeRange {
    let last = match event.end {
        None if event.kind.is_spell() => Millis::MAX,
        end => end.unwrap_or(event.decided).max(event.decided),
    };
    TimeRange {
        from: event.shown_from,
        to: last.plus(1),
    }
}

fn may_be_the_same(old: &Event, new: &Event, rules: &Rules) -> bool {
    if !old.kind.is_detected() {
        return old.time == new.time;
    }
    // An old spell is known only as far as it had got.
    let was = old.evidence().widened(rules.stop);
    was.overlap(extent(new)).is_some()
}

/// For each new event of a device, the place among its old ones of that which it continues, if any.
/// The nearest in time are paired first.
pub(crate) fn pair_shifted(old: &[&Event], new: &[&Event], rules: &Rules) -> Vec<Option<usize>> {
    let mut old_by_cause = BTreeMap::<_, BTreeMap<_, _>>::new();
    for (number, event) in old.iter().enumerate() {
        let by_time = old_by_cause.entry(event.cause()).or_default();
        by_time.insert((event.time, number), *event);
    }

    // Only a neighbour in time can be the same, or the two orders would differ.
    let mut candidates = Vec::new();
    for (new_number, event) in new.iter().enumerate() {
        let Some(by_time) = old_by_cause.get(&event.cause()) else {
            continue;
        };
        let before = by_time.range(..(event.time, 0)).next_back();
        let after = by_time.range((event.time, 0)..).next();
        for (&(time, old_number), neighbour) in before.into_iter().chain(after) {
            if may_be_the_same(neighbour, event, rules) {
                candidates.push((time.distance_to(event.time), old_number, new_number));
            }
        }
    }
    candidates.sort_unstable();

    let mut pairs = vec![None; new.len()];
    let mut is_taken = vec![false; old.len()];
    for (_, old_number, new_number) in candidates {
        if pairs[new_number].is_none() && !is_taken[old_number] {
            pairs[new_number] = Some(old_number);
            is_taken[old_number] = true;
        }
    }
    pairs
}
