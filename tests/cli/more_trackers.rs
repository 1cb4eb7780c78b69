//! H02, JT/T 808, Queclink and Ruptela, with messages made here.

use std::io::Write;
use std::net::Shutdown;

use crate::flow_control::fill_backfill;
use crate::support::frames::{bytes, jt808, jt808_part, ruptela};
use crate::support::{Depot, Wire, wait_until};
use crate::*;

/// At this second after [`MARCH_MS`].
pub(crate) fn h02(second: u32, status: &str) -> String {
    format!("*HQ,{IMEI},V1,0800{second:02},A,4100.0000,N,02900.0000,E,10,90,010326,{status}#")
}

fn jt808_location(second: u32, alarm_bits: u32) -> String {
    format!("{alarm_bits:08x} 00000003 02719c40 01ba8140 0064 0141 005a 2603011600{second:02}")
}

fn queclink(kind: &str, accuracy: u8, sent: &str) -> String {
    format!(
        "+RESP:{kind},060100,{IMEI},,,00,1,{accuracy},4.3,92,70.0,29.000000,41.000000,20260301080000,,,,,00,20.0,{sent},00A1$"
    )
}

/// Returns all the replies.
pub(crate) fn say(server: &Server, listener: &str, messages: impl AsRef<[u8]>) -> Vec<u8> {
    let mut wire = server.connect(listener);
    wire.0.write_all(messages.as_ref()).unwrap();
    _ = wire.0.shutdown(Shutdown::Write);
    wire.rest()
}

/// Each is a kind and its second after [`MARCH_MS`], or null for one of today.
pub(crate) fn alarms(depot: &Depot, server: &Server) -> Value {
    server.settle();
    let events = depot.json("events --from 2026-01-01 --to 2100-01-01");
    let outline = |event: &Value| {
        json!([
            event["kind"],
            seconds_of(&event["time"]).filter(|second| *second < 86_400)
        ])
    };
    list(&events["events"]).iter().map(outline).collect()
}

#[test]
fn a_lasting_h02_alarm_is_one_event_and_an_sos_needs_no_position() {
    let depot = Depot::new("");
    let server = depot.serve();
    let cut = "FFF7FFFF";
    say(
        &server,
        "h02",
        [h02(0, "FFFFFFFF"), h02(1, cut), h02(2, cut)].concat(),
    );
    say(
        &server,
        "h02",
        [h02(1, cut), h02(3, cut), h02(4, "FFFFFFFF"), h02(5, cut)].concat(),
    );
    say(
        &server,
        "h02",
        format!("*HQ,{IMEI},NBR,120156,262,03,255,1,802,54702,46,081116,FFF7FBFD#"),
    );
    assert_eq!(
        alarms(&depot, &server),
        json!([["power_cut", 1], ["power_cut", 5], ["sos", null]])
    );
    assert_eq!(depot.export("").len(), 7);
}

#[test]
fn an_h02_tail_that_looks_like_a_start_does_not_time_its_connection_out() {
    let depot = Depot::new("connections.message_timeout = '1s'");
    let server = depot.serve();
    let message = |second: u32| {
        bytes(&format!(
            "24 4106011660 0800{second:02} 010326 41000000 06 029000000e 000000 fffffbff ff0001 00000000000000000000000024"
        ))
    };
    let mut wire = server.connect("h02");
    wire.exchange(&message(0), 26).unwrap();
    std::thread::sleep(std::time::Duration::from_millis(1500));
    wire.exchange(&message(1), 26).unwrap();
    server.settle();
    assert_eq!(server.route("4106011660").len(), 2);
}

#[test]
fn the_parts_of_a_jt808_batch_are_joined_and_those_of_an_unfinished_one_are_kept() {
    let depot = Depot::new("");
    let server = depot.serve();
    let locations = [(0, 0), (1, 1 << 8), (2, 1 << 8 | 1)]
        .map(|(second, bits)| format!("001c{}", jt808_location(second, bits)));
    let batch = format!("000301{}", locations.concat()).replace(' ', "");
    let (first, second) = batch.split_at(80);
    let part = |number, body| jt808_part(0x0704, Some((number, 2)), body);
    let ack = jt808(0x8001, "0000 0704 00");
    let replies = say(
        &server,
        "jt808",
        [part(2, second), part(1, first), part(1, "0001")].concat(),
    );
    assert_eq!(replies, ack.repeat(3));
    assert_eq!(
        alarms(&depot, &server),
        json!([["power_cut", 1], ["sos", 2]])
    );
    let fixes = depot.export("");
    assert_eq!(
        (fixes.len(), &fixes[0]["speed_kmh"], &fixes[0]["lat"]),
        (3, &json!(32.1), &json!(41))
    );
    assert_eq!(
        letter_messages(&depot),
        ["only 1 of a message's 2 parts came"]
    );
}

