//! An alarm counts even if its fix is bound for the dead letters, as that of a tracker which has never had a
//! lock may be.

use crate::fix::{Degrees, Fault, Fix, Point, Receipt, Span, Track};
use crate::report::events::has_alarm;

/// For each such fix, an invalid one with its attributes, and with what is sound of its time and place.
pub(super) fn stand_ins<'a>(
    fixes: &'a Track,
    span: &Span<'_>,
    receipt: Receipt,
) -> impl Iterator<Item = Fix<'a>> + use<'a> {
    let is_faulty = move |point: &Point| Fault::of(point, receipt).is_some();
    let faulty = span
        .rows
        .clone()
        .filter(move |row| is_faulty(&fixes.points()[*row]));
    let alarms = faulty
        .map(|row| fixes.get(row))
        .filter(|fix| has_alarm(*fix));
    alarms.map(move |mut fix| {
        fix.point.valid = false;
        if !fix.point.on_earth() {
            fix.point.lat = Degrees(0);
            fix.point.lon = Degrees(0);
        }
        if is_faulty(&fix.point) {
            fix.point.time = receipt.at;
        }
        fix
    })
}
