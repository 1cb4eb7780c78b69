//! Views: what is worked out from one device's fixes on one of the depot's days, and stored.
//!
//! - A stored view is current if it has its rule's version and settings, and no run that it could see
//!   has a later stamp. That is checked at each reading, so no answer depends on the [`Worker`].
//! - The worker follows the store and brings changed days up to date. A query works out the rest.
//! - A removal drops every view that it touches before it counts as finished.

mod day_totals;
mod footprints;
mod keys;
mod one_device;
mod reading;
mod removal;
mod schedule;
#[cfg(test)]
mod tests;
mod worker;

use std::sync::Arc;

use jiff::ToSpan;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::db::{self, Db, Write};
use crate::fix::{TimeRange, Track};
use crate::report::Rules;
use crate::store::columns::Projection;
use crate::store::{Stamp, Store};
pub(crate) use day_totals::{DayRecord, DayTotals};
pub(crate) use footprints::Footprints;
pub(crate) use reading::ByDevice;
use worker::ListedView;
pub(crate) use worker::Worker;

/// Those that the worker keeps up to date.
const VIEWS: &[ListedView] = &[
    ListedView::of::<DayTotals>(),
    ListedView::of::<Footprints>(),
];

/// A pure fold over a device's fixes, in order: those of a day, and those in the rules' sight of it.
pub(crate) trait View {
    /// Part of its key on disk.
    const NAME: &str;
    /// Raise it with any change to what the fold gives, and every stored day is worked out again.
    const VERSION: u32;
    /// The fold must give the same without the rest.
    const READS: Projection;
    /// Stored as a tagged record. The default is that of a day without fixes.
    type Value: Clone + Default + Send + Serialize + DeserializeOwned;

    /// All of the settings that the fold depends on, as text.
    fn depends_on(settings: &Settings) -> String;
    fn begin(settings: &Settings, day: TimeRange) -> Self;
    fn add(&mut self, fixes: &Track);
    fn finish(self) -> Self::Value;
}

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub rules: Rules,
    pub zone: TimeZone,
}

impl Settings {
    fn bounds_of(&self, date: Date) -> TimeRange {
        TimeRange::of_dates(date, date, &self.zone)
    }

    /// The dates whose views can see any of these times.
    fn dates_that_see(&self, time: TimeRange) -> impl Iterator<Item = Date> + use<> {
        let seen_from = self.rules.in_sight_of(time);
        let last = seen_from.to.date_in(&self.zone);
        seen_from
            .from
            .date_in(&self.zone)
            .series(1.day())
            .take_while(move |date| *date <= last)
    }
}

pub(crate) struct Views {
    db: Arc<Db>,
    store: Arc<Store>,
    settings: Settings,
    /// How often all have been forgotten. It is held across each write, so that nothing from before a
    /// removal is stored after that has dropped the rest.
    resets: Mutex<u64>,
}

impl Views {
    pub(crate) fn new(db: Arc<Db>, store: Arc<Store>, settings: Settings) -> Self {
        Self {
            db,
            store,
            settings,
            resets: Mutex::default(),
        }
    }

    /// Commits what was worked out at `stamp`, unless a removal has begun since. Says whether it did.
    fn keep(&self, write: Write, stamp: Stamp) -> db::Result<bool> {
        let _writing = self.resets.lock();
        if self.store.removal_generation() > stamp {
            return Ok(false);
        }
        self.db.commit_unsynced(write)?;
        Ok(true)
    }
}
