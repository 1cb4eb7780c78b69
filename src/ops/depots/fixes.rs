//! A depot's fixes and positions. Their times were corrected there, and are taken as they are.

use super::ownership::Contested;
use super::{Receiving, Way};
use crate::fix::{Batch, Bundle, LaneId, Packed, Parcel, Source, Track};
use crate::fleet::{Claim, Sender};
use crate::ingest::SubmitOptions;
use crate::ops::{Error, Result, Services, removal};
use crate::queue::Submission;

/// Unpacked. It packs to about what one commit takes of backfill.
const BATCH_BYTES: usize = 768 << 10;

impl Receiving<'_> {
    /// Some at a time, so that memory does not depend on how well they had packed.
    fn each_batch<'p>(
        &mut self,
        bundles: impl Iterator<Item = Bundle<'p>>,
        mut take: impl FnMut(&mut Self, Batch) -> Result<()>,
    ) -> Result<()> {
        let source = match self.way {
            Way::Link => Source::DEPOT,
            Way::Import => Source::IMPORT,
        };
        let mut batch = Batch::default();
        let mut fixes = Track::default();
        for bundle in bundles {
            fixes.clear();
            if bundle.unpack(&mut fixes).is_err() || !fixes.is_canonical() {
                let device = bundle.device;
                return Err(Error::Invalid(format!(
                    "the fixes of {device:?} are malformed"
                )));
            }
            batch.push_track(bundle.device, source, &fixes);
            if batch.weight() >= BATCH_BYTES {
                take(self, std::mem::take(&mut batch))?;
            }
        }
        if batch.is_empty() {
            Ok(())
        } else {
            take(self, batch)
        }
    }

    /// They are not stored: a marker lacks large attributes, so it may differ from its fix.
    pub(super) fn move_markers(&mut self, positions: &Packed, contested: &Contested) -> Result<()> {
        let fleet = &self.services.fleet;
        let own = positions
            .bundles()
            .filter(|bundle| !contested.contains_key(bundle.device));
        self.each_batch(own, |_, batch| {
            let present = fleet.clock.present();
            for span in batch.spans() {
                if let Some(device) = fleet.register.get(span.device) {
                    fleet.observe(&device, &span, batch.fixes(), present, Sender::Depot, false);
                }
            }
            Ok(())
        })
    }

    pub(super) fn store_fixes(&mut self, fixes: &Packed, contested: &Contested) -> Result<()> {
        let is_contested = |bundle: &Bundle<'_>| contested.contains_key(bundle.device);
        self.each_batch(
            fixes.bundles().filter(|own| !is_contested(own)),
            Self::submit,
        )?;
        self.each_batch(fixes.bundles().filter(is_contested), |receiving, batch| {
            receiving.hold(&batch, contested)
        })
    }

    fn submit(&mut self, batch: Batch) -> Result<()> {
        let mut options = SubmitOptions::operator();
        if self.way == Way::Link {
            options.sender = Sender::Depot;
        }
        let parcel = Parcel {
            batch,
            unreadable: Vec::new(),
        };
        self.accepted = self.services.ingest.submit_blocking(parcel, options)?;
        match self.accepted.denied.first() {
            Some((device, why, _)) => Err(Error::Invalid(format!("{device:?}: {why}"))),
            None => Ok(()),
        }
    }

    /// With no room for them they stay at the depot alone, and its other devices are not held up.
    fn hold(&mut self, batch: &Batch, contested: &Contested) -> Result<()> {
        let Services { ingest, queue, .. } = self.services;
        let _moves = removal::lock_moves(self.services)?;
        let has_gaps = ingest.held.is_full() || ingest.refusal_in(LaneId::Backfill).is_some();
        self.services.edit_catalogue(|catalogue| {
            for claim in batch.spans().map(|span| &contested[span.device]) {
                let known = catalogue.owners.claims.get(&claim.key());
                let has_gaps = has_gaps || known.is_some_and(|known| known.has_gaps);
                if known.is_none_or(|known| known.is_dismissed || has_gaps != known.has_gaps) {
                    catalogue.owners.note_claim(Claim {
                        has_gaps,
                        ..claim.clone()
                    })?;
                }
            }
            Ok(())
        })?;
        self.taken.held += batch.len() as u64;
        if has_gaps {
            metrics::counter!("trackyard_contested_fixes_not_held_total")
                .increment(batch.len() as u64);
            return Ok(());
        }
        let mut submission = Submission::default();
        let mut bytes = 0;
        for span in batch.spans() {
            let mut own = Batch::default();
            own.push_span(batch, &span);
            let key = contested[span.device].key();
            bytes += ingest.held.stage(&mut submission.also, &key, &own, 0);
        }
        let committed = queue.submit_blocking(LaneId::Backfill, submission);
        committed.inspect_err(|_| ingest.held.release(bytes))?;
        Ok(())
    }
}
