//! One device, and how it is shown.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use utoipa::ToSchema;

use super::activity::Activity;
use super::marker::Marker;
use super::{Moment, Profile};
use crate::fix::{Millis, Point};

/// Its registration as it was when it was looked up, and its activity as it is now.
#[derive(Clone)]
pub(crate) struct Device {
    pub id: Arc<str>,
    pub profile: Profile,
    pub is_held: bool,
    pub(super) activity: Arc<Mutex<Activity>>,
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
    pub(super) fn new(id: &str, profile: Profile, is_held: bool, activity: Activity) -> Self {
        Self {
            id: id.into(),
            profile,
            is_held,
            activity: Arc::new(activity.into()),
        }
    }

    pub(crate) fn last_seen(&self) -> Option<Millis> {
        self.activity.lock().sighting.last_seen
    }

    pub(crate) fn marker(&self) -> Option<Marker> {
        self.activity.lock().sighting.marker.clone()
    }

    /// Its marker, without the attributes.
    pub(crate) fn position(&self) -> Option<Point> {
        self.activity
            .lock()
            .sighting
            .marker
            .as_ref()
            .map(|marker| marker.point)
    }

    /// For each lane, a count before which all of its fixes lie.
    pub(crate) fn lane_tails(&self) -> [u64; 2] {
        self.activity.lock().lane_tails
    }

    pub(crate) fn state(&self, moment: &Moment) -> State {
        let activity = self.activity.lock();
        let own_time = activity.time(moment);
        let is_recent =
            |time: Millis, now: Millis| now.since(time) <= moment.settings.offline_after;
        let is_moving =
            |marker: &Marker| marker.moving && is_recent(marker.point.time, own_time.now);
        if self.is_held {
            State::Held
        } else if !activity
            .sighting
            .last_seen
            .is_some_and(|seen| is_recent(seen, moment.present.receipt.at))
        {
            State::Offline
        } else if activity.backlog.still_to_send(own_time).is_some() {
            State::CatchingUp
        } else if activity.sighting.marker.as_ref().is_some_and(is_moving) {
            State::Moving
        } else {
            State::Stopped
        }
    }

    /// The fixes that it still seems to have buffered.
    pub(super) fn still_to_send(&self, moment: &Moment) -> u64 {
        let activity = self.activity.lock();
        activity
            .backlog
            .still_to_send(activity.time(moment))
            .unwrap_or(0)
    }

    /// Whether it is known to have fixes that are in no lane yet.
    pub(crate) fn has_more_to_come(&self, moment: &Moment) -> bool {
        let has_unreleased = self.activity.lock().unreleased > 0;
        has_unreleased || matches!(self.state(moment), State::CatchingUp | State::Held)
    }

    /// A tracker that hangs up by itself has nothing left to send.
    pub(crate) fn note_hang_up(&self) {
        self.activity.lock().backlog.end();
    }

    pub(crate) fn view(&self, moment: &Moment) -> DeviceView {
        DeviceView {
            device: self.id.to_string(),
            profile: self.profile.clone(),
            state: self.state(moment),
            last_seen: self.last_seen(),
            last_fix: self.position().map(|point| point.time),
        }
    }
}
