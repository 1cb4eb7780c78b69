//! The envelope of every stored value: a format byte, then bincode, compressed if that can pay.
//! This is the only module that knows about bincode.

use bincode::config::{self, Config};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Error, Result};

const PLAIN: u8 = 1;
const LZ4: u8 = 2;
const COMPRESS_FROM_BYTES: usize = 256;
/// Without a limit, decoding allocates whatever a length prefix claims.
const MAX_BYTES: usize = 256 << 20;

fn config() -> impl Config {
    config::standard().with_limit::<MAX_BYTES>()
}

/// For fixes, which pack themselves; and equal values give equal bytes in every version, which a
/// compressor does not promise.
pub(crate) fn encode_plain(value: &impl Serialize) -> Vec<u8> {
    let mut plain = Vec::with_capacity(COMPRESS_FROM_BYTES);
    plain.push(PLAIN);
    bincode::serde::encode_into_std_write(value, &mut plain, config()).expect("a Vec takes any write");
    plain
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    let plain = encode_plain(value);
    if plain.len() < COMPRESS_FROM_BYTES {
        return plain;
    }
    let mut compressed = lz4_flex::compress_prepend_size(&plain[1..]);
    compressed.insert(0, LZ4);
    compressed
}

pub(crate) fn decode<T: DeserializeOwned>(record: &[u8]) -> Result<T> {
    match record.split_first() {
        Some((&PLAIN, plain)) => deserialize(plain),
        Some((&LZ4, compressed)) => {
            let (len, block) = lz4_flex::block::uncompressed_size(compressed).map_err(unreadable)?;
            if len > MAX_BYTES {
                return Err(unreadable(format_args!("it claims to hold {len} bytes")));
            }
            deserialize(&lz4_flex::decompress(block, len).map_err(unreadable)?)
        }
        _ => Err(unreadable("its format is unknown to this version")),
    }
}

fn deserialize<T: DeserializeOwned>(plain: &[u8]) -> Result<T> {
    bincode::serde::borrow_decode_from_slice(plain, config()).map(|(value, _)| value).map_err(unreadable)
}

fn unreadable(cause: impl ToString) -> Error {
    Error::Record(cause.to_string())
}
