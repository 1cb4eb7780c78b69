//! Whether all that devices have sent for some range of time can be queried.
//!
//! Ask before taking the snapshot that the answer is read from.

use std::sync::atomic::Ordering;

use super::Queries;
use crate::fix::{LaneId, TimeRange};
use crate::fleet::{Device, Fleet, Moment};
use crate::queue::LaneState;
use crate::store::Selection;

pub(super) struct Arrivals<'a> {
    /// For each lane, the count before which no fix of the range is still waiting.
    settled: [u64; 2],
    tails: [u64; 2],
    /// Fixes are lost, or were in the lanes at start-up, and nobody knows whose they are.
    pub anyone_may_lack_fixes: bool,
    moment: Moment,
    fleet: &'a Fleet,
}

impl Queries {
    pub(super) fn arrivals(&self, range: TimeRange) -> Arrivals<'_> {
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
        are_in && arrivals.are_in_for_departed(|id| selection.has_device(id))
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
        !self.anyone_may_lack_fixes && tails.is_some_and(|tails| self.are_in_before(tails))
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
        registered.unwrap_or_else(|| self.are_in_for_departed(|departed| departed == id))
    }

    /// For each lane in which fixes of the range may be waiting, its tail.
    pub(super) fn unsettled_tails(&self) -> [Option<u64>; 2] {
        LaneId::BOTH.map(|lane| (self.settled[lane] < self.tails[lane]).then_some(self.tails[lane]))
    }
}
