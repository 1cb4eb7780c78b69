//! Drops the positions at which the vehicle cannot have been.

use std::borrow::Cow;
use std::ops::Range;
use std::time::Duration;

use super::Rules;
use super::sample::{FASTEST_DRIFT_KMH, Sample, says_it_moves};

/// A detour of more fixes than this is dropped only if it is brief.
pub(super) const FEW_FIXES: usize = 3;
/// How many fixes on either side are searched for the same position.
const STALE_REACH: usize = 256;
/// A pace of over this many times the reported speed was not driven.
const TOO_FAST: f64 = 1.5;

type Find = fn(&[Sample], &mut [bool], &Rules);

pub(super) fn drop_from<'a>(samples: &'a [Sample], rules: &Rules) -> Cow<'a, [Sample]> {
    let mut samples = Cow::Borrowed(samples);
    let repeats_any = samples.windows(2).any(|leg| repeats(&leg[0], &leg[1]));
    if repeats_any {
        drop_found(&mut samples, mark_frozen, rules);
    }
    drop_found(&mut samples, mark_stale, rules);
    let has_a_jump = samples
        .windows(2)
        .any(|leg| is_jump(&leg[0], &leg[1], rules));
    if has_a_jump {
        drop_found(&mut samples, mark_wild, rules);
        drop_found(&mut samples, mark_held, rules);
    }
    samples
}

fn drop_found(samples: &mut Cow<'_, [Sample]>, find: Find, rules: &Rules) {
    let mut is_false = vec![false; samples.len()];
    let mut start = 0;
    for stretch in samples.chunk_by(|from, to| from.time_to(to) <= rules.gap) {
        let end = start + stretch.len();
        find(stretch, &mut is_false[start..end], rules);
        start = end;
    }
    if is_false.contains(&true) {
        let mut verdicts = is_false.into_iter();
        samples.to_mut().retain(|_| verdicts.next() == Some(false));
    }
}

#[inline]
pub(super) fn is_jump(from: &Sample, to: &Sample, rules: &Rules) -> bool {
    let reach_m = rules.max_speed_kmh / 3.6 * from.time_to(to).as_secs_f64();
    from.metres_to(to) > reach_m
}

fn is_same_spot(a: &Sample, b: &Sample) -> bool {
    a.at.lat == b.at.lat && a.at.lon == b.at.lon
}

fn repeats(earlier: &Sample, later: &Sample) -> bool {
    is_same_spot(earlier, later) && says_it_moves(earlier.speed) && says_it_moves(later.speed)
}

/// A position that stays the same while the reported speed takes the vehicle away from it.
fn mark_frozen(samples: &[Sample], is_false: &mut [bool], rules: &Rules) {
    let claimed_m = |leg: &[Sample]| {
        leg[1].speed_kmh().unwrap_or(0.0) / 3.6 * leg[0].time_to(&leg[1]).as_secs_f64()
    };
    let mut last_frozen: Option<&Sample> = None;
    let mut start = 0;
    for run in samples.chunk_by(repeats) {
        let end = start + run.len();
        let is_back = last_frozen.is_some_and(|frozen| {
            repeats(frozen, &run[0]) && frozen.time_to(&run[0]) <= rules.stop
        });
        if run.windows(2).map(claimed_m).sum::<f64>() > rules.radius_m {
            is_false[start..end].fill(true);
            // The first was true, unless the tracker has fallen back on an earlier one.
            is_false[start] = is_back || turns_back(&samples[start.saturating_sub(2)..=start]);
            last_frozen = run.last();
        } else if is_back {
            is_false[start..end].fill(true);
        }
        start = end;
    }
}

/// An old position that keeps coming back between true ones. A bus passes one place often too, but
/// does not turn there and make off faster than it says it drives.
fn mark_stale(samples: &[Sample], is_false: &mut [bool], rules: &Rules) {
    for index in 1..samples.len().saturating_sub(1) {
        let sample = &samples[index];
        let after = &samples[index + 1];
        if !says_it_moves(sample.speed) {
            continue;
        }
        let fastest_kmh = sample
            .speed_kmh()
            .into_iter()
            .chain(after.speed_kmh())
            .fold(0.0, f64::max);
        let is_too_fast = sample.pace_kmh(after) > TOO_FAST * fastest_kmh;
        let is_elsewhere_too = || {
            let mut near =
                index.saturating_sub(STALE_REACH)..samples.len().min(index + STALE_REACH + 1);
            near.any(|at| {
                at.abs_diff(index) > 1
                    && is_same_spot(sample, &samples[at])
                    && sample.time_to(&samples[at]) <= rules.gap
            })
        };
        is_false[index] =
            is_too_fast && turns_back(&samples[index - 1..=index + 1]) && is_elsewhere_too();
    }
}

