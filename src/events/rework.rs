//! Detects a device's events again from the store, and brings the ledger into line with them.

use std::time::Duration;

use super::edit::LedgerEdit;
use super::heard::Heard;
use super::watch::{LiveDetector, Watch};
use super::{Events, RuleSet, keys, trace};
use crate::fix::{Fix, Millis, TimeRange, time};
use crate::fleet::State;
use crate::report::Tracer;
use crate::report::events::{Detection, Event, pair_shifted};
use crate::store::{Direction, Result, Selection, Snapshot};

/// One rework takes no more than this, which bounds its memory. The rest is left for the next.
const LONGEST_RANGE: Duration = Duration::from_secs(3 * 24 * 3600);
/// A tracker that seems to have more in its buffer is waited for, for this long.
const UPLOAD_PATIENCE: Duration = Duration::from_secs(10);
const RETRY_AFTER: Duration = Duration::from_secs(30);
pub(crate) const REWORKS_PER_TURN: usize = 2048;

/// What the store gives for some outdated times.
struct Detected {
    /// Those that were decided in `judged`.
    events: Vec<Event>,
    judged: TimeRange,
    /// The outdated times that are left for later.
    rest: Option<TimeRange>,
    /// If it has had the device's last fix.
    live: Option<LiveDetector>,
    /// No damage kept a fix from it.
    is_whole: bool,
    tombstone: u64,
}

/// A detection that is given no fix from `horizon` on.
struct UpTo<'a> {
    horizon: Millis,
    detection: Detection<'a>,
    /// The time of the last that it was given.
    last: Option<Millis>,
}

impl Tracer for UpTo<'_> {
    fn add(&mut self, fix: Fix<'_>) {
        if fix.point.time < self.horizon {
            self.detection.add(fix);
            self.last = Some(fix.point.time);
        }
    }

    fn is_settled(&self) -> bool {
        self.detection.is_settled()
    }

    fn needs_more(&self, range: TimeRange) -> bool {
        self.detection.needs_more(range)
    }
}

impl Events {
    /// Up to [`REWORKS_PER_TURN`] devices whose turn has come, those with the least to do first.
    pub(crate) fn due_for_rework(&self) -> Vec<Box<str>> {
        // Until the lanes are replayed, the store lacks fixes that events have been raised for.
        let mut lanes = self.queue.lanes.iter().map(|lane| lane.state());
        if lanes.any(|lane| lane.written < lane.recovered) {
            return Vec::new();
        }
        let now = time::monotonic();
        let due = self.watch.lock().shortest_due(now, REWORKS_PER_TURN);
        let moment = self.fleet.moment();
        let is_uploading = |id: &str| {
            let device = self.fleet.register.get(id);
            device.is_some_and(|device| device.state(&moment) == State::CatchingUp)
        };
        due.into_iter()
            .filter(|(id, since)| now >= *since + UPLOAD_PATIENCE || !is_uploading(id))
            .map(|(id, _)| id)
            .collect()
    }

    /// Only one thread may call this.
    pub(crate) fn rework(&self, device: &str) -> Result<()> {
        let mut watch = self.watch.lock();
        let arrivals_before = watch.device(device).arrivals;
        let horizon = watch.device(device).horizon(self.present());
        let Some(range) = watch
            .outdated
            .get_mut(device)
            .and_then(|outdated| outdated.take())
        else {
            return Ok(());
        };
        drop(watch);

        let rule_set = self.rule_set();
        let detected = self
            .store
            .read(|snapshot| self.detect(snapshot, device, range, horizon, &rule_set));
        let mut watch = self.watch.lock();
        let outcome = detected.and_then(|mut detected| {
            if self.has_removal_after(detected.tombstone) {
                watch.outdate(device, range, Duration::ZERO);
                return Ok(());
            }
            let mut edit = LedgerEdit::new(self, &watch);
            self.reconcile(device, &mut detected, &rule_set, &watch, &mut edit)?;
            if !detected.is_whole {
                watch.outdate(device, range, RETRY_AFTER);
            }
            hand_over(device, detected, arrivals_before, &mut watch);
            watch.finish_rework(device, &mut edit.changes.write);
            Ok(edit.commit()?)
        });
        if outcome.is_err() {
            watch.outdate(device, range, RETRY_AFTER);
        }
        outcome
    }

