//! The way in: who is admitted, which lane a fix takes, whether there is room, and how fast to reply.

mod connections;
mod corrections;
mod large_messages;
mod refusal;
mod tcp;
mod udp;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crate::db::{Db, Write};
use crate::fix::{Batch, LaneId, Millis, Packed, Parcel, Span, Unreadable};
use crate::fleet::{Denied, Device, Fleet, Present, Sender, Unknown};
use crate::protocol::{self, Resending, Session};
use crate::queue::{Held, Letter, LetterId, Offset, Payload, Queue, Submission};
pub(crate) use connections::{Connections, Share};
pub(crate) use refusal::Refusal;
use refusal::{Needs, Room};
pub(crate) use tcp::serve_tcp;
pub(crate) use udp::serve_udp;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    /// Past this much waiting backfill, its senders are slowed.
    pub soft_limit_bytes: u64,
    pub reserve_bytes: u64,
    pub idle_timeout: Duration,
    /// For a login, and for the rest of a message once it has begun.
    pub message_timeout: Duration,
    pub decoders: protocol::Options,
}

fn count_protocol_error(protocol: &protocol::Protocol) {
    metrics::counter!("trackyard_protocol_errors_total", "protocol" => protocol.name).increment(1);
}

pub(crate) fn count_refusal(reason: &'static str) {
    metrics::counter!("trackyard_refusals_total", "reason" => reason).increment(1);
}

/// How a parcel is to be taken in.
pub(crate) struct SubmitOptions {
    pub sender: Sender,
    /// The time that its decoder gave to fixes that had none.
    pub now: Millis,
    /// For a device that never resends: commit it whatever the limits say.
    pub past_limits: bool,
    /// Whether its times are as a tracker sent them, and not yet corrected.
    pub raw_times: bool,
    pub retired_letters: Vec<LetterId>,
    pub also: Write,
}

impl SubmitOptions {
    pub(crate) fn network(now: Millis) -> Self {
        Self {
            sender: Sender::Network,
            now,
            past_limits: false,
            raw_times: true,
            retired_letters: Vec::new(),
            also: Write::default(),
        }
    }

