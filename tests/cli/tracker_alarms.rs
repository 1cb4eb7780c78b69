//! Alarms that trackers send, as events.

use crate::events::{events, outlines};
use crate::support::{Depot, frames, teltonika};
use crate::*;

#[test]
fn an_alarm_without_a_position_is_an_event_in_every_protocol() {
    let depot = Depot::new("wialon.check_checksums = false");
    let server = depot.serve();
    let phone = |request: &str, body: &str| {
        assert_eq!(server.http("ingest", request, &[], body).status, 200)
    };
    phone("GET /?id=form&timestamp=1772352000&lat=41&lon=29", "");
    phone("GET /?id=form&timestamp=1772352060&alarm=sos&batt=41", "");
    phone(
        "POST /",
        r#"{"device_id": "app", "location": {"timestamp": 1772352061, "extras": {"alarm": "sos"}}}"#,
    );
    server.store(&[
        json!({"device": "program", "time": 1_772_352_062, "attributes": {"alarm": "sos"}}),
    ]);
    let mut wialon = server.connect("wialon");
    wialon.exchange(b"#L#wialon;NA\r\n", 7).unwrap();
    wialon
        .exchange(
            b"#D#010326;080103;NA;NA;NA;NA;NA;NA;NA;NA;NA;NA;NA;;NA;SOS:1:1\r\n",
            7,
        )
        .unwrap();
    let mut gt06 = server.connect("gt06");
    gt06.exchange(&frames::gt06(0x01, "0356307042441013"), 10)
        .unwrap();
    gt06.exchange(&frames::gt06(0x19, "01cc00287d001f712006040102"), 10)
        .unwrap();
    server.settle_events();

    let found = events(&depot, "--kind sos");
    let devices: Vec<_> = found.iter().map(|event| &event["device"]).collect();
    assert_eq!(devices, ["form", "app", "program", "wialon", IMEI]);
    assert_eq!(
        (&found[0]["lat"], seconds_of(&found[0]["position_time"])),
        (&json!(41.0), Some(0))
    );
    assert!(
        found[1..]
            .iter()
            .all(|event| event["lat"].is_null() && event["rule"].is_null())
    );
    let stored = depot.export("--device form").pop().unwrap();
    assert_eq!(
        (&stored["valid"], &stored["attributes"]["alarm"]),
        (&json!(false), &json!("sos"))
    );
    assert_eq!(server.position("form")["lat"], 41.0);
    assert_eq!(
        server.get("/api/v1/events/unacknowledged").json()["count"],
        5
    );
}

#[test]
fn an_alarm_counts_whatever_is_wrong_with_its_fix() {
    let depot = Depot::new("wialon.check_checksums = false");
    let server = depot.serve();
    let phone = |request: &str, body: &str| {
        assert_eq!(server.http("ingest", request, &[], body).status, 200)
    };
    phone("GET /?id=a&alarm=sos&lat=999&lon=29", "");
    phone("GET /?id=b&alarm=sos&lat=41&lon=29&timestamp=x", "");
    phone(
        "GET /?id=c&alarm=sos&lat=41&lon=29&timestamp=3500000000",
        "",
    );
    phone("GET /?id=calm&alarm=none", "");
    phone(
        "POST /",
        r#"{"_type": "location", "tid": "d", "alarm": "sos"}"#,
    );
    let mut wialon = server.connect("wialon");
    wialon.exchange(b"#L#e;NA\r\n", 7).unwrap();
    let record = b"#D#000000;080103;NA;NA;NA;NA;NA;NA;NA;NA;NA;NA;NA;;NA;SOS:1:1\r\n";
    wialon.exchange(record, 7).unwrap();
    server.settle_events();
    depot.write(
        "old.csv",
        "device,time,lat,lon,alarm\nf,2026-03-01T08:00:00Z,,,sos\n",
    );
    depot.run("import old.csv");

    let found = events(&depot, "--kind sos");
    let mut devices: Vec<_> = found
        .iter()
        .map(|event| event["device"].as_str().unwrap())
        .collect();
    devices.sort();
    assert_eq!(devices, ["a", "b", "c", "d", "e", "f"]);
    assert_eq!(
        server.get("/api/v1/events/unacknowledged").json()["count"],
        5
    );
    assert!(
        depot
            .export("")
            .iter()
            .all(|fix| fix["valid"] == false && fix["device"] != "calm")
    );
}

#[test]
fn a_gt06_alarm_of_any_layout_is_an_event() {
    let depot = Depot::new("");
    let server = depot.serve();
    let mut gt06 = server.connect("gt06");
    gt06.exchange(&frames::gt06(0x01, "0356307042441013"), 10)
        .unwrap();
    let tails = [
        "01cc00287d001f712006040002",
        "0901cc00287d001f71000604000202",
        &"00".repeat(22),
    ];
    for (second, tail) in tails.iter().enumerate() {
        let content = format!("1a030108000{second}c9027ac8180c4658600014ff{tail}");
        gt06.exchange(&frames::gt06(0x16, &content), 10).unwrap();
    }
    server.settle_events();
    let expected = [("sos", 0, None), ("power_cut", 1, None), ("alarm", 2, None)];
    assert_eq!(outlines(&events(&depot, "")), expected);
}

#[test]
fn a_teltonika_value_is_an_alarm_only_in_the_record_that_it_caused() {
    let depot = Depot::new("");
    depot.run("devices add 640 --model FMB640");
    let server = depot.serve();
    // The record's event id, and its one IO value.
    let records = [
        (236, 236, 1),
        (0, 236, 1),
        (247, 247, 1),
        (247, 247, 3),
        (247, 247, 6),
        (252, 252, 0),
        (252, 252, 1),
        (246, 246, 1),
        (253, 253, 2),
    ];
    for device in [IMEI, "640"] {
        let mut tracker = server.tracker(device);
        for (second, (event, id, value)) in (0..).zip(records) {
            let time = (MARCH_MS + 1000 * second).to_be_bytes();
            let data = [
                &[8, 1][..],
                &time,
                &[0; 16],
                &[event, 1, 1, id, value, 0, 0, 0, 1],
            ]
            .concat();
            assert_eq!(
                tracker.exchange(&teltonika::frame(&data), 4).unwrap(),
                [0, 0, 0, 1]
            );
        }
    }
    server.settle();
    let summaries = |device| {
        Vec::from_iter(
            events(&depot, &format!("--device {device}"))
                .iter()
                .map(|event| event["summary"].clone()),
        )
    };
    assert_eq!(
        summaries(IMEI),
        [
            "SOS",
            "Crash",
            "Crash",
            "Power cut",
            "Towed",
            "Alarm: harsh_braking"
        ]
    );
    assert_eq!(summaries("640"), ["Crash", "Towed", "Alarm: harsh_braking"]);
}