    fn detect(
        &self,
        snapshot: &Snapshot,
        device: &str,
        outdated: TimeRange,
        horizon: Millis,
        rule_set: &RuleSet,
    ) -> Result<Detected> {
        let book = &*rule_set.book;
        let trips = &self.settings.trips;
        let end = outdated.to.min(outdated.from + LONGEST_RANGE);
        // A silence on either side of what the detector remembers may carry a change across it.
        let next_position = |time| {
            let found =
                snapshot.nearest_fix(device, Direction::After, time, |fix| trips.is_position(fix));
            found.map(|found| found.unwrap_or(time))
        };
        let reach = TimeRange {
            from: outdated.from,
            to: next_position(end)? + book.memory(),
        };
        let sensors = rule_set.sensors_of(&self.fleet, device, outdated.from);
        let begin = || UpTo {
            horizon,
            detection: Detection::new(book, &sensors),
            last: None,
        };
        let traced = trace(snapshot, device, reach, trips, book.warm_up(), begin)?;

        let next_fix = |time| snapshot.nearest_fix(device, Direction::After, time, |_| true);
        let after_those_read = next_fix(traced.read.to.min(horizon))?;
        let has_the_last_fix = after_those_read.is_none_or(|time| time >= horizon);
        let UpTo {
            detection, last, ..
        } = traced.tracer;
        let judged = TimeRange {
            from: outdated.from,
            to: last.map_or(outdated.from, |last| last.plus(1).max(outdated.from)),
        };
        let rest = match end < outdated.to {
            true => {
                next_fix(end)?.and_then(|from| outdated.overlap(TimeRange { from, ..outdated }))
            }
            false => None,
        };
        let mut detector = detection.detector;
        let mut events = detector.take_events();
        events.retain(|event| judged.contains(event.decided));
        Ok(Detected {
            events,
            judged,
            rest,
            live: last.filter(|_| has_the_last_fix).map(|last| LiveDetector {
                detector,
                book: rule_set.book.clone(),
                last,
                ahead: after_those_read,
            }),
            is_whole: snapshot.is_whole(&Selection::device(device, traced.read)),
            tombstone: snapshot.tombstones.last_number,
        })
    }

    fn reconcile(
        &self,
        device: &str,
        detected: &mut Detected,
        rule_set: &RuleSet,
        watch: &Watch,
        edit: &mut LedgerEdit<'_>,
    ) -> Result<()> {
        let mut raised = self.ledger.decided_in(device, detected.judged)?;
        raised.retain(|entry| entry.event.kind.is_detected());
        let old: Vec<_> = raised.iter().map(|entry| &entry.event).collect();
        let new: Vec<_> = detected.events.iter().collect();
        let pairs = pair_shifted(&old, &new, &self.settings.trips);
        let heard = self.heard_around(device, &detected.events, watch)?;

        let mut unpaired: Vec<_> = raised.into_iter().map(Some).collect();
        for (event, pair) in std::mem::take(&mut detected.events).into_iter().zip(pairs) {
            if let Some(entry) = pair.and_then(|number| unpaired[number].take()) {
                if (entry.event.time, entry.event.evidence()) != (event.time, event.evidence()) {
                    edit.change(entry, |entry| entry.event = event);
                }
                continue;
            }
            let since = rule_set.since(&event);
            let shows_it = |heard: &Heard| {
                since.is_some_and(|since| heard.came_after(since))
                    && heard.times.overlap(event.evidence()).is_some()
            };
            let group = self.fleet.identity_of(device, event.time).group;
            let rules = rule_set.rules_for(&event, group.as_deref());
            if !rules.is_empty() && heard.iter().any(shows_it) {
                edit.raise(device, event, &rules, since)?;
            }
        }
        for entry in unpaired.into_iter().flatten().filter(|_| detected.is_whole) {
            if entry.since.is_some() && entry.since == rule_set.since(&entry.event) {
                edit.retract(entry);
            }
        }
        Ok(())
    }

    /// At least all that any of the events rests on.
    fn heard_around(&self, device: &str, events: &[Event], watch: &Watch) -> Result<Vec<Heard>> {
        let mut heard = watch
            .devices
            .get(device)
            .map_or(Vec::new(), |watched| watched.heard.0.to_vec());
        let known = |event: &Event| TimeRange {
            from: if event.shown_from == Millis::MIN {
                event.time
            } else {
                event.shown_from
            },
            to: event.decided.plus(1),
        };
        if let Some(mut range) = events.iter().map(known).reduce(TimeRange::and) {
            range.from = range.from.day().range().from;
            keys::HEARD.each(&self.db, Some(device), range, |_, saved| {
                heard.push(saved);
                Ok(())
            })?;
        }
        Ok(heard)
    }
}

/// Makes the rework's detector the live one, if that misses no fix.
fn hand_over(device: &str, detected: Detected, arrivals_before: u64, watch: &mut Watch) {
    if let Some(rest) = detected.rest {
        watch.outdate(device, rest, Duration::ZERO);
    }
    let Some(new) = detected.live else {
        return;
    };
    let watched = watch.device(device);
    if watched.arrivals == arrivals_before {
        watched.live = Some(new.into());
    } else if let Some(old) = watched.live.as_ref().filter(|old| old.last > new.last) {
        // It has gone on meanwhile, without the late fixes.
        let unjudged = TimeRange {
            from: detected.judged.to,
            to: old.last.plus(1),
        };
        watch.outdate(device, unjudged, Duration::ZERO);
    } else {
        watched.live = None;
    }
}
