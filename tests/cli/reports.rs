//! Routes, trips and the fleet report, through the cache.

use std::io::{BufRead, BufReader, Write};

use crate::support::{Depot, wait_until};
use crate::*;

#[test]
fn trips_and_distance_are_the_same_in_every_order_and_repetition() {
    let depot = Depot::new("");
    let server = depot.serve();
    let mut random = fastrand::Rng::with_seed(4);
    let mut time_ms = MARCH_MS + 13 * HOUR_MS;
    let mut lon = 179.5;
    let mut track = Vec::new();
    for stretch in 0..30 {
        for _ in 0..random.usize(5..30) {
            time_ms += random.choice([0, 20_000, 60_000, 60_000]).unwrap()
                + if random.u8(..150) == 0 {
                    2 * HOUR_MS
                } else {
                    0
                };
            lon = (lon + if stretch % 2 == 0 { 0.005 } else { 0.0 } + 180.0) % 360.0 - 180.0;
            track.push((
                time_ms,
                41.0 + random.f64() / 1e4 + f64::from(random.u8(..80) == 0),
                lon,
            ));
        }
    }
    let mut answers = Vec::new();
    for device in (0..12).map(|number| number.to_string()) {
        let mut sent: Vec<_> = track
            .iter()
            .chain(random.choose_multiple(&track, 150))
            .map(|(time, lat, lon)| fix(&device, *time, *lat, *lon))
            .collect();
        random.shuffle(&mut sent);
        for part in sent.chunks(random.usize(100..400)) {
            server.store(part);
            depot.run(if random.bool() {
                "compact"
            } else {
                "report --month 2026-03"
            });
        }
        let mut answer = server
            .get(&format!("/api/v1/devices/{device}/trips?from=2026-03-01"))
            .json();
        answer["device"].take();
        answers.push(answer);
    }
    assert!(
        list(&answers[0]["trips"]).len() > 5 && answers.iter().all(|answer| *answer == answers[0])
    );
    let distances = |days: &str| {
        list(&depot.json(&format!("report {days}"))["devices"])
            .iter()
            .map(|row| row["distance_m"].as_i64().unwrap())
            .collect::<Vec<_>>()
    };
    let first = distances("--date 2026-03-01")[0];
    let second = distances("--date 2026-03-02")[0];
    let month = distances("--month 2026-03");
    assert!(first > 0 && second > 0 && month == [first + second; 12]);
    // A trip that crosses midnight is rounded to the metre on each side.
    assert!((month[0] - answers[0]["distance_m"].as_i64().unwrap()).abs() <= 1);
}

#[test]
fn days_begin_in_the_depots_zone_even_as_its_clocks_change() {
    let depot = Depot::new("time_zone = 'Europe/Berlin'");
    depot.write(
        "fixes.jsonl",
        lines(&drive("van", MARCH_MS + 26 * DAY_MS, 4 * 1440)),
    );
    depot.run("import fixes.jsonl");
    let fixes = |day: u32| {
        depot.json(&format!("report --date 2026-03-{day}"))["devices"][0]["fixes"].take()
    };
    assert_eq!([28, 29, 30].map(fixes), [24 * 60, 23 * 60, 24 * 60]);
    depot.configure("time_zone = 'UTC'");
    assert_eq!(fixes(29), 24 * 60);
}

#[test]
fn a_late_fix_is_never_hidden_and_spares_other_days() {
    let depot = Depot::new("cache.ttl = '1h'");
    let server = depot.serve();
    server.store(
        &[
            drive("van", MARCH_MS, 5),
            drive("van", MARCH_MS + DAY_MS, 5),
        ]
        .concat(),
    );
    let day = |date: &str| {
        let answer = server.get(&format!("/api/v1/devices/van/route?from={date}&to={date}"));
        format!(
            "{} {}",
            answer.header("x-cache").unwrap(),
            list(&answer.json()["fixes"]).len()
        )
    };
    assert_eq!(
        ["2026-03-01", "2026-03-01", "2026-03-02"].map(day),
        ["miss 5", "hit 5", "miss 5"]
    );
    server.store(
        &[
            drive("van", MARCH_MS + HOUR_MS, 1),
            drive("bus", MARCH_MS + DAY_MS, 1),
        ]
        .concat(),
    );
    assert_eq!(["2026-03-01", "2026-03-02"].map(day), ["miss 6", "hit 5"]);
}

