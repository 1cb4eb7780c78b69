//! Keeps the views up to date before anyone asks.
//!
//! It marks as outdated the dates that the change feed touches, in the same write as its cursor, and
//! then brings one date up to date at a time. Which devices need it there, their stamps tell.

use std::collections::BTreeSet;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::reading::Freshness;
use super::schedule::Schedule;
use super::{Settings, VIEWS, View, Views, keys};
use crate::db::{self, Family, Write};
use crate::fix::{Day, Millis, time};
use crate::store::{Cursor, Page, Result};

type Refresh = fn(&Views, Date, &dyn Fn(&str) -> bool, &mut dyn FnMut() -> bool) -> Result<bool>;

/// A [`View`] without its types.
pub(super) struct ListedView {
    basis: fn(&Settings) -> String,
    /// Says whether nothing is left to do on that date.
    refresh: Refresh,
}

impl ListedView {
    pub(super) const fn of<V: View>() -> Self {
        Self {
            basis: |settings| format!("{} {} {}", V::NAME, V::VERSION, V::depends_on(settings)),
            refresh: |views, date, wanted, may_go_on| {
                let mut was_stopped = false;
                let by_device = views.on_date::<V>(date, wanted, || {
                    was_stopped |= !may_go_on();
                    !was_stopped
                })?;
                let is_done =
                    |freshness| matches!(freshness, Freshness::Stored | Freshness::Damaged);
                Ok(!was_stopped && by_device.values().all(|day| is_done(day.freshness)))
            },
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Progress {
    /// The views, versions and settings that the cursor is for.
    basis: String,
    cursor: Cursor,
}

pub(crate) struct Worker {
    listed: &'static [ListedView],
    schedule: Schedule,
    has_read_marks: bool,
}

impl Worker {
    pub(crate) fn new() -> Self {
        Self::of(VIEWS)
    }

    pub(super) fn of(listed: &'static [ListedView]) -> Self {
        Self {
            listed,
            schedule: Schedule::default(),
            has_read_marks: false,
        }
    }

    /// Leaves alone the devices that are uploading. Says whether there may be more to do at once.
    pub(crate) fn take_turn(
        &mut self,
        views: &Views,
        is_uploading: impl Fn(&str) -> bool,
        mut may_go_on: impl FnMut() -> bool,
    ) -> Result<bool> {
        self.read_marks_once(views)?;
        if self.follow_the_store(views)? {
            return Ok(true);
        }
        let stamp = views.store.latest_stamp();
        // A removal is about to drop views, which must be worked out after that.
        let tombstones = views.store.tombstones().current();
        if tombstones.unfinished().next().is_some() {
            return Ok(false);
        }
        let mut open_dates = views.settings.dates_that_see(Millis::now().day().range());
        let first_open = open_dates.next().expect("some date sees today");
        let Some(date) = self.schedule.newest_due(first_open) else {
            return Ok(false);
        };

        let is_wanted = |device: &str| !is_uploading(device);
        let is_done = self
            .listed
            .iter()
            .try_fold(true, |is_done, view| -> Result<bool> {
                Ok((view.refresh)(views, date, &is_wanted, &mut may_go_on)? && is_done)
            });
        self.schedule.postpone(date);
        if is_done? {
            let mut write = Write::default();
            write.delete(Family::Views, keys::dated(keys::OUTDATED, date));
            views.keep(write, stamp)?;
            self.schedule.note_done(date);
        }
        Ok(true)
    }

    fn read_marks_once(&mut self, views: &Views) -> db::Result<()> {
        if !self.has_read_marks {
            views.db.each(Family::Views, keys::OUTDATED, |date, ()| {
                if let Some(date) = keys::parse_date(date) {
                    self.schedule.note_change(date);
                }
            })?;
            self.has_read_marks = true;
        }
        Ok(())
    }

    /// Takes one page of the feed, and says whether another is ready.
    fn follow_the_store(&mut self, views: &Views) -> Result<bool> {
        let resets_before = *views.resets.lock();
        let basis = self.basis(&views.settings);
        let cursor = saved_cursor(views, &basis)?;
        let page = views.store.changes_after(&cursor)?;
        let mut write = Write::default();
        for date in outdated_dates(&views.settings, &page) {
            write.put(Family::Views, keys::dated(keys::OUTDATED, date), &());
            self.schedule.note_change(date);
        }
        let has_more = page.has_more;
        let progress = Progress {
            basis,
            cursor: page.finish(),
        };
        let resets = views.resets.lock();
        if progress.cursor != cursor && *resets == resets_before {
            write.put(Family::Views, keys::PROGRESS, &progress);
            views.db.commit_unsynced(write)?;
        }
        Ok(has_more)
    }

    fn basis(&self, settings: &Settings) -> String {
        let zone = time::zone_name(&settings.zone);
        let sight = settings.rules.sight_of(Day(0).range());
        let of_views = self.listed.iter().map(|view| (view.basis)(settings));
        format!("{zone} {sight:?} {:?}", of_views.collect::<Vec<_>>())
    }
}

/// One that is for other views, or that another version wrote in another shape, begins again.
fn saved_cursor(views: &Views, basis: &str) -> db::Result<Cursor> {
    match views.db.get::<Progress>(Family::Views, keys::PROGRESS) {
        Ok(Some(saved)) if saved.basis == basis => Ok(saved.cursor),
        Ok(_) | Err(db::Error::Record(_)) => Ok(Cursor::default()),
        Err(error) => Err(error),
    }
}

fn outdated_dates(settings: &Settings, page: &Page) -> BTreeSet<Date> {
    let changed_days = page.changes.iter().map(|change| change.time.from.day());
    let mut dates = BTreeSet::new();
    // A run may span its whole UTC day, and its stamp outdates every view that can see any of that.
    for day in changed_days.collect::<BTreeSet<_>>() {
        dates.extend(settings.dates_that_see(day.range()));
    }
    for removed in page.removals.iter().filter_map(|removal| removal.times()) {
        dates.extend(settings.dates_at_the_edges(removed));
    }
    dates
}
