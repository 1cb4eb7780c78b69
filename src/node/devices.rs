//! Changing the register, and letting in the devices that it holds.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Node;
use super::operations::Reporter;
use crate::fix::{Batch, Parcel, Span, TimeRange};
use crate::fleet::{Device, ProfileChange};
use crate::ingest::Terms;
use crate::queue::{HeldBatch, LaneId, Submission};
use crate::store::Removal;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum PutMode {
    /// Each must be new, or held, in which case this approves it.
    Add,
    /// Each must exist, and may be given by name.
    Set,
    AddOrSet,
}

impl Node {
    pub(super) fn put_devices(&self, devices: Vec<(String, ProfileChange)>, mode: PutMode) -> Result<Value> {
        let (mut added, mut updated) = (0, 0);
        drop(self.lock_kept_aside()?);
        let put = devices.into_iter().try_for_each(|(id, change)| {
            let id = if mode == PutMode::Set { self.fleet.resolve(&id)? } else { id.into() };
            let is_registered = self.fleet.with(&id, Device::is_held) == Some(false);
            ensure!(
                !(is_registered && mode == PutMode::Add),
                "{id:?} is in the register already: `trackyard devices set` changes it"
            );
            self.fleet.put(&id, change, mode != PutMode::Set)?;
            *if is_registered || mode == PutMode::Set { &mut updated } else { &mut added } += 1;
            Ok(())
        });
        self.save().and(put)?;
        self.release_approved()?;
        Ok(json!({"added": added, "updated": updated}))
    }

    pub(super) fn approve_devices(&self, named: &[String], reporter: &mut Reporter<'_>) -> Result<Value> {
        let mut ids = named.iter().map(|name| self.fleet.resolve(name)).collect::<Result<Vec<_>, _>>()?;
        if named.is_empty() {
            self.fleet.walk(|device| ids.extend(device.is_held().then(|| device.id.clone())));
        }
        ids.retain(|id| self.fleet.with(id, Device::is_held) == Some(true));
        ids.iter().try_for_each(|id| self.fleet.put(id, ProfileChange::default(), true))?;
        self.save()?;
        let fixes = self.release_approved()?;
        self.drain_unless_paused(reporter)?;
        Ok(json!({"approved": ids.len(), "fixes": fixes}))
    }

    /// Moves into the backfill lane the held fixes of devices that are no longer held. It also runs
    /// as a chore, which finishes an approval that a crash or a full lane cut short.
    pub(super) fn release_approved(&self) -> Result<usize> {
        let (_releasing, held, mut fixes) = (self.lock_kept_aside()?, &self.ingest.held, 0);
        if held.is_empty() {
            return Ok(0);
        }
        for id in held.devices()?.iter().filter(|id| self.fleet.with(id, Device::is_held) == Some(false)) {
            let mut after = None;
            while let page = held.page(id, after.as_deref())?
                && !page.is_empty()
            {
                let (mut parcel, mut terms) = (Parcel::default(), Terms::operator());
                for stored in &page {
                    parcel.batch.append(&stored.batch);
                    stored.stage_delete(&mut terms.also);
                }
                fixes += parcel.batch.len();
                self.submit(parcel, terms)?;
                held.release(page.iter().map(|stored| stored.bytes).sum());
                after = page.last().map(|stored| stored.key.clone());
            }
        }
        Ok(fixes)
    }

    /// Removes a device's held fixes in `range` that came before a tombstone, and returns how many.
    pub(super) fn discard_held(&self, id: &str, range: TimeRange, tombstone: u64, dry_run: bool) -> Result<usize> {
        let held = &self.ingest.held;
        let (mut after, mut fixes) = (None, 0);
        while let page = held.page(id, after.as_deref())?
            && !page.is_empty()
        {
            let (mut submission, mut freed, mut taken) = (Submission::default(), 0, 0);
            for stored in page.iter().filter(|stored| stored.last_tombstone() < tombstone) {
                let kept = outside(stored, range);
                fixes += stored.batch.len() - kept.len();
                if kept.len() < stored.batch.len() && !dry_run {
                    stored.stage_delete(&mut submission.also);
                    freed += stored.bytes;
                    if !kept.is_empty() {
                        taken += held.stage(&mut submission.also, id, &kept, stored.last_tombstone());
                    }
                }
            }
            if !submission.is_empty() {
                self.queue.submit_blocking(LaneId::Backfill, submission).inspect_err(|_| held.release(taken))?;
            }
            held.release(freed);
            after = page.last().map(|stored| stored.key.clone());
        }
        Ok(fixes)
    }

    pub(super) fn remove_device(&self, name: &str, dry_run: bool) -> Result<Value> {
        let kept_aside = self.lock_kept_aside()?;
        let id = self.fleet.resolve(name)?;
        let held_fixes = self.discard_held(&id, TimeRange::ALL, u64::MAX, true)?;
        if !dry_run {
            self.begin_removal(Removal::Registration { device: id.to_string() }, kept_aside)?;
            self.finish_removals(&mut Reporter::silent())?;
        }
        Ok(json!({"device": &*id, "held_fixes": held_fixes}))
    }

    /// So that a repair registers again a device that was removed and has since been added.
    pub(super) fn note_returned_devices(&self) -> Result<()> {
        Ok(self.store.tombstones().lift_for(|id| self.fleet.with(id, Device::is_held) == Some(false))?)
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
