//! Who changed or erased what, and when.
//!
//! An entry is on disk before its change begins, so no crash leaves a change without one.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::db::{self, Db, Family, Write};
use crate::fix::Millis;

const PREFIX: &[u8] = b"audit/";
const NEXT_NUMBER: &[u8] = b"audit-next";
/// One more drops the oldest.
const MOST_ENTRIES: u64 = if cfg!(test) { 20 } else { 100_000 };
const MOST_CHARACTERS: usize = 400;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Via {
    Browser,
    Command,
    /// Forwarded by the depot that `who` names.
    Depot,
}

pub(crate) struct Actor {
    pub name: String,
    pub via: Via,
}

/// It must hold no secret and no position.
pub(crate) struct Change {
    /// As the command that makes it is called.
    pub action: &'static str,
    pub subject: String,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = AuditOutcome)]
pub(crate) enum Outcome {
    Done,
    /// Part of it may have been done.
    Failed,
    /// It is under way, or the server stopped before it ended.
    Unfinished,
}

#[derive(Clone, Serialize, Deserialize)]
struct StoredEntry {
    time: Millis,
    who: String,
    via: Via,
    action: String,
    subject: String,
    detail: String,
    outcome: Outcome,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct AuditEntry {
    pub time: Millis,
    /// A user, or the login name that a command gave.
    pub who: String,
    pub via: Via,
    pub action: String,
    pub subject: String,
    pub detail: String,
    pub outcome: Outcome,
}

impl From<StoredEntry> for AuditEntry {
    fn from(stored: StoredEntry) -> Self {
        Self {
            time: stored.time,
            who: stored.who,
            via: stored.via,
            action: stored.action,
            subject: stored.subject,
            detail: stored.detail,
            outcome: stored.outcome,
        }
    }
}

pub(crate) struct AuditLog {
    db: Arc<Db>,
    next_number: Mutex<u64>,
}

/// The entry of a change that is under way.
pub(crate) struct OpenEntry<'a> {
    log: &'a AuditLog,
    number: u64,
    entry: StoredEntry,
}

fn key_of(number: u64) -> Vec<u8> {
    [PREFIX, &number.to_be_bytes()].concat()
}

fn shortened(text: &str) -> String {
    match text.char_indices().nth(MOST_CHARACTERS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

impl AuditLog {
    pub(super) fn open(db: Arc<Db>) -> db::Result<Self> {
        let next_number = db.get(Family::Meta, NEXT_NUMBER)?.unwrap_or(0);
        Ok(Self {
            db,
            next_number: Mutex::new(next_number),
        })
    }

    /// It is not on disk until it is saved.
    pub(crate) fn begin(&self, actor: &Actor, change: &Change) -> OpenEntry<'_> {
        let mut next_number = self.next_number.lock();
        let number = *next_number;
        *next_number += 1;
        OpenEntry {
            log: self,
            number,
            entry: StoredEntry {
                time: Millis::now(),
                who: shortened(&actor.name),
                via: actor.via,
                action: change.action.to_owned(),
                subject: shortened(&change.subject),
                detail: shortened(&change.detail),
                outcome: Outcome::Unfinished,
            },
        }
    }

    /// The latest `limit` since a time, newest first, and whether there are earlier ones.
    pub(crate) fn read(&self, since: Millis, limit: usize) -> db::Result<(Vec<AuditEntry>, bool)> {
        let mut latest = VecDeque::new();
        let mut has_more = false;
        self.db
            .each(Family::Meta, PREFIX, |_, entry: StoredEntry| {
                if entry.time >= since {
                    latest.push_front(entry.into());
                    has_more |= latest.len() > limit;
                    latest.truncate(limit);
                }
            })?;
        Ok((latest.into(), has_more))
    }
}

impl OpenEntry<'_> {
    pub(crate) fn save(&mut self, outcome: Outcome) -> db::Result<()> {
        self.entry.outcome = outcome;
        let next_number = self.log.next_number.lock();
        let mut write = Write::default();
        write.put(Family::Meta, key_of(self.number), &self.entry);
        write.put(Family::Meta, NEXT_NUMBER, &*next_number);
        if let Some(oldest) = self.number.checked_sub(MOST_ENTRIES) {
            write.delete(Family::Meta, key_of(oldest));
        }
        self.log.db.commit(write)
    }

    /// For a change that was refused. Its number is used again, so that refusals push nothing out.
    pub(crate) fn withdraw(self) -> db::Result<()> {
        let mut next_number = self.log.next_number.lock();
        if *next_number == self.number + 1 {
            *next_number = self.number;
        }
        let mut write = Write::default();
        write.delete(Family::Meta, key_of(self.number));
        write.put(Family::Meta, NEXT_NUMBER, &*next_number);
        self.log.db.commit(write)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_latest_are_kept_and_refusals_push_nothing_out() {
        let folder = tempfile::tempdir().unwrap();
        let db = Arc::new(Db::open(folder.path()).unwrap());
        let actor = Actor {
            name: "ada".to_owned(),
            via: Via::Browser,
        };
        for number in 0..100 {
            // As after a restart.
            let log = AuditLog::open(db.clone()).unwrap();
            let change = Change {
                action: "zones set",
                subject: number.to_string(),
                detail: "é".repeat(1000),
            };
            let mut entry = log.begin(&actor, &change);
            entry.save(Outcome::Unfinished).unwrap();
            match number < 50 {
                true => entry.save(Outcome::Done).unwrap(),
                false => entry.withdraw().unwrap(),
            }
        }
        let log = AuditLog::open(db).unwrap();
        let (entries, has_more) = log.read(Millis::MIN, 1000).unwrap();
        let subjects: Vec<u64> = entries
            .iter()
            .map(|entry| entry.subject.parse().unwrap())
            .collect();
        assert_eq!(subjects, Vec::from_iter((31..50).rev()));
        assert_eq!(entries[0].detail.chars().count(), MOST_CHARACTERS + 1);
        assert!(!has_more);
        assert!(log.read(Millis::MIN, 3).unwrap().1);
    }
}
