//! Finds the stop in a silence that lasted far longer than its distance takes.
//!
//! A tracker that sleeps often wakes only after pulling away. One more sample, at the place where it
//! stood, divides such a leg into the standing and the driving.

use std::time::Duration;

use super::Rules;
use super::legs::is_switched_off;
use super::sample::Sample;
use crate::fix::Tenths;

const WALKING_KMH: f64 = 5.0;
/// The average of a drive through a town.
const TOWN_KMH: f64 = 30.0;

/// A silence hides a stop if it lasts this many times as long as the drive would.
fn times_too_long(from: &Sample, to: &Sample, rules: &Rules) -> u32 {
    let is_running = from.ignition == Some(true) && to.ignition == Some(true);
    if is_switched_off(from) {
        1
    } else if is_running && from.time_to(to) <= 2 * rules.long_wait() {
        // It may have been a jam in a tunnel.
        10
    } else {
        3
    }
}

pub(super) fn reveal(samples: Vec<Sample>, rules: &Rules) -> Vec<Sample> {
    let mut added = (1..samples.len())
        .filter_map(|end| Some((end, edge_of_stop(&samples, end, rules)?)))
        .collect::<Vec<_>>()
        .into_iter()
        .peekable();
    let mut revealed = Vec::with_capacity(samples.len() + added.len());
    for (index, sample) in samples.into_iter().enumerate() {
        revealed.extend(
            added
                .next_if(|(end, _)| *end == index)
                .map(|(_, edge)| edge),
        );
        revealed.push(sample);
    }
    revealed
}

/// The departure or the arrival that the leg to `samples[end]` hides.
fn edge_of_stop(samples: &[Sample], end: usize, rules: &Rules) -> Option<Sample> {
    let from = &samples[end - 1];
    let to = &samples[end];
    let silence = from.time_to(to);
    if silence <= rules.stop || silence > rules.gap || from.is_within(rules.radius_m, to) {
        return None;
    }
    let speed_beside = |sample: &Sample, neighbour: Option<&Sample>| {
        let near = neighbour.filter(|neighbour| sample.time_to(neighbour) <= rules.gap);
        let pace = near.map(|neighbour| sample.pace_kmh(neighbour));
        sample.speed_kmh().or(pace).unwrap_or(0.0)
    };
    let before_kmh = speed_beside(from, end.checked_sub(2).map(|index| &samples[index]));
    let after_kmh = speed_beside(to, samples.get(end + 1));
    let usual_kmh = before_kmh.max(after_kmh).clamp(WALKING_KMH, TOWN_KMH);
    let drive_seconds = (3.6 * from.metres_to(to) / usual_kmh).ceil();
    let drive = Duration::from_secs_f64(drive_seconds);
    if silence < (times_too_long(from, to, rules) * drive).max(drive + rules.stop) {
        return None;
    }
    let engine_seconds = (to.engine_seconds - from.engine_seconds).min(drive.as_secs());
    let was_arriving = before_kmh > WALKING_KMH && after_kmh <= WALKING_KMH;
    let mut edge = if was_arriving { to } else { from }.clone();
    edge.point.speed_kmh = Tenths::UNKNOWN;
    edge.driver_key = None;
    if was_arriving {
        edge.point.time = from.time() + drive;
        edge.engine_seconds = from.engine_seconds + engine_seconds;
    } else {
        edge.point.time = to.time() - drive;
        edge.engine_seconds = to.engine_seconds - engine_seconds;
    }
    Some(edge)
}
