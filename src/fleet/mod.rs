//! Every known device, in memory: who it is, where it is, and how far behind.
//!
//! Changes are made here first, and each commit carries those that are not saved yet. So a marker
//! moves even when the disk is full, and after a restart none is behind an acknowledged fix.

mod backlog;
mod clock;
mod device;
mod marker;
mod register;

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::db::{self, Db, Family, Write};
use crate::fix::{Millis, Receipt, Span, SpeedUnit, Track};
pub(crate) use backlog::Buffered;
pub(crate) use clock::Clock;
pub(crate) use device::{Device, DeviceView, Profile, State};
pub(crate) use register::{ProfileChange, RegisterError};

/// A walk over the fleet lets go of the lock this often, so that ingest never waits for all of it.
const DEVICES_PER_LOCK: usize = 256;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub unknown: Unknown,
    pub limit: usize,
    pub offline_after: Duration,
    pub live_window: Duration,
}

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

/// How a device's fixes are to be treated.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Admission {
    pub held: bool,
    pub speed_unit: Option<SpeedUnit>,
    pub clock_offset_seconds: i64,
}

/// Who is handing in fixes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Sender {
    /// A device, or a program on its behalf, over the network.
    Network,
    /// An import, a replay or an approval: not contact, and never a stranger.
    Operator,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Census {
    pub total: u64,
    pub online: u64,
    pub held: u64,
    pub catching_up: u64,
    /// The fixes that devices still seem to have buffered.
    pub still_to_send: u64,
}

#[derive(Default)]
struct Devices {
    by_id: BTreeMap<Arc<str>, Device>,
    by_name: HashMap<String, Vec<Arc<str>>>,
    held: usize,
    unsaved: Vec<Arc<str>>,
    /// Those in the commit that is under way.
    saving: Vec<Arc<str>>,
}

impl Devices {
    fn insert(&mut self, device: Device) {
        self.held += usize::from(device.saved.held);
        if let Some(name) = &device.saved.profile.name {
            self.by_name.entry(name.clone()).or_default().push(device.id.clone());
        }
        self.by_id.insert(device.id.clone(), device);
    }

    fn change<T>(&mut self, id: &str, change: impl FnOnce(&mut Device) -> T) -> Option<T> {
        let device = self.by_id.get_mut(id)?;
        device.version += 1;
        if !std::mem::replace(&mut device.unsaved, true) {
            self.unsaved.push(device.id.clone());
        }
        Some(change(device))
    }
}

pub(crate) struct Fleet {
    pub settings: Settings,
    pub clock: Clock,
    devices: Mutex<Devices>,
}

impl Fleet {
    pub(crate) fn open(db: &Db, settings: Settings) -> db::Result<Self> {
        let mut devices = Devices::default();
        db.each(Family::Devices, &[], |id, saved| {
            devices.insert(Device::new(String::from_utf8_lossy(id).into(), saved))
        })?;
        Ok(Self { settings, clock: Clock::open(db)?, devices: devices.into() })
    }

    /// Registers a new device if the settings allow it.
    pub(crate) fn admit(&self, id: &str, sender: Sender) -> Result<Admission, Denied> {
        let mut devices = self.devices.lock();
        if let Some(device) = devices.by_id.get(id) {
            return Ok(device.admission());
        }
        let unknown = if sender == Sender::Operator { Unknown::Accept } else { self.settings.unknown };
        // Strangers may take only half of the places, so that they cannot shut the fleet out.
        let full = devices.by_id.len() >= self.settings.limit
            || (unknown == Unknown::Hold && devices.held >= self.settings.limit.div_ceil(2));
        match unknown {
            Unknown::Refuse => Err(Denied::Unknown),
            _ if full => Err(Denied::TooMany),
            _ => {
                devices.insert(Device::new(
                    id.into(),
                    device::Saved { held: unknown == Unknown::Hold, ..Default::default() },
                ));
                devices.change(id, |device| device.admission()).ok_or(Denied::Unknown)
            }
        }
    }

    /// Notes a sign of life that came without a fix.
    pub(crate) fn contact(&self, id: &str, now: Millis) {
        self.devices.lock().change(id, |device| device.saved.last_seen = Some(now));
    }

