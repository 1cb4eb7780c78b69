//! What a lake keeps of one depot beside its tables.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::Storage;
use super::layout::Layout;
use crate::fix::{Day, Millis};
use crate::forward::place::Place;
use crate::store::Erasure;

const FORMAT: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct State {
    format: u32,
    pub place: Option<Place>,
    /// It has every erasure that was made before this.
    pub written: Millis,
    /// When it last had all that the depot had, and the depot awaited nothing.
    pub current_as_of: Option<Millis>,
    /// All that have been applied, for head office to apply in its turn.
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
