//! Which devices there are, and what an operator has said of them. The next commit saves each change.

use std::collections::BTreeMap;
use std::ops::{Bound, ControlFlow};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use foldhash::HashMap;
use parking_lot::{Mutex, RwLock};

use super::activity::Activity;
use super::device_clock::DeviceClock;
use super::editions::Editions;
use super::{Device, Profile, ProfileChange, Settings};
use crate::fix::{LaneId, Millis};

/// A walk takes this many at a time, so that a new device never waits for all of it.
const DEVICES_PER_LOCK: usize = 256;

#[derive(Debug, thiserror::Error)]
pub(crate) enum RegisterError {
    #[error("no device has the id or the name {0:?}")]
    Unknown(String),
    #[error("{1} devices have the name {0:?}: use an id")]
    Ambiguous(String, usize),
    #[error("the vehicle {0:?} has no tracker now")]
    NoTracker(String),
    #[error("{0}")]
    Invalid(String),
}

#[derive(Default)]
pub(super) struct Entries {
    pub by_id: HashMap<Arc<str>, Arc<Device>>,
    in_order: BTreeMap<Arc<str>, Arc<Device>>,
    by_name: HashMap<String, Vec<Arc<str>>>,
    pub held: usize,
    /// A device was refused for lack of a place, and none has been freed since.
    pub has_turned_away: bool,
    /// The lane tails of devices that have been removed since the start.
    departed: HashMap<Arc<str>, [u64; 2]>,
    pub unsaved: Vec<Arc<str>>,
    /// Those in the commit that is under way.
    pub saving: Vec<Arc<str>>,
}

impl Entries {
    pub(super) fn insert(&mut self, device: Arc<Device>) {
        if let Some(lane_tails) = self.departed.remove(&device.id) {
            device.activity.lock().lane_tails = lane_tails;
        }
        self.held += usize::from(device.is_held);
        if let Some(name) = &device.profile.name {
            self.by_name
                .entry(name.clone())
                .or_default()
                .push(device.id.clone());
        }
        self.in_order.insert(device.id.clone(), device.clone());
        self.by_id.insert(device.id.clone(), device);
    }

