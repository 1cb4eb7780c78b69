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
            Step::Consumed(len) | Step::Corrupt(len) => consumed += len,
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
fn released_protocols_keep_their_numbers_and_no_two_share_anything() {
    let released = [
        "import",
        "http",
        "teltonika",
        "gt06",
        "wialon",
        "osmand",
        "owntracks",
    ];
    assert_eq!(
        (0..7).map(Source).map(name_of).collect::<Vec<_>>(),
        released
    );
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
            &(listener.encode_conversation)(ID, &points),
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
            (listener.encode_conversation)(ID, &[point(&mut random), point(&mut random)]),
            &mut random,
        );
        assert_sane(&feed(listener, &input, &mut random), &input);
    }
}

/// A checksum stops most corruption early, so these go behind it.
#[test]
fn no_corruption_troubles_what_is_inside_a_frame() {
    let mut random = Rng::with_seed(13);
    for _ in 0..10_000 {
        let point = point(&mut random);
        let json = br#"{"_type":"location","lat":1,"lon":2,"tst":1800000000,"location":{"timestamp":"2027-01-15T08:00:00Z","coords":{"latitude":1,"longitude":2}}}"#;
        let gt06_content = corrupt(gt06::encode_location(&point)[4..30].to_vec(), &mut random);
        for (source, raw) in [
            (teltonika::PROTOCOL.source, corrupt(records(point), &mut random)),
            (
                gt06::PROTOCOL.source,
                gt06::encode_frame(random.choice([0x12, 0x22, 0xa0, 0x16]).unwrap(), &gt06_content, &[0, 1]),
            ),
            (
                wialon::PROTOCOL.source,
                corrupt(
                    b"270413;205601.5;5544.6025;N;03739.6834;E;1;2;3;4;0.9;0;0;14.77,0.02;NA;a:1:5,b:3:x".to_vec(),
                    &mut random,
                ),
            ),
            (osmand::PROTOCOL.source, corrupt(osmand::encode_query(ID, &point).into_bytes(), &mut random)),
            (osmand::PROTOCOL.source, corrupt(json.to_vec(), &mut random)),
            (owntracks::PROTOCOL.source, corrupt(json.to_vec(), &mut random)),
        ] {
            let parcel = decode_again(&Unreadable::packet(source, Some(ID.to_owned()), String::new(), &raw), NOW, None);
            assert!(
                source == osmand::PROTOCOL.source || !parcel.is_empty() || raw.get(1) == Some(&0),
                "{source:?} dropped {}",
                hex::encode(&raw)
            );
            assert_sane(&Session { parcel, ..Session::default() }, &raw);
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
