//! Commits a parcel that has been let in, and works out how much its sender should be slowed.

use std::sync::atomic::Ordering;

use super::admit::Admitted;
use super::{Accepted, Ingest, Refusal};
use crate::db::Write;
use crate::fix::{Batch, LaneId, Span};
use crate::fleet::Sender;
use crate::protocol;
use crate::queue::{Committed, Submission};

impl Ingest {
    fn stage_held(&self, held: &Batch, write: &mut Write) -> u64 {
        let stage = |span: Span<'_>| {
            let mut own = Batch::default();
            own.push_span(held, &span);
            self.held.stage(
                write,
                span.device,
                &own,
                self.last_tombstone.load(Ordering::SeqCst),
            )
        };
        held.spans().map(stage).sum()
    }

    /// Live goes first, and neither lane's refusal keeps the other's part out.
    pub(super) async fn commit(&self, admitted: &mut Admitted) -> Result<Accepted, Refusal> {
        let mut refusal = None;
        for lane in LaneId::BOTH {
            let mut submission =
                match std::mem::replace(&mut admitted.parts[lane], Ok(Submission::default())) {
                    Ok(submission) => submission,
                    Err(no_room) => {
                        refusal = Some(no_room);
                        continue;
                    }
                };
            let held = admitted.held.take_if(|_| lane == LaneId::Backfill);
            let held_bytes = held
                .as_ref()
                .map_or(0, |held| self.stage_held(held, &mut submission.also));
            // What takes their place may be in the part that was refused.
            if refusal.is_some() {
                submission.retired_letters.clear();
            }
            if submission.is_empty() {
                continue;
            }
            match self.queue.submit(lane, submission).await {
                Ok(committed) => {
                    held.iter()
                        .flat_map(|held| held.spans())
                        .for_each(|span| self.fleet.register.note_held_fixes(span.device));
                    self.note_committed(&committed, lane, admitted);
                    admitted.accepted.unfinished_letter = committed.unfinished_letter;
                }
                Err(error) => {
                    self.held.release(held_bytes);
                    refusal = Some(error.into());
                }
            }
        }
        refusal.map_or_else(|| Ok(std::mem::take(&mut admitted.accepted)), Err)
    }

    fn note_committed(&self, committed: &Committed, lane: LaneId, admitted: &mut Admitted) {
        let fixes = &committed.fixes;
        let mut devices = &admitted.devices[..];
        for bundle in fixes.bundles() {
            let passed = devices
                .iter()
                .position(|device| *device.id == *bundle.device);
            devices = &devices[passed.expect("bundles are in the order of their spans")..];
            let source = bundle.source;
            let from_buffer = lane == LaneId::Backfill
                && admitted.sender == Sender::Network
                && source.is_tracker();
            self.fleet.note_committed(
                &devices[0],
                &bundle,
                lane,
                committed.tail.fixes,
                committed.at,
                from_buffer.then_some(admitted.present),
            );
            let counter = || metrics::counter!("trackyard_fixes_received_total", "protocol" => protocol::name_of(source));
            self.received[usize::from(source.0)]
                .get_or_init(counter)
                .increment(bundle.rows as u64);
        }
        if lane == LaneId::Backfill && !fixes.is_empty() {
            admitted.accepted.pressure = self.pressure();
        }
    }

    fn pressure(&self) -> f64 {
        let lane = &self.queue.lanes[LaneId::Backfill];
        let soft = self.settings.soft_limit_bytes;
        let limit = lane.settings.limit_bytes;
        let excess = lane.state().waiting_bytes().saturating_sub(soft);
        let most_excess = limit.saturating_sub(soft).max(1);
        (excess as f64 / most_excess as f64).min(1.0)
    }
}
