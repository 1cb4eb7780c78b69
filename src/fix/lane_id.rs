//! The two ways into the store. An array of two is indexed by them.

use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum LaneId {
    Live,
    Backfill,
}

impl LaneId {
    pub(crate) const BOTH: [Self; 2] = [Self::Live, Self::Backfill];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Live => "live",
            Self::Backfill => "backfill",
        }
    }
}

impl<T> Index<LaneId> for [T; 2] {
    type Output = T;

    fn index(&self, lane: LaneId) -> &T {
        &self[lane as usize]
    }
}

impl<T> IndexMut<LaneId> for [T; 2] {
    fn index_mut(&mut self, lane: LaneId) -> &mut T {
        &mut self[lane as usize]
    }
}
