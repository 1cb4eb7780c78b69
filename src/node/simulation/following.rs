//! Followers of the change feed: one that keeps a copy of the store, and the views' worker.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::time::Duration;

use anyhow::Result;

use super::Simulation;
use super::checks::read_all;
use super::model::Fixes;
use crate::db::{Family, Write};
use crate::derive::{DayTotals, Worker};
use crate::fix::Point;
use crate::node::{Node, upkeep};
use crate::store::{Cursor, Selection};

const CURSOR: &str = "simulation/cursor";
const PAST_EVERY_WAIT: Duration = Duration::from_secs(16 * 60);

/// It is kept outside the node, so a crash may leave it ahead of its cursor.
pub(super) type StoreCopy = BTreeMap<String, Fixes>;

/// Says whether another page is ready.
fn copy_a_page(node: &Node, copy: &mut StoreCopy) -> Result<bool> {
    let cursor: Cursor = node
        .services
        .db
        .get(Family::Meta, CURSOR)?
        .unwrap_or_default();
    let page = node.services.store.changes_after(&cursor)?;
    for removed in page
        .removals
        .iter()
        .filter_map(|removal| removal.selection())
    {
        for (_, fixes) in copy
            .iter_mut()
            .filter(|(device, _)| removed.has_device(device))
        {
            fixes.retain(|fix| !removed.time.contains(fix.time));
        }
    }
    for change in &page.changes {
        page.snapshot
            .scan(&Selection::device(&change.device, change.time), |chunk| {
                copy.entry(change.device.clone())
                    .or_default()
                    .extend(chunk.fixes.points());
                Ok(ControlFlow::Continue(()))
            })?;
    }
    let has_more = page.has_more;
    let mut write = Write::default();
    write.put(Family::Meta, CURSOR, &page.finish());
    node.services.db.commit_unsynced(write)?;
    Ok(has_more)
}

impl Simulation {
    /// For a few pages, so that anything may happen in the middle of a sweep.
    pub(super) fn follow(&mut self) {
        let mut copy = std::mem::take(&mut self.model.copy);
        loop {
            let has_more = self.attempt(|node| copy_a_page(node, &mut copy));
            self.tell(
                if has_more == Some(true) {
                    "follow, behind"
                } else {
                    "follow"
                },
                (),
            );
            self.recover();
            if has_more != Some(true) || self.chance(30) {
                break;
            }
        }
        self.model.copy = copy;
    }

    pub(super) fn update_views(&mut self) {
        self.tell("update views", ());
        let mut worker = std::mem::replace(&mut self.views_worker, Worker::new());
        let turns = self.random.u32(1..8);
        self.attempt(|node| {
            for _ in 0..turns {
                upkeep::update_views_once(&node.services, &mut worker, || true)?;
            }
            Ok(())
        });
        self.views_worker = worker;
        self.recover();
    }

    /// On a node that has settled.
    pub(super) fn check_followers(&mut self) {
        let node = self.node();
        while copy_a_page(&node, &mut self.model.copy).unwrap() {}
        self.model.copy.retain(|_, fixes| !fixes.is_empty());
        let stored = read_all(&node.services.store.snapshot()).unwrap();
        assert_eq!(self.model.copy, stored, "the follower's copy");

        for _ in 0..3 {
            while upkeep::update_views_once(&node.services, &mut self.views_worker, || true)
                .unwrap()
            {}
            self.world.lock().pass(PAST_EVERY_WAIT);
        }
        let zone = self.config.zone();
        let mut expected = BTreeMap::<_, u64>::new();
        for (device, fixes) in &stored {
            for fix in fixes.iter().filter(|fix| fix.valid) {
                *expected
                    .entry((fix.time.date_in(&zone), device.clone()))
                    .or_default() += 1;
            }
        }
        let services = &node.services;
        let mut counted = BTreeMap::new();
        for date in services.views.stored_dates() {
            let on_disk = services
                .views
                .on_date::<DayTotals>(date, |_| true, || false);
            for (device, day) in on_disk.unwrap() {
                counted.insert((date, device), day.value.totals.fixes);
            }
        }
        counted.retain(|_, fixes| *fixes > 0);
        assert_eq!(counted, expected, "the stored day totals");
    }

    /// No follower is told of fixes that a repair gives up.
    pub(super) fn trim_the_copy_to_the_store(
        &mut self,
        is_in_doubt: impl Fn(&str, &Point) -> bool,
    ) {
        let stored = read_all(&self.node().services.store.snapshot()).unwrap();
        for (device, fixes) in &mut self.model.copy {
            fixes.retain(|fix| {
                !is_in_doubt(device, fix) || stored.get(device).is_some_and(|own| own.contains(fix))
            });
        }
    }
}
