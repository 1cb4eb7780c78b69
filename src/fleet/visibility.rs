//! What a reader who is held to groups may see.
//!
//! At each instant a tracker is in its vehicle's group, or else in its own. A reader sees it for
//! exactly the times at which that group is one of theirs.

use std::sync::Arc;

use super::{
    Catalogue, Checked, Device, Fleet, Groups, Profile, Stint, Vehicle, VehicleView, Zone,
};
use crate::fix::{Millis, TimeRange};
use crate::report::events::EventRule;

impl Catalogue {
    /// `current` is the tracker's profile, if it is in the register.
    fn group_at<'a>(
        &'a self,
        id: &str,
        current: Option<&'a Profile>,
        time: Millis,
    ) -> Option<&'a str> {
        let vehicle = self.vehicles.carrying(id, time);
        let of_vehicle = vehicle.and_then(|vehicle| vehicle.group.as_deref());
        of_vehicle.or_else(|| self.former_devices.group_at(id, time, current))
    }

    pub(crate) fn group_of<'a>(&'a self, device: &'a Device, time: Millis) -> Option<&'a str> {
        self.group_at(&device.id, Some(&device.profile), time)
    }

    pub(crate) fn shows_device(&self, device: &Device, time: Millis, reader: &Groups) -> bool {
        reader.is_all() || reader.include(self.group_of(device, time))
    }

    /// One that the reader may not see is unknown.
    pub(crate) fn named_zone(&self, name: &str, reader: &Groups) -> Checked<&Arc<Zone>> {
        let zone = self.zones.get(name);
        let visible = zone.filter(|zone| reader.include_or_share(zone.group.as_deref()));
        visible.ok_or_else(|| Zone::unknown(name))
    }

    /// One that the reader may not see is unknown.
    pub(crate) fn named_rule(&self, name: &str, reader: &Groups) -> Checked<&Arc<EventRule>> {
        let rule = self.rules.get(name);
        let visible = rule.filter(|rule| self.shows_rule(rule, reader));
        visible.ok_or_else(|| EventRule::unknown(name))
    }

    pub(crate) fn shows_rule(&self, rule: &EventRule, reader: &Groups) -> bool {
        reader.include_or_share(rule.group.as_deref()) && self.shows_zone(&rule.zone, reader)
    }

    /// True for no zone.
    pub(crate) fn shows_zone(&self, name: &Option<String>, reader: &Groups) -> bool {
        let is_visible = |name: &String| self.named_zone(name, reader).is_ok();
        reader.is_all() || name.as_ref().is_none_or(is_visible)
    }
}

impl Fleet {
    /// Changes with each edit that could change who sees what.
    pub(crate) fn edition(&self) -> (u64, u64) {
        let of_register = self.register.edition_up_to(Millis::MIN);
        (self.catalogue.current().edition, of_register)
    }

    /// For the key of a cached answer, so that it serves no other groups and outlives no edit of them.
    pub(crate) fn visibility_key(&self, reader: &Groups) -> String {
        match reader.is_all() {
            true => String::new(),
            false => format!("{reader:?} {:?}", self.edition()),
        }
    }

    /// In order, and apart.
    pub(crate) fn visible_times(
        &self,
        catalogue: &Catalogue,
        id: &str,
        reader: &Groups,
    ) -> Vec<TimeRange> {
        if reader.is_all() {
            return vec![TimeRange::ALL];
        }
        let device = self.register.get(id);
        let current = device.as_ref().map(|device| &device.profile);
        let stints = catalogue.vehicles.stints_of(&id.into(), TimeRange::ALL);
        let mut changes: Vec<_> = stints.iter().map(|stint| stint.range.from).collect();
        changes.extend(catalogue.former_devices.removal_times(id));
        changes.push(Millis::MAX);
        changes.sort();
        changes.dedup();

        let mut visible: Vec<TimeRange> = Vec::new();
        for (&from, &to) in changes.iter().zip(&changes[1..]) {
            if !reader.include(catalogue.group_at(id, current, to.plus(-1))) {
                continue;
            }
            match visible.last_mut().filter(|last| last.to == from) {
                Some(last) => last.to = to,
                None => visible.push(TimeRange { from, to }),
            }
        }
        visible
    }

    /// The unbroken time around `time` for which the reader sees the tracker.
    pub(crate) fn visible_around(
        &self,
        id: &str,
        time: Millis,
        reader: &Groups,
    ) -> Option<TimeRange> {
        if reader.is_all() {
            return Some(TimeRange::ALL);
        }
        let times = self.visible_times(&self.catalogue.current(), id, reader);
        times.into_iter().find(|times| times.contains(time))
    }

    pub(crate) fn visible_parts(
        &self,
        catalogue: &Catalogue,
        stint: &Stint,
        reader: &Groups,
    ) -> Vec<Stint> {
        let times = self.visible_times(catalogue, &stint.device, reader);
        times
            .into_iter()
            .filter_map(|times| stint.within(times))
            .collect()
    }

    /// A vehicle that is in no group is seen through its trackers' groups, with those trackers alone.
    pub(crate) fn vehicle_seen_by(
        &self,
        catalogue: &Catalogue,
        vehicle: &Arc<Vehicle>,
        reader: &Groups,
    ) -> Option<VehicleView> {
        let now = Millis::now();
        if reader.include(vehicle.group.as_deref()) {
            return Some(vehicle.view(now));
        }
        if vehicle.group.is_some() {
            return None;
        }
        let stints = vehicle.stints(TimeRange::ALL);
        let visible: Vec<_> = stints
            .flat_map(|stint| self.visible_parts(catalogue, &stint, reader))
            .collect();
        (!visible.is_empty()).then(|| vehicle.with_only(&visible).view(now))
    }
}
