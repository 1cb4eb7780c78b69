//! One device, and how it is shown.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::backlog::{Backlog, DeviceTime};
use super::device_clock::DeviceClock;
use super::marker::Marker;
use super::{Admission, Moment};
use crate::fix::{Fix, Millis, SpeedUnit};

/// What the operator has said about a device.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub(crate) struct Profile {
    pub name: Option<String>,
    pub group: Option<String>,
    pub model: Option<String>,
    /// For protocols that do not state one.
    pub speed_unit: Option<SpeedUnit>,
    /// How far its clock is ahead of UTC.
    pub clock_offset_seconds: i64,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Saved {
    pub profile: Profile,
    pub held: bool,
    pub last_seen: Option<Millis>,
    pub marker: Option<Marker>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum State {
    Moving,
    Stopped,
    Offline,
    CatchingUp,
    Held,
}

pub(crate) struct Device {
    pub id: Arc<str>,
    /// For each lane, a count before which all of this device's fixes lie.
    pub lane_tails: [u64; 2],
    /// How often it has had fixes held since they were last released.
    pub(super) unreleased: u64,
    pub(super) saved: Saved,
    pub(super) unsaved: bool,
    pub(super) deferred: bool,
    pub(super) backlog: Backlog,
    pub(super) clock: DeviceClock,
}

#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct DeviceView {
    pub device: String,
    #[serde(flatten)]
    pub profile: Profile,
    pub state: State,
    /// The last contact of any kind.
    pub last_seen: Option<Millis>,
    /// The time of the fix that its marker shows.
    pub last_fix: Option<Millis>,
}

impl Device {
    pub(super) fn new(id: Arc<str>, saved: Saved) -> Self {
        Self {
            id,
            lane_tails: [0; 2],
            unreleased: 0,
            saved,
            unsaved: false,
            deferred: false,
            backlog: Backlog::default(),
            clock: DeviceClock::default(),
        }
    }

    pub(crate) fn profile(&self) -> &Profile {
        &self.saved.profile
    }

    pub(crate) fn is_held(&self) -> bool {
        self.saved.held
    }

    pub(crate) fn last_seen(&self) -> Option<Millis> {
        self.saved.last_seen
    }

    pub(crate) fn position(&self) -> Option<Fix<'_>> {
        self.saved.marker.as_ref().map(Marker::fix)
    }

    pub(super) fn admission(&self) -> Admission {
        let Profile { speed_unit, clock_offset_seconds, .. } = self.saved.profile;
        Admission { held: self.saved.held, speed_unit, clock_offset_seconds }
    }

    pub(super) fn time(&self, Moment { present, settings }: &Moment) -> DeviceTime {
        let now = self.clock.epoch().map_or(present.agreed, |epoch| epoch.time_at(present.uptime));
        DeviceTime { now, uptime: present.uptime, live_window: settings.live_window }
    }

    pub(crate) fn state(&self, moment: &Moment) -> State {
        let own_time = self.time(moment);
        let is_recent = |time: Millis, now: Millis| now.since(time) <= moment.settings.offline_after;
        let is_moving = |marker: &Marker| marker.moving && is_recent(marker.point.time, own_time.now);
        if self.saved.held {
            State::Held
        } else if !self.saved.last_seen.is_some_and(|seen| is_recent(seen, moment.present.receipt.at)) {
            State::Offline
        } else if self.backlog.still_to_send(own_time).is_some() {
            State::CatchingUp
        } else if self.saved.marker.as_ref().is_some_and(is_moving) {
            State::Moving
        } else {
            State::Stopped
        }
    }

    /// Whether it is known to have fixes that are in no lane yet.
    pub(crate) fn has_more_to_come(&self, moment: &Moment) -> bool {
        self.unreleased > 0 || matches!(self.state(moment), State::CatchingUp | State::Held)
    }

    pub(crate) fn view(&self, moment: &Moment) -> DeviceView {
        DeviceView {
            device: self.id.to_string(),
            profile: self.saved.profile.clone(),
            state: self.state(moment),
            last_seen: self.saved.last_seen,
            last_fix: self.position().map(|fix| fix.point.time),
        }
    }
}
