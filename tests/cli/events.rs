//! Events of each kind, and who is told when fixes come late.

use crate::support::webhook::{Mood, Webhook};
use crate::support::{Depot, wait_until};
use crate::*;

pub(crate) fn events(depot: &Depot, options: &str) -> Vec<Value> {
    list(&depot.json(&format!("events --from 2026-01-01 {options}"))["events"]).to_vec()
}

/// Each one's kind, and its time and end in seconds.
pub(crate) fn outlines(events: &[Value]) -> Vec<(&str, i64, Option<i64>)> {
    events
        .iter()
        .map(|event| {
            (
                event["kind"].as_str().unwrap(),
                seconds_of(&event["time"]).unwrap(),
                seconds_of(&event["end"]),
            )
        })
        .collect()
}

fn road(stations: &[(i64, f64)]) -> Vec<Value> {
    stations
        .iter()
        .map(|&(seconds, east_m)| on_the_road("bus", seconds, east_m))
        .collect()
}

/// With the yard, and rules that tell the hook of entries, exits and an SOS.
fn watched_depot(hook: &Webhook) -> Depot {
    let depot = Depot::new(&hook.as_channel("desk"));
    depot.run(ADD_THE_YARD);
    for kind in ["zone_entered", "zone_left", "sos"] {
        depot.run(&format!("rules add {kind} --on {kind} --notify desk"));
    }
    depot
}

fn tell(server: &Server, fixes: &[Value]) {
    server.store(fixes);
    server.settle_events();
}

#[test]
fn each_kind_of_spell_is_one_event_by_todays_rules() {
    let depot = Depot::new("");
    let mut east_m = 2000.0;
    let mut fixes = Vec::new();
    for minute in 0..40 {
        let speed_kmh = match minute {
            3 | 10..=13 => 70 + minute,
            0..20 => 40,
            _ => 0,
        };
        east_m += speed_kmh as f64 / 0.06;
        let tenths = if (5..30).contains(&minute) {
            85 + minute
        } else {
            40
        };
        let readings = json!({"speed_kmh": speed_kmh, "ignition": minute < 33, "io72": tenths});
        fixes.push(with(on_the_road("bus", 60 * minute, east_m), readings));
    }
    depot.write("fixes.jsonl", lines(&fixes));
    depot.run("import fixes.jsonl");
    assert_eq!(events(&depot, ""), [] as [Value; 0]);

    depot.run("rules add Fast --on speeding --over 60 --for 2m");
    depot.run("rules add Idle --on idling");
    depot.run("rules add Warm --on sensor --sensor temperature_1 --over 8 --for 10m");
    depot.run("rules add Night --on out_of_hours --hours 08:15-20:00");
    depot.run("rules add Others --on speeding --over 10 --group Vans");
    let found = events(&depot, "");
    assert_eq!(
        outlines(&found),
        [
            ("out_of_hours", 0, Some(840)),
            ("sensor", 300, Some(1740)),
            ("speeding", 600, Some(780)),
            ("idling", 1200, Some(1920))
        ]
    );
    assert_eq!(found[1]["value"], 11.4);
    assert_eq!(found[2]["summary"], "Speeding at 83 km/h");
    assert_eq!(events(&depot, "--kind idling,sensor --limit 1"), found[3..]);

    depot.run("rules add Fast --on speeding --over 60 --replace");
    assert_eq!(
        outlines(&events(&depot, "--rule Fast")),
        [("speeding", 180, Some(180)), ("speeding", 600, Some(780))]
    );
}

#[test]
fn a_bad_rule_is_refused_with_its_cause() {
    let depot = Depot::new("");
    depot.run(ADD_THE_YARD);
    depot.run("rules add Gate --on zone_left --zone Yard");
    for (line, cause) in [
        ("rules add A --on speeding", "needs --over"),
        ("rules add A --on sos --for 5m", "takes no --for"),
        (
            "rules add A --on sensor --sensor t --over 2 --under 8",
            "every value",
        ),
        ("rules add A --on idling --for 2d", "to 24 hours"),
        ("rules add A --on zone_left --zone Moon", "no zone \"Moon\""),
        ("rules add A --on sos --notify desk", "[notify.desk]"),
        ("rules add Gate --on sos", "--replace"),
        ("zones remove Yard", "the rule \"Gate\""),
        (
            "events acknowledge 019cae1d4a80c1b27e03f5aa",
            "no event has",
        ),
    ] {
        let message = depot.fails(line, 1);
        assert!(message.contains(cause), "{line}: {message}");
    }
    assert_eq!(list(&depot.json("rules list")["rules"]).len(), 1);
}

