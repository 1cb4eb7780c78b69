//! Naming drivers' keys.

use serde::{Deserialize, Serialize};

use super::{Operation, Reporter, Result, Services};
use crate::fleet::{Driver, DriverView};

#[derive(Serialize, Deserialize)]
pub(crate) struct SetDrivers(pub Vec<Driver>);

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct DriversSet {
    pub added: usize,
    pub updated: usize,
}

impl Operation for SetDrivers {
    type Answer = DriversSet;

    fn run(self, services: &Services, _: &mut Reporter<'_>) -> Result<DriversSet> {
        services.edit_catalogue(|catalogue| {
            let mut outcome = DriversSet::default();
            for driver in self.0 {
                match catalogue.drivers.set(driver)? {
                    true => outcome.added += 1,
                    false => outcome.updated += 1,
                }
            }
            Ok(outcome)
        })
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct RemoveDriver {
    pub key: String,
}

impl Operation for RemoveDriver {
    type Answer = DriverView;

    fn run(self, services: &Services, _: &mut Reporter<'_>) -> Result<DriverView> {
        let removed = services.edit_catalogue(|catalogue| catalogue.drivers.remove(&self.key))?;
        Ok(removed.view())
    }
}
