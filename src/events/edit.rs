//! Changes to the ledger, each in one write with its notices.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering;

use super::ledger::LedgerWrite;
use super::undelivered::{Notice, Urgency};
use super::watch::Watch;
use super::{Entry, EventId, Events};
use crate::db::Result;
use crate::fix::LaneTails;
use crate::report::events::{Event, EventKind, EventRule};

/// Make and commit one while holding the watch.
pub(super) struct LedgerEdit<'a> {
    events: &'a Events,
    pub changes: LedgerWrite,
    /// The ledger does not show these yet.
    new_ids: BTreeSet<EventId>,
    raised: Vec<EventKind>,
    retracted: u64,
    /// The channel of each notice.
    notified: Vec<String>,
}

impl<'a> LedgerEdit<'a> {
    pub(super) fn new(events: &'a Events, _: &Watch) -> Self {
        Self {
            events,
            changes: LedgerWrite::default(),
            new_ids: BTreeSet::new(),
            raised: Vec::new(),
            retracted: 0,
            notified: Vec::new(),
        }
    }

    /// Tells the rules' channels. Nobody is told again of one that is in the ledger already.
    pub(super) fn raise(
        &mut self,
        device: &str,
        event: Event,
        rules: &[&EventRule],
        since: Option<LaneTails>,
    ) -> Result<EventId> {
        let kind = event.kind;
        let channels: BTreeSet<_> = rules.iter().flat_map(|rule| &rule.channels).collect();
        let mut entry = Entry {
            since,
            channels: channels.into_iter().cloned().collect(),
            ..self.events.entry_for(device, event)
        };
        loop {
            let id = entry.id;
            match self.events.ledger.get(id)? {
                None if !self.new_ids.contains(&id) => break,
                _ if !kind.is_detected() => return Ok(id),
                // It has been found anew, by an edited rule.
                Some(same) if same.event.time == entry.event.time => {
                    self.change(same, |same| {
                        same.event = entry.event;
                        same.since = since;
                    });
                    return Ok(id);
                }
                _ => entry.id = id.next(),
            }
        }
        entry.stage(&mut self.changes);
        self.new_ids.insert(entry.id);
        self.raised.push(kind);
        let urgency = match entry.is_late {
            _ if kind.is_urgent() => Urgency::Urgent,
            false => Urgency::Live,
            true => Urgency::Late,
        };
        let id = entry.id;
        self.notify(entry, false, urgency);
        Ok(id)
    }

    /// Nobody is told.
    pub(super) fn change(&mut self, mut entry: Entry, change: impl FnOnce(&mut Entry)) {
        entry.stage_delete(&mut self.changes);
        change(&mut entry);
        entry.stage(&mut self.changes);
    }

    pub(super) fn retract(&mut self, entry: Entry) {
        entry.stage_delete(&mut self.changes);
        self.retracted += 1;
        // The last in turn, so that it cannot overtake its event.
        self.notify(entry, true, Urgency::Late);
    }

    fn notify(&mut self, mut entry: Entry, is_retraction: bool, urgency: Urgency) {
        let channels = std::mem::take(&mut entry.channels);
        let notice = Notice {
            entry,
            is_retraction,
        };
        for channel in channels {
            self.events
                .undelivered
                .stage(&mut self.changes.write, &channel, urgency, &notice);
            self.notified.push(channel);
        }
    }

    /// It is not synced: the lanes can make it again, and a channel syncs before it tells anyone.
    pub(super) fn commit(self) -> Result<()> {
        if self.changes.write.is_empty() {
            return Ok(());
        }
        self.events.ledger.commit(self.changes)?;
        self.events.undelivered.note_added(&self.notified);
        for kind in self.raised {
            metrics::counter!("trackyard_events_total", "kind" => kind.name()).increment(1);
        }
        metrics::counter!("trackyard_events_retracted_total").increment(self.retracted);
        Ok(())
    }
}

impl Events {
    /// Returns once it is on disk. Those that were never raised enter the ledger now, unless a removal
    /// has come since `tombstone`, before which they were found.
    pub(crate) fn acknowledge(&self, entries: Vec<Entry>, tombstone: u64) -> Result<()> {
        let watch = self.watch.lock();
        let mut edit = LedgerEdit::new(self, &watch);
        for found in entries {
            let current = self.ledger.get(found.id)?;
            let unraised = (!self.has_removal_after(tombstone)).then_some(found);
            if let Some(entry) = current.or(unraised) {
                edit.change(entry, |entry| entry.is_acknowledged = true);
            }
        }
        edit.commit()?;
        drop(watch);
        self.edition.fetch_add(1, Ordering::SeqCst);
        self.db.sync()
    }
}
