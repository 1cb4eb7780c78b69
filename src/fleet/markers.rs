//! Changes markers, and keeps track of those that are not saved yet.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::activity::Activity;
use super::marker::{self, Arrival};
use super::reception::Reception;
use super::{Device, MessageKind};
use crate::db::Write;
use crate::fix::{LaneId, Millis, Receipt, Source, Span, TimeRange, Track};

/// What a checkpoint adds to one commit, which live fixes wait for.
const CHECKPOINT_PIECE: usize = if cfg!(test) { 2 } else { 1024 };

/// A start cannot tell a contact from an upload's records, so this bounds how far a crash sets one back.
pub(super) const CONTACT_SAVED_EVERY: Duration = Duration::from_secs(60);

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
    /// Those that the checkpoint under way has yet to save.
    in_checkpoint: Vec<Arc<Device>>,
    /// Those in the commit that is under way.
    saving: Vec<Arc<Device>>,
}

#[derive(Default)]
pub(crate) struct Markers {
    unsaved: Mutex<Unsaved>,
}

/// A backfill record does not say whether its device or an operator handed it in.
pub(super) fn proves_contact(lane: LaneId, source: Source) -> bool {
    lane == LaneId::Live && source != Source::DEPOT
}

impl Markers {
    /// Notes a sign of life that came without a fix.
    pub(crate) fn note_contact(&self, device: &Arc<Device>, kind: MessageKind, now: Millis) {
        let mut activity = device.activity.lock();
        activity.reception.note_message(kind);
        activity.sighting.last_seen = Some(now);
        self.save(device, &mut activity, SaveBy::NextCommit);
    }

    /// A start takes a contact's time from its record, so a running server must show that time too.
    pub(super) fn note_contact_in_record(
        &self,
        device: &Arc<Device>,
        activity: &mut Activity,
        at: Millis,
    ) {
        // It is None if the device has been erased meanwhile.
        if let Some(seen) = &mut activity.sighting.last_seen {
            *seen = at.max(*seen);
            self.save(device, activity, SaveBy::NextCheckpoint);
        }
    }

    /// Moves a marker on by a record that a start reads again from a lane.
    pub(crate) fn replay(
        &self,
        device: &Arc<Device>,
        span: &Span<'_>,
        fixes: &Track,
        lane: LaneId,
        receipt: Receipt,
    ) {
        let mut activity = device.activity.lock();
        // The saved marker has had these fixes, and may have given way since.
        if Some(receipt.at) < activity.saved_contact {
            return;
        }
        if activity.saved_contact.is_some() && proves_contact(lane, span.source) {
            // A much later contact would have been saved, so the clock has been set back since.
            if !activity.follows_saved_contact(receipt.at, CONTACT_SAVED_EVERY * 2) {
                return;
            }
            activity.sighting.last_seen = activity.sighting.last_seen.max(Some(receipt.at));
        }
        drop(activity);
        self.recall(device, span, fixes, receipt);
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
        let recorded = arrival.newest().map(|fix| fix.point.time.min(receipt.at));
        let mut activity = device.activity.lock();
        marker::recall(&mut activity.sighting.marker, &arrival);
        activity.sighting.last_seen = activity.sighting.last_seen.max(recorded);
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

    pub(crate) fn begin_checkpoint(&self) {
        let mut unsaved = self.unsaved.lock();
        unsaved.in_checkpoint = mem::take(&mut unsaved.for_checkpoint);
    }

    pub(crate) fn has_staged_checkpoint(&self) -> bool {
        self.unsaved.lock().in_checkpoint.is_empty()
    }

    pub(super) fn stage_unsaved(&self, write: &mut Write) {
        let mut unsaved = self.unsaved.lock();
        let mut devices = mem::take(&mut unsaved.for_commit);
        let left = unsaved.in_checkpoint.len().saturating_sub(CHECKPOINT_PIECE);
        let mut piece = unsaved.in_checkpoint.split_off(left);
        drop(unsaved);
        for device in &devices {
            let mut activity = device.activity.lock();
            activity.awaits_commit = false;
            activity.stage_sighting(&device.id, write);
        }
        for device in &piece {
            let mut activity = device.activity.lock();
            activity.awaits_checkpoint = false;
            activity.stage_sighting(&device.id, write);
        }
        devices.append(&mut piece);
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