    fn take(&mut self, id: &str) -> Option<Arc<Device>> {
        let device = self.by_id.remove(id)?;
        self.in_order.remove(id);
        self.held -= usize::from(device.is_held);
        if let Some(name) = &device.profile.name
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

pub(crate) struct Register {
    pub(super) settings: Settings,
    /// Look-ups and walks share it, so a walker of low priority that loses the processor holds up no packet.
    pub(super) entries: RwLock<Entries>,
    /// They change with the approved devices, and when one is found to have more to send.
    pub(super) editions: Mutex<Editions>,
    /// Some approved device may still have held fixes.
    pub(super) may_have_unreleased: AtomicBool,
}

impl Register {
    pub(crate) fn get(&self, id: &str) -> Option<Arc<Device>> {
        self.entries.read().by_id.get(id).cloned()
    }

    /// An id wins over a name.
    pub(crate) fn resolve(&self, id_or_name: &str) -> Result<Arc<str>, RegisterError> {
        let entries = self.entries.read();
        if let Some(device) = entries.by_id.get(id_or_name) {
            return Ok(device.id.clone());
        }
        match entries.by_name.get(id_or_name).map(Vec::as_slice) {
            Some([id]) => Ok(id.clone()),
            Some(namesakes) => Err(RegisterError::Ambiguous(
                id_or_name.to_owned(),
                namesakes.len(),
            )),
            None => Err(RegisterError::Unknown(id_or_name.to_owned())),
        }
    }

    /// The ids of those that have this name.
    pub(super) fn named(&self, name: &str) -> Vec<Arc<str>> {
        let entries = self.entries.read();
        entries.by_name.get(name).cloned().unwrap_or_default()
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.read().by_id.len()
    }

    pub(crate) fn knows(&self, id: &str) -> bool {
        self.get(id).is_some()
    }

    pub(crate) fn is_approved(&self, id: &str) -> bool {
        self.get(id).is_some_and(|device| !device.is_held)
    }

    pub(crate) fn is_held(&self, id: &str) -> bool {
        self.get(id).is_some_and(|device| device.is_held)
    }

    /// Visits the devices in order of id, from the one after `after`, with no lock held.
    pub(crate) fn walk_after(
        &self,
        mut after: Option<Arc<str>>,
        mut visit: impl FnMut(&Device) -> ControlFlow<()>,
    ) {
        loop {
            let from = after.map_or(Bound::Unbounded, Bound::Excluded);
            let entries = self.entries.read();
            let following = entries.in_order.range((from, Bound::Unbounded));
            let page: Vec<_> = following
                .take(DEVICES_PER_LOCK)
                .map(|(_, device)| device.clone())
                .collect();
            drop(entries);
            if page.iter().try_for_each(|device| visit(device)).is_break()
                || page.len() < DEVICES_PER_LOCK
            {
                return;
            }
            after = page.last().map(|device| device.id.clone());
        }
    }

    pub(crate) fn walk(&self, mut visit: impl FnMut(&Device)) {
        self.walk_after(None, |device| {
            visit(device);
            ControlFlow::Continue(())
        });
    }

    /// Adds the device if it is new. With `approve`, it is no longer held. The caller has checked the
    /// change, and that there is room.
    pub(crate) fn put(&self, id: &str, change: ProfileChange, approve: bool) {
        let mut entries = self.entries.write();
        let mut device = match entries.take(id) {
            Some(known) => Device::clone(&known),
            None => Device::new(id, Profile::default(), false, Activity::default()),
        };
        if change
            .clock_offset_seconds
            .is_some_and(|offset| offset != device.profile.clock_offset_seconds)
        {
            let mut activity = device.activity.lock();
            activity.clock = DeviceClock::default();
            activity.reception.lead_ms = None;
        }
        change.apply(&mut device.profile);
        device.is_held &= !approve;
        let has_unreleased = device.activity.lock().unreleased > 0;
        self.may_have_unreleased
            .fetch_or(has_unreleased, Ordering::SeqCst);
        self.add(&mut entries, Arc::new(device));
    }

    pub(super) fn add(&self, entries: &mut Entries, device: Arc<Device>) {
        if !device.is_held {
            self.editions.lock().change_all();
        }
        entries.unsaved.push(device.id.clone());
        entries.insert(device);
    }

    pub(crate) fn remove(&self, id: &str) {
        let mut entries = self.entries.write();
        if let Some(device) = entries.take(id) {
            let mut activity = device.activity.lock();
            activity.has_left = true;
            if activity.lane_tails != [0; 2] {
                entries
                    .departed
                    .insert(device.id.clone(), activity.lane_tails);
            }
            entries.unsaved.push(device.id.clone());
        }
        entries.has_turned_away = false;
        self.editions.lock().change_all();
    }

    /// For a device that was removed while its packet waited, and may be back by now.
    pub(super) fn raise_tail_of_departed(&self, id: &Arc<str>, lane: LaneId, lane_tail: u64) {
        let raise = |tails: &mut [u64; 2]| tails[lane] = tails[lane].max(lane_tail);
        let mut entries = self.entries.write();
        match entries.by_id.get(id) {
            Some(returned) => raise(&mut returned.activity.lock().lane_tails),
            None => raise(entries.departed.entry(id.clone()).or_default()),
        }
    }

    /// The lane tails of the devices that have left and that pass `filter`.
    pub(crate) fn departed_tails(&self, filter: impl Fn(&str) -> bool) -> Vec<[u64; 2]> {
        self.entries
            .read()
            .departed
            .iter()
            .filter(|(id, _)| filter(id))
            .map(|(_, tails)| *tails)
            .collect()
    }

    pub(crate) fn edition_up_to(&self, time: Millis) -> u64 {
        self.editions.lock().up_to(time)
    }
}
