//! What a reader who is held to groups sees, and for which times.

use crate::support::Depot;
use crate::support::people::Caller;
use crate::*;

const DAY: &str = "from=2026-03-01&to=2026-03-01";

/// Stands for five minutes, drives 8 km east from `east_m`, and stands again.
fn shift(device: &str, start_seconds: i64, east_m: f64) -> Vec<Value> {
    let at = |minute: i64| east_m + 800.0 * (minute - 5).clamp(0, 10) as f64;
    let fix_at = |minute| on_the_road(device, start_seconds + 60 * minute, at(minute));
    (0..=20).map(fix_at).collect()
}

fn sos(fix: Value) -> Value {
    with(fix, json!({"attributes": {"alarm": "sos"}}))
}

/// Both vans drive the same road, from both groups' zones. All that is the south's has "south" in its name.
pub(crate) fn two_groups() -> (Depot, Server) {
    let depot = Depot::new("");
    for (group, name, radius) in [("north", "North", 500), ("south", "South", 400)] {
        depot.run(&format!("devices add {group}-1"));
        depot.run(&format!("vehicles add {name}-van --group {group}"));
        depot.run(&format!(
            "vehicles assign {name}-van --tracker {group}-1 --from beginning"
        ));
        depot.run(&format!(
            "zones add {name}-yard --circle 0,10,{radius} --group {group}"
        ));
        depot.run(&format!(
            "rules add {group}-crossings --on zone_left --group {group}"
        ));
    }
    depot.run("rules add a-south-sos --on sos --zone South-yard");
    depot.run("drivers set 7 --name Southgate");
    depot.run("sensors set fridge --from io72");
    let server = depot.serve();
    for device in ["north-1", "south-1"] {
        let mut fixes = shift(device, 0, 0.0);
        fixes[1] = sos(fixes[1].clone());
        server.store(&fixes);
        server.offer(&[fix(device, MARCH_MS, 95.0, 0.0)]);
    }
    server.settle();
    server.settle_events();
    server.stop();
    depot.configure("web.require_token = true");
    let server = depot.serve();
    (depot, server)
}

fn column(rows: &Value, key: &str) -> Vec<Value> {
    list(rows).iter().map(|row| row[key].clone()).collect()
}

#[test]
fn what_one_may_not_see_looks_like_what_does_not_exist() {
    let (depot, server) = two_groups();
    depot.run("devices add south-2 --name Spare --group south");
    depot.run("devices add north-2 --name Spare --group north");
    let north = depot.token("--group north");
    let paths = [
        "devices/NAME",
        "devices/NAME/position",
        "devices/NAME/diagnosis",
        "devices/NAME/route?from=2026-03-01",
        "devices/NAME/trips?from=2026-03-01",
        "reports/fleet?vehicle=NAME",
        "logbook?vehicle=NAME",
        "revision?vehicle=NAME",
        "events?device=NAME",
        "events?zone=NAME",
        "events?rule=NAME",
        "visits?zone=North-yard&device=NAME",
        "visits?zone=NAME",
        "positions?zone=NAME",
    ];
    for path in paths {
        let ask = |name: &str| {
            let answer = north.get(&server, &path.replace("NAME", name));
            (answer.status, answer.text().replace(name, "NAME"))
        };
        let absent = ask("nothing-1");
        assert_eq!(absent.0, 404, "{path}");
        for hidden in [
            "south-1",
            "South-van",
            "South-yard",
            "south-crossings",
            "a-south-sos",
        ] {
            assert_eq!(ask(hidden), absent, "{path} with {hidden}");
        }
    }
    assert_eq!(north.read(&server, "devices/Spare")["device"], "north-2");
    assert_eq!(north.read(&server, "status")["devices"]["total"], 2);
    assert_eq!(north.read(&server, "events/unacknowledged")["count"], 1);
    assert_eq!(
        north.read(&server, "place?lat=0&lon=10")["name"],
        "North-yard"
    );
    let letters = north.read(&server, "dead-letters/summary");
    assert_eq!(column(&letters["groups"], "count"), [1]);
    let events = north.read(&server, &format!("events?{DAY}"));
    assert_eq!(
        column(&events["events"], "summary"),
        ["SOS", "Left North-yard"]
    );
}

/// The tracker is in the depot's own van, except from 10:00 to 12:00, when a subcontractor has it.
fn lent_tracker() -> (Depot, Server, Caller) {
    let depot = Depot::new("");
    depot.run("devices add lent --group own");
    depot.run("vehicles add Hired --group sub");
    depot.run(
        "vehicles assign Hired --tracker lent --from 2026-03-01T10:00Z --to 2026-03-01T12:00Z",
    );
    let subcontractor = depot.token("--group sub");
    let server = depot.serve();
    (depot, server, subcontractor)
}