#[test]
fn a_live_entry_is_sent_with_all_that_a_person_needs() {
    let hook = Webhook::start();
    let depot = watched_depot(&hook);
    depot.configure(
        &(hook.as_channel("desk")
            + "time_zone = 'Asia/Tokyo'\nweb.public_url = 'https://fleet.example.org/'"),
    );
    let server = depot.serve();
    let seconds = (now_ms() - MARCH_MS) / 1000;
    tell(&server, &road(&[(seconds - 60, -1000.0)]));
    tell(&server, &road(&[(seconds, 0.0)]));
    let [sent] = &hook.all("events")[..] else {
        panic!("{:?}", hook.requests());
    };
    assert_eq!(
        outlines(std::slice::from_ref(sent)),
        [("zone_entered", seconds - 30, None)]
    );
    assert_eq!(
        [&sent["vehicle"], &sent["place"], &sent["late"]],
        [&json!("bus"), &json!("Yard"), &json!(false)]
    );
    assert!(sent["local_time"].as_str().unwrap().ends_with(" JST"));
    assert!(
        sent["link"]
            .as_str()
            .unwrap()
            .starts_with("https://fleet.example.org/#/map?vehicle=bus&time=")
    );
    assert_eq!(hook.all("retracted"), [] as [Value; 0]);
    assert_eq!(events(&depot, "")[0]["late"], false);
}

#[test]
fn late_fixes_add_shift_and_retract() {
    let hook = Webhook::start();
    let depot = watched_depot(&hook);
    let server = depot.serve();
    tell(
        &server,
        &road(&[(0, -1000.0), (100, 1000.0), (200, -1000.0)]),
    );
    let first = hook.all("events");
    assert_eq!(first.len(), 4);
    assert!(first.iter().all(|event| event["late"] == true));
    depot.run(&format!(
        "events acknowledge {}",
        first[0]["id"].as_str().unwrap()
    ));

    // It went in sooner, and came back round the yard.
    let mut round = on_the_road("bus", 150, 0.0);
    round["lat"] = json!(0.01);
    drop(server);
    let server = depot.serve();
    tell(&server, &[on_the_road("bus", 20, 0.0), round]);
    let after = events(&depot, "");
    assert_eq!(
        outlines(&after),
        [("zone_entered", 10, None), ("zone_left", 60, None)]
    );
    assert_eq!(
        (&after[0]["id"], &after[0]["acknowledged"]),
        (&first[0]["id"], &json!(true))
    );
    assert_eq!(hook.all("events"), first);
    assert_eq!(
        hook.all("retracted"),
        [first[2]["id"].clone(), first[3]["id"].clone()]
    );
}

#[test]
fn only_fixes_that_come_over_the_network_after_a_rule_notify() {
    let hook = Webhook::start();
    let depot = Depot::new(&hook.as_channel("desk"));
    depot.run(ADD_THE_YARD);
    let server = depot.serve();
    let pass = |start| {
        road(&[
            (start, -1000.0),
            (start + 100, 1000.0),
            (start + 400, 1000.0),
            (start + 500, -1000.0),
        ])
    };
    depot.run("lanes pause backfill");
    server.offer(&pass(1000));
    depot.run("rules add In --on zone_entered --notify desk");
    depot.run("lanes resume backfill");
    depot.write("old.jsonl", lines(&pass(2000)));
    depot.run("import old.jsonl");
    server.stop();

    // Its rework covers the others too.
    let server = depot.serve();
    tell(&server, &pass(0));
    assert_eq!(events(&depot, "").len(), 6);
    assert_eq!(
        outlines(&hook.all("events")),
        [("zone_entered", 25, None), ("zone_entered", 425, None)]
    );

    depot.run("zones add Yard --circle 1,10,500 --replace");
    tell(&server, &road(&[(-100, -2000.0)]));
    assert_eq!(
        (events(&depot, "").len(), hook.all("retracted").len()),
        (0, 0)
    );
}

#[test]
fn an_sos_is_on_the_banner_until_it_is_acknowledged_or_erased() {
    let hook = Webhook::start();
    hook.set_mood(Mood::Failing);
    let depot = watched_depot(&hook);
    let sos = |device, seconds| {
        with(
            on_the_road(device, seconds, 9000.0),
            json!({"alarm": "sos"}),
        )
    };
    depot.write("old.jsonl", lines(&[sos("imported", 0)]));
    depot.run("import old.jsonl");
    let server = depot.serve();
    let fixes = [
        sos("pruned", -200_000),
        sos("seen", 1),
        sos("erased", 2),
        sos("kept", 3),
    ];
    tell(&server, &fixes);
    tell(&server, &fixes);
    for event in &events(&depot, "")[1..3] {
        depot.run(&format!(
            "events acknowledge {}",
            event["id"].as_str().unwrap()
        ));
    }
    depot.run("erase --device erased --yes");
    depot.run("prune --before 2026-03-01 --yes");
    drop(server);

    hook.set_mood(Mood::Fine);
    let server = depot.serve();
    server.settle_events();
    let field =
        |events: &[Value], key: &str| Vec::from_iter(events.iter().map(|event| event[key].clone()));
    assert_eq!(field(&hook.all("events"), "device"), ["seen", "kept"]);
    assert_eq!(
        field(&events(&depot, ""), "acknowledged"),
        [true, true, false]
    );
    let banner = || server.get("/api/v1/events/unacknowledged").json();
    assert_eq!(field(list(&banner()["events"]), "device"), ["kept"]);
    depot.run("events acknowledge --all");
    assert_eq!(banner()["count"], 0);
}

