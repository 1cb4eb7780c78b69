//! What a depot calls things: vehicles, sensors, drivers, zones, rules, and the devices that it has removed.
//!
//! All of it is applied when reading, so it reaches back into history and changes no stored fix.
//! A reader takes one edition and keeps it. An edit works on a copy, which becomes the current
//! edition only once it is on disk, so one that fails changes nothing.

mod drivers;
mod former_devices;
mod rules;
mod sensors;
mod standard_sensors;
mod table;
mod vehicle;
mod vehicles;
mod zones;

use std::sync::Arc;

use parking_lot::{Mutex, RwLock};

use crate::db::{self, Db, Write};
use drivers::Drivers;
pub(crate) use drivers::{Driver, DriverView};
use former_devices::FormerDevices;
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
}

impl Catalogue {
    /// Whether both have the same rules, zones and sensors.
    pub(crate) fn finds_the_same_events_as(&self, other: &Self) -> bool {
        self.rules.0.is_shared_with(&other.rules.0)
            && self.zones.by_name.is_shared_with(&other.zones.by_name)
            && self.sensors.0.is_shared_with(&other.sensors.0)
    }
}

pub(crate) struct SavedCatalogue {
    current: RwLock<Arc<Catalogue>>,
    editing: Mutex<()>,
}

impl SavedCatalogue {
    pub(super) fn open(db: &Db) -> db::Result<Self> {
        let catalogue = Catalogue {
            edition: 0,
            vehicles: Vehicles::open(db)?,
            sensors: Sensors::open(db)?,
            drivers: Drivers::open(db)?,
            zones: Zones::open(db)?,
            rules: EventRules::open(db)?,
            former_devices: FormerDevices::open(db)?,
        };
        Ok(Self {
            current: Arc::new(catalogue).into(),
            editing: Mutex::default(),
        })
    }

    pub(crate) fn current(&self) -> Arc<Catalogue> {
        self.current.read().clone()
    }

    pub(crate) fn edit<T, E: From<db::Error>>(
        &self,
        db: &Db,
        edit: impl FnOnce(&mut Catalogue) -> Result<T, E>,
    ) -> Result<T, E> {
        let _editing = self.editing.lock();
        let before = self.current();
        let mut after = Catalogue::clone(&before);
        let outcome = edit(&mut after)?;
        let mut write = Write::default();
        after
            .vehicles
            .by_name
            .stage(&before.vehicles.by_name, &mut write);
        after.sensors.0.stage(&before.sensors.0, &mut write);
        after.drivers.0.stage(&before.drivers.0, &mut write);
        after.rules.0.stage(&before.rules.0, &mut write);
        after.zones.by_name.stage(&before.zones.by_name, &mut write);
        after
            .former_devices
            .0
            .stage(&before.former_devices.0, &mut write);
        if !write.is_empty() {
            db.commit(write)?;
            after.edition += 1;
            *self.current.write() = Arc::new(after);
        }
        Ok(outcome)
    }
}

const MAX_LABEL_BYTES: usize = 128;

/// For a name that people type, and so must be able to see all of.
fn check_name(what: &str, name: &str) -> Checked {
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
