//! Turns the numbers that trackers send into values that people can read.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Catalogue, Checked, check_label, check_name, standard_sensors};
use crate::db::{self, Db, Record, Table};
use crate::fix::{Fix, Key, Readings, Value};
use crate::format::json;

/// Its place among a fix's sensors is taken.
const DRIVER: &str = "driver";
const LARGEST_FACTOR: f64 = 1e12;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sensor {
    pub name: String,
    /// An attribute.
    pub from: String,
    /// A negative value comes as its two's complement.
    pub signed: bool,
    /// The width of that. With none, 16 or 32, whichever holds the value.
    pub bits: Option<u8>,
    pub scale: f64,
    /// Added after scaling.
    pub offset: f64,
    pub unit: Option<String>,
    /// It applies only to devices of this model.
    pub model: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct SensorView {
    pub name: String,
    from: String,
    signed: bool,
    bits: Option<u8>,
    scale: f64,
    offset: f64,
    unit: Option<String>,
    model: Option<String>,
}

impl From<SensorView> for Sensor {
    fn from(view: SensorView) -> Self {
        Self {
            name: view.name,
            from: view.from,
            signed: view.signed,
            bits: view.bits,
            scale: view.scale,
            offset: view.offset,
            unit: view.unit,
            model: view.model,
        }
    }
}

impl Record for Sensor {
    const PREFIX: &str = "sensor/";
    const PLURAL: &str = "sensors";
    const LIMIT: usize = 256;
}

impl Sensor {
    pub(crate) fn view(&self) -> SensorView {
        SensorView {
            name: self.name.clone(),
            from: self.from.clone(),
            signed: self.signed,
            bits: self.bits,
            scale: self.scale,
            offset: self.offset,
            unit: self.unit.clone(),
            model: self.model.clone(),
        }
    }

    fn convert(&self, raw: f64) -> Option<f64> {
        let bits = self.bits.unwrap_or(if raw < 65_536.0 { 16 } else { 32 });
        let span = 2f64.powi(bits.into());
        let is_negative = self.signed && (span / 2.0..span).contains(&raw);
        let number = if is_negative { raw - span } else { raw };
        // Six places hide the error of multiplying by a tenth.
        let value = ((number * self.scale + self.offset) * 1e6).round() / 1e6;
        (value.is_finite() && !standard_sensors::is_error_code(&self.from, raw)).then_some(value)
    }

    fn check(&self) -> Checked {
        check_name("a sensor's name", &self.name)?;
        check_name("an attribute's name", &self.from)?;
        check_label("a unit", self.unit.as_deref().unwrap_or_default())?;
        if let Some(model) = &self.model {
            check_name("a model", model)?;
        }
        if self.bits.is_some_and(|bits| !(2..=32).contains(&bits)) {
            return Err("a signed value has from 2 to 32 bits".to_owned());
        }
        if self.name == DRIVER {
            return Err("the sensor \"driver\" is the name of the driver's key".to_owned());
        }
        let is_in_range = |factor: f64| factor.abs() <= LARGEST_FACTOR;
        if self.scale == 0.0 || !is_in_range(self.scale) || !is_in_range(self.offset) {
            return Err(format!(
                "a scale and an offset are within ±{LARGEST_FACTOR:e}, and a scale is not 0"
            ));
        }
        Ok(())
    }
}

fn key_of(name: &str, model: Option<&str>) -> String {
    format!("{name}\0{}", model.unwrap_or_default().to_lowercase())
}

#[derive(Clone)]
pub(crate) struct Sensors(pub(super) Table<Sensor>);

impl Sensors {
    pub(super) fn open(db: &Db) -> db::Result<Self> {
        Table::open(db).map(Self)
    }

    /// Those that the depot has set.
    pub(crate) fn own(&self) -> impl Iterator<Item = &Arc<Sensor>> {
        self.0.values()
    }

    /// Those for any model, and then those for one family alone.
    pub(crate) fn all_standard(&self) -> impl Iterator<Item = Sensor> {
        let of_family = self.standard(Some(standard_sensors::FMB640));
        self.standard(None)
            .chain(of_family.filter(|sensor| sensor.model.is_some()))
    }

    /// Those that need no setting up, and whose names the depot has not taken.
    fn standard(&self, model: Option<&str>) -> impl Iterator<Item = Sensor> {
        standard_sensors::of(model).filter(move |sensor| self.find(&sensor.name, model).is_none())
    }

    /// The one that was set for exactly that model, or for none.
    pub(crate) fn get(&self, name: &str, model: Option<&str>) -> Option<&Arc<Sensor>> {
        self.0.get(&key_of(name, model))
    }

    /// One for the model wins over one for all.
    fn find(&self, name: &str, model: Option<&str>) -> Option<&Arc<Sensor>> {
        self.get(name, model).or_else(|| self.get(name, None))
    }

    /// Says whether it is new.
    pub(crate) fn set(&mut self, sensor: Sensor) -> Checked<bool> {
        sensor.check()?;
        self.0
            .put(&key_of(&sensor.name, sensor.model.as_deref()), sensor)
    }

    pub(crate) fn remove(&mut self, name: &str, model: Option<&str>) -> Checked<Arc<Sensor>> {
        self.0.remove(&key_of(name, model)).ok_or_else(|| {
            let models = model.map_or("all models".to_owned(), |model| format!("{model:?}"));
            format!(
                "no sensor {name:?} has been set for {models}: `trackyard sensors list` shows them"
            )
        })
    }
}

/// Reads the fixes of one model of tracker.
pub(crate) struct SensorReader {
    catalogue: Arc<Catalogue>,
    /// Each with its attribute's code, if that has one.
    sensors: Vec<(Option<u32>, Sensor)>,
    /// How many of them the depot has set. The standard ones follow.
    own: usize,
}

impl SensorReader {
    pub(crate) fn new(catalogue: Arc<Catalogue>, model: Option<&str>) -> Self {
        let all = &catalogue.sensors;
        let applies = |sensor: &&Arc<Sensor>| all.find(&sensor.name, model) == Some(*sensor);
        let own = all
            .own()
            .filter(applies)
            .map(|sensor| Sensor::clone(sensor));
        let with_code = |sensor: Sensor| (Key::named(&sensor.from).code(), sensor);
        let mut sensors: Vec<_> = own.map(with_code).collect();
        let own = sensors.len();
        sensors.extend(all.standard(model).map(with_code));
        Self {
            catalogue,
            sensors,
            own,
        }
    }

    /// Those that read this attribute of the fix.
    fn reading(&self, key: Key<'_>, fix: Fix<'_>) -> impl Iterator<Item = &Sensor> {
        let reads_it = move |(_, (code, sensor)): &(usize, &(Option<u32>, Sensor))| match key {
            Key::Coded(found) => *code == Some(found),
            Key::Text(name) => sensor.from == name,
        };
        // The standard ones go by Teltonika's numbers.
        let fits_the_maker = move |(index, _): &(usize, _)| {
            *index < self.own || !key.is_io() || !fix.attributes.has_other_io_maker()
        };
        let sensors = self.sensors.iter().enumerate();
        let reading = sensors.filter(reads_it).filter(fits_the_maker);
        reading.map(|(_, (_, sensor))| sensor)
    }

    /// A sensor's value, or else that of the attribute of this name. A flag is 0 or 1.
    pub(crate) fn value(&self, name: &str, fix: Fix<'_>) -> Option<f64> {
        let number = |raw: Value<'_>| match raw {
            Value::Bool(flag) => Some(f64::from(flag)),
            _ => raw.as_number(),
        };
        let attribute = Key::named(name);
        { fix.attributes }.find_map(|(key, raw)| {
            match self.reading(key, fix).find(|sensor| sensor.name == name) {
                Some(sensor) => sensor.convert(number(raw)?),
                None => number(raw).filter(|_| key == attribute),
            }
        })
    }

    /// Adds `"sensors"` to the members of a fix in JSON, unless it has none.
    pub(crate) fn write(&self, fix: Fix<'_>, out: &mut Vec<u8>) {
        let mut values = Vec::new();
        for (key, raw) in fix.attributes {
            for sensor in self.reading(key, fix) {
                let name = Key::Text(&sensor.name);
                let value = match raw.as_number() {
                    Some(number) => sensor.convert(number).map(Value::number),
                    None => Some(raw),
                };
                if values.iter().all(|(taken, _)| *taken != name) {
                    values.extend(value.map(|value| (name, value)));
                }
            }
        }
        let driver_key = Readings::of(fix.attributes).driver_key;
        let driver = driver_key
            .as_deref()
            .map(|key| self.catalogue.drivers.name_of(key));
        values.extend(driver.map(|name| (Key::Text(DRIVER), Value::Text(name))));
        if !values.is_empty() {
            out.extend_from_slice(b",\"sensors\":");
            json::write_attributes(values.into_iter(), out);
        }
    }
}