fn letter_messages(depot: &Depot) -> Vec<Value> {
    let letters = depot.json("dlq list");
    let messages = list(&letters).iter();
    messages.map(|letter| letter["message"].clone()).collect()
}

#[test]
fn every_jt808_part_is_on_disk_before_it_is_answered_and_leaves_no_letter_once_joined() {
    let location = jt808_location(0, 0).replace(' ', "");
    let bodies = [&location[..20], &location[20..40], &location[40..]];
    let send = |server: &Server, numbers: &[u16]| {
        let mut wire = server.connect("jt808");
        for number in numbers {
            let body = bodies[usize::from(*number) - 1];
            wire.exchange(&jt808_part(0x0200, Some((*number, 3)), body), 20)
                .unwrap();
        }
        wire
    };

    let depot = Depot::new("");
    let server = depot.serve();
    let _open = send(&server, &[3, 1]);
    drop(server);
    assert_eq!(
        letter_messages(&depot),
        ["only 2 of a message's 3 parts came"]
    );

    let depot = Depot::new("");
    let server = depot.serve();
    let _open = send(&server, &[3, 1, 2]);
    drop(server);
    assert_eq!(depot.export("").len(), 1);
    assert_eq!(letter_messages(&depot), [""; 0]);
}

#[test]
fn the_whole_locations_in_a_jt808_part_are_on_disk_before_it_is_answered() {
    let depot = Depot::new("");
    let server = depot.serve();
    let body = format!("000201 001c{} 001c0000", jt808_location(0, 0));
    let mut wire = server.connect("jt808");
    wire.exchange(&jt808_part(0x0704, Some((1, 2)), &body), 20)
        .unwrap();
    drop(server);
    assert_eq!(depot.export("").len(), 1);
}

#[test]
fn no_binary_h02_message_is_taken_for_a_tail_or_for_another_form() {
    let depot = Depot::new("");
    let server = depot.serve();
    let message = |start: &str, second: u32, lat: &str, status: &str| {
        bytes(&format!(
            "{start} 0800{second:02} 010326 {lat} 06 029000000e 000000 {status} ff0001"
        ))
    };
    let messages = [
        message("24 4106011660", 0, "41000000", "ffffffff"),
        message("58 0000012345", 1, "41000000", "fffffffd"),
        message("24 4106011660", 2, "ffffffff", "fffffffd"),
    ];
    assert_eq!(say(&server, "h02", messages.concat()).len(), 3 * 26);
    let long_id = message(&format!("24 0{IMEI}"), 3, "41000000", "ffffffff");
    assert_eq!(say(&server, "h02", long_id), b"");
    assert_eq!(alarms(&depot, &server), json!([["sos", 1], ["sos", null]]));
    assert_eq!(list(&depot.json("devices list")["devices"]).len(), 1);
    say(&server, "h02", h02(4, "FFFFFFFF").replace(",N,", ",n,"));
    assert_eq!(depot.json("dlq show 1")["reason"], "unsupported_message");
}

#[test]
fn an_unknown_jt808_terminal_is_told_so() {
    let depot = Depot::new("devices.unknown = 'refuse'");
    let server = depot.serve();
    assert_eq!(
        say(&server, "jt808", jt808(0x0100, "00")),
        jt808(0x8100, "0000 04")
    );
}

#[test]
fn a_queclink_alarm_that_comes_with_an_old_position_happened_now() {
    let depot = Depot::new("");
    let server = depot.serve();
    let no_position = format!("+RESP:GTCRA,060100,{IMEI},,00,0,,,,,,,,,,,,20260301090000,00A1$");
    let messages = [
        queclink("GTSOS", 1, "20260301160000"),
        queclink("GTTOW", 0, "20260301080002"),
        queclink("GTMPF", 0, "20260301140000"),
        no_position,
    ];
    for message in messages {
        assert_eq!(say(&server, "queclink", message), b"+SACK:00A1$");
    }
    assert_eq!(
        alarms(&depot, &server),
        json!([
            ["sos", 0],
            ["towed", 0],
            ["power_cut", null],
            ["crash", null]
        ])
    );
}

#[test]
fn a_queclink_message_that_lost_its_end_does_not_take_the_next_with_it() {
    let depot = Depot::new("");
    let server = depot.serve();
    let whole = queclink("GTFRI", 1, "20260301080002");
    let cut = "+RESP:GTSOS,060100,135790246811220,,,0";
    let replies = say(&server, "queclink", [&whole, cut, &whole].concat());
    assert_eq!(replies, b"+SACK:00A1$+SACK:00A1$");
    assert_eq!(alarms(&depot, &server), json!([]));
}

