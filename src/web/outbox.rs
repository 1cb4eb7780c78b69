//! Bounds the memory of large answers that are on their way to readers.
//!
//! An answer outlives its place in the cache for as long as someone is reading it. So an outbox holds
//! it instead of the connection, once however many read it, and can take it away from readers who stall.

use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::Mutex;

use crate::cache::Failure;
use crate::query::Body;

const STALLED_AFTER: Duration = Duration::from_secs(10);

struct Outgoing {
    body: Body,
    bytes: usize,
    readers: usize,
    last_read: Instant,
}

struct Answers {
    by_number: HashMap<u64, Outgoing>,
    last_number: u64,
    budget_bytes: usize,
}

#[derive(Clone)]
pub(super) struct Outbox(Arc<Mutex<Answers>>);

/// One reader's way through all but the last chunk of an answer. It ends with an error if the answer
/// is taken away.
pub(super) struct Delivery {
    outbox: Outbox,
    number: u64,
    unsent: Range<usize>,
}

impl Outbox {
    pub(super) fn new(budget_bytes: usize) -> Self {
        Self(Arc::new(
            Answers {
                by_number: HashMap::new(),
                last_number: 0,
                budget_bytes,
            }
            .into(),
        ))
    }

    /// None if the body has only one chunk. Fails if the room is all taken by answers that are being read.
    pub(super) fn deliver(&self, body: &Body) -> Result<Option<Delivery>, Failure> {
        let unsent = 0..body.chunks().len() - 1;
        if unsent.is_empty() {
            return Ok(None);
        }
        let mut answers = self.0.lock();
        let number = match answers
            .by_number
            .iter_mut()
            .find(|(_, other)| other.body.is_same(body))
        {
            Some((number, same)) => {
                same.readers += 1;
                same.last_read = Instant::now();
                *number
            }
            None => answers.add(body)?,
        };
        Ok(Some(Delivery {
            outbox: self.clone(),
            number,
            unsent,
        }))
    }
}

impl Answers {
    fn add(&mut self, body: &Body) -> Result<u64, Failure> {
        let bytes = body.len();
        let mut taken: usize = self.by_number.values().map(|other| other.bytes).sum();
        while taken > 0 && taken + bytes > self.budget_bytes {
            let stalled = self
                .by_number
                .iter()
                .filter(|(_, other)| other.last_read.elapsed() >= STALLED_AFTER);
            let (&longest, _) = stalled
                .min_by_key(|(_, other)| other.last_read)
                .ok_or(Failure::Busy)?;
            taken -= self
                .by_number
                .remove(&longest)
                .map_or(0, |removed| removed.bytes);
            metrics::counter!("trackyard_answers_broken_off_total").increment(1);
        }
        self.last_number += 1;
        let outgoing = Outgoing {
            body: body.clone(),
            bytes,
            readers: 1,
            last_read: Instant::now(),
        };
        self.by_number.insert(self.last_number, outgoing);
        Ok(self.last_number)
    }
}

impl Iterator for Delivery {
    type Item = io::Result<Bytes>;

    fn next(&mut self) -> Option<Self::Item> {
        let chunk = self.unsent.next()?;
        let mut answers = self.outbox.0.lock();
        let Some(answer) = answers.by_number.get_mut(&self.number) else {
            return Some(Err(io::ErrorKind::TimedOut.into()));
        };
        answer.last_read = Instant::now();
        Some(Ok(answer.body.chunks()[chunk].clone()))
    }
}

impl Drop for Delivery {
    fn drop(&mut self) {
        let answers = &mut self.outbox.0.lock().by_number;
        if let Some(answer) = answers.get_mut(&self.number) {
            answer.readers -= 1;
            if answer.readers == 0 {
                answers.remove(&self.number);
            }
        }
    }
}
