//! Every decoder, on sound messages that are cut, joined and corrupted.

use std::collections::HashSet;

use fastrand::Rng;

use super::teltonika::Sensors;
use super::*;
use crate::fix::{Degrees, Tenths};

const ID: &str = "356307042441013";
const NOW: Millis = Millis::new(1_800_000_000_000);

fn point(random: &mut Rng) -> Point {
    let lat = Degrees(random.i32(-8_000_000..8_000_000) * 100);
    let lon = Degrees(random.i32(-17_000_000..17_000_000) * 100);
    Point {
        speed_kmh: Tenths::whole(random.u8(..)),
        satellites: Some(9),
        ..Point::new(NOW.plus(random.i64(0..9999) * 1000), lat, lon)
    }
}

fn records(point: Point) -> Vec<u8> {
    teltonika::encode_records(&[(
        point,
        Sensors {
            ignition: true,
            signal: 3,
            supply_mv: 12_000,
            battery_mv: 4000,
            odometer_m: 7,
        },
    )])
}

/// Feeds `input` in reads of random lengths, as the connection loop would.
fn feed(listener: &Listener, input: &[u8], random: &mut Rng) -> Session {
    let mut session = Session::new(NOW, None);
    let mut consumed = 0;
    let mut arrived = 0;
    let mut decoder = (listener.new_decoder)(Options::default());
    for _ in 0..=4 * input.len() {
        match decoder.decode(&input[consumed..arrived], &mut session) {
            Step::NeedMore if arrived < input.len() => {
                arrived = random.usize(arrived + 1..=input.len().min(arrived + 90))
            }
            Step::NeedMore | Step::Close(_) => return session,
            Step::Consumed(len) | Step::Passed(len) | Step::Corrupt(len, _) => consumed += len,
            Step::Login { len, device, .. } => {
                (consumed, session.device) = (consumed + len, Some(device))
            }
        }
    }
    panic!("the decoder makes no progress on {}", hex::encode(input));
}

fn corrupt(mut bytes: Vec<u8>, random: &mut Rng) -> Vec<u8> {
    for _ in 0..random.usize(1..4) {
        let at = random.usize(..=bytes.len());
        let span = at..random.usize(at..=bytes.len().min(at + 12));
        match random.u8(..5) {
            0 => bytes.truncate(at),
            1 => _ = bytes.drain(span),
            2 => bytes.extend_from_within(span),
            3 => bytes[span].fill(random.choice([0, 0xff, b';', b'9']).unwrap()),
            _ => bytes[span].fill_with(|| random.u8(..)),
        }
    }
    bytes
}

/// Whatever a length field claims, what is kept is in proportion to what was sent.
fn assert_sane(session: &Session, input: &[u8]) {
    assert!(
        session
            .parcel
            .batch
            .spans()
            .all(|span| !span.rows.is_empty())
    );
    assert_eq!(
        session
            .parcel
            .batch
            .spans()
            .map(|span| span.rows.len())
            .sum::<usize>(),
        session.parcel.batch.len()
    );
    assert!(session.parcel.batch.fixes().capacity_bytes() <= 32_768 + 16 * input.len());
}

#[test]
fn protocols_keep_their_numbers_and_no_two_share_anything() {
    let names = [
        "import",
        "http",
        "teltonika",
        "gt06",
        "wialon",
        "osmand",
        "owntracks",
        "h02",
        "jt808",
        "queclink",
        "ruptela",
        "traccar",
    ];
    assert_eq!((0..12).map(Source).map(name_of).collect::<Vec<_>>(), names);
    assert!(
        PROTOCOLS
            .iter()
            .all(|protocol| name_of(protocol.source) == protocol.name)
    );
    let names: HashSet<_> = PROTOCOLS.iter().map(|protocol| protocol.name).collect();
    assert_eq!(names.len(), PROTOCOLS.len());
    let ports: HashSet<_> = listeners()
        .map(|(_, listener)| listener.default_port)
        .collect();
    assert_eq!(ports.len(), listeners().count());
}

