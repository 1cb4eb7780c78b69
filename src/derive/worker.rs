//! Keeps the views up to date before anyone asks.
//!
//! It marks as outdated the dates that the change feed touches, in the same write as its cursor, and
//! then brings one date up to date at a time. Which devices need it there, their stamps tell.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::reading::Freshness;
use super::{Settings, VIEWS, View, Views, keys};
use crate::db::{Family, Write};
use crate::fix::{Millis, time};
use crate::store::{Cursor, Result};

/// A past date waits until it has not changed for this long, so that an import costs it one pass.
const QUIET: Duration = Duration::from_secs(4);
/// No date waits longer, and one that is still open waits this long, since it changes all the time.
const LONGEST_WAIT: Duration = Duration::from_secs(15 * 60);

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

#[derive(Clone, Copy)]
struct Waiting {
    since: Instant,
    last_change: Instant,
}

impl Waiting {
    fn from_now() -> Self {
        let now = time::monotonic();
        Self {
            since: now,
            last_change: now,
        }
    }
}

pub(crate) struct Worker {
    listed: &'static [ListedView],
    waiting: BTreeMap<Date, Waiting>,
}

impl Worker {
    pub(crate) fn new() -> Self {
        Self::of(VIEWS)
    }

    pub(super) fn of(listed: &'static [ListedView]) -> Self {
        Self {
            listed,
            waiting: BTreeMap::new(),
        }
    }

    /// Leaves alone the devices that are uploading. Says whether there may be more to do at once.
    pub(crate) fn take_turn(
        &mut self,
        views: &Views,
        is_uploading: impl Fn(&str) -> bool,
        mut may_go_on: impl FnMut() -> bool,
    ) -> Result<bool> {
        if self.follow_the_store(views)? {
            return Ok(true);
        }
        let stamp = views.store.latest_stamp();
        // It is about to drop views, which must be worked out after that.
        if views
            .store
            .tombstones()
            .current()
            .unfinished()
            .next()
            .is_some()
        {
            return Ok(false);
        }
        let Some(date) = self.newest_due_date(views)? else {
            return Ok(false);
        };
        self.waiting.insert(date, Waiting::from_now());
        let mut is_done = true;
        for view in self.listed {
            is_done &=
                (view.refresh)(views, date, &|device| !is_uploading(device), &mut may_go_on)?;
        }
        if is_done {
            let mut write = Write::default();
            write.delete(Family::Views, keys::dated(keys::OUTDATED, date));
            views.keep(write, stamp)?;
            self.waiting.remove(&date);
        }
        Ok(true)
    }

    /// Takes one page of the feed, and says whether another is ready.
    fn follow_the_store(&mut self, views: &Views) -> Result<bool> {
        let settings = &views.settings;
        let basis = self.basis(settings);
        let saved = views.db.get::<Progress>(Family::Views, keys::PROGRESS)?;
        let cursor = saved
            .filter(|saved| saved.basis == basis)
            .map(|saved| saved.cursor)
            .unwrap_or_default();
        let page = views.store.changes_after(&cursor)?;

        // A run may span its whole UTC day, and its stamp outdates every view that can see any of that.
        let days: BTreeSet<_> = page
            .changes
            .iter()
            .map(|change| change.time.from.day())
            .collect();
        let mut dates: BTreeSet<_> = days
            .into_iter()
            .flat_map(|day| settings.dates_that_see(day.range()))
            .collect();
        for removed in page.removals.iter().filter_map(|removal| removal.times()) {
            dates.extend(settings.dates_at_the_edges(removed));
        }
        let mut write = Write::default();
        for date in dates {
            write.put(Family::Views, keys::dated(keys::OUTDATED, date), &());
            self.waiting
                .entry(date)
                .or_insert_with(Waiting::from_now)
                .last_change = time::monotonic();
        }
        let has_more = page.has_more;
        let next = page.finish();
        if next != cursor {
            write.put(
                Family::Views,
                keys::PROGRESS,
                &Progress {
                    basis,
                    cursor: next,
                },
            );
            views.db.commit_unsynced(write)?;
        }
        Ok(has_more)
    }

    fn basis(&self, settings: &Settings) -> String {
        let of_views: Vec<_> = self
            .listed
            .iter()
            .map(|view| (view.basis)(settings))
            .collect();
        format!(
            "{} {:?} {of_views:?}",
            time::zone_name(&settings.zone),
            settings.rules.margin()
        )
    }

    fn newest_due_date(&mut self, views: &Views) -> Result<Option<Date>> {
        let mut outdated = BTreeSet::new();
        views.db.each(Family::Views, keys::OUTDATED, |date, ()| {
            outdated.extend(keys::parse_date(date))
        })?;
        self.waiting.retain(|date, _| outdated.contains(date));
        for date in outdated {
            self.waiting.entry(date).or_insert_with(Waiting::from_now);
        }
        let first_open = views
            .settings
            .dates_that_see(Millis::now().day().range())
            .next();
        let now = time::monotonic();
        let is_due = |date: Date, waiting: &Waiting| {
            let is_past = first_open.is_some_and(|first_open| date < first_open);
            now - waiting.since >= LONGEST_WAIT || (is_past && now - waiting.last_change >= QUIET)
        };
        let newest = self
            .waiting
            .iter()
            .rev()
            .find(|(date, waiting)| is_due(**date, waiting));
        Ok(newest.map(|(date, _)| *date))
    }
}
