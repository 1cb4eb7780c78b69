//! Tells a machine that works slowly, or in a small yard, from a parked one whose position drifts.
//!
//! Drift agrees with the reported speed now and then, by chance. Work does so leg after leg.

use super::Rules;
use super::sample::Sample;

const WINDOW_LEGS: usize = 10;
/// The rest may be turns, which the positions cut short.
const AGREEING_LEGS: usize = 8;
const SLOWEST_KMH: f64 = 1.0;
/// A leg agrees with a speed if it is within this factor of what that predicts.
const TOLERANCE: f64 = 1.5;
/// Positions are rounded, which shows in legs of a second.
const ROUNDING_M: f64 = 0.5;

/// Says of each leg whether it is work.
pub(super) fn find(samples: &[Sample], metres: &[f64], rules: &Rules) -> Vec<bool> {
    let agrees: Vec<_> = samples
        .windows(2)
        .zip(metres)
        .map(|(leg, metres)| agrees_with_its_speeds(leg, *metres))
        .collect();
    let mut is_work = vec![false; agrees.len()];
    for (start, window) in agrees.windows(WINDOW_LEGS).enumerate() {
        let agreeing = || (start..).zip(window).filter(|(_, agrees)| **agrees);
        let duration = samples[start].time_to(&samples[start + WINDOW_LEGS]);
        if agreeing().count() >= AGREEING_LEGS
            && duration <= rules.gap
            && let (Some((first, _)), Some((last, _))) = (agreeing().next(), agreeing().last())
        {
            for leg in first..=last {
                // A silence between two spells of work is a break.
                is_work[leg] = agrees[leg] || samples[leg].time_to(&samples[leg + 1]) < rules.stop;
            }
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
        speed_kmh >= SLOWEST_KMH && (least_m..=most_m).contains(&metres)
    };
    leg.iter()
        .all(|end| end.ignition == Some(true) && end.speed_kmh().is_some_and(agrees))
}
