//! Trackers and phones over real sockets, with messages made here.

use std::io::Write;
use std::net::UdpSocket;

use crate::support::Depot;
use crate::support::teltonika::{Record, datagram, login, packet};
use crate::*;

pub(crate) const GT06_LOGIN: [u8; 18] = [
    0x78, 0x78, 0x0d, 1, 0x01, 0x23, 0x45, 0x67, 0x89, 0x01, 0x23, 0x45, 0, 1, 0x8c, 0xdd, 0x0d,
    0x0a,
];
pub(crate) const GT06_IMEI: &str = "123456789012345";

/// At 41 N, 29 E.
pub(crate) fn gt06_location(date_and_time: [u8; 6]) -> Vec<u8> {
    let [lat, lon] = [41u32, 29].map(|degrees| (degrees * 1_800_000).to_be_bytes());
    let checked = [
        &[31, 0x12],
        &date_and_time[..],
        &[0xc9],
        &lat,
        &lon,
        &[50, 0x14, 90],
        &[0; 8],
        &[0, 2],
    ]
    .concat();
    [
        &[0x78, 0x78],
        &checked[..],
        &crc::Crc::<u16>::new(&crc::CRC_16_IBM_SDLC)
            .checksum(&checked)
            .to_be_bytes(),
        b"\r\n",
    ]
    .concat()
}

#[test]
fn teltonika_values_get_their_common_names() {
    let depot = Depot::new("");
    let server = depot.serve();
    let record = Record {
        speed_kmh: 83,
        altitude_m: -6,
        signal: 3,
        supply_mv: 14_233,
        battery_mv: 3976,
        odometer_m: 2_656_224,
        ..Record::at(MARCH_MS)
    };
    let mut corrupt = packet(&[Record::at(MARCH_MS + 1)]);
    let good = packet(&[record]);
    corrupt[20] ^= 1;
    let conversation = [&[0xff], &login(IMEI)[..], &corrupt, &good].concat();
    assert_eq!(
        server
            .connect("teltonika")
            .exchange(&conversation, 5)
            .unwrap(),
        [1, 0, 0, 0, 1]
    );
    server.settle();
    let [stored] = &depot.export("")[..] else {
        panic!("not one fix")
    };
    assert_eq!([&stored["speed_kmh"], &stored["altitude_m"]], [83, -6]);
    assert_eq!(
        stored["attributes"],
        json!({"ignition": true, "odometer_m": 2656224, "supply_mv": 14233, "battery_mv": 3976, "io21": 3})
    );
}

#[test]
fn a_datagram_is_acknowledged_to_its_sender() {
    let depot = Depot::new("");
    let server = depot.serve();
    assert_eq!(
        datagram_exchange(&server, &datagram(IMEI, 5, &[Record::at(MARCH_MS)])),
        [0, 5, 0xca, 0xfe, 1, 5, 1]
    );
    server.settle();
    assert_eq!(server.route(IMEI).len(), 1);
}

pub(crate) fn datagram_exchange(server: &Server, datagram: &[u8]) -> [u8; 7] {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    let mut ack = [0; 7];
    socket.set_read_timeout(Some(support::PATIENCE)).unwrap();
    socket
        .send_to(datagram, server.address("teltonika"))
        .unwrap();
    socket.recv(&mut ack).unwrap();
    ack
}

#[test]
fn what_is_no_message_closes_its_connection_at_once() {
    let depot = Depot::new("connections.message_timeout = '1h'");
    let server = depot.serve();
    let huge_frame = [&login(IMEI)[..], &[0, 0, 0, 0, 0x7f, 0xff, 0xff, 0xff]].concat();
    let early = packet(&[Record::at(MARCH_MS)]);
    let long_login = vec![b'#'; 600];
    for (listener, input) in [
        ("teltonika", huge_frame),
        ("teltonika", early),
        ("gt06", gt06_location([26, 3, 1, 8, 0, 0]).repeat(9)),
        ("wialon", long_login),
    ] {
        let mut wire = server.connect(listener);
        wire.0.write_all(&input).unwrap();
        assert!(wire.rest().len() <= 1);
    }
    assert_eq!(depot.export("").len(), 0);
}

#[test]
fn a_clock_offset_turns_local_time_into_utc() {
    let depot = Depot::new("");
    depot.run(&format!("devices add {GT06_IMEI} --clock-offset +08:00"));
    let server = depot.serve();
    server
        .connect("gt06")
        .exchange(
            &[&GT06_LOGIN[..], &gt06_location([26, 3, 1, 16, 0, 0])].concat(),
            20,
        )
        .unwrap();
    let position = server.position(GT06_IMEI);
    assert_eq!(
        [&position["time"], &position["lat"], &position["heading"]],
        [&json!("2026-03-01T08:00:00Z"), &json!(41), &json!(90)]
    );
}

#[test]
fn a_black_box_with_one_bad_record_is_acknowledged_whole() {
    let depot = Depot::new("");
    let server = depot.serve();
    let record = |second: u32| {
        format!(
            "010326;08{:02}{:02};4100.0000;N;02900.0000;E;1;2;3;4;0.9;NA;NA;;NA;ign:1:1|",
            second / 60,
            second % 60
        )
    };
    let packet = format!(
        "#L#van;NA\r\n#B#{}nonsense;here|\r\n",
        (0..3000).map(record).collect::<String>()
    );
    assert_eq!(
        server
            .connect("wialon")
            .exchange(packet.as_bytes(), 17)
            .unwrap(),
        b"#AL#1\r\n#AB#3001\r\n"
    );
    server.settle();
    let route = server.route("van");
    assert_eq!(
        (route.len(), &route[0]["attributes"]),
        (3000, &json!({"ignition": true, "hdop": 0.9}))
    );
    assert_eq!(depot.json("dlq show 1")["raw"], "nonsense;here");
}

#[test]
fn a_tracker_that_is_uploading_its_buffer_is_catching_up_until_it_is_done() {
    let depot = Depot::new("");
    let server = depot.serve();
    let mut tracker = server.tracker(IMEI);
    let start_ms = now_ms() - 2 * HOUR_MS;
    let upload = |minutes: std::ops::Range<i64>| {
        minutes
            .map(|minute| Record::at(start_ms + minute * 60_000))
            .collect::<Vec<_>>()
    };
    let state = || {
        (
            server.get(&format!("/api/v1/devices/{IMEI}")).json()["state"].take(),
            server.get(&format!("/api/v1/devices/{IMEI}/route")).json()["complete"].take(),
        )
    };
    assert!(tracker.send(&upload(0..30)));
    server.settle();
    assert_eq!(state(), (json!("catching_up"), json!(false)));
    assert!(tracker.send(&upload(30..121)));
    server.settle();
    assert_eq!(state(), (json!("stopped"), json!(true)));
}
