//! What a depot calls things: vehicles, sensors, drivers, zones, rules, and the devices that it has removed.
//!
//! All of it is applied when reading, so it reaches back into history and changes no stored fix.

mod drivers;
mod former_devices;
mod mirror;
mod owners;
mod rules;
mod sensors;
mod standard_sensors;
mod vehicle;
mod vehicles;
mod zones;

use crate::db::{self, Db, Edition, Write};
use drivers::Drivers;
pub(crate) use drivers::{Driver, DriverView};
use former_devices::FormerDevices;
pub(crate) use mirror::{Original, with_depot};
pub(crate) use owners::{Claim, Owner, Owners};
use rules::EventRules;
use sensors::Sensors;
pub(crate) use sensors::{Sensor, SensorReader, SensorView};
pub(crate) use standard_sensors::is_fmb640;
pub(crate) use vehicle::{Retirement, Stint, VEHICLE_COLUMNS, Vehicle, VehicleChange, VehicleView};
pub(crate) use vehicles::Vehicles;
pub(crate) use zones::Zone;
use zones::Zones;

/// Says why an edit is refused.
pub(crate) type Checked<T = ()> = Result<T, String>;

#[derive(Clone)]
pub(crate) struct Catalogue {
    /// Rises with each edit.
    pub edition: u64,
    pub vehicles: Vehicles,
    pub sensors: Sensors,
    pub drivers: Drivers,
    pub zones: Zones,
    pub rules: EventRules,
    pub former_devices: FormerDevices,
    pub owners: Owners,
}

impl Catalogue {
    pub(super) fn open(db: &Db) -> db::Result<Self> {
        Ok(Self {
            edition: 0,
            vehicles: Vehicles::open(db)?,
            sensors: Sensors::open(db)?,
            drivers: Drivers::open(db)?,
            zones: Zones::open(db)?,
            rules: EventRules::open(db)?,
            former_devices: FormerDevices::open(db)?,
            owners: Owners::open(db)?,
        })
    }

    /// Whether both have the same rules, zones and sensors.
    pub(crate) fn finds_the_same_events_as(&self, other: &Self) -> bool {
        self.rules.0.is_shared_with(&other.rules.0)
            && self.zones.by_name.is_shared_with(&other.zones.by_name)
            && self.sensors.0.is_shared_with(&other.sensors.0)
    }
}

impl Edition for Catalogue {
    fn succeed(&mut self, earlier: &Self, write: &mut Write) {
        self.edition = earlier.edition + 1;
        self.vehicles
            .by_name
            .stage(&earlier.vehicles.by_name, write);
        self.sensors.0.stage(&earlier.sensors.0, write);
        self.drivers.0.stage(&earlier.drivers.0, write);
        self.rules.0.stage(&earlier.rules.0, write);
        self.zones.by_name.stage(&earlier.zones.by_name, write);
        self.former_devices
            .0
            .stage(&earlier.former_devices.0, write);
        self.owners
            .by_device
            .stage(&earlier.owners.by_device, write);
        self.owners.claims.stage(&earlier.owners.claims, write);
    }
}

const MAX_LABEL_BYTES: usize = 128;

/// For a name that people type, and so must be able to see all of.
pub(crate) fn check_name(what: &str, name: &str) -> Checked {
    check_label(what, name)?;
    if name.is_empty() || name.trim() != name {
        return Err(format!(
            "{what} cannot be empty, or begin or end with a space: {name:?}"
        ));
    }
    Ok(())
}

pub(super) fn check_label(what: &str, label: &str) -> Checked {
    if label.len() > MAX_LABEL_BYTES || label.chars().any(char::is_control) {
        return Err(format!(
            "{what} has at most {MAX_LABEL_BYTES} bytes and no control character"
        ));
    }
    Ok(())
}
