//! The fixes of devices that await approval: counting them, letting them in, and discarding them.

use super::Result;
use super::removal::MovesLock;
use crate::fix::{Batch, LaneId, Parcel, Span, TimeRange};
use crate::ingest::{Ingest, SubmitOptions};
use crate::queue::{Held, HeldBatch, Queue, Submission};

/// Live fixes share each commit, so none takes more than this.
const DISCARD_BYTES: usize = 128 << 10;
const LEAST_BATCH_BYTES: usize = 256;
/// As a tombstone's number, it covers all that is held.
pub(super) const EVERYTHING_SO_FAR: u64 = u64::MAX;

/// A held batch to delete, and the part of it that stays.
struct Cut<'a> {
    device: &'a str,
    stored: HeldBatch,
    kept: Batch,
}

fn each_page(
    held: &Held,
    device: &str,
    mut visit: impl FnMut(Vec<HeldBatch>) -> Result<()>,
) -> Result<()> {
    let mut after = None;
    loop {
        let page = held.page(device, after.as_deref())?;
        let Some(last) = page.last() else {
            return Ok(());
        };
        after = Some(last.key.clone());
        visit(page)?;
    }
}

/// Moves into the backfill lane the held fixes of devices that are no longer held.
pub(super) fn release(ingest: &Ingest, moves: &MovesLock<'_>) -> Result<usize> {
    let mut fixes = 0;
    for unreleased in ingest.fleet.register.unreleased() {
        fixes += release_under(ingest, &unreleased.device, moves)?;
        ingest.fleet.register.note_released(&unreleased);
    }
    Ok(fixes)
}

/// `key` is a device's id, or a depot's claim to one.
pub(super) fn release_under(ingest: &Ingest, key: &str, _: &MovesLock<'_>) -> Result<usize> {
    let mut fixes = 0;
    each_page(&ingest.held, key, |page| {
        let mut parcel = Parcel::default();
        let mut options = SubmitOptions::operator();
        for stored in &page {
            parcel.batch.append(&stored.batch);
            stored.stage_delete(&mut options.also);
        }
        fixes += parcel.batch.len();
        ingest.submit_blocking(parcel, options)?;
        ingest
            .held
            .release(page.iter().map(|stored| stored.bytes).sum());
        Ok(())
    })?;
    Ok(fixes)
}

pub(super) fn count(held: &Held, devices: &[&str], range: TimeRange) -> Result<usize> {
    let mut fixes = 0;
    for device in devices {
        each_page(held, device, |page| {
            for HeldBatch { batch, .. } in &page {
                fixes += batch.len() - outside(batch, range).len();
            }
            Ok(())
        })?;
    }
    Ok(fixes)
}

/// Removes some devices' held fixes in `range` that came before a tombstone.
pub(super) fn discard(
    held: &Held,
    queue: &Queue,
    devices: &[&str],
    range: TimeRange,
    tombstone: u64,
) -> Result<()> {
    let mut cuts = Vec::new();
    for device in devices {
        each_page(held, device, |page| {
            for stored in page
                .into_iter()
                .filter(|stored| stored.last_tombstone() < tombstone)
            {
                let kept = outside(&stored.batch, range);
                if kept.len() < stored.batch.len() {
                    cuts.push(Cut {
                        device,
                        stored,
                        kept,
                    });
                }
            }
            let bytes: usize = cuts
                .iter()
                .map(|cut| cut.stored.batch.weight().max(LEAST_BATCH_BYTES))
                .sum();
            if bytes > DISCARD_BYTES {
                commit(held, queue, &std::mem::take(&mut cuts))?;
            }
            Ok(())
        })?;
    }
    commit(held, queue, &cuts)
}

fn commit(held: &Held, queue: &Queue, cuts: &[Cut<'_>]) -> Result<()> {
    let mut submission = Submission::default();
    let mut taken = 0;
    for Cut {
        device,
        stored,
        kept,
    } in cuts
    {
        stored.stage_delete(&mut submission.also);
        if !kept.is_empty() {
            taken += held.stage(&mut submission.also, device, kept, stored.last_tombstone());
        }
    }
    if !submission.is_empty() {
        queue
            .submit_blocking(LaneId::Backfill, submission)
            .inspect_err(|_| held.release(taken))?;
    }
    held.release(cuts.iter().map(|cut| cut.stored.bytes).sum());
    Ok(())
}

fn outside(batch: &Batch, range: TimeRange) -> Batch {
    let mut kept = Batch::default();
    for span in batch.spans().filter(|_| range != TimeRange::ALL) {
        let spared = span
            .rows
            .clone()
            .filter(|row| !range.contains(batch.fixes().points()[*row].time));
        spared.for_each(|row| {
            kept.push_span(
                batch,
                &Span {
                    rows: row..row + 1,
                    ..span
                },
            )
        });
    }
    kept
}
