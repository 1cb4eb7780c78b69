//! Depots that forward to another Trackyard.

mod connecting;
mod ownership;

use crate::support::teltonika::Record;
use crate::support::{Depot, free_port, wait_until};
use crate::*;

const MARCH: &str = "--from 2026-03-01 --to 2026-03-04";

/// Its ingest listener keeps its port across restarts.
struct Office {
    depot: Depot,
    port: u16,
}

impl Office {
    fn new(settings: &str) -> Self {
        let port = free_port();
        let depot = Depot::new(&format!("listen.ingest = '127.0.0.1:{port}'\n{settings}"));
        Self { depot, port }
    }

    /// The settings of a depot of that name.
    fn invite(&self, name: &str) -> String {
        let token = self
            .depot
            .run(&format!("token create --scope depot --name {name}"));
        format!(
            "forward.office.url = 'http://127.0.0.1:{}'\nforward.office.token = '{}'\nforward.office.every = '50ms'\n",
            self.port,
            token.trim()
        )
    }
}

/// `fixes` go from one server to the other, and can be read there.
fn send(fixes: &[Value], from: &Server, to: &Server) {
    if !fixes.is_empty() {
        from.store(fixes);
    }
    from.settle_forwarding();
    to.settle();
}

/// With the depot's name taken off each group, and without the time of asking.
fn as_at_the_depot(mut answer: Value) -> Value {
    answer["as_of"].take();
    let text = answer.to_string().replace("\"north/", "\"");
    serde_json::from_str(&text.replace("\"north\"", "null")).unwrap()
}

fn times_of(depot: &Depot, device: &str) -> Vec<i64> {
    let fixes = depot.export("");
    let own = fixes.iter().filter(|fix| fix["device"] == device);
    own.map(|fix| seconds_of(&fix["time"]).unwrap() / 60)
        .collect()
}

#[test]
fn head_office_gives_the_depots_own_answers_with_history_late_fixes_and_edits() {
    let office = Office::new("devices.unknown = 'hold'");
    let north = Depot::new(&office.invite("north"));
    north.write(
        "old.jsonl",
        lines(&[drive("t1", MARCH_MS, 40), drive("gone", MARCH_MS, 9)].concat()),
    );
    north.run("import old.jsonl");
    north.run("devices set gone --name Scrapped --group vans");
    north.run("devices remove gone --yes");
    north.run("devices add silent --name Spare");
    north.run(&format!(
        "devices add {IMEI} --name Şirin --group vans --model FMB920 --clock-offset +01:00"
    ));
    north.run("vehicles add Bus --group buses --field plate=AB-123");
    north.run("vehicles assign Bus --tracker t1 --from 2026-03-01T08:10:00Z");
    let (depot, head) = (north.serve(), office.depot.serve());
    let check = || {
        assert_eq!(office.depot.export(""), north.export(""));
        for question in [
            format!("report {MARCH}"),
            format!("logbook {MARCH}"),
            "vehicles list".to_owned(),
        ] {
            let [here, there] = [&north, &office.depot].map(|side| side.json(&question));
            assert_eq!(as_at_the_depot(there), as_at_the_depot(here), "{question}");
        }
    };
    let mut tracker = depot.tracker(IMEI);
    assert!(tracker.send(&[Record::at(MARCH_MS + HOUR_MS)]));
    drop(tracker);
    send(&[], &depot, &head);
    check();
    assert_eq!(times_of(&office.depot, IMEI), [0]);
    let sirin = head.get(&format!("/api/v1/devices/{IMEI}")).json();
    assert_eq!([&sirin["group"], &sirin["model"]], ["north/vans", "FMB920"]);

    north.run("compact");
    north.run("vehicles add Van");
    north.run("vehicles assign Van --tracker t1 --from 2026-03-02T00:00:00Z");
    north.run("vehicles set Bus --name Coach --field plate=");
    let sensors = json!({"attributes": {"temp": 4.7, "note": "=1+1", "cells": [1, {"a": 2}]}});
    let late = [
        drive("t1", MARCH_MS + DAY_MS, 30),
        vec![with(fix("t1", MARCH_MS - HOUR_MS, 41.0, 29.0), sensors)],
    ];
    send(&late.concat(), &depot, &head);
    check();
    assert_eq!(head.status()["devices"]["held"], 0);
    assert_eq!(
        head.offer(&drive("stranger", MARCH_MS, 1)).status,
        200,
        "ingest stays open"
    );
}

