//! A protocol's decoder: on a raw stream, behind a correct checksum, and on a dead letter.

use crate::assert_sound;
use crate::fix::{Degrees, Millis, Point};
use crate::protocol::{self, Listener, Options, Protocol, Session, Step};
use crate::protocol::{gt06, jt808, ruptela, teltonika};

const NOW: Millis = Millis::new(1_800_000_000_000);
const IMEI: &str = "356307042441013";

/// What goes inside a frame or a request.
const CONTENTS: [(&str, &[u8]); 11] = [
    ("teltonika", b"\x8e\x01timetime\0lon.lat.althesspe\0\0\0\0\0\0\0\0\0\0\0\0\x01"),
    ("gt06", b"\x22\x1a\x03\x0a\x08\0\0\xc9lat.lon.s\x14\0mcnlacid\x01\0\0"),
    ("gt06", b"\x70\0\x33\0\x12timesallat.lon.s\x14\0"),
    ("wialon", b"270413;205601;5544.6025;N;03739.6834;E;1;2;3;4;0.9;0;0;1.5,2;NA;a:1:5"),
    ("h02", b"$\x41\x06\x01\x16\x60\x12\x45\x43\x13\x11\x16\x50\x35\x31\x30\x06\0\x43\x18\x21\x0e\0\0\0\xff\xff\xfb\xff\xff\0$"),
    ("jt808", b"\x07\x04\0\0\x01\x23\x45\x67\x89\x01\0\x01\0\x01\x01\0\x1f\0\0\0\x01\0\0\0\x03\x02lat\x02lonalsphe\x26\x03\x10\x08\0\0\x31\x01\x09"),
    ("jt808", b"\x02\0\x20\0\x01\x23\x45\x67\x89\x01\0\x01\0\x02\0\x01half|\x02\0\x20\0\x01\x23\x45\x67\x89\x01\0\x02\0\x02\0\x02rest"),
    ("ruptela", b"\x44\0\x01time\0\x10\0lon.lat.alhesspd\0\x07\x01\0\x05\x01\0\0\0"),
    ("osmand", b"id=1&lat=1.5&lon=2&timestamp=1800000000&speed=3&ignition=OFF&alarm=sos"),
    ("owntracks", br#"{"_type":"location","lat":1,"lon":2,"tst":1800000000,"bs":1,"vel":3}"#),
    ("traccar", br#"{"position":{"attributes":{"power":12.5,"alarm":"sos,powerCut","sat":9,"io1":2},"protocol":"x","deviceTime":"2027-01-15T08:09:00Z","fixTime":"2027-01-15T08:00:00Z","latitude":1,"longitude":2,"speed":3,"valid":true},"device":{"uniqueId":"1"}}"#),
];

pub(crate) fn seeds() -> impl Iterator<Item = (&'static str, Vec<u8>)> {
    let point = Point::new(NOW, Degrees::new(41.0), Degrees::new(29.0));
    let conversations = protocol::listeners().map(move |(protocol, listener)| {
        (
            protocol.name,
            listener.simulator.conversation(IMEI, &[point]),
        )
    });
    conversations.chain(CONTENTS.map(|(name, content)| (name, content.to_vec())))
}

fn session(device: Option<&str>) -> Session {
    Session::new(NOW, device.map(str::to_owned))
}

fn feed(listener: &Listener, mut input: &[u8], device: Option<&str>) {
    let mut session = session(device);
    let mut decoder = (listener.new_decoder)(Options::default());
    loop {
        match decoder.decode(input, &mut session) {
            Step::NeedMore | Step::Close(_) => break,
            Step::Consumed(len) | Step::Passed(len) | Step::Corrupt(len, _) => {
                input = &input[len..]
            }
            Step::Login { len, device, .. } => {
                input = &input[len..];
                session.device = Some(device);
            }
        }
    }
    decoder.finish(&mut session);
    assert_sound(&session.parcel);
}

/// None if the protocol has no checksum, or the input does not fit a frame.
fn framed(protocol: &Protocol, input: &[u8]) -> Option<Vec<u8>> {
    Some(match (protocol.name, input) {
        ("teltonika", _) => teltonika::encode_frame(input),
        ("gt06", [kind, content @ ..]) if content.len() <= 250 => {
            let short = gt06::encode_frame(*kind, content, &[0, 1]);
            [long_gt06_frame(&short), short].concat()
        }
        ("wialon", _) => [b"#B#", input, b"\r\n"].concat(),
        ("jt808", _) => input
            .split(|byte| *byte == b'|')
            .flat_map(jt808_frame)
            .collect(),
        ("ruptela", _) => ruptela::encode_packet(&[&[0, 0, 0, 0, 0, 0, 0, 1], input].concat()),
        _ => return None,
    })
}

fn long_gt06_frame(short: &[u8]) -> Vec<u8> {
    let checked = [&[0], &short[2..short.len() - 4]].concat();
    let checksum = crc::Crc::<u16>::new(&crc::CRC_16_IBM_SDLC).checksum(&checked);
    [&b"yy"[..], &checked, &checksum.to_be_bytes(), b"\r\n"].concat()
}

/// With the length in its header made right.
fn jt808_frame(content: &[u8]) -> Vec<u8> {
    let mut content = content.to_vec();
    let len = content.len();
    if let [_, _, flags, low, ..] = &mut content[..] {
        let header =
            12 + if *flags & 0x40 != 0 { 5 } else { 0 } + if *flags & 0x20 != 0 { 4 } else { 0 };
        let [high_len, low_len] = (len.saturating_sub(header) as u16).to_be_bytes();
        *flags = *flags & 0x60 | high_len & 3;
        *low = low_len;
    }
    jt808::frame_around(&content)
}

pub(crate) fn fuzz(protocol: &Protocol, input: &[u8]) {
    let mut replayed = session(Some("1"));
    (protocol.decode_letter)(input, None, &mut replayed);
    assert_sound(&replayed.parcel);
    let Some(listener) = &protocol.listener else {
        return;
    };
    protocol::recognise(input);
    feed(listener, input, None);
    feed(listener, input, Some("1"));
    if let Some(datagrams) = &listener.datagrams {
        (datagrams.peek)(input);
        (datagrams.decode)(input, &mut session(None));
    }
    if let Some(frames) = framed(protocol, input) {
        feed(listener, &frames, Some("1"));
    }
}
