//! Depots that forward to another Trackyard.

use crate::support::people::Caller;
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
fn a_depot_changes_only_its_own_devices_until_an_admin_moves_one() {
    let office = Office::new("");
    let [north, south] = ["north", "south"].map(|name| Depot::new(&office.invite(name)));
    let head = office.depot.serve();
    head.store(&drive("own", MARCH_MS, 1));
    south.run("devices add t1 --name Listed");
    south.run("vehicles add Bus");
    let in_south = south.serve();
    send(&[], &in_south, &head);
    north.run("devices add t1 --name First");
    north.run("vehicles add Bus");
    north.run("vehicles assign Bus --tracker t1 --from 2026-03-01");
    let in_north = north.serve();
    send(&drive("t1", MARCH_MS, 2), &in_north, &head);

    let later = ["t1", "own"].map(|id| drive(id, MARCH_MS + HOUR_MS, 3));
    south.run("vehicles assign Bus --tracker t1 --from 2026-03-01T09:00:00Z");
    send(&later.concat(), &in_south, &head);
    south.run("erase --device t1 --to 2026-03-01T09:01:00Z --yes");
    south.run("devices remove own --yes");
    send(&[], &in_south, &head);
    assert_eq!(times_of(&office.depot, "t1"), [0, 1]);
    assert_eq!(times_of(&office.depot, "own"), [0]);
    assert_eq!(head.get("/api/v1/devices/t1").json()["name"], "First");
    assert_eq!(head.get("/api/v1/devices/own").status, 200);
    wait_until("the alarm is raised", || head.has_alarm("device_contested"));
    assert_eq!(
        office.depot.json("depots list")["depots"]["south"]["contested_devices"],
        json!(["own", "t1"])
    );

    drop(head);
    assert!(
        office
            .depot
            .fails("depots move t1 --to north", 1)
            .contains("no fixes")
    );
    assert_eq!(office.depot.json("depots move t1 --to south")["fixes"], 2);
    assert_eq!(
        office.depot.json("depots discard --all --from south --yes")["held_fixes"],
        3
    );
    let head = office.depot.serve();
    send(&drive("t1", MARCH_MS + 2 * HOUR_MS, 1), &in_south, &head);
    north.run("erase --device t1 --yes");
    send(&[], &in_north, &head);
    assert_eq!(times_of(&office.depot, "t1"), [0, 1, 61, 62, 120]);
    let vehicles = office.depot.json("vehicles list");
    let trackers = list(&vehicles["vehicles"])
        .iter()
        .map(|one| json!([one["name"], one["tracker"]]));
    assert_eq!(
        json!(Vec::from_iter(trackers)),
        json!([["Bus", "t1"], ["north/Bus", null]])
    );
    assert!(!head.has_alarm("device_contested"));

    drop(in_north);
    office.depot.run("depots remove north --yes");
    assert!(office.depot.is_complete(""));
}

