//! Removing history: by date, and by device.
//!
//! A removal begins with its tombstone, which hides what it covers. Every step after that may be
//! repeated, so whoever comes next after a crash or a failure can finish it.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};

use super::Node;
use super::operations::Reporter;
use crate::fix::{Day, Millis, TimeRange};
use crate::fleet::RegisterError;
use crate::queue::{Lane, Letter};
use crate::store::{QueuePosition, Removal, Selection, Tombstone};

/// On a full disk the first write fails, the ballast goes, and RocksDB takes a few seconds to resume.
pub(super) const RESUME_PATIENCE: Duration = Duration::from_secs(30);
/// Each change writes them all.
const MAX_TOMBSTONES: usize = 100_000;
const UNFINISHED: &str = "the removal is not finished; the server keeps trying, or you can run this again";

/// Lock `finishing` first.
#[derive(Default)]
pub(super) struct Removals {
    finishing: Mutex<()>,
    /// Held while changing the register, or moving held fixes or dead letters. It holds the numbers
    /// of the unfinished tombstones that those have been made to obey since the start.
    kept_aside: Mutex<BTreeSet<u64>>,
}

pub(super) type KeptAside<'a> = MutexGuard<'a, BTreeSet<u64>>;

impl Node {
    pub(super) fn queue_position(&self) -> QueuePosition {
        QueuePosition {
            lane_tails: self.queue.lanes.each_ref().map(|lane| lane.state().tail.fixes),
            last_letter: self.queue.dead_letters.tally().last_id,
        }
    }