#[test]
fn ruptelas_io_numbers_are_never_read_as_teltonikas() {
    let depot = Depot::new("");
    let server = depot.serve();
    let record = |second: i64, event: u16, io: &str| {
        format!(
            "{:08x} 00 00 00 11490c80 18701a80 ffc4 2328 09 0032 08 {event:04x} {io}",
            MARCH_MS / 1000 + second
        )
    };
    // Teltonika's 246 is towing, its 207 a driver's card and its 72 a temperature.
    let ordinary = record(0, 246, "03 00f601 00cf64 0005 01 01 00480100 00 00");
    let crash = record(1, 411, "01 019b01 00 00 01 0022 01aabbccddeeff02");
    let replies = say(
        &server,
        "ruptela",
        ruptela(IMEI, 68, &format!("00 02 {ordinary} {crash}")),
    );
    assert_eq!(replies, bytes("0002640113bc"));
    assert_eq!(alarms(&depot, &server), json!([["crash", 1]]));
    let route = server.route(IMEI);
    assert_eq!(
        [
            &route[0]["altitude_m"],
            &route[0]["heading"],
            &route[0]["attributes"]["io207"]
        ],
        [-6, 90, 100]
    );
    assert_eq!(
        [&route[0]["sensors"], &route[1]["sensors"]],
        [&json!(null), &json!({"driver": "01aabbccddeeff02"})]
    );
}

#[test]
fn with_no_room_each_protocol_is_made_to_keep_its_fixes_in_its_own_way() {
    let depot = Depot::new("lanes.backfill.limit = '40KiB'\nlanes.backfill.soft_limit = '1GiB'");
    let server = depot.serve();
    let mut connected = ["h02", "queclink", "jt808"].map(|listener| server.connect(listener));
    connected[2].exchange(&jt808(0x0102, "31"), 20).unwrap();
    depot.run("lanes pause backfill");
    let accepted = fill_backfill(&server);

    // What has been sent is kept, and then the connection is closed.
    let messages = [
        h02(0, "FFFFFFFF").into_bytes(),
        queclink("GTFRI", 1, "").into_bytes(),
        jt808(0x0200, &jt808_location(0, 0)),
    ];
    for (mut wire, message) in connected.into_iter().zip(messages) {
        wire.0.write_all(&message).unwrap();
        assert!(!wire.rest().is_empty());
    }
    let connects = |listener: &str| Wire::to(&server.address(listener)).is_ok();
    wait_until("connections are refused", || {
        !connects("h02") && !connects("queclink")
    });
    assert_eq!(say(&server, "jt808", jt808(0x0102, "31")), b"");
    let record = format!(
        "00 01 {:08x} 0000 11490c80 18701a80 0000 0000 09 0000 08 07 00000000",
        MARCH_MS / 1000 + 9
    );
    assert_eq!(say(&server, "ruptela", ruptela(IMEI, 1, &record)), b"");
    assert!(
        depot
            .run(&format!("devices show {IMEI}"))
            .contains("the backfill lane is full")
    );

    depot.run("lanes resume backfill");
    wait_until("connections are taken again", || {
        connects("h02") && connects("queclink")
    });
    server.settle();
    assert_eq!(depot.export("").len() as i64, accepted + 3);
}

#[test]
fn a_settings_file_that_does_not_name_a_new_listener_leaves_it_off() {
    let depot = Depot::new("");
    let released = ["web", "ingest", "teltonika", "gt06", "wialon"];
    depot.write(
        "trackyard.toml",
        released
            .map(|name| format!("listen.{name} = '127.0.0.1:0'\n"))
            .concat(),
    );
    let server = depot.serve();
    assert_eq!(
        server.status()["listen"].as_object().unwrap().len(),
        released.len()
    );
    say(&server, "gt06", h02(0, "FFFFFFFF"));
    assert!(
        depot
            .run("connections --failed")
            .contains("set listen.h02 = \"0.0.0.0:5013\"")
    );

    // An upgrade replaces the package's file if nobody has changed it.
    depot.write(
        "trackyard.toml",
        include_str!("../../packaging/trackyard.toml"),
    );
    let packaged = depot.json("config show")["listen"].take();
    let is_on = |(_, address): &(&String, &Value)| *address != "";
    assert_eq!(
        packaged.as_object().unwrap().iter().filter(is_on).count(),
        released.len()
    );
}
