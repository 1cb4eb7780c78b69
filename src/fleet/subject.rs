//! What a name in a question stands for: a tracker, or a vehicle with all that it has carried.

use std::sync::Arc;

use super::{Catalogue, Fleet, Groups, Profile, RegisterError, Stint};
use crate::fix::{Millis, TimeRange, check_device_id};

#[derive(Clone, Debug)]
pub(crate) enum Subject {
    /// It may have left the register, and still have a history.
    Tracker(Arc<str>),
    /// A tracker, for only the times that the reader may see.
    PartOfTracker {
        id: Arc<str>,
        /// In order.
        stints: Vec<Stint>,
    },
    Vehicle {
        name: String,
        /// Of all time, in order.
        stints: Vec<Stint>,
    },
}

impl Subject {
    /// In order, and cut to `range`.
    pub(crate) fn stints(&self, range: TimeRange) -> Vec<Stint> {
        match self {
            Self::Tracker(id) => vec![Stint {
                device: id.clone(),
                range,
                vehicle: None,
            }],
            Self::PartOfTracker { stints, .. } | Self::Vehicle { stints, .. } => stints
                .iter()
                .filter_map(|stint| stint.within(range))
                .collect(),
        }
    }

    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Tracker(id) | Self::PartOfTracker { id, .. } => id,
            Self::Vehicle { name, .. } => name,
        }
    }
}

/// What a tracker was known as at some time.
pub(crate) struct Identity {
    /// A tracker with no assignment is its own vehicle.
    pub vehicle: String,
    /// The vehicle's, or else the tracker's.
    pub group: Option<String>,
}

impl Fleet {
    /// An id wins over any name. A device with a vehicle's name was that vehicle until its first assignment.
    ///
    /// What the reader may not see plays no part, so it neither hides a namesake nor makes one ambiguous.
    pub(crate) fn subject(&self, name: &str, reader: &Groups) -> Result<Subject, RegisterError> {
        let catalogue = self.catalogue.current();
        let visible_parts = |stints: Vec<Stint>| {
            let parts = |stint| self.visible_parts(&catalogue, stint, reader);
            stints.iter().flat_map(parts).collect()
        };
        let as_tracker = |id: Arc<str>| {
            let whole = Subject::Tracker(id.clone());
            if reader.is_all() {
                return whole;
            }
            let stints = visible_parts(whole.stints(TimeRange::ALL));
            Subject::PartOfTracker { id, stints }
        };
        let device = self.present_or_former_device(name, &catalogue, reader);
        let is_visible = |vehicle: &_| self.vehicle_seen_by(&catalogue, vehicle, reader).is_some();
        let vehicle = catalogue.vehicles.get(name);
        let Some(vehicle) = vehicle.filter(|vehicle| is_visible(vehicle)) else {
            return match device {
                // It may be known by its fixes alone.
                Err(RegisterError::Unknown(id))
                    if check_device_id(&id).is_ok() && self.ever_shows(&catalogue, &id, reader) =>
                {
                    Ok(as_tracker(id.into()))
                }
                device => device.map(as_tracker),
            };
        };
        let mut stints: Vec<_> = vehicle.stints(TimeRange::ALL).collect();
        match (device, stints.first()) {
            (Ok(id), first) if *id == *name || first.is_none() => return Ok(as_tracker(id)),
            (Ok(namesake), Some(first)) => {
                let before = TimeRange {
                    from: Millis::MIN,
                    to: first.range.from,
                };
                let earlier = catalogue.vehicles.stints_of(&namesake, before).into_iter();
                stints.splice(..0, earlier.filter(|stint| stint.vehicle.is_none()));
            }
            _ => {}
        }
        Ok(Subject::Vehicle {
            name: name.to_owned(),
            stints: visible_parts(stints),
        })
    }

    fn ever_shows(&self, catalogue: &Catalogue, id: &str, reader: &Groups) -> bool {
        reader.is_all() || !self.visible_times(catalogue, id, reader).is_empty()
    }

    fn present_or_former_device(
        &self,
        name: &str,
        catalogue: &Catalogue,
        reader: &Groups,
    ) -> Result<Arc<str>, RegisterError> {
        let is_visible = |id: &str| self.ever_shows(catalogue, id, reader);
        if let Some(device) = self.register.get(name).filter(|_| is_visible(name)) {
            return Ok(device.id.clone());
        }
        let mut namesakes = self.register.named(name);
        namesakes.retain(|id| is_visible(id));
        if namesakes.is_empty() {
            namesakes = catalogue.former_devices.known_as(name);
            // One that is back has the name that it has now.
            namesakes.retain(|id| !self.register.is_approved(id) && is_visible(id));
        }
        match &namesakes[..] {
            [] => Err(RegisterError::Unknown(name.to_owned())),
            [id] => Ok(id.clone()),
            several => Err(RegisterError::Ambiguous(name.to_owned(), several.len())),
        }
    }

    /// A device in the register: by its id, its name, or that of the vehicle which has it now.
    pub(crate) fn tracker(&self, name: &str, reader: &Groups) -> Result<Arc<str>, RegisterError> {
        let now = Millis::now();
        let subject = self.subject(name, reader)?;
        let mut stints = subject.stints(TimeRange::ALL).into_iter();
        match stints.find(|stint| stint.range.contains(now)) {
            Some(stint) if self.register.knows(&stint.device) => Ok(stint.device),
            Some(stint) if stint.vehicle.is_some() => {
                Err(RegisterError::Unknown(stint.device.to_string()))
            }
            None if matches!(subject, Subject::Vehicle { .. }) => {
                Err(RegisterError::NoTracker(name.to_owned()))
            }
            _ => Err(RegisterError::Unknown(name.to_owned())),
        }
    }

    pub(crate) fn model_of(&self, id: &str, time: Millis) -> Option<String> {
        self.profile_at(id, time).model
    }

    pub(crate) fn identity_of(&self, id: &str, time: Millis) -> Identity {
        let profile = self.profile_at(id, time);
        match self.catalogue.current().vehicles.carrying(id, time) {
            Some(vehicle) => Identity {
                vehicle: vehicle.name.clone(),
                group: vehicle.group.clone().or(profile.group),
            },
            None => Identity {
                vehicle: profile.name.unwrap_or_else(|| id.to_owned()),
                group: profile.group,
            },
        }
    }

    /// That of a removed device is remembered.
    fn profile_at(&self, id: &str, time: Millis) -> Profile {
        let device = self.register.get(id);
        let current = device.as_ref().map(|device| &device.profile);
        let former_devices = &self.catalogue.current().former_devices;
        former_devices.profile_at(id, time, current)
    }
}
