//! Fuzzes the protocol or the file format that `TARGET` names.

#![no_main]
#![allow(dead_code, unused_imports, reason = "the product uses the rest")]

mod decoders;
#[path = "../../../src/fix/mod.rs"]
mod fix;
mod format;
#[path = "../../../src/protocol/mod.rs"]
mod protocol;
mod readers;

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use clap::ValueEnum;
use fix::Parcel;
use format::InputFormat;
use protocol::{PROTOCOLS, Protocol};

enum Target {
    Decoder(&'static Protocol),
    Reader(InputFormat),
}

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let name = std::env::var("TARGET").unwrap_or_default();
    let protocol = PROTOCOLS.iter().find(|protocol| protocol.name == name);
    let reader = || InputFormat::from_str(&name, false).ok().map(Target::Reader);
    let target = protocol.map(Target::Decoder).or_else(reader);
    target.expect("TARGET names a protocol or a format")
});

/// Gives each target a folder in `corpus`, with sound inputs in it.
fn write_seeds(corpus: &Path) {
    for (number, (target, seed)) in decoders::seeds().chain(readers::seeds()).enumerate() {
        let folder = corpus.join(target);
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(format!("seed-{number}")), seed).unwrap();
    }
}

/// Every fix belongs to a device, and its attributes are in their canonical form.
fn assert_sound(parcel: &Parcel) {
    let batch = &parcel.batch;
    assert!(batch.spans().all(|span| !span.rows.is_empty()));
    let rows: usize = batch.spans().map(|span| span.rows.len()).sum();
    assert_eq!(rows, batch.len());
    for span in batch.spans() {
        fix::check_device_id(span.device).unwrap();
    }
    for mut attributes in batch.fixes().iter().map(|fix| fix.attributes) {
        let keys = attributes.by_ref().map(|(key, _)| key);
        assert!(keys.is_sorted_by(|a, b| a < b) && attributes.0.is_empty());
    }
}

libfuzzer_sys::fuzz_target!(
    init: if let Some(corpus) = std::env::var_os("WRITE_SEEDS") {
        write_seeds(Path::new(&corpus));
        std::process::exit(0);
    },
    |input: &[u8]| match *TARGET {
        Target::Decoder(protocol) => decoders::fuzz(protocol, input),
        Target::Reader(format) => readers::fuzz(format, input),
    }
);
