//! An installer can tell one fault from another.

use std::io::Write;
use std::time::Duration;

use crate::more_trackers::{h02, say};
use crate::support::frames::{gt06, jt808, ruptela};
use crate::support::teltonika::{Record, login, packet};
use crate::support::{Depot, wait_until};
use crate::*;

fn with_the_van(settings: &str) -> (Depot, Server) {
    let depot = Depot::new(settings);
    depot.run(&format!("devices add {IMEI} --name Van"));
    let server = depot.serve();
    (depot, server)
}

fn causes(list_of: &Value) -> Value {
    list(list_of)
        .iter()
        .map(|item| item["cause"].clone())
        .collect()
}

/// Returns what the command says.
fn expect_only(depot: &Depot, device: &str, cause: &str, words: &str) -> String {
    let problems = depot.json(&format!("devices show {device}"))["problems"].take();
    assert_eq!(causes(&problems), json!([cause]), "{problems}");
    let shown = depot.run(&format!("devices show {device}"));
    assert!(shown.contains(words), "{shown}");
    shown
}

fn port(server: &Server, listener: &str) -> String {
    server
        .address(listener)
        .split_once(':')
        .unwrap()
        .1
        .to_owned()
}

#[test]
fn a_diagnosis_says_when_no_server_is_running() {
    let (depot, server) = with_the_van("");
    assert!(server.tracker(IMEI).send(&[Record::at(now_ms())]));
    let say_so = || {
        ["devices show Van", "connections", "connections --failed"]
            .map(|line| depot.run(line).contains("No server is running"))
    };
    assert_eq!(say_so(), [false; 3]);
    server.stop();
    assert_eq!(say_so(), [true; 3]);
    assert!(!depot.run("devices show Van").contains("coming in"));
}

#[test]
fn a_tracker_on_any_wrong_port_is_told_the_right_one() {
    let (depot, server) = with_the_van("connections.message_timeout = '1h'");
    let openings = [
        ("teltonika", "Teltonika", login(IMEI)),
        ("gt06", "GT06", gt06(0x01, &format!("0{IMEI}"))),
        ("wialon", "Wialon IPS", format!("#L#{IMEI};hush\r\n").into()),
        ("h02", "H02", h02(0, "FFFFFFFF").into()),
        ("jt808", "JT/T 808", jt808(0x0102, "31")),
        (
            "queclink",
            "Queclink",
            format!("+ACK:GTHBD,350302,{IMEI},,20160811203854,0859$").into(),
        ),
        ("ruptela", "Ruptela", ruptela(IMEI, 16, "")),
        (
            "ingest",
            "a phone or other HTTP",
            format!("GET /?token=hush&id={IMEI}&lat=1 HTTP/1.0\r\n\r\n").into(),
        ),
    ];
    let listeners = openings.each_ref().map(|(listener, ..)| *listener);
    for (right, title, opening) in &openings {
        for wrong in listeners
            .iter()
            .chain(&["web"])
            .filter(|wrong| *wrong != right)
        {
            // It waits for a reply, as a tracker does.
            let mut wire = server.connect(wrong);
            wire.0.write_all(opening).unwrap();
            let advice = format!(
                "This looks like {title}; use port {}, not {}.",
                port(&server, right),
                port(&server, wrong)
            );
            wait_until(&advice, || {
                server.get("/api/v1/connections").json()["failed"][0]["advice"] == advice
            });
        }
    }
    let failed = depot.run("connections --failed");
    assert!(
        failed.contains("first bytes: 7e0102")
            && failed.contains("from 127.0.0.1:")
            && !failed.contains("hush"),
        "{failed}"
    );
    expect_only(&depot, "Van", "wrong_port", "This looks like a phone");
    assert_eq!(list(&depot.json("devices list")["devices"]).len(), 1);

    assert!(server.tracker(IMEI).send(&[Record::at(now_ms())]));
    let shown = depot.run("devices show Van");
    assert!(
        shown.contains("Its positions are coming in.") && shown.contains("teltonika"),
        "{shown}"
    );
}

