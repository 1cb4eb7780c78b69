//! The events that have been raised or acknowledged.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::{EventId, keys};
use crate::db::{Db, Family, Result, Write};
use crate::fix::{LaneTails, TimeRange};
use crate::report::events::{Event, EventKind};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub id: EventId,
    pub device: String,
    pub event: Event,
    pub is_late: bool,
    pub is_acknowledged: bool,
    /// The last change of its rule and zone, if it was raised by them. After another it is never retracted.
    pub(super) since: Option<LaneTails>,
    /// Those that were told of it.
    pub(super) channels: Vec<String>,
}

impl Entry {
    pub(crate) fn shifted_to(self, event: Event) -> Self {
        Self { event, ..self }
    }

    fn key(&self) -> Vec<u8> {
        let records = match self.event.kind {
            EventKind::Silent => keys::SILENCES,
            _ => keys::RAISED,
        };
        records.key(&self.device, self.event.decided, &self.id.0)
    }

    /// The list of those that wait for something, if it is on one.
    fn waiting_list(&self) -> Option<&'static [u8]> {
        match self.event.kind {
            EventKind::Silent if self.event.end.is_none() => Some(keys::STILL_SILENT),
            kind if kind.is_urgent() && !self.is_acknowledged => Some(keys::UNACKNOWLEDGED),
            _ => None,
        }
    }

    pub(super) fn stage(&self, changes: &mut LedgerWrite) {
        if self.waiting_list() == Some(keys::UNACKNOWLEDGED) {
            changes.is_unacknowledged.insert(self.id, true);
        }
        let write = &mut changes.write;
        let key = self.key();
        write.put(Family::Events, &key[..], self);
        write.put(
            Family::Events,
            [keys::BY_ID, &self.id.0].concat(),
            &ByteBuf::from(key),
        );
        if let Some(list) = self.waiting_list() {
            write.put(Family::Events, [list, &self.id.0].concat(), &());
        }
    }

    pub(super) fn stage_delete(&self, changes: &mut LedgerWrite) {
        if self.waiting_list() == Some(keys::UNACKNOWLEDGED) {
            changes.is_unacknowledged.insert(self.id, false);
        }
        let write = &mut changes.write;
        write.delete(Family::Events, self.key());
        for list in [keys::BY_ID].into_iter().chain(self.waiting_list()) {
            write.delete(Family::Events, [list, &self.id.0].concat());
        }
    }

    /// Whether it happened or was decided in those times.
    pub(super) fn rests_on(&self, range: TimeRange) -> bool {
        range.touches(self.event.time, self.event.decided)
    }

    /// Drops a last known position of those times, and says whether it had one.
    pub(super) fn forget_position_in(&mut self, range: TimeRange) -> bool {
        let position = &mut self.event.position;
        position
            .take_if(|position| range.contains(position.time))
            .is_some()
    }
}

/// Changes to the ledger, and whatever else belongs in the same write. Only `Ledger::commit` may write them.
#[derive(Default)]
pub(super) struct LedgerWrite {
    pub write: Write,
    /// What will hold afterwards, for each event that joins or leaves `keys::UNACKNOWLEDGED`.
    is_unacknowledged: BTreeMap<EventId, bool>,
}

pub(crate) struct Ledger {
    db: Arc<Db>,
    /// The length of `keys::UNACKNOWLEDGED`, for which every open map keeps asking.
    unacknowledged_count: AtomicUsize,
}

impl Ledger {
    pub(super) fn open(db: Arc<Db>) -> Result<Self> {
        let mut count = 0;
        db.each(Family::Events, keys::UNACKNOWLEDGED, |_, ()| count += 1)?;
        Ok(Self {
            db,
            unacknowledged_count: count.into(),
        })
    }

    /// Call it while holding the watch. It is not synced.
    pub(super) fn commit(&self, changes: LedgerWrite) -> Result<()> {
        let mut growth = 0;
        for (id, will_be_listed) in changes.is_unacknowledged {
            let key = [keys::UNACKNOWLEDGED, &id.0].concat();
            let is_listed = self.db.get::<()>(Family::Events, key)?.is_some();
            growth += isize::from(will_be_listed) - isize::from(is_listed);
        }
        self.db.commit_unsynced(changes.write)?;
        let count = self.unacknowledged_count().saturating_add_signed(growth);
        self.unacknowledged_count.store(count, Ordering::Relaxed);
        Ok(())
    }

    pub(crate) fn get(&self, id: EventId) -> Result<Option<Entry>> {
        match self
            .db
            .get::<ByteBuf>(Family::Events, [keys::BY_ID, &id.0].concat())?
        {
            Some(key) => self.db.get(Family::Events, key),
            None => Ok(None),
        }
    }

    /// A device's events that were decided in `range`, apart from silences.
    pub(crate) fn decided_in(&self, device: &str, range: TimeRange) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        keys::RAISED.each(&self.db, Some(device), range, |_, entry| {
            entries.push(entry);
            Ok(())
        })?;
        Ok(entries)
    }

    /// The `wanted` ones that began in `range`, of one device or else of all.
    pub(crate) fn silences(
        &self,
        device: Option<&str>,
        range: TimeRange,
        wanted: impl Fn(&Entry) -> bool,
    ) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        keys::SILENCES.each(&self.db, device, range, |_, entry: Entry| {
            if range.contains(entry.event.time) && wanted(&entry) {
                entries.push(entry);
            }
            Ok(())
        })?;
        Ok(entries)
    }

    /// The urgent events that wait for someone, oldest first.
    pub(crate) fn unacknowledged(&self) -> Result<Vec<EventId>> {
        self.ids_on(keys::UNACKNOWLEDGED)
    }

    pub(crate) fn unacknowledged_count(&self) -> usize {
        self.unacknowledged_count.load(Ordering::Relaxed)
    }

    /// Up to `limit` of those, newest first.
    pub(crate) fn latest_unacknowledged(&self, limit: usize) -> Result<Vec<EventId>> {
        let list = keys::UNACKNOWLEDGED;
        let ids = self.db.last_keys_under(Family::Events, list, limit)?;
        let ids = ids.into_iter().flat_map(|id| id.try_into().map(EventId));
        Ok(ids.collect())
    }

    pub(super) fn ids_on(&self, list: &[u8]) -> Result<Vec<EventId>> {
        let mut ids = Vec::new();
        self.db.each(Family::Events, list, |id, ()| {
            ids.extend(id.try_into().map(EventId))
        })?;
        Ok(ids)
    }
}
