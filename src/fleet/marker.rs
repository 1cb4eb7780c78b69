//! The marker rule: which fix shows where a device is.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::fix::{Attributes, Fault, Fix, Millis, Point, Receipt};

/// Markers are all in memory, so attributes past this size stay in the route alone.
const MAX_ATTRIBUTE_BYTES: usize = 1024;
/// Clocks differ by this much without either being wrong.
const CLOCK_SLACK: Duration = Duration::from_secs(60);
const MOVING_FROM_KMH: f64 = 3.0;
const KM_PER_DEGREE: f64 = 111.195;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Marker {
    pub point: Point,
    #[serde(with = "serde_bytes")]
    attributes: Vec<u8>,
    /// The earlier of the fix's time and its receipt.
    rank: Millis,
    pub moving: bool,
}

impl Marker {
    pub(super) fn fix(&self) -> Fix<'_> {
        Fix { point: self.point, attributes: Attributes(&self.attributes) }
    }
}

fn outranks(fix: Fix<'_>, (rank, holder): (Millis, Fix<'_>), now: Millis) -> bool {
    let is_future = |fix: Fix<'_>| fix.point.time > now + CLOCK_SLACK;
    // A rank later than the present was given by a clock that has since been put back. And a
    // sound fix is always a little older than its receipt, which must not lose it the marker.
    rank > now
        || (fix.point.time.min(now), fix) > (rank, holder)
        || (is_future(holder) && !is_future(fix) && fix.point.time + CLOCK_SLACK >= rank)
}

/// Of fixes that come together, those before this time cannot end up as the marker.
pub(super) fn outranked_before(newest_valid: Millis, now: Millis) -> Millis {
    newest_valid.min(now - CLOCK_SLACK)
}

pub(super) fn advance<'a>(marker: &mut Option<Marker>, fixes: impl Iterator<Item = Fix<'a>>, receipt: Receipt) {
    let mut best: Option<(Millis, Fix<'a>)> = None;
    for fix in fixes.filter(|fix| fix.point.valid && Fault::of(&fix.point, receipt).is_none()) {
        let holder = best.or(marker.as_ref().map(|marker| (marker.rank, marker.fix())));
        if holder.is_none_or(|holder| outranks(fix, holder, receipt.at)) {
            best = Some((fix.point.time.min(receipt.at), fix));
        }
    }
    let Some((rank, Fix { point, attributes })) = best else { return };
    let speed_kmh =
        point.speed_kmh.get().or_else(|| marker.as_ref().map(|previous| speed_between(&previous.point, &point)));
    let mut buffer = marker.take().map(|previous| previous.attributes).unwrap_or_default();
    buffer.clear();
    buffer.extend_from_slice(if attributes.0.len() <= MAX_ATTRIBUTE_BYTES { attributes.0 } else { &[] });
    *marker = Some(Marker {
        point,
        attributes: buffer,
        rank,
        moving: speed_kmh.is_some_and(|speed| speed >= MOVING_FROM_KMH),
    });
}

/// Roughly, for devices that send no speed.
fn speed_between(from: &Point, to: &Point) -> f64 {
    let east = (to.lon.get() - from.lon.get()) * to.lat.get().to_radians().cos();
    east.hypot(to.lat.get() - from.lat.get()) * KM_PER_DEGREE * 3600.0 / to.time.since(from.time).as_secs_f64().max(1.0)
}
