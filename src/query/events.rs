//! What happened in a period, by today's rules. The ledger adds only ids, lateness and acknowledgements,
//! and the silences, which no fix shows.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use jiff::civil::Date;

use super::book::MayGoOn;
use super::roster::Roster;
use super::search::{Found, Scope, check_count};
use super::{EventRow, Queries};
use crate::cache::Failure;
use crate::events::{Entry, EventId, RuleSet, last_position, trace};
use crate::fix::{Millis, TimeRange};
use crate::fleet::{Groups, Subject, is_fmb640};
use crate::report::events::{
    Detection, Event, EventKind, alarms_depend_on, alarms_of, has_alarm, pair_shifted,
};
use crate::report::{Footprint, Waypoint};
use crate::store::columns::Projection;
use crate::store::{Result, Selection, Snapshot};

/// The ledger's entry for an event may have been decided this much apart, until a rework mends it.
const LEDGER_SLACK: Duration = Duration::from_secs(3600);
/// So many are found sooner by one scan of all that lie between them.
const MANY_DEVICES: usize = if cfg!(test) { 2 } else { 64 };
/// Of a banner.
const MOST_UNACKNOWLEDGED: usize = 20;
/// Whether a reader who is held to groups may see one takes reading it.
const MOST_SEARCHED_FOR_GROUPS: usize = 10_000;

#[derive(Clone)]
pub(crate) struct EventSearch {
    pub scope: Scope,
    /// None means all.
    pub kinds: Vec<EventKind>,
    pub rule: Option<String>,
    pub zone: Option<String>,
    /// Only the latest so many.
    pub limit: Option<usize>,
}

impl EventSearch {
    fn takes(&self, kind: EventKind) -> bool {
        self.kinds.is_empty() || self.kinds.contains(&kind)
    }
}

struct Searching<'a> {
    queries: &'a Queries,
    search: &'a EventSearch,
    rule_set: &'a RuleSet,
    roster: Roster<'a>,
    may_go_on: MayGoOn<'a>,
}

impl Queries {
    /// In order of time.
    pub(crate) fn find_events(
        &self,
        search: &EventSearch,
        may_go_on: MayGoOn<'_>,
    ) -> Result<Found<EventRow>> {
        let found = self.find_entries(search, may_go_on)?;
        let rule_set = self.events.rule_set();
        Ok(Found {
            rows: found
                .rows
                .iter()
                .map(|entry| self.describe(entry, &rule_set, &search.scope.reader))
                .collect(),
            complete: found.complete,
            has_more: found.has_more,
        })
    }

    /// One that was never raised is looked for at the time that its id gives.
    pub(crate) fn event_with_id(&self, id: EventId) -> Result<Option<Entry>> {
        if let Some(entry) = self.events.ledger.get(id)? {
            return Ok(Some(entry));
        }
        let range = TimeRange::instant(id.time());
        let near = Selection::all(range.widened(self.settings.rules.margin()));
        let devices = self.store.read(|snapshot| snapshot.devices_in(&near))?;
        for device in devices.into_keys().filter(|device| id.may_be_of(device)) {
            let search = EventSearch {
                scope: Scope {
                    range,
                    reader: Groups::ALL,
                    group: None,
                    subject: Some(Subject::Tracker(device.into())),
                },
                kinds: Vec::new(),
                rule: None,
                zone: None,
                limit: None,
            };
            let found = self.find_entries(&search, &|| Ok(()))?.rows;
            if let Some(entry) = found.into_iter().find(|entry| entry.id == id) {
                return Ok(Some(entry));
            }
        }
        Ok(None)
    }

    /// The latest few urgent events that wait for someone, newest first, and how many there are in all.
    pub(crate) async fn unacknowledged_events(
        self: &Arc<Self>,
        reader: Groups,
    ) -> std::result::Result<(Vec<EventRow>, usize), Failure> {
        let queries = self.clone();
        self.interactive
            .run(move || Ok(queries.read_unacknowledged(&reader)?))
            .await
    }

    fn read_unacknowledged(&self, reader: &Groups) -> Result<(Vec<EventRow>, usize)> {
        let rule_set = self.events.rule_set();
        let mut rows = Vec::new();
        let searched = match reader.is_all() {
            true => MOST_UNACKNOWLEDGED,
            false => MOST_SEARCHED_FOR_GROUPS,
        };
        let ledger = &self.events.ledger;
        let latest = ledger.latest_unacknowledged(searched)?;
        let mut count = match reader.is_all() && latest.len() == searched {
            true => ledger.unacknowledged_count().saturating_sub(searched),
            false => 0,
        };
        for id in latest {
            let entry = ledger.get(id)?;
            let Some(entry) = entry.filter(|entry| self.shows_event(entry, reader)) else {
                continue;
            };
            count += 1;
            if rows.len() < MOST_UNACKNOWLEDGED {
                rows.push(self.describe(&entry, &rule_set, reader));
            }
        }
        Ok((rows, count))
    }

