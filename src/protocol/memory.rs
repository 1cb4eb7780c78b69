//! What decoders remember of a device from one message to the next, and across its connections.
//!
//! It tells a change from a repetition. It is not stored, so after a restart a state is news again.

use crate::fix::Millis;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct DeviceMemory {
    /// Whether the device has had a position.
    pub has_history: bool,
    ignition: Option<bool>,
    /// At most one for each alarm.
    episodes: Vec<Episode>,
}

/// The latest time that a lasting alarm was on.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Episode {
    alarm: &'static str,
    first: Millis,
    last: Millis,
    is_over: bool,
}

impl DeviceMemory {
    /// Says whether it is news.
    pub(super) fn note_ignition(&mut self, is_on: bool) -> bool {
        let before = self.ignition.replace(is_on);
        before.map_or(self.has_history, |was_on| was_on != is_on)
    }

    /// For an alarm that every message repeats while its cause lasts. Says whether it began at
    /// `time`, and says the same again if a message of its latest episode is resent.
    pub(super) fn note_alarm(&mut self, alarm: &'static str, is_on: bool, time: Millis) -> bool {
        let mut episodes = self.episodes.iter_mut();
        match episodes.find(|episode| episode.alarm == alarm) {
            None if !is_on => false,
            Some(episode) if !is_on => {
                episode.is_over |= time >= episode.last;
                false
            }
            Some(episode) if episode.includes(time) => {
                episode.last = episode.last.max(time);
                time == episode.first
            }
            Some(episode) => {
                *episode = Episode::begin(alarm, time);
                true
            }
            None => {
                self.episodes.push(Episode::begin(alarm, time));
                true
            }
        }
    }
}

impl Episode {
    fn begin(alarm: &'static str, time: Millis) -> Self {
        Self {
            alarm,
            first: time,
            last: time,
            is_over: false,
        }
    }

    fn includes(&self, time: Millis) -> bool {
        time >= self.first && (time <= self.last || !self.is_over)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lasting_alarm_begins_once_however_its_messages_are_resent() {
        let mut memory = DeviceMemory::default();
        let mut beginnings = |states: &[(i64, bool)]| {
            let mut begins = |(time, is_on): &&(i64, bool)| {
                memory.note_alarm("power_cut", *is_on, Millis::new(*time))
            };
            let begun = states.iter().filter(|state| begins(state));
            begun.map(|(time, _)| *time).collect::<Vec<_>>()
        };
        let first = [(1, false), (2, true), (3, true)];
        let second = [(4, true), (5, false)];
        assert_eq!(beginnings(&first), [2]);
        assert_eq!(beginnings(&first), [2]);
        assert_eq!(beginnings(&second), [0; 0]);
        assert_eq!(beginnings(&second), [0; 0]);
        assert_eq!(beginnings(&[(6, true), (7, true)]), [6]);
    }
}