#[test]
fn an_outage_is_told_on_both_sides_and_costs_nothing() {
    let office = Office::new("");
    let north = Depot::new(&(office.invite("north") + "forward.office.alarm_after = '1s'"));
    let (depot, head) = (north.serve(), office.depot.serve());
    send(&drive("bus", MARCH_MS, 10), &depot, &head);
    let is_complete = |period: &str| office.depot.is_complete(period);
    assert!(is_complete(MARCH) && is_complete(""));

    drop(head);
    depot.store(&drive("bus", MARCH_MS + DAY_MS, 10));
    north.run("compact");
    let live = fix("bus", now_ms(), 42.0, 30.0);
    depot.store(&[with(live, json!({"attributes": {"alarm": "sos"}}))]);
    wait_until("the alarm is raised", || depot.has_alarm("forward_behind"));
    assert!(
        depot.status()["forward"]["office"]["error"]
            .as_str()
            .unwrap()
            .contains("refused")
    );
    assert!(depot.metric("trackyard_forward_behind_seconds{destination=\"office\"}") >= 1.0);
    assert!(north.run("status").contains("Forwarding    office: "));
    assert!(!is_complete(""), "today has gone on since its last contact");
    assert!(office.depot.run("depots list").contains("not in contact"));

    drop(depot);
    let (depot, head) = (north.serve(), office.depot.serve());
    send(&[], &depot, &head);
    assert_eq!(office.depot.export(""), north.export(""));
    assert_eq!(head.position("bus")["lat"], 42);
    wait_until("the alarm is over", || !depot.has_alarm("forward_behind"));
    head.settle_events();
    assert_eq!(head.get("/api/v1/events/unacknowledged").json()["count"], 1);
    assert!(is_complete(""));
}

#[test]
fn over_a_slow_link_the_map_and_an_sos_go_ahead_of_history_which_is_said_to_be_incomplete() {
    let office = Office::new("");
    let north = Depot::new(&(office.invite("north") + "forward.office.bandwidth = '4KiB'"));
    let mut random = fastrand::Rng::with_seed(1);
    let scattered = |step: i64| {
        fix(
            "bus",
            MARCH_MS + step * 1000,
            41.0 + random.f64(),
            29.0 + random.f64(),
        )
    };
    let history: Vec<_> = (0..200_000).map(scattered).collect();
    let depot = north.serve();
    depot.store(&history[..100_000]);
    depot.store(&history[100_000..]);
    north.run("compact");
    depot.store(&[fix("van", now_ms(), 42.0, 30.0)]);

    let head = office.depot.serve();
    wait_until("the van is on the map", || {
        head.position("van")["lat"] == 42
    });
    wait_until("history flows", || {
        head.status()["store"]["fixes"].as_u64() > Some(100)
    });
    let sos = with(
        fix("van", now_ms(), 42.5, 30.0),
        json!({"attributes": {"alarm": "sos"}}),
    );
    depot.store(&[sos]);
    wait_until("the SOS is there", || {
        head.get("/api/v1/events/unacknowledged").json()["count"] == 1
    });
    assert!(head.status()["store"]["fixes"].as_u64() < Some(20_000));
    assert_eq!(head.status()["depots"]["north"]["behind"], true);
    assert!(!office.depot.is_complete(MARCH));
    let report = office.depot.json(&format!("report {MARCH}"));
    assert_eq!(report["devices"][0]["complete"], false);
    let route = head.get("/api/v1/devices/bus/route?from=2026-03-01&to=2026-03-02");
    assert_eq!(route.json()["complete"], false);
    depot.stop();
}

#[test]
fn an_erasure_goes_once_and_retention_never_even_across_a_restore() {
    let office = Office::new("");
    let north = Depot::new(&office.invite("north"));
    let (depot, head) = (north.serve(), office.depot.serve());
    send(
        &[drive("bus", MARCH_MS, 3), drive("van", MARCH_MS, 2)].concat(),
        &depot,
        &head,
    );
    north.run("erase --device bus --yes");
    send(&drive("bus", MARCH_MS + HOUR_MS, 2), &depot, &head);
    north.run("prune --before 2026-03-02 --yes");
    send(&drive("van", MARCH_MS + DAY_MS, 1), &depot, &head);
    assert_eq!(times_of(&office.depot, "bus"), [60, 61]);
    assert_eq!(times_of(&office.depot, "van"), [0, 1, 1440]);
    let audited = &office.depot.json("audit")["entries"][0];
    assert_eq!(
        [&audited["who"], &audited["via"], &audited["subject"]],
        ["north", "depot", "bus"]
    );

    north.run("backup copy");
    north.run("erase --device van --from 2026-03-02 --yes");
    send(&[], &depot, &head);
    assert_eq!(times_of(&office.depot, "van"), [0, 1]);
    drop(depot);
    std::fs::remove_dir_all(&north.data).unwrap();
    north.run("restore copy");
    send(&[], &north.serve(), &head);
    assert_eq!(times_of(&office.depot, "bus"), [60, 61]);
    assert_eq!(times_of(&office.depot, "van"), [0, 1, 1440]);
}

