//! What a packet of fixes tells the fleet: the device's clock, its marker, and which fixes are live.

use std::time::Duration;

use super::marker::{self, Arrival};
use super::witnesses::Vote;
use super::{Device, Fleet, Moment, Present, Sender};
use crate::fix::{Fault, Millis, Receipt, Source, Span, Track};

/// A device whose marker is older than this has no say in what day it is.
const ACTIVE_FOR: Duration = Duration::from_secs(30 * 24 * 3600);

/// Which of a device's fixes take the live lane: those near the present by its own clock or the fleet's.
#[derive(Clone, Copy)]
pub(crate) struct LiveTimes {
    presents: Option<[Millis; 2]>,
    window: Duration,
    /// The time of a fix that is live wherever the present is.
    also: Option<Millis>,
}

impl LiveTimes {
    const NONE: Self = Self { presents: None, window: Duration::ZERO, also: None };

    fn of(device: Option<&Device>, source: Source, moment: &Moment) -> Self {
        let Present { receipt, agreed, .. } = moment.present;
        // A program may well share the server's clock, and a fix that came without a time has that.
        let fallback = if source.is_tracker() { agreed } else { receipt.at };
        let own = device.and_then(|device| device.clock.epoch()).map(|epoch| epoch.time_at(moment.present.uptime));
        Self {
            presents: Some([own.unwrap_or(fallback), agreed]),
            window: moment.settings.live_window,
            also: Some(receipt.at),
        }
    }

    pub(crate) fn include(&self, time: Millis) -> bool {
        self.also == Some(time) || self.presents.iter().flatten().any(|now| now.distance_to(time) <= self.window)
    }

    fn are_all_after(&self, time: Millis) -> bool {
        !self.include(time) && self.presents.iter().flatten().all(|now| time < *now)
    }
}

impl Fleet {
    pub(crate) fn live_times(&self, id: &str, source: Source) -> LiveTimes {
        let moment = self.moment();
        LiveTimes::of(self.devices.lock().by_id.get(id), source, &moment)
    }

    /// Takes in a span of `fixes`, whether or not there will be room to keep them.
    pub(crate) fn observe(
        &self,
        span: &Span<'_>,
        fixes: &Track,
        present: Present,
        sender: Sender,
        may_be_local_time: bool,
    ) -> LiveTimes {
        let receipt = present.receipt;
        let moment = Moment { present, settings: self.settings };
        let (mut newest, mut own_time, mut dated) = (None, None, None);
        for point in fixes.points()[span.rows.clone()].iter().filter(|point| Fault::of(point, receipt).is_none()) {
            newest = newest.max(Some(point.time));
            // A fix that was given the server's own time says nothing about any clock.
            if point.time != receipt.at {
                own_time = own_time.max(Some(point.time));
                dated = dated.max(point.valid.then_some(point.time));
            }
        }
        let mut devices = self.devices.lock();
        let Some(device) = devices.by_id.get_mut(span.device) else { return LiveTimes::NONE };
        let dated = dated.filter(|_| !device.saved.held);
        let is_witness = sender == Sender::Network && span.source.is_tracker();
        let mut live = LiveTimes::NONE;
        let mut vote = None;
        if sender == Sender::Network {
            let is_steady = !device.saved.held && own_time.is_some_and(|time| device.hear_clock(time, &moment));
            // Without a GPS lock, a device has only its own word for the time.
            let epoch = device.clock.epoch().filter(|_| is_steady && dated == own_time);
            vote = epoch
                .filter(|_| is_witness)
                .map(|epoch| (device.id.clone(), Vote { epoch, uptime: present.uptime, may_be_local_time }));
            device.saved.last_seen = Some(receipt.at);
            live = LiveTimes::of(Some(device), span.source, &moment);
            // No buffer comes a fix at a time and from the future, but a fast clock's live fixes do.
            live.also = newest.filter(|time| span.rows.len() == 1 && *time > device.time(&moment).now).or(live.also);
        } else {
            device.saved.last_seen = device.saved.last_seen.max(newest.map(|newest| newest.min(receipt.at)));
        }
        let mut may_defer = false;
        if let Some(newest) = newest.filter(|_| !device.saved.held) {
            let time = device.time(&moment);
            device.backlog.note_newest(device.position().map(|fix| fix.point.time), newest, time);
            let arrival = Arrival { fixes, rows: span.rows.clone(), receipt };
            let has_given_way = marker::advance(&mut device.saved.marker, &arrival, time.now, time.live_window);
            // Only what `recall` will do again.
            may_defer = live.are_all_after(newest) && !has_given_way && !marker::is_future(newest, receipt.at);
        }
        devices.change_deferring(span.device, may_defer, |_| ());
        drop(devices);
        dated.into_iter().for_each(|time| self.clock.hear(time, is_witness, present));
        vote.into_iter().for_each(|(device, vote)| self.clock.vote(&device, vote));
        live
    }

    /// Moves a marker on by fixes that are read again from the backfill lane or the store.
    pub(crate) fn recall(&self, span: &Span<'_>, fixes: &Track, receipt: Receipt) {
        let arrival = Arrival { fixes, rows: span.rows.clone(), receipt };
        self.devices.lock().change(span.device, |device| {
            if !device.saved.held {
                marker::recall(&mut device.saved.marker, &arrival);
                let newest = arrival.newest().map(|fix| fix.point.time.min(receipt.at));
                device.saved.last_seen = device.saved.last_seen.max(newest);
            }
        });
    }

    /// The present that retention counts back from. None while the clock is in doubt.
    ///
    /// A clock that has jumped may be wrong, or the server may have been off. So a jump counts only as
    /// far as most of the active devices' markers have followed it.
    pub(crate) fn present_for_retention(&self) -> Option<Millis> {
        let claimed = self.clock.claimed()?;
        let proven = self.clock.proven();
        if proven.day() < claimed.day() || claimed.since(proven) > Duration::from_secs(3600) {
            let mut times = Vec::new();
            self.walk(|device| times.extend(device.position().map(|fix| fix.point.time)));
            times.retain(|time| *time >= proven - ACTIVE_FOR);
            times.sort_unstable_by(|a, b| b.cmp(a));
            times.get(times.len() / 2).into_iter().for_each(|median| self.clock.prove(claimed.min(*median)));
        }
        Some(claimed.min(self.clock.proven()))
    }
}

impl Device {
    /// Says whether `time` bears out the clock that the device is believed to have.
    fn hear_clock(&mut self, time: Millis, moment: &Moment) -> bool {
        let Present { receipt, agreed, uptime } = moment.present;
        let window = moment.settings.live_window;
        let before = self.time(moment).now;
        let is_right = time.distance_to(agreed).min(time.distance_to(receipt.at)) <= window;
        // No buffer holds the future, so a slow clock that shows the right time has been set.
        if is_right && marker::is_future(time, before) {
            self.clock.forget();
        }
        let bears_it_out = self.clock.hear(time, uptime);
        if self.time(moment).now.distance_to(before) > window {
            // What looked like a backlog was the clock.
            self.backlog.end();
        }
        bears_it_out
    }
}
