//! The marker rule: which fix shows where a device is.
//!
//! The later fix wins. The one exception keeps a wild date from freezing a marker: one that is in the
//! future gives way to a new fix that is not.

use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::fix::{Attributes, Fault, Fix, Millis, Point, Receipt, Track};

/// Markers are all in memory, so attributes past this size stay in the route alone.
const MAX_ATTRIBUTE_BYTES: usize = 1024;
/// Clocks differ by this much without either being wrong.
const CLOCK_SLACK: Duration = Duration::from_secs(60);
const MOVING_FROM_KMH: f64 = 3.0;
const KM_PER_DEGREE: f64 = 111.195;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Marker {
    pub point: Point,
    #[serde(with = "serde_bytes")]
    attributes: Vec<u8>,
    /// The earlier of the fix's time and its receipt.
    rank: Millis,
    pub moving: bool,
}

impl Marker {
    pub(crate) fn fix(&self) -> Fix<'_> {
        Fix {
            point: self.point,
            attributes: Attributes(&self.attributes),
        }
    }
}

/// Whether a device whose clock says `now` cannot have recorded this yet.
pub(super) fn is_future(time: Millis, now: Millis) -> bool {
    time > now + CLOCK_SLACK
}

/// Fixes that came together.
pub(super) struct Arrival<'a> {
    pub fixes: &'a Track,
    pub rows: Range<usize>,
    pub receipt: Receipt,
}

impl<'a> Arrival<'a> {
    pub(super) fn newest(&self) -> Option<Fix<'a>> {
        self.newest_row(self.rows.start, Millis::MAX)
            .map(|row| self.fixes.get(row))
    }

    /// Among the sound fixes from `first_row` on that are not in the future at `now`.
    fn newest_row(&self, first_row: usize, now: Millis) -> Option<usize> {
        let points = self.fixes.points();
        let counts = |point: &Point| {
            point.valid && Fault::of(point, self.receipt).is_none() && !is_future(point.time, now)
        };
        let by_time_first = |a: &usize, b: &usize| {
            points[*a]
                .time
                .cmp(&points[*b].time)
                .then_with(|| self.fixes.get(*a).cmp(&self.fixes.get(*b)))
        };
        (first_row..self.rows.end)
            .filter(|row| counts(&points[*row]))
            .max_by(by_time_first)
    }
}

/// `now` is by the device's own clock, as far as that is known. Says whether a marker in the future
/// gave way to an earlier fix.
pub(super) fn advance(
    marker: &mut Option<Marker>,
    arrival: &Arrival<'_>,
    now: Millis,
    live_window: Duration,
) -> bool {
    let Some(newest) = arrival.newest_row(arrival.rows.start, Millis::MAX) else {
        return false;
    };
    let mut first_after_holder = arrival.rows.start;
    if marker
        .as_ref()
        .is_none_or(|holder| arrival.fixes.get(newest) > holder.fix())
    {
        show(marker, arrival.fixes.get(newest), now);
        first_after_holder = newest + 1;
    }
    let Some(holder) = marker
        .as_ref()
        .filter(|holder| is_future(holder.point.time, now))
    else {
        return false;
    };
    // What was recorded before the holder came is no news, even if the holder's date is wild.
    let is_news = |fix: &Fix<'_>| fix.point.time >= holder.rank.min(now - live_window);
    let sound = arrival
        .newest_row(first_after_holder, now)
        .map(|row| arrival.fixes.get(row));
    let Some(sound) = sound.filter(is_news) else {
        return false;
    };
    show(marker, sound, now);
    true
}

/// For fixes that are read again from a lane or the store, whose order of arrival is no longer known.
/// They only move a marker on, and not into the future, which a later fix may have ruled out.
pub(super) fn recall(marker: &mut Option<Marker>, arrival: &Arrival<'_>) {
    let Receipt { at, clock_trusted } = arrival.receipt;
    let sound = arrival.newest_row(
        arrival.rows.start,
        if clock_trusted { at } else { Millis::MAX },
    );
    let best = sound
        .map(|row| arrival.fixes.get(row))
        .or_else(|| arrival.newest().filter(|_| marker.is_none()));
    if let Some(best) =
        best.filter(|best| marker.as_ref().is_none_or(|holder| *best > holder.fix()))
    {
        show(marker, best, at);
    }
}

fn show(marker: &mut Option<Marker>, Fix { point, attributes }: Fix<'_>, now: Millis) {
    let speed_kmh = point.speed_kmh.get().or_else(|| {
        marker
            .as_ref()
            .map(|previous| speed_between(&previous.point, &point))
    });
    let mut buffer = marker
        .take()
        .map(|previous| previous.attributes)
        .unwrap_or_default();
    buffer.clear();
    buffer.extend_from_slice(if attributes.0.len() <= MAX_ATTRIBUTE_BYTES {
        attributes.0
    } else {
        &[]
    });
    *marker = Some(Marker {
        point,
        attributes: buffer,
        rank: point.time.min(now),
        moving: speed_kmh.is_some_and(|speed| speed >= MOVING_FROM_KMH),
    });
}

/// Roughly, for devices that send no speed.
fn speed_between(from: &Point, to: &Point) -> f64 {
    let east = (to.lon.get() - from.lon.get()) * to.lat.get().to_radians().cos();
    east.hypot(to.lat.get() - from.lat.get()) * KM_PER_DEGREE * 3600.0
        / to.time.since(from.time).as_secs_f64().max(1.0)
}