#[test]
fn forwarding_in_a_circle_ends_by_itself() {
    let ring = [(); 3].map(|()| Office::new(""));
    let names = ["a", "b", "c"];
    for (number, one) in ring.iter().enumerate() {
        let onward = ring[(number + 1) % 3].invite(names[number]);
        one.depot.configure(&format!(
            "listen.ingest = '127.0.0.1:{}'\n{onward}",
            one.port
        ));
        one.depot.run(&format!("vehicles add of-{}", names[number]));
    }
    let servers = ring.each_ref().map(|one| one.depot.serve());
    for (server, name) in servers.iter().zip(names) {
        server.store(&drive(name, MARCH_MS, 5));
    }
    let go_round = || {
        servers
            .iter()
            .cycle()
            .take(12)
            .for_each(Server::settle_forwarding)
    };
    go_round();
    ring[0]
        .depot
        .run("erase --device a --from 2026-03-01T08:02:00Z --yes");
    go_round();
    for (one, server) in ring.iter().zip(&servers) {
        assert_eq!(one.depot.export("").len(), 12);
        assert_eq!(list(&one.depot.json("vehicles list")["vehicles"]).len(), 3);
        assert_eq!(server.status()["alarms"], json!([]));
        assert_eq!(server.status()["lanes"]["backfill"]["depth"], 0);
    }
    assert_eq!(servers[2].get("/api/v1/devices/a").json()["group"], "b/a");
    let received = || {
        servers
            .each_ref()
            .map(|one| one.metric("trackyard_fixes_received_total{protocol=\"depot\"}"))
    };
    let before = received();
    go_round();
    assert_eq!(received(), before);
    wait_until("nobody waits for anybody", || {
        ring.iter()
            .all(|one| one.depot.json(&format!("logbook {MARCH}"))["complete"] == true)
    });
}

#[test]
fn retention_is_warned_of_before_it_reaches_what_is_unsent() {
    let office = Office::new("");
    let north = Depot::new(&(office.invite("north") + "store.keep = '30d'"));
    let depot = north.serve();
    depot.store(&drive("bus", now_ms() - 10 * DAY_MS, 1));
    north.run("compact");
    assert!(!depot.has_alarm("forward_expiring"));
    depot.store(&drive("bus", now_ms() - 25 * DAY_MS, 1));
    north.run("compact");
    assert!(depot.has_alarm("forward_expiring"));
    let _head = office.depot.serve();
    wait_until("the alarm is over", || !depot.has_alarm("forward_expiring"));
}

#[test]
fn a_depot_that_is_set_up_afresh_takes_no_name_or_vehicle_from_head_office() {
    let office = Office::new("");
    let north = Depot::new(&office.invite("north"));
    north.run("devices add t1 --name First --group vans");
    north.run("devices add t2 --name Second");
    north.run("vehicles add Bus --field plate=AB-123");
    north.run("vehicles assign Bus --tracker t1 --from 2026-03-01");
    let head = office.depot.serve();
    send(
        &[drive("t1", MARCH_MS, 9), drive("t2", MARCH_MS, 9)].concat(),
        &north.serve(),
        &head,
    );
    let report = || office.depot.json(&format!("report {MARCH}"))["devices"].take();
    let before = report();

    std::fs::remove_dir_all(&north.data).unwrap();
    let depot = north.serve();
    send(&drive("t1", MARCH_MS + 9 * DAY_MS, 1), &depot, &head);
    assert_eq!(report(), before);
    assert_eq!(head.get("/api/v1/devices/t2").status, 200);
    north.run("devices set t1 --name Renamed");
    send(&[], &depot, &head);
    assert_eq!(head.get("/api/v1/devices/t1").json()["name"], "Renamed");
}
