//! The envelope of every stored value: a format byte, then one of two encodings, compressed if that
//! can pay. No other module knows which libraries those are.
//!
//! - A **tagged** record names its fields and variants. Its type may gain a field that has a
//!   `#[serde(default)]`, or a variant. A name that has been stored never changes.
//! - A **positional** record is smaller and quicker, for what is written with every fix. Its type
//!   cannot change at all without a migration.

use std::borrow::Cow;

use bincode::config::{self, Config};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Error, Result};

const POSITIONAL: u8 = 1;
const POSITIONAL_LZ4: u8 = 2;
const TAGGED: u8 = 3;
const TAGGED_LZ4: u8 = 4;
const COMPRESS_FROM_BYTES: usize = 256;
/// Without a limit, decoding allocates whatever a length prefix claims.
const MAX_BYTES: usize = 256 << 20;

fn bincode_config() -> impl Config {
    config::standard().with_limit::<MAX_BYTES>()
}

pub(crate) fn tagged(value: &impl Serialize) -> Vec<u8> {
    let mut record = vec![TAGGED];
    rmp_serde::encode::write_named(&mut record, value).expect("a Vec takes any write");
    compress_if_large(record, TAGGED_LZ4)
}

pub(crate) fn positional(value: &impl Serialize) -> Vec<u8> {
    compress_if_large(positional_uncompressed(value), POSITIONAL_LZ4)
}

/// For fixes, which pack themselves; and equal values give equal bytes in every version, which a
/// compressor does not promise.
pub(crate) fn positional_uncompressed(value: &impl Serialize) -> Vec<u8> {
    let mut record = Vec::with_capacity(COMPRESS_FROM_BYTES);
    record.push(POSITIONAL);
    bincode::serde::encode_into_std_write(value, &mut record, bincode_config())
        .expect("a Vec takes any write");
    record
}

fn compress_if_large(record: Vec<u8>, format: u8) -> Vec<u8> {
    if record.len() < COMPRESS_FROM_BYTES {
        return record;
    }
    let mut compressed = lz4_flex::compress_prepend_size(&record[1..]);
    compressed.insert(0, format);
    compressed
}

pub(super) fn is_tagged(record: &[u8]) -> bool {
    matches!(record.first(), Some(&(TAGGED | TAGGED_LZ4)))
}

pub(crate) fn decode<T: DeserializeOwned>(record: &[u8]) -> Result<T> {
    let content = match record.split_first() {
        Some((&(POSITIONAL | TAGGED), content)) => Cow::Borrowed(content),
        Some((&(POSITIONAL_LZ4 | TAGGED_LZ4), compressed)) => Cow::Owned(decompress(compressed)?),
        _ => return Err(unreadable("its format is unknown to this version")),
    };
    if is_tagged(record) {
        return rmp_serde::from_slice(&content).map_err(unreadable);
    }
    let (value, _) =
        bincode::serde::borrow_decode_from_slice(&content, bincode_config()).map_err(unreadable)?;
    Ok(value)
}

fn decompress(compressed: &[u8]) -> Result<Vec<u8>> {
    let (len, block) = lz4_flex::block::uncompressed_size(compressed).map_err(unreadable)?;
    if len > MAX_BYTES {
        return Err(unreadable(format_args!("it claims to hold {len} bytes")));
    }
    lz4_flex::decompress(block, len).map_err(unreadable)
}

fn unreadable(cause: impl ToString) -> Error {
    Error::Record(cause.to_string())
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::*;

    #[derive(Serialize)]
    struct Before {
        name: String,
        seats: u8,
    }

    #[derive(Debug, PartialEq, Deserialize)]
    struct After {
        #[serde(default)]
        plates: Vec<String>,
        seats: u32,
        name: String,
    }

    #[test]
    fn a_tagged_record_of_any_size_can_gain_a_field() {
        for name in ["bus".to_owned(), "bus".repeat(1000)] {
            let stored = tagged(&Before {
                name: name.clone(),
                seats: 52,
            });
            assert_eq!(
                decode::<After>(&stored).unwrap(),
                After {
                    plates: vec![],
                    seats: 52,
                    name
                }
            );
            assert!(decode::<After>(&stored[..stored.len() - 1]).is_err());
        }
    }
}
