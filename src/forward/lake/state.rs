//! What a lake keeps of one depot beside its tables.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::Storage;
use super::layout::Layout;
use crate::fix::{Day, Millis};
use crate::forward::place::Place;
use crate::store::{Erasure, Stamp};

const FORMAT: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct State {
    format: u32,
    /// The id of the data folder that last wrote it.
    pub server: String,
    /// Until then the depot had another, whose names and vehicles stand for those times.
    pub inherited_before: Option<Millis>,
    pub place: Option<Place>,
    /// By path, those that have been merged since the place, each with the stamp that it has all up to.
    /// So a day that takes longer than the link stays up still gets done.
    pub merged_parts: BTreeMap<String, Stamp>,
    /// It has every erasure that was made before this.
    pub written: Millis,
    /// When it last had all that the depot had.
    pub current_as_of: Option<Millis>,
    /// Those of which the depot itself still lacked fixes then.
    pub awaited_devices: BTreeSet<String>,
    /// Those that have been applied, for head office to apply in its turn. One that includes another replaces it.
    pub erasures: Vec<Erasure>,
    pub erasing: Option<Erasing>,
    /// On the days before this one, and on these, it may have fixes that the depot lacks.
    pub outlives_before: Option<Day>,
    pub outlives_on: BTreeSet<Day>,
    /// The depot's dates whose trips and events are to be worked out again.
    pub outdated: BTreeSet<Day>,
    /// Those whose rows may name a vehicle or a group that is no longer right.
    pub mislabelled: BTreeSet<Day>,
    pub register_digests: Vec<u32>,
    /// The last date whose events were looked for, with fixes or without.
    pub events_checked: Option<Day>,
}

/// Erasures that have been applied to the days before one.
#[derive(Serialize, Deserialize)]
pub(super) struct Erasing {
    pub ids: Vec<u64>,
    pub next_day: Day,
}

impl State {
    pub(super) fn read(storage: &dyn Storage, layout: Layout<'_>) -> Result<Self> {
        let path = layout.state();
        let Some(text) = storage.get(&path)? else {
            return Ok(Self {
                format: FORMAT,
                ..Self::default()
            });
        };
        let state: Self =
            serde_json::from_slice(&text).with_context(|| format!("{path} is damaged"))?;
        ensure!(
            state.format == FORMAT,
            "{path} is of another release: upgrade trackyard"
        );
        Ok(state)
    }
}
