//! Changing the vehicles. Each operation is one edit of the catalogue, so it happens whole or not at all.

use std::collections::BTreeSet;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::{Error, Operation, Reporter, Result, Services, shares};
use crate::fix::{Millis, TimeRange};
use crate::fleet::{Checked, RegisterError, Retirement, VehicleChange, VehicleView, Vehicles};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum VehicleEdit {
    Add,
    Change(VehicleChange),
    Rename(String),
    Assign {
        tracker: String,
        range: TimeRange,
    },
    Unassign {
        from: Millis,
    },
    /// With no date, it is back in service.
    Retire(Option<Date>),
    Remove,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct EditVehicle {
    pub name: String,
    pub edits: Vec<VehicleEdit>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct VehicleEdited {
    /// None once it is removed.
    pub vehicle: Option<VehicleView>,
    /// Assigned, but not in the register: mistyped, or yet to send.
    pub unknown_trackers: BTreeSet<String>,
}

impl EditVehicle {
    /// Also returns the name that it has afterwards.
    fn apply_to(
        &self,
        services: &Services,
        vehicles: &mut Vehicles,
    ) -> Checked<(String, VehicleEdited)> {
        let mut editor = Editor::new(services, vehicles);
        let mut name = self.name.clone();
        for edit in &self.edits {
            editor.apply(&mut name, edit.clone())?;
        }
        editor.vehicles.check_field_names()?;
        let vehicle = editor.vehicles.get(&name);
        let edited = VehicleEdited {
            vehicle: vehicle.map(|vehicle| vehicle.view(Millis::now())),
            unknown_trackers: editor.unknown_trackers,
        };
        Ok((name, edited))
    }

    /// The vehicles as they would be.
    pub(super) fn try_out(&self, services: &Services) -> Result<Vehicles> {
        let mut copy = services.fleet.catalogue.current().vehicles.clone();
        self.apply_to(services, &mut copy).map_err(Error::Invalid)?;
        Ok(copy)
    }
}

impl Operation for EditVehicle {
    type Answer = VehicleEdited;

    fn run(self, services: &Services, _: &mut Reporter<'_>) -> Result<VehicleEdited> {
        shares::drop_orphans(services)?;
        let (name, edited) = services
            .edit_catalogue(|catalogue| self.apply_to(services, &mut catalogue.vehicles))?;
        if name != self.name {
            shares::follow_rename(services, &self.name, &name)?;
        }
        Ok(edited)
    }
}

/// One row of a sheet. A vehicle has a row for each of its assignments.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct VehicleRow {
    /// As the user would find it, such as "line 7".
    pub place: String,
    pub name: String,
    pub change: VehicleChange,
    pub tracker: Option<String>,
    pub from: Option<Millis>,
    pub to: Option<Millis>,
    pub retired: Option<Date>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ImportVehicles {
    pub rows: Vec<VehicleRow>,
    pub dry_run: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct VehiclesImported {
    pub added: usize,
    pub updated: usize,
    pub unknown_trackers: BTreeSet<String>,
}

impl ImportVehicles {
    /// The vehicles as they would be.
    pub(super) fn try_out(&self, services: &Services) -> Result<(Vehicles, VehiclesImported)> {
        let mut copy = services.fleet.catalogue.current().vehicles.clone();
        let outcome = Editor::new(services, &mut copy).import(&self.rows);
        Ok((copy, outcome.map_err(Error::Invalid)?))
    }
}

impl Operation for ImportVehicles {
    type Answer = VehiclesImported;

    fn run(self, services: &Services, _: &mut Reporter<'_>) -> Result<VehiclesImported> {
        if self.dry_run {
            let (_, outcome) = self.try_out(services)?;
            return Ok(outcome);
        }
        shares::drop_orphans(services)?;
        services.edit_catalogue(|catalogue| {
            Editor::new(services, &mut catalogue.vehicles).import(&self.rows)
        })
    }
}

struct Editor<'a> {
    services: &'a Services,
    vehicles: &'a mut Vehicles,
    unknown_trackers: BTreeSet<String>,
}

impl<'a> Editor<'a> {
    fn new(services: &'a Services, vehicles: &'a mut Vehicles) -> Self {
        Self {
            services,
            vehicles,
            unknown_trackers: BTreeSet::new(),
        }
    }

    fn apply(&mut self, name: &mut String, edit: VehicleEdit) -> Checked {
        match edit {
            VehicleEdit::Add => {
                self.check_is_no_id(name)?;
                self.vehicles.add(name)
            }
            VehicleEdit::Change(change) => self.vehicles.change(name, change),
            VehicleEdit::Rename(new_name) => {
                self.check_is_no_id(&new_name)?;
                self.vehicles.rename(name, &new_name)?;
                *name = new_name;
                Ok(())
            }
            VehicleEdit::Assign { tracker, range } => {
                let tracker = self.id_of(&tracker)?;
                self.vehicles.assign(name, &tracker, range)
            }
            VehicleEdit::Unassign { from } => self.vehicles.unassign(name, from),
            VehicleEdit::Retire(date) => {
                let zone = &self.services.queries.settings.zone;
                self.vehicles
                    .retire(name, date.map(|date| Retirement::on(date, zone)))
            }
            VehicleEdit::Remove => self.vehicles.remove(name),
        }
    }

    fn check_is_no_id(&self, name: &str) -> Checked {
        match self.services.has_ever_known(name) {
            true => Err(format!(
                "{name:?} is a tracker's id, so it cannot also name a vehicle"
            )),
            false => Ok(()),
        }
    }

    fn id_of(&mut self, tracker: &str) -> Checked<String> {
        match self.services.fleet.register.resolve(tracker) {
            Ok(id) => Ok(id.to_string()),
            Err(RegisterError::Unknown(id)) => {
                self.unknown_trackers.insert(id.clone());
                Ok(id)
            }
            Err(error) => Err(error.to_string()),
        }
    }

    fn import(mut self, rows: &[VehicleRow]) -> Checked<VehiclesImported> {
        let mut rows = Vec::from_iter(rows);
        // In this order, each assignment ends the one before it.
        rows.sort_by_key(|row| row.from);
        let names: BTreeSet<_> = rows.iter().map(|row| &row.name).collect();
        let added = names
            .iter()
            .filter(|name| self.vehicles.get(name).is_none())
            .count();
        let at = |row: &VehicleRow, problem: String| format!("{}: {problem}", row.place);
        for row in &rows {
            self.import_row(row).map_err(|problem| at(row, problem))?;
        }
        for row in rows {
            self.check_end_was_kept(row)
                .map_err(|problem| at(row, problem))?;
        }
        self.vehicles.check_field_names()?;
        Ok(VehiclesImported {
            added,
            updated: names.len() - added,
            unknown_trackers: self.unknown_trackers,
        })
    }

    fn import_row(&mut self, row: &VehicleRow) -> Checked {
        let mut name = row.name.clone();
        if self.vehicles.get(&name).is_none() {
            self.apply(&mut name, VehicleEdit::Add)?;
        }
        self.vehicles.change(&name, row.change.clone())?;
        if let Some(tracker) = &row.tracker {
            let tracker = self.id_of(tracker)?;
            let carrier = self.vehicles.carrying(&tracker, Millis::now());
            let has_it_now = carrier.is_some_and(|vehicle| vehicle.name == name);
            let has_this_start = self
                .vehicles
                .end_of(&name, &tracker, range_of(row).from)
                .is_some();
            // An empty cell changes nothing, so it neither moves a start nor takes an end away.
            let is_known = has_this_start || (has_it_now && row.from.is_none());
            if !is_known || row.to.is_some() {
                let advice = if row.from.is_none() {
                    ", or give this row a `from`"
                } else {
                    ""
                };
                let assigned = self.vehicles.assign(&name, &tracker, range_of(row));
                assigned.map_err(|problem| format!("{problem}{advice}"))?;
            }
        }
        match row.retired {
            Some(date) => self.apply(&mut name, VehicleEdit::Retire(Some(date))),
            None => Ok(()),
        }
    }

    /// A later row may end one that has no end, but not contradict one that has.
    fn check_end_was_kept(&mut self, row: &VehicleRow) -> Checked {
        let Some((tracker, to)) = row.tracker.as_ref().zip(row.to) else {
            return Ok(());
        };
        let tracker = self.id_of(tracker)?;
        match self
            .vehicles
            .end_of(&row.name, &tracker, range_of(row).from)
            == Some(to)
        {
            true => Ok(()),
            false => Err(format!(
                "the assignment overlaps another: a row assigns {:?} or the tracker {tracker:?} again before {to}",
                row.name
            )),
        }
    }
}

fn range_of(row: &VehicleRow) -> TimeRange {
    TimeRange {
        from: row.from.unwrap_or(Millis::MIN),
        to: row.to.unwrap_or(Millis::MAX),
    }
}
