//! Which approved devices still have held fixes, so that nothing has to search the database for them.

use std::sync::Arc;

use super::Fleet;

/// A device whose held fixes are to move into a lane.
pub(crate) struct Unreleased {
    pub device: Arc<str>,
    times_held: u64,
}

impl Fleet {
    /// Call once the fixes are committed: the device may have been approved while they waited.
    pub(crate) fn note_held_fixes(&self, id: &str) {
        let devices = &mut *self.devices.lock();
        if let Some(device) = devices.by_id.get_mut(id) {
            device.unreleased += 1;
            if !device.saved.held {
                devices.may_have_unreleased = true;
                devices.editions.change_all();
            }
        }
    }

    /// They are listed again each time until they are noted as released.
    pub(crate) fn unreleased(&self) -> Vec<Unreleased> {
        let mut found = Vec::new();
        if std::mem::take(&mut self.devices.lock().may_have_unreleased) {
            self.walk(|device| {
                if !device.saved.held && device.unreleased > 0 {
                    found.push(Unreleased { device: device.id.clone(), times_held: device.unreleased });
                }
            });
            self.devices.lock().may_have_unreleased |= !found.is_empty();
        }
        found
    }

    pub(crate) fn note_released(&self, released: &Unreleased) {
        if let Some(device) = self.devices.lock().by_id.get_mut(&released.device) {
            device.unreleased = device.unreleased.saturating_sub(released.times_held);
        }
    }

    pub(crate) fn held_devices(&self) -> Vec<Arc<str>> {
        let mut held = Vec::new();
        self.walk(|device| held.extend(device.is_held().then(|| device.id.clone())));
        held
    }
}
