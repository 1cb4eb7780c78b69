//! Which approved devices still have held fixes, so that nothing has to search the database for them.

use std::sync::Arc;

use super::Register;

/// A device whose held fixes are to move into a lane.
pub(crate) struct Unreleased {
    pub device: Arc<str>,
    times_held: u64,
}

impl Register {
    /// Call once the fixes are committed: the device may have been approved while they waited.
    pub(crate) fn note_held_fixes(&self, id: &str) {
        let mut entries = self.entries.lock();
        let Some(device) = entries.by_id.get(id) else {
            return;
        };
        device.activity.lock().unreleased += 1;
        if !device.is_held {
            entries.may_have_unreleased = true;
            self.editions.lock().change_all();
        }
    }

    /// They are listed again each time until they are noted as released.
    pub(crate) fn unreleased(&self) -> Vec<Unreleased> {
        let mut found = Vec::new();
        if std::mem::take(&mut self.entries.lock().may_have_unreleased) {
            self.walk(|device| {
                let times_held = device.activity.lock().unreleased;
                if !device.is_held && times_held > 0 {
                    found.push(Unreleased {
                        device: device.id.clone(),
                        times_held,
                    });
                }
            });
            self.entries.lock().may_have_unreleased |= !found.is_empty();
        }
        found
    }

    pub(crate) fn note_released(&self, released: &Unreleased) {
        if let Some(device) = self.get(&released.device) {
            let mut activity = device.activity.lock();
            activity.unreleased = activity.unreleased.saturating_sub(released.times_held);
        }
    }

    pub(crate) fn held_devices(&self) -> Vec<Arc<str>> {
        let mut held = Vec::new();
        self.walk(|device| {
            if device.is_held {
                held.push(device.id.clone());
            }
        });
        held
    }
}