    /// Takes in a span of `fixes`, whether or not there will be room to keep them.
    pub(crate) fn observe(&self, span: &Span<'_>, fixes: &Track, receipt: Receipt, sender: Sender) {
        let points = &fixes.points()[span.rows.clone()];
        let Some(newest) = points.iter().map(|point| point.time).max() else { return };
        let testimony = self.devices.lock().change(span.device, |device| {
            if sender == Sender::Network {
                device.saved.last_seen = Some(receipt.at);
            } else if device.saved.last_seen.is_none_or(|seen| seen < newest) {
                device.saved.last_seen = Some(newest.min(receipt.at));
            }
            if device.saved.held {
                return None;
            }
            device.backlog.note_newest(
                device.saved.marker.as_ref().map(|marker| marker.point.time),
                newest,
                receipt.at,
                self.settings.live_window,
            );
            marker::advance(&mut device.saved.marker, span.rows.clone().map(|row| fixes.get(row)), receipt);
            // A fix that was given the server's own time says nothing about the server's clock.
            (sender == Sender::Network && newest != receipt.at)
                .then(|| device.witness.testify(newest, receipt.at, Instant::now()))
        });
        if let Some(testimony) = testimony.flatten() {
            self.clock.hear(testimony);
        }
    }

    /// Notes that a device's fixes are in a lane, before the count `lane_tail`.
    pub(crate) fn enqueued(&self, id: &str, lane: usize, lane_tail: u64, buffered: Option<Buffered>) {
        if let Some(device) = self.devices.lock().by_id.get_mut(id) {
            device.lane_tails[lane] = device.lane_tails[lane].max(lane_tail);
            if let Some(buffered) = buffered {
                device.backlog.note_buffered(buffered, Instant::now());
            }
        }
    }

    /// A tracker that hangs up by itself has nothing left to send.
    pub(crate) fn hung_up(&self, id: &str) {
        if let Some(device) = self.devices.lock().by_id.get_mut(id) {
            device.backlog.end();
        }
    }

    pub(crate) fn stage_unsaved(&self, write: &mut Write) {
        let Devices { by_id, unsaved, saving, .. } = &mut *self.devices.lock();
        for id in unsaved.drain(..) {
            match by_id.get_mut(&id) {
                Some(device) => {
                    device.unsaved = false;
                    write.put(Family::Devices, id.as_bytes(), &device.saved);
                }
                None => write.delete(Family::Devices, id.as_bytes()),
            }
            saving.push(id);
        }
    }

    pub(crate) fn finish_saving(&self, committed: bool) {
        let devices = &mut *self.devices.lock();
        for id in std::mem::take(&mut devices.saving).into_iter().filter(|_| !committed) {
            if devices.change(&id, |_| ()).is_none() {
                devices.unsaved.push(id);
            }
        }
    }

    pub(crate) fn with<T>(&self, id: &str, read: impl FnOnce(&Device) -> T) -> Option<T> {
        self.devices.lock().by_id.get(id).map(read)
    }

    /// Visits the devices in order of id, from the one after `after`, until `visit` says to stop.
    pub(crate) fn walk_after(&self, mut after: Option<Arc<str>>, mut visit: impl FnMut(&Device) -> bool) {
        loop {
            let devices = self.devices.lock();
            let from = after.take().map_or(Bound::Unbounded, Bound::Excluded);
            for (number, (id, device)) in
                (1..).zip(devices.by_id.range((from, Bound::Unbounded)).take(DEVICES_PER_LOCK))
            {
                if !visit(device) {
                    return;
                }
                after = (number == DEVICES_PER_LOCK).then(|| id.clone());
            }
            parking_lot::MutexGuard::unlock_fair(devices);
            if after.is_none() {
                return;
            }
        }
    }

    pub(crate) fn walk(&self, mut visit: impl FnMut(&Device)) {
        self.walk_after(None, |device| {
            visit(device);
            true
        });
    }

    pub(crate) fn moment(&self) -> Moment {
        Moment { now: Millis::now(), instant: Instant::now(), settings: self.settings }
    }

    pub(crate) fn census(&self) -> Census {
        let (mut census, moment) = (Census::default(), self.moment());
        self.walk(|device| {
            let state = device.state(&moment);
            census.total += u64::from(state != State::Held);
            census.held += u64::from(state == State::Held);
            census.online += u64::from(!matches!(state, State::Held | State::Offline));
            census.catching_up += u64::from(state == State::CatchingUp);
            census.still_to_send += device.backlog.still_to_send(&moment).unwrap_or(0);
        });
        census
    }
}

/// The present, for judging devices' states.
pub(crate) struct Moment {
    now: Millis,
    instant: Instant,
    settings: Settings,
}
