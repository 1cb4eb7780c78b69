//! An estimate of the road that straight lines between sparse fixes cut off.
//!
//! A road that bends at a leg's ends probably bends within it too, and the more the longer that lasts.

use std::f64::consts::FRAC_PI_2;

use super::sample::Sample;

/// Fitted to cars in a town: see `docs/reports.md`.
const SHARE_PER_RADIAN_AND_MINUTE: f64 = 0.1;
/// The fit was made for no longer legs.
const MOST_MINUTES: f64 = 2.0;

/// Adds to the legs of one trip.
pub(super) fn allow_for(trip: &[Sample], metres: &mut [f64]) {
    let turn_at = |index: usize| {
        let before = trip.get(index.checked_sub(1)?)?;
        let after = trip.get(index + 1)?;
        let turn = trip[index].place.turn(before.place, after.place);
        // A sharper one is more likely a way back than a corner.
        Some(turn.min(FRAC_PI_2))
    };
    let mut turns = [None, None];
    for (leg, metres) in metres.iter_mut().enumerate() {
        turns = [turns[1], turn_at(leg + 1)];
        let known = turns.iter().flatten().count().max(1);
        let bend = turns.iter().flatten().sum::<f64>() / known as f64;
        let minutes = trip[leg].time_to(&trip[leg + 1]).as_secs_f64() / 60.0;
        *metres *= 1.0 + SHARE_PER_RADIAN_AND_MINUTE * bend * minutes.min(MOST_MINUTES);
    }
}