#[test]
fn the_banner_counts_the_alerts_that_it_has_no_room_for() {
    let depot = Depot::new("");
    depot.run("rules add Panic --on sos");
    let server = depot.serve();
    let sos = |number| json!({"device": format!("bus-{number}"), "time": 1_772_359_200 + number, "alarm": "sos"});
    tell(&server, &Vec::from_iter((0..30).map(sos)));
    server.settle_events();
    let banner = |server: &Server| server.get("/api/v1/events/unacknowledged").json();
    assert_eq!(banner(&server)["count"], 30);
    assert_eq!(list(&banner(&server)["events"]).len(), 20);
    assert_eq!(banner(&server)["events"][0]["device"], "bus-29");

    let id = banner(&server)["events"][0]["id"].take();
    for _ in 0..2 {
        depot.run(&format!("events acknowledge {}", id.as_str().unwrap()));
    }
    depot.run("erase --device bus-0 --yes");
    assert_eq!(banner(&server)["count"], 28);
    server.stop();
    assert_eq!(banner(&depot.serve())["count"], 28);
}

#[test]
fn a_silence_is_told_once_and_ends_with_the_next_contact() {
    let hook = Webhook::start();
    let depot = Depot::new(&hook.as_channel("desk"));
    depot.run("rules add Quiet --on silent --for 2s --notify desk");
    let server = depot.serve();
    server.store(&[fix("van", now_ms(), 41.0, 29.0)]);
    wait_until("the silence is told", || !hook.all("events").is_empty());
    server.settle_events();
    server.stop();

    let server = depot.serve();
    let sent = &hook.all("events")[0];
    assert_eq!(
        [&sent["summary"], &sent["lat"], &sent["end"]],
        [&json!("Silent for 2s"), &json!(41.0), &Value::Null]
    );
    server.store(&[fix("van", now_ms(), 41.0, 29.0)]);
    wait_until("it has ended", || events(&depot, "")[0]["end"].is_string());
    assert_eq!(events(&depot, "--device van")[0]["id"], sent["id"]);
    assert_eq!(
        hook.all("events")
            .iter()
            .filter(|event| event["id"] == sent["id"])
            .count(),
        1
    );
}

#[test]
fn erasing_the_time_before_an_sos_takes_only_its_last_known_place() {
    let hook = Webhook::start();
    hook.set_mood(Mood::Failing);
    let depot = watched_depot(&hook);
    let server = depot.serve();
    let sos = json!({"device": "bus", "time": "2026-03-01T10:00:00Z", "alarm": "sos"});
    tell(&server, &[on_the_road("bus", 0, 9000.0), sos]);
    depot.run("erase --device bus --from 2026-03-01T07:00:00Z --to 2026-03-01T09:00:00Z --yes");
    hook.set_mood(Mood::Fine);
    wait_until("it is told", || !hook.all("events").is_empty());
    let banner = server.get("/api/v1/events/unacknowledged").json();
    for event in [&hook.all("events")[0], &banner["events"][0]] {
        assert_eq!(
            (&event["kind"], &event["lat"]),
            (&json!("sos"), &Value::Null)
        );
    }
}

#[test]
fn an_sos_waits_for_no_paused_lane() {
    let hook = Webhook::start();
    let depot = watched_depot(&hook);
    let server = depot.serve();
    for (told, (lane, time)) in [("live", now_ms()), ("backfill", MARCH_MS)]
        .into_iter()
        .enumerate()
    {
        depot.run(&format!("lanes pause {lane}"));
        let request = format!("GET /?id=bus&alarm=sos&timestamp={time}");
        assert_eq!(server.http("ingest", &request, &[], "").status, 200);
        wait_until("it is told", || hook.all("events").len() > told);
        depot.run(&format!("lanes resume {lane}"));
    }
    server.settle_events();
    assert_eq!(hook.all("events").len(), 2);
}

