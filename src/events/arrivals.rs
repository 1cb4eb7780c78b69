//! Follows the lanes: raises each alarm, feeds the live detectors, and notes what was heard and what
//! is outdated.
//!
//! It notes only what is written, so a rework finds in the store every fix that has been noted here. Alarms
//! do not wait for a writer that is paused or stalled.

use std::sync::Arc;
use std::time::Duration;

use super::edit::LedgerEdit;
use super::watch::{LastFix, Watch, Watched};
use super::{Events, RuleSet, last_position};
use crate::fix::{Bundle, Fault, LaneId, Millis, Point, Receipt, Source, TimeRange, Track};
use crate::fleet::is_fmb640;
use crate::queue::Offset;
use crate::report::events::{Event, EventKind, alarms_of, has_alarm};
use crate::shape::Location;
use crate::store::{Origin, Result, Tombstones};

/// What one turn reads at most, which bounds how long it holds the watch.
const TURN_FIXES: u64 = 8192;
const TURN_BYTES: usize = 2 << 20;
/// Between two packets of an upload.
const UPLOAD_PAUSE: Duration = Duration::from_secs(1);
/// A tracker that is back in coverage sends its position first, and its buffer about this soon.
const UPLOAD_DELAY: Duration = Duration::from_secs(5);

/// For each lane. Backfill that is only slow is not read twice, which would slow it further.
const STALLED_AFTER: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(30)];

/// Each includes the one before.
#[derive(Clone, Copy, PartialEq)]
enum Work {
    RaiseAlarms,
    Note,
    Detect,
}

impl Watch {
    /// How far that work has got.
    fn offset_for(&mut self, lane: LaneId, work: Work) -> &mut Offset {
        self.alarms_raised[lane] = self.alarms_raised[lane].max(self.read[lane]);
        match work {
            Work::RaiseAlarms => &mut self.alarms_raised[lane],
            Work::Note | Work::Detect => &mut self.read[lane],
        }
    }
}

/// One bundle, less the fixes that are refused or removed.
struct Arrival<'a> {
    device: &'a str,
    lane: LaneId,
    record_end: u64,
    /// In order. An import's are not looked at.
    fixes: Option<Track>,
    alarms: Vec<Event>,
}

impl Events {
    /// Takes a turn. Says whether there may be more to read at once.
    pub(crate) fn follow(&self, lane: LaneId) -> Result<bool> {
        let written = self.queue.lanes[lane].state().written;
        // Uploads are mostly out of order, and a detector that they held would keep live fixes waiting.
        let work = match lane {
            LaneId::Live => Work::Detect,
            LaneId::Backfill => Work::Note,
        };
        if self.read_towards(lane, written, work)? {
            return Ok(true);
        }
        let state = self.queue.lanes[lane].state();
        let is_stalled =
            !state.is_to_be_written() || self.queue.lanes[lane].age() > STALLED_AFTER[lane];
        Ok(is_stalled && self.read_towards(lane, state.tail, Work::RaiseAlarms)?)
    }

    /// It leaves all detecting to reworks, so that a seal does not wait for any.
    pub(crate) fn save_up_to(&self, lane: LaneId, cursor: Offset) -> Result<()> {
        while self.read_towards(lane, cursor, Work::Note)? {}
        Ok(Watch::save(&self.watch, &self.db)?)
    }

    fn read_towards(&self, lane: LaneId, goal: Offset, work: Work) -> Result<bool> {
        let _reading = self.reading[lane].lock();
        let read = *self.watch.lock().offset_for(lane, work);
        if read >= goal {
            return Ok(false);
        }
        let mut records = self.queue.lanes[lane].read(read, TURN_FIXES, TURN_BYTES)?;
        records.retain(|(end, _)| *end <= goal);

        let tombstones = self.store.tombstones().current();
        let rule_set = self.rule_set();
        let mut arrivals = Vec::new();
        for (end, record) in &records {
            for bundle in record.fixes.bundles() {
                let mut arrival = Arrival::of(&bundle, lane, *end, record.receipt, &tombstones)?;
                arrival.alarms = self.alarms_in(&arrival)?;
                arrivals.push(arrival);
            }
        }

        let mut watch = self.watch.lock();
        if self.has_removal_after(tombstones.last_number) {
            return Ok(true);
        }
        if let Err(error) = self.take_in(arrivals, &rule_set, &mut watch, work) {
            // They have had fixes whose events are lost, and which will be read again.
            watch.devices.values_mut().for_each(Watched::forget_fixes);
            return Err(error);
        }
        let read = records.last().map_or(goal, |(end, _)| *end);
        *watch.offset_for(lane, work) = read;
        Ok(read < goal)
    }

    fn alarms_in(&self, arrival: &Arrival<'_>) -> Result<Vec<Event>> {
        let mut alarms = Vec::new();
        let fixes = arrival.fixes.iter().flat_map(Track::iter);
        for fix in fixes.filter(|fix| has_alarm(*fix)) {
            let model = self.fleet.model_of(arrival.device, fix.point.time);
            alarms.extend(alarms_of(fix, is_fmb640(model.as_deref())));
        }
        for alarm in alarms.iter_mut().filter(|alarm| alarm.position.is_none()) {
            let rules = &self.settings.trips;
            alarm.position = self
                .store
                .read(|snapshot| last_position(snapshot, arrival.device, alarm.time, rules))?;
        }
        Ok(alarms)
    }