    pub(crate) fn shows_event(&self, Entry { device, event, .. }: &Entry, reader: &Groups) -> bool {
        if reader.is_all() {
            return true;
        }
        let visible = self.fleet.visible_around(device, event.time, reader);
        let catalogue = self.fleet.catalogue.current();
        visible.is_some_and(|visible| visible.contains(event.happened()))
            && catalogue.shows_zone(&event.zone, reader)
    }

    fn find_entries(&self, search: &EventSearch, may_go_on: MayGoOn<'_>) -> Result<Found<Entry>> {
        let days = self.days_of(&search.scope);
        let mut searching = Searching {
            queries: self,
            search,
            rule_set: &self.events.rule_set(),
            roster: Roster::new(self, &days),
            may_go_on,
        };
        let limit = search.limit.unwrap_or(usize::MAX);
        let mut entries = Vec::new();
        for day in self.days_to_search(search.scope.range).into_iter().rev() {
            if entries.len() <= limit {
                searching.add_day(day, &mut entries)?;
            }
        }
        if search.takes(EventKind::Silent) {
            searching.add_silences(&mut entries)?;
        }
        let has_more = keep_the_latest(&mut entries, limit);
        check_count(entries.len(), "events")?;
        Ok(Found {
            rows: entries,
            complete: self.has_searched_all(&searching.roster, &search.scope),
            has_more,
        })
    }
}

/// Puts them in order, and says whether it dropped any.
fn keep_the_latest(entries: &mut Vec<Entry>, count: usize) -> bool {
    entries.sort_by_key(|entry| entry.event.time);
    let excess = entries.len().saturating_sub(count);
    entries.drain(..excess);
    excess > 0
}

