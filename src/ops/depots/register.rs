//! Copies a depot's names, groups and vehicles.

use std::collections::BTreeSet;

use super::Receiving;
use super::ownership::is_taken;
use crate::fleet::{Owner, ProfileChange, with_depot};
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

    fn mirror_catalogue(&self, update: &RegisterUpdate) -> Result<()> {
        let fleet = &self.services.fleet;
        let zone = &self.services.queries.settings.zone;
        let present = update.devices.iter().filter(|entry| !entry.is_removed);
        let listed = present.map(|entry| (&entry.id, &entry.via));
        let assigned = update.vehicles.iter().flat_map(|entry| {
            let assignments = entry.vehicle.assignments.iter();
            assignments.map(|assignment| (&assignment.tracker, &entry.via))
        });
        let vehicles = update.vehicles.iter();
        let vehicles = vehicles.map(|entry| (entry.vehicle.clone(), self.via(&entry.via)));
        let problems = self.services.edit_catalogue(|catalogue| {
            for (id, relayed) in listed.chain(assigned) {
                if catalogue.owners.of(id).is_none() && !is_taken(fleet, catalogue, id) {
                    let owner = Owner {
                        depot: self.depot.to_owned(),
                        via: self.via(relayed),
                        is_settled: false,
                    };
                    catalogue.owners.set(id, owner)?;
                }
            }
            let is_replaced = |name: &str| update.covers(name);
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

    /// One that the depot has removed gets its names too, which are remembered when it is removed here.
    fn put_devices(&self, entries: &[DeviceEntry]) -> Result<()> {
        let fleet = &self.services.fleet;
        let catalogue = fleet.catalogue.current();
        let is_wanted = |entry: &&DeviceEntry| {
            catalogue.owners.belongs_to(&entry.id, self.depot)
                && (!entry.is_removed || fleet.register.is_approved(&entry.id))
        };
        let entries: Vec<_> = entries.iter().filter(is_wanted).collect();
        let new = entries.iter().filter(|new| !fleet.register.knows(&new.id));
        fleet.register.check_room(new.count())?;
        for entry in entries {
            let change = self.change_of(entry);
            let is_unchanged = fleet.register.get(&entry.id).is_some_and(|known| {
                let mut changed = known.profile.clone();
                change.clone().apply(&mut changed);
                changed == known.profile && !known.is_held
            });
            if !is_unchanged {
                fleet.register.put(&entry.id, change, true);
            }
        }
        self.services.save_fleet()
    }

    /// Their history stays.
    fn remove_unlisted(&self, update: &RegisterUpdate) -> Result<()> {
        let fleet = &self.services.fleet;
        let present = update.devices.iter().filter(|entry| !entry.is_removed);
        let listed: BTreeSet<_> = present.map(|entry| entry.id.as_str()).collect();
        let catalogue = fleet.catalogue.current();
        for id in catalogue.owners.by_device.keys() {
            let is_gone = catalogue.owners.belongs_to(id, self.depot)
                && update.covers(id)
                && !listed.contains(&**id);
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
