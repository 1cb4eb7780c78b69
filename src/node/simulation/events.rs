//! Events: that removals reach them, and that however a journey arrives, its events and what a channel is
//! told are those of one pass over its fixes.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::{Value, json};

use super::journey::{self, journey};
use super::{START, Simulation};
use crate::events::{EventId, Notice, NoticeCursor, Urgency};
use crate::fix::{
    Attributes, Degrees, Fix, LaneId, Millis, Parcel, Point, Source, Tenths, TimeRange, Track,
};
use crate::fleet::Groups;
use crate::format::zones::DrawnZone;
use crate::ingest::SubmitOptions;
use crate::node::{Node, Role};
use crate::ops::erase::Erase;
use crate::ops::register::{PutDevices, PutMode};
use crate::ops::rules::PutRule;
use crate::ops::zones::{PutZones, Replacing};
use crate::ops::{Operation, Reporter, lanes};
use crate::query::{EventSearch, Scope, VisitSearch};
use crate::report::events::{Detection, Event, alarms_of};
use crate::report::{Tracer, VisitFinder};
use crate::shape::ShapeIndex;

const CHANNEL: &str = "desk";
const VAN: &str = "van";
/// It has the van's journey too, but from a file.
const IMPORTED: &str = "imported";
const PAST_EVERY_WAIT: Duration = Duration::from_secs(120);

/// What a channel has been told and not had retracted, each with the time that it was given.
type Told = BTreeMap<EventId, Millis>;

fn run(node: &Node, operation: impl Operation) {
    operation
        .run(&node.services, &mut Reporter::silent())
        .unwrap();
}

fn undelivered(node: &Node) -> Vec<Notice> {
    let all = node.services.events.undelivered.next(
        CHANNEL,
        NoticeCursor::default(),
        &Urgency::ALL,
        usize::MAX,
    );
    all.unwrap().notices
}

fn take_every_turn(node: &Node) -> anyhow::Result<()> {
    let events = &node.services.events;
    for lane in LaneId::BOTH {
        while events.follow(lane)? {}
    }
    rework_what_is_due(node)
}

fn rework_what_is_due(node: &Node) -> anyhow::Result<()> {
    let events = &node.services.events;
    Ok(events
        .due_for_rework()
        .iter()
        .try_for_each(|device| events.rework(device))?)
}

impl Simulation {
    pub(super) fn add_rules(&mut self) {
        for mut rule in [
            json!({"on": "sos"}),
            json!({"on": "zone_entered"}),
            json!({"on": "zone_left"}),
            json!({"on": "speeding", "over": 60, "for_seconds": 40}),
            json!({"on": "speeding", "over": 45, "name": "rests on one fix"}),
            json!({"on": "idling", "for_seconds": 180}),
            json!({"on": "sensor", "sensor": "temperature_1", "over": 8, "for_seconds": 600}),
            json!({"on": "out_of_hours", "hours": "09:00-21:00"}),
        ] {
            rule["name"] = rule.get("name").unwrap_or(&rule["on"]).clone();
            rule["notify"] = json!([CHANNEL]);
            let rule = serde_json::from_value(rule).unwrap();
            run(
                &self.node(),
                PutRule {
                    rule,
                    may_replace: false,
                },
            );
        }
    }

    pub(super) fn raise_events(&mut self) {
        self.perform("raise events", take_every_turn);
    }

    /// On a node whose lanes are written.
    pub(super) fn raise_every_event(&mut self) {
        let node = self.node();
        for _ in 0..1000 {
            take_every_turn(&node).unwrap();
            let status = node.services.events.status();
            if status.fixes_waiting + status.devices_waiting == 0 {
                return;
            }
            self.world.lock().pass(PAST_EVERY_WAIT);
        }
        panic!("the reworks never end");
    }

    pub(super) fn check_no_event_is_left(&self, id: &str, removed: TimeRange) {
        let node = self.node();
        assert_eq!(
            node.services.events.ledger.decided_in(id, removed).unwrap(),
            []
        );
        let mut waiting = undelivered(&node).into_iter().map(|notice| notice.entry);
        let left =
            waiting.find(|entry| entry.device == id && removed.contains(entry.event.decided));
        assert_eq!(left, None);
    }

