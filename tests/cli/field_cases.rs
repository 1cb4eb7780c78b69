//! Faults that users of other tracking servers have met.

use std::io::{BufRead, BufReader, Read};

use crate::support::teltonika::Record;
use crate::support::{Depot, wait_until};
use crate::*;

fn phone(server: &Server, query: &str) {
    assert_eq!(
        server
            .http("ingest", &format!("GET /?{query}"), &[], "")
            .status,
        200
    );
}

#[test]
fn a_fresh_fix_is_on_the_map_before_its_backlog_is_written() {
    let depot = Depot::new("");
    let server = depot.serve();
    depot.run("lanes pause backfill");
    let backlog = (0..1000).map(|step| fix("van", now_ms() - 3 * HOUR_MS + step * 1000, 1.0, 1.0));
    server.offer(
        &backlog
            .clone()
            .chain([fix("van", now_ms(), 2.0, 2.0)])
            .chain(backlog)
            .collect::<Vec<_>>(),
    );
    assert_eq!(server.position("van")["lat"], 2);
    wait_until("it is in the route", || server.route("van").len() == 1);
    drop(server);
    assert_eq!(depot.serve().position("van")["lat"], 2);
}

#[test]
fn a_fix_that_is_acked_while_the_store_cannot_write_is_on_a_lane() {
    let depot = Depot::new("");
    let server = depot.serve();
    std::fs::remove_dir(depot.data.join("unfinished")).unwrap();
    assert!(server.tracker(IMEI).send(&[Record::at(now_ms())]));
    depot.fails("compact", 1);
    server.stop();
    assert_eq!(depot.export("").len(), 1);
}

#[test]
fn mileage_does_not_depend_on_arrival_order() {
    let depot = Depot::new("");
    let server = depot.serve();
    for (device, order) in [("a", [0, 1, 2]), ("b", [0, 2, 1]), ("c", [2, 1, 0])] {
        for step in order {
            server.store(&[fix(
                device,
                MARCH_MS + step * 60_000,
                41.0 + step as f64 * 0.008_993_2,
                29.0,
            )]);
            server.get(&format!("/api/v1/devices/{device}/trips?from=2026-03-01"));
        }
        assert_eq!(
            server
                .get(&format!("/api/v1/devices/{device}/trips?from=2026-03-01"))
                .json()["distance_m"],
            2000
        );
    }
}

#[test]
fn no_state_is_copied_back_in_time() {
    let depot = Depot::new("");
    let server = depot.serve();
    phone(
        &server,
        "id=van&lat=1&lon=1&timestamp=2026-03-01T12:00:00Z&driverUniqueId=0042",
    );
    phone(&server, "id=van&lat=1&lon=1&timestamp=2026-03-01T08:00:00Z");
    server.settle();
    assert_eq!(
        server
            .route("van")
            .iter()
            .map(|fix| fix["attributes"].clone())
            .collect::<Vec<_>>(),
        [json!(null), json!({"driver": "0042"})]
    );
}

#[test]
fn a_day_that_is_sent_again_after_a_restart_is_there_once() {
    let depot = Depot::new("");
    for _ in 0..2 {
        let server = depot.serve();
        let mut tracker = server.tracker(IMEI);
        assert!(tracker.send(&[Record::at(MARCH_MS)]) && tracker.send(&[Record::at(MARCH_MS + 1)]));
        server.stop();
    }
    assert_eq!(
        (depot.export("").len(), &depot.json("compact")["fixes"]),
        (2, &json!(2))
    );
}

#[test]
fn a_future_date_does_not_freeze_the_marker() {
    let depot = Depot::new("");
    let now = now_ms();
    let server = depot.serve();
    server.store(&[fix("van", now + 2 * HOUR_MS, 1.0, 1.0)]);
    assert_eq!(server.position("van")["lat"], 1);
    server.store(&[fix("van", now_ms() - 1000, 2.0, 2.0)]);
    assert_eq!(server.position("van")["lat"], 2);
    server.store(&[
        fix("bus", now + 2 * HOUR_MS, 1.0, 1.0),
        fix("bus", now_ms() - 1000, 2.0, 2.0),
    ]);
    assert_eq!(server.position("bus")["lat"], 2);
}

