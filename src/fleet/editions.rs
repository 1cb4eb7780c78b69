//! Tells a cached report whether the fleet has changed in any way that bears on its days.

use std::collections::BTreeMap;

use crate::fix::Millis;

const HOUR_MS: i64 = 3_600_000;

#[derive(Default)]
pub(super) struct Editions {
    /// For each hour, the last change that bears on all times from then on. Later hours have later changes.
    from_hour: BTreeMap<i64, u64>,
    latest: u64,
}

impl Editions {
    pub(super) fn change_from(&mut self, time: Millis) {
        let hour = time.get().div_euclid(HOUR_MS);
        while let Some(superseded) = self
            .from_hour
            .last_entry()
            .filter(|last| *last.key() > hour)
        {
            superseded.remove();
        }
        self.latest += 1;
        self.from_hour.insert(hour, self.latest);
    }

    pub(super) fn change_all(&mut self) {
        self.change_from(Millis::MIN);
    }

    pub(super) fn up_to(&self, time: Millis) -> u64 {
        self.from_hour
            .range(..=time.get().div_euclid(HOUR_MS))
            .next_back()
            .map_or(0, |(_, edition)| *edition)
    }
}
