//! Fuzzes the decoder that `DECODER` names: as a raw stream, and behind a correct checksum.

#![no_main]
#![allow(dead_code, unused_imports, reason = "the product uses the rest")]

#[path = "../../../src/fix/mod.rs"]
mod fix;
#[path = "../../../src/protocol/mod.rs"]
mod protocol;

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use fix::{Degrees, Millis, Point};
use protocol::{Listener, Options, Protocol, Session, Step, gt06, teltonika};

const NOW: Millis = Millis::new(1_800_000_000_000);

static CHOSEN: LazyLock<(&Protocol, &Listener)> = LazyLock::new(|| {
    let name = std::env::var("DECODER").unwrap_or_default();
    protocol::listeners()
        .find(|(protocol, _)| protocol.name == name)
        .expect("DECODER names a protocol")
});

/// Gives each protocol a folder in `corpus`, with a sound conversation in it.
fn write_seeds(corpus: &Path) {
    let point = Point::new(NOW, Degrees::new(41.0), Degrees::new(29.0));
    for (protocol, listener) in protocol::listeners() {
        let folder = corpus.join(protocol.name);
        fs::create_dir_all(&folder).unwrap();
        fs::write(
            folder.join("conversation"),
            (listener.encode_conversation)("356307042441013", &[point]),
        )
        .unwrap();
    }
}

fn session(device: Option<&str>) -> Session {
    Session::new(NOW, device.map(str::to_owned))
}

fn feed(mut input: &[u8], device: Option<&str>) {
    let mut session = session(device);
    let mut decoder = (CHOSEN.1.new_decoder)(Options::default());
    loop {
        match decoder.decode(input, &mut session) {
            Step::NeedMore | Step::Close(_) => break,
            Step::Consumed(len) | Step::Corrupt(len) => input = &input[len..],
            Step::Login { len, device, .. } => {
                (input, session.device) = (&input[len..], Some(device))
            }
        }
    }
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
    for mut attributes in session
        .parcel
        .batch
        .fixes()
        .iter()
        .map(|fix| fix.attributes)
    {
        assert!(
            attributes
                .by_ref()
                .map(|(key, _)| key)
                .is_sorted_by(|a, b| a < b)
                && attributes.0.is_empty()
        );
    }
}

fn fuzz(input: &[u8]) {
    let (protocol, listener) = *CHOSEN;
    feed(input, None);
    feed(input, Some("1"));
    (protocol.decode_letter)(input, None, &mut session(Some("1")));
    if let Some(datagrams) = &listener.datagrams {
        (datagrams.peek)(input);
        (datagrams.decode)(input, &mut session(None));
    }
    match (protocol.name, input) {
        ("teltonika", _) => feed(&teltonika::encode_frame(input), Some("1")),
        ("gt06", [kind, content @ ..]) if content.len() <= 250 => {
            feed(&gt06::encode_frame(*kind, content, &[0, 1]), Some("1"));
        }
        ("wialon", _) => feed(&[b"#B#", input, b"\r\n"].concat(), Some("1")),
        _ => {}
    }
}

libfuzzer_sys::fuzz_target!(
    init: if let Some(corpus) = std::env::var_os("WRITE_SEEDS") {
        write_seeds(Path::new(&corpus));
        std::process::exit(0);
    },
    |input: &[u8]| fuzz(input)
);