#[test]
fn a_week_rollover_is_corrected_for_a_tracker_and_never_for_a_file() {
    let depot = Depot::new("");
    let now = now_ms() / 1000 * 1000;
    let server = depot.serve();
    let wrapped = now - 7168 * DAY_MS;
    let text = |ms| jiff::Timestamp::from_millisecond(ms).unwrap().to_string();
    assert!(server.tracker(IMEI).send(&[Record::at(wrapped)]));
    let position = server.position(IMEI);
    let attributes = &position["attributes"];
    assert_eq!(
        [
            &position["time"],
            &attributes["original_time"],
            &attributes["week_rollover"]
        ],
        [&json!(text(now)), &json!(text(wrapped)), &json!(true)]
    );
    depot.write("old.jsonl", lines(&drive("logger", wrapped, 1)));
    depot.run("import old.jsonl");
    assert_eq!(server.position("logger")["time"], text(wrapped));
}

#[test]
fn null_island_is_in_no_route() {
    let depot = Depot::new("");
    let server = depot.serve();
    server.store(&[
        fix("van", MARCH_MS, 0.0, 30.0),
        fix("van", MARCH_MS + 60_000, 0.0, 0.0),
        fix("van", MARCH_MS + 120_000, 0.0, 30.01),
        fix("van", MARCH_MS + 180_000, 0.0, 0.0),
    ]);
    assert_eq!(
        (
            server.route("van").len(),
            depot.export("").len(),
            &server.position("van")["lon"]
        ),
        (2, 4, &json!(30.01))
    );
    assert_eq!(
        depot.json("trips van --from 2026-03-01")["distance_m"],
        1112
    );
}

#[test]
fn no_payload_blocks_a_phones_queue() {
    let depot = Depot::new("");
    let server = depot.serve();
    let json = |body: &str| {
        server.http(
            "ingest",
            "POST /pub",
            &[
                "Content-Type: application/json",
                "X-Limit-U: ada",
                "X-Limit-D: phone",
            ],
            body,
        )
    };
    for body in [
        "",
        "{\"_type\":\"lwt\"}",
        "{\"_type\":\"location\"}",
        "{cut",
        "{\"_type\":\"location\",\"lat\":1,\"lon\":2,\"tst\":1772352000}",
    ] {
        assert_eq!(
            (json(body).status, json(body).text()),
            (200, "[]"),
            "{body}"
        );
    }
    [
        "id=van&notificationToken=x",
        "id=van&lat=NaN&lon=1",
        "id=van&lat=1&lon=2",
    ]
    .iter()
    .for_each(|query| phone(&server, query));
    server.settle();
    assert_eq!(
        depot
            .export("")
            .iter()
            .map(|fix| fix["device"].clone())
            .collect::<Vec<_>>(),
        ["owntracks/ada/phone", "van"]
    );
    assert_eq!(server.position("owntracks%2Fada%2Fphone")["lon"], 2);
}

#[test]
fn every_spelling_of_a_time_is_read() {
    let depot = Depot::new("");
    let server = depot.serve();
    for time in [
        "2026-01-27T18:55:47Z",
        "2026-01-15%2021:41:18.000",
        "1769540147.5",
        "2026-01-28T03:00:00+03:00",
    ] {
        phone(&server, &format!("id=van&lat=1&lon=1&timestamp={time}"));
    }
    server.settle();
    let times: Vec<_> = server
        .route("van")
        .iter()
        .map(|fix| fix["time"].clone())
        .collect();
    assert_eq!(
        times,
        [
            "2026-01-15T21:41:18Z",
            "2026-01-27T18:55:47Z",
            "2026-01-27T18:55:47.500Z",
            "2026-01-28T00:00:00Z"
        ]
    );
}

