//! Takes a removal's part out of the ledger, of what was heard, and of the undelivered notices. Nobody is told.

use super::heard::Heard;
use super::undelivered::Notice;
use super::{Entry, Events, keys};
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
        for records in [keys::RAISED, keys::SILENCES] {
            records.each(&self.db, device, decided, |_, entry: Entry| {
                if entry.tells_of(removed) {
                    entry.stage_delete(&mut deleting.write);
                }
                deleting.commit_if_full(self)
            })?;
        }
        let whole_days = TimeRange {
            from: removed.from.day().range().from,
            ..removed
        };
        keys::HEARD.each(&self.db, device, whole_days, |key, heard: Heard| {
            deleting.write.delete(Family::Events, key);
            if let Some(device) = device {
                spared(heard, removed).for_each(|part| part.stage(device, &mut deleting.write));
            }
            deleting.commit_if_full(self)
        })?;
        self.db.commit_unsynced(deleting.write)
    }

    /// Whoever takes the watch after this sees the tombstone, and adds nothing that it covers.
    fn forget_what_is_under_way(&self, device: Option<&str>, removed: TimeRange) -> Result<()> {
        let is_meant = |id: &str| device.is_none_or(|device| device == id);
        let mut watch = self.watch.lock();
        for (_, watched) in watch.devices.iter_mut().filter(|(id, _)| is_meant(id)) {
            // Retention seldom reaches a detector, and each that is dropped costs a rework.
            watched
                .live
                .take_if(|live| device.is_some() || removed.contains(live.last.time));
            let heard = std::mem::take(&mut watched.heard.0).into_iter();
            watched.heard.0 = heard.flat_map(|heard| spared(heard, removed)).collect();
        }
        if let Some(device) = device.filter(|_| removed == TimeRange::ALL) {
            watch.forget_outdated(device, &self.db)?;
        }
        self.undelivered.remove_where(|_, notice| {
            let Notice { entry, .. } = record::decode(notice)?;
            Ok(is_meant(&entry.device)
                && match device {
                    Some(_) => entry.tells_of(removed),
                    None => removed.contains(entry.event.decided),
                })
        })
    }

    /// For a channel that no longer exists.
    pub(crate) fn discard_notices(&self, channel: &str) -> Result<()> {
        let _watch = self.watch.lock();
        self.undelivered.remove_where(|own, _| Ok(own == channel))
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
