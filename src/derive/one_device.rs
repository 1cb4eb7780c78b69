//! Reads one device's view on a run of dates, and works out and stores those that are outdated.

use jiff::civil::Date;

use super::reading::{DeviceDay, Freshness, Stored};
use super::{View, Views, keys};
use crate::db::Family;
use crate::fix::TimeRange;
use crate::store::{Extent, Result, Selection};

impl Views {
    /// `dates` are in order. The indexes are read once for them all.
    pub(crate) fn of_device<V: View>(
        &self,
        device: &str,
        dates: &[Date],
    ) -> Result<Vec<DeviceDay<V::Value>>> {
        let view_dates: Vec<_> = dates
            .iter()
            .map(|date| self.view_date::<V>(*date))
            .collect();
        let (Some(first), Some(last)) = (view_dates.first(), view_dates.last()) else {
            return Ok(Vec::new());
        };
        let seen = TimeRange {
            from: first.seen.from,
            to: last.seen.to,
        };
        let selection = Selection::device(device, seen);
        let (snapshot, runs) = self.store.read(|snapshot| {
            let mut runs = Vec::new();
            snapshot.each_run(&selection, |_, run| runs.push(run))?;
            Ok((snapshot.clone(), runs))
        })?;
        let mut days = Vec::with_capacity(dates.len());
        for (date, view_date) in dates.iter().zip(&view_dates) {
            let in_sight = runs
                .iter()
                .filter(|run| view_date.seen.touches(run.first, run.last));
            let in_sight = in_sight.copied().reduce(Extent::and);
            let current = match in_sight.filter(|runs| view_date.may_show(runs)) {
                None => Some(V::Value::default()),
                Some(runs) => self
                    .stored_of::<V>(*date, device)?
                    .filter(|view| view.stamp >= runs.changed)
                    .filter(|view| view_date.accepts(view, &snapshot, device))
                    .map(|view| view.value),
            };
            days.push(match current {
                Some(value) if view_date.is_whole(&snapshot, device) => DeviceDay {
                    value,
                    freshness: Freshness::Stored,
                },
                _ => {
                    let devices = [device.to_owned()];
                    let mut refreshed = self
                        .store
                        .read(|snapshot| self.refresh::<V>(snapshot, view_date, &devices))?;
                    refreshed.remove(device).expect("each device is refreshed")
                }
            });
        }
        Ok(days)
    }

    /// One that is damaged, or that another version wrote in another shape, counts as missing.
    fn stored_of<V: View>(&self, date: Date, device: &str) -> Result<Option<Stored<V::Value>>> {
        match self
            .db
            .get(Family::Views, keys::view(date, V::NAME, device))
        {
            Err(error) if error.is_damage() => Ok(None),
            found => Ok(found?),
        }
    }
}
