//! Changes markers, and keeps track of those that are not saved yet.

use std::mem;
use std::sync::Arc;

use parking_lot::Mutex;

use super::activity::Activity;
use super::marker::{self, Arrival};
use super::reception::Reception;
use super::{Device, MessageKind};
use crate::db::{Family, Write};
use crate::fix::{Millis, Receipt, Span, TimeRange, Track};

#[derive(Clone, Copy)]
pub(super) enum SaveBy {
    NextCommit,
    /// For a change that a start can work out again from the lanes.
    NextCheckpoint,
}

#[derive(Default)]
struct Unsaved {
    for_commit: Vec<Arc<Device>>,
    for_checkpoint: Vec<Arc<Device>>,
    /// Those in the commit that is under way.
    saving: Vec<Arc<Device>>,
}

#[derive(Default)]
pub(crate) struct Markers {
    unsaved: Mutex<Unsaved>,
}

impl Markers {
    /// Notes a sign of life that came without a fix.
    pub(crate) fn note_contact(&self, device: &Arc<Device>, kind: MessageKind, now: Millis) {
        let mut activity = device.activity.lock();
        activity.reception.note_message(kind);
        activity.sighting.last_seen = Some(now);
        self.save(device, &mut activity, SaveBy::NextCommit);
    }

    /// Moves a marker on by fixes that are read again from a lane or the store.
    pub(crate) fn recall(
        &self,
        device: &Arc<Device>,
        span: &Span<'_>,
        fixes: &Track,
        receipt: Receipt,
    ) {
        if device.is_held {
            return;
        }
        let arrival = Arrival {
            fixes,
            rows: span.rows.clone(),
            receipt,
        };
        let newest = arrival.newest().map(|fix| fix.point.time.min(receipt.at));
        let mut activity = device.activity.lock();
        marker::recall(&mut activity.sighting.marker, &arrival);
        activity.sighting.last_seen = activity.sighting.last_seen.max(newest);
        self.save(device, &mut activity, SaveBy::NextCommit);
    }

    /// Removes the marker and the last contact, each if it is in `range`, and all that is known of its messages.
    pub(crate) fn erase(&self, device: &Arc<Device>, range: TimeRange) {
        let mut activity = device.activity.lock();
        activity.reception = Reception::default();
        activity
            .sighting
            .last_seen
            .take_if(|seen| range.contains(*seen));
        activity
            .sighting
            .marker
            .take_if(|marker| range.contains(marker.point.time));
        self.save(device, &mut activity, SaveBy::NextCommit);
    }

    /// The device is listed before its lock is let go, so whoever finds it flagged need do no more.
    pub(super) fn save(&self, device: &Arc<Device>, activity: &mut Activity, when: SaveBy) {
        match when {
            SaveBy::NextCommit if !activity.awaits_commit => {
                activity.awaits_commit = true;
                self.unsaved.lock().for_commit.push(device.clone());
            }
            SaveBy::NextCheckpoint if !activity.awaits_checkpoint => {
                activity.awaits_checkpoint = true;
                self.unsaved.lock().for_checkpoint.push(device.clone());
            }
            _ => {}
        }
    }

    pub(super) fn stage_unsaved(&self, write: &mut Write, is_checkpoint: bool) {
        let mut unsaved = self.unsaved.lock();
        let mut devices = mem::take(&mut unsaved.for_commit);
        if is_checkpoint {
            devices.append(&mut unsaved.for_checkpoint);
        }
        drop(unsaved);
        for device in &devices {
            let mut activity = device.activity.lock();
            activity.awaits_commit = false;
            activity.awaits_checkpoint &= !is_checkpoint;
            if !activity.has_left {
                write.put_positional(Family::Markers, device.id.as_bytes(), &activity.sighting);
            }
        }
        self.unsaved.lock().saving = devices;
    }

    pub(super) fn finish_saving(&self, committed: bool) {
        let devices = mem::take(&mut self.unsaved.lock().saving);
        if !committed {
            for device in &devices {
                self.save(device, &mut device.activity.lock(), SaveBy::NextCommit);
            }
        }
    }
}
