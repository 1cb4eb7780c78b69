//! Whether all that devices have sent for some range of time can be queried.
//!
//! Ask before taking the snapshot that the answer is read from.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::Queries;
use crate::fix::{LaneId, Millis, TimeRange};
use crate::fleet::{Catalogue, Device, Fleet, Moment, Shortfall};
use crate::queue::LaneState;
use crate::store::Selection;

pub(super) struct Arrivals<'a> {
    /// For each lane, the count before which no fix of the range is still waiting.
    settled: [u64; 2],
    tails: [u64; 2],
    /// Fixes are lost, or were in the lanes at start-up, and nobody knows whose they are.
    pub anyone_may_lack_fixes: bool,
    /// By the depots that forward to this server.
    pub shortfalls: BTreeMap<String, Shortfall>,
    catalogue: Arc<Catalogue>,
    moment: Moment,
    fleet: &'a Fleet,
}

impl Queries {
    pub(super) fn arrivals(&self, range: TimeRange) -> Arrivals<'_> {
        // Before the lanes, into which a depot's fixes go before it is noted as current.
        let shortfalls = self.fleet.depots.shortfalls_in(range);
        let lanes = LaneId::BOTH.map(|lane| self.queue.lanes[lane].state());
        let settled = |lane: LaneState| {
            if lane.earliest_unwritten < range.to {
                lane.written
            } else {
                lane.tail
            }
        };
        let is_recovering = lanes.iter().any(|lane| lane.written < lane.recovered);
        let has_lost_fixes = self.has_lost_data.load(Ordering::SeqCst)
            || self.queue.lanes.iter().any(|lane| lane.lost_fixes() > 0);
        Arrivals {
            settled: lanes.map(|lane| settled(lane).fixes),
            tails: lanes.map(|lane| lane.tail.fixes),
            anyone_may_lack_fixes: is_recovering || has_lost_fixes,
            shortfalls,
            catalogue: self.fleet.catalogue.current(),
            moment: self.fleet.moment(),
            fleet: &self.fleet,
        }
    }

    pub(crate) fn has_arrived(&self, device: &str, range: TimeRange) -> bool {
        self.arrivals(range).are_in_for_id(device)
    }

    /// Devices that are held do not count, since nobody has said yet that they belong.
    pub(crate) fn have_all_arrived(&self, selection: &Selection) -> bool {
        let arrivals = self.arrivals(selection.time);
        let mut are_in = true;
        self.fleet.register.walk(|device| {
            are_in &=
                device.is_held || !selection.has_device(&device.id) || arrivals.are_in_for(device);
        });
        are_in
            && arrivals.shortfalls.is_empty()
            && arrivals.are_in_for_departed(|id| selection.has_device(id))
    }

    /// The devices whose past is still on its way. None if those are over `most`, or may be any.
    pub(crate) fn awaited_devices(&self, most: usize) -> Option<BTreeSet<String>> {
        let arrivals = self.arrivals(TimeRange {
            from: Millis::MIN,
            to: Millis::now() - self.fleet.settings.live_window,
        });
        let mut awaited = BTreeSet::new();
        self.fleet.register.walk(|device| {
            if awaited.len() <= most && !device.is_held && !arrivals.are_in_for(device) {
                awaited.insert(device.id.to_string());
            }
        });
        (awaited.len() <= most && arrivals.are_in_for_departed(|_| true)).then_some(awaited)
    }
}

impl Arrivals<'_> {
    fn are_in_before(&self, tails: [u64; 2]) -> bool {
        LaneId::BOTH
            .into_iter()
            .all(|lane| tails[lane] <= self.settled[lane])
    }

    pub(super) fn are_in_for(&self, device: &Device) -> bool {
        let tails = device.final_lane_tails(&self.moment);
        !self.anyone_may_lack_fixes
            && tails.is_some_and(|tails| self.are_in_before(tails))
            && !self.is_awaited_from_a_depot(&device.id)
    }

    fn is_awaited_from_a_depot(&self, id: &str) -> bool {
        let owners = &self.catalogue.owners;
        let falls_short = || {
            let shortfall = owners.of(id).and_then(|of| self.shortfalls.get(&of.depot));
            shortfall.is_some_and(|shortfall| shortfall.includes(id))
        };
        let is_contested = || owners.claims_on(id).any(|claim| !claim.is_dismissed);
        (!self.shortfalls.is_empty() && falls_short())
            || (!owners.claims.is_empty() && is_contested())
    }

    pub(super) fn are_in_for_departed(&self, filter: impl Fn(&str) -> bool) -> bool {
        let departed = self.fleet.register.departed_tails(filter);
        !self.anyone_may_lack_fixes && departed.into_iter().all(|tails| self.are_in_before(tails))
    }

    pub(super) fn are_in_for_id(&self, id: &str) -> bool {
        let registered = self
            .fleet
            .register
            .get(id)
            .map(|device| self.are_in_for(&device));
        registered.unwrap_or_else(|| {
            self.are_in_for_departed(|departed| departed == id) && !self.is_awaited_from_a_depot(id)
        })
    }

    /// For each lane in which fixes of the range may be waiting, its tail.
    pub(super) fn unsettled_tails(&self) -> [Option<u64>; 2] {
        LaneId::BOTH.map(|lane| (self.settled[lane] < self.tails[lane]).then_some(self.tails[lane]))
    }
}
