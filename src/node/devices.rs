//! Changing the register, and letting in the devices that it holds.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Node;
use super::operations::Reporter;
use super::removal::KeptAside;
use crate::fix::{Batch, Parcel, Span, TimeRange};
use crate::fleet::{Device, ProfileChange, RegisterError};
use crate::ingest::Terms;
use crate::queue::{HeldBatch, LaneId, Submission};
use crate::store::Removal;

/// Live fixes share each commit, so none takes more than this.
const DISCARD_BYTES: usize = 128 << 10;
const STRANGERS_PER_COMMIT: usize = 1000;

/// Held batches to delete, each with its device and the part of it that stays.
type Discard<'a> = Vec<(&'a str, HeldBatch, Batch)>;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum PutMode {
    /// Each must be new, or held, in which case this approves it.
    Add,
    /// Each must exist, and may be given by name.
    Set,
    AddOrSet,
}

impl Node {
    /// Checks every row before it changes any.
    pub(super) fn put_devices(&self, mut devices: Vec<(String, ProfileChange)>, mode: PutMode) -> Result<Value> {
        let kept_aside = self.lock_kept_aside()?;
        let mut new = HashSet::new();
        for (id, change) in &mut devices {
            if mode == PutMode::Set {
                *id = self.fleet.resolve(id)?.to_string();
            }
            change.check(id).map_err(RegisterError::Invalid)?;
            ensure!(
                mode != PutMode::Add || !self.is_approved(id),
                "{id:?} is in the register already: `trackyard devices set` changes it"
            );
            if self.fleet.with(id, |_| ()).is_none() {
                new.insert(id.clone());
            }
        }
        self.fleet.check_room(new.len())?;
        let (mut added, mut updated) = (0, 0);
        for (id, change) in devices {
            if self.is_approved(&id) || mode == PutMode::Set {
                updated += 1;
            } else {
                added += 1;
            }
            self.fleet.put(&id, change, mode != PutMode::Set);
        }
        self.save()?;
        drop(kept_aside);
        self.note_returned_devices()?;
        self.release_approved()?;
        Ok(json!({"added": added, "updated": updated}))
    }

    fn is_approved(&self, id: &str) -> bool {
        self.fleet.with(id, Device::is_held) == Some(false)
    }

    fn is_held(&self, id: &str) -> bool {
        self.fleet.with(id, Device::is_held) == Some(true)
    }

    pub(super) fn approve_devices(&self, named: &[String], reporter: &mut Reporter<'_>) -> Result<Value> {
        let kept_aside = self.lock_kept_aside()?;
        let mut ids = match named {
            [] => self.fleet.held_devices(),
            _ => named.iter().map(|name| self.fleet.resolve(name)).collect::<Result<_, _>>()?,
        };
        ids.retain(|id| self.is_held(id));
        ids.iter().for_each(|id| self.fleet.put(id, ProfileChange::default(), true));
        self.save()?;
        let fixes = self.release_unreleased(&kept_aside)?;
        drop(kept_aside);
        self.drain_unless_paused(reporter)?;
        Ok(json!({"approved": ids.len(), "fixes": fixes}))
    }

    /// Also a chore, which finishes an approval that a crash or a full lane cut short.
    pub(super) fn release_approved(&self) -> Result<usize> {
        self.release_unreleased(&self.lock_kept_aside()?)
    }

    /// Moves into the backfill lane the held fixes of devices that are no longer held.
    fn release_unreleased(&self, _: &KeptAside<'_>) -> Result<usize> {
        let held = &self.ingest.held;
        let mut fixes = 0;
        for unreleased in self.fleet.unreleased() {
            let mut after = None;
            while let page = held.page(&unreleased.device, after.as_deref())?
                && !page.is_empty()
            {
                let mut parcel = Parcel::default();
                let mut terms = Terms::operator();
                for stored in &page {
                    parcel.batch.append(&stored.batch);
                    stored.stage_delete(&mut terms.also);
                }
                fixes += parcel.batch.len();
                self.submit(parcel, terms)?;
                held.release(page.iter().map(|stored| stored.bytes).sum());
                after = page.last().map(|stored| stored.key.clone());
            }
            self.fleet.note_released(&unreleased);
        }
        Ok(fixes)
    }

