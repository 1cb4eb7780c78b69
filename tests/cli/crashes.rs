//! Crashes under load, against a record of what was acknowledged.

use std::collections::HashSet;
use std::thread;
use std::time::Duration;

use crate::support::teltonika::Record;
use crate::support::{Depot, Wire, wait_until};
use crate::*;

/// Small heads, so that crashes land in seals and compactions too.
pub(crate) const SETTINGS: &str =
    "writer.live_head = '64KiB'\nwriter.backfill_head = '128KiB'\nlanes.live_window = '1d'";
const TRACKERS: usize = 6;

#[derive(Clone)]
pub(crate) struct Tracker {
    imei: String,
    start_ms: i64,
    per_packet: i64,
    /// Its fixes are a millisecond apart, and this many are acknowledged.
    pub acknowledged: i64,
}

impl Tracker {
    /// Begins with the packet whose ack never came, as a real one would.
    pub(crate) fn send_until_cut_off(&mut self, address: &str) {
        let Some(mut wire) = Wire::teltonika(address, &self.imei) else {
            return;
        };
        while wire.send(
            &(0..self.per_packet)
                .map(|step| Record::at(self.start_ms + self.acknowledged + step))
                .collect::<Vec<_>>(),
        ) {
            self.acknowledged += self.per_packet;
            thread::sleep(Duration::from_millis(2));
        }
    }
}

/// Half send live fixes, and half a backlog.
pub(crate) fn trackers() -> Vec<Tracker> {
    let tracker = |number: usize| {
        let (age_ms, per_packet) = if number.is_multiple_of(2) {
            (HOUR_MS, 3)
        } else {
            (3 * DAY_MS, 25)
        };
        Tracker {
            imei: format!("{number:015}"),
            start_ms: now_ms() - age_ms,
            per_packet,
            acknowledged: 0,
        }
    };
    (0..TRACKERS).map(tracker).collect()
}

pub(crate) fn assert_nothing_is_lost_or_doubled(depot: &Depot, trackers: &[Tracker]) {
    let in_files = depot.json("compact")["fixes"].clone();
    let export = depot.export("");
    let stored: HashSet<_> = export
        .iter()
        .map(|fix| {
            (
                fix["device"].as_str().unwrap(),
                fix["time"]
                    .as_str()
                    .unwrap()
                    .parse::<jiff::Timestamp>()
                    .unwrap()
                    .as_millisecond(),
            )
        })
        .collect();
    assert_eq!(
        (json!(stored.len()), export.len()),
        (in_files, stored.len()),
        "a fix is there twice"
    );
    for tracker in trackers {
        let lost = (0..tracker.acknowledged)
            .filter(|step| !stored.contains(&(&tracker.imei, tracker.start_ms + step)))
            .count();
        assert_eq!(
            lost, 0,
            "acknowledged fixes of {} are lost, out of {}",
            tracker.imei, tracker.acknowledged
        );
    }
    assert_eq!(depot.json("verify")["ok"], true);
}

#[test]
fn a_marker_that_backfill_moved_survives_a_kill_sealed_or_not() {
    for seal_after in ["1h", "1ms"] {
        let depot = Depot::new(&format!("writer.seal_after = '{seal_after}'"));
        let server = depot.serve();
        (0..3).for_each(|hour| server.store(&drive("van", MARCH_MS + hour * HOUR_MS, 1)));
        drop(server);
        assert_eq!(
            depot.serve().position("van")["time"],
            "2026-03-01T10:00:00Z"
        );
    }
}

#[test]
fn a_live_contact_without_a_position_survives_a_kill() {
    let depot = Depot::new("");
    let server = depot.serve();
    let last_seen = |server: &Server| {
        let device = server.get("/api/v1/devices/van").json();
        let time: jiff::Timestamp = device["last_seen"].as_str().unwrap().parse().unwrap();
        time.as_millisecond()
    };
    server.store(&[fix("van", now_ms(), 43.77, 11.25)]);
    let mut without_a_lock = fix("van", now_ms(), 43.77, 11.25);
    without_a_lock["valid"] = false.into();
    server.store(&[without_a_lock]);
    let before = last_seen(&server);
    drop(server);
    assert!(last_seen(&depot.serve()) >= before);
}

#[test]
fn twenty_kills_lose_nothing_and_double_nothing() {
    let depot = Depot::new(SETTINGS);
    let mut trackers = trackers();
    let mut random = fastrand::Rng::with_seed(20);
    for _ in 0..20 {
        let server = depot.serve();
        let address = server.address("teltonika");
        let stored = |server: &Server| server.status()["store"]["fixes"].as_u64().unwrap();
        let enough = stored(&server) + random.u64(100..8000);
        thread::scope(|scope| {
            trackers
                .iter_mut()
                .for_each(|tracker| _ = scope.spawn(|| tracker.send_until_cut_off(&address)));
            wait_until("the load is under way", || stored(&server) >= enough);
            drop(server);
        });
    }
    assert!(trackers.iter().all(|tracker| tracker.acknowledged > 0));
    assert_nothing_is_lost_or_doubled(&depot, &trackers);
}
