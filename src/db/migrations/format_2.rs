//! The steps from format 2, in which every record was positional.
//!
//! The types here are frozen copies of that format's, so that the modules' own may grow. Their names
//! are the ones that tagged records carry.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::convert_records;
use crate::db::{Db, Family, Result, Write};

fn tag<Record: Serialize + DeserializeOwned>(db: &Db, family: Family, prefix: &[u8]) -> Result<()> {
    convert_records(db, family, prefix, |key, record: Record, write| {
        write.put(family, key, &record)
    })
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

/// The registration can then grow, and a live fix no longer rewrites it.
pub(super) fn split_devices(db: &Db) -> Result<()> {
    convert_records(
        db,
        Family::Devices,
        b"",
        |id, (registration, sighting): (Registration, Sighting), write| {
            write.put(Family::Devices, id, &registration);
            write.put_positional(Family::Markers, id, &sighting);
        },
    )
}

/// They are worked out again, as a view.
pub(super) fn drop_day_totals(db: &Db) -> Result<()> {
    let mut write = Write::default();
    write.clear(Family::Views);
    db.commit_unsynced(write)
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
    Refused {
        reason: String,
        message: String,
        device: String,
        source: u8,
        fix: ByteBuf,
    },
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

#[derive(Serialize, Deserialize)]
struct Registration {
    name: Option<String>,
    group: Option<String>,
    model: Option<String>,
    speed_unit: Option<SpeedUnit>,
    clock_offset_seconds: i64,
    held: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum SpeedUnit {
    Kmh,
    Knots,
    Mps,
    Mph,
}

#[derive(Serialize, Deserialize)]
struct Sighting {
    last_seen: Option<i64>,
    marker: Option<Marker>,
}

#[derive(Serialize, Deserialize)]
struct Marker {
    time: i64,
    lat: i32,
    lon: i32,
    speed_kmh: Option<i32>,
    heading: Option<i32>,
    altitude_m: Option<i32>,
    satellites: Option<u8>,
    valid: bool,
    attributes: ByteBuf,
    rank: i64,
    moving: bool,
}
