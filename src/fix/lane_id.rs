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

/// How many fixes had entered each lane by some moment. It tells what came after that, whatever any
/// clock says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct LaneTails(pub [u64; 2]);

impl LaneTails {
    /// Whether the record that ends at this count of fixes came later.
    pub(crate) fn precede(self, lane: LaneId, record_end: u64) -> bool {
        self.0[lane] < record_end
    }

    pub(crate) fn latest(self, other: Self) -> Self {
        Self(LaneId::BOTH.map(|lane| self.0[lane].max(other.0[lane])))
    }
}