    pub(super) fn run_a_journey(&mut self) {
        let fixes = journey(START, &mut self.random);
        self.set_the_scene();
        let mut told = Told::new();
        // The rows that the van has recorded, and those of them that are not acknowledged.
        let mut recorded = 0;
        let mut buffer = Vec::new();
        while recorded < fixes.len() || !buffer.is_empty() {
            match self.random.u8(..20) {
                0..4 => {
                    let is_in_coverage = self.chance(60);
                    for row in (recorded..fixes.len()).take(self.random.usize(1..16)) {
                        recorded += 1;
                        if !self.record(&fixes, row, is_in_coverage) {
                            buffer.push(row);
                        }
                    }
                }
                4..7 => self.upload(&fixes, &mut buffer),
                7 => {
                    let rows = self.random.choose_multiple(0..recorded, 5);
                    self.send_rows(VAN, &fixes, &rows);
                }
                8 => {
                    let rows = self.random.choose_multiple(0..recorded, 40);
                    self.send_rows(IMPORTED, &fixes, &rows);
                }
                9..12 => self.write_a_batch(),
                12 => self.write_and_seal(),
                13..17 => {
                    self.world.lock().pass(Duration::from_secs(6));
                    self.raise_events();
                }
                17 | 18 => self.deliver(&mut told),
                _ => self.stop_or_kill(),
            }
        }
        let all_rows = Vec::from_iter(0..fixes.len());
        while !self.send_rows(IMPORTED, &fixes, &all_rows) {}
        // A delivery may crash, after which the lanes are replayed.
        loop {
            lanes::drain_unless_paused(&self.node().services, &mut Reporter::silent()).unwrap();
            self.raise_every_event();
            if undelivered(&self.node()).is_empty() {
                break;
            }
            self.deliver(&mut told);
        }
        self.check_the_journey(&fixes, &told);
    }

    /// A rework reads the store, which may have a fix that the lane's follower has yet to come to.
    pub(super) fn let_a_rework_overtake_the_live_lane(&mut self) {
        self.set_the_scene();
        let node = self.node();
        let write = |speed_kmh: u8| {
            let point = Point {
                speed_kmh: Tenths::whole(speed_kmh),
                ..Point::new(Millis::now(), Degrees::new(40.0), Degrees::new(10.0))
            };
            let mut parcel = Parcel::default();
            parcel.batch.push(
                VAN,
                Source::HTTP,
                Fix {
                    point,
                    attributes: Attributes(&[]),
                },
            );
            let options = SubmitOptions::network(point.time);
            node.services
                .ingest
                .submit_blocking(parcel, options)
                .unwrap();
            node.services
                .writers
                .append_if_waiting(LaneId::Live)
                .unwrap();
        };
        write(0);
        node.services.events.follow(LaneId::Live).unwrap();
        self.world.lock().pass(Duration::from_secs(5));
        write(90);
        rework_what_is_due(&node).unwrap();
        self.raise_every_event();
        assert_eq!(undelivered(&node).len(), 1);
    }

    fn set_the_scene(&mut self) {
        self.start(Role::Server);
        let node = self.node();
        let devices = [VAN, IMPORTED]
            .map(|id| (id.to_owned(), Default::default()))
            .into();
        run(
            &node,
            PutDevices {
                devices,
                mode: PutMode::Add,
                dry_run: false,
            },
        );
        let drawn = |(name, outline): (&str, _)| DrawnZone {
            label: name.to_owned(),
            name: name.to_owned(),
            group: None,
            outline,
        };
        let zones = journey::zones().map(drawn).into();
        run(
            &node,
            PutZones {
                zones,
                replacing: Replacing::Never,
                dry_run: false,
            },
        );
        self.add_rules();
    }

