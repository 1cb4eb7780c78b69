//! The time that trackers agree on. They take it from satellites, so they judge the server's clock.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use super::device_clock::Epoch;

const QUORUM: usize = 3;
/// Enough for a majority to speak for any fleet.
const MAX_WITNESSES: usize = 256;
const AGREE_WITHIN: Duration = Duration::from_secs(60);
const VOTE_LASTS: Duration = Duration::from_secs(3600);
const COUNT_LASTS: Duration = Duration::from_secs(1);
/// From a little under the nearest time zone to a little over the furthest.
const ZONE_OFFSETS: RangeInclusive<Duration> =
    Duration::from_secs(50 * 60)..=Duration::from_secs(15 * 3600);

#[derive(Clone, Copy)]
pub(super) struct Vote {
    pub epoch: Epoch,
    pub uptime: Duration,
    pub may_be_local_time: bool,
}

/// What more than half of the witnesses say.
#[derive(Clone, Copy, Debug)]
pub(super) struct Majority {
    pub epoch: Epoch,
    pub is_quorum: bool,
}

#[derive(Default)]
pub(super) struct Witnesses {
    votes: HashMap<Arc<str>, Vote>,
    /// With the uptime until which it will do.
    counted: (Option<Majority>, Duration),
}

impl Witnesses {
    pub(super) fn vote(&mut self, device: &Arc<str>, vote: Vote) {
        if self.votes.len() >= MAX_WITNESSES && !self.votes.contains_key(device) {
            return;
        }
        if self
            .votes
            .insert(device.clone(), vote)
            .is_none_or(|earlier| earlier.epoch != vote.epoch)
        {
            self.counted.1 = Duration::ZERO;
        }
    }

    pub(super) fn majority(&mut self, server: Epoch, uptime: Duration) -> Option<Majority> {
        if uptime >= self.counted.1 {
            self.votes
                .retain(|_, vote| uptime.saturating_sub(vote.uptime) < VOTE_LASTS);
            self.counted = (self.count(server), uptime + COUNT_LASTS);
        }
        self.counted.0
    }

    /// Trackers that may send local time count only where the others are too few, and never for a
    /// difference that a time zone could explain.
    fn count(&self, server: Epoch) -> Option<Majority> {
        let in_utc = majority_of(self.votes.values().filter(|vote| !vote.may_be_local_time));
        let can_tell = |vote: &&Vote| {
            !vote.may_be_local_time || !ZONE_OFFSETS.contains(&vote.epoch.distance_to(server))
        };
        in_utc
            .filter(|majority| majority.is_quorum)
            .or_else(|| majority_of(self.votes.values().filter(can_tell)))
    }
}

fn majority_of<'a>(votes: impl Iterator<Item = &'a Vote>) -> Option<Majority> {
    let mut epochs: Vec<_> = votes.map(|vote| vote.epoch).collect();
    epochs.sort_unstable();
    let median = *epochs.get(epochs.len() / 2)?;
    let agreeing = epochs
        .iter()
        .filter(|epoch| epoch.distance_to(median) <= AGREE_WITHIN)
        .count();
    (agreeing > epochs.len() / 2).then_some(Majority {
        epoch: median,
        is_quorum: agreeing >= QUORUM,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fix::Millis;

    const GT06: bool = true;
    const UTC: bool = false;

    #[test]
    fn a_quorum_is_three_and_a_majority_and_a_time_zone_is_no_skew() {
        let at = |minutes: i64| {
            Epoch::of(
                Millis::new(1_800_000_000_000 + minutes * 60_000),
                Duration::ZERO,
            )
        };
        // Each group is a number of trackers, how many minutes they are ahead of the server, and their kind.
        let quorum = |groups: &[(usize, i64, bool)]| {
            let mut witnesses = Witnesses::default();
            let votes = groups
                .iter()
                .flat_map(|&(count, minutes, may_be_local_time)| {
                    vec![
                        Vote {
                            epoch: at(minutes),
                            uptime: Duration::ZERO,
                            may_be_local_time
                        };
                        count
                    ]
                });
            votes
                .enumerate()
                .for_each(|(number, vote)| witnesses.vote(&number.to_string().into(), vote));
            let majority = witnesses.majority(at(0), Duration::ZERO);
            assert!(witnesses.majority(at(0), VOTE_LASTS).is_none());
            majority
                .filter(|majority| majority.is_quorum)
                .map(|majority| majority.epoch)
        };
        assert_eq!(quorum(&[(3, -180, UTC), (2, 600, UTC)]), Some(at(-180)));
        assert_eq!(quorum(&[(2, -180, UTC)]), None);
        assert_eq!(quorum(&[(3, -180, UTC), (3, 0, UTC)]), None);
        assert_eq!(quorum(&[(20, 180, GT06)]), None);
        assert_eq!(quorum(&[(20, -8, GT06)]), Some(at(-8)));
        assert_eq!(quorum(&[(20, 0, GT06), (3, -180, UTC)]), Some(at(-180)));
    }
}