#[test]
fn an_open_breaker_gives_stale_then_simplified_then_503_and_spares_the_map() {
    let depot =
        Depot::new("breaker.latency = '1ms'\nbreaker.min_samples = 1\nbreaker.open_for = '1h'");
    let server = depot.serve();
    server.store(&drive("van", MARCH_MS, 30_000));
    depot.run("report --date 2026-03-02");
    let route = "/api/v1/devices/van/route?from=2026-03-01";
    assert_eq!(server.get(route).header("x-cache"), Some("miss"));
    assert_eq!(server.status()["cache"]["breaker"], "open");
    server.store(&drive("van", MARCH_MS + 1, 1));
    let stale = server.get(route);
    assert_eq!(
        [stale.header("x-cache"), stale.header("x-complete")],
        [Some("stale"), Some("false")]
    );
    assert_eq!(stale.json()["complete"], false);
    let report = server.get("/api/v1/reports/fleet?date=2026-03-02").json();
    assert_eq!(
        [
            &report["simplified"],
            &report["devices"][0]["fixes"],
            &report["devices"][0]["complete"]
        ],
        [&json!(true), &json!(1440), &json!(false)]
    );
    let busy = server.get("/api/v1/devices/van/trips");
    assert!(busy.status == 503 && busy.header("retry-after").is_some());
    assert_eq!(server.position("van")["lat"], 41);
    support::wait_until("the alarm is raised", || server.has_alarm("breaker_open"));
}

#[test]
fn a_bad_question_names_its_parameter() {
    let depot = Depot::new("");
    let server = depot.serve();
    server.store(&drive("van", MARCH_MS, 1));
    for (target, status, parameter) in [
        ("devices/nobody/route", 404, "id"),
        ("devices/nobody/position", 404, "id"),
        ("devices/van/trips?from=2026-03-02&to=2026-03-01", 400, "to"),
        ("devices/van/route?from=soon", 400, "from"),
        ("devices/van/route?format=kml", 400, "format"),
        ("devices/van/route?simplify=-1", 400, "simplify"),
        (
            "devices/van/route?simplify=5&keep_every=often",
            400,
            "keep_every",
        ),
        ("reports/fleet?sort=-colour", 400, "sort"),
        ("revision?from=soon", 400, "from"),
        ("reports/fleet?date=2026-02-30", 400, "date"),
        ("reports/fleet?month=9999-13", 400, "month"),
        ("reports/fleet?from=0001-01-01&to=9999-01-01", 400, "from"),
        ("positions?bbox=1,2,3", 400, "bbox"),
    ] {
        let answer = server.get(&format!("/api/v1/{target}"));
        assert!(
            answer.status == status
                && answer.json()["error"]["message"]
                    .as_str()
                    .unwrap()
                    .starts_with(parameter),
            "{target}: {}",
            answer.text()
        );
    }
}

#[test]
fn a_report_has_no_formula_and_a_simplified_route_no_needless_fix() {
    let depot = Depot::new("");
    depot.run("devices add van --name =SUM(A1) --group @north");
    depot.run("devices add bus");
    let server = depot.serve();
    server.store(&drive("van", MARCH_MS, 3));
    let csv = server.get("/api/v1/reports/fleet?date=2026-03-01&group=@north&format=csv");
    assert_eq!(
        csv.text().lines().skip(1).collect::<Vec<_>>(),
        ["van,'=SUM(A1),'@north,3,1678,1,120,true,'=SUM(A1),0,0,0,0"]
    );
    assert_eq!(
        list(
            &server
                .get("/api/v1/devices/van/route?from=2026-03-01&simplify=5")
                .json()["fixes"]
        )
        .len(),
        2
    );
}