    /// Says whether the fix was acknowledged.
    fn record(&mut self, fixes: &Track, row: usize, is_in_coverage: bool) -> bool {
        let wait = fixes.get(row).point.time.since(self.true_time());
        self.world.lock().pass(wait);
        if !is_in_coverage || !self.send_rows(VAN, fixes, &[row]) {
            return false;
        }
        let waiting_before = undelivered(&self.node()).len();
        let does_a_rework_come_first = self.chance(30);
        self.perform("follow the live lane", |node| {
            node.services.writers.append_if_waiting(LaneId::Live)?;
            if does_a_rework_come_first {
                rework_what_is_due(node)?;
            }
            Ok(node.services.events.follow(LaneId::Live).map(drop)?)
        });
        let is_detected = |notice: &Notice| notice.entry.event.kind.is_detected();
        let waiting = undelivered(&self.node());
        if waiting.len() > waiting_before && waiting.iter().all(is_detected) {
            self.tell("raised live", ());
        }
        if self.chance(50) {
            self.raise_events();
        }
        true
    }

    fn upload(&mut self, fixes: &Track, buffer: &mut Vec<usize>) {
        match self.random.u8(..3) {
            0 => self.random.shuffle(buffer),
            1 => buffer.reverse(),
            _ => buffer.sort(),
        }
        let count = buffer.len().min(self.random.choice([1, 5, 50]).unwrap());
        if self.send_rows(VAN, fixes, &buffer[..count]) {
            buffer.drain(..count);
        }
    }

    /// Says whether they were acknowledged.
    fn send_rows(&mut self, id: &'static str, fixes: &Track, rows: &[usize]) -> bool {
        self.tell("send", (id, rows));
        let (source, options) = match id {
            IMPORTED => (Source::IMPORT, SubmitOptions::operator()),
            _ => (Source::HTTP, SubmitOptions::network(Millis::now())),
        };
        let mut parcel = Parcel::default();
        rows.iter()
            .for_each(|row| parcel.batch.push(id, source, fixes.get(*row)));
        let outcome =
            self.attempt(|node| Ok(node.services.ingest.submit_blocking(parcel, options)?));
        self.recover();
        outcome.is_some()
    }

    /// As a channel does, and with a receiver that applies a message's events before its retractions.
    fn deliver(&mut self, told: &mut Told) {
        let most = self.random.usize(1..30);
        let mut received = Vec::new();
        self.attempt(|node| {
            let events = &node.services.events;
            let batch =
                events
                    .undelivered
                    .next(CHANNEL, NoticeCursor::default(), &Urgency::ALL, most)?;
            received = events.still_true(batch.notices)?;
            Ok(events.undelivered.remove(CHANNEL, &batch.slots)?)
        });
        self.recover();
        received.sort_by_key(|notice| notice.is_retraction);
        for Notice {
            entry,
            is_retraction,
        } in received
        {
            assert_eq!(entry.device, VAN, "an import has notified");
            if is_retraction {
                self.tell("retracted", entry.id);
                told.remove(&entry.id);
            } else {
                self.tell(&format!("told of {}", entry.event.kind.name()), &entry);
                told.insert(entry.id, entry.event.time);
            }
        }
    }

    fn check_the_journey(&mut self, fixes: &Track, told: &Told) {
        // So that the journey's days are closed, and searches go by their footprints.
        self.world.lock().pass(Duration::from_secs(3 * 24 * 3600));
        let expected = self.events_of_one_pass(fixes);
        let listed = self.listed_events(TimeRange::ALL);
        let ids = |device| {
            listed
                .iter()
                .filter(move |row| row["device"] == device)
                .map(id_of)
        };
        assert_eq!(
            Vec::from_iter(told.keys().copied()),
            Vec::from_iter(BTreeSet::from_iter(ids(VAN)))
        );
        assert_eq!(ids(VAN).count(), told.len(), "two events share an id");
        if listed.iter().any(|row| {
            told.get(&id_of(row))
                .is_some_and(|time| json!(time) != row["time"])
        }) {
            self.tell("shifted", ());
        }

        let length_ms = fixes.get(fixes.len() - 1).point.time.get() - START.get();
        let some_range = |_| {
            let from = START.plus(self.random.i64(0..length_ms));
            let to = from.plus(self.random.choice([1, 600_000, length_ms / 4]).unwrap());
            TimeRange { from, to }
        };
        for range in Vec::from_iter((0..6).map(some_range).chain([TimeRange::ALL])) {
            self.check_events(range, &expected);
            self.check_visits(range, fixes);
        }

        self.checked_unacknowledged();
        let device = VAN.to_owned();
        run(
            &self.node(),
            Erase {
                device,
                range: TimeRange::ALL,
                dry_run: false,
            },
        );
        self.check_no_event_is_left(VAN, TimeRange::ALL);
        assert_eq!(self.checked_unacknowledged(), []);
    }

