//! Drops the views that removed or lost fixes had a part in. It goes by keys, so it reaches every view.

use std::ops::ControlFlow;
use std::time::Duration;

use jiff::civil::Date;

use super::{Settings, Views, keys};
use crate::db::{Family, Result, Write};
use crate::fix::TimeRange;
use crate::store::Removal;

/// A view may have been stored under another time zone.
const ZONE_SLACK: Duration = Duration::from_secs(26 * 3600);

impl Settings {
    /// The dates at either end of a removal, whose views are dropped though they keep some fixes.
    pub(super) fn dates_at_the_edges(&self, removed: TimeRange) -> impl Iterator<Item = Date> {
        let edges = [removed.from, removed.to].map(|edge| TimeRange {
            from: edge,
            to: edge,
        });
        edges
            .into_iter()
            .flat_map(|edge| self.dates_that_see(edge.widened(ZONE_SLACK)))
    }
}

impl Views {
    pub(crate) fn forget(&self, removal: &Removal) -> Result<()> {
        let Some(removed) = removal.times() else {
            return Ok(());
        };
        let reach = self.settings.rules.in_sight_of(removed.widened(ZONE_SLACK));
        let start = keys::dated(keys::VIEW, reach.from.date_in(&self.settings.zone));
        let end = keys::after(keys::VIEW, reach.to.date_in(&self.settings.zone));
        // Whoever takes the lock from now on sees the tombstone, and stores nothing that it touches.
        drop(self.resets.lock());
        let mut write = Write::default();
        let Some(device) = removal.device() else {
            write.delete_range(Family::Views, start, end);
            return self.db.commit(write);
        };
        let scanned = self.db.scan(Family::Views, &start, Some(&end), |key, _| {
            if keys::device_of_view(key) == Some(device.as_bytes()) {
                write.delete(Family::Views, key);
            }
            Ok(ControlFlow::Continue(()))
        });
        match scanned {
            Ok(()) => self.db.commit(write),
            Err(error) if error.is_damage() => self.forget_all(),
            Err(error) => Err(error),
        }
    }

    /// The worker's progress goes too, so it begins again.
    pub(crate) fn forget_all(&self) -> Result<()> {
        let mut write = Write::default();
        write.clear(Family::Views);
        let mut resets = self.resets.lock();
        *resets += 1;
        self.db.commit(write)
    }
}