#[test]
fn a_subcontractor_sees_a_tracker_only_for_its_time_in_their_vehicle() {
    let (depot, server, subcontractor) = lent_tracker();
    for (hour, east_m) in [(0, 0.0), (3, 8000.0), (6, 16_000.0)] {
        let mut fixes = shift("lent", hour * 3600, east_m);
        fixes[7] = sos(fixes[7].clone());
        server.store(&fixes);
    }
    let owner = depot.token("--group own");
    let hours_of = |rows: &Value, key: &str| {
        let mut hours: Vec<_> = column(rows, key)
            .iter()
            .map(|time| seconds_of(time).unwrap() / 3600)
            .collect();
        hours.dedup();
        hours
    };
    for (reader, hours) in [
        (&owner, &[0, 6][..]),
        (&subcontractor, &[3]),
        (&Caller::nobody(), &[0, 3, 6]),
    ] {
        let read = |path: &str| reader.read(&server, &format!("{path}?{DAY}"));
        assert_eq!(
            hours_of(&read("devices/lent/route")["fixes"], "time"),
            hours
        );
        assert_eq!(
            hours_of(&read("devices/lent/trips")["trips"], "start"),
            hours
        );
        assert_eq!(hours_of(&read("events")["events"], "time"), hours);
        assert_eq!(list(&read("logbook")["trips"]).len(), hours.len());
        let fixes = column(&read("reports/fleet")["devices"], "fixes");
        let fixes: u64 = fixes.iter().map(|count| count.as_u64().unwrap()).sum();
        assert_eq!(fixes, 21 * hours.len() as u64);
    }
    assert_eq!(
        subcontractor.read(&server, "positions")["positions"],
        json!([])
    );
    assert_eq!(
        subcontractor.get(&server, "devices/lent/position").status,
        404
    );
    assert_eq!(owner.read(&server, "vehicles")["vehicles"], json!([]));
    assert_eq!(
        owner.read(&server, "devices/lent/position")["device"],
        "lent"
    );
}

#[test]
fn where_a_tracker_was_left_is_hidden_from_whoever_gets_it_next() {
    let (depot, server, subcontractor) = lent_tracker();
    server.store(&shift("lent", 5400, 0.0));
    let without_a_lock = json!({"valid": false, "lat": 0, "lon": 0});
    server.store(&[with(sos(on_the_road("lent", 9000, 0.0)), without_a_lock)]);
    depot.run("vehicles assign Hired --tracker lent --from 2026-03-01T10:00Z");
    let link = depot.share("Hired");

    let visits = format!("visits?near=0,10.072&radius=300&device=Hired&{DAY}");
    let what_is_known = |reader: &Caller| {
        let trips = reader.read(&server, &format!("devices/Hired/trips?{DAY}"));
        let events = reader.read(&server, &format!("events?{DAY}"));
        let first_event = reader.subscribe(&server).unwrap().next().unwrap();
        [
            !list(&trips["stops"]).is_empty(),
            events["events"][0]["lon"].is_number(),
            !list(&reader.read(&server, &visits)["visits"]).is_empty(),
            !list(&reader.read(&server, "positions")["positions"]).is_empty(),
            !list(&first_event["positions"]).is_empty(),
            reader.get(&server, "devices/Hired/position").status == 200,
            reader.read(&server, "devices/Hired")["last_fix"].is_string(),
            reader.read(&server, "devices/Hired/diagnosis")["last_fix"].is_string(),
        ]
    };
    assert_eq!(what_is_known(&Caller::nobody()), [true; 8]);
    assert_eq!(what_is_known(&subcontractor), [false; 8]);
    assert_eq!(link.read(&server, "shared")["position"], Value::Null);
}

#[test]
fn a_vehicle_that_changes_group_leaves_the_stream_and_the_cache_at_once() {
    let (depot, server) = two_groups();
    let north = depot.token("--group north");
    let mut stream = north.subscribe(&server).unwrap();
    assert_eq!(
        column(&stream.next().unwrap()["positions"], "device"),
        ["north-1"]
    );
    let report = format!("reports/fleet?{DAY}");
    let route = format!("devices/north-1/route?{DAY}");
    assert_eq!(
        column(&north.read(&server, &report)["devices"], "device"),
        ["north-1"]
    );
    north.read(&server, &route);

    depot.run("devices remove south-1 --yes");
    depot.run("vehicles set North-van --group south");
    let event = stream.next().unwrap();
    assert_eq!(
        (&event["positions"], &event["removed"]),
        (&json!([]), &json!(["north-1"]))
    );
    assert_eq!(north.read(&server, &report)["devices"], json!([]));
    assert_eq!(north.get(&server, &route).status, 404);

    depot.run("vehicles set North-van --group north");
    assert_eq!(
        column(&stream.next().unwrap()["positions"], "device"),
        ["north-1"]
    );
}

