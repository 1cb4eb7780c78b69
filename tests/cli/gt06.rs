//! GT06's dialects.

use crate::support::frames::{bytes, gt06, gt06_long};
use crate::support::{Depot, Wire};
use crate::*;

/// 9 satellites, at 41 N and 29 E, at 50 km/h. The flags follow.
const PLACE: &str = "c9 04661940 031c8240 32";

fn login() -> Vec<u8> {
    gt06(0x01, &format!("0{IMEI}"))
}

fn logged_in(server: &Server) -> Wire {
    let mut wire = server.connect("gt06");
    wire.exchange(&login(), 10).unwrap();
    wire
}

/// At this second after [`MARCH_MS`].
fn block(second: usize, flags: &str) -> String {
    format!("1a03010800{second:02x} {PLACE} {flags}")
}

fn send(wire: &mut Wire, kind: u8, content: &str) {
    assert_eq!(
        wire.exchange(&gt06(kind, content), 10).unwrap(),
        gt06(kind, "")
    );
}

#[test]
fn every_type_that_holds_a_position_gives_it() {
    let depot = Depot::new("");
    let server = depot.serve();
    let mut wire = logged_in(&server);
    // Each is a type, and how many bytes come before and after the block.
    let leading = [
        0x10, 0x11, 0x1a, 0x1e, 0x2d, 0x31, 0x32, 0x37, 0x38, 0x39, 0xa3,
    ]
    .map(|kind| (kind, 0, 8));
    let others = [
        (0x17, 0, 17),
        (0x24, 0, 23),
        (0x36, 0, 30),
        (0xa2, 0, 41),
        (0x34, 4, 8),
        (0x61, 8, 8),
    ];
    let layouts = [&leading[..], &others].concat();
    for (second, (kind, before, after)) in layouts.iter().enumerate() {
        let content = [
            "00".repeat(*before),
            block(second, "145a"),
            "00".repeat(*after),
        ];
        send(&mut wire, *kind, &content.concat());
    }
    let module = format!(
        "0033 0012 {:08x} 09 0190 {} 145a",
        MARCH_MS / 1000 + 18,
        &PLACE[3..]
    );
    for (kind, content) in [
        (0x33, format!("1a0301080011 0c {PLACE} 145a")),
        (0x70, format!("0001 0002 abcd {module}")),
        (0x32, "1a0301080020 00 00000000000000000000".to_owned()),
    ] {
        assert_eq!(
            wire.exchange(&gt06_long(kind, &content), 10).unwrap(),
            gt06(kind, "")
        );
    }
    server.settle();
    let outline = |fix: &Value| {
        json!([
            seconds_of(&fix["time"]),
            fix["lat"],
            fix["lon"],
            fix["heading"],
            fix["valid"]
        ])
    };
    let stored: Vec<_> = depot.export("").iter().map(outline).collect();
    let expected: Vec<_> = (0..19)
        .map(|second| json!([second, 41, 29, 90, true]))
        .collect();
    assert_eq!(stored, expected);
    assert_eq!(depot.json("dlq list"), json!([]));
}

#[test]
fn an_sos_is_read_in_every_layout_and_the_ignition_in_the_flags() {
    let depot = Depot::new("");
    let server = depot.serve();
    let mut wire = logged_in(&server);
    for (second, (kind, rest)) in [
        (0x27, "09 00de01 1234 00abcd 4604030102 03"),
        (0x27, "0a 80de0101 1234 00abcd 4604030102"),
        (0xa4, "10 00de01 00001234 0000000000abcdef 4604030102 ff"),
        (0x16, "09 00de01 1234 00abcd 2204030002"),
        (0x26, "0a 80de0101 1234 00abcd 2004030002"),
    ]
    .into_iter()
    .enumerate()
    {
        send(&mut wire, kind, &(block(second, "145a") + rest));
    }
    send(&mut wire, 0x19, "81cc0001 287d 001f71 2204040102");
    send(&mut wire, 0x12, &block(10, "d45a"));
    send(&mut wire, 0x12, &block(11, "545a"));
    send(&mut wire, 0x12, &block(12, "945a"));
    server.settle();
    let outline = |fix: &Value| json!([fix["attributes"]["alarm"], fix["attributes"]["ignition"]]);
    let stored: Vec<_> = depot.export("").iter().map(outline).collect();
    let sos = json!(["sos", true]);
    assert_eq!(
        json!(stored),
        json!([
            sos,
            sos,
            sos,
            sos,
            ["sos", null],
            [null, true],
            [null, false],
            [null, null],
            sos
        ])
    );
}

