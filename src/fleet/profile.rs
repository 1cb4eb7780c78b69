//! What an operator can say about a device.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::catalogue::check_label;
use crate::fix::{SpeedUnit, check_device_id};

pub(super) const MAX_CLOCK_OFFSET_SECONDS: i64 = 24 * 3600;

#[derive(Clone, Debug, Default, PartialEq, Serialize, ToSchema)]
pub(crate) struct Profile {
    pub name: Option<String>,
    pub group: Option<String>,
    pub model: Option<String>,
    /// For protocols that do not state one.
    pub speed_unit: Option<SpeedUnit>,
    /// How far its clock is ahead of UTC.
    pub clock_offset_seconds: i64,
}

/// Leaves alone what it does not give. An empty text removes a label.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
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
        for (what, label) in [
            ("a name", &self.name),
            ("a group", &self.group),
            ("a model", &self.model),
        ] {
            check_label(what, label.as_deref().unwrap_or_default())?;
        }
        if self.clock_offset_seconds.is_some_and(|offset| {
            !(-MAX_CLOCK_OFFSET_SECONDS..=MAX_CLOCK_OFFSET_SECONDS).contains(&offset)
        }) {
            return Err("a clock offset is at most 24 hours either way".to_owned());
        }
        Ok(())
    }

    pub(crate) fn apply(self, profile: &mut Profile) {
        for (label, new) in [
            (&mut profile.name, self.name),
            (&mut profile.group, self.group),
            (&mut profile.model, self.model),
        ] {
            if let Some(new) = new {
                *label = Some(new).filter(|new| !new.is_empty());
            }
        }
        profile.speed_unit = self.speed_unit.or(profile.speed_unit);
        profile.clock_offset_seconds = self
            .clock_offset_seconds
            .unwrap_or(profile.clock_offset_seconds);
    }
}