#[test]
fn a_report_is_sorted_alike_in_each_form() {
    let depot = Depot::new("");
    let server = depot.serve();
    let drives = [("Van10", 9), ("van2", 3), ("t1", 4), ("t2", 4), ("Łódź", 2)];
    for (number, (device, count)) in (0..).zip(drives) {
        server.store(&drive(device, MARCH_MS + number * HOUR_MS, count));
    }
    depot.run("vehicles add Bus");
    depot.run("vehicles assign Bus --tracker t1 --from 2026-01-01");
    depot.run("vehicles assign Bus --tracker t2 --from 2026-03-01T10:30:00Z");
    for (sort, expected) in [
        ("-distance", ["Van10", "Bus", "van2", "Łódź"]),
        ("fixes", ["Łódź", "van2", "Bus", "Van10"]),
        ("name", ["Bus", "Łódź", "van2", "Van10"]),
    ] {
        for form in ["--format csv", "--format table", "--by day --format csv"] {
            let text = depot.run(&format!("report --date 2026-03-01 --sort {sort} {form}"));
            let places = expected.map(|name| text.find(name).unwrap());
            assert!(places.is_sorted(), "{sort} {form}:\n{text}");
        }
    }
}

#[test]
fn trips_name_the_fixes_that_they_leave_out() {
    let depot = Depot::new("");
    let server = depot.serve();
    let mut fixes = drive("van", MARCH_MS, 30);
    fixes[5]["lat"] = json!(42.0);
    for coarse in &mut fixes[20..23] {
        coarse["accuracy_m"] = json!(900);
    }
    server.store(&fixes);
    assert_eq!(
        server
            .get("/api/v1/devices/van/trips?from=2026-03-01")
            .json()["left_out"],
        json!([
            {"start": "2026-03-01T08:05:00Z", "end": "2026-03-01T08:05:00Z"},
            {"start": "2026-03-01T08:20:00Z", "end": "2026-03-01T08:22:00Z"},
        ])
    );
}

#[test]
fn the_stream_says_when_its_area_has_been_sent_whole() {
    let depot = Depot::new("");
    let server = depot.serve();
    let fleet: Vec<_> = (0..1200)
        .map(|number| fix(&number.to_string(), now_ms(), 10.0, 10.0))
        .collect();
    server.store(&fleet);
    let events = stream_events(&server, "").take(3);
    let outline = events.map(|event| (list(&event["positions"]).len(), event["loading"] == true));
    assert_eq!(
        outline.collect::<Vec<_>>(),
        [(500, true), (500, true), (200, false)]
    );
}

/// Without the ticks.
fn stream_events(server: &Server, query: &str) -> impl Iterator<Item = Value> + use<> {
    let mut stream = server.connect("web").0;
    write!(stream, "GET /api/v1/stream{query} HTTP/1.0\r\n\r\n").unwrap();
    let data = BufReader::new(stream).lines().filter_map(|line| {
        serde_json::from_str::<Value>(line.unwrap().strip_prefix("data: ")?).ok()
    });
    data.filter(|event| event["now"].is_null())
}

#[test]
fn positions_and_the_stream_keep_to_their_area() {
    let depot = Depot::new("");
    let server = depot.serve();
    let far: Vec<_> = (0..700)
        .map(|number| fix(&format!("far {number}"), now_ms(), 10.0, 10.0))
        .collect();
    server.store(&[far, vec![fix("ferry", now_ms() - 9000, -17.0, 179.9)]].concat());
    assert_eq!(
        ["", "?bbox=179,-18,-179,-16"].map(|query| list(
            &server.get(&format!("/api/v1/positions{query}")).json()["positions"]
        )
        .len()),
        [701, 1]
    );
    let mut events = stream_events(&server, "?bbox=179,-18,-179,-16").map(|event| {
        (
            list(&event["positions"])
                .iter()
                .map(|position| position["lon"].clone())
                .collect(),
            event["removed"].clone(),
        )
    });
    assert_eq!(events.next(), Some((vec![json!(179.9)], json!([]))));
    for (age_ms, lon) in [(8000, -179.9), (7000, -170.5)] {
        server.store(&[
            fix("ferry", now_ms() - age_ms, -17.0, lon),
            fix("far 1", now_ms(), 10.0, lon),
        ]);
        assert_eq!(events.next(), Some((vec![json!(lon)], json!([]))));
    }
    depot.run("devices remove ferry --yes");
    assert_eq!(events.next(), Some((vec![], json!(["ferry"]))));
}

