//! Every published message, through real sockets.

use std::io::Write;
use std::net::Shutdown;
use std::time::Duration;

use crate::support::teltonika::login;
use crate::support::{Depot, Wire};
use crate::trackers::{GT06_IMEI, GT06_LOGIN, datagram_exchange};
use crate::*;

fn bytes(line: &Value, value: &Value) -> Vec<u8> {
    let text = value.as_str().unwrap_or_default();
    let is_text = ["wialon-ips", "h02", "queclink"].contains(&line["protocol"].as_str().unwrap());
    if is_text && text.contains(['#', '$']) {
        text.into()
    } else {
        hex::decode(text).unwrap()
    }
}

/// Sends the line after a login, cut at `cuts`, and returns the reply to it.
fn over_tcp(server: &Server, line: &Value, cuts: impl Fn(usize) -> bool) -> Vec<u8> {
    let (listener, login, reply_len) = match line["protocol"].as_str().unwrap() {
        "teltonika-tcp" => ("teltonika", login(GT06_IMEI), 1),
        "gt06" => ("gt06", GT06_LOGIN.to_vec(), 10),
        _ => ("wialon", format!("#L#{GT06_IMEI};NA\r\n").into_bytes(), 7),
    };
    let mut wire = server.connect(listener);
    if line["device"].is_null() {
        wire.exchange(&login, reply_len).unwrap();
    }
    send_in_pieces(wire, &message_of(line), cuts)
}

fn message_of(line: &Value) -> Vec<u8> {
    bytes(line, line.get("hex").unwrap_or(&line["text"]))
}

fn reply_of(line: &Value) -> Vec<u8> {
    let optional = line.get("optional_ack").filter(|ack| ack.is_string());
    bytes(line, optional.unwrap_or(&line["ack"]))
}

fn send_in_pieces(mut wire: Wire, message: &[u8], cuts: impl Fn(usize) -> bool) -> Vec<u8> {
    let mut start = 0;
    for end in (1..=message.len()).filter(|end| cuts(*end) || *end == message.len()) {
        wire.0
            .write_all(&message[std::mem::replace(&mut start, end)..end])
            .unwrap();
        // Long enough for most parts to be read apart.
        std::thread::sleep(Duration::from_micros(50));
    }
    wire.0.shutdown(Shutdown::Write).unwrap();
    wire.rest()
}

fn send(server: &Server, line: &Value) {
    match line["protocol"].as_str().unwrap() {
        "osmand" | "owntracks" => {
            let text = |key: &str| line["text"][key].as_str().unwrap_or_default();
            let answer = server.http(
                "ingest",
                &format!("{} {}", text("method"), text("target")),
                &[&format!("Content-Type: {}", text("content_type"))],
                text("body"),
            );
            // An error has our own body, which says why.
            assert!(
                line["ack"]["status"] == answer.status
                    && (answer.status != 200 || line["ack"]["body"] == answer.text()),
                "{line}"
            );
        }
        "teltonika-udp" => {
            assert_eq!(
                datagram_exchange(server, &bytes(line, &line["hex"])),
                bytes(line, &line["ack"])[..]
            )
        }
        protocol => {
            let expected = reply_of(line);
            // A fix without a time of its own is a new one each time that it is sent.
            let steps: &[usize] = if protocol == "teltonika-tcp" {
                &[usize::MAX, 1, 7, 64]
            } else {
                &[5]
            };
            for step in steps {
                let reply = over_tcp(server, line, |end| end % step == 0);
                // The answer to a time request holds the present, and is checked beside its decoder.
                let compared = if line["now"].is_string() {
                    4
                } else {
                    usize::MAX
                };
                assert!(
                    reply.len() == expected.len()
                        && reply
                            .iter()
                            .take(compared)
                            .eq(expected.iter().take(compared)),
                    "{line}: {}",
                    hex::encode(&reply)
                );
            }
        }
    }
}