#[test]
fn what_is_no_known_protocol_leaves_a_trace_in_bounded_memory() {
    let (depot, server) = with_the_van("devices.unknown = 'refuse'");
    say(&server, "gt06", "");
    say(&server, "gt06", gt06(0x13, "4004030002"));
    say(&server, "wialon", "\u{1b}[2J(027044702512BP00)");
    say(&server, "ingest", [0x16, 3, 1, 0, 5, 1]);
    let failed = depot.json("connections --failed")["failed"].take();
    assert_eq!(
        causes(&failed),
        json!(["wrong_port", "unknown_protocol", "no_id", "nothing_sent"])
    );
    assert!(!depot.run("connections --failed").contains('\u{1b}'));
    for number in 0..1100 {
        server.http("ingest", &format!("GET /?id=s{number}"), &[], "");
    }
    let failed = depot.json("connections --failed")["failed"].take();
    assert!(list(&failed).len() <= 1000 && failed[0]["device"] == "s1099");
}

#[test]
fn an_unknown_id_is_named_whether_it_is_refused_or_held() {
    let (depot, server) = with_the_van("devices.unknown = 'refuse'");
    let short_id = &IMEI[5..];
    say(&server, "h02", h02(0, "FFFFFFFF").replace(IMEI, short_id));
    expect_only(
        &depot,
        short_id,
        "unknown_id",
        &format!("run `trackyard devices add {short_id}`"),
    );
    assert!(
        depot
            .run("devices show Van")
            .contains(&format!("the unknown id {short_id}"))
    );
    server.http("ingest", "GET /?id=a%3Brm+-r", &[], "");
    assert!(
        depot
            .run("connections --failed")
            .contains("`trackyard devices add ID`")
    );
    assert!(
        depot
            .fails("devices show nobody", 1)
            .contains("no device has")
    );

    let (depot, server) = with_the_van("devices.unknown = 'hold'");
    assert!(server.tracker("42").send(&[Record::at(now_ms())]));
    expect_only(
        &depot,
        "42",
        "unknown_id",
        "run `trackyard devices approve 42`",
    );
    assert!(depot.run("connections --failed").contains("id: 42"));
    depot.run("devices approve 42");
    assert_eq!(depot.json("connections --failed")["failed"], json!([]));
}

#[test]
fn a_missing_token_is_traced_to_its_device_in_a_query_or_a_body() {
    let (depot, server) = with_the_van("");
    depot.run("token create --scope ingest");
    let forwarded = json!({"position": {}, "device": {"uniqueId": IMEI}}).to_string();
    for (request, body) in [
        (format!("GET /?id={IMEI}&token=hush"), ""),
        ("POST /".to_owned(), &forwarded),
    ] {
        assert_eq!(server.http("ingest", &request, &[], body).status, 401);
    }
    expect_only(
        &depot,
        "Van",
        "missing_token",
        "Its token is missing or wrong",
    );
    let failed = depot.json("connections --failed");
    assert!(
        failed["failed"][0]["count"] == 2 && !failed.to_string().contains("hush"),
        "{failed}"
    );
}

#[test]
fn bad_checksums_are_counted_for_their_device_before_and_after_its_login() {
    let (depot, server) = with_the_van("");
    assert!(server.tracker(IMEI).send(&[Record::at(now_ms())]));
    let mut corrupt = packet(&[Record::at(MARCH_MS)]);
    corrupt[20] ^= 1;
    say(
        &server,
        "teltonika",
        [login(IMEI), corrupt.repeat(160)].concat(),
    );
    let shown = expect_only(&depot, "Van", "bad_checksum", "have wrong checksums");
    assert!(
        shown.contains("160") && shown.contains("127.0.0.1:"),
        "{shown}"
    );
    say(&server, "wialon", format!("#L#2.0;{IMEI};NA;0000\r\n"));
    let mut corrupt = ruptela(IMEI, 16, "");
    corrupt[10] ^= 1;
    say(&server, "ruptela", corrupt);
    assert_eq!(depot.json("devices show Van")["faults"][0]["count"], 162);
    assert_eq!(
        server.get("/api/v1/diagnoses").json()["devices"][0]["device"],
        IMEI
    );

    depot.run("erase --device Van --yes");
    let erased = depot.json("devices show Van");
    assert_eq!(
        json!([erased["address"], erased["faults"]]),
        json!([null, []])
    );
    assert_eq!(depot.json("connections --failed")["failed"], json!([]));
}

#[test]
fn unsupported_messages_no_lock_and_bare_heartbeats_are_told_apart() {
    let (depot, server) = with_the_van("");
    let send = |kind: u8, content: &str| {
        say(
            &server,
            "gt06",
            [gt06(0x01, &format!("0{IMEI}")), gt06(kind, content)].concat(),
        )
    };
    send(0x13, "4004030002");
    expect_only(
        &depot,
        "Van",
        "no_position",
        "It is in contact, but sends no position",
    );
    send(0x77, &"01".repeat(30));
    expect_only(
        &depot,
        "Van",
        "unsupported_message",
        "type 77 with 30 bytes is not supported",
    );
    assert!(server.tracker(IMEI).send(&[Record::at(now_ms())]));
    send(0x12, &"00".repeat(26));
    expect_only(&depot, "Van", "no_lock", "It has no GPS lock");
}