    pub(crate) fn operator() -> Self {
        Self {
            sender: Sender::Operator,
            raw_times: false,
            ..Self::network(Millis::now())
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Accepted {
    pub held: usize,
    /// Devices that were not let in, each with its number of fixes.
    pub denied: Vec<(String, Denied, usize)>,
    /// From 0 to 1: how much of its longest delay the reply should wait.
    pub pressure: f64,
    /// A limit was passed, as the options allowed.
    pub over_limit: bool,
    has_backfill: bool,
}

impl Accepted {
    /// Live if all of the parcel was.
    pub(crate) fn lane(&self) -> LaneId {
        if self.has_backfill {
            LaneId::Backfill
        } else {
            LaneId::Live
        }
    }

    pub(crate) async fn pace(&self, resending: Resending) {
        if self.pressure > 0.0 && resending != Resending::Never {
            metrics::counter!("trackyard_acks_delayed_total").increment(1);
            tokio::time::sleep(resending.longest_delay().mul_f64(self.pressure)).await;
        }
    }
}

pub(crate) struct Ingest {
    pub settings: Settings,
    pub fleet: Arc<Fleet>,
    pub held: Held,
    /// Kept current by whoever watches the disk.
    pub free_bytes: AtomicU64,
    /// Kept current by whoever removes. Held fixes note it, having no offset in a lane.
    pub last_tombstone: AtomicU64,
    db: Arc<Db>,
    queue: Arc<Queue>,
    /// By source. Finding a counter by its label costs more than counting.
    received: [OnceLock<metrics::Counter>; 256],
}

/// A parcel's fixes, by where they go.
#[derive(Default)]
struct Split {
    /// The sender of each span that was let in.
    devices: Vec<Arc<Device>>,
    lanes: [Packed; 2],
    held: Batch,
}

/// A parcel that has been let in, and what is left to do for it.
struct Admitted {
    /// For each lane, what to commit there, or why it has no room.
    parts: [Result<Submission, Refusal>; 2],
    held: Option<Box<Batch>>,
    devices: Vec<Arc<Device>>,
    sender: Sender,
    present: Present,
    accepted: Accepted,
}

impl Ingest {
    pub(crate) fn new(
        settings: Settings,
        db: Arc<Db>,
        queue: Arc<Queue>,
        fleet: Arc<Fleet>,
        held: Held,
    ) -> Self {
        Self {
            settings,
            fleet,
            held,
            free_bytes: u64::MAX.into(),
            last_tombstone: 0.into(),
            db,
            queue,
            received: std::array::from_fn(|_| OnceLock::new()),
        }
    }

    fn room(&self) -> Room {
        Room {
            free_bytes: self.free_bytes.load(Ordering::Relaxed),
            reserve_bytes: self.settings.reserve_bytes,
            database_is_failing: self.db.is_failing(),
            lane_is_full: LaneId::BOTH.map(|lane| self.queue.lanes[lane].is_full()),
            letters_fullness: self.queue.dead_letters.fullness(),
            held_is_full: self.held.is_full(),
        }
    }

    fn device_of(&self, session: &Session) -> Option<Arc<Device>> {
        self.fleet.register.get(session.device.as_ref()?)
    }

    /// For a message that brought no fix.
    pub(crate) fn note_contact(&self, session: &Session) {
        if let Some(device) = self.device_of(session) {
            self.fleet.markers.note_contact(&device, session.now);
        }
    }

    /// Succeeds once all of the parcel is on disk. On a refusal, the part that had room may be too.
    ///
    /// The parcel is packed at once, so that thousands of these futures hold little while they wait.
    pub(crate) fn submit(
        &self,
        parcel: Parcel,
        options: SubmitOptions,
    ) -> impl Future<Output = Result<Accepted, Refusal>> {
        let mut admitted = self.admit(parcel, options);
        async move {
            let outcome = match admitted {
                Ok(ref mut admitted) => self.commit(admitted).await,
                Err(refusal) => Err(refusal),
            };
            outcome.inspect_err(|refusal| count_refusal(refusal.reason()))
        }
    }

    /// For threads outside the event loops.
    pub(crate) fn submit_blocking(
        &self,
        parcel: Parcel,
        options: SubmitOptions,
    ) -> Result<Accepted, Refusal> {
        let runtime = tokio::runtime::Builder::new_current_thread().build();
        runtime
            .expect("it opens no file and starts no thread")
            .block_on(self.submit(parcel, options))
    }

    fn admit(&self, parcel: Parcel, options: SubmitOptions) -> Result<Admitted, Refusal> {
        let Parcel {
            batch,
            mut unreadable,
        } = parcel;
        let present = self.fleet.clock.present_at(options.now);
        let mut accepted = Accepted {
            has_backfill: !unreadable.is_empty(),
            ..Accepted::default()
        };
        let Split {
            devices,
            lanes,
            held,
        } = self.split_by_lane(batch, &options, present, &mut accepted);
        accepted.held = held.len();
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
        Ok(Admitted {
            parts: [
                live_room.map(|()| Submission::of(live)),
                backfill_room.map(|()| backfill),
            ],
            held: needs.held_fixes.then(|| held.into()),
            devices,
            sender,
            present,
            accepted,
        })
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
                (
                    &corrected,
                    Span {
                        rows: 0..corrected.len(),
                        ..span
                    },
                )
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
            for same_lane in from.fixes().points()[span.rows.clone()]
                .chunk_by(|a, b| lane_of(a.time) == lane_of(b.time))
            {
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
            split.devices.push(device);
        }
        split
    }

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
    async fn commit(&self, admitted: &mut Admitted) -> Result<Accepted, Refusal> {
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
            if submission.is_empty() {
                continue;
            }
            match self.queue.submit(lane, submission).await {
                Ok((tail, fixes)) => {
                    held.iter()
                        .flat_map(|held| held.spans())
                        .for_each(|span| self.fleet.register.note_held_fixes(span.device));
                    self.note_committed(&fixes, lane, tail, admitted);
                }
                Err(error) => {
                    self.held.release(held_bytes);
                    refusal = Some(error.into());
                }
            }
        }
        refusal.map_or_else(|| Ok(std::mem::take(&mut admitted.accepted)), Err)
    }

    fn note_committed(&self, fixes: &Packed, lane: LaneId, tail: Offset, admitted: &mut Admitted) {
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
                tail.fixes,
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
        (lane.state().waiting_bytes().saturating_sub(soft) as f64
            / limit.saturating_sub(soft).max(1) as f64)
            .min(1.0)
    }
}
