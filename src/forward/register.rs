//! A depot's names, groups and vehicles, as they are sent.
//!
//! They are cut into shards by a hash of each name, and the other side keeps a digest of each shard. So
//! only what differs is sent, and neither side has to remember what was.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::fix::{Millis, check_device_id};
use crate::fleet::{Checked, Fleet, Profile, VehicleView};

const SHARDS: usize = 64;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct DeviceEntry {
    pub id: String,
    pub name: Option<String>,
    pub group: Option<String>,
    pub model: Option<String>,
    /// It has left the register, and these were its last names.
    pub is_removed: bool,
    /// The servers that it came through before the sender.
    pub via: Vec<String>,
}

impl DeviceEntry {
    pub(crate) fn has_labels(&self) -> bool {
        self.name.is_some() || self.group.is_some() || self.model.is_some()
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct VehicleEntry {
    pub vehicle: VehicleView,
    pub via: Vec<String>,
}

/// All that is in some shards.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RegisterUpdate {
    /// Of every shard.
    pub digests: Vec<u32>,
    shards: BTreeSet<usize>,
    pub devices: Vec<DeviceEntry>,
    pub vehicles: Vec<VehicleEntry>,
}

fn shard_of(name: &str) -> usize {
    crc32fast::hash(name.as_bytes()) as usize % SHARDS
}

impl RegisterUpdate {
    /// Less what has come through the server `receiver`.
    pub(super) fn whole(fleet: &Fleet, receiver: Option<&String>) -> Self {
        let is_wanted = |via: &[String]| receiver.is_none_or(|receiver| !via.contains(receiver));
        let mut devices = devices_of(fleet);
        devices.retain(|entry| is_wanted(&entry.via));
        let mut vehicles = vehicles_of(fleet);
        vehicles.retain(|entry| is_wanted(&entry.via));

        let mut digests = vec![crc32fast::Hasher::new(); SHARDS];
        for entry in &devices {
            digests[shard_of(&entry.id)].update(&rmp_serde::to_vec(entry).expect("plain data"));
        }
        for entry in &vehicles {
            let encoded = rmp_serde::to_vec(entry).expect("plain data");
            digests[shard_of(&entry.vehicle.name)].update(&encoded);
        }
        Self {
            digests: digests
                .into_iter()
                .map(crc32fast::Hasher::finalize)
                .collect(),
            shards: (0..SHARDS).collect(),
            devices,
            vehicles,
        }
    }

    /// None if no shard differs from those digests.
    pub(super) fn unless_known(mut self, known: &[u32]) -> Option<Self> {
        let shards = &mut self.shards;
        shards.retain(|shard| known.get(*shard) != Some(&self.digests[*shard]));
        self.devices
            .retain(|entry| shards.contains(&shard_of(&entry.id)));
        self.vehicles
            .retain(|entry| shards.contains(&shard_of(&entry.vehicle.name)));
        (!shards.is_empty()).then_some(self)
    }

    /// Whether a device or a vehicle of that name would be listed in it.
    pub(crate) fn covers(&self, name: &str) -> bool {
        self.shards.contains(&shard_of(name))
    }

    pub(super) fn chains(&self) -> impl Iterator<Item = &Vec<String>> {
        let of_devices = self.devices.iter().map(|entry| &entry.via);
        of_devices.chain(self.vehicles.iter().map(|entry| &entry.via))
    }

    pub(super) fn check(&self) -> Checked {
        if self.digests.len() != SHARDS {
            return Err(format!("a register has {SHARDS} digests"));
        }
        let vehicles = self.vehicles.iter();
        let mut assignments = vehicles.flat_map(|entry| &entry.vehicle.assignments);
        assignments.try_for_each(|assignment| check_device_id(&assignment.tracker))
    }
}

fn devices_of(fleet: &Fleet) -> Vec<DeviceEntry> {
    let catalogue = fleet.catalogue.current();
    let entry_of = |id: &str, profile: Profile, is_removed| DeviceEntry {
        id: id.to_owned(),
        name: profile.name,
        group: profile.group,
        model: profile.model,
        is_removed,
        via: catalogue.owners.via(id).to_vec(),
    };
    let mut devices = Vec::new();
    fleet.register.walk(|device| {
        if !device.is_held {
            devices.push(entry_of(&device.id, device.profile.clone(), false));
        }
    });
    let former = &catalogue.former_devices;
    for id in former.ids().filter(|id| !fleet.register.is_approved(id)) {
        devices.push(entry_of(id, former.profile_at(id, Millis::MAX, None), true));
    }
    devices
}

fn vehicles_of(fleet: &Fleet) -> Vec<VehicleEntry> {
    let catalogue = fleet.catalogue.current();
    let entries = catalogue.vehicles.iter().map(|vehicle| VehicleEntry {
        // At a fixed time, so that its digest does not change by itself.
        vehicle: vehicle.view(Millis::MAX),
        via: vehicle
            .original
            .as_ref()
            .map_or(Vec::new(), |of| of.via.clone()),
    });
    entries.collect()
}