#[test]
fn trips_come_as_csv_and_positions_by_group() {
    let depot = Depot::new("");
    let server = depot.serve();
    server.store(&[drive("van", MARCH_MS, 10), drive("bus", MARCH_MS, 1)].concat());
    let trips = "/api/v1/devices/van/trips?from=2026-03-01";
    let distance_m = server.get(trips).json()["distance_m"].take();
    let csv = server.get(&format!("{trips}&format=csv"));
    let row = format!("2026-03-01T08:00:00Z,2026-03-01T08:09:00Z,{distance_m},");
    assert_eq!(
        csv.text(),
        format!("start,end,distance_m,max_speed_kmh\n{row}\n")
    );
    assert_eq!(csv.header("content-type"), Some("text/csv; charset=utf-8"));
    assert_eq!(
        depot.run("trips van --from 2026-03-01 --format csv"),
        csv.text()
    );
    assert_eq!(server.get(&format!("{trips}&format=gpx")).status, 400);

    depot.run("devices set van --group Deliveries");
    depot.run("devices set bus --group School");
    let count = |query: &str| {
        list(&server.get(&format!("/api/v1/positions?{query}")).json()["positions"]).len()
    };
    assert_eq!(
        [
            "group=School",
            "group=",
            "group=None",
            "group=School&bbox=0,0,1,1"
        ]
        .map(count),
        [1, 2, 0, 0]
    );
    assert_eq!(
        depot.json("positions --group Deliveries")["positions"][0]["device"],
        "van"
    );
    for command in ["positions", "report"] {
        let warning = depot.fails(&format!("{command} --group delivery"), 0);
        assert!(
            warning.contains("the nearest is \"Deliveries\""),
            "{warning}"
        );
        assert_eq!(depot.fails(&format!("{command} --group School"), 0), "");
    }
}

#[test]
fn past_days_are_totalled_before_anyone_asks_and_again_after_a_late_fix() {
    let depot = Depot::new("");
    depot.write(
        "fixes.jsonl",
        lines(&drive("van", MARCH_MS + 4 * HOUR_MS, 60)),
    );
    depot.run("import fixes.jsonl");
    let server = depot.serve();
    // A day has two views: its totals and its footprint.
    let derived = || server.metric("trackyard_derivations_total") / 2.0;
    let fixes = || {
        server
            .get("/api/v1/reports/fleet?from=2026-03-01&to=2026-03-31")
            .json()["devices"][0]["fixes"]
            .take()
    };
    wait_until("the day is totalled", || derived() == 1.0);
    assert_eq!((fixes(), derived()), (60.into(), 1.0));

    depot.write(
        "late.jsonl",
        lines(&drive("van", MARCH_MS + 3 * HOUR_MS, 5)),
    );
    depot.run("import late.jsonl");
    wait_until("the day is totalled again", || derived() == 2.0);
    assert_eq!((fixes(), derived()), (65.into(), 2.0));
}

#[test]
fn fixes_that_differ_only_in_what_trips_ignore_each_count_once() {
    let depot = Depot::new("");
    let import = |fixes: &[Value], fuel: i64| {
        let with_fuel = |fix: &Value| with(fix.clone(), json!({"attributes": {"fuel": fuel}}));
        depot.write(
            "day.jsonl",
            lines(&Vec::from_iter(fixes.iter().map(with_fuel))),
        );
        depot.run("import day.jsonl");
    };
    let counted = || depot.json("report --month 2026-03")["devices"][0]["fixes"].take();
    let day = drive("bus", MARCH_MS, 30);
    import(&day[..20], 1);
    import(&day[..20], 2);
    assert_eq!(counted(), 40);
    depot.run("compact");
    import(&day[25..], 1);
    assert_eq!(counted(), 45);
    import(&day[10..], 2);
    assert_eq!(counted(), 55);
}
