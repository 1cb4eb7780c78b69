//! Estimates what a tracker still has buffered: the part of its silence that its uploads have not
//! covered yet, at the rate of fixes that they show. It may upload oldest or newest first.

use std::time::Duration;

use crate::fix::{Bundle, Millis};

/// No tracker keeps fixes for longer.
pub(crate) const LONGEST_BUFFER: Duration = Duration::from_secs(60 * 24 * 3600);
/// Longer than a tracker waits before it resends.
const OVER_AFTER: Duration = Duration::from_secs(45);

/// Old fixes that a tracker has sent from its buffer.
#[derive(Clone, Copy, Debug)]
pub(super) struct Buffered {
    first: Millis,
    last: Millis,
    count: u64,
}

impl Buffered {
    /// None if it is too old to be from any buffer.
    pub(super) fn of(bundle: &Bundle<'_>, now: Millis) -> Option<Self> {
        let buffered = Self {
            first: bundle.earliest,
            last: bundle.latest,
            count: bundle.rows as u64,
        };
        (buffered.first >= now - LONGEST_BUFFER).then_some(buffered)
    }

    fn joined(self, other: Self) -> Self {
        Self {
            first: self.first.min(other.first),
            last: self.last.max(other.last),
            count: self.count + other.count,
        }
    }
}

/// The present, for one device.
#[derive(Clone, Copy)]
pub(super) struct DeviceTime {
    /// By its own clock, as far as that is known.
    pub now: Millis,
    pub uptime: Duration,
    pub live_window: Duration,
}

#[derive(Default)]
pub(super) struct Backlog {
    /// The newest fix before the silence, and the first live one after it.
    silence: Option<(Millis, Option<Millis>)>,
    /// With the uptime of the last progress.
    uploaded: Option<(Buffered, Duration)>,
    /// The last upload, and how often it has come again.
    last: Option<(Buffered, u8)>,
}

impl Backlog {
    /// `known` is the newest fix from before the packet that brought `newest`.
    pub(super) fn note_newest(&mut self, known: Option<Millis>, newest: Millis, time: DeviceTime) {
        if self.uploaded.is_some() && self.under_way(time).is_none() {
            self.end();
        }
        let is_live = |fix: Millis| time.now.since(fix) <= time.live_window;
        match (&mut self.silence, known) {
            (Some((_, resumed @ None)), _) if is_live(newest) => *resumed = Some(newest),
            (_, Some(known)) if self.uploaded.is_none() && !is_live(known) && newest > known => {
                let began = known.max(time.now - LONGEST_BUFFER);
                self.silence = Some((began, is_live(newest).then_some(newest)));
            }
            _ => {}
        }
    }

    /// One repeat may be for a lost ack. More are a parked tracker's last fix.
    pub(super) fn note_buffered(&mut self, buffered: Buffered, uptime: Duration) {
        let repeated = self
            .last
            .filter(|(last, _)| last.first <= buffered.first && buffered.last <= last.last);
        let (last, repeats) = repeated.map_or((buffered, 0), |(last, repeats)| {
            (last, repeats.saturating_add(1))
        });
        self.last = Some((last, repeats));
        match repeats {
            0 => {
                self.uploaded = Some((
                    self.uploaded
                        .map_or(buffered, |(earlier, _)| earlier.joined(buffered)),
                    uptime,
                ))
            }
            1 => {}
            _ => self.end(),
        }
    }

    pub(super) fn end(&mut self) {
        self.silence = None;
        self.uploaded = None;
    }

    /// Nothing that it still has to send is known to be dated before this.
    pub(super) fn start(&self) -> Option<Millis> {
        let (uploaded, _) = self.uploaded?;
        Some(
            self.silence
                .map_or(uploaded.first, |(began, _)| began.min(uploaded.first)),
        )
    }

    fn under_way(&self, time: DeviceTime) -> Option<Buffered> {
        self.uploaded
            .filter(|(_, at)| time.uptime.saturating_sub(*at) <= OVER_AFTER)
            .map(|(uploaded, _)| uploaded)
    }

    /// None unless it is catching up.
    pub(super) fn still_to_send(&self, time: DeviceTime) -> Option<u64> {
        let uploaded = self.under_way(time)?;
        let interval =
            uploaded.last.since(uploaded.first).as_secs_f64() / (uploaded.count - 1).max(1) as f64;
        let (began, resumed) = self.silence.unwrap_or((uploaded.first, None));
        // The last minutes of the silence are young enough for the live lane.
        let ended = resumed.unwrap_or(time.now) - time.live_window;
        let uncovered = (uploaded.first.since(began) + ended.since(uploaded.last)).as_secs_f64();
        let fixes = if interval > 0.0 {
            uncovered / interval
        } else {
            1.0
        };
        // Less than a minute is the slack between one packet and the next.
        (uncovered > 60.0_f64.max(2.0 * interval)).then_some(fixes as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WINDOW: Duration = Duration::from_secs(300);

    #[test]
    fn either_order_of_upload_gives_what_is_left() {
        let time = DeviceTime {
            now: Millis::new(7_500_000),
            uptime: Duration::ZERO,
            live_window: WINDOW,
        };
        // A fix every 10 s; 720 of those in the silence are too old for the live lane.
        let fixes = |first: i64, last: i64| Buffered {
            first: Millis::new(first * 10_000),
            last: Millis::new(last * 10_000),
            count: (last - first + 1) as u64,
        };
        for (newest, uploads) in [
            (Millis::new(2_000_000), [fixes(1, 200), fixes(201, 720)]),
            (time.now, [fixes(521, 720), fixes(1, 520)]),
        ] {
            let mut backlog = Backlog::default();
            backlog.note_newest(Some(Millis::new(0)), newest, time);
            backlog.note_buffered(uploads[0], time.uptime);
            assert_eq!(backlog.still_to_send(time), Some(521));
            backlog.note_buffered(uploads[1], time.uptime);
            assert_eq!(backlog.still_to_send(time), None);
        }
    }
}
