//! Bounds the memory of large answers that are on their way to readers.
//!
//! An answer outlives its place in the cache for as long as someone is reading it. So the outbox holds
//! it instead of the connection, once however many read it, and can take it away from readers who stall.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::Mutex;

use crate::cache::Failure;

const BUDGET_BYTES: usize = 48 << 20;
/// A connection holds about this much whatever it sends.
const CHUNK_BYTES: usize = 64 << 10;
const STALLED_AFTER: Duration = Duration::from_secs(2);

struct Outgoing {
    body: Bytes,
    readers: usize,
    last_read: Instant,
}

#[derive(Default)]
struct Answers {
    by_number: HashMap<u64, Outgoing>,
    last_number: u64,
}

#[derive(Clone, Default)]
pub(super) struct Outbox(Arc<Mutex<Answers>>);

/// One reader's way through an answer. It ends with an error if the answer is taken away.
pub(super) enum Chunks {
    Small(Option<Bytes>),
    Large { outbox: Outbox, number: u64, unsent: std::ops::Range<usize> },
}

impl Outbox {
    /// Fails if the room is all taken by answers that are being read.
    pub(super) fn send(&self, body: Bytes) -> Result<Chunks, Failure> {
        if body.len() <= CHUNK_BYTES {
            return Ok(Chunks::Small(Some(body)));
        }
        let unsent = 0..body.len();
        let mut answers = self.0.lock();
        let number = match answers.by_number.iter_mut().find(|(_, other)| std::ptr::eq(&*other.body, &*body)) {
            Some((number, same)) => {
                same.readers += 1;
                *number
            }
            None => answers.add(body)?,
        };
        Ok(Chunks::Large { outbox: self.clone(), number, unsent })
    }
}

impl Answers {
    fn add(&mut self, body: Bytes) -> Result<u64, Failure> {
        let mut bytes: usize = self.by_number.values().map(|other| other.body.len()).sum();
        while bytes > 0 && bytes + body.len() > BUDGET_BYTES {
            let stalled = self.by_number.iter().filter(|(_, other)| other.last_read.elapsed() >= STALLED_AFTER);
            let (&longest, _) = stalled.min_by_key(|(_, other)| other.last_read).ok_or(Failure::Busy)?;
            bytes -= self.by_number.remove(&longest).map_or(0, |removed| removed.body.len());
            metrics::counter!("trackyard_answers_broken_off_total").increment(1);
        }
        self.last_number += 1;
        self.by_number.insert(self.last_number, Outgoing { body, readers: 1, last_read: Instant::now() });
        Ok(self.last_number)
    }
}

impl Iterator for Chunks {
    type Item = io::Result<Bytes>;

    fn next(&mut self) -> Option<Self::Item> {
        match self {
            Self::Small(body) => body.take().map(Ok),
            Self::Large { unsent, .. } if unsent.start == unsent.end => None,
            Self::Large { outbox, number, unsent } => {
                let chunk = unsent.start..unsent.end.min(unsent.start + CHUNK_BYTES);
                unsent.start = chunk.end;
                let body = outbox.0.lock().by_number.get_mut(number).map(|answer| {
                    answer.last_read = Instant::now();
                    answer.body.clone()
                });
                // A slice would keep the whole answer alive.
                Some(body.map(|body| Bytes::copy_from_slice(&body[chunk])).ok_or(io::ErrorKind::TimedOut.into()))
            }
        }
    }
}

impl Drop for Chunks {
    fn drop(&mut self) {
        let Self::Large { outbox, number, .. } = self else { return };
        let answers = &mut outbox.0.lock().by_number;
        if let Some(answer) = answers.get_mut(number) {
            answer.readers -= 1;
            if answer.readers == 0 {
                answers.remove(number);
            }
        }
    }
}
