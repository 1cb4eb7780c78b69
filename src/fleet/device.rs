//! One device, and how it is shown.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use utoipa::ToSchema;

use super::activity::{Activity, Sighting};
use super::marker::Marker;
use super::{Catalogue, Groups, Moment, Profile};
use crate::fix::{Millis, Point};

/// Its registration as it was when it was looked up, and its activity as it is now.
#[derive(Clone)]
pub(crate) struct Device {
    pub id: Arc<str>,
    pub profile: Profile,
    pub is_held: bool,
    pub(super) activity: Arc<Mutex<Activity>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub(crate) enum State {
    Moving,
    Stopped,
    Offline,
    CatchingUp,
    Held,
}

/// Where and how a device is, at one instant.
pub(crate) struct Presence<'a> {
    pub marker: Option<&'a Marker>,
    pub last_seen: Option<Millis>,
    pub state: State,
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
    /// That fix's.
    pub speed_kmh: Option<f64>,
    /// The one that it is in now.
    pub vehicle: Option<String>,
    /// That vehicle's group, which overrides its own.
    pub vehicle_group: Option<String>,
    /// It is in a retired vehicle, and so off the map.
    pub retired: bool,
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

    /// Its marker, without the attributes.
    pub(crate) fn position(&self) -> Option<Point> {
        let sighting = &self.activity.lock().sighting;
        sighting.marker.as_ref().map(|marker| marker.point)
    }

    pub(crate) fn last_seen(&self) -> Option<Millis> {
        self.activity.lock().sighting.last_seen
    }

    /// For each lane, a count before which all of its fixes lie. None if it is known to have fixes that
    /// are in no lane yet.
    pub(crate) fn final_lane_tails(&self, moment: &Moment) -> Option<[u64; 2]> {
        let activity = self.activity.lock();
        let state = self.state_of(&activity, moment);
        let has_more = activity.unreleased > 0 || matches!(state, State::CatchingUp | State::Held);
        (!has_more).then_some(activity.lane_tails)
    }

    /// No packet changes it while `read` runs.
    pub(crate) fn presence<T>(&self, moment: &Moment, read: impl FnOnce(Presence<'_>) -> T) -> T {
        let activity = self.activity.lock();
        read(Presence {
            marker: activity.sighting.marker.as_ref(),
            last_seen: activity.sighting.last_seen,
            state: self.state_of(&activity, moment),
        })
    }

    pub(crate) fn state(&self, moment: &Moment) -> State {
        self.presence(moment, |presence| presence.state)
    }

    pub(super) fn state_of(&self, activity: &Activity, moment: &Moment) -> State {
        let Sighting { last_seen, marker } = &activity.sighting;
        let own_time = activity.time(moment);
        let is_recent =
            |time: Millis, now: Millis| now.since(time) <= moment.settings.offline_after;
        let is_moving =
            |marker: &Marker| marker.moving && is_recent(marker.point.time, own_time.now);
        if self.is_held {
            State::Held
        } else if !last_seen.is_some_and(|seen| is_recent(seen, moment.present.receipt.at)) {
            State::Offline
        } else if activity.backlog.still_to_send(own_time).is_some() {
            State::CatchingUp
        } else if marker.as_ref().is_some_and(is_moving) {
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

    /// A tracker that hangs up by itself has nothing left to send.
    pub(crate) fn note_hang_up(&self) {
        self.activity.lock().backlog.end();
    }

    /// Without what it sent before the reader could see it.
    pub(crate) fn view(
        &self,
        moment: &Moment,
        catalogue: &Catalogue,
        reader: &Groups,
    ) -> DeviceView {
        let vehicle = catalogue.vehicles.carrying(&self.id, moment.now());
        let is_visible = |time: &Millis| catalogue.shows_device(self, *time, reader);
        self.presence(moment, |presence| {
            let point = presence.marker.map(|marker| marker.point);
            let point = point.filter(|point| is_visible(&point.time));
            DeviceView {
                device: self.id.to_string(),
                profile: self.profile.clone(),
                state: presence.state,
                last_seen: presence.last_seen.filter(is_visible),
                last_fix: point.map(|point| point.time),
                speed_kmh: point.and_then(|point| point.speed_kmh.get()),
                vehicle: vehicle.map(|vehicle| vehicle.name.clone()),
                vehicle_group: vehicle.and_then(|vehicle| vehicle.group.clone()),
                retired: catalogue.vehicles.has_retired(&self.id, moment.now()),
            }
        })
    }
}
