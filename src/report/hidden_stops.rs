//! Finds the stop in a silence that lasted far longer than its distance takes.
//!
//! A tracker that sleeps often wakes only after pulling away. One more sample, at the place where it
//! stood, divides such a leg into the standing and the driving.

use std::borrow::Cow;
use std::time::Duration;

use super::Rules;
use super::legs::is_switched_off;
use super::sample::Sample;
use crate::fix::Tenths;

const WALKING_KMH: f64 = 5.0;
/// The average of a drive through a town.
pub(super) const TOWN_KMH: f64 = 30.0;

/// What is known of the two ends of a silence.
pub(super) struct Ends {
    pub silence: Duration,
    pub metres: f64,
    pub before_kmh: f64,
    pub after_kmh: f64,
    pub was_switched_off: bool,
    /// The ignition was on at both.
    pub is_running: bool,
}

/// The part of a silence that was driven.
pub(super) struct Drive {
    pub duration: Duration,
    /// It came before the stop, and not after.
    pub was_arriving: bool,
}

impl Ends {
    pub(super) fn likely_drive(&self) -> Drive {
        let fastest_kmh = self.before_kmh.max(self.after_kmh);
        let usual_kmh = fastest_kmh.clamp(WALKING_KMH, TOWN_KMH);
        let seconds = (3.6 * self.metres / usual_kmh).ceil();
        Drive {
            duration: Duration::from_secs_f64(seconds).min(self.silence),
            was_arriving: self.before_kmh > WALKING_KMH && self.after_kmh <= WALKING_KMH,
        }
    }

    /// None unless the rest of the silence was a stop.
    pub(super) fn drive_beside_a_stop(&self, rules: &Rules) -> Option<Drive> {
        let drive = self.likely_drive();
        let too_long = self.times_too_long(rules) * drive.duration;
        (self.silence >= too_long.max(drive.duration + rules.stop)).then_some(drive)
    }

    /// A silence hides a stop if it lasts this many times as long as the drive would.
    fn times_too_long(&self, rules: &Rules) -> u32 {
        if self.was_switched_off {
            1
        } else if self.is_running && self.silence <= 2 * rules.long_wait() {
            // It may have been a jam in a tunnel.
            10
        } else {
            3
        }
    }
}

pub(super) fn reveal<'a>(samples: Cow<'a, [Sample]>, rules: &Rules) -> Cow<'a, [Sample]> {
    let is_silence = |end: &usize| samples[end - 1].time_to(&samples[*end]) > rules.stop;
    let mut added = (1..samples.len())
        .filter(is_silence)
        .filter_map(|end| Some((end, edge_of_stop(&samples, end, rules)?)))
        .collect::<Vec<_>>()
        .into_iter()
        .peekable();
    if added.peek().is_none() {
        return samples;
    }
    let mut revealed = Vec::with_capacity(samples.len() + added.len());
    for (index, sample) in samples.iter().cloned().enumerate() {
        revealed.extend(
            added
                .next_if(|(end, _)| *end == index)
                .map(|(_, edge)| edge),
        );
        revealed.push(sample);
    }
    revealed.into()
}

/// The departure or the arrival that the silence up to `samples[end]` hides.
fn edge_of_stop(samples: &[Sample], end: usize, rules: &Rules) -> Option<Sample> {
    let from = &samples[end - 1];
    let to = &samples[end];
    let silence = from.time_to(to);
    if silence > rules.gap || from.is_within(rules.radius_m, to) {
        return None;
    }
    let speed_beside = |sample: &Sample, neighbour: Option<&Sample>| {
        let near = neighbour.filter(|neighbour| sample.time_to(neighbour) <= rules.gap);
        let pace = near.map(|neighbour| sample.pace_kmh(neighbour));
        sample.speed_kmh().or(pace).unwrap_or(0.0)
    };
    let ends = Ends {
        silence,
        metres: from.metres_to(to),
        before_kmh: speed_beside(from, end.checked_sub(2).map(|index| &samples[index])),
        after_kmh: speed_beside(to, samples.get(end + 1)),
        was_switched_off: is_switched_off(from),
        is_running: from.ignition == Some(true) && to.ignition == Some(true),
    };
    let Drive {
        duration: drive,
        was_arriving,
    } = ends.drive_beside_a_stop(rules)?;

    let engine_seconds = (to.engine_seconds - from.engine_seconds).min(drive.as_secs());
    let mut edge = if was_arriving { to } else { from }.clone();
    edge.speed = Tenths::UNKNOWN;
    edge.driver_key = None;
    if was_arriving {
        edge.at.time = from.time() + drive;
        edge.engine_seconds = from.engine_seconds + engine_seconds;
    } else {
        edge.at.time = to.time() - drive;
        edge.engine_seconds = to.engine_seconds - engine_seconds;
    }
    Some(edge)
}