impl Searching<'_> {
    fn wants(&self, entry: &Entry) -> bool {
        let reader = &self.search.scope.reader;
        let device = &entry.device;
        // Before the rules judge it, or their zones could find a hidden position by trial.
        let event = &self.queries.event_as_seen_by(entry, reader);
        let Some(listed) = self.roster.entry_at(device, event.time) else {
            return false;
        };
        let group = listed.group.as_deref();
        let rules = self.rule_set.visible_rules_for(event, group, reader);
        let has_the_rule = match &self.search.rule {
            Some(name) => rules.iter().any(|rule| rule.name == *name),
            None => event.kind.is_alarm() || !rules.is_empty(),
        };
        has_the_rule
            && self.queries.shows_event(entry, reader)
            && self.search.takes(event.kind)
            && (self.search.zone.is_none() || self.search.zone == event.zone)
    }

    fn add_silences(&self, entries: &mut Vec<Entry>) -> Result<()> {
        let scope = &self.search.scope;
        let ledger = &self.queries.events.ledger;
        let wanted = |entry: &Entry| self.wants(entry);
        if scope.subject.is_none() {
            entries.extend(ledger.silences(None, scope.range, wanted)?);
            return Ok(());
        }
        for device in self.roster.by_device.keys() {
            entries.extend(ledger.silences(Some(device), scope.range, wanted)?);
        }
        Ok(())
    }

    fn add_day(&mut self, (date, day): (Date, TimeRange), entries: &mut Vec<Entry>) -> Result<()> {
        let Self {
            queries, search, ..
        } = *self;
        let Some(range) = day.overlap(search.scope.range) else {
            return Ok(());
        };
        let wants_alarms =
            search.kinds.is_empty() || search.kinds.iter().any(|kind| kind.is_alarm());
        let footprints = queries.footprints((date, day), &self.roster, self.may_go_on)?;
        let with_alarms = match wants_alarms {
            true => self.may_have_alarms(&footprints, range)?,
            false => BTreeSet::new(),
        };
        for device in footprints.into_keys() {
            (self.may_go_on)()?;
            self.roster.add_if_unknown(&device);
            if !self.roster.by_device.contains_key(&*device) {
                continue;
            }
            let events = queries.store.read(|snapshot| {
                let mut events = self.detect(snapshot, &device, range)?;
                if with_alarms.contains(&device) {
                    events.extend(self.alarms(snapshot, &device, range)?);
                }
                Ok(events)
            })?;
            let own = self.with_the_ledger(&device, events, range)?;
            entries.extend(own.into_iter().filter(|entry| self.wants(entry)));
            match search.limit {
                // One more shows that there are more.
                Some(limit) if entries.len() > 2 * limit => _ = keep_the_latest(entries, limit + 1),
                Some(_) => {}
                None => check_count(entries.len(), "events")?,
            }
        }
        Ok(())
    }

    /// Those without a footprint, as on an open day, are read together if they are many.
    fn may_have_alarms(
        &self,
        footprints: &BTreeMap<String, Option<Footprint>>,
        range: TimeRange,
    ) -> Result<BTreeSet<String>> {
        let mut devices = BTreeSet::new();
        let mut unknown = Vec::new();
        for (device, footprint) in footprints {
            match footprint {
                Some(footprint) if footprint.has_alarm => _ = devices.insert(device.clone()),
                Some(_) => {}
                None => unknown.push(device),
            }
        }
        if unknown.len() < MANY_DEVICES {
            devices.extend(unknown.into_iter().cloned());
            return Ok(devices);
        }
        let selection = Selection::devices(unknown[0], unknown[unknown.len() - 1], range);
        self.queries.store.read(|snapshot| {
            snapshot.scan_projected(&selection, Projection(alarms_depend_on), |chunk| {
                (self.may_go_on)()?;
                if chunk.fixes.iter().any(has_alarm) {
                    devices.insert(chunk.device.to_owned());
                }
                Ok(ControlFlow::Continue(()))
            })
        })?;
        Ok(devices)
    }

    fn detect(&self, snapshot: &Snapshot, device: &str, range: TimeRange) -> Result<Vec<Event>> {
        let RuleSet {
            catalogue, book, ..
        } = self.rule_set;
        let groups = || {
            self.roster.by_device[device]
                .iter()
                .map(|entry| &entry.group)
        };
        let may_find_any = catalogue.rules.iter().any(|rule| {
            rule.kind.is_detected()
                && self.search.takes(rule.kind)
                && (rule.group.is_none() || groups().any(|group| *group == rule.group))
        });
        if !may_find_any || book.is_empty() {
            return Ok(Vec::new());
        }
        let sensors = self
            .rule_set
            .sensors_of(&self.queries.fleet, device, range.from);
        let begin = || Detection::new(book, &sensors);
        let traced = trace(snapshot, device, range, &book.trips, book.warm_up(), begin)?;
        let mut events = traced.tracer.finish(Millis::now());
        events.retain(|event| range.contains(event.time));
        Ok(events)
    }

    fn alarms(&self, snapshot: &Snapshot, device: &str, range: TimeRange) -> Result<Vec<Event>> {
        let rules = &self.queries.settings.rules;
        let mut alarms: Vec<Event> = Vec::new();
        let mut position = None;
        snapshot.scan(&Selection::device(device, range), |chunk| {
            for fix in chunk.fixes.iter() {
                if has_alarm(fix) {
                    let model = self.queries.fleet.model_of(device, fix.point.time);
                    let own = alarms_of(fix, is_fmb640(model.as_deref()));
                    alarms.extend(own.map(|alarm| Event {
                        position: alarm.position.or(position),
                        ..alarm
                    }));
                }
                if rules.is_position(fix) {
                    position = Some(Waypoint::of(&fix.point));
                }
            }
            Ok(ControlFlow::Continue(()))
        })?;
        if alarms.iter().any(|alarm| alarm.position.is_none()) {
            let before = last_position(snapshot, device, range.from, rules)?;
            alarms
                .iter_mut()
                .for_each(|alarm| alarm.position = alarm.position.or(before));
        }
        // Two fixes of one instant may carry the same alarm.
        alarms.sort_by(|a, b| (a.time, a.cause()).cmp(&(b.time, b.cause())));
        alarms.dedup_by(|a, b| (a.time, a.cause()) == (b.time, b.cause()));
        Ok(alarms)
    }

    fn with_the_ledger(
        &self,
        device: &str,
        events: Vec<Event>,
        range: TimeRange,
    ) -> Result<Vec<Entry>> {
        let Queries {
            events: raising,
            settings,
            ..
        } = self.queries;
        let instants = events.iter().map(|event| TimeRange::instant(event.decided));
        let Some(decided) = instants.reduce(TimeRange::and) else {
            return Ok(Vec::new());
        };
        let mut raised = raising
            .ledger
            .decided_in(device, decided.widened(LEDGER_SLACK))?;
        raised.retain(|entry| range.contains(entry.event.time));
        let old: Vec<_> = raised.iter().map(|entry| &entry.event).collect();
        let pairs = pair_shifted(&old, &Vec::from_iter(&events), &settings.rules);
        let entry_of = |(event, pair): (Event, Option<usize>)| match pair {
            Some(number) => raised[number].clone().shifted_to(event),
            None => raising.entry_for(device, event),
        };
        Ok(events.into_iter().zip(pairs).map(entry_of).collect())
    }
}
