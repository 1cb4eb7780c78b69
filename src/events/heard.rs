//! Which of a device's times came over the network, and when. Segments keep neither.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::keys;
use crate::db::{Db, Family, Result, Write};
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

    /// Its parts on either side of `removed`.
    pub(super) fn outside(self, removed: TimeRange) -> impl Iterator<Item = Self> {
        let sides = [(Millis::MIN, removed.from), (removed.to, Millis::MAX)];
        let parts = sides
            .into_iter()
            .filter_map(move |(from, to)| self.times.overlap(TimeRange { from, to }));
        parts.map(move |times| Self { times, ..self })
    }

    fn key(&self, device: &str) -> Vec<u8> {
        let record = [&[self.lane as u8][..], &self.record_end.to_be_bytes()].concat();
        keys::HEARD.key(device, self.times.from, &record)
    }

    pub(super) fn stage(&self, device: &str, write: &mut Write) {
        write.put(Family::Events, self.key(device), self);
    }
}

/// Takes the `removed` times out of the record that is saved under `key`.
pub(super) fn cut_saved(db: &Db, device: &str, key: &[u8], removed: TimeRange) -> Result<()> {
    let saved = db.get::<Heard>(Family::Events, key)?;
    let Some(saved) = saved.filter(|saved| saved.times.overlap(removed).is_some()) else {
        return Ok(());
    };
    let mut write = Write::default();
    write.delete(Family::Events, key);
    for part in saved.outside(removed) {
        // A record is saved again as it grows, and a longer state of it may have been cut first.
        let there = db.get::<Heard>(Family::Events, part.key(device))?;
        let is_covered =
            part.key(device) != key && there.is_some_and(|there| there.times.to >= part.times.to);
        if !is_covered {
            part.stage(device, &mut write);
        }
    }
    db.commit_unsynced(write)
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

#[cfg(test)]
mod tests {
    use super::*;

    fn times(from: i64, to: i64) -> TimeRange {
        TimeRange {
            from: Millis::new(from),
            to: Millis::new(to),
        }
    }

    #[test]
    fn cutting_an_old_state_of_a_record_spares_what_a_newer_one_holds() {
        let folder = tempfile::tempdir().unwrap();
        let db = Db::open(folder.path()).unwrap();
        let states = [times(1000, 9000), times(2000, 5000)].map(|times| Heard {
            times,
            lane: LaneId::Live,
            record_end: 1,
            is_saved: false,
        });
        let mut write = Write::default();
        for state in &states {
            state.stage("van", &mut write);
        }
        db.commit_unsynced(write).unwrap();

        for state in &states {
            cut_saved(&db, "van", &state.key("van"), times(1500, 3000)).unwrap();
        }

        let mut left = Vec::new();
        let note = |_: &[u8], heard: Heard| {
            left.push(heard.times);
            Ok(())
        };
        keys::HEARD
            .each(&db, Some("van"), times(0, 10_000), note)
            .unwrap();
        assert_eq!(left, [times(1000, 1500), times(3000, 9000)]);
    }
}
