//! What a name in a question stands for: a tracker, or a vehicle with all that it has carried.

use std::sync::Arc;

use super::{Fleet, RegisterError, Stint, Vehicle};
use crate::fix::{Millis, TimeRange, check_device_id};

#[derive(Clone, Debug)]
pub(crate) enum Subject {
    /// It may have left the register, and still have a history.
    Tracker(Arc<str>),
    Vehicle(Arc<Vehicle>),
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
            Self::Vehicle(vehicle) => vehicle.stints(range).collect(),
        }
    }

    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Tracker(id) => id,
            Self::Vehicle(vehicle) => &vehicle.name,
        }
    }
}

impl Fleet {
    /// An id wins over a vehicle's name, and that over a device's once the vehicle has had a tracker.
    pub(crate) fn subject(&self, name: &str) -> Result<Subject, RegisterError> {
        let vehicle = self.catalogue.current().vehicles.get(name).cloned();
        match (self.register.resolve(name), vehicle) {
            (Ok(id), _) if *id == *name => Ok(Subject::Tracker(id)),
            (Ok(id), Some(vehicle)) if !vehicle.has_had_a_tracker() => Ok(Subject::Tracker(id)),
            (_, Some(vehicle)) => Ok(Subject::Vehicle(vehicle)),
            (Err(RegisterError::Unknown(id)), None) if check_device_id(&id).is_ok() => {
                Ok(Subject::Tracker(id.into()))
            }
            (resolved, None) => resolved.map(Subject::Tracker),
        }
    }

    /// A device in the register: by its id, its name, or that of the vehicle which has it now.
    pub(crate) fn tracker(&self, name: &str) -> Result<Arc<str>, RegisterError> {
        let id: Arc<str> = match self.subject(name)? {
            Subject::Tracker(id) => id,
            Subject::Vehicle(vehicle) => {
                let tracker = vehicle.tracker_at(Millis::now());
                tracker
                    .ok_or_else(|| RegisterError::NoTracker(name.to_owned()))?
                    .into()
            }
        };
        match self.register.knows(&id) {
            true => Ok(id),
            false => Err(RegisterError::Unknown(id.to_string())),
        }
    }

    /// That of a removed device is remembered.
    pub(crate) fn model_of(&self, id: &str, time: Millis) -> Option<String> {
        let device = self.register.get(id);
        let current = device.as_ref().map(|device| &device.profile);
        let former_devices = &self.catalogue.current().former_devices;
        former_devices.profile_at(id, time, current).model
    }
}