#[test]
fn frames_before_the_login_wait_for_it() {
    let depot = Depot::new("");
    let server = depot.serve();
    let early = [
        gt06(0x13, "4004030002"),
        gt06(0x12, &block(0, "145a")),
        login(),
    ];
    let replies = server
        .connect("gt06")
        .exchange(&early.concat(), 30)
        .unwrap();
    assert_eq!(
        replies,
        [0x01, 0x13, 0x12].map(|kind| gt06(kind, "")).concat()
    );
    server.settle();
    assert_eq!(server.route(IMEI).len(), 1);
}

#[test]
fn a_heartbeat_that_changes_the_ignition_is_a_fix_of_its_own_even_after_a_reconnection() {
    let depot = Depot::new("");
    let server = depot.serve();
    let mut wire = logged_in(&server);
    send(&mut wire, 0x13, "4004030002");
    send(&mut wire, 0x12, &block(0, "145a"));
    for status in ["40", "42", "42"] {
        send(&mut wire, 0x13, &format!("{status}04030002"));
    }
    let mut wire = logged_in(&server);
    let joined = ["42", "40", "42", "42"].map(|status| gt06(0x23, &format!("{status}019a030002")));
    wire.exchange(&joined.concat(), 40).unwrap();
    // What is sent from the buffer does not hide the next change.
    send(&mut wire, 0x12, &block(2, "545a"));
    send(&mut wire, 0x13, "4004030002");
    send(&mut wire, 0x12, &block(1, "145a"));
    server.settle();
    let outline = |fix: &Value| json!([fix["valid"], fix["lat"], fix["attributes"]["ignition"]]);
    let stored: Vec<_> = depot.export("").iter().map(outline).collect();
    assert_eq!(
        json!(stored),
        json!([
            [true, 41, null],
            [true, 41, null],
            [true, 41, false],
            [false, 0, true],
            [false, 0, false],
            [false, 0, true],
            [false, 0, false]
        ])
    );
}

#[test]
fn heartbeats_keep_their_order_however_quickly_they_follow_each_other() {
    let depot = Depot::new("");
    let server = depot.serve();
    send(&mut logged_in(&server), 0x12, &block(0, "145a"));
    let on_then_off = ["42", "40"].map(|status| gt06(0x13, &format!("{status}04030002")));
    for _ in 0..20 {
        let mut wire = logged_in(&server);
        wire.exchange(&on_then_off.concat().repeat(10), 200)
            .unwrap();
    }
    server.settle();
    let stored = depot.export("");
    let states = stored[1..].iter().map(|fix| &fix["attributes"]["ignition"]);
    assert_eq!(
        json!(states.collect::<Vec<_>>()),
        json!([true, false].repeat(200))
    );
}

#[test]
#[ignore = "reads ../shared"]
fn the_conversations_from_the_field_are_stored_and_answered() {
    for (name, alarms) in [
        ("08-gt06-other-locations", json!([null, "sos"])),
        ("09-gt06-frame-before-login", json!(["power_cut", null])),
    ] {
        let depot = Depot::new("");
        let server = depot.serve();
        let frames = std::fs::read_to_string(shared(&format!("field/{name}.hex"))).unwrap();
        let frames: Vec<_> = frames.lines().flat_map(bytes).collect();
        let replies = server.connect("gt06").exchange(&frames, 30).unwrap();
        assert_eq!(replies[3], 0x01);
        server.settle();
        let fixes = depot.export("");
        assert_eq!([&fixes[0]["lat"], &fixes[0]["lon"]], [46.5, 8.9]);
        let stored: Vec<_> = fixes
            .iter()
            .map(|fix| &fix["attributes"]["alarm"])
            .collect();
        assert_eq!(json!(stored), alarms);
    }
}
