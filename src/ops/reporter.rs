//! What an operation tells whoever asked for it, while it runs.

use std::io;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Error, Result};

const PROGRESS_EVERY: Duration = Duration::from_millis(100);

/// The last one is `Done` or `Failed`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Event {
    Progress {
        done: u64,
        total: u64,
    },
    /// One of a list that may be too long to hold.
    Item(Value),
    Done(Value),
    Failed(String),
}

/// It fails once whoever asked has gone.
pub(crate) struct Reporter<'a> {
    send: Box<dyn FnMut(Event) -> io::Result<()> + 'a>,
    progress_sent: Instant,
}

impl<'a> Reporter<'a> {
    pub(crate) fn new(send: impl FnMut(Event) -> io::Result<()> + 'a) -> Self {
        Self {
            send: Box::new(send),
            progress_sent: Instant::now(),
        }
    }

    /// For work that nobody asked for.
    pub(crate) fn silent() -> Self {
        Self::new(|_| Ok(()))
    }

    pub(crate) fn send(&mut self, event: Event) -> Result<()> {
        (self.send)(event).map_err(|_| Error::Abandoned)
    }

    pub(super) fn progress(&mut self, done: u64, total: u64) -> Result<()> {
        if self.progress_sent.elapsed() < PROGRESS_EVERY {
            return Ok(());
        }
        self.progress_sent = Instant::now();
        self.send(Event::Progress { done, total })
    }

    pub(super) fn item(&mut self, item: impl Serialize) -> Result<()> {
        self.send(Event::Item(serde_json::to_value(item)?))
    }
}