    /// Removes some devices' held fixes in `range` that came before a tombstone, and returns how many.
    pub(super) fn discard_held(&self, ids: &[&str], range: TimeRange, tombstone: u64, dry_run: bool) -> Result<usize> {
        let mut discard = Discard::default();
        let mut fixes = 0;
        for id in ids {
            let mut after = None;
            while let page = self.ingest.held.page(id, after.as_deref())?
                && !page.is_empty()
            {
                after = page.last().map(|stored| stored.key.clone());
                for stored in page.into_iter().filter(|stored| stored.last_tombstone() < tombstone) {
                    let kept = outside(&stored, range);
                    fixes += stored.batch.len() - kept.len();
                    if kept.len() < stored.batch.len() && !dry_run {
                        discard.push((*id, stored, kept));
                    }
                }
                if discard.iter().map(|(_, stored, _)| stored.batch.weight().max(256)).sum::<usize>() > DISCARD_BYTES {
                    self.commit_discard(std::mem::take(&mut discard))?;
                }
            }
        }
        self.commit_discard(discard)?;
        Ok(fixes)
    }

    fn commit_discard(&self, discard: Discard<'_>) -> Result<()> {
        let held = &self.ingest.held;
        let mut submission = Submission::default();
        let mut taken = 0;
        for (id, stored, kept) in &discard {
            stored.stage_delete(&mut submission.also);
            if !kept.is_empty() {
                taken += held.stage(&mut submission.also, id, kept, stored.last_tombstone());
            }
        }
        if !submission.is_empty() {
            self.queue.submit_blocking(LaneId::Backfill, submission).inspect_err(|_| held.release(taken))?;
        }
        held.release(discard.iter().map(|(_, stored, _)| stored.bytes).sum());
        Ok(())
    }

    pub(super) fn remove_device(&self, name: &str, dry_run: bool) -> Result<Value> {
        let kept_aside = self.lock_kept_aside()?;
        let id = self.fleet.resolve(name)?;
        let held_fixes = self.discard_held(&[&id], TimeRange::ALL, u64::MAX, true)?;
        if !dry_run && self.is_held(&id) {
            self.remove_strangers(&[&id])?;
        } else if !dry_run {
            self.begin_removal(Removal::Registration { device: id.to_string() }, kept_aside)?;
        }
        Ok(json!({"device": &*id, "held_fixes": held_fixes}))
    }

    pub(super) fn remove_held_devices(&self, dry_run: bool) -> Result<Value> {
        let _kept_aside = self.lock_kept_aside()?;
        let held = self.fleet.held_devices();
        let ids: Vec<&str> = held.iter().map(|id| &**id).collect();
        let held_fixes = self.discard_held(&ids, TimeRange::ALL, u64::MAX, true)?;
        if !dry_run {
            ids.chunks(STRANGERS_PER_COMMIT).try_for_each(|some| self.remove_strangers(some))?;
        }
        Ok(json!({"devices": ids.len(), "held_fixes": held_fixes}))
    }

    /// They need no tombstones, having stored nothing by which a repair could register them.
    fn remove_strangers(&self, ids: &[&str]) -> Result<()> {
        self.discard_held(ids, TimeRange::ALL, u64::MAX, false)?;
        ids.iter().for_each(|id| self.fleet.remove(id));
        self.save()
    }

    /// So that a repair registers again a device that was removed and has since been added.
    pub(super) fn note_returned_devices(&self) -> Result<()> {
        Ok(self.store.tombstones().lift_for(|id| self.is_approved(id))?)
    }
}

fn outside(HeldBatch { batch, .. }: &HeldBatch, range: TimeRange) -> Batch {
    let mut kept = Batch::default();
    for span in batch.spans().filter(|_| range != TimeRange::ALL) {
        let spared = span.rows.clone().filter(|row| !range.contains(batch.fixes().points()[*row].time));
        spared.for_each(|row| kept.push_span(batch, &Span { rows: row..row + 1, ..span }));
    }
    kept
}
