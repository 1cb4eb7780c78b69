//! All that a device's own packets change, behind a lock of its own.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Moment;
use super::backlog::{Backlog, DeviceTime};
use super::device_clock::DeviceClock;
use super::marker::Marker;
use super::reception::Reception;
use crate::db::{Family, Write};
use crate::fix::Millis;

/// The part that is stored. It is written for every device at each checkpoint, so it is a positional record.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Sighting {
    pub last_seen: Option<Millis>,
    pub marker: Option<Marker>,
}

#[derive(Default)]
pub(super) struct Activity {
    pub sighting: Sighting,
    /// The last contact as it was last saved. That sighting knew of every record from before then.
    pub saved_contact: Option<Millis>,
    pub backlog: Backlog,
    pub clock: DeviceClock,
    pub reception: Reception,
    /// For each lane, a count before which all of its fixes lie.
    pub lane_tails: [u64; 2],
    /// How often it has had fixes held since they were last released.
    pub unreleased: u64,
    /// It has been removed from the register. If it comes back, it is with a new activity.
    pub has_left: bool,
    pub awaits_commit: bool,
    pub awaits_checkpoint: bool,
}

impl Activity {
    pub(super) fn stage_sighting(&mut self, id: &str, write: &mut Write) {
        if !self.has_left {
            write.put_positional(Family::Markers, id.as_bytes(), &self.sighting);
            self.saved_contact = self.sighting.last_seen;
        }
    }

    /// Whether `time` is no earlier than the saved contact, and at most `reach` later.
    pub(super) fn follows_saved_contact(&self, time: Millis, reach: Duration) -> bool {
        self.saved_contact
            .is_some_and(|saved| saved <= time && time.since(saved) <= reach)
    }

    pub(super) fn time(&self, Moment { present, settings }: &Moment) -> DeviceTime {
        let now = self
            .clock
            .epoch()
            .map_or(present.agreed, |epoch| epoch.time_at(present.uptime));
        DeviceTime {
            now,
            uptime: present.uptime,
            live_window: settings.live_window,
        }
    }

    pub(super) fn marker_time(&self) -> Option<Millis> {
        self.sighting
            .marker
            .as_ref()
            .map(|marker| marker.point.time)
    }
}
