//! What a depot and head office say to each other: MessagePack with named fields, under Zstandard.
//!
//! The two may run different releases. So a field may be added, with a default, and none may change.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::register::RegisterUpdate;
use crate::fix::{Day, Millis, Packed, check_device_id};
use crate::fleet::Checked;
use crate::store::{Erasure, RemovalIdentity};

/// On the ingest listener.
pub(crate) const PATH: &str = "/api/v1/forward";
/// Once decompressed.
const MOST_BYTES: u64 = 64 << 20;
pub(super) const MOST_AWAITED_DEVICES: usize = 2000;
pub(crate) const MOST_ERASURES: usize = 16;
const MOST_PLACE_BYTES: usize = 64 << 10;
const MOST_RELAYS: usize = 8;
const MOST_ID_BYTES: usize = 128;
/// Of a lake's file, and of its fingerprint.
const MOST_NAME_BYTES: usize = 1024;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Message {
    /// Its answer is a [`Welcome`].
    Hello,
    /// Its answer is [`Taken`].
    Delivery(Box<Delivery>),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Welcome {
    pub server: String,
    /// By which a server that has called itself knows it.
    pub run: u64,
    pub session: u64,
    pub place: Option<String>,
    pub register_digests: Vec<u32>,
}

/// Its parts are applied in this order.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Delivery {
    pub server: String,
    pub session: u64,
    pub erasures: Vec<Erasure>,
    pub register: Option<RegisterUpdate>,
    /// For the devices in `positions` and `fixes` that are not the sender's own, the servers that they came through.
    pub relayed: BTreeMap<String, Vec<String>>,
    /// They only move markers.
    pub positions: Packed,
    pub fixes: Packed,
    /// In an import, a file of which all has now been sent.
    pub finished_part: Option<PartVersion>,
    pub progress: Progress,
}

/// One of a lake's files of fixes, as it is at some time.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PartVersion {
    pub day: Day,
    pub name: String,
    pub fingerprint: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Progress {
    /// For head office to keep, and to give back in its next welcome.
    pub place: Option<String>,
    /// None while there is more to send.
    pub current_as_of: Option<Millis>,
    /// Those of which the depot itself still lacks fixes.
    pub awaited_devices: BTreeSet<String>,
}

impl Progress {
    pub(super) fn behind() -> Self {
        Self::default()
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Taken {
    pub wants_register: bool,
    /// Fixes of devices that are not the sender's.
    pub held: u64,
}

impl Delivery {
    /// The limits of all that head office keeps as it came.
    pub(crate) fn check(&self) -> Checked {
        let update = self.register.iter();
        let chains = update.clone().flat_map(RegisterUpdate::chains);
        let is_short = |id: &String| id.len() <= MOST_ID_BYTES;
        let is_short_chain =
            |via: &Vec<String>| via.len() < MOST_RELAYS && via.iter().all(is_short);
        if !chains.chain(self.relayed.values()).all(is_short_chain) {
            return Err(format!(
                "a device may pass through at most {MOST_RELAYS} servers"
            ));
        }
        let awaited = &self.progress.awaited_devices;
        let place_bytes = self.progress.place.as_ref().map_or(0, String::len);
        let part = self.finished_part.iter();
        let mut part_names = part.flat_map(|part| [&part.name, &part.fingerprint]);
        let is_within_limits = self.erasures.len() <= MOST_ERASURES
            && awaited.len() <= MOST_AWAITED_DEVICES
            && place_bytes <= MOST_PLACE_BYTES
            && part_names.all(|name| name.len() <= MOST_NAME_BYTES)
            && awaited.iter().chain([&self.server]).all(is_short);
        if !is_within_limits {
            return Err("a part of the message is longer than any depot sends".to_owned());
        }
        self.register.iter().try_for_each(RegisterUpdate::check)?;
        self.erasures.iter().try_for_each(Erasure::check)
    }
}

impl Erasure {
    fn check(&self) -> Checked {
        check_device_id(&self.device)?;
        let includes_few = self.identity.includes.len() <= RemovalIdentity::MOST_INCLUDED;
        match self.range.from <= self.range.to && includes_few {
            true => Ok(()),
            false => Err(format!("an erasure of {:?} is malformed", self.device)),
        }
    }
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    let plain = rmp_serde::to_vec_named(value).expect("plain data");
    let mut compressor = zstd::bulk::Compressor::new(3).expect("the level is valid");
    // TCP's own checksum misses too much on a bad link.
    compressor
        .include_checksum(true)
        .expect("the flag is valid");
    compressor.compress(&plain).expect("a Vec takes any write")
}

pub(crate) fn decode<T: DeserializeOwned>(body: &[u8]) -> Checked<T> {
    let unreadable =
        |cause: &dyn std::fmt::Display| format!("it is no message of forwarding: {cause}");
    let mut plain = Vec::new();
    zstd::Decoder::with_buffer(body)
        .and_then(|decoder| decoder.take(MOST_BYTES + 1).read_to_end(&mut plain))
        .map_err(|error| unreadable(&error))?;
    if plain.len() as u64 > MOST_BYTES {
        return Err(format!("a message has at most {} MiB", MOST_BYTES >> 20));
    }
    let mut reader = rmp_serde::Deserializer::from_read_ref(&plain);
    reader.set_max_depth(32);
    T::deserialize(&mut reader).map_err(|error| unreadable(&error))
}
