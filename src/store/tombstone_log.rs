//! Keeps the tombstones in two places: in the database, so that a backup has them, and in a file
//! beside it, so that they outlive it.
//!
//! A change takes effect in memory at once. Nothing that follows from it may reach the disk before
//! [`TombstoneLog::save`] has succeeded.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::Result;
use super::tombstone::{QueuePosition, Removal, Tombstone, Tombstones};
use crate::db::{Db, Family, Write};
use crate::os::durable;

const FILE: &str = "tombstones.json";
const KEY: &str = "store/tombstones";

/// A flipped bit in a date must not remove more than was asked.
#[derive(Serialize, Deserialize)]
struct Checksummed {
    crc32: u32,
    tombstones: Box<RawValue>,
}

fn encode(tombstones: &Tombstones) -> String {
    let tombstones = serde_json::value::to_raw_value(tombstones).expect("plain data");
    let crc32 = crc32fast::hash(tombstones.get().as_bytes());
    serde_json::to_string(&Checksummed { crc32, tombstones }).expect("plain data")
}

fn decode(text: &[u8]) -> Option<Tombstones> {
    let Checksummed { crc32, tombstones } = serde_json::from_slice(text).ok()?;
    serde_json::from_str(tombstones.get())
        .ok()
        .filter(|_| crc32fast::hash(tombstones.get().as_bytes()) == crc32)
}

pub(crate) struct TombstoneLog {
    db: Arc<Db>,
    file: PathBuf,
    current: RwLock<Arc<Tombstones>>,
    /// The edition that both copies have, if they agree.
    saved: Mutex<Option<u64>>,
}

impl TombstoneLog {
    pub(super) fn open(db: Arc<Db>, root: &Path) -> Result<Self> {
        let file = root.join(FILE);
        let in_file = durable::read(&file)?
            .and_then(|text| decode(&text))
            .unwrap_or_default();
        let in_db = db
            .get::<String>(Family::Meta, KEY)?
            .and_then(|text| decode(text.as_bytes()))
            .unwrap_or_default();
        let saved = (in_file == in_db).then_some(in_db.edition);
        // The database is written first, so the file is ahead only if the database has lost writes.
        let current = if in_file.edition > in_db.edition {
            as_far_as_done_in(&in_db, in_file)
        } else {
            in_db
        };
        Ok(Self {
            db,
            file,
            current: Arc::new(current).into(),
            saved: saved.into(),
        })
    }

    pub(crate) fn current(&self) -> Arc<Tombstones> {
        self.current.read().clone()
    }

    pub(crate) fn save(&self) -> Result<()> {
        let mut saved = self.saved.lock();
        let current = self.current();
        if *saved != Some(current.edition) {
            let text = encode(&current);
            let mut write = Write::default();
            write.put(Family::Meta, KEY, &text);
            self.db.commit(write)?;
            durable::write(&self.file, text.as_bytes())?;
            *saved = Some(current.edition);
        }
        Ok(())
    }

    pub(super) fn change(&self, change: impl FnOnce(&mut Tombstones)) {
        let mut current = self.current.write();
        let mut changed = Tombstones::clone(&current);
        change(&mut changed);
        if changed != **current {
            changed.edition += 1;
            *current = Arc::new(changed);
        }
    }

    pub(crate) fn mark_finished(&self, number: u64) -> Result<()> {
        self.change_each(|tombstone| tombstone.finished |= tombstone.number == number)
    }

    /// Segments from this one on are about to be listed again, and may hold what was removed.
    pub(super) fn reopen_from(&self, segment: u64) -> Result<()> {
        self.change_each(|tombstone| {
            let takes_fixes = tombstone.removal.selection().is_some();
            tombstone.finished &= !(takes_fixes && segment < tombstone.first_spared_segment);
        })
    }

    /// A database that has lost writes gives out its offsets again, to fixes that no tombstone covers.
    pub(crate) fn limit_to(&self, now: QueuePosition) -> Result<()> {
        self.change_each(|Tombstone { queue, .. }| {
            queue.last_letter = queue.last_letter.min(now.last_letter);
            for (tail, now) in queue.lane_tails.iter_mut().zip(now.lane_tails) {
                *tail = now.min(*tail);
            }
        })
    }

    /// Forgets that devices were removed which are in the register again.
    pub(crate) fn lift_for(&self, is_registered: impl Fn(&str) -> bool) -> Result<()> {
        let is_outdated = |tombstone: &&Tombstone| {
            tombstone.finished
                && matches!(&tombstone.removal, Removal::Registration { device } if is_registered(device))
        };
        let outdated: Vec<_> = self
            .current()
            .iter()
            .filter(is_outdated)
            .map(|tombstone| tombstone.number)
            .collect();
        if !outdated.is_empty() {
            self.change(|tombstones| {
                tombstones
                    .all
                    .retain(|tombstone| !outdated.contains(&tombstone.number))
            });
        }
        self.save()
    }

    fn change_each(&self, change: impl FnMut(&mut Tombstone)) -> Result<()> {
        self.change(|tombstones| tombstones.all.iter_mut().for_each(change));
        self.save()
    }
}

/// What an older database has not seen finished has to be done to it again.
fn as_far_as_done_in(older: &Tombstones, mut newer: Tombstones) -> Tombstones {
    for tombstone in &mut newer.all {
        let namesakes = older.of(tombstone.removal.device());
        tombstone.finished &= namesakes
            .iter()
            .any(|known| known.number == tombstone.number && known.finished);
    }
    // So that a crash between its two writes leaves the database's copy the later one.
    newer.edition += 1;
    newer
}