    /// A held fix or a letter that moves into a lane gets an offset which no tombstone covers. So
    /// this first takes out of them all that has been removed.
    pub(super) fn lock_kept_aside(&self) -> Result<KeptAside<'_>> {
        let mut obeyed = self.removals.kept_aside.lock();
        self.obey_unfinished(&mut obeyed)?;
        Ok(obeyed)
    }

    fn obey_unfinished(&self, obeyed: &mut KeptAside<'_>) -> Result<()> {
        self.store.tombstones().save()?;
        let tombstones = self.store.tombstones().current();
        let unfinished: BTreeSet<_> = tombstones.unfinished().map(|tombstone| tombstone.number).collect();
        obeyed.retain(|number| unfinished.contains(number));
        for tombstone in tombstones.unfinished() {
            if !obeyed.contains(&tombstone.number) {
                self.remove_outside_the_store(tombstone)?;
                obeyed.insert(tombstone.number);
            }
        }
        Ok(())
    }

    fn remove_outside_the_store(&self, Tombstone { number, removal, queue, .. }: &Tombstone) -> Result<()> {
        match removal {
            Removal::Days { .. } => {}
            Removal::History { device, range } => {
                self.fleet.forget_position(device, *range);
                self.discard_held(&[device], *range, *number, false)?;
                self.purge_letters(|id, letter| id <= queue.last_letter && is_of(letter, device, *range), false)?;
                self.save()?;
            }
            Removal::Registration { device } => {
                self.discard_held(&[device], TimeRange::ALL, *number, false)?;
                self.fleet.remove(device);
                self.save()?;
                // At once: if the device comes back meanwhile, the next start would remove it again.
                self.store.tombstones().mark_finished(*number)?;
            }
        }
        Ok(())
    }

    /// Lets go of the lock once the tombstone is on disk and obeyed there.
    pub(super) fn begin_removal(&self, removal: Removal, mut kept_aside: KeptAside<'_>) -> Result<()> {
        ensure!(
            removal.device().is_none() || self.store.tombstones().current().iter().count() < MAX_TOMBSTONES,
            "the limit of {MAX_TOMBSTONES} erasures and removed devices has been reached"
        );
        // A tombstone needs a little room, even when it is to make some.
        self.disk.free_bytes(true);
        self.writers.between_batches(|| self.store.add_tombstone(removal, self.queue_position()));
        self.ingest.last_tombstone.store(self.store.tombstones().current().last_number, Ordering::SeqCst);
        self.obey_unfinished(&mut kept_aside).context(UNFINISHED)
    }

    /// One that fails does not hold up the others: on a full disk, old days must be able to go first.
    pub(super) fn finish_removals(&self, reporter: &mut Reporter<'_>) -> Result<()> {
        let _finishing = self.removals.finishing.lock();
        let kept_aside = self.lock_kept_aside().context(UNFINISHED)?;
        let tombstones = self.store.tombstones().current();
        drop(kept_aside);
        let outcomes: Vec<_> = tombstones.unfinished().map(|tombstone| self.finish(tombstone, reporter)).collect();
        outcomes.into_iter().collect::<Result<()>>().context(UNFINISHED)
    }

    fn finish(&self, tombstone: &Tombstone, reporter: &mut Reporter<'_>) -> Result<()> {
        match &tombstone.removal {
            Removal::Days { before } => {
                self.store.purge(tombstone)?;
                self.queries.summaries.forget_before(before.range().from)?;
            }
            Removal::History { device, .. } => {
                self.drain_even_if_paused(reporter)?;
                self.writers.seal()?;
                self.store.purge(tombstone)?;
                self.queries.summaries.forget_device(device)?;
                self.rebuild_position(device)?;
                self.save()?;
                self.db.purge_deleted()?;
                // Its copy of the database still holds all that has just been purged.
                self.abandon_backup();
                self.queries.clear_caches();
            }
            Removal::Registration { .. } => {}
        }
        Ok(self.store.tombstones().mark_finished(tombstone.number)?)
    }

    pub(super) fn remove_days(&self, before: Day, reporter: &mut Reporter<'_>) -> Result<()> {
        // Without obeying earlier tombstones first, which may need room that only this one can make.
        self.begin_removal(Removal::Days { before }, self.removals.kept_aside.lock())?;
        self.finish_removals(reporter)
    }

    pub(super) fn prune(&self, before: Date, dry_run: bool, reporter: &mut Reporter<'_>) -> Result<Value> {
        let (before, started) = (Millis::start_of(before, &TimeZone::UTC).day(), Instant::now());
        let mut planned = self.store.prunable(before)?;
        for lane in &self.queue.lanes {
            planned.fixes += lane.count_unwritten_before(before)?;
        }
        if dry_run {
            return Ok(json!(planned));
        }
        let mut removed = self.remove_days(before, reporter);
        while removed.is_err() && self.waits_for_room() && started.elapsed() < RESUME_PATIENCE {
            std::thread::sleep(Duration::from_millis(500));
            removed = self.finish_removals(reporter);
        }
        removed?;
        // Old fixes may be in the heads too. They come second, since sealing them needs room.
        let old = Selection::all(TimeRange { from: Millis::MIN, to: before.range().from });
        if !self.store.read(|snapshot| snapshot.survey(&old))?.is_empty() {
            self.writers.seal()?;
            // A seal that was under way may have written some.
            self.store.tombstones().current().of(None).iter().try_for_each(|days| self.store.purge(days))?;
        }
        Ok(json!(planned))
    }

    fn waits_for_room(&self) -> bool {
        self.db.failure().is_some_and(|failure| failure.latest.is_lack_of_space())
    }

    pub(super) fn erase(
        &self,
        name: &str,
        range: TimeRange,
        dry_run: bool,
        reporter: &mut Reporter<'_>,
    ) -> Result<Value> {
        let id = match self.fleet.resolve(name) {
            Err(RegisterError::Unknown(id)) => id.into(),
            resolved => resolved?,
        };
        // From here on no fix can be on its way from being held to being stored, where neither count has it.
        let kept_aside = self.lock_kept_aside()?;
        if !dry_run {
            self.drain_even_if_paused(reporter)?;
        }
        let stored = self.store.read(|snapshot| snapshot.count(&Selection::device(&id, range)))?;
        let fixes = stored as usize + self.discard_held(&[&id], range, u64::MAX, true)?;
        let dead_letters = self.purge_letters(|_, letter| is_of(letter, &id, range), true)?;
        let was_removed_before = !self.store.tombstones().current().of(Some(&id)).is_empty();
        let is_known = fixes + dead_letters > 0 || was_removed_before || self.fleet.resolve(&id).is_ok();
        ensure!(is_known, RegisterError::Unknown(name.to_owned()));
        if !dry_run {
            self.begin_removal(Removal::History { device: id.to_string(), range }, kept_aside)?;
            self.finish_removals(reporter)?;
        }
        let damaged_segments = self.store.totals().damaged_segments;
        Ok(json!({"device": &*id, "fixes": fixes, "dead_letters": dead_letters, "damaged_segments": damaged_segments}))
    }

    fn drain_even_if_paused(&self, reporter: &mut Reporter<'_>) -> Result<()> {
        let _unpaused = self.queue.lanes.each_ref().map(Lane::unpause_for_now);
        self.drain(|_| true, |done, total| reporter.progress(done, total))
    }
}

fn is_of(letter: &Letter, device: &str, range: TimeRange) -> bool {
    letter.device() == Some(device) && letter.is_in(range)
}
