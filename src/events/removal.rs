//! Takes a removal's part out of the ledger, of what was heard, and of the undelivered notices. Nobody is told.

use super::edit::LedgerEdit;
use super::heard::{self, Heard};
use super::ledger::LedgerWrite;
use super::undelivered::{Notice, Revision};
use super::{Entry, EventId, Events, RECORDS_PER_WRITE, keys};
use crate::db::{Family, Result, record};
use crate::fix::{Millis, TimeRange};
use crate::store::Removal;

impl Events {
    /// It may be repeated. The caller syncs.
    pub(crate) fn forget(&self, removal: &Removal) -> Result<()> {
        let Some(removed) = removal.times() else {
            return Ok(());
        };
        let device = removal.device();
        self.forget_what_is_under_way(device, removed)?;

        // An event may be decided long after the times that it tells of, but expires by that day.
        let decided = match device {
            Some(_) => TimeRange {
                to: Millis::MAX,
                ..removed
            },
            None => removed,
        };
        let mut deleting = LedgerWrite::default();
        let mut last_known = Vec::new();
        for records in [keys::RAISED, keys::SILENCES] {
            records.each(&self.db, device, decided, |_, mut entry: Entry| {
                if entry.rests_on(removed) {
                    entry.stage_delete(&mut deleting);
                } else if entry.forget_position_in(removed) {
                    last_known.push(entry.id);
                }
                self.commit_if_full(&mut deleting)
            })?;
        }
        self.commit_deleting(deleting)?;
        self.forget_heard(device, removed)?;
        self.forget_positions(&last_known, removed)
    }

    fn forget_heard(&self, device: Option<&str>, removed: TimeRange) -> Result<()> {
        let whole_days = TimeRange {
            from: removed.from.day().range().from,
            ..removed
        };
        let mut deleting = LedgerWrite::default();
        keys::HEARD.each(&self.db, device, whole_days, |key, heard: Heard| {
            match device {
                Some(_) if heard.times.overlap(removed).is_none() => {}
                Some(device) if removed != TimeRange::ALL => {
                    // A seal may be saving a longer state of the same record.
                    let _watch = self.watch.lock();
                    heard::cut_saved(&self.db, device, key, removed)?;
                }
                _ => deleting.write.delete(Family::Events, key),
            }
            self.commit_if_full(&mut deleting)
        })?;
        self.commit_deleting(deleting)
    }

    fn commit_if_full(&self, deleting: &mut LedgerWrite) -> Result<()> {
        match deleting.write.len() < RECORDS_PER_WRITE {
            true => Ok(()),
            false => self.commit_deleting(std::mem::take(deleting)),
        }
    }

    fn commit_deleting(&self, deleting: LedgerWrite) -> Result<()> {
        let _watch = self.watch.lock();
        self.ledger.commit(deleting)
    }

    /// Under the watch, so that it undoes no acknowledgement.
    fn forget_positions(&self, ids: &[EventId], removed: TimeRange) -> Result<()> {
        for some in ids.chunks(RECORDS_PER_WRITE) {
            let watch = self.watch.lock();
            let mut edit = LedgerEdit::new(self, &watch);
            for &id in some {
                if let Some(entry) = self.ledger.get(id)? {
                    edit.change(entry, |entry| _ = entry.forget_position_in(removed));
                }
            }
            edit.commit()?;
        }
        Ok(())
    }

    /// Whoever takes the watch after this sees the tombstone, and adds nothing that it covers.
    fn forget_what_is_under_way(&self, device: Option<&str>, removed: TimeRange) -> Result<()> {
        let is_meant = |id: &str| device.is_none_or(|device| device == id);
        let mut watch = self.watch.lock();
        for (_, watched) in watch.devices.iter_mut().filter(|(id, _)| is_meant(id)) {
            // Retention seldom reaches a detector, and each that is dropped costs a rework.
            let last = watched.live.as_ref().map(|live| live.last);
            if device.is_some() || last.is_some_and(|last| removed.contains(last)) {
                watched.forget_fixes();
            }
            let heard = std::mem::take(&mut watched.heard.0).into_iter();
            watched.heard.0 = heard.flat_map(|heard| heard.outside(removed)).collect();
        }
        if let Some(device) = device.filter(|_| removed == TimeRange::ALL) {
            watch.forget_outdated(device, &self.db)?;
        }
        self.undelivered.revise(|_, notice| {
            let mut notice: Notice = record::decode(notice)?;
            let entry = &mut notice.entry;
            Ok(match device {
                None if removed.contains(entry.event.decided) => Revision::Remove,
                Some(device) if device != entry.device => Revision::Keep,
                Some(_) if entry.rests_on(removed) => Revision::Remove,
                Some(_) if entry.forget_position_in(removed) => Revision::Replace(notice.into()),
                _ => Revision::Keep,
            })
        })
    }

    /// For a channel that no longer exists.
    pub(crate) fn discard_notices(&self, channel: &str) -> Result<()> {
        let _watch = self.watch.lock();
        self.undelivered.revise(|own, _| match own == channel {
            true => Ok(Revision::Remove),
            false => Ok(Revision::Keep),
        })
    }
}
