//! The notices that each channel has yet to deliver: the most urgent first, and then in order.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::{Entry, keys};
use crate::db::{Db, Family, Result, Write, record};

const NUMBER_BYTES: usize = size_of::<u64>();

/// The number is stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Urgency {
    Urgent = 0,
    Live = 1,
    Late = 2,
}

impl Urgency {
    pub(crate) const ALL: [Self; 3] = [Self::Urgent, Self::Live, Self::Late];
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Notice {
    pub entry: Entry,
    pub is_retraction: bool,
}

pub(super) enum Revision {
    Keep,
    Replace(Box<Notice>),
    Remove,
}

/// Where a notice is, among those of its channel.
#[derive(Clone, Copy)]
pub(crate) struct Slot(Urgency, u64);

/// A channel's next notices.
#[derive(Default)]
pub(crate) struct Batch {
    pub notices: Vec<Notice>,
    pub slots: Vec<Slot>,
}

/// For each urgency, a number below which all have been dealt with.
#[derive(Clone, Copy, Default)]
pub(crate) struct NoticeCursor([u64; 3]);

impl NoticeCursor {
    pub(crate) fn has_passed(self, Slot(urgency, number): Slot) -> bool {
        number < self.0[urgency as usize]
    }

    pub(crate) fn pass(&mut self, slots: &[Slot]) {
        for &Slot(urgency, number) in slots {
            let next = &mut self.0[urgency as usize];
            *next = (number + 1).max(*next);
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Progress {
    waiting: u64,
    /// It spares a reader RocksDB's tombstones.
    removed: NoticeCursor,
}

pub(crate) struct Undelivered {
    db: Arc<Db>,
    next_number: AtomicU64,
    /// No later one is handed out, or its removal could be counted before its addition.
    counted_below: AtomicU64,
    /// Keeps a removal and its count together, against a fresh count.
    removing: Mutex<()>,
    channels: Mutex<BTreeMap<String, Progress>>,
    added: watch::Sender<()>,
}

fn key(channel: &str, urgency: Urgency, number: u64) -> Vec<u8> {
    let parts = [
        keys::UNDELIVERED,
        channel.as_bytes(),
        &[0, urgency as u8],
        &number.to_be_bytes(),
    ];
    parts.concat()
}

/// The channel and the number, from a key without its prefix.
fn parse(key: &[u8]) -> Option<(&str, u64)> {
    let (rest, number) = key.split_last_chunk::<NUMBER_BYTES>()?;
    let (channel, _) = rest.split_last_chunk::<2>()?;
    Some((str::from_utf8(channel).ok()?, u64::from_be_bytes(*number)))
}

impl Undelivered {
    pub(super) fn open(db: Arc<Db>) -> Result<Self> {
        let undelivered = Self {
            db,
            next_number: 0.into(),
            counted_below: 0.into(),
            removing: Mutex::default(),
            channels: Mutex::default(),
            added: watch::Sender::new(()),
        };
        undelivered.revise(|_, _| Ok(Revision::Keep))?;
        Ok(undelivered)
    }

    /// The caller holds the watch until it has committed, so numbers are committed in order.
    pub(super) fn stage(
        &self,
        write: &mut Write,
        channel: &str,
        urgency: Urgency,
        notice: &Notice,
    ) {
        let number = self.next_number.fetch_add(1, Ordering::SeqCst);
        write.put(Family::Events, key(channel, urgency, number), notice);
    }

    /// `channels` has one for each notice.
    pub(super) fn note_added(&self, channels: &[String]) {
        let mut all = self.channels.lock();
        for channel in channels {
            all.entry(channel.clone()).or_default().waiting += 1;
        }
        self.hand_out_all();
        if !channels.is_empty() {
            self.added.send_replace(());
        }
    }

    fn hand_out_all(&self) {
        let next_number = self.next_number.load(Ordering::SeqCst);
        self.counted_below.store(next_number, Ordering::SeqCst);
    }

    /// It changes whenever a channel has more to deliver.
    pub(crate) fn additions(&self) -> watch::Receiver<()> {
        self.added.subscribe()
    }

    /// How many each channel has.
    pub(crate) fn waiting(&self) -> BTreeMap<String, u64> {
        let channels = self.channels.lock();
        let counts = channels
            .iter()
            .map(|(name, progress)| (name.clone(), progress.waiting));
        counts.collect()
    }

    pub(crate) fn waiting_for(&self, channel: &str) -> u64 {
        let channels = self.channels.lock();
        channels.get(channel).map_or(0, |progress| progress.waiting)
    }

    /// Up to `most` that `cursor` has not passed, of each of these urgencies in turn.
    pub(crate) fn next(
        &self,
        channel: &str,
        cursor: NoticeCursor,
        urgencies: &[Urgency],
        most: usize,
    ) -> Result<Batch> {
        let progress = self.channels.lock().get(channel).copied();
        let removed = progress.unwrap_or_default().removed;
        // Else a retraction could be read without its event, if both came between two of the scans.
        let end_number = self.counted_below.load(Ordering::SeqCst);
        let mut batch = Batch::default();
        for &urgency in urgencies {
            let first = cursor.0[urgency as usize].max(removed.0[urgency as usize]);
            let start = key(channel, urgency, first);
            let end = key(channel, urgency, end_number);
            self.db
                .scan(Family::Events, &start, Some(&end), |key, notice| {
                    let Some((_, number)) = parse(key).filter(|_| batch.slots.len() < most) else {
                        return Ok(ControlFlow::Break(()));
                    };
                    batch.notices.push(record::decode(notice)?);
                    batch.slots.push(Slot(urgency, number));
                    Ok(ControlFlow::Continue(()))
                })?;
        }
        Ok(batch)
    }

    /// If a power cut undoes this, they are delivered again.
    pub(crate) fn remove(&self, channel: &str, slots: &[Slot]) -> Result<()> {
        let _removing = self.removing.lock();
        let progress = self.channels.lock().get(channel).copied();
        let removed = progress.unwrap_or_default().removed;
        let mut write = Write::default();
        let mut count = 0;
        // Some may have been dropped while they were being sent.
        for &Slot(urgency, number) in slots.iter().filter(|slot| !removed.has_passed(**slot)) {
            write.delete(Family::Events, key(channel, urgency, number));
            count += 1;
        }
        self.db.commit_unsynced(write)?;
        let mut channels = self.channels.lock();
        let progress = channels.entry(channel.to_owned()).or_default();
        progress.waiting = progress.waiting.saturating_sub(count);
        progress.removed.pass(slots);
        Ok(())
    }

    /// Drops the oldest of the least urgent, until no more than `limit` wait. Says how many it dropped.
    pub(crate) fn trim(&self, channel: &str, limit: u64) -> Result<u64> {
        const AT_A_TIME: u64 = 1000;
        let excess = self.waiting_for(channel).saturating_sub(limit);
        let mut dropped = 0;
        while dropped < excess {
            let least_urgent_first = [Urgency::Late, Urgency::Live, Urgency::Urgent];
            let batch = self.next(
                channel,
                NoticeCursor::default(),
                &least_urgent_first,
                AT_A_TIME.min(excess - dropped) as usize,
            )?;
            if batch.slots.is_empty() {
                break;
            }
            self.remove(channel, &batch.slots)?;
            dropped += batch.slots.len() as u64;
        }
        Ok(dropped)
    }

    /// Asks of each channel and encoded notice, and counts the rest afresh. Nothing may be staged meanwhile.
    pub(super) fn revise(
        &self,
        revision_of: impl Fn(&str, &[u8]) -> Result<Revision>,
    ) -> Result<()> {
        let _removing = self.removing.lock();
        let mut write = Write::default();
        let mut counted = BTreeMap::<String, Progress>::new();
        self.db
            .scan(Family::Events, keys::UNDELIVERED, None, |key, notice| {
                let Some((channel, number)) = key.strip_prefix(keys::UNDELIVERED).and_then(parse)
                else {
                    return Ok(ControlFlow::Break(()));
                };
                self.next_number.fetch_max(number + 1, Ordering::SeqCst);
                match revision_of(channel, notice)? {
                    Revision::Keep => {}
                    Revision::Replace(notice) => write.put(Family::Events, key, &notice),
                    Revision::Remove => {
                        write.delete(Family::Events, key);
                        return Ok(ControlFlow::Continue(()));
                    }
                }
                counted.entry(channel.to_owned()).or_default().waiting += 1;
                Ok(ControlFlow::Continue(()))
            })?;
        if !write.is_empty() {
            self.db.commit_unsynced(write)?;
        }
        *self.channels.lock() = counted;
        self.hand_out_all();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::events::EventId;
    use crate::fix::Millis;
    use crate::report::events::{Event, EventKind};

    #[test]
    fn a_courier_who_comes_between_a_write_and_its_count_leaves_none_waiting() {
        let folder = tempfile::tempdir().unwrap();
        let db = Arc::new(Db::open(folder.path()).unwrap());
        let undelivered = Undelivered::open(db.clone()).unwrap();
        let event = Event::at(EventKind::Sos, Millis::new(0));
        let entry = Entry {
            id: EventId::of("van", &event),
            device: "van".to_owned(),
            is_late: false,
            is_acknowledged: false,
            since: None,
            channels: Vec::new(),
            event,
        };
        let notice = Notice {
            entry,
            is_retraction: false,
        };
        let deliver = || {
            let batch = undelivered.next("desk", NoticeCursor::default(), &Urgency::ALL, 10);
            let slots = batch.unwrap().slots;
            undelivered.remove("desk", &slots).unwrap();
            slots.len()
        };

        let mut write = Write::default();
        undelivered.stage(&mut write, "desk", Urgency::Urgent, &notice);
        db.commit_unsynced(write).unwrap();
        let early = deliver();
        undelivered.note_added(&["desk".to_owned()]);
        assert_eq!(early + deliver(), 1);
        assert_eq!(undelivered.waiting_for("desk"), 0);
    }
}
