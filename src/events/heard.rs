//! Which of a device's times came over the network, and when. Segments keep neither.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::keys;
use crate::db::{Family, Write};
use crate::fix::{LaneId, LaneTails, Millis, TimeRange};

/// Fixes that are closer share a record, so an import between them counts as heard too.
const JOINED_WITHIN: Duration = Duration::from_secs(5 * 60);
/// A new one is held against only the latest few. More records do no harm.
const LATEST: usize = 4;

/// Some times of one UTC day.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Heard {
    pub times: TimeRange,
    pub lane: LaneId,
    /// Of the first record that brought any. No rule or zone changed between that and the others.
    pub record_end: u64,
    #[serde(skip)]
    pub is_saved: bool,
}

impl Heard {
    pub(super) fn came_after(&self, change: LaneTails) -> bool {
        change.precede(self.lane, self.record_end)
    }

    pub(super) fn stage(&self, device: &str, write: &mut Write) {
        let record = [&[self.lane as u8][..], &self.record_end.to_be_bytes()].concat();
        write.put(
            Family::Events,
            keys::HEARD.key(device, self.times.from, &record),
            self,
        );
    }
}

/// What has been heard of one device since it was last saved, and the last record before that.
#[derive(Default)]
pub(super) struct RecentlyHeard(pub SmallVec<[Heard; 1]>);

impl RecentlyHeard {
    /// `times` are in order, and of one UTC day.
    pub(super) fn add(
        &mut self,
        times: impl Iterator<Item = Millis>,
        (lane, record_end): (LaneId, u64),
        last_change: LaneTails,
    ) {
        for time in times {
            let new = Heard {
                times: TimeRange::instant(time),
                lane,
                record_end,
                is_saved: false,
            };
            let can_take_it = |known: &&mut Heard| {
                let is_same_record = (known.lane, known.record_end) == (lane, record_end);
                known.times.widened(JOINED_WITHIN).contains(time)
                    && known.times.from.day() == time.day()
                    && (is_same_record
                        || (known.came_after(last_change) && new.came_after(last_change)))
            };
            match self.0.iter_mut().rev().take(LATEST).find(can_take_it) {
                Some(known) => {
                    known.times = known.times.and(new.times);
                    known.is_saved = false;
                }
                None => self.0.push(new),
            }
        }
    }

    pub(super) fn unsaved(&self) -> impl Iterator<Item = &Heard> {
        self.0.iter().filter(|heard| !heard.is_saved)
    }

    /// The last is kept, so that a device which goes on reporting extends it.
    pub(super) fn note_saved(&mut self) {
        self.0.drain(..self.0.len().saturating_sub(1));
        self.0.shrink_to_fit();
        self.0.iter_mut().for_each(|heard| heard.is_saved = true);
    }
}
