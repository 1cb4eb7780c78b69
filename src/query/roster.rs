//! Which trackers a report is about, in which vehicles and under which names.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::arrivals::Arrivals;
use super::{Queries, ReportOrder};
use crate::derive::{ByDevice, View, Views};
use crate::fix::{Millis, TimeRange};
use crate::fleet::{Catalogue, Device, Fleet, Groups, Stint, Subject};
use crate::store::Result;

#[derive(Clone, Debug)]
pub(crate) struct FleetRequest {
    pub first: Date,
    pub last: Date,
    /// What may be seen at all. It is part of a cached answer's key.
    pub reader: Groups,
    pub group: Option<String>,
    /// Only this one.
    pub subject: Option<Subject>,
    /// Of a report. Without it, rows go by id or name.
    pub order: Option<ReportOrder>,
}

impl FleetRequest {
    pub(super) fn range(&self, zone: &TimeZone) -> TimeRange {
        TimeRange::of_dates(self.first, self.last, zone)
    }

    /// Whether it takes in devices that are known only by their fixes.
    pub(super) fn is_for_all(&self) -> bool {
        self.reader.is_all() && self.group.is_none() && self.subject.is_none()
    }
}

pub(super) struct RosterEntry {
    pub stint: Stint,
    /// The unbroken time around the stint for which the reader sees the tracker. Nothing outside it
    /// may bear on an answer.
    pub visible: TimeRange,
    /// The tracker's own.
    pub name: Option<String>,
    pub model: Option<String>,
    /// The vehicle's, or else the tracker's.
    pub group: Option<String>,
    /// Whether it has a row even without a fix.
    pub is_listed: bool,
    pub has_arrived: bool,
}

impl RosterEntry {
    /// A tracker with no assignment is its own vehicle.
    pub(super) fn vehicle_name(&self) -> &str {
        match &self.stint.vehicle {
            Some(vehicle) => &vehicle.name,
            None => self.name.as_deref().unwrap_or(&self.stint.device),
        }
    }

    pub(super) fn vehicle_key(&self) -> VehicleKey<'_> {
        vehicle_key(
            self.vehicle_name(),
            self.stint.vehicle.is_some(),
            &self.stint.device,
        )
    }
}

/// Equal for all that is one vehicle's, and in order of name, with a tracker before a vehicle that has
/// taken its name.
pub(super) type VehicleKey<'a> = (&'a str, bool, Option<&'a str>);

/// Two trackers that are in no vehicle may have one name.
pub(super) fn vehicle_key<'a>(name: &'a str, is_assigned: bool, device: &'a str) -> VehicleKey<'a> {
    (name, is_assigned, (!is_assigned).then_some(device))
}

/// Make it before reading anything, since it says whose fixes have arrived.
pub(super) struct Roster<'a> {
    pub catalogue: Arc<Catalogue>,
    /// Each device's in order of time.
    pub by_device: BTreeMap<Arc<str>, Vec<RosterEntry>>,
    fleet: &'a Fleet,
    arrivals: Arrivals<'a>,
    request: &'a FleetRequest,
    range: TimeRange,
}

impl<'a> Roster<'a> {
    pub(super) fn new(queries: &'a Queries, request: &'a FleetRequest) -> Self {
        let range = request.range(&queries.settings.zone);
        let register = &queries.fleet.register;
        let catalogue = queries.fleet.catalogue.current();
        let mut roster = Self {
            catalogue: catalogue.clone(),
            by_device: BTreeMap::new(),
            fleet: &queries.fleet,
            arrivals: queries.arrivals(queries.settings.rules.sight_of(range)),
            request,
            range,
        };
        let others: Vec<_> = match &request.subject {
            Some(subject) => subject
                .stints(range)
                .into_iter()
                .map(|stint| stint.device)
                .collect(),
            None => {
                register.walk(|device| {
                    if !device.is_held {
                        roster.add(&device.id, Some(device));
                    }
                });
                let known = catalogue
                    .vehicles
                    .trackers()
                    .chain(catalogue.former_devices.ids());
                known
                    .filter(|id| !register.is_approved(id))
                    .cloned()
                    .collect()
            }
        };
        for id in others {
            roster.add(&id, register.get(&id).as_deref());
        }
        roster
    }

    pub(super) fn may_cover(&self, id: &str) -> bool {
        self.request.is_for_all() || self.by_device.contains_key(id)
    }

