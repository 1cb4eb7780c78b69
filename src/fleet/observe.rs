//! What a packet of fixes tells the fleet: the device's clock, its marker, and which fixes are live.

use std::sync::Arc;
use std::time::Duration;

use super::activity::Activity;
use super::backlog::Buffered;
use super::marker::{self, Arrival};
use super::markers::{CONTACT_SAVED_EVERY, SaveBy, proves_contact};
use super::witnesses::Vote;
use super::{Device, Fleet, MessageKind, Moment, Present, Sender};
use crate::fix::{Bundle, Fault, Key, LaneId, Millis, Point, Receipt, Source, Span, Track};

/// Which of a device's fixes take the live lane: those near the present by its own clock or the fleet's.
#[derive(Clone, Copy)]
pub(crate) struct LiveTimes {
    presents: Option<[Millis; 2]>,
    window: Duration,
    /// The time of a fix that is live wherever the present is.
    also: Option<Millis>,
}

impl LiveTimes {
    const NONE: Self = Self {
        presents: None,
        window: Duration::ZERO,
        also: None,
    };

    fn of(activity: Option<&Activity>, source: Source, moment: &Moment) -> Self {
        let Present {
            receipt, agreed, ..
        } = moment.present;
        // A program may well share the server's clock, and a fix that came without a time has that.
        let fallback = if source.is_tracker() {
            agreed
        } else {
            receipt.at
        };
        let own = activity
            .and_then(|activity| activity.clock.epoch())
            .map(|epoch| epoch.time_at(moment.present.uptime));
        Self {
            presents: Some([own.unwrap_or(fallback), agreed]),
            window: moment.settings.live_window,
            also: Some(receipt.at),
        }
    }

    pub(crate) fn include(&self, time: Millis) -> bool {
        self.also == Some(time)
            || self
                .presents
                .iter()
                .flatten()
                .any(|now| now.distance_to(time) <= self.window)
    }
}

/// The newest times among a packet's sound fixes.
#[derive(Default)]
struct Newest {
    any: Option<Millis>,
    /// A fix that was given the server's own time says nothing about any clock.
    by_own_clock: Option<Millis>,
    /// Of those, with a GPS lock. Without one, a device has only its own word for the time.
    by_satellite: Option<Millis>,
    has_position: bool,
}

impl Newest {
    fn of(points: &[Point], receipt: Receipt) -> Self {
        let mut newest = Self::default();
        for point in points
            .iter()
            .filter(|point| Fault::of(point, receipt).is_none())
        {
            newest.any = newest.any.max(Some(point.time));
            newest.has_position |= point.valid;
            if point.time != receipt.at {
                newest.by_own_clock = newest.by_own_clock.max(Some(point.time));
                newest.by_satellite = newest.by_satellite.max(point.valid.then_some(point.time));
            }
        }
        newest
    }
}

impl Fleet {
    pub(crate) fn live_times(&self, device: Option<&Device>, source: Source) -> LiveTimes {
        let moment = self.moment();
        let activity = device.map(|device| device.activity.lock());
        LiveTimes::of(activity.as_deref(), source, &moment)
    }