    fn checked_unacknowledged(&self) -> Vec<EventId> {
        let node = self.node();
        let ledger = &node.services.events.ledger;
        let ids = ledger.unacknowledged().unwrap();
        assert_eq!(ledger.unacknowledged_count(), ids.len());
        let latest = Vec::from_iter(ids.iter().rev().take(2).copied());
        assert_eq!(ledger.latest_unacknowledged(2).unwrap(), latest);
        ids
    }

    fn events_of_one_pass(&self, fixes: &Track) -> Vec<Event> {
        let node = self.node();
        let rule_set = node.services.events.rule_set();
        let sensors = rule_set.sensors_of(&node.services.fleet, VAN, START);
        let mut detection = Detection::new(&rule_set.book, &sensors);
        fixes.iter().for_each(|fix| detection.add(fix));
        let mut events = detection.finish(Millis::now());
        events.extend(fixes.iter().flat_map(|fix| alarms_of(fix, false)));
        events
    }

    fn listed_events(&self, range: TimeRange) -> Vec<Value> {
        let search = EventSearch {
            scope: everyone_in(range),
            kinds: Vec::new(),
            rule: None,
            zone: None,
            limit: None,
        };
        let found = self
            .node()
            .services
            .queries
            .find_events(&search, &|| Ok(()))
            .unwrap();
        assert!(found.complete);
        found.rows.iter().map(|row| json!(row)).collect()
    }

    fn check_events(&self, range: TimeRange, all: &[Event]) {
        let in_range = all.iter().filter(|event| range.contains(event.time));
        let outline = |event: &Event| {
            json!([event.time, event.kind, event.zone, event.end, event.peak]).to_string()
        };
        let mut expected: Vec<_> = in_range.map(outline).collect();
        expected.sort();
        let listed = self.listed_events(range);
        for device in [VAN, IMPORTED] {
            let own = listed.iter().filter(|row| row["device"] == device);
            let outline = |row: &Value| {
                json!(["time", "kind", "zone", "end", "value"].map(|key| &row[key])).to_string()
            };
            let mut own: Vec<_> = own.map(outline).collect();
            own.sort();
            assert_eq!(own, expected, "{device}'s events in {range:?}");
        }
    }

    fn check_visits(&self, range: TimeRange, fixes: &Track) {
        for (name, outline) in journey::zones() {
            let shape = outline.check().unwrap();
            let area = ShapeIndex::new(vec![shape.clone()]);
            let mut finder = VisitFinder::new(&area, self.config.query().rules);
            fixes.iter().for_each(|fix| finder.add(fix));
            let visits = finder
                .finish()
                .into_iter()
                .filter(|visit| visit.times().overlap(range).is_some());
            let expected = visits
                .map(|visit| json!([visit.entered.at.time, visit.left.map(|left| left.at.time)]));

            let search = VisitSearch {
                scope: everyone_in(range),
                shape,
                zone: None,
            };
            let found = self
                .node()
                .services
                .queries
                .find_visits(&search, &|| Ok(()))
                .unwrap();
            let rows = found
                .rows
                .iter()
                .map(|row| json!(row))
                .filter(|row| row["device"] == VAN);
            let listed = rows.map(|row| json!([row["entered"], row["left"]]));
            assert_eq!(
                Vec::from_iter(listed),
                Vec::from_iter(expected),
                "visits to {name} in {range:?}"
            );
        }
    }
}

fn everyone_in(range: TimeRange) -> Scope {
    Scope {
        range,
        reader: Groups::ALL,
        group: None,
        subject: None,
    }
}

fn id_of(row: &Value) -> EventId {
    row["id"].as_str().unwrap().parse().unwrap()
}
