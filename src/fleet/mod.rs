//! Every known device, in memory: who it is, where it is, and how far behind.
//!
//! Changes are made here first, and commits carry those that are not saved yet. So a marker moves
//! even when the disk is full.

mod backlog;
mod clock;
mod device;
mod device_clock;
mod editions;
mod held;
mod marker;
mod observe;
mod register;
mod witnesses;

use std::collections::BTreeSet;
use std::ops::Bound;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::db::{self, Db, Family, Write};
use crate::fix::{Bundle, Millis, SpeedUnit};
use backlog::Buffered;
pub(crate) use backlog::LONGEST_BUFFER;
pub(crate) use clock::{Clock, Present};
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

impl Settings {
    /// Strangers may take only half of the places, so that they cannot shut the fleet out.
    fn held_limit(&self) -> usize {
        self.limit.div_ceil(2)
    }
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
    by_id: HashMap<Arc<str>, Device>,
    in_order: BTreeSet<Arc<str>>,
    by_name: HashMap<String, Vec<Arc<str>>>,
    held: usize,
    /// A device was refused for lack of a place, and none has been freed since.
    has_turned_away: bool,
    /// Some approved device may still have held fixes.
    may_have_unreleased: bool,
    /// The lane tails of devices that have been removed since the start.
    departed: HashMap<Arc<str>, [u64; 2]>,
    /// They change with the approved devices, and when one is found to have more to send.
    editions: editions::Editions,
    unsaved: Vec<Arc<str>>,
    /// Changed by backfill alone, from which the change can be worked out again.
    deferred: Vec<Arc<str>>,
    /// Those in the commit that is under way.
    saving: Vec<Arc<str>>,
}

impl Devices {
    fn insert(&mut self, mut device: Device) {
        device.lane_tails = self.departed.remove(&device.id).unwrap_or(device.lane_tails);
        if !device.saved.held {
            self.editions.change_all();
        }
        self.held += usize::from(device.saved.held);
        if let Some(name) = &device.saved.profile.name {
            self.by_name.entry(name.clone()).or_default().push(device.id.clone());
        }
        self.in_order.insert(device.id.clone());
        self.by_id.insert(device.id.clone(), device);
    }

    fn change<T>(&mut self, id: &str, change: impl FnOnce(&mut Device) -> T) -> Option<T> {
        self.change_deferring(id, false, change)
    }

    fn change_deferring<T>(&mut self, id: &str, may_defer: bool, change: impl FnOnce(&mut Device) -> T) -> Option<T> {
        let device = self.by_id.get_mut(id)?;
        let (is_listed, list) = match may_defer && !device.saved.held {
            true => (&mut device.deferred, &mut self.deferred),
            false => (&mut device.unsaved, &mut self.unsaved),
        };
        if !std::mem::replace(is_listed, true) {
            list.push(device.id.clone());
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
        let full = devices.by_id.len() >= self.settings.limit
            || (unknown == Unknown::Hold && devices.held >= self.settings.held_limit());
        match unknown {
            Unknown::Refuse => Err(Denied::Unknown),
            _ if full => {
                devices.has_turned_away = true;
                Err(Denied::TooMany)
            }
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

    /// Notes that a bundle is in a lane, before the count `lane_tail`. If a tracker sent it from its
    /// buffer, `uploaded` says when.
    pub(crate) fn enqueued(&self, bundle: &Bundle<'_>, lane: usize, lane_tail: u64, uploaded: Option<Present>) {
        let id = bundle.device;
        let Devices { by_id, departed, editions, .. } = &mut *self.devices.lock();
        let tails = match by_id.get_mut(id) {
            Some(device) => {
                let time = uploaded.map(|present| device.time(&Moment { present, settings: self.settings }));
                if let Some(buffered) = time.and_then(|time| Buffered::of(bundle, time.now)) {
                    device.backlog.note_buffered(buffered, self.clock.uptime());
                    device.backlog.start().into_iter().for_each(|start| editions.change_from(start));
                }
                &mut device.lane_tails
            }
            None => departed.entry(id.into()).or_default(),
        };
        tails[lane] = tails[lane].max(lane_tail);
    }

    /// The lane tails of the devices that have left the register and that pass `filter`.
    pub(crate) fn departed_tails(&self, filter: impl Fn(&str) -> bool) -> Vec<[u64; 2]> {
        self.devices.lock().departed.iter().filter(|(id, _)| filter(id)).map(|(_, tails)| *tails).collect()
    }

    pub(crate) fn edition_up_to(&self, time: Millis) -> u64 {
        self.devices.lock().editions.up_to(time)
    }

    /// A tracker that hangs up by itself has nothing left to send.
    pub(crate) fn hung_up(&self, id: &str) {
        if let Some(device) = self.devices.lock().by_id.get_mut(id) {
            device.backlog.end();
        }
    }

    pub(crate) fn stage_unsaved(&self, write: &mut Write, with_deferred: bool) {
        let Devices { by_id, unsaved, deferred, saving, .. } = &mut *self.devices.lock();
        if with_deferred {
            unsaved.append(deferred);
        }
        for id in unsaved.drain(..) {
            match by_id.get_mut(&id) {
                Some(device) => {
                    device.unsaved = false;
                    device.deferred &= !with_deferred;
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
            for (number, id) in (1..).zip(devices.in_order.range((from, Bound::Unbounded)).take(DEVICES_PER_LOCK)) {
                if !visit(&devices.by_id[id]) {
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
        Moment { present: self.clock.present(), settings: self.settings }
    }

    pub(crate) fn census(&self) -> Census {
        let (mut census, moment) = (Census::default(), self.moment());
        self.walk(|device| {
            let state = device.state(&moment);
            census.total += u64::from(state != State::Held);
            census.held += u64::from(state == State::Held);
            census.online += u64::from(!matches!(state, State::Held | State::Offline));
            census.catching_up += u64::from(state == State::CatchingUp);
            census.still_to_send += device.backlog.still_to_send(device.time(&moment)).unwrap_or(0);
        });
        census
    }
}

/// The present, for judging devices' states.
pub(crate) struct Moment {
    present: Present,
    settings: Settings,
}
