//! Lets a parcel in: whose fixes they are, which lane each takes, and whether there is room.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::refusal::{Needs, Room};
use super::{Accepted, Ingest, Refusal, SubmitOptions, corrections, count_refusal, faulty_alarms};
use crate::fix::{Batch, Fix, LaneId, Millis, Packed, Parcel, Source, Span, Unreadable};
use crate::fleet::{Device, Present, Sender, Unknown};
use crate::protocol;
use crate::queue::{Letter, Payload, Submission, count_dropped_unsupported};

/// A parcel's fixes, by where they go.
#[derive(Default)]
struct Split {
    /// The sender of each span that was let in.
    devices: Vec<Arc<Device>>,
    lanes: [Packed; 2],
    held: Batch,
}

impl Split {
    fn add_fix(&mut self, device: &Device, source: Source, fix: Fix<'_>) {
        if device.is_held {
            return self.held.push(&device.id, source, fix);
        }
        let mut alone = Batch::default();
        alone.push(&device.id, source, fix);
        for span in alone.spans() {
            self.lanes[LaneId::Live].push(&span, alone.fixes());
        }
    }
}

/// A parcel that has been let in, and what is left to do for it.
pub(super) struct Admitted {
    /// For each lane, what to commit there, or why it has no room.
    pub parts: [Result<Submission, Refusal>; 2],
    pub held: Option<Box<Batch>>,
    pub devices: Vec<Arc<Device>>,
    pub sender: Sender,
    pub present: Present,
    pub accepted: Accepted,
}

impl Ingest {
    pub(super) fn admit(
        &self,
        parcel: Parcel,
        mut options: SubmitOptions,
    ) -> Result<Admitted, Refusal> {
        let Parcel {
            batch,
            mut unreadable,
        } = parcel;
        let present = self.fleet.clock.present_at(options.now);
        let mut accepted = Accepted::default();
        let Split {
            devices,
            lanes,
            held,
        } = self.split_by_lane(batch, &options, present, &mut accepted);
        accepted.held = held.len();
        if options.sender == Sender::Network && !unreadable.is_empty() {
            self.sift_letters(&mut unreadable, options.now);
        }
        unreadable.extend(options.unfinished.take().map(|letter| *letter));
        accepted.has_backfill |= !unreadable.is_empty();
        let is_from_stranger =
            |part: &Unreadable| options.sender == Sender::Network && self.is_stranger(&part.device);
        if self.fleet.settings.unknown == Unknown::Refuse {
            unreadable
                .extract_if(.., |part| is_from_stranger(part))
                .for_each(|_| count_refusal("unknown_device"));
        }
        let needs = Needs {
            fixes_in_lane: lanes.each_ref().map(|fixes| !fixes.is_empty()),
            held_fixes: !held.is_empty(),
            unreadable: !unreadable.is_empty(),
            unreadable_from_stranger: unreadable.iter().any(is_from_stranger),
            faulty_fix: lanes
                .iter()
                .flat_map(Packed::bundles)
                .any(|bundle| bundle.fault(present.receipt).is_some()),
            other_writes: !options.retired_letters.is_empty() || !options.also.is_empty(),
        };
        let [live_room, backfill_room] = match self.room().decide(&needs) {
            Ok([Err(_), _] | [_, Err(_)]) | Err(_) if options.past_limits => {
                accepted.over_limit = true;
                [Ok(()), Ok(())]
            }
            decided => decided?,
        };

        let [live, backfill] = lanes;
        let letter = |part| Letter {
            received: present.receipt.at,
            payload: Payload::Unreadable(part),
        };
        let letters = unreadable.into_iter().map(letter).collect();
        let SubmitOptions {
            retired_letters,
            also,
            sender,
            ..
        } = options;
        let backfill = Submission {
            letters,
            retired_letters,
            also,
            ..Submission::of(backfill)
        };
        let is_a_trackers = live
            .bundles()
            .next()
            .is_some_and(|first| first.source.is_tracker());
        let live = Submission {
            may_wait: sender == Sender::Network && is_a_trackers && !accepted.has_backfill,
            ..Submission::of(live)
        };
        Ok(Admitted {
            parts: [live_room.map(|()| live), backfill_room.map(|()| backfill)],
            held: needs.held_fixes.then(|| held.into()),
            devices,
            sender,
            present,
            accepted,
        })
    }

