//! What a user may expect, as plain sets. An operation that fails may have done any part of its work,
//! so each set has two bounds, which meet again once the node has settled.

use std::collections::{BTreeMap, BTreeSet};

use super::following::StoreCopy;
use super::vehicles::Assignments;
use super::zones::Radii;
use crate::fix::{Millis, Point, TimeRange};

pub(super) type Fixes = BTreeSet<Point>;

#[derive(Clone, Default)]
pub(super) struct Bounds {
    /// Acknowledged, and nobody has asked to remove them.
    pub surely: Fixes,
    /// Sent, and not known to be removed.
    pub possibly: Fixes,
}

impl Bounds {
    pub(super) fn add(&mut self, fixes: &[Point], succeeded: bool) {
        self.possibly.extend(fixes);
        self.surely.extend(fixes.iter().filter(|_| succeeded));
    }

    pub(super) fn remove(&mut self, which: impl Fn(&Point) -> bool, succeeded: bool) {
        self.surely.retain(|fix| !which(fix));
        self.possibly.retain(|fix| !(succeeded && which(fix)));
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Standing {
    #[default]
    Unknown,
    Held,
    Approved,
}

#[derive(Clone, Default)]
pub(super) struct Device {
    pub standing: Standing,
    /// The last change of standing was not acknowledged, so a crash may undo it.
    pub standing_in_doubt: bool,
    /// By `devices remove`, after it had been approved.
    pub was_removed: bool,
    /// In a lane, in the store, or refused as dead letters.
    pub stored: Bounds,
    pub held: Bounds,
    /// All that it has sent and that is not erased. Pruning leaves its marker and its letters alone.
    pub sent: Fixes,
    /// Its marker is no older than this.
    pub marker_from: Option<Millis>,
    /// When it last sent what could be part of a backlog.
    pub last_upload: Option<Millis>,
}

impl Device {
    pub(super) fn awaits_release(&self) -> bool {
        self.standing == Standing::Approved && !self.held.possibly.is_empty()
    }

    pub(super) fn release(&mut self) {
        if self.standing == Standing::Approved {
            self.stored.surely.append(&mut self.held.surely);
            self.stored.possibly.append(&mut self.held.possibly);
        }
    }

    pub(super) fn erase(&mut self, range: TimeRange, succeeded: bool) {
        let is_erased = |fix: &Point| range.contains(fix.time);
        self.stored.remove(is_erased, succeeded);
        self.held.remove(is_erased, succeeded);
        self.sent.retain(|fix| !(succeeded && is_erased(fix)));
        self.marker_from = None;
    }

    /// Fixes that are held are not pruned, but those of an approved device may be held no longer.
    pub(super) fn prune(&mut self, before: Millis, succeeded: bool) {
        let is_old = |fix: &Point| fix.time < before && fix.on_earth();
        self.stored.remove(is_old, succeeded);
        if self.standing == Standing::Approved {
            self.held.remove(is_old, false);
        }
    }

    pub(super) fn leave_the_register(&mut self) {
        if self.standing == Standing::Approved {
            self.stored.possibly.append(&mut self.held.possibly);
            self.was_removed = true;
        }
        self.held = Bounds::default();
        self.standing = Standing::Unknown;
        self.marker_from = None;
    }

    /// What a reader may be given.
    pub(super) fn may_show(&self, fix: &Point) -> bool {
        self.stored.possibly.contains(fix)
            || (self.standing == Standing::Approved && self.held.possibly.contains(fix))
    }
}

#[derive(Clone, Default)]
pub(super) struct Model {
    pub devices: BTreeMap<&'static str, Device>,
    pub assignments: Assignments,
    pub zones: Radii,
    /// What a follower of the change feed has made of it.
    pub copy: StoreCopy,
    /// The number of the last tombstone of old days that has been accounted for.
    pub last_pruning: u64,
    /// How far ahead a wrong clock has been that the node had no way to see through.
    pub excused_error_ms: i64,
    /// Its database is new, so it knows the time only from its own clock.
    pub has_lost_its_database: bool,
}

impl Model {
    pub(super) fn device(&mut self, id: &'static str) -> &mut Device {
        self.devices.entry(id).or_default()
    }

    pub(super) fn prune(&mut self, before: Millis, succeeded: bool) {
        self.devices
            .values_mut()
            .for_each(|device| device.prune(before, succeeded));
    }
}