#[test]
fn a_link_follows_its_vehicle_and_nothing_that_takes_its_name() {
    let (depot, server) = two_groups();
    let link = depot.share("north-1 --for 1h");
    let shared = link.read(&server, "shared");
    let keys = |object: &Value| Vec::from_iter(object.as_object().unwrap().keys().cloned());
    assert_eq!(
        keys(&shared),
        ["name", "expires", "now", "units", "position"]
    );
    assert_eq!(
        keys(&shared["position"]),
        ["time", "lat", "lon", "heading", "speed_kmh"]
    );

    depot.run("vehicles set North-van --name Bus");
    depot.run("vehicles set South-van --name North-van");
    assert_eq!(link.read(&server, "shared")["name"], "Bus");
    depot.run("vehicles assign Bus --tracker spare --from 1h");
    server.offer(&[
        fix("spare", now_ms(), 5.0, 5.0),
        fix("north-1", now_ms(), 6.0, 6.0),
    ]);
    assert_eq!(link.read(&server, "shared")["position"]["lat"], 5.0);

    depot.run("vehicles unassign Bus --from beginning");
    depot.run("vehicles remove Bus");
    depot.run("vehicles set North-van --name Bus");
    assert_eq!(link.get(&server, "shared").status, 401);

    // It has no name, and its id would let anyone send as it.
    let link = depot.share("spare");
    assert!(!link.get(&server, "shared").text().contains("spare"));
    let id = depot.json("share list")["shares"][0]["id"].take();
    depot.run(&format!("share revoke {}", id.as_str().unwrap()));
    assert_eq!(link.get(&server, "shared").status, 401);
    assert!(depot.fails("share spare --for 31d", 1).contains("30 days"));
}

/// The subcontractor has the tracker from `from_ms` for two hours, and drives all that time. What is
/// hidden from them has its own driver, place and speed.
fn answers_around_a_handover(from_ms: i64, hidden_driver: &str, hidden_kmh: f64) -> Vec<Value> {
    let depot = Depot::new("");
    let to_ms = from_ms + 2 * HOUR_MS;
    depot.run("devices add lent --group own");
    depot.run("vehicles add Hired --group sub");
    depot.run(&format!(
        "vehicles assign Hired --tracker lent --from {from_ms} --to {to_ms}"
    ));
    depot.run("rules add fast --on speeding --over 50");
    // Where one of the two owners' drivers was last seen.
    depot.run("zones add Guess --circle 0,9.985,200 --group sub");
    depot.run("rules add guess --on sos --zone Guess --group sub");
    let subcontractor = depot.token("--group sub");
    let server = depot.serve();

    let start_seconds = (from_ms - MARCH_MS) / 1000;
    let at = |minute: i64, east_m: f64| on_the_road("lent", start_seconds + 60 * minute, east_m);
    let hidden = |fix| {
        with(
            fix,
            json!({"speed_kmh": hidden_kmh, "attributes": {"driver": hidden_driver, "ignition": true}}),
        )
    };
    let hidden_m = |minutes: i64| minutes as f64 * hidden_kmh * 1000.0 / 60.0;
    let mut fixes = vec![with(sos(at(0, 0.0)), json!({"valid": false}))];
    fixes.extend((-20..0).map(|minute| {
        with(
            hidden(at(minute, hidden_m(minute))),
            json!({"speed_kmh": 40}),
        )
    }));
    fixes.extend(
        (1..120).map(|minute| with(at(minute, 1000.0 * minute as f64), json!({"speed_kmh": 60}))),
    );
    fixes.extend((120..140).map(|minute| hidden(at(minute, 119_000.0 + hidden_m(minute - 119)))));
    server.store(&fixes);
    server.settle_events();

    let paths = [
        ("devices/lent/trips?", "trips"),
        ("logbook?", "trips"),
        ("reports/fleet?", "devices"),
        ("reports/fleet?by=day&", "days"),
        ("events?rule=guess&", "events"),
        ("events?kind=sos&", "events"),
        ("events?kind=speeding&", "events"),
    ];
    let read = |(path, key): (&str, &str)| {
        subcontractor.read(&server, &format!("{path}{DAY}"))[key].take()
    };
    let answers = Vec::from(paths.map(read));
    assert_eq!(list(&answers[1]).len(), 1, "{answers:?}");
    assert_eq!(list(&answers[6]).len(), 1, "{answers:?}");
    answers
}

#[test]
fn nothing_that_is_hidden_bears_on_an_answer_at_a_handover() {
    let midnight_ms = MARCH_MS - 8 * HOUR_MS;
    for from_ms in [MARCH_MS, midnight_ms] {
        assert_eq!(
            answers_around_a_handover(from_ms, "ada", 100.0),
            answers_around_a_handover(from_ms, "bo", 160.0)
        );
    }
}
