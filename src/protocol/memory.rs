//! What decoders remember of a device from one message to the next, and across its connections.
//!
//! It tells a change from a repetition. It is not stored, so after a restart a state is news again.

use std::time::Duration;

use crate::fix::Millis;

/// A wild date must not make all that comes before it pass for a resend.
const LONGEST_STEP: Duration = Duration::from_secs(15 * 60);
/// A stamp that is further ahead than this is from before the clock was set back.
const LONGEST_LEAD: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct DeviceMemory {
    /// Whether the device has had a position.
    pub has_history: bool,
    /// The time of the last fix that was dated by its receipt.
    pub last_stamp: Option<Millis>,
    ignition: Option<bool>,
    /// At most one for each alarm.
    episodes: Vec<Episode>,
}

/// The latest time that a lasting alarm was on.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Episode {
    alarm: &'static str,
    /// Of its first and its last message, by which a resent one is known. None if it began undated.
    times: Option<(Millis, Millis)>,
    is_over: bool,
}

impl DeviceMemory {
    /// The time for a message that has none. Each is later than the last, so that they keep their order.
    pub(crate) fn next_stamp(&self, now: Millis) -> Millis {
        match self.last_stamp {
            Some(last) if last.since(now) <= LONGEST_LEAD => now.max(last.plus(1)),
            _ => now,
        }
    }

    /// For a heartbeat, which is of now. Says whether it is news.
    pub(super) fn note_ignition(&mut self, is_on: bool) -> bool {
        let before = self.ignition.replace(is_on);
        before.map_or(self.has_history, |was_on| was_on != is_on)
    }

    /// For a location, which may be from the buffer. So if it disagrees, the state is unknown.
    pub(super) fn compare_ignition(&mut self, is_on: bool) {
        self.ignition.take_if(|known| *known != is_on);
    }

    /// For an alarm that every message repeats while its cause lasts. Says whether it began with this
    /// message, and says the same again if one of its latest episode is resent. In doubt it says so.
    pub(super) fn note_alarm(
        &mut self,
        alarm: &'static str,
        is_on: bool,
        time: Option<Millis>,
        now: Millis,
    ) -> bool {
        let begun = Episode {
            alarm,
            times: time.map(|time| (time, time)),
            is_over: false,
        };
        let mut episodes = self.episodes.iter_mut();
        let Some(episode) = episodes.find(|episode| episode.alarm == alarm) else {
            self.episodes.extend(is_on.then_some(begun));
            return is_on;
        };
        let dated = episode.times.zip(time);
        if !is_on {
            let is_from_before =
                dated.is_some_and(|((first, _), time)| time < first && first <= now);
            episode.is_over |= !is_from_before;
            return false;
        }
        match dated {
            Some(((first, last), time)) if (first..=last).contains(&time) => time == first,
            _ if episode.is_over => {
                *episode = begun;
                true
            }
            Some(((first, last), time)) if time > last && time.since(last) <= LONGEST_STEP => {
                episode.times = Some((first, time));
                false
            }
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Millis = Millis::new(1000);
    const UNDATED: i64 = -1;

    /// The times at which the alarm is said to begin.
    fn beginnings(memory: &mut DeviceMemory, states: &[(i64, bool)]) -> Vec<i64> {
        let begun = states.iter().filter(|(time, is_on)| {
            let time = (*time != UNDATED).then(|| Millis::new(*time));
            memory.note_alarm("power_cut", *is_on, time, NOW)
        });
        begun.map(|(time, _)| *time).collect()
    }

    #[test]
    fn a_lasting_alarm_begins_once_however_its_messages_are_resent() {
        let memory = &mut DeviceMemory::default();
        let first = [(1, false), (2, true), (3, true)];
        let second = [(4, true), (5, false)];
        assert_eq!(beginnings(memory, &first), [2]);
        assert_eq!(beginnings(memory, &first), [2]);
        assert_eq!(beginnings(memory, &second), [0; 0]);
        assert_eq!(beginnings(memory, &second), [0; 0]);
        assert_eq!(beginnings(memory, &[(6, true), (7, true)]), [6]);
    }

    #[test]
    fn no_wild_undated_or_buffered_message_hides_or_repeats_an_episode() {
        let wild = 1 << 40;
        for (states, expected) in [
            (
                [(1, true), (wild, true), (2, false), (3, true)],
                &[1, 3][..],
            ),
            ([(wild, true), (1, true), (2, false), (3, true)], &[wild, 3]),
            (
                [(UNDATED, true), (1, true), (2, false), (3, true)],
                &[UNDATED, 3],
            ),
            ([(8, true), (1, true), (2, false), (9, true)], &[8]),
        ] {
            assert_eq!(beginnings(&mut DeviceMemory::default(), &states), expected);
        }
    }
}