fn matches(stored: &Value, expected: &Value) -> bool {
    let is_near = |ours: &str, theirs: &str, within: f64| match (
        stored[ours].as_f64(),
        expected[theirs].as_f64(),
    ) {
        (Some(ours), Some(theirs)) => (ours - theirs).abs() <= within,
        (ours, theirs) => ours == theirs || (within < 1e-3 && ours == Some(0.0)),
    };
    let time = |fix: &Value| {
        fix["time"]
            .as_str()
            .map(|time| time.parse::<jiff::Timestamp>().unwrap())
    };
    let attributes = &stored["attributes"];
    let has_io = |(id, value): (&String, &Value)| match (id.as_str(), value.as_f64()) {
        _ if attributes[format!("io{id}")] == *value => true,
        ("239", Some(on)) => attributes["ignition"] == (on == 1.0),
        ("182", Some(tenths)) => attributes["hdop"].as_f64() == Some(tenths / 10.0),
        _ => [
            ("16", "odometer_m"),
            ("66", "supply_mv"),
            ("67", "battery_mv"),
            ("113", "battery_percent"),
        ]
        .iter()
        .any(|named| named.0 == id && attributes[named.1] == *value),
    };
    let extras = [
        ("ignition", "ignition"),
        ("upload_mode", "upload_reason"),
        ("reupload", "reupload"),
        ("mileage", "odometer_m"),
        ("alarm", "alarm_code"),
        ("status", "status"),
        ("alarm_bits", "alarm_bits"),
        ("odometer_m", "odometer_m"),
        ("supply_mv", "supply_mv"),
    ];
    [("lat", "lat", 1e-6), ("lon", "lon", 1e-6), ("speed_kmh", "speed_kmh", 0.051), ("heading", "heading", 0.051), ("altitude_m", "altitude", 0.051), ("satellites", "satellites", 0.1)]
        .iter()
        .all(|(ours, theirs, within)| is_near(ours, theirs, *within))
        && (time(expected).is_none() || time(expected) == time(stored))
        // The store refuses what is off the Earth, so its dead letter is never marked invalid.
        && (stored["valid"] == expected["valid"] || expected["lat"].as_f64().is_some_and(|lat| lat.abs() > 90.0))
        && expected["io"].as_object().into_iter().flatten().all(has_io)
        && expected["event"].as_i64().is_none_or(|event| attributes["event"].as_i64().unwrap_or(0) == event)
        && extras.iter().all(|(theirs, ours)| expected[theirs].is_null() || attributes[ours] == expected[theirs])
}

#[test]
#[ignore = "reads ../shared"]
fn every_line_gives_its_fixes_and_its_reply() {
    let depot = Depot::new("");
    let server = depot.serve();
    let frames = std::fs::read_to_string(shared("protocols/frames.jsonl")).unwrap();
    for line in frames
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
    {
        send(&server, &line);
        server.settle();
        let refused: Vec<_> = list(&depot.json("dlq show"))
            .iter()
            .filter(|letter| letter["reason"] != "unsupported_message")
            .map(|letter| letter["fix"].clone())
            .collect();
        let stored = [depot.export(""), refused.clone()].concat();
        let expected = list(&line["fixes"]);
        let device = line["device"].as_str().unwrap_or(GT06_IMEI);
        assert!(
            expected
                .iter()
                .all(|expected| stored.iter().any(|stored| matches(stored, expected))),
            "{line}\n{stored:?}"
        );
        // An alarm that is refused for its date is also kept at the time of its receipt.
        let is_a_stand_in = |fix: &Value| {
            let is_its_own = |letter: &Value| letter["attributes"] == fix["attributes"];
            fix["attributes"]["alarm"].is_string() && refused.iter().any(is_its_own)
        };
        let is_expected = |fix: &Value| expected.iter().any(|expected| matches(fix, expected));
        assert!(
            stored
                .iter()
                .all(|fix| fix["device"] == device && (is_expected(fix) || is_a_stand_in(fix))),
            "{line}\n{stored:?}"
        );
        if !stored.is_empty() {
            depot.run(&format!("erase --device {device} --yes"));
        }
        // The lines are independent, and a device remembers its ignition.
        let removal = depot.attempt(&format!("devices remove {device} --yes"));
        assert!(
            line["device"].is_null() || removal.status.success(),
            "{line}"
        );
    }
    assert_eq!(frames.lines().count(), 187);
}

