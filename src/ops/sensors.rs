//! Changing how attributes are read.

use serde::{Deserialize, Serialize};

use super::{Operation, Reporter, Result, Services};
use crate::fleet::{Sensor, SensorView};

#[derive(Serialize, Deserialize)]
pub(crate) struct SetSensor(pub Sensor);

impl Operation for SetSensor {
    type Answer = SensorView;

    fn run(self, services: &Services, _: &mut Reporter<'_>) -> Result<SensorView> {
        services.edit_catalogue(|catalogue| {
            catalogue
                .rules
                .note_change_of_sensor(&self.0.name, services.lane_tails())?;
            catalogue.sensors.set(self.0.clone())
        })?;
        Ok(self.0.view())
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct RemoveSensor {
    pub name: String,
    pub model: Option<String>,
}

impl Operation for RemoveSensor {
    type Answer = SensorView;

    fn run(self, services: &Services, _: &mut Reporter<'_>) -> Result<SensorView> {
        let model = self.model.as_deref();
        let removed = services.edit_catalogue(|catalogue| {
            catalogue
                .rules
                .note_change_of_sensor(&self.name, services.lane_tails())?;
            catalogue.sensors.remove(&self.name, model)
        })?;
        Ok(removed.view())
    }
}
