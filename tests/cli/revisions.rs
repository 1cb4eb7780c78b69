//! A revision changes with whatever could change its answers, and rests otherwise.

use crate::support::Depot;
use crate::*;

struct Watcher<'a> {
    server: &'a Server,
    query: &'static str,
    seen: Value,
}

impl<'a> Watcher<'a> {
    fn of(server: &'a Server, query: &'static str) -> Self {
        let mut watcher = Self {
            server,
            query,
            seen: Value::Null,
        };
        assert!(watcher.has_changed());
        watcher
    }

    fn has_changed(&mut self) -> bool {
        let target = format!(
            "/api/v1/revision?from=2026-03-01&to=2026-03-01{}",
            self.query
        );
        let revision = self.server.get(&target).json()["revision"].take();
        revision != std::mem::replace(&mut self.seen, revision.clone())
    }
}

#[test]
fn a_days_revision_follows_what_bears_on_that_day() {
    let depot = Depot::new("");
    depot.run("devices add bus");
    let server = depot.serve();
    server.store(&drive("van", MARCH_MS, 10));
    let mut van = Watcher::of(&server, "&vehicle=van");
    let mut fleet = Watcher::of(&server, "");
    let mut changes = || [van.has_changed(), fleet.has_changed()];
    assert_eq!(changes(), [false, false]);

    server.store(&drive("van", MARCH_MS + HOUR_MS, 10));
    assert_eq!(changes(), [true, true], "late fixes");
    server.store(&drive("bus", MARCH_MS, 10));
    assert_eq!(changes(), [false, true], "another vehicle's");
    // Where it wakes decides whether the rest of the day was a stop or a gap.
    server.store(&drive("van", MARCH_MS + 5 * DAY_MS, 1));
    assert_eq!(changes(), [true, false], "the end of its silence");
    server.store(&drive("van", MARCH_MS + 5 * DAY_MS + 6 * HOUR_MS, 10));
    assert_eq!(changes(), [false, false], "later driving");

    depot.run("drivers set 7 --name Ada");
    assert_eq!(changes(), [true, true], "the catalogue");
    depot.run("erase --device van --from 2026-03-01T09:00:00Z --to 2026-03-01 --yes");
    assert_eq!(changes(), [true, true], "an erasure");
}

#[test]
fn approval_and_a_restart_change_a_revision() {
    let depot = Depot::new("devices.unknown = 'hold'");
    let server = depot.serve();
    server.store(&drive("van", MARCH_MS, 10));
    let mut watchers = ["&vehicle=van", ""].map(|query| Watcher::of(&server, query));
    depot.run("devices approve van");
    assert_eq!(watchers.each_mut().map(Watcher::has_changed), [true; 2]);

    server.stop();
    let revision_after_a_start = || Watcher::of(&depot.serve(), "").seen;
    assert_ne!(revision_after_a_start(), revision_after_a_start());
}

#[test]
fn edits_are_told_apart_from_new_fixes() {
    let depot = Depot::new("");
    let server = depot.serve();
    server.store(&drive("van", MARCH_MS, 10));
    let edits = || server.get("/api/v1/revision?vehicle=van").json()["edits"].take();
    let mut seen = edits();
    server.store(&drive("van", MARCH_MS + HOUR_MS, 10));
    assert_eq!(edits(), seen);

    for edit in [
        "sensors set fuel --from io9",
        "devices set van --model FMB640",
        "erase --device van --from 2026-03-01T09:00:00Z --to 2026-03-01 --yes",
    ] {
        depot.run(edit);
        assert_ne!(std::mem::replace(&mut seen, edits()), seen, "{edit}");
    }
}