    fn sift_letters(&self, letters: &mut Vec<Unreadable>, now: Millis) {
        letters
            .iter()
            .for_each(|letter| self.note_letter(letter, now));
        if !self.room().takes_unsupported() {
            let dropped = letters.extract_if(.., |letter| letter.is_unsupported());
            dropped.for_each(|_| count_dropped_unsupported());
        }
    }

    fn is_stranger(&self, device: &Option<String>) -> bool {
        let is_approved = |id: &String| self.fleet.register.is_approved(id);
        self.fleet.settings.unknown != Unknown::Accept && !device.as_ref().is_some_and(is_approved)
    }

    /// Admits each device, corrects its times, moves its marker, and packs its fixes by age.
    fn split_by_lane(
        &self,
        batch: Batch,
        options: &SubmitOptions,
        present: Present,
        accepted: &mut Accepted,
    ) -> Split {
        let mut split = Split::default();
        let mut corrected = Batch::default();
        let receipt = present.receipt;
        for span in batch.spans() {
            let device = match self.fleet.register.admit(span.device, options.sender) {
                Ok(device) => device,
                Err(denied) => {
                    count_refusal("unknown_device");
                    accepted
                        .denied
                        .push((span.device.to_owned(), denied, span.rows.len()));
                    continue;
                }
            };
            let is_corrected = options.raw_times
                && span.source.is_tracker()
                && corrections::apply(
                    &batch,
                    &span,
                    device.profile.clock_offset_seconds,
                    receipt,
                    &mut corrected,
                );
            let (from, span) = if is_corrected {
                let rows = 0..corrected.len();
                (&corrected, Span { rows, ..span })
            } else {
                (&batch, span)
            };
            let may_be_local_time =
                protocol::of(span.source).is_some_and(|protocol| protocol.may_send_local_time);
            let live_times = self.fleet.observe(
                &device,
                &span,
                from.fixes(),
                present,
                options.sender,
                may_be_local_time,
            );
            let lane_of = |time: Millis| {
                if live_times.include(time) {
                    LaneId::Live
                } else {
                    LaneId::Backfill
                }
            };
            let mut start = span.rows.start;
            let points = &from.fixes().points()[span.rows.clone()];
            for same_lane in points.chunk_by(|a, b| lane_of(a.time) == lane_of(b.time)) {
                let part = Span {
                    rows: start..start + same_lane.len(),
                    ..span
                };
                let lane = lane_of(same_lane[0].time);
                accepted.has_backfill |= lane == LaneId::Backfill;
                if device.is_held {
                    split.held.push_span(from, &part);
                } else {
                    split.lanes[lane].push(&part, from.fixes());
                }
                start = part.rows.end;
            }
            if options.sender == Sender::Network {
                for fix in faulty_alarms::stand_ins(from.fixes(), &span, receipt) {
                    split.add_fix(&device, span.source, fix);
                }
            }
            split.devices.push(device);
        }
        split
    }

    /// Why a fix for this lane would be refused now, if it would.
    pub(crate) fn refusal_in(&self, lane: LaneId) -> Option<Refusal> {
        self.room().in_lane(lane).err()
    }

    pub(crate) fn has_room_in_both_lanes(&self) -> bool {
        self.room().refusal_for(false).is_none()
    }

    pub(super) fn room(&self) -> Room {
        Room {
            free_bytes: self.free_bytes.load(Ordering::Relaxed),
            reserve_bytes: self.settings.reserve_bytes,
            database_is_failing: self.db.is_failing(),
            lane_is_full: LaneId::BOTH.map(|lane| self.queue.lanes[lane].is_full()),
            letters_fullness: self.queue.dead_letters.fullness(),
            held_is_full: self.held.is_full(),
        }
    }
}
