//! How one destination is doing, for the status. Nothing that is sent depends on it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{Address, Settings, Version};
use crate::db::{self, Db, Family, Write};
use crate::fix::{Millis, time};
use crate::health::ForwardStatus;
use crate::store::Cursor;

const SAVE_EVERY: Duration = Duration::from_secs(60);
/// A server's answer may be any length.
const MOST_ERROR_CHARS: usize = 400;

/// So that an outage is not forgotten at a restart.
#[derive(Clone, Serialize, Deserialize)]
struct Saved {
    /// When it last had everything, or else was first named.
    current_as_of: Millis,
    cursor: Cursor,
}

struct Standing {
    saved: Saved,
    last_saved: Option<Instant>,
    /// The last that it had all of.
    version: Option<Version>,
    error: Option<String>,
    /// In its last turn.
    has_failed: bool,
    last_delivered: Option<Millis>,
    sent_bytes: u64,
}

pub(crate) struct Destination {
    pub name: String,
    pub settings: Settings,
    db: Arc<Db>,
    standing: Mutex<Standing>,
}

fn key_of(name: &str) -> String {
    format!("forward/{name}")
}

impl Destination {
    pub(super) fn open(db: Arc<Db>, name: String, settings: Settings) -> db::Result<Self> {
        let saved = db.get(Family::Meta, key_of(&name))?.unwrap_or(Saved {
            current_as_of: Millis::now(),
            cursor: Cursor::default(),
        });
        let standing = Standing {
            saved,
            last_saved: None,
            version: None,
            error: None,
            has_failed: false,
            last_delivered: None,
            sent_bytes: 0,
        };
        Ok(Self {
            name,
            settings,
            db,
            standing: standing.into(),
        })
    }

    pub(super) fn cursor(&self) -> Cursor {
        self.standing.lock().saved.cursor.clone()
    }

    pub(super) fn current_as_of(&self) -> Millis {
        self.standing.lock().saved.current_as_of
    }

    pub(super) fn note_cursor(&self, cursor: &Cursor) {
        let mut standing = self.standing.lock();
        if standing.saved.cursor != *cursor {
            standing.saved.cursor = cursor.clone();
            standing.version = None;
        }
    }

    /// It has all that there was at `time`.
    pub(super) fn note_current(&self, version: Version, time: Millis) {
        let mut standing = self.standing.lock();
        standing.version = Some(version);
        standing.saved.current_as_of = time;
    }

    pub(super) fn note_sent(&self, bytes: usize) {
        let mut standing = self.standing.lock();
        standing.sent_bytes += bytes as u64;
        standing.last_delivered = Some(Millis::now());
    }

    /// For a long turn that has got past where the last one failed, or may have.
    pub(super) fn clear_error(&self) {
        self.standing.lock().error = None;
    }

    /// After each turn. The log gets only the beginning of a failure.
    pub(crate) fn note_outcome(&self, error: Option<&anyhow::Error>) {
        let destination = &self.name;
        let error = error.map(|error| self.without_secrets(format!("{error:#}")));
        let mut standing = self.standing.lock();
        if let Some(error) = &error {
            metrics::counter!("trackyard_forward_failures_total", "destination" => destination.clone())
                .increment(1);
            if !standing.has_failed {
                tracing::warn!(destination, error, "forwarding failed, and will be retried");
            }
        }
        standing.has_failed = error.is_some();
        standing.error = error;
        let is_due = |saved: Instant| time::monotonic() - saved >= SAVE_EVERY;
        if standing.last_saved.is_none_or(is_due) {
            drop(standing);
            self.save();
        }
    }

    /// A failure costs only the accuracy of the status after a restart.
    pub(crate) fn save(&self) {
        let mut write = Write::default();
        let mut standing = self.standing.lock();
        standing.last_saved = Some(time::monotonic());
        write.put(Family::Meta, key_of(&self.name), &standing.saved);
        drop(standing);
        _ = self.db.commit_unsynced(write);
    }

    /// A server's refusal may quote what it was given.
    fn without_secrets(&self, mut message: String) -> String {
        let secrets = match &self.settings.address {
            Address::Office { token, .. } => vec![token],
            Address::Bucket { bucket, .. } => vec![&bucket.secret_key, &bucket.access_key],
            Address::Folder { .. } => vec![],
        };
        for secret in secrets {
            message = message.replace(secret, "(hidden)");
        }
        message.chars().take(MOST_ERROR_CHARS).collect()
    }

    /// `latest` is the version of what is stored here.
    pub(super) fn status(&self, latest: Version) -> ForwardStatus {
        let now = Millis::now();
        let mut standing = self.standing.lock();
        let mut behind_seconds = now.since(standing.saved.current_as_of).as_secs().max(1);
        if standing.version == Some(latest) {
            standing.saved.current_as_of = now;
            behind_seconds = 0;
        }
        let kind = match self.settings.address {
            Address::Office { .. } => "office",
            Address::Bucket { .. } => "s3",
            Address::Folder { .. } => "folder",
        };
        let awaits_a_repair = standing.saved.cursor.awaits_a_repair();
        let damage = awaits_a_repair
            .then(|| "a damaged segment keeps some fixes back: see `trackyard verify`".to_owned());
        ForwardStatus {
            kind: kind.to_owned(),
            behind_seconds,
            overdue: Duration::from_secs(behind_seconds) > self.settings.alarm_after,
            error: standing.error.clone().or(damage),
            last_delivered: standing.last_delivered,
            sent_bytes: standing.sent_bytes,
            unsent_expiring: None,
        }
    }
}
