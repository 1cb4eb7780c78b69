//! Changing the register, and letting in the devices that it holds.

use std::collections::{BTreeSet, HashSet};

use serde::{Deserialize, Serialize};

use super::{Error, Operation, Reporter, Result, Services, held, lanes, removal, shares};
use crate::fix::{Millis, TimeRange};
use crate::fleet::{Groups, ProfileChange, RegisterError};
use crate::store::Removal;

const STRANGERS_PER_COMMIT: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum PutMode {
    /// Each must be new, or held, in which case this approves it.
    Add,
    /// Each must exist, and may be given by name.
    Set,
    AddOrSet,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct DevicesPut {
    pub added: usize,
    pub updated: usize,
}

/// Checks every row before it changes any.
#[derive(Serialize, Deserialize)]
pub(crate) struct PutDevices {
    pub devices: Vec<(String, ProfileChange)>,
    pub mode: PutMode,
    #[serde(default)]
    pub dry_run: bool,
}

impl Operation for PutDevices {
    type Answer = DevicesPut;

    fn run(self, services: &Services, _: &mut Reporter<'_>) -> Result<DevicesPut> {
        let Self {
            mut devices,
            mode,
            dry_run,
        } = self;
        let fleet = &services.fleet;
        let moves = removal::lock_moves(services)?;
        let mut new = HashSet::new();
        for (id, change) in &mut devices {
            if mode == PutMode::Set {
                *id = fleet.tracker(id, &Groups::ALL)?.to_string();
            }
            change.check(id).map_err(RegisterError::Invalid)?;
            if mode == PutMode::Add && fleet.register.is_approved(id) {
                let problem = format!(
                    "{id:?} is in the register already: `trackyard devices set` changes it"
                );
                return Err(Error::Invalid(problem));
            }
            if !fleet.register.knows(id) {
                new.insert(id.clone());
            }
        }
        fleet.register.check_room(new.len())?;

        let mut outcome = DevicesPut::default();
        let mut seen = HashSet::new();
        for (id, _) in &devices {
            let is_repeated = !seen.insert(id);
            if is_repeated || fleet.register.is_approved(id) || mode == PutMode::Set {
                outcome.updated += 1;
            } else {
                outcome.added += 1;
            }
        }
        if dry_run {
            return Ok(outcome);
        }
        for (id, change) in devices {
            fleet.register.put(&id, change, mode != PutMode::Set);
        }
        services.save_register()?;
        drop(moves);
        note_returned_devices(services)?;
        release_approved(services)?;
        Ok(outcome)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Approved {
    pub approved: usize,
    pub fixes: usize,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ApproveDevices {
    /// All that are held, if none is named.
    pub devices: Vec<String>,
}

impl Operation for ApproveDevices {
    type Answer = Approved;

    fn run(self, services: &Services, reporter: &mut Reporter<'_>) -> Result<Approved> {
        let fleet = &services.fleet;
        let moves = removal::lock_moves(services)?;
        let mut ids = match &self.devices[..] {
            [] => fleet.register.held_devices(),
            named => named
                .iter()
                .map(|name| Ok(fleet.tracker(name, &Groups::ALL)?))
                .collect::<Result<_>>()?,
        };
        ids.retain(|id| fleet.register.is_held(id));
        for id in &ids {
            fleet.register.put(id, ProfileChange::default(), true);
        }
        services.save_register()?;
        let fixes = held::release(&services.ingest, &moves)?;
        drop(moves);
        lanes::drain_unless_paused(services, reporter)?;
        Ok(Approved {
            approved: ids.len(),
            fixes,
        })
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct DeviceRemoved {
    pub device: String,
    pub held_fixes: usize,
}

/// Its history stays.
#[derive(Serialize, Deserialize)]
pub(crate) struct RemoveDevice {
    /// By id or name.
    pub device: String,
    pub dry_run: bool,
}

impl Operation for RemoveDevice {
    type Answer = DeviceRemoved;

    fn run(self, services: &Services, _: &mut Reporter<'_>) -> Result<DeviceRemoved> {
        let moves = removal::lock_moves(services)?;
        let device = services
            .fleet
            .tracker(&self.device, &Groups::ALL)?
            .to_string();
        let held_fixes = held::count(&services.ingest.held, &[&device], TimeRange::ALL)?;
        if !self.dry_run && services.fleet.register.is_held(&device) {
            remove_strangers(services, &[&device])?;
        } else if !self.dry_run {
            shares::drop_those_of_tracker(services, &device)?;
            remember_its_names(services, &device)?;
            removal::begin(
                services,
                Removal::Registration {
                    device: device.clone(),
                },
                moves,
            )?;
        }
        Ok(DeviceRemoved { device, held_fixes })
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct HeldDevicesRemoved {
    pub devices: usize,
    pub held_fixes: usize,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct RemoveHeldDevices {
    pub dry_run: bool,
}

impl Operation for RemoveHeldDevices {
    type Answer = HeldDevicesRemoved;

    fn run(self, services: &Services, _: &mut Reporter<'_>) -> Result<HeldDevicesRemoved> {
        let _moves = removal::lock_moves(services)?;
        let strangers = services.fleet.register.held_devices();
        let ids: Vec<&str> = strangers.iter().map(|id| &**id).collect();
        let held_fixes = held::count(&services.ingest.held, &ids, TimeRange::ALL)?;
        if !self.dry_run {
            ids.chunks(STRANGERS_PER_COMMIT)
                .try_for_each(|some| remove_strangers(services, some))?;
        }
        Ok(HeldDevicesRemoved {
            devices: ids.len(),
            held_fixes,
        })
    }
}

/// Those that a device or a vehicle is in.
#[derive(Serialize, Deserialize)]
pub(crate) struct ListGroups;

impl Operation for ListGroups {
    type Answer = BTreeSet<String>;

    fn run(self, services: &Services, _: &mut Reporter<'_>) -> Result<BTreeSet<String>> {
        let mut groups = BTreeSet::new();
        services
            .fleet
            .register
            .walk(|device| groups.extend(device.profile.group.clone()));
        let catalogue = services.fleet.catalogue.current();
        groups.extend(catalogue.former_devices.groups().cloned());
        groups.extend(
            catalogue
                .vehicles
                .iter()
                .filter_map(|vehicle| vehicle.group.clone()),
        );
        Ok(groups)
    }
}

/// For the reports of its past. One with no position has had that erased, or never had any.
fn remember_its_names(services: &Services, id: &str) -> Result<()> {
    let device = services.fleet.register.get(id);
    let Some(device) = device.filter(|device| device.position().is_some()) else {
        return Ok(());
    };
    services.edit_catalogue(|catalogue| {
        catalogue
            .former_devices
            .remember(id, &device.profile, Millis::now())
    })
}

/// They need no tombstones, having stored nothing by which a repair could register them.
fn remove_strangers(services: &Services, ids: &[&str]) -> Result<()> {
    held::discard(
        &services.ingest.held,
        &services.queue,
        ids,
        TimeRange::ALL,
        held::EVERYTHING_SO_FAR,
    )?;
    ids.iter().for_each(|id| services.fleet.register.remove(id));
    services.save_fleet()
}

/// Also a chore, which finishes an approval that a crash or a full lane cut short.
pub(crate) fn release_approved(services: &Services) -> Result<usize> {
    held::release(&services.ingest, &removal::lock_moves(services)?)
}

/// So that a repair registers again a device that was removed and has since been added.
pub(crate) fn note_returned_devices(Services { store, fleet, .. }: &Services) -> Result<()> {
    Ok(store
        .tombstones()
        .lift_for(|id| fleet.register.is_approved(id))?)
}
