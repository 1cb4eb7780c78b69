//! The keys of the events' family.

use std::ops::ControlFlow;

use serde::de::DeserializeOwned;

use crate::db::{Db, Family, Result, record};
use crate::fix::{Day, Millis, TimeRange};

/// Crossings, spells and alarms, by when they were decided.
pub(super) const RAISED: Dated = Dated(b"raised/");
pub(super) const SILENCES: Dated = Dated(b"silence/");
pub(super) const HEARD: Dated = Dated(b"heard/");
/// Followed by an id. Its value is the key of that event.
pub(super) const BY_ID: &[u8] = b"id/";
/// Followed by the id of an urgent event that nobody has acknowledged.
pub(super) const UNACKNOWLEDGED: &[u8] = b"unacknowledged/";
/// Followed by the id of a silence that has not ended.
pub(super) const STILL_SILENT: &[u8] = b"still_silent/";
/// Followed by a device.
pub(super) const OUTDATED: &[u8] = b"outdated/";
/// Followed by a channel, a zero byte, an urgency and a number.
pub(super) const UNDELIVERED: &[u8] = b"undelivered/";
pub(super) const LANES_READ: &[u8] = b"lanes_read";
pub(super) const SILENCES_CHECKED: &[u8] = b"silences_checked";

/// Records of devices by time. The UTC day comes first, so that old days are found together.
#[derive(Clone, Copy)]
pub(super) struct Dated(&'static [u8]);

const DAY_BYTES: usize = 4;

impl Dated {
    fn of_day(self, Day(day): Day) -> Vec<u8> {
        [self.0, &(day.max(0) as u32).to_be_bytes()].concat()
    }

    fn of_device(self, day: Day, device: &str, time: Millis) -> Vec<u8> {
        let time = (time.get().max(0) as u64).to_be_bytes();
        [&self.of_day(day), device.as_bytes(), &[0], &time].concat()
    }

    /// `rest` tells apart the records of one instant.
    pub(super) fn key(self, device: &str, time: Millis, rest: &[u8]) -> Vec<u8> {
        [&self.of_device(time.day(), device, time), rest].concat()
    }

    /// Visits one device's records in `range`, or else everyone's on all the days that it touches.
    pub(super) fn each<T: DeserializeOwned>(
        self,
        db: &Db,
        device: Option<&str>,
        range: TimeRange,
        mut visit: impl FnMut(&[u8], T) -> Result<()>,
    ) -> Result<()> {
        let mut scan = |start: &[u8], end: &[u8]| {
            db.scan(Family::Events, start, Some(end), |key, value| {
                visit(key, record::decode(value)?).map(ControlFlow::Continue)
            })
        };
        let mut from = range.from.day();
        let end = self.of_day(Day(range.to.plus(-1).day().0 + 1));
        let Some(device) = device else {
            return scan(&self.of_day(from), &end);
        };
        while let Some(day) = self.first_day(db, from, &end)? {
            let [start, end] = [range.from, range.to].map(|time| self.of_device(day, device, time));
            scan(&start, &end)?;
            from = Day(day.0 + 1);
        }
        Ok(())
    }

    fn first_day(self, db: &Db, from: Day, end: &[u8]) -> Result<Option<Day>> {
        let mut found = None;
        db.scan(Family::Events, &self.of_day(from), Some(end), |key, _| {
            let bytes = key[self.0.len()..].first_chunk::<DAY_BYTES>();
            found = bytes.map(|bytes| Day(u32::from_be_bytes(*bytes) as i32));
            Ok(ControlFlow::Break(()))
        })?;
        Ok(found)
    }
}
