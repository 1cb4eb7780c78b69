//! When history will be complete, and when the disk will be full.

use super::trend::Trend;
use super::{FORECAST_WINDOW, Reading};
use crate::fix::LaneId;

/// Uploads and the writer run side by side, so the slower of the two decides.
pub(super) fn complete_in_seconds(reading: &Reading, trend: &Trend) -> Option<u64> {
    let lane = &reading.lanes[LaneId::Backfill];
    let rates = trend.rates(reading, LaneId::Backfill, FORECAST_WINDOW);
    let seconds = |fixes: u64, per_second: f64| match fixes {
        0 => Some(0.0),
        _ => (per_second > 0.0).then(|| fixes as f64 / per_second),
    };
    let unwritten = lane.entered - lane.left + reading.still_to_send;
    if lane.paused && unwritten > 0 {
        return None;
    }
    Some(
        seconds(reading.still_to_send, rates.inflow)?
            .max(seconds(unwritten, rates.outflow)?)
            .ceil() as u64,
    )
}

/// None if nothing is being stored, or if retention will stop the store growing first.
pub(super) fn days_until_full(reading: &Reading) -> Option<u64> {
    let room = reading.free_bytes.saturating_sub(reading.reserve_bytes);
    let will_fill = reading
        .store_bound_bytes
        .is_none_or(|bound| bound > reading.store_bytes + room);
    reading
        .store_bytes_per_day
        .filter(|per_day| *per_day > 0.0 && will_fill)
        .map(|per_day| (room as f64 / per_day) as u64)
}