    fn take_in(
        &self,
        arrivals: Vec<Arrival<'_>>,
        rule_set: &RuleSet,
        watch: &mut Watch,
        work: Work,
    ) -> Result<()> {
        let mut edit = LedgerEdit::new(self, watch);
        for mut arrival in arrivals {
            let mut found = std::mem::take(&mut arrival.alarms);
            if work != Work::RaiseAlarms && !rule_set.book.is_empty() {
                found.extend(self.note(&arrival, rule_set, watch, work == Work::Detect));
            }
            for event in found {
                let group = self.fleet.identity_of(arrival.device, event.time).group;
                let since = rule_set.since(&event);
                let mut rules = rule_set.rules_for(&event, group.as_deref());
                rules.retain(|rule| {
                    since
                        .unwrap_or(rule.since)
                        .precede(arrival.lane, arrival.record_end)
                });
                if event.kind.is_alarm() || !rules.is_empty() {
                    edit.raise(arrival.device, event, &rules, since)?;
                }
            }
        }
        Ok(edit.commit()?)
    }

    /// Returns the events that can be raised without a rework.
    fn note(
        &self,
        arrival: &Arrival<'_>,
        rule_set: &RuleSet,
        watch: &mut Watch,
        may_detect: bool,
    ) -> Vec<Event> {
        let device = arrival.device;
        let watched = watch.device(device);
        watched.arrivals += 1;
        let is_current = |book| arrival.fixes.is_some() && Arc::ptr_eq(book, &rule_set.book);
        if !watched
            .live
            .as_ref()
            .is_some_and(|live| is_current(&live.book))
        {
            watched.live = None;
        }
        let Some(fixes) = arrival.fixes.as_ref().filter(|fixes| !fixes.is_empty()) else {
            return Vec::new();
        };
        let times = fixes.points().iter().map(|point| point.time);
        watched.heard.add(
            times,
            (arrival.lane, arrival.record_end),
            rule_set.last_change,
        );

        let (first, last) = Point::times_of(fixes.points());
        let mut times = TimeRange {
            from: first,
            to: last.plus(1),
        };
        let last_fix = Some(LastFix::of(fixes.get(fixes.len() - 1)));
        if fixes.len() == 1 && watched.last_noted == last_fix {
            return Vec::new();
        }
        watched.last_noted = last_fix;
        if arrival.lane == LaneId::Live {
            watched.last_live = Some(last);
        }
        let ahead = watched.live.as_ref().and_then(|live| live.ahead);
        if let Some(overtaken) = ahead.filter(|ahead| *ahead <= last) {
            times = times.and(TimeRange::instant(overtaken));
            watched.live = None;
        }
        let Some(live) = watched
            .live
            .as_mut()
            .filter(|live| may_detect && live.last < first)
        else {
            // One that has missed a live fix would take the next for the end of a longer step.
            watched
                .live
                .take_if(|live| arrival.lane == LaneId::Live && live.last < last);
            let quiet = match arrival.lane {
                LaneId::Live => Duration::ZERO,
                LaneId::Backfill => UPLOAD_PAUSE,
            };
            watch.outdate(device, times, quiet);
            return Vec::new();
        };

        let before = live
            .detector
            .last_position()
            .map_or(Millis::MAX, |at| at.time);
        let sensors = rule_set.sensors_of(&self.fleet, device, first);
        fixes
            .iter()
            .for_each(|fix| live.detector.add(fix, &rule_set.book, &sensors));
        live.last = last;
        let mut events = live.detector.take_events();
        if first.since(before) > self.settings.live_window
            && withhold_guesses(&mut events, fixes, rule_set)
        {
            watch.outdate(device, times, UPLOAD_DELAY);
        }
        events
    }
}

/// After a silence, the way that a vehicle took is a guess that its buffer may soon correct. Only where
/// it is now is certain. Says whether it withheld any.
fn withhold_guesses(events: &mut Vec<Event>, fixes: &Track, rule_set: &RuleSet) -> bool {
    let is_reached = |event: &Event| {
        let zone = event
            .zone
            .as_ref()
            .and_then(|name| rule_set.catalogue.zones.get(name));
        let mut places = fixes
            .points()
            .iter()
            .map(|point| Location::at(point.lat, point.lon));
        zone.is_some_and(|zone| places.any(|place| zone.shape.contains(place)))
    };
    let count = events.len();
    events.retain(|event| match event.kind {
        EventKind::ZoneEntered => is_reached(event),
        kind => kind != EventKind::ZoneLeft,
    });
    events.len() < count
}

impl<'a> Arrival<'a> {
    fn of(
        bundle: &Bundle<'a>,
        lane: LaneId,
        end: Offset,
        receipt: Receipt,
        tombstones: &Tombstones,
    ) -> Result<Self> {
        let mut arrival = Self {
            device: bundle.device,
            lane,
            record_end: end.fixes,
            fixes: None,
            alarms: Vec::new(),
        };
        if bundle.source != Source::IMPORT {
            let origin = Origin::Record(lane, end.fixes);
            let removed =
                tombstones.removed_times(bundle.device, origin, bundle.earliest, bundle.latest);
            let is_removed = |time| removed.iter().any(|times| times.contains(time));
            let fixes = arrival.fixes.insert(Track::default());
            bundle.unpack(fixes)?;
            fixes.retain(|point| Fault::of(point, receipt).is_none() && !is_removed(point.time));
            fixes.sort_and_dedup();
        }
        Ok(arrival)
    }
}
