//! What importing a sheet would change, field by field.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::fix::Millis;
use crate::fleet::{Driver, Profile, Vehicle};
use crate::ops::drivers::SetDrivers;
use crate::ops::register::PutDevices;
use crate::ops::vehicles::ImportVehicles;
use crate::ops::{Result, Services};

/// Those that have a value.
type Fields = BTreeMap<String, String>;

#[derive(Serialize, ToSchema)]
pub(crate) struct RecordChange {
    name: String,
    pub is_new: bool,
    fields: Vec<FieldChange>,
}

#[derive(Serialize, ToSchema)]
struct FieldChange {
    field: String,
    from: Option<String>,
    to: Option<String>,
}

#[derive(Default)]
pub(crate) struct Preview {
    pub changes: Vec<RecordChange>,
    pub unchanged: usize,
    pub warnings: Vec<String>,
}

impl Preview {
    fn add(&mut self, name: &str, before: Option<Fields>, after: &Fields) {
        if before.as_ref() == Some(after) {
            self.unchanged += 1;
            return;
        }
        let is_new = before.is_none();
        let before = before.unwrap_or_default();
        let all: BTreeSet<_> = before.keys().chain(after.keys()).collect();
        let compared = all.into_iter().map(|field| FieldChange {
            field: field.clone(),
            from: before.get(field).cloned(),
            to: after.get(field).cloned(),
        });
        self.changes.push(RecordChange {
            name: name.to_owned(),
            is_new,
            fields: compared.filter(|field| field.from != field.to).collect(),
        });
    }
}

pub(crate) trait Previewed {
    fn preview(&self, services: &Services) -> Result<Preview>;
}

fn fields_of_profile(profile: &Profile) -> Fields {
    let Value::Object(members) = json!(profile) else {
        unreachable!("a profile is a struct");
    };
    let as_text = |(name, value): (String, Value)| match value {
        Value::String(text) => Some((name, text)),
        Value::Number(number) if number.as_i64() != Some(0) => Some((name, number.to_string())),
        _ => None,
    };
    members.into_iter().filter_map(as_text).collect()
}

impl Previewed for PutDevices {
    fn preview(&self, services: &Services) -> Result<Preview> {
        let register = &services.fleet.register;
        let mut profiles = BTreeMap::<&str, Profile>::new();
        for (id, change) in &self.devices {
            let current = || register.get(id).map(|device| device.profile.clone());
            let profile = profiles
                .entry(id)
                .or_insert_with(|| current().unwrap_or_default());
            change.clone().apply(profile);
        }
        let mut preview = Preview::default();
        for (id, after) in profiles {
            let approved = register.get(id).filter(|device| !device.is_held);
            let before = approved.map(|device| fields_of_profile(&device.profile));
            preview.add(id, before, &fields_of_profile(&after));
        }
        Ok(preview)
    }
}

fn fields_of_vehicle(vehicle: &Vehicle, services: &Services) -> Fields {
    let zone = &services.queries.settings.zone;
    let local = |word: &str, time: Option<Millis>| {
        let time = time.map(|time| zone.to_datetime(time.timestamp()).strftime("%F %R"));
        time.map(|time| format!(" {word} {time}"))
            .unwrap_or_default()
    };
    let view = vehicle.view(Millis::now());
    let assignments = view.assignments.iter().map(|one| {
        [
            one.tracker.clone(),
            local("from", one.from),
            local("until", one.to),
        ]
        .concat()
    });
    let trackers = Vec::from_iter(assignments).join("; ");
    let own = [
        ("group", view.group),
        ("tracker", Some(trackers).filter(|text| !text.is_empty())),
        ("retired", view.retired.map(|date| date.to_string())),
    ];
    let mut fields = view.fields;
    fields.extend(
        own.into_iter()
            .filter_map(|(name, value)| Some((name.to_owned(), value?))),
    );
    fields
}

impl Previewed for ImportVehicles {
    /// It also shows the vehicles that the sheet does not name, but takes a tracker from.
    fn preview(&self, services: &Services) -> Result<Preview> {
        let before = services.fleet.catalogue.current().vehicles.clone();
        let (after, outcome) = self.try_out(services)?;
        let mut preview = Preview::default();
        for vehicle in after.not_in(&before) {
            let earlier = before.get(&vehicle.name);
            let earlier = earlier.map(|earlier| fields_of_vehicle(earlier, services));
            preview.add(
                &vehicle.name,
                earlier,
                &fields_of_vehicle(vehicle, services),
            );
        }
        let warn = |id| {
            format!("the tracker {id:?} is not in the register: it is mistyped, or has yet to send")
        };
        preview.warnings = outcome.unknown_trackers.iter().map(warn).collect();
        Ok(preview)
    }
}

impl Previewed for SetDrivers {
    fn preview(&self, services: &Services) -> Result<Preview> {
        let catalogue = services.fleet.catalogue.current();
        let fields_of = |driver: &Driver| Fields::from([("name".to_owned(), driver.name.clone())]);
        let mut preview = Preview::default();
        for driver in &self.0 {
            let before = catalogue.drivers.get(&driver.key);
            preview.add(
                &driver.key,
                before.map(|before| fields_of(before)),
                &fields_of(driver),
            );
        }
        Ok(preview)
    }
}