#[test]
fn however_it_is_cut_a_conversation_gives_its_fixes() {
    let mut random = Rng::with_seed(11);
    for (protocol, listener) in (0..300).flat_map(|_| listeners()) {
        let points: Vec<_> = (0..random.usize(1..6))
            .map(|_| point(&mut random))
            .collect();
        let session = feed(
            listener,
            &listener.simulator.conversation(ID, &points),
            &mut random,
        );
        let essentials = |point: &Point| (point.time, point.lat, point.lon, point.speed_kmh);
        assert!(
            session
                .parcel
                .batch
                .fixes()
                .points()
                .iter()
                .map(essentials)
                .eq(points.iter().map(essentials)),
            "{}",
            protocol.name
        );
    }
}

#[test]
fn no_corruption_troubles_a_connection() {
    let mut random = Rng::with_seed(12);
    for (_, listener) in (0..10_000).flat_map(|_| listeners()) {
        let input = corrupt(
            listener
                .simulator
                .conversation(ID, &[point(&mut random), point(&mut random)]),
            &mut random,
        );
        assert_sane(&feed(listener, &input, &mut random), &input);
    }
}

fn simulated(protocol: &Protocol, point: &Point) -> Vec<u8> {
    (protocol.listener.as_ref().unwrap().simulator.report)(ID, point).message
}

/// Each is a protocol, what a letter of it would hold, and whether it must come to something.
fn corrupted_contents(point: Point, random: &mut Rng) -> Vec<(Source, Vec<u8>, bool)> {
    let json = br#"{"_type":"location","lat":1,"lon":2,"tst":1800000000,"location":{"timestamp":"2027-01-15T08:00:00Z","coords":{"latitude":1,"longitude":2}}}"#;
    let forwarded = br#"{"position":{"attributes":{"power":12.5,"alarm":"sos,powerCut","sat":9},"deviceTime":"2027-01-15T08:09:00Z","fixTime":"2027-01-15T08:00:00Z","latitude":1,"longitude":2,"speed":3},"device":{"uniqueId":"1"}}"#;
    let wialon =
        b"270413;205601.5;5544.6025;N;03739.6834;E;1;2;3;4;0.9;0;0;14.77,0.02;NA;a:1:5,b:3:x";
    let query = osmand::encode_query(ID, &point);
    let gt06_content = corrupt(simulated(&gt06::PROTOCOL, &point)[4..30].to_vec(), random);
    let gt06_kind = random
        .choice([0x12, 0x22, 0xa0, 0x16, 0x10, 0x27, 0xa4, 0x34, 0x61, 0x77])
        .unwrap();
    let terminal = hex::decode(format!("01{ID:0>20}")).unwrap();
    let location = corrupt(jt808::encode_location(&point), random);
    let batch = corrupt(
        [&[0, 1, 1, 0, location.len() as u8], &location[..]].concat(),
        random,
    );
    let packet = simulated(&ruptela::PROTOCOL, &point);
    let (header, payload) = packet[2..packet.len() - 2].split_at(9);
    let payload = corrupt(payload.to_vec(), random);
    let teltonika = corrupt(records(point), random);
    let has_teltonika_records = teltonika.get(1) != Some(&0);
    let source = |protocol: Protocol| protocol.source;
    vec![
        (
            source(teltonika::PROTOCOL),
            teltonika,
            has_teltonika_records,
        ),
        (
            source(gt06::PROTOCOL),
            gt06::encode_frame(gt06_kind, &gt06_content, &[0, 1]),
            gt06_content.len() >= 12,
        ),
        (
            source(wialon::PROTOCOL),
            corrupt(wialon.to_vec(), random),
            true,
        ),
        (
            source(osmand::PROTOCOL),
            corrupt(query.into_bytes(), random),
            false,
        ),
        (
            source(osmand::PROTOCOL),
            corrupt(json.to_vec(), random),
            false,
        ),
        (
            source(owntracks::PROTOCOL),
            corrupt(json.to_vec(), random),
            true,
        ),
        (
            source(traccar::PROTOCOL),
            corrupt(forwarded.to_vec(), random),
            false,
        ),
        (
            source(jt808::PROTOCOL),
            jt808::encode_frame(0x0200, &terminal, &location),
            true,
        ),
        (
            source(jt808::PROTOCOL),
            jt808::encode_frame(0x0704, &terminal, &batch),
            batch.len() != 3,
        ),
        (
            source(ruptela::PROTOCOL),
            ruptela::encode_packet(&[header, &payload].concat()),
            payload.get(1) != Some(&0),
        ),
    ]
}

