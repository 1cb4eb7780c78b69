//! Which trackers a report is about, in which vehicles and under which names.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::Queries;
use super::arrivals::Arrivals;
use crate::fix::TimeRange;
use crate::fleet::{Catalogue, Device, Stint, Subject};

#[derive(Clone, Debug)]
pub(crate) struct FleetRequest {
    pub first: Date,
    pub last: Date,
    pub group: Option<String>,
    /// Only this one.
    pub subject: Option<Subject>,
}

impl FleetRequest {
    pub(super) fn range(&self, zone: &TimeZone) -> TimeRange {
        TimeRange::of_dates(self.first, self.last, zone)
    }

    /// Whether it takes in devices that are known only by their fixes.
    pub(super) fn is_for_all(&self) -> bool {
        self.group.is_none() && self.subject.is_none()
    }
}

pub(super) struct RosterEntry {
    pub stint: Stint,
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

    /// Equal for the entries of one vehicle. Two trackers may have one name.
    pub(super) fn vehicle_key(&self) -> (&str, Option<&str>) {
        let own_id = self.stint.vehicle.is_none().then_some(&*self.stint.device);
        (self.vehicle_name(), own_id)
    }
}

/// Make it before reading anything, since it says whose fixes have arrived.
pub(super) struct Roster<'a> {
    pub catalogue: Arc<Catalogue>,
    /// Each device's in order of time.
    pub by_device: BTreeMap<Arc<str>, Vec<RosterEntry>>,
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

    /// For a device that has fixes. One that was removed from the register keeps its history.
    pub(super) fn add_if_unknown(&mut self, id: &str) {
        if self.request.is_for_all() && !self.by_device.contains_key(id) {
            self.add(&id.into(), None);
        }
    }

    /// False if a device that has left the register, and so may have no entry, has fixes on their way.
    pub(super) fn have_the_departed_arrived(&self) -> bool {
        self.arrivals
            .are_in_for_departed(|_| self.request.is_for_all())
    }

    fn add(&mut self, id: &Arc<str>, device: Option<&Device>) {
        let approved = device.filter(|device| !device.is_held);
        let current = approved.map(|device| &device.profile);
        let former_devices = &self.catalogue.former_devices;
        let was_registered =
            approved.is_some() || former_devices.was_removed_since(id, self.range.to);
        let profile = former_devices.profile_at(id, self.range.to, current);
        let has_arrived = match device {
            Some(device) => self.arrivals.are_in_for(device),
            None => self.arrivals.are_in_for_id(id),
        };
        let stints = self.catalogue.vehicles.stints_of(id, self.range);
        let is_never_assigned = stints.iter().all(|stint| stint.vehicle.is_none());
        let entries = stints.into_iter().map(|stint| {
            let vehicles_group = stint
                .vehicle
                .as_ref()
                .and_then(|vehicle| vehicle.group.clone());
            RosterEntry {
                name: profile.name.clone(),
                model: profile.model.clone(),
                group: vehicles_group.or_else(|| profile.group.clone()),
                is_listed: stint.vehicle.is_some() || (is_never_assigned && was_registered),
                has_arrived,
                stint,
            }
        });
        let entries: Vec<_> = entries.filter(|entry| self.is_asked_for(entry)).collect();
        if !entries.is_empty() {
            self.by_device.insert(id.clone(), entries);
        }
    }

    fn is_asked_for(&self, entry: &RosterEntry) -> bool {
        let is_subject = match &self.request.subject {
            Some(Subject::Vehicle(vehicle)) => entry.vehicle_key() == (&*vehicle.name, None),
            Some(Subject::Tracker(_)) | None => true,
        };
        is_subject && (self.request.group.is_none() || entry.group == self.request.group)
    }
}