    /// One date's views of those that it may cover, and perhaps of others. See [`Views::on_date`].
    pub(super) fn views_on<V: View>(
        &self,
        views: &Views,
        date: Date,
        wanted: impl Fn(&str) -> bool,
        may_go_on: impl FnMut() -> bool,
    ) -> Result<ByDevice<V>> {
        if self.request.subject.is_none() {
            return views.on_date::<V>(date, wanted, may_go_on);
        }
        let devices = self.by_device.keys().map(|id| &**id);
        views.of_devices_on_date::<V>(devices, date, wanted, may_go_on)
    }

    /// The device's entry for that time, if the roster has one.
    pub(super) fn entry_at(&self, id: &str, time: Millis) -> Option<&RosterEntry> {
        let mut entries = self.by_device.get(id)?.iter();
        entries.find(|entry| entry.stint.range.contains(time))
    }

    /// For a device that has fixes. One that was removed from the register keeps its history.
    pub(super) fn add_if_unknown(&mut self, id: &str) {
        if self.request.is_for_all() && !self.by_device.contains_key(id) {
            self.add(&id.into(), None);
        }
    }

    /// False if a device that may have no entry has fixes on their way: one that has left the register,
    /// or that a depot has yet to name.
    pub(super) fn have_the_departed_arrived(&self) -> bool {
        let is_for_all = self.request.is_for_all();
        self.arrivals.are_in_for_departed(|_| is_for_all)
            && (!is_for_all || self.arrivals.shortfalls.is_empty())
    }

    fn add(&mut self, id: &Arc<str>, device: Option<&Device>) {
        let approved = device.filter(|device| !device.is_held);
        let current = approved.map(|device| &device.profile);
        let former_devices = &self.catalogue.former_devices;
        let was_registered = approved.is_some()
            || former_devices
                .removal_times(id)
                .any(|time| time >= self.range.to);
        let has_arrived = match device {
            Some(device) => self.arrivals.are_in_for(device),
            None => self.arrivals.are_in_for_id(id),
        };
        let stints = self.stints_of(id);
        let is_its_own_vehicle =
            was_registered && stints.iter().all(|stint| stint.vehicle.is_none());
        let entries = stints.into_iter().map(|stint| {
            let profile = former_devices.profile_at(id, stint.range.to, current);
            let vehicles_group = stint
                .vehicle
                .as_ref()
                .and_then(|vehicle| vehicle.group.clone());
            let visible = self
                .fleet
                .visible_around(id, stint.range.from, &self.request.reader);
            RosterEntry {
                visible: visible.unwrap_or(stint.range),
                name: profile.name,
                model: profile.model,
                group: vehicles_group.or(profile.group),
                is_listed: stint.vehicle.is_some()
                    || (is_its_own_vehicle && stint.range.to == self.range.to),
                has_arrived,
                stint,
            }
        });
        let FleetRequest { group, reader, .. } = self.request;
        let entries: Vec<_> = entries
            .filter(|entry| group.is_none() || entry.group == *group)
            .filter(|entry| reader.include(entry.group.as_deref()))
            .collect();
        if !entries.is_empty() {
            self.by_device.insert(id.clone(), entries);
        }
    }

    fn stints_of(&self, id: &Arc<str>) -> Vec<Stint> {
        let mut stints = match &self.request.subject {
            Some(vehicle @ Subject::Vehicle { .. }) => vehicle.stints(self.range),
            _ => self.catalogue.vehicles.stints_of(id, self.range),
        };
        stints.retain(|stint| stint.device == *id);
        // A device that was removed may have come back under another name.
        for removed in self.catalogue.former_devices.removal_times(id) {
            let sides = [(Millis::MIN, removed), (removed, Millis::MAX)]
                .map(|(from, to)| TimeRange { from, to });
            let divided = |stint: &Stint| match stint.vehicle {
                Some(_) => [Some(stint.clone()), None],
                None => sides.map(|side| stint.within(side)),
            };
            stints = stints.iter().flat_map(divided).flatten().collect();
        }
        let reader = &self.request.reader;
        if reader.is_all() {
            return stints;
        }
        let visible_parts = |stint| self.fleet.visible_parts(&self.catalogue, stint, reader);
        stints.iter().flat_map(visible_parts).collect()
    }
}
