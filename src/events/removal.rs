//! Takes a removal's part out of the ledger, of what was heard, and of the undelivered notices. Nobody is told.

use super::edit::LedgerEdit;
use super::heard::Heard;
use super::undelivered::{Notice, Revision};
use super::{Entry, EventId, Events, keys};
use crate::db::{Family, Result, Write, record};
use crate::fix::{Millis, TimeRange};
use crate::store::Removal;

/// Live fixes share the database's log, so no write removes more.
const RECORDS_PER_WRITE: usize = 1000;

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
        let mut deleting = Deleting::default();
        let mut last_known = Vec::new();
        for records in [keys::RAISED, keys::SILENCES] {
            records.each(&self.db, device, decided, |_, mut entry: Entry| {
                if entry.rests_on(removed) {
                    entry.stage_delete(&mut deleting.write);
                } else if entry.forget_position_in(removed) {
                    last_known.push(entry.id);
                }
                deleting.commit_if_full(self)
            })?;
        }
        let whole_days = TimeRange {
            from: removed.from.day().range().from,
            ..removed
        };
        // Or what is spared of a record could overwrite a longer one that a seal saves meanwhile.
        let watch = device.map(|_| self.watch.lock());
        keys::HEARD.each(&self.db, device, whole_days, |key, heard: Heard| {
            deleting.write.delete(Family::Events, key);
            if let Some(device) = device {
                spared(heard, removed).for_each(|part| part.stage(device, &mut deleting.write));
            }
            deleting.commit_if_full(self)
        })?;
        self.db.commit_unsynced(deleting.write)?;
        drop(watch);
        self.forget_positions(&last_known, removed)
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
            watched.heard.0 = heard.flat_map(|heard| spared(heard, removed)).collect();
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

fn spared(heard: Heard, removed: TimeRange) -> impl Iterator<Item = Heard> {
    let sides = [(Millis::MIN, removed.from), (removed.to, Millis::MAX)];
    let parts = sides
        .into_iter()
        .filter_map(move |(from, to)| heard.times.overlap(TimeRange { from, to }));
    parts.map(move |times| Heard { times, ..heard })
}

#[derive(Default)]
struct Deleting {
    write: Write,
    records: usize,
}

impl Deleting {
    fn commit_if_full(&mut self, events: &Events) -> Result<()> {
        self.records += 1;
        match self.records < RECORDS_PER_WRITE {
            true => Ok(()),
            false => events.db.commit_unsynced(std::mem::take(self).write),
        }
    }
}
