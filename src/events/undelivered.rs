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

/// A channel's next notices.
#[derive(Default)]
pub(crate) struct Batch {
    pub notices: Vec<Notice>,
    places: Vec<(Urgency, u64)>,
}

#[derive(Clone, Copy, Default)]
struct Progress {
    waiting: u64,
    /// For each urgency, a number below which all are gone. It spares a reader RocksDB's tombstones.
    first: [u64; 3],
}

pub(crate) struct Undelivered {
    db: Arc<Db>,
    next_number: AtomicU64,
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
            channels: Mutex::default(),
            added: watch::Sender::new(()),
        };
        undelivered.remove_where(|_, _| Ok(false))?;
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
        if !channels.is_empty() {
            self.added.send_replace(());
        }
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

    /// Up to `most`, of each of these urgencies in turn.
    pub(crate) fn next(&self, channel: &str, urgencies: &[Urgency], most: usize) -> Result<Batch> {
        let first = self
            .channels
            .lock()
            .get(channel)
            .copied()
            .unwrap_or_default()
            .first;
        // Else a retraction could be read without its event, if both came between two of the scans.
        let end_number = self.next_number.load(Ordering::SeqCst);
        let mut batch = Batch::default();
        for &urgency in urgencies {
            let start = key(channel, urgency, first[urgency as usize]);
            let end = key(channel, urgency, end_number);
            self.db
                .scan(Family::Events, &start, Some(&end), |key, notice| {
                    let Some((_, number)) = parse(key).filter(|_| batch.places.len() < most) else {
                        return Ok(ControlFlow::Break(()));
                    };
                    batch.notices.push(record::decode(notice)?);
                    batch.places.push((urgency, number));
                    Ok(ControlFlow::Continue(()))
                })?;
        }
        Ok(batch)
    }

    /// If a power cut undoes this, they are delivered again.
    pub(crate) fn remove(&self, channel: &str, batch: &Batch) -> Result<()> {
        let mut write = Write::default();
        for &(urgency, number) in &batch.places {
            write.delete(Family::Events, key(channel, urgency, number));
        }
        self.db.commit_unsynced(write)?;
        let mut channels = self.channels.lock();
        let progress = channels.entry(channel.to_owned()).or_default();
        progress.waiting = progress.waiting.saturating_sub(batch.places.len() as u64);
        for &(urgency, number) in &batch.places {
            progress.first[urgency as usize] = number + 1;
        }
        Ok(())
    }

    /// Drops the oldest of the least urgent, until no more than `limit` wait. Says how many it dropped.
    pub(crate) fn trim(&self, channel: &str, limit: u64) -> Result<u64> {
        const AT_A_TIME: u64 = 1000;
        let waiting = self.waiting().get(channel).copied().unwrap_or(0);
        let excess = waiting.saturating_sub(limit);
        let mut dropped = 0;
        while dropped < excess {
            let least_urgent_first = [Urgency::Late, Urgency::Live, Urgency::Urgent];
            let batch = self.next(
                channel,
                &least_urgent_first,
                AT_A_TIME.min(excess - dropped) as usize,
            )?;
            if batch.places.is_empty() {
                break;
            }
            self.remove(channel, &batch)?;
            dropped += batch.places.len() as u64;
        }
        Ok(dropped)
    }

    /// Asks of each channel and encoded notice, and counts the rest afresh. Nothing may be staged meanwhile.
    pub(super) fn remove_where(
        &self,
        is_removed: impl Fn(&str, &[u8]) -> Result<bool>,
    ) -> Result<()> {
        let mut write = Write::default();
        let mut counted = BTreeMap::<String, Progress>::new();
        self.db
            .scan(Family::Events, keys::UNDELIVERED, None, |key, notice| {
                let Some((channel, number)) = key.strip_prefix(keys::UNDELIVERED).and_then(parse)
                else {
                    return Ok(ControlFlow::Break(()));
                };
                self.next_number.fetch_max(number + 1, Ordering::SeqCst);
                match is_removed(channel, notice)? {
                    true => write.delete(Family::Events, key),
                    false => counted.entry(channel.to_owned()).or_default().waiting += 1,
                }
                Ok(ControlFlow::Continue(()))
            })?;
        if !write.is_empty() {
            self.db.commit_unsynced(write)?;
        }
        *self.channels.lock() = counted;
        Ok(())
    }
}