/// A position that a moving vehicle's tracker holds, at any speed, until it jumps ahead: as in a tunnel.
fn mark_held(samples: &[Sample], is_false: &mut [bool], rules: &Rules) {
    let mut start = 0_usize;
    for run in samples.chunk_by(is_same_spot) {
        let end = start + run.len();
        let before = start.checked_sub(1).map(|index| &samples[index]);
        if let Some((before, after)) = before.zip(samples.get(end))
            && is_jump(&samples[end - 1], after, rules)
            && !is_jump(&run[0], after, rules)
            && run[0].time_to(after) <= rules.gap
            && before.pace_kmh(&run[0]) > FASTEST_DRIFT_KMH
        {
            is_false[start + 1..end].fill(true);
        }
        start = end;
    }
}

fn turns_back(samples: &[Sample]) -> bool {
    let [before, at, after] = samples else {
        return false;
    };
    at.place.turn(before.place, after.place) > std::f64::consts::FRAC_PI_2
}

/// A few fixes on one side of a jump, without which there would be none.
fn mark_wild(samples: &[Sample], is_false: &mut [bool], rules: &Rules) {
    for after in 1..samples.len() {
        let before = after - 1;
        let is_explained = is_false[before] || is_false[after];
        if is_explained || !is_jump(&samples[before], &samples[after], rules) {
            continue;
        }
        let earlier = detour(&samples[after], samples[..after].iter().rev(), rules);
        let later = detour(&samples[before], samples[after..].iter(), rules);
        let earlier_fixes = |count: usize| after - count..after;
        let later_fixes = |count: usize| after..after + count;
        let mut mark = |fixes: Range<usize>| is_false[fixes].fill(true);
        match (earlier, later) {
            (Some(earlier), Some(later)) if later.is_likelier_than(&earlier) => {
                mark(later_fixes(later.fixes));
            }
            (Some(earlier), _) => mark(earlier_fixes(earlier.fixes)),
            (None, Some(later)) => mark(later_fixes(later.fixes)),
            // Beside a gap there is no way back to go by, so only the brief side can be doubted.
            (None, None) => {
                for side in [0..after, after..samples.len()] {
                    let duration = samples[side.start].time_to(&samples[side.end - 1]);
                    if is_short(side.len(), duration, rules) && duration <= 3 * rules.stop {
                        mark(side);
                    }
                }
            }
        }
    }
}

fn is_short(fixes: usize, duration: Duration, rules: &Rules) -> bool {
    duration < rules.stop || (fixes <= FEW_FIXES && duration <= rules.gap)
}

struct Detour {
    fixes: usize,
    extra_m: f64,
}

impl Detour {
    /// The true fixes between two false ones look like a detour too, but there are more of them.
    fn is_likelier_than(&self, other: &Self) -> bool {
        (other.fixes, self.extra_m) > (self.fixes, other.extra_m)
    }
}

/// `beyond` are the fixes across the jump from `anchor`, going away from it.
fn detour<'a>(
    anchor: &Sample,
    mut beyond: impl Iterator<Item = &'a Sample>,
    rules: &Rules,
) -> Option<Detour> {
    let first = beyond.next()?;
    let jump_m = anchor.metres_to(first);
    let mut path_m = jump_m;
    let mut last = first;
    for (fixes, next) in (1..).zip(beyond) {
        if !is_short(fixes, first.time_to(last), rules) {
            break;
        }
        let way_back_m = last.metres_to(next);
        path_m += way_back_m;
        let extra_m = path_m - anchor.metres_to(next);
        if way_back_m.min(extra_m) >= jump_m / 2.0 && !is_jump(anchor, next, rules) {
            return Some(Detour { fixes, extra_m });
        }
        last = next;
    }
    None
}