#[test]
fn a_new_channel_for_a_rule_loses_no_event_that_is_on_its_way() {
    let hook = Webhook::start();
    let depot = Depot::new(&(hook.as_channel("desk") + "notify.log.command = ['true']"));
    depot.run("rules add Fast --on speeding --over 80 --notify desk");
    let server = depot.serve();
    depot.run("lanes pause backfill");
    let request = format!("GET /?id=bus&lat=41&lon=29&speed=90&timestamp={MARCH_MS}");
    assert_eq!(server.http("ingest", &request, &[], "").status, 200);
    depot.run("rules add Fast --on speeding --over 80 --notify desk --notify log --replace");
    depot.run("lanes resume backfill");
    server.settle_events();
    assert_eq!(hook.all("events").len(), 1);
}

#[test]
fn an_edit_in_the_middle_of_a_spell_does_not_double_it() {
    let hook = Webhook::start();
    let depot = Depot::new(&hook.as_channel("desk"));
    let server = depot.serve();
    let warm = |seconds| with(on_the_road("bus", seconds, 0.0), json!({"cabin": 30}));
    for (least, seconds) in [(30, [0, 60]), (100, [90, 120])] {
        depot.run(&format!("rules add Warm --on sensor --sensor cabin --over 25 --for {least}s --notify desk --replace"));
        tell(&server, &seconds.map(warm));
    }
    assert_eq!(
        (hook.all("events").len(), hook.all("retracted").len()),
        (1, 0)
    );
}

#[test]
fn a_fix_from_the_future_neither_invents_nor_hides_an_entry() {
    let hook = Webhook::start();
    let depot = watched_depot(&hook);
    let server = depot.serve();
    let start = (now_ms() - MARCH_MS) / 1000 - 50;
    let report = |seconds, east_m| {
        tell(&server, &[on_the_road("bus", start + seconds, east_m)]);
        let told = hook.all("events");
        Vec::from_iter(
            told.iter()
                .map(|event| event["kind"].as_str().unwrap().to_owned()),
        )
    };
    report(0, 0.0);
    report(7200, 0.0);
    assert_eq!(report(20, 1000.0), ["zone_entered", "zone_left"]);
    assert_eq!(
        report(40, 0.0),
        ["zone_entered", "zone_left", "zone_entered"]
    );
}

#[test]
fn a_silence_after_a_heartbeat_is_not_told_again_after_a_crash() {
    let hook = Webhook::start();
    let depot = Depot::new(&hook.as_channel("desk"));
    let server = depot.serve();
    server.store(&[fix("van", now_ms(), 41.0, 29.0)]);
    depot.run("rules add Quiet --on silent --for 3s --notify desk");
    let count = |device: &str| {
        let told = hook.all("events");
        let own = told.iter().filter(|event| event["device"] == device);
        own.map(|event| event["id"].to_string())
            .collect::<std::collections::HashSet<_>>()
            .len()
    };
    assert_eq!(server.http("ingest", "GET /?id=van", &[], "").status, 200);
    wait_until("the silence is told", || count("van") > 0);
    server.settle_events();
    let before = count("van");
    drop(server);

    let server = depot.serve();
    server.store(&[fix("other", now_ms(), 41.0, 29.0)]);
    wait_until("the timer has run", || count("other") > 0);
    assert_eq!(count("van"), before);
}

#[test]
fn an_alert_names_its_place_by_no_other_groups_zone() {
    let hook = Webhook::start();
    let depot = Depot::new(&hook.as_channel("desk"));
    depot.run("devices add bus --group north");
    depot.run("zones add Yard --circle 0,10,500 --group north");
    depot.run("zones add Customer --circle 0,10,50 --group south");
    depot.run("rules add sos --on sos --notify desk");
    let server = depot.serve();
    let alarm = json!({"attributes": {"alarm": "sos"}});
    tell(&server, &[with(on_the_road("bus", 0, 0.0), alarm)]);
    assert_eq!(events(&depot, "")[0]["place"], "Customer");
    assert_eq!(hook.all("events")[0]["place"], "Yard");
}

#[test]
fn todays_alarms_are_found_among_many_devices() {
    let depot = Depot::new("");
    let time_ms = now_ms() - 1000;
    let mut fixes = Vec::from_iter((0..100).map(|n| fix(&format!("v{n}"), time_ms, 41.0, 29.0)));
    fixes[7]["attributes"] = json!({"alarm": "sos"});
    fixes[99]["attributes"] = json!({"event": 246, "io246": 1});
    depot.write("now.jsonl", lines(&fixes));
    depot.run("import now.jsonl");
    let found = depot.json("events --from 1h");
    let kinds = list(&found["events"]).iter();
    let mut kinds = Vec::from_iter(kinds.map(|one| format!("{} {}", one["device"], one["kind"])));
    kinds.sort();
    assert_eq!(kinds, [r#""v7" "sos""#, r#""v99" "towed""#]);
}