    /// Takes in a span of `fixes`, whether or not there will be room to keep them.
    pub(crate) fn observe(
        &self,
        device: &Arc<Device>,
        span: &Span<'_>,
        fixes: &Track,
        present: Present,
        sender: Sender,
        may_be_local_time: bool,
    ) -> LiveTimes {
        let receipt = present.receipt;
        let moment = Moment {
            present,
            settings: self.settings,
        };
        let points = &fixes.points()[span.rows.clone()];
        let newest = Newest::of(points, receipt);
        let mut activity = device.activity.lock();
        let mut live = LiveTimes::NONE;
        let mut steady_clock = None;
        if sender == Sender::Network {
            if !device.is_held
                && newest
                    .by_own_clock
                    .is_some_and(|time| activity.confirms_clock(time, &moment))
            {
                steady_clock = activity.clock.epoch();
            }
            activity.sighting.last_seen = Some(receipt.at);
            let reception = &mut activity.reception;
            reception.source = Some(span.source);
            let is_last_known = |row: usize| fixes.get(row).attributes.has(Key::LAST_KNOWN);
            match points.last() {
                _ if span.rows.clone().all(is_last_known) => {
                    reception.note_message(MessageKind::Other)
                }
                Some(last) if !newest.has_position => reception.note_failed_fix(last, present),
                _ => reception.note_positions(newest.by_satellite, present),
            }
            live = LiveTimes::of(Some(&activity), span.source, &moment);
            // No buffer comes a fix at a time and from the future, but a fast clock's live fixes do.
            let is_lone_and_ahead =
                |time: &Millis| span.rows.len() == 1 && *time > activity.time(&moment).now;
            live.also = newest.any.filter(is_lone_and_ahead).or(live.also);
        } else {
            let recorded = newest.any.map(|newest| newest.min(receipt.at));
            activity.sighting.last_seen = activity.sighting.last_seen.max(recorded);
            if sender == Sender::Depot {
                live = LiveTimes::of(None, span.source, &moment);
            }
        }
        let mut save_by = SaveBy::NextCommit;
        if let Some(newest) = newest.any.filter(|_| !device.is_held) {
            let time = activity.time(&moment);
            let known = activity.marker_time();
            activity.backlog.note_newest(known, newest, time);
            let arrival = Arrival {
                fixes,
                rows: span.rows.clone(),
                receipt,
            };
            let has_given_way = marker::advance(
                &mut activity.sighting.marker,
                &arrival,
                time.now,
                time.live_window,
            );
            // Only what `replay` will do again, unless the fixes never reach a lane and so are sent again.
            let is_recently_saved = activity.follows_saved_contact(receipt.at, CONTACT_SAVED_EVERY);
            if is_recently_saved && !has_given_way && !marker::is_future(newest, receipt.at) {
                save_by = SaveBy::NextCheckpoint;
            }
        }
        self.markers.save(device, &mut activity, save_by);
        drop(activity);

        if let Some(time) = newest.by_satellite.filter(|_| !device.is_held) {
            let is_witness = sender == Sender::Network && span.source.is_tracker();
            self.clock.note_time(time, is_witness, present);
            if let Some(epoch) =
                steady_clock.filter(|_| is_witness && newest.by_own_clock == Some(time))
            {
                self.clock.vote(
                    &device.id,
                    Vote {
                        epoch,
                        uptime: present.uptime,
                        may_be_local_time,
                    },
                );
            }
        }
        live
    }

    /// Notes that a bundle is in a lane, before the count `lane_tail`, in a record of the time `recorded`.
    /// If a tracker sent it from its buffer, `uploaded` says when.
    pub(crate) fn note_committed(
        &self,
        device: &Arc<Device>,
        bundle: &Bundle<'_>,
        lane: LaneId,
        lane_tail: u64,
        recorded: Millis,
        uploaded: Option<Present>,
    ) {
        let mut activity = device.activity.lock();
        if activity.has_left {
            // The register's lock comes before a device's.
            drop(activity);
            return self
                .register
                .raise_tail_of_departed(&device.id, lane, lane_tail);
        }
        activity.lane_tails[lane] = activity.lane_tails[lane].max(lane_tail);
        if proves_contact(lane, bundle.source) {
            self.markers
                .note_contact_in_record(device, &mut activity, recorded);
        }
        let time = uploaded.map(|present| {
            activity.time(&Moment {
                present,
                settings: self.settings,
            })
        });
        if let Some(buffered) = time.and_then(|time| Buffered::of(bundle, time.now)) {
            activity
                .backlog
                .note_buffered(buffered, self.clock.uptime());
            if let Some(start) = activity.backlog.start() {
                self.register.editions.lock().change_from(start);
            }
        }
    }
}

impl Activity {
    /// Says whether `time` confirms the clock that the device is believed to have.
    fn confirms_clock(&mut self, time: Millis, moment: &Moment) -> bool {
        let Present {
            receipt,
            agreed,
            uptime,
        } = moment.present;
        let window = moment.settings.live_window;
        let before = self.time(moment).now;
        let is_right = time.distance_to(agreed).min(time.distance_to(receipt.at)) <= window;
        // No buffer holds the future, so a slow clock that shows the right time has been set.
        if is_right && marker::is_future(time, before) {
            self.clock.forget();
        }
        let is_confirmed = self.clock.note_time(time, uptime);
        if self.time(moment).now.distance_to(before) > window {
            // What looked like a backlog was the clock.
            self.backlog.end();
        }
        is_confirmed
    }
}
