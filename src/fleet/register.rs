//! What an operator does to the register. Each change is saved by the next commit.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::device::Saved;
use super::device_clock::DeviceClock;
use super::{Device, Devices, Fleet, Profile, Unknown};
use crate::fix::{SpeedUnit, TimeRange, check_device_id};

const MAX_LABEL_BYTES: usize = 128;
const MAX_CLOCK_OFFSET_SECONDS: i64 = 24 * 3600;

#[derive(Debug, thiserror::Error)]
pub(crate) enum RegisterError {
    #[error("no device has the id or the name {0:?}")]
    Unknown(String),
    #[error("{1} devices have the name {0:?}: use an id")]
    Ambiguous(String, usize),
    #[error("{0}")]
    Invalid(String),
}

/// Leaves alone what it does not give. An empty text removes a label.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ProfileChange {
    pub name: Option<String>,
    pub group: Option<String>,
    pub model: Option<String>,
    pub speed_unit: Option<SpeedUnit>,
    pub clock_offset_seconds: Option<i64>,
}

impl ProfileChange {
    pub(crate) fn check(&self, id: &str) -> Result<(), String> {
        check_device_id(id)?;
        for (what, label) in [("name", &self.name), ("group", &self.group), ("model", &self.model)] {
            if label.as_ref().is_some_and(|label| label.len() > MAX_LABEL_BYTES || label.chars().any(char::is_control))
            {
                return Err(format!("a {what} has at most {MAX_LABEL_BYTES} bytes and no control character"));
            }
        }
        if self
            .clock_offset_seconds
            .is_some_and(|offset| !(-MAX_CLOCK_OFFSET_SECONDS..=MAX_CLOCK_OFFSET_SECONDS).contains(&offset))
        {
            return Err("a clock offset is at most 24 hours either way".to_owned());
        }
        Ok(())
    }

    fn apply(self, profile: &mut Profile) {
        for (label, new) in
            [(&mut profile.name, self.name), (&mut profile.group, self.group), (&mut profile.model, self.model)]
        {
            if let Some(new) = new {
                *label = Some(new).filter(|new| !new.is_empty());
            }
        }
        profile.speed_unit = self.speed_unit.or(profile.speed_unit);
        profile.clock_offset_seconds = self.clock_offset_seconds.unwrap_or(profile.clock_offset_seconds);
    }
}

impl Devices {
    fn take(&mut self, id: &str) -> Option<Device> {
        self.change(id, |_| ());
        let device = self.by_id.remove(id)?;
        self.in_order.remove(id);
        self.held -= usize::from(device.saved.held);
        if let Some(name) = &device.saved.profile.name
            && let Some(namesakes) = self.by_name.get_mut(name)
        {
            namesakes.retain(|namesake| **namesake != *id);
            if namesakes.is_empty() {
                self.by_name.remove(name);
            }
        }
        Some(device)
    }
}

impl Fleet {
    /// An id wins over a name.
    pub(crate) fn resolve(&self, id_or_name: &str) -> Result<Arc<str>, RegisterError> {
        let devices = self.devices.lock();
        match (devices.by_id.get_key_value(id_or_name), devices.by_name.get(id_or_name).map(Vec::as_slice)) {
            (Some((id, _)), _) | (None, Some([id])) => Ok(id.clone()),
            (None, Some(namesakes)) => Err(RegisterError::Ambiguous(id_or_name.to_owned(), namesakes.len())),
            (None, None) => Err(RegisterError::Unknown(id_or_name.to_owned())),
        }
    }

    pub(crate) fn knows(&self, id: &str) -> bool {
        self.with(id, |_| ()).is_some()
    }

    pub(crate) fn is_approved(&self, id: &str) -> bool {
        self.with(id, Device::is_held) == Some(false)
    }

    pub(crate) fn is_held(&self, id: &str) -> bool {
        self.with(id, Device::is_held) == Some(true)
    }

    /// Fails unless the register has room for this many more.
    pub(crate) fn check_room(&self, new_devices: usize) -> Result<(), RegisterError> {
        let limit = self.settings.limit;
        let room = limit.saturating_sub(self.devices.lock().by_id.len());
        if new_devices <= room {
            return Ok(());
        }
        Err(RegisterError::Invalid(format!(
            "the register is full: devices.limit is {limit}, which leaves room for {room} and not for {new_devices}"
        )))
    }

    /// Why new devices are being turned away, if they are.
    pub(crate) fn lack_of_room(&self) -> Option<String> {
        let devices = self.devices.lock();
        if self.settings.unknown == Unknown::Hold && devices.held >= self.settings.held_limit() {
            Some(format!(
                "{} devices await approval, which is half of devices.limit, so no new one is let in: approve those \
                 that are yours, and run `trackyard devices remove --held`",
                devices.held
            ))
        } else if devices.has_turned_away && devices.by_id.len() >= self.settings.limit {
            Some(format!("devices.limit is {}, and new devices have been turned away", self.settings.limit))
        } else {
            None
        }
    }

    /// Adds the device if it is new. With `approve`, it is no longer held. The caller has checked the
    /// change, and that there is room.
    pub(crate) fn put(&self, id: &str, change: ProfileChange, approve: bool) {
        let mut devices = self.devices.lock();
        let mut device = devices.take(id).unwrap_or_else(|| Device::new(id.into(), Saved::default()));
        if change.clock_offset_seconds.is_some_and(|offset| offset != device.saved.profile.clock_offset_seconds) {
            device.clock = DeviceClock::default();
        }
        change.apply(&mut device.saved.profile);
        device.saved.held &= !approve;
        devices.may_have_unreleased |= device.unreleased > 0;
        devices.insert(device);
        devices.change(id, |_| ());
    }

    pub(crate) fn remove(&self, id: &str) {
        let mut devices = self.devices.lock();
        if let Some(device) = devices.take(id).filter(|device| device.lane_tails != [0; 2]) {
            devices.departed.insert(device.id, device.lane_tails);
        }
        devices.editions.change_all();
        devices.has_turned_away = false;
    }

    /// Removes the marker if its fix is in `range`, and says whether it did.
    pub(crate) fn forget_position(&self, id: &str, range: TimeRange) -> bool {
        let forget = |device: &mut Device| {
            device.saved.last_seen.take_if(|seen| range.contains(*seen));
            device.saved.marker.take_if(|marker| range.contains(marker.point.time)).is_some()
        };
        self.devices.lock().change(id, forget).unwrap_or(false)
    }
}
