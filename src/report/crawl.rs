//! Tells a car that creeps along a queue, or round a car park, from a parked one whose position drifts.
//!
//! Drift wanders to and fro. A crawl gets ahead over several legs in a row.

use super::Rules;
use super::legs::says_it_stands;
use super::sample::Sample;

/// Fewer legs of drift may line up by chance.
const LEAST_LEGS: usize = 5;
/// The share of its path by which a crawl gets ahead.
const STRAIGHTNESS: f64 = 0.8;
/// A parked position may also wander one way for a while, but more slowly.
const SLOWEST_KMH: f64 = 2.0;
const SHARE_OF_THE_RADIUS: f64 = 0.125;

/// Says of each leg whether it is part of one.
pub(super) fn find(samples: &[Sample], metres: &[f64], rules: &Rules) -> Vec<bool> {
    let least_m = SHARE_OF_THE_RADIUS * rules.radius_m;
    let mut is_crawl = vec![false; metres.len()];
    // The samples from `start` up to this are too close together to end a crawl.
    let mut huddle_end = 0;
    for (start, origin) in samples.iter().enumerate() {
        if huddle_end <= start {
            let is_close = |sample: &&Sample| sample.is_within(0.49 * least_m, origin);
            huddle_end = start + samples[start..].iter().take_while(is_close).count();
        }
        let end = (huddle_end.max(start + LEAST_LEGS)..samples.len())
            .take_while(|end| origin.time_to(&samples[*end]) <= rules.stop)
            .find(|end| !samples[*end].is_within(least_m, origin));
        let Some(end) = end else { continue };
        let legs = &metres[start..end];
        let path_m: f64 = legs.iter().sum();
        let is_steady = legs.iter().all(|leg_m| *leg_m <= path_m / 2.0);
        let is_brisk = origin.pace_kmh(&samples[end]) >= SLOWEST_KMH;
        if is_steady && is_brisk && origin.metres_to(&samples[end]) >= STRAIGHTNESS * path_m {
            // The standing at either end is no part of it.
            let least_leg_m = path_m / legs.len() as f64 / 3.0;
            for leg in (start..end).filter(|leg| metres[*leg] >= least_leg_m) {
                is_crawl[leg] = !samples[leg..=leg + 1].iter().all(says_it_stands);
            }
        }
    }
    is_crawl
}
