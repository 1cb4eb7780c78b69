//! At head office: the copies of a depot's vehicles.

use std::collections::{BTreeMap, BTreeSet};

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::vehicles::MAX_FIELD_NAMES;
use super::{Catalogue, Checked, MAX_LABEL_BYTES, Retirement, Vehicle, VehicleChange, VehicleView};
use crate::fix::{Millis, TimeRange};

/// What a vehicle is a copy of.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Original {
    pub depot: String,
    /// Its name there.
    pub name: String,
    /// The ids of the servers that it has come through.
    pub via: Vec<String>,
}

/// As `north/vans`, cut to the length that a name may have.
pub(crate) fn with_depot(depot: &str, name: &str) -> String {
    let mut prefixed = format!("{depot}/{name}");
    while prefixed.len() > MAX_LABEL_BYTES {
        prefixed.pop();
    }
    prefixed.trim_end().to_owned()
}

impl Catalogue {
    /// Puts `sent` in place of those of the depot's vehicles that `is_replaced`. Each comes with the servers
    /// that it has passed. Returns what could not be copied.
    pub(crate) fn mirror_vehicles(
        &mut self,
        depot: &str,
        sent: Vec<(VehicleView, Vec<String>)>,
        is_replaced: impl Fn(&Original) -> bool,
        zone: &TimeZone,
    ) -> Checked<Vec<String>> {
        let mut copies = self.clear_copies(depot, is_replaced)?;
        let all_fields = self.vehicles.iter().flat_map(|own| own.fields.keys());
        let mut field_names: BTreeSet<_> = all_fields.cloned().collect();
        let mut problems = Vec::new();
        for (mut view, via) in sent {
            view.fields.retain(|name, _| {
                if field_names.len() < MAX_FIELD_NAMES {
                    field_names.insert(name.clone());
                }
                field_names.contains(name)
            });
            let original = Original {
                depot: depot.to_owned(),
                name: view.name.clone(),
                via,
            };
            let copy = copies.remove(&view.name);
            problems.extend(self.copy_vehicle(copy, original, view, zone).err());
        }
        for gone in copies.values() {
            if !self.vehicles.copy_of(gone)?.has_had_a_tracker() {
                self.vehicles.remove(gone)?;
            }
        }
        Ok(problems)
    }

    /// All at once, since two may have swapped trackers. One that has been moved to another depot stays in
    /// its vehicle's past. Returns their names here, by their names there.
    fn clear_copies(
        &mut self,
        depot: &str,
        is_replaced: impl Fn(&Original) -> bool,
    ) -> Checked<BTreeMap<String, String>> {
        let mut names = BTreeMap::new();
        for vehicle in self.vehicles.clone().iter() {
            let original = vehicle.original.as_ref();
            let Some(original) = original.filter(|of| of.depot == depot && is_replaced(of)) else {
                continue;
            };
            names.insert(original.name.clone(), vehicle.name.clone());
            let mut cleared = Vehicle::clone(vehicle);
            let is_the_depots = |tracker: &str| self.owners.is_listed_by(tracker, depot);
            cleared
                .assignments
                .retain(|one| !is_the_depots(&one.tracker));
            cleared.fields.clear();
            cleared.retired = None;
            self.vehicles.put(cleared)?;
        }
        Ok(names)
    }

    fn copy_vehicle(
        &mut self,
        copy: Option<String>,
        original: Original,
        view: VehicleView,
        zone: &TimeZone,
    ) -> Checked {
        let depot = original.depot.clone();
        let name = match copy {
            Some(name) => name,
            None => self.add_copy(&original)?,
        };
        let mut vehicle = self.vehicles.copy_of(&name)?;
        vehicle.original = Some(original);
        self.vehicles.put(vehicle)?;
        let group = view.group.map(|group| with_depot(&depot, &group));
        let change = VehicleChange {
            group: Some(group.unwrap_or_default()),
            fields: view.fields,
        };
        self.vehicles.change(&name, change)?;
        let mut outcome = Ok(());
        for assignment in view.assignments {
            let range = TimeRange {
                from: assignment.from.unwrap_or(Millis::MIN),
                to: assignment.to.unwrap_or(Millis::MAX),
            };
            if self.owners.is_listed_by(&assignment.tracker, &depot) {
                outcome = outcome.and(self.vehicles.assign(&name, &assignment.tracker, range));
            }
        }
        let retirement = view.retired.map(|date| Retirement::on(date, zone));
        outcome.and(self.vehicles.retire(&name, retirement))
    }

    /// Under its own name, unless another vehicle has that.
    fn add_copy(&mut self, original: &Original) -> Checked<String> {
        let name = match self.vehicles.get(&original.name) {
            Some(_) => with_depot(&original.depot, &original.name),
            None => original.name.clone(),
        };
        self.vehicles.add(&name)?;
        Ok(name)
    }

    /// Its devices and vehicles become this server's own.
    pub(crate) fn forget_depot(&mut self, depot: &str) -> Checked {
        self.owners.by_device.retain(|owner| owner.depot != depot);
        self.owners.claims.retain(|claim| claim.depot != depot);
        for vehicle in self.vehicles.clone().iter() {
            if vehicle
                .original
                .as_ref()
                .is_some_and(|of| of.depot == depot)
            {
                self.vehicles.put(Vehicle {
                    original: None,
                    ..Vehicle::clone(vehicle)
                })?;
            }
        }
        Ok(())
    }
}