/// H02's replies hold the server's time.
fn is_reply_of(lines: &[&Value], reply: &[u8]) -> bool {
    let without_time = |reply: &[u8]| match lines[0]["protocol"] == "h02" {
        true => {
            let replies = str::from_utf8(reply).unwrap().split('#');
            let starts =
                replies.map(|one| one.trim_end_matches(|last: char| last.is_ascii_digit()));
            starts.collect::<String>().into_bytes()
        }
        false => reply.to_vec(),
    };
    let expected: Vec<_> = lines.iter().flat_map(|line| reply_of(line)).collect();
    reply.len() == expected.len() && without_time(reply) == without_time(&expected)
}

/// Every fix of the lines is there, and no other.
fn assert_stored(depot: &Depot, server: &Server, lines: &[&Value]) {
    server.settle();
    let letters = depot.json("dlq show");
    let refused = list(&letters).iter().map(|letter| letter["fix"].clone());
    let stored: Vec<_> = depot.export("").into_iter().chain(refused).collect();
    let is_of = |line: &Value, expected: &Value, fix: &Value| {
        fix["device"] == line["device"] && matches(fix, expected)
    };
    for line in lines {
        for expected in list(&line["fixes"]) {
            let own: Vec<_> = stored
                .iter()
                .filter(|fix| fix["device"] == line["device"])
                .collect();
            assert!(
                own.iter().any(|fix| is_of(line, expected, fix)),
                "{expected}\n{}",
                json!(own)
            );
        }
    }
    for fix in &stored {
        let is_expected = |line: &&Value| {
            list(&line["fixes"])
                .iter()
                .any(|expected| is_of(line, expected, fix))
        };
        assert!(lines.iter().any(is_expected), "{fix}");
    }
}

#[test]
#[ignore = "reads ../shared"]
fn every_line_of_the_newer_protocols_gives_its_fixes_and_its_reply_whole_cut_and_joined() {
    let frames = std::fs::read_to_string(shared("protocols/more-frames.jsonl")).unwrap();
    let lines: Vec<Value> = frames
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let mut sent = 0;
    for protocol in ["h02", "jt808", "queclink", "ruptela"] {
        let lines: Vec<_> = lines
            .iter()
            .filter(|line| line["protocol"] == protocol)
            .collect();
        let reversed: Vec<_> = lines.iter().rev().copied().collect();
        let alone: Vec<_> = lines.chunks(1).collect();
        let joined = vec![&lines[..], &reversed];
        // Each way has a depot of its own, so that none is covered by another's fixes.
        for (conversations, step) in [
            (&alone, usize::MAX),
            (&alone, 1),
            (&joined, usize::MAX),
            (&joined, 1),
            (&joined, 37),
        ] {
            let depot = Depot::new("");
            let server = depot.serve();
            for conversation in conversations {
                let messages: Vec<_> = conversation
                    .iter()
                    .flat_map(|line| message_of(line))
                    .collect();
                let reply =
                    send_in_pieces(server.connect(protocol), &messages, |end| end % step == 0);
                assert!(
                    is_reply_of(conversation, &reply),
                    "{}: {}",
                    conversation[0],
                    reply.escape_ascii()
                );
            }
            assert_stored(&depot, &server, &lines);
        }
        sent += lines.len();
    }
    assert_eq!(sent, lines.len());
}
