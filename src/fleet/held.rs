//! Which approved devices still have held fixes, so that nothing has to search the database for them.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::Register;

/// A device whose held fixes are to move into a lane.
pub(crate) struct Unreleased {
    pub device: Arc<str>,
    times_held: u64,
}

impl Register {
    /// Call once the fixes are committed: the device may have been approved while they waited.
    pub(crate) fn note_held_fixes(&self, id: &str) {
        let entries = self.entries.read();
        let Some(device) = entries.by_id.get(id) else {
            return;
        };
        device.activity.lock().unreleased += 1;
        if !device.is_held {
            self.may_have_unreleased.store(true, Ordering::SeqCst);
            self.editions.lock().change_all();
        }
    }

    /// They are listed again each time until they are noted as released.
    pub(crate) fn unreleased(&self) -> Vec<Unreleased> {
        let mut found = Vec::new();
        if self.may_have_unreleased.swap(false, Ordering::SeqCst) {
            self.walk(|device| {
                let times_held = device.activity.lock().unreleased;
                if !device.is_held && times_held > 0 {
                    found.push(Unreleased {
                        device: device.id.clone(),
                        times_held,
                    });
                }
            });
            self.may_have_unreleased
                .fetch_or(!found.is_empty(), Ordering::SeqCst);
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