#[test]
fn what_finds_no_room_to_be_held_comes_again_after_the_move() {
    let office = Office::new("devices.hold_limit = '1B'");
    let north = Depot::new(&office.invite("north"));
    let (depot, head) = (north.serve(), office.depot.serve());
    head.store(&drive("bus", MARCH_MS, 1));
    for hour in 1..=3 {
        send(&drive("bus", MARCH_MS + hour * HOUR_MS, 1), &depot, &head);
    }
    send(&drive("van", MARCH_MS, 1), &depot, &head);
    assert_eq!(times_of(&office.depot, "van"), [0]);
    assert_eq!(
        office.depot.json("depots move --all --to north")["fixes"],
        1
    );
    send(&drive("van", MARCH_MS, 2), &depot, &head);
    assert_eq!(times_of(&office.depot, "bus"), [0, 60, 120, 180]);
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
fn only_a_depots_token_forwards_and_it_opens_nothing_else() {
    let office = Office::new("web.require_token = true");
    assert!(
        office
            .depot
            .fails("token create --scope depot", 1)
            .contains("name")
    );
    assert!(
        office
            .depot
            .fails("token create --scope depot --name 007", 1)
            .contains("letter")
    );
    let of_depot = office.depot.token("--scope depot --name north");
    let of_phone = office.depot.token("--scope ingest");
    let head = office.depot.serve();
    let post = |path: &str, caller: &Caller, body: &[u8]| {
        head.http(
            "ingest",
            &format!("POST /api/v1/{path}"),
            &[&caller.0],
            body,
        )
        .status
    };
    assert_eq!(post("forward", &Caller::nobody(), b""), 401);
    assert_eq!(post("forward", &of_phone, b""), 403);
    assert_eq!(
        post(
            "fixes",
            &of_depot,
            lines(&drive("bus", MARCH_MS, 1)).as_bytes()
        ),
        403
    );
    assert_eq!(of_depot.get(&head, "positions").status, 403);
    let bomb = zstd::encode_all(&vec![0; 80 << 20][..], 1).unwrap();
    let deep = zstd::encode_all(
        &[&b"\x81\xa8delivery\x81\xa1x"[..], &[0x91; 100_000]].concat()[..],
        1,
    )
    .unwrap();
    for body in [&b"{}"[..], &bomb, &deep] {
        assert_eq!(post("forward", &of_depot, body), 400);
    }
}

#[test]
fn https_works_and_each_mistake_in_reaching_head_office_is_named_without_the_secret() {
    let office = Office::new(
        "tls = { certificate = 'fullchain.pem', key = 'key.pem', listeners = ['ingest'] }",
    );
    office.depot.run("tls self-signed");
    let plain = office.invite("north");
    let token = plain.split('\'').nth(3).unwrap();
    let secure = plain.replace("http:", "https:");
    let certificate = office.depot.folder.path().join("fullchain.pem");
    let trusting = format!(
        "{secure}forward.office.ca_file = '{}'\n",
        certificate.display()
    );
    let head = office.depot.serve();
    let own_port = free_port();
    let north = Depot::new("");
    let own_token = north.run("token create --scope depot --name north");
    let to_itself = format!(
        "listen.ingest = '127.0.0.1:{own_port}'\nforward.office = {{ url = 'http://127.0.0.1:{own_port}', token = '{}' }}",
        own_token.trim()
    );
    for (settings, cause) in [
        (secure.clone(), "certificate"),
        (trusting.replace(token, "tky_wrong"), "depot scope"),
        (
            plain.replace(&format!("127.0.0.1:{}", office.port), &head.address("web")),
            "ingest listener",
        ),
        (to_itself, "this very server"),
    ] {
        north.configure(&settings);
        let depot = north.serve();
        wait_until(cause, || {
            depot.status()["forward"]["office"]["error"]
                .as_str()
                .is_some_and(|error| error.contains(cause))
        });
        assert!(!depot.status().to_string().contains(token));
    }
    north.configure(&trusting);
    send(&drive("bus", MARCH_MS, 2), &north.serve(), &head);
    assert_eq!(times_of(&office.depot, "bus"), [0, 1]);
    north.run("backup copy");
    let listing = std::fs::read_to_string(north.folder.path().join("copy/backup.json")).unwrap();
    for shown in [
        north.run("config show"),
        north.run("config show --json"),
        listing,
    ] {
        assert!(!shown.contains(token), "{shown}");
    }
}

#[test]
fn a_wrong_destination_is_refused_with_its_cause() {
    for (settings, cause) in [
        ("url = 'https://office.example.org'", "`token` is missing"),
        (
            "url = 'https://ada:hunter2@office.example.org', token = 'x'",
            "no user",
        ),
        ("url = 'ftp://office.example.org'", "not with http"),
        (
            "url = 's3://fleet/lake', depot = 'north'",
            "`access_key` is missing",
        ),
        (
            "url = 'file:///media/usb', depot = '7'",
            "begins with a letter",
        ),
        ("url = 'file://usb/lake', depot = 'north'", "whole path"),
        (
            "url = 'file:///media/usb', depot = 'north', token = 'x'",
            "takes no `token`",
        ),
        (
            "url = 'http://localhost', token = 'x', bandwidth = '10B'",
            "at least",
        ),
    ] {
        let refusal =
            Depot::new(&format!("forward.far = {{ {settings} }}")).fails("config check", 1);
        assert!(
            refusal.contains(cause) && refusal.contains("[forward.far]"),
            "{refusal}"
        );
        assert!(!refusal.contains("hunter2"));
    }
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
fn listing_an_id_gives_a_depot_no_hold_on_head_offices_own_tracker() {
    let office = Office::new("");
    let north = Depot::new(&office.invite("north"));
    office.depot.run("devices add known --name Ours --group hq");
    for id in ["known", "later"] {
        north.run(&format!("devices add {id} --name Theirs"));
    }
    let (depot, head) = (north.serve(), office.depot.serve());
    send(&[], &depot, &head);
    assert_eq!(head.get("/api/v1/devices/known").json()["group"], "hq");
    head.store(&drive("later", MARCH_MS, 1));
    send(&drive("later", MARCH_MS + HOUR_MS, 1), &depot, &head);
    north.run("devices remove later --yes");
    send(&[], &depot, &head);
    assert_eq!(head.get("/api/v1/devices/later").status, 200);
    assert_eq!(head.status()["depots"]["north"]["contested"], 1);
    assert!(!office.depot.is_complete(MARCH));
}

#[test]
fn a_move_asks_again_for_what_was_discarded_and_names_the_erasures_that_it_missed() {
    let office = Office::new("");
    let north = Depot::new(&office.invite("north"));
    let (depot, head) = (north.serve(), office.depot.serve());
    head.store(&drive("bus", MARCH_MS, 2));
    send(&drive("bus", MARCH_MS, 4), &depot, &head);
    north.run("erase --device bus --to 2026-03-01T08:01:00Z --yes");
    send(&[], &depot, &head);
    office.depot.run("depots discard bus --from north --yes");
    assert!(office.depot.is_complete(MARCH) && !head.has_alarm("device_contested"));
    let said = office.depot.run("depots move bus --to north");
    assert!(
        said.contains("had erased \"bus\" until 2026-03-01T08:01:00Z"),
        "{said}"
    );
    send(&drive("van", MARCH_MS, 1), &depot, &head);
    assert_eq!(times_of(&office.depot, "bus"), [0, 1, 2, 3]);
}

#[test]
fn a_device_past_the_limit_holds_up_no_other() {
    let office = Office::new("devices.limit = 1");
    let north = Depot::new(&office.invite("north"));
    let (depot, head) = (north.serve(), office.depot.serve());
    send(&drive("bus", MARCH_MS, 1), &depot, &head);
    send(
        &[drive("van", MARCH_MS, 1), drive("bus", MARCH_MS, 2)].concat(),
        &depot,
        &head,
    );
    assert_eq!(times_of(&office.depot, "bus"), [0, 1]);
    assert!(
        office
            .depot
            .fails("depots move van --to north", 1)
            .contains("devices.limit")
    );
    drop(head);
    office.depot.configure("");
    office.depot.run("depots move van --to north");
    assert_eq!(times_of(&office.depot, "van"), [0]);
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
