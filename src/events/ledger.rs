//! The events that have been raised or acknowledged.

use std::sync::Arc;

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

    pub(super) fn stage(&self, write: &mut Write) {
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

    pub(super) fn stage_delete(&self, write: &mut Write) {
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

pub(crate) struct Ledger(Arc<Db>);

impl Ledger {
    pub(super) fn new(db: Arc<Db>) -> Self {
        Self(db)
    }

    pub(crate) fn get(&self, id: EventId) -> Result<Option<Entry>> {
        match self
            .0
            .get::<ByteBuf>(Family::Events, [keys::BY_ID, &id.0].concat())?
        {
            Some(key) => self.0.get(Family::Events, key),
            None => Ok(None),
        }
    }

    /// A device's events that were decided in `range`, apart from silences.
    pub(crate) fn decided_in(&self, device: &str, range: TimeRange) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        keys::RAISED.each(&self.0, Some(device), range, |_, entry| {
            entries.push(entry);
            Ok(())
        })?;
        Ok(entries)
    }

    /// Those of every device that began in `range`.
    pub(crate) fn silences(&self, range: TimeRange) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        keys::SILENCES.each(&self.0, None, range, |_, entry: Entry| {
            entries.extend(range.contains(entry.event.time).then_some(entry));
            Ok(())
        })?;
        Ok(entries)
    }

    /// The urgent events that wait for someone, oldest first.
    pub(crate) fn unacknowledged(&self) -> Result<Vec<EventId>> {
        self.ids_on(keys::UNACKNOWLEDGED)
    }

    pub(super) fn ids_on(&self, list: &[u8]) -> Result<Vec<EventId>> {
        let mut ids = Vec::new();
        self.0.each(Family::Events, list, |id, ()| {
            ids.extend(id.try_into().map(EventId))
        })?;
        Ok(ids)
    }
}
