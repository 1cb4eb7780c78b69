//! Fuzzes the decoder that `DECODER` names: as a raw stream, and behind a correct checksum.

#![no_main]
#![allow(dead_code, unused_imports, reason = "the product uses the rest")]

#[path = "../../../src/fix/mod.rs"]
mod fix;
#[path = "../../../src/protocol/mod.rs"]
mod protocol;

use std::sync::LazyLock;

use fix::{Millis, Source};
use protocol::{Protocol, Session, Step, gt06, teltonika};

static DECODER: LazyLock<&Protocol> = LazyLock::new(|| {
    let name = std::env::var("DECODER").unwrap_or_default();
    protocol::OVER_TCP.into_iter().find(|protocol| protocol.source.name() == name).expect("DECODER names a protocol")
});

fn session(device: Option<&str>) -> Session {
    Session::new(Millis::new(1_800_000_000_000), device.map(str::to_owned))
}

fn feed(mut input: &[u8], device: Option<&str>) {
    let mut session = session(device);
    loop {
        match (DECODER.decode)(input, &mut session) {
            Step::NeedMore | Step::Close(_) => break,
            Step::Consumed(len) | Step::Corrupt(len) => input = &input[len..],
            Step::Login { len, device, .. } => (input, session.device) = (&input[len..], Some(device)),
        }
    }
    assert!(session.parcel.batch.spans().all(|span| !span.rows.is_empty()));
    assert_eq!(session.parcel.batch.spans().map(|span| span.rows.len()).sum::<usize>(), session.parcel.batch.len());
    for mut attributes in session.parcel.batch.fixes().iter().map(|fix| fix.attributes) {
        assert!(attributes.by_ref().map(|(key, _)| key).is_sorted_by(|a, b| a < b) && attributes.0.is_empty());
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    feed(input, None);
    feed(input, Some("1"));
    match (DECODER.source, input) {
        (Source::Teltonika, _) => {
            feed(&teltonika::encode_frame(input), Some("1"));
            teltonika::decode_datagram(input, &mut session(None));
        }
        (Source::Gt06, [kind, content @ ..]) if content.len() <= 250 => {
            feed(&gt06::encode_frame(*kind, content, &[0, 1]), Some("1"));
        }
        (Source::Wialon, _) => feed(&[b"#B#", input, b"\r\n"].concat(), Some("1")),
        _ => {}
    }
});