#[test]
fn a_last_known_position_is_neither_a_lost_lock_nor_a_slow_clock_and_no_position_is_shown() {
    let (depot, server) = with_the_van("");
    let ignition_off = format!(
        "+RESP:GTIGF,060100,{IMEI},,1,0,4.3,92,70.0,29.000000,41.000000,20260301080000,,,,,00,,,,0001$"
    );
    say(&server, "queclink", ignition_off);
    expect_only(&depot, "Van", "no_position", "asleep");
    let position = json!({"fixTime": now_ms() - 2 * HOUR_MS, "deviceTime": now_ms(), "latitude": 41, "longitude": 29});
    let heartbeat = json!({"position": position, "device": {"uniqueId": IMEI}});
    server.http("ingest", "POST /", &[], heartbeat.to_string());
    expect_only(&depot, "Van", "no_position", "asleep");
    say(
        &server,
        "gt06",
        gt06(0x12, "1a0301080000 c9 04661940 031c8240 32 145a"),
    );
    assert_eq!(
        depot.json("connections")["failed"][0]["first_bytes"],
        "787817121a0301080000"
    );
}

#[test]
fn a_wrong_clock_comes_with_the_offset_that_mends_it() {
    let (depot, server) = with_the_van("");
    let mut tracker = server.tracker(IMEI);
    assert!(tracker.send(&[Record::at(now_ms() + 8 * HOUR_MS - 4000)]));
    let command = format!("devices set {IMEI} --clock-offset +08:00");
    expect_only(
        &depot,
        "Van",
        "wrong_clock",
        &format!("Its clock is 8 h ahead. Set its time zone, or run `trackyard {command}`"),
    );
    depot.run(&command);
    assert!(tracker.send(&[Record::at(now_ms() + 8 * HOUR_MS)]));
    assert_eq!(depot.json("devices show Van")["problems"], json!([]));
    assert!(tracker.send(&[Record::at(now_ms() + 3000 * DAY_MS)]));
    expect_only(&depot, "Van", "wrong_clock", "No offset reaches that far");

    // A slow clock is a backlog until it has kept pace for half a minute.
    let mut slow = server.tracker("42");
    let mut report = || assert!(slow.send(&[Record::at(now_ms() - 7 * HOUR_MS / 2)]));
    report();
    expect_only(&depot, "42", "old_positions", "--clock-offset -03:30");
    wait_until("the clock is believed", || {
        std::thread::sleep(Duration::from_secs(2));
        report();
        depot.json("devices show 42")["problems"][0]["cause"] == "wrong_clock"
    });
    expect_only(
        &depot,
        "42",
        "wrong_clock",
        "Its clock is 3 h 30 min behind",
    );
}

#[test]
fn silence_is_said_and_listed_even_with_the_server_stopped() {
    let depot = Depot::new("");
    depot.write("register.csv", "device\nnew\n");
    assert_eq!(
        depot.run("devices import register.csv --dry-run"),
        "Would add 1 and update 0.\n"
    );
    depot.fails("devices show new", 1);
    depot.run("devices import register.csv");
    depot.write(
        "fixes.jsonl",
        lines(&[
            fix("old", now_ms() - 3 * DAY_MS, 1.0, 1.0),
            fix("recent", now_ms(), 1.0, 1.0),
        ]),
    );
    depot.run("import fixes.jsonl");
    expect_only(&depot, "new", "silent", "nothing has ever come from it");
    expect_only(
        &depot,
        "old",
        "silent",
        "nothing has come from it for 3 days",
    );
    let listed = |options: &str| -> Value {
        let devices = depot.json(&format!("devices list {options}"));
        list(&devices["devices"])
            .iter()
            .map(|device| device["device"].clone())
            .collect()
    };
    assert_eq!(listed("--silent-for 2d"), json!(["new", "old"]));
    assert_eq!(listed("--silent-for 4d --state offline"), json!(["new"]));
    assert_eq!(listed("--state stopped"), json!(["recent"]));
    assert!(
        depot
            .fails("devices list --silent-for soon", 2)
            .contains("such as 2d")
    );
}
