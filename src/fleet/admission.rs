//! Who gets into the register without an operator's word, and how many.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::activity::Activity;
use super::register::Entries;
use super::{Device, Profile, Register, RegisterError};

/// What to do with a device that is not in the register.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Unknown {
    #[default]
    Accept,
    Hold,
    Refuse,
}

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Denied {
    #[error("the device is not in the register")]
    Unknown,
    #[error("the limit on devices has been reached")]
    TooMany,
}

/// Who is handing in fixes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Sender {
    /// A device, or a program on its behalf, over the network.
    Network,
    /// An import, a replay or an approval: not contact, and never a stranger.
    Operator,
    /// Another Trackyard. Its devices are no strangers, and their fixes are live if they are of now.
    Depot,
}

impl Register {
    /// Registers a new device if the settings allow it.
    pub(crate) fn admit(&self, id: &str, sender: Sender) -> Result<Arc<Device>, Denied> {
        if let Some(device) = self.get(id) {
            return Ok(device);
        }
        let unknown = match sender {
            Sender::Network => self.settings.unknown,
            Sender::Operator | Sender::Depot => Unknown::Accept,
        };
        if unknown == Unknown::Refuse {
            return Err(Denied::Unknown);
        }
        let is_held = unknown == Unknown::Hold;
        let is_full = |entries: &Entries| {
            entries.by_id.len() >= self.settings.limit
                || (is_held && entries.held >= self.settings.held_limit())
        };
        // Strangers keep trying, and whoever waits to write holds up every packet.
        let entries = self.entries.read();
        if entries.has_turned_away && is_full(&entries) && !entries.by_id.contains_key(id) {
            return Err(Denied::TooMany);
        }
        drop(entries);
        let mut entries = self.entries.write();
        if let Some(admitted_meanwhile) = entries.by_id.get(id) {
            return Ok(admitted_meanwhile.clone());
        }
        if is_full(&entries) {
            entries.has_turned_away = true;
            return Err(Denied::TooMany);
        }
        let device = Arc::new(Device::new(
            id,
            Profile::default(),
            is_held,
            Activity::default(),
        ));
        self.add(&mut entries, device.clone());
        Ok(device)
    }

    pub(crate) fn free_places(&self) -> usize {
        self.settings.limit.saturating_sub(self.len())
    }

    /// Fails unless the register has room for this many more.
    pub(crate) fn check_room(&self, new_devices: usize) -> Result<(), RegisterError> {
        let limit = self.settings.limit;
        let room = self.free_places();
        if new_devices <= room {
            return Ok(());
        }
        Err(RegisterError::Invalid(format!(
            "the register is full: devices.limit is {limit}, which leaves room for {room} and not for {new_devices}"
        )))
    }

    /// Why new devices are being turned away, if they are.
    pub(crate) fn lack_of_room(&self) -> Option<String> {
        let entries = self.entries.read();
        if self.settings.unknown == Unknown::Hold && entries.held >= self.settings.held_limit() {
            Some(format!(
                "{} devices await approval, which is half of devices.limit, so no new one is let in: approve those \
                 that are yours, and run `trackyard devices remove --held`",
                entries.held
            ))
        } else if entries.has_turned_away && entries.by_id.len() >= self.settings.limit {
            Some(format!(
                "devices.limit is {}, and new devices have been turned away",
                self.settings.limit
            ))
        } else {
            None
        }
    }
}
