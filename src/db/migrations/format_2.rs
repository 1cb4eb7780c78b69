//! The steps from format 2, in which every record was positional.
//!
//! The types here are frozen copies of that format's, so that the modules' own may grow. Their names
//! are the ones that tagged records carry.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::convert_records;
use crate::db::{Db, Family, Result};

fn tag<Record: Serialize + DeserializeOwned>(db: &Db, family: Family, prefix: &[u8]) -> Result<()> {
    convert_records(db, family, prefix, |key, record: Record, write| write.put(family, key, &record))
}

pub(super) fn tag_tokens(db: &Db) -> Result<()> {
    tag::<Token>(db, Family::Meta, b"token/")
}

pub(super) fn tag_manifest(db: &Db) -> Result<()> {
    tag::<Segment>(db, Family::Manifest, b"")
}

pub(super) fn tag_letters(db: &Db) -> Result<()> {
    tag::<Letter>(db, Family::DeadLetters, b"i")
}

#[derive(Serialize, Deserialize)]
struct Token {
    id: String,
    name: Option<String>,
    scope: Scope,
    hash: [u8; 32],
    created: i64,
    revoked: Option<i64>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Scope {
    Read,
    Ingest,
}

#[derive(Serialize, Deserialize)]
struct Segment {
    id: u64,
    partition: Partition,
    level: u8,
    rows: u64,
    bytes: u64,
    checksum: u32,
    first_device: String,
    last_device: String,
    first_time: i64,
    last_time: i64,
}

#[derive(Serialize, Deserialize)]
enum Partition {
    Undated,
    Day(i32),
}

#[derive(Serialize, Deserialize)]
struct Letter {
    received: i64,
    payload: Payload,
}

#[derive(Serialize, Deserialize)]
enum Payload {
    Refused { reason: String, message: String, device: String, source: u8, fix: ByteBuf },
    Unreadable(Unreadable),
}

#[derive(Serialize, Deserialize)]
struct Unreadable {
    source: u8,
    device: Option<String>,
    reason: String,
    message: String,
    line: Option<u64>,
    raw: ByteBuf,
    context: String,
}