#[test]
fn the_speed_unit_is_a_setting_of_the_device() {
    let depot = Depot::new("");
    depot.run("devices add app --speed-unit mps");
    let server = depot.serve();
    for (device, kmh) in [("app", 50.0), ("client", 25.7)] {
        phone(&server, &format!("id={device}&lat=1&lon=1&speed=13.9"));
        assert_eq!(server.position(device)["speed_kmh"].as_f64(), Some(kmh));
    }
}

#[test]
fn a_query_a_form_and_json_give_the_same_fix() {
    let depot = Depot::new("");
    let server = depot.serve();
    let form = "id=van&timestamp=1772352000&lat=41.5&lon=29.5&speed=10&bearing=63&altitude=35.7&accuracy=3.8&batt=79";
    let coords = json!({"latitude": 41.5, "longitude": 29.5, "speed": 5.144, "heading": 63, "altitude": 35.7, "accuracy": 3.8});
    let body = json!({"device_id": "van", "location": {"timestamp": "2026-03-01T08:00:00Z", "coords": coords, "battery": {"level": 0.79}}});
    phone(&server, form);
    assert_eq!(
        server
            .http(
                "ingest",
                "POST /",
                &["Content-Type: application/x-www-form-urlencoded"],
                form
            )
            .status,
        200
    );
    assert_eq!(
        server
            .http(
                "ingest",
                "POST /",
                &["Content-Type: application/json"],
                body.to_string()
            )
            .status,
        200
    );
    server.settle();
    assert_eq!(
        (
            &server.status()["store"]["fixes"],
            server.route("van").len()
        ),
        (&json!(3), 1)
    );
}

#[test]
fn a_million_fixes_are_streamed_whole_while_ingest_goes_on() {
    let depot = Depot::new("");
    let server = depot.serve();
    let mut tracker = server.tracker(IMEI);
    for first in (0..1_000_000).step_by(2500) {
        let packets = (first..first + 2500)
            .map(|step| Record::at(MARCH_MS + step * 500))
            .collect::<Vec<_>>()
            .chunks(250)
            .map(support::teltonika::packet)
            .collect::<Vec<_>>();
        tracker.exchange(&packets.concat(), 40).unwrap();
    }
    server.settle();
    let mut reader = server.connect("web");
    let head = reader.exchange(
        format!("GET /api/v1/devices/{IMEI}/route?from=2026-03-01&format=csv HTTP/1.0\r\n\r\n")
            .as_bytes(),
        12,
    );
    assert_eq!(head.unwrap(), b"HTTP/1.0 200");
    server.store(&drive("van", now_ms(), 1));
    let rows = BufReader::new(reader.0.by_ref())
        .split(b'\n')
        .filter(|line| line.as_ref().unwrap().starts_with(IMEI.as_bytes()));
    assert_eq!(rows.count(), 1_000_000);
}

#[test]
fn one_point_exports_as_gpx_with_its_namespace() {
    let depot = Depot::new("");
    depot.write("one.jsonl", lines(&[fix("<a&b>", MARCH_MS, 41.5, 180.0)]));
    depot.run("import one.jsonl");
    let expected = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<gpx version=\"1.1\" creator=\"Trackyard\" xmlns=\"http://www.topografix.com/GPX/1/1\">\n\
        <trk><name>&lt;a&amp;b&gt;</name><trkseg>\n<trkpt lat=\"41.5\" lon=\"-180\"><time>2026-03-01T08:00:00Z</time></trkpt>\n</trkseg></trk>\n</gpx>\n";
    assert_eq!(depot.run("export --format gpx"), expected);
}

#[test]
fn an_empty_part_does_not_fail_an_import() {
    let depot = Depot::new("");
    let points =
        "<trkpt lat='1' lon='2'><time>2026-03-01T08:00:00Z</time></trkpt><trkpt lat='1' lon='3'/>";
    depot.write(
        "ride.gpx",
        format!("<gpx><wpt lat='1' lon='1'/><trk><trkseg/><trkseg>{points}</trkseg></trk></gpx>"),
    );
    let summary = depot.json("import ride.gpx --device bike");
    assert_eq!(
        [&summary["stored"], &summary["refused"], &summary["skipped"]],
        [&json!(1), &json!({"no_time": 1}), &json!({"waypoint": 1})]
    );
}
