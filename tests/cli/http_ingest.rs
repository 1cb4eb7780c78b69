//! `POST /api/v1/fixes`.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};

use crate::support::Depot;
use crate::*;

pub(crate) fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_fix_comes_back_exactly_from_head_and_segment() {
    let depot = Depot::new("");
    let server = depot.serve();
    let sent = json!({
        "device": "şoför 007", "time": "2026-03-01T08:00:00.250Z", "lat": 41.0082376, "lon": -28.9783589, "speed_kmh": 52.4,
        "heading": 270, "altitude_m": -0.5, "satellites": 9, "valid": true,
        "attributes": {"ignition": true, "odometer_m": 2656224, "io241": 23201, "Note": "a\"b", "big": 18446744073709551615u64, "cells": [{"a": 1.5}]},
    });
    let other = json!({"device": "şoför 007", "time": "2026-03-01T08:00:00.250Z", "lat": 41.5, "lon": 0, "valid": false});
    assert_eq!(
        server
            .post("application/json", json!([other, sent, sent]).to_string())
            .json()["accepted"],
        3
    );
    server.settle();
    assert_eq!(depot.export(""), [sent.clone(), other.clone()]);
    depot.run("compact");
    assert_eq!(depot.export(""), [sent, other]);
}

#[test]
fn every_kind_of_body_is_read() {
    let depot = Depot::new("");
    let server = depot.serve();
    let csv = |device| format!("device,time,lat,lon\n{device},2026-03-01 08:00:00,41,29\n");
    server.post(
        "application/json",
        serde_json::to_string_pretty(&fix("object", MARCH_MS, 41.0, 29.0)).unwrap(),
    );
    server.post("text/csv; charset=utf-8", csv("csv"));
    server.post(
        "application/x-www-form-urlencoded",
        fix("untyped", MARCH_MS / 1000, 41.0, 29.0).to_string(),
    );
    server.http(
        "ingest",
        "POST /api/v1/fixes",
        &["Content-Type: text/csv", "Content-Encoding: gzip"],
        gzip(csv("zipped").as_bytes()),
    );
    server.settle();
    let expected = ["csv", "object", "untyped", "zipped"]
        .map(|device| json!({"device": device, "time": "2026-03-01T08:00:00Z", "lat": 41, "lon": 29, "valid": true}));
    assert_eq!(depot.export(""), expected);
}

#[test]
fn an_unreadable_row_costs_only_itself() {
    let depot = Depot::new("");
    let server = depot.serve();
    let deep = format!(
        r#"{{"device":"van","time":{MARCH_MS},"lat":1,"lon":1,"attributes":{{"a":{}1{}}}}}"#,
        "[".repeat(9000),
        "]".repeat(9000)
    );
    let good = drive("van", MARCH_MS, 2);
    let body = format!(
        "{}\nnot json\n{}\n{deep}\n{}\n",
        good[0],
        fix("a\u{1b}[2J", MARCH_MS, 1.0, 1.0),
        good[1]
    );
    let reply = server.post("application/x-ndjson", body).json();
    assert_eq!(
        (&reply["accepted"], &reply["rejected"]),
        (&json!(2), &json!(3))
    );
    assert_eq!(
        list(&reply["errors"])
            .iter()
            .map(|error| error["line"].clone())
            .collect::<Vec<_>>(),
        [2, 3, 4]
    );
    assert!(
        reply["errors"][2]["message"]
            .as_str()
            .unwrap()
            .contains("nested deeper")
    );
    assert_eq!(depot.json("dlq show 1")["raw"], "not json");
    assert!(!depot.run("dlq show").contains('\u{1b}'));
}

#[test]
fn what_is_past_a_limit_is_refused_and_stores_nothing() {
    let depot = Depot::new("");
    let server = depot.serve();
    let good = lines(&drive("van", MARCH_MS, 1));
    let bomb = gzip(format!("{good}{}", " \n".repeat(9 << 20)).as_bytes());
    assert_eq!(
        server
            .http(
                "ingest",
                "POST /api/v1/fixes",
                &["Content-Encoding: gzip"],
                bomb
            )
            .status,
        413
    );
    assert_eq!(
        server
            .post(
                "application/x-ndjson",
                format!("{good}{}", "x".repeat(300 << 10))
            )
            .status,
        413
    );
    assert_eq!(
        server
            .post("application/json", "[".repeat(300 << 10))
            .status,
        413
    );
    assert_eq!(
        server
            .post(
                "application/x-ndjson",
                format!("{good}{}", "x\n".repeat(20_000))
            )
            .status,
        400
    );
    assert_eq!(
        server.post("application/json", format!("[{good},")).json()["error"]["code"],
        "bad_body"
    );
    let wide = format!(
        "device,time,lat,lon,{}\n{}",
        "x".repeat(30_000),
        "van,1772352000,1,1,1\n".repeat(3000)
    );
    assert_eq!(server.post("text/csv", wide).status, 413);
    assert_eq!(
        server
            .http("ingest", "POST /api/v1/fixes/", &[], &good)
            .status,
        404
    );
    let announced = server.connect("ingest").exchange(
        b"POST /api/v1/fixes HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n",
        12,
    );
    assert_eq!(announced.unwrap(), b"HTTP/1.1 413");
    assert_eq!(
        (
            depot.export("").len(),
            &server.status()["dead_letters"]["count"]
        ),
        (0, &json!(0))
    );
}

#[test]
fn idle_and_half_sent_connections_are_closed() {
    let depot = Depot::new("connections.message_timeout = '2s'\nconnections.idle_timeout = '2s'");
    let server = depot.serve();
    let half_sent: [(&str, &[u8]); 5] = [
        (
            "ingest",
            b"POST /api/v1/fixes HTTP/1.1\r\nContent-Length: 10\r\n\r\n{",
        ),
        ("web", b"GET / HT"),
        ("teltonika", &[0, 15, b'3']),
        ("gt06", b""),
        ("wialon", b"#L#1;NA\r\n#D#1"),
    ];
    let wires = half_sent.map(|(listener, start)| {
        let mut wire = server.connect(listener);
        wire.0.write_all(start).unwrap();
        wire
    });
    assert_eq!(server.tracker(IMEI).rest(), b"");
    assert_eq!(
        wires.map(|wire| wire.rest().into_iter().take(12).collect::<Vec<_>>()),
        [&b"HTTP/1.1 408"[..], b"", b"", b"", b"#AL#1\r\n"]
    );
}

#[test]
fn a_client_that_closes_its_half_gets_its_reply_and_loses_nothing() {
    let depot = Depot::new("");
    let server = depot.serve();
    for step in 0..50 {
        let mut modem = server.connect("ingest");
        write!(
            modem.0,
            "GET /?id=modem&lat=1&lon=1&timestamp={} HTTP/1.1\r\n\r\n",
            MARCH_MS + step
        )
        .unwrap();
        modem.0.shutdown(std::net::Shutdown::Write).unwrap();
        assert!(modem.rest().starts_with(b"HTTP/1.1 200"));
    }
    server.settle();
    assert_eq!(depot.export("").len(), 50);
}
