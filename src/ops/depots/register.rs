//! Copies a depot's names, groups and vehicles.

use std::collections::BTreeSet;

use super::Receiving;
use super::ownership::has_a_past;
use crate::fleet::{Catalogue, Checked, Original, Owner, ProfileChange, with_depot};
use crate::forward::register::{DeviceEntry, RegisterUpdate};
use crate::ops::register::{RemoveDevice, note_returned_devices};
use crate::ops::{Error, Operation, Reporter, Result, removal};

impl Receiving<'_> {
    pub(super) fn mirror_register(&self, update: RegisterUpdate) -> Result<()> {
        let services = self.services;
        let _turn = services.take_turn_to_edit();
        let moves = removal::lock_moves(services)?;
        for entry in &update.devices {
            self.change_of(entry)
                .check(&entry.id)
                .map_err(Error::Invalid)?;
        }
        self.mirror_catalogue(&update)?;
        self.put_devices(&update.devices)?;
        drop(moves);
        note_returned_devices(services)?;
        self.remove_unlisted(&update)?;
        self.change_depot(|depot| depot.register_digests = update.digests)
    }

    fn change_of(&self, entry: &DeviceEntry) -> ProfileChange {
        let group = match &entry.group {
            Some(group) => with_depot(self.depot, group),
            None => self.depot.to_owned(),
        };
        ProfileChange {
            name: Some(entry.name.clone().unwrap_or_default()),
            group: Some(group),
            model: Some(entry.model.clone().unwrap_or_default()),
            ..ProfileChange::default()
        }
    }

    /// A depot that has been set up afresh lists nothing, which is no reason to forget what it had.
    fn is_from_this_server(&self, via: &[String]) -> bool {
        via.last() == Some(&self.server)
    }

    fn mirror_catalogue(&self, update: &RegisterUpdate) -> Result<()> {
        let zone = &self.services.queries.settings.zone;
        let entries = update.vehicles.iter();
        let names: BTreeSet<_> = entries.clone().map(|entry| &entry.vehicle.name).collect();
        let is_replaced = |of: &Original| {
            names.contains(&of.name)
                || (update.covers(&of.name) && self.is_from_this_server(&of.via))
        };
        let vehicles = entries.map(|entry| (entry.vehicle.clone(), self.via(&entry.via)));
        let problems = self.services.edit_catalogue(|catalogue| {
            self.note_listed(catalogue, update)?;
            catalogue.mirror_vehicles(self.depot, vehicles.collect(), is_replaced, zone)
        })?;
        for problem in problems {
            tracing::warn!(
                depot = self.depot,
                "a vehicle was not copied whole: {problem}"
            );
        }
        Ok(())
    }

    /// Listing takes only an id that is new here, and only until the device is heard from by another way.
    fn note_listed(&self, catalogue: &mut Catalogue, update: &RegisterUpdate) -> Checked {
        let fleet = &self.services.fleet;
        for id in catalogue.owners.by_device.clone().keys() {
            let is_only_listed = catalogue.owners.of(id).is_some_and(|of| !of.is_settled);
            if is_only_listed && has_a_past(fleet, catalogue, id) {
                catalogue.owners.by_device.remove(id);
            }
        }
        let present = update.devices.iter().filter(|entry| !entry.is_removed);
        let listed = present.map(|entry| (&entry.id, &entry.via, entry.has_labels()));
        let assigned = update.vehicles.iter().flat_map(|entry| {
            let assignments = entry.vehicle.assignments.iter();
            assignments.map(|assignment| (&assignment.tracker, &entry.via, false))
        });
        for (id, relayed, has_labels) in listed.chain(assigned) {
            let is_settled = match catalogue.owners.of(id) {
                None if !fleet.register.is_approved(id) && !has_a_past(fleet, catalogue, id) => {
                    false
                }
                Some(of)
                    if of.depot == self.depot
                        && has_labels
                        && !self.is_from_this_server(&of.via) =>
                {
                    of.is_settled
                }
                _ => continue,
            };
            let owner = Owner {
                depot: self.depot.to_owned(),
                via: self.via(relayed),
                is_settled,
            };
            catalogue.owners.set(id, owner)?;
        }
        Ok(())
    }

    fn may_change(&self, catalogue: &Catalogue, id: &str) -> bool {
        let owner = catalogue.owners.of(id);
        owner.is_some_and(|of| of.depot == self.depot && self.is_from_this_server(&of.via))
    }

    /// One that the depot has removed gets its names too, which are remembered when it is removed here.
    /// One that does not fit is passed over, until its fixes make a claim.
    fn put_devices(&self, entries: &[DeviceEntry]) -> Result<()> {
        let fleet = &self.services.fleet;
        let catalogue = fleet.catalogue.current();
        for entry in entries
            .iter()
            .filter(|one| self.may_change(&catalogue, &one.id))
        {
            let change = self.change_of(entry);
            let is_to_be_put = match fleet.register.get(&entry.id) {
                Some(known) if known.is_held => !entry.is_removed,
                Some(known) => {
                    let mut changed = known.profile.clone();
                    change.clone().apply(&mut changed);
                    changed != known.profile
                }
                None => !entry.is_removed && fleet.register.free_places() > 0,
            };
            if is_to_be_put {
                fleet.register.put(&entry.id, change, true);
            }
        }
        self.services.save_register()
    }

    /// Their history stays.
    fn remove_unlisted(&self, update: &RegisterUpdate) -> Result<()> {
        let fleet = &self.services.fleet;
        let present = update.devices.iter().filter(|entry| !entry.is_removed);
        let listed: BTreeSet<_> = present.map(|entry| entry.id.as_str()).collect();
        let catalogue = fleet.catalogue.current();
        for id in catalogue.owners.by_device.keys() {
            let is_gone =
                self.may_change(&catalogue, id) && update.covers(id) && !listed.contains(&**id);
            if is_gone && fleet.register.is_approved(id) {
                let removal = RemoveDevice {
                    device: id.to_string(),
                    dry_run: false,
                };
                removal.run(self.services, &mut Reporter::silent())?;
            }
        }
        Ok(())
    }
}
