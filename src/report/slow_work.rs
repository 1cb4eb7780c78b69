//! Tells a machine that works slowly, or in a small yard, from a parked one whose position drifts.
//!
//! Drift agrees with the reported speed now and then, by chance. Work does so leg after leg.

use super::Rules;
use super::legs::says_it_stands;
use super::sample::Sample;

const WINDOW_LEGS: usize = 10;
/// The rest may be turns, which the positions cut short.
const AGREEING_LEGS: usize = 8;
/// A leg agrees with a speed if it is within this factor of what that predicts.
const TOLERANCE: f64 = 1.5;
/// Positions are rounded, which shows in legs of a second.
const ROUNDING_M: f64 = 0.5;

/// Says of each leg whether it is work.
pub(super) fn find(samples: &[Sample], metres: &[f64], rules: &Rules) -> Vec<bool> {
    // A pause to load neither agrees nor disagrees.
    let is_moving = |leg: &usize| !samples[*leg..=*leg + 1].iter().any(says_it_stands);
    let judged: Vec<_> = (0..metres.len())
        .filter(is_moving)
        .map(|leg| {
            (
                leg,
                agrees_with_its_speeds(&samples[leg..=leg + 1], metres[leg]),
            )
        })
        .collect();
    let mut is_work = vec![false; metres.len()];
    for window in judged.windows(WINDOW_LEGS) {
        let agreeing = || {
            window
                .iter()
                .filter(|(_, agrees)| *agrees)
                .map(|(leg, _)| *leg)
        };
        let duration = samples[window[0].0].time_to(&samples[window[WINDOW_LEGS - 1].0 + 1]);
        if agreeing().count() < AGREEING_LEGS || duration > rules.gap {
            continue;
        }
        for (leg, next) in agreeing().zip(agreeing().skip(1)) {
            let is_break = samples[leg + 1].time_to(&samples[next]) >= rules.stop;
            is_work[leg + 1..next].fill(!is_break);
            is_work[leg] = true;
            is_work[next] = true;
        }
    }
    is_work
}

fn agrees_with_its_speeds(leg: &[Sample], metres: f64) -> bool {
    let seconds = leg[0].time_to(&leg[1]).as_secs_f64();
    let agrees = |speed_kmh: f64| {
        let predicted_m = speed_kmh / 3.6 * seconds;
        let least_m = (predicted_m / TOLERANCE - ROUNDING_M).max(ROUNDING_M);
        let most_m = predicted_m * TOLERANCE + ROUNDING_M;
        (least_m..=most_m).contains(&metres)
    };
    leg.iter()
        .all(|end| end.ignition == Some(true) && end.speed_kmh().is_some_and(agrees))
}
