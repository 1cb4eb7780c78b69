//! What a name in a question stands for: a tracker, or a vehicle with all that it has carried.

use std::sync::Arc;

use super::{Catalogue, Fleet, Profile, RegisterError, Stint};
use crate::fix::{Millis, TimeRange, check_device_id};

#[derive(Clone, Debug)]
pub(crate) enum Subject {
    /// It may have left the register, and still have a history.
    Tracker(Arc<str>),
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
            Self::Vehicle { stints, .. } => stints
                .iter()
                .filter_map(|stint| stint.within(range))
                .collect(),
        }
    }

    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Tracker(id) => id,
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
    pub(crate) fn subject(&self, name: &str) -> Result<Subject, RegisterError> {
        let catalogue = self.catalogue.current();
        let device = self.present_or_former_device(name, &catalogue);
        let Some(vehicle) = catalogue.vehicles.get(name) else {
            return match device {
                Err(RegisterError::Unknown(id)) if check_device_id(&id).is_ok() => {
                    Ok(Subject::Tracker(id.into()))
                }
                device => device.map(Subject::Tracker),
            };
        };
        let mut stints: Vec<_> = vehicle.stints(TimeRange::ALL).collect();
        match (device, stints.first()) {
            (Ok(id), first) if *id == *name || first.is_none() => return Ok(Subject::Tracker(id)),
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
        let name = name.to_owned();
        Ok(Subject::Vehicle { name, stints })
    }

    fn present_or_former_device(
        &self,
        name: &str,
        catalogue: &Catalogue,
    ) -> Result<Arc<str>, RegisterError> {
        let resolved = self.register.resolve(name);
        if !matches!(resolved, Err(RegisterError::Unknown(_))) {
            return resolved;
        }
        let mut former = catalogue.former_devices.known_as(name);
        // One that is back has the name that it has now.
        former.retain(|id| !self.register.is_approved(id));
        match &former[..] {
            [] => resolved,
            [id] => Ok(id.clone()),
            namesakes => Err(RegisterError::Ambiguous(name.to_owned(), namesakes.len())),
        }
    }

    /// A device in the register: by its id, its name, or that of the vehicle which has it now.
    pub(crate) fn tracker(&self, name: &str) -> Result<Arc<str>, RegisterError> {
        let now = Millis::now();
        let mut stints = self.subject(name)?.stints(TimeRange::ALL).into_iter();
        match stints.find(|stint| stint.range.contains(now)) {
            Some(stint) if self.register.knows(&stint.device) => Ok(stint.device),
            Some(stint) if stint.vehicle.is_some() => {
                Err(RegisterError::Unknown(stint.device.to_string()))
            }
            Some(_) => Err(RegisterError::Unknown(name.to_owned())),
            None => Err(RegisterError::NoTracker(name.to_owned())),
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
