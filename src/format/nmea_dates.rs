//! Dates the GGA sentences of an NMEA log, which have only a time of day, by the ZDA sentences around them.

use jiff::civil::Time;
use jiff::tz::TimeZone;

use crate::fix::Millis;

const DAY_MS: i64 = 86_400_000;
/// A receiver may give one second's sentences in any order.
const SLACK_MS: i64 = 60_000;

fn time_of_day(time: Millis) -> Time {
    TimeZone::UTC.to_datetime(time.timestamp()).time()
}

/// From one time of day to the next in the log, through midnight if need be.
fn step_ms(from: Time, to: Time) -> i64 {
    let ms = to.duration_since(from).as_millis() as i64;
    (ms + SLACK_MS).rem_euclid(DAY_MS) - SLACK_MS
}

/// The instants of `times`, which lie between those two. Empty if there is neither.
pub(super) fn between(
    before: Option<Millis>,
    times: &[Time],
    after: Option<Millis>,
) -> Vec<Millis> {
    let clocks = (before.map(time_of_day).into_iter())
        .chain(times.iter().copied())
        .chain(after.map(time_of_day));
    let clocks: Vec<_> = clocks.collect();
    let steps: Vec<_> = clocks
        .windows(2)
        .map(|pair| step_ms(pair[0], pair[1]))
        .collect();
    // If the logger was off for days, that was in its longest silence.
    let (forwards, backwards) = match (before, after) {
        (None, None) => return Vec::new(),
        (Some(_), None) => (&steps[..], &[][..]),
        (None, Some(_)) => (&[][..], &steps[..]),
        (Some(_), Some(_)) => {
            let longest = (0..steps.len()).max_by_key(|at| steps[*at]).unwrap_or(0);
            (&steps[..longest], &steps[longest + 1..])
        }
    };
    let walk = |time: &mut Option<Millis>, step: i64| {
        *time = time.map(|time| time.plus(step));
        *time
    };
    let mut later: Vec<_> = backwards
        .iter()
        .rev()
        .map(|step| -step)
        .scan(after, walk)
        .collect();
    later.reverse();
    forwards
        .iter()
        .copied()
        .scan(before, walk)
        .chain(later)
        .collect()
}