/// A checksum stops most corruption early, so these go behind it.
#[test]
fn no_corruption_troubles_what_is_inside_a_frame() {
    let mut random = Rng::with_seed(13);
    for _ in 0..10_000 {
        let point = point(&mut random);
        for (source, raw, must_be_kept) in corrupted_contents(point, &mut random) {
            let letter = Unreadable::packet(source, Some(ID.to_owned()), String::new(), &raw);
            let parcel = decode_again(&letter, NOW, None);
            assert!(
                !must_be_kept || !parcel.is_empty(),
                "{source:?} dropped {}",
                hex::encode(&raw)
            );
            assert_sane(
                &Session {
                    parcel,
                    ..Session::default()
                },
                &raw,
            );
        }
        let datagram = corrupt(
            teltonika::encode_datagram(1, 2, ID, &records(point)),
            &mut random,
        );
        let mut session = Session::new(NOW, None);
        for datagrams in listeners().filter_map(|(_, listener)| listener.datagrams.as_ref()) {
            (datagrams.peek)(&datagram);
            (datagrams.decode)(&datagram, &mut session);
        }
        assert_sane(&session, &datagram);
    }
}

#[test]
fn an_opening_is_taken_for_its_own_protocol_and_no_other_however_much_of_it_has_come() {
    let mut random = Rng::with_seed(14);
    for (protocol, listener) in (0..50).flat_map(|_| listeners()) {
        let id = random
            .u64(100_000_000_000_000..1_000_000_000_000_000)
            .to_string();
        let opening = listener.simulator.conversation(&id, &[point(&mut random)]);
        for len in 0..=opening.len() {
            match recognise(&opening[..len]) {
                Some(Speech::Tracker(found, _, device)) => {
                    assert_eq!((found.name, &device), (protocol.name, &id))
                }
                None if len < opening.len() => {}
                _ => panic!("{} is not recognised at {len}", protocol.name),
            }
        }
    }
}

#[test]
fn whatever_tail_a_binary_h02_message_has_the_next_is_found() {
    let mut random = Rng::with_seed(15);
    let binary =
        hex::decode("2441060116601245431311165035313006004318210e000000fffffbffff0024").unwrap();
    let text = b"*HQ,4106011660,V1,164549,A,0956.3869,N,08406.7068,W,0,0,221215,FFFFFBFF#";
    for _ in 0..5000 {
        let mut input = Vec::new();
        for _ in 0..4 {
            if random.bool() {
                input.extend(text);
            } else {
                input.extend(&binary);
                let tail = (0..random.usize(..17))
                    .map(|_| random.choice([0x24, 0x2a, 0, 0x11, 0xea]).unwrap());
                input.extend(tail);
            }
        }
        let session = feed(
            h02::PROTOCOL.listener.as_ref().unwrap(),
            &input,
            &mut random,
        );
        let devices: Vec<_> = session
            .parcel
            .batch
            .spans()
            .map(|span| (span.device, span.rows.len()))
            .collect();
        assert_eq!(devices, [("4106011660", 4)], "{}", hex::encode(&input));
    }
}
