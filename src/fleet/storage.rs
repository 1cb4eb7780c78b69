//! The fleet on disk: for each device, its registration and its marker.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::activity::{Activity, Sighting};
use super::register::Entries;
use super::{Catalogue, Clock, Depots, Device, Fleet, Markers, Profile, Register, Settings};
use crate::db::{self, Db, Family, Saved, Write};
use crate::fix::SpeedUnit;

#[derive(Serialize, Deserialize)]
struct Registration {
    name: Option<String>,
    group: Option<String>,
    model: Option<String>,
    speed_unit: Option<SpeedUnit>,
    clock_offset_seconds: i64,
    held: bool,
}

impl Registration {
    fn of(device: &Device) -> Self {
        let Profile {
            name,
            group,
            model,
            speed_unit,
            clock_offset_seconds,
        } = device.profile.clone();
        Self {
            name,
            group,
            model,
            speed_unit,
            clock_offset_seconds,
            held: device.is_held,
        }
    }

    fn into_device(self, id: &str, sighting: Sighting) -> Device {
        let Self {
            name,
            group,
            model,
            speed_unit,
            clock_offset_seconds,
            held,
        } = self;
        let profile = Profile {
            name,
            group,
            model,
            speed_unit,
            clock_offset_seconds,
        };
        Device::new(
            id,
            profile,
            held,
            Activity {
                saved_contact: sighting.last_seen,
                sighting,
                ..Activity::default()
            },
        )
    }
}

impl Fleet {
    pub(crate) fn open(db: &Db, settings: Settings) -> db::Result<Self> {
        let mut sightings = HashMap::new();
        db.each(Family::Markers, &[], |id, sighting: Sighting| {
            _ = sightings.insert(id.to_vec(), sighting)
        })?;
        let mut entries = Entries::default();
        db.each(Family::Devices, &[], |id, registration: Registration| {
            let sighting = sightings.remove(id).unwrap_or_default();
            entries.insert(Arc::new(
                registration.into_device(&String::from_utf8_lossy(id), sighting),
            ));
        })?;
        let register = Register {
            settings,
            entries: entries.into(),
            editions: Default::default(),
            may_have_unreleased: false.into(),
        };
        Ok(Self {
            settings,
            register,
            catalogue: Saved::new(Catalogue::open(db)?),
            markers: Markers::default(),
            clock: Clock::open(db)?,
            depots: Depots::open(db)?,
        })
    }

    /// Only the commit thread calls this, and then [`Self::finish_saving`].
    pub(crate) fn stage_unsaved(&self, write: &mut Write) {
        // Markers first: a registration made meanwhile still goes with its marker, and a removal
        // wins by coming later in the write.
        self.markers.stage_unsaved(write);
        if self.register.entries.read().unsaved.is_empty() {
            return;
        }
        let changed = std::mem::take(&mut self.register.entries.write().unsaved);
        for id in &changed {
            let key = id.as_bytes();
            if let Some(device) = self.register.get(id) {
                write.put(Family::Devices, key, &Registration::of(&device));
                // It may be back after a removal, in which case the old marker must go.
                device.activity.lock().stage_sighting(id, write);
            } else {
                write.delete(Family::Devices, key);
                write.delete(Family::Markers, key);
            }
        }
        self.register.entries.write().saving = changed;
    }

    pub(crate) fn finish_saving(&self, committed: bool) {
        self.markers.finish_saving(committed);
        if self.register.entries.read().saving.is_empty() {
            return;
        }
        let mut entries = self.register.entries.write();
        let mut staged = std::mem::take(&mut entries.saving);
        if !committed {
            entries.unsaved.append(&mut staged);
        }
    }
}
