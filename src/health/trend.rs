//! The recent past of the counters, and what can be read from its shape.

use std::collections::VecDeque;
use std::time::Duration;

use super::Reading;
use crate::fix::LaneId;

/// The trend window is judged in this many parts.
const PARTS: u32 = 5;
/// A spike is measured against this many windows before it.
const BASELINE_WINDOWS: u32 = 6;

#[derive(Clone, Copy)]
struct Sample {
    at: Duration,
    entered: [u64; 2],
    left: [u64; 2],
    dead_letters: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Rates {
    pub inflow: f64,
    pub outflow: f64,
}

pub(super) struct Trend {
    window: Duration,
    samples: VecDeque<Sample>,
}

impl Trend {
    pub(super) fn new(window: Duration) -> Self {
        Self {
            window,
            samples: VecDeque::new(),
        }
    }

    pub(super) fn push(&mut self, reading: &Reading) {
        let kept = (self.window * (BASELINE_WINDOWS + 1)).max(super::FORECAST_WINDOW);
        self.samples.drain(
            ..self
                .samples
                .partition_point(|sample| sample.at + kept < reading.uptime),
        );
        let entered = reading.lanes.map(|lane| lane.entered);
        let left = reading.lanes.map(|lane| lane.left);
        self.samples.push_back(Sample {
            at: reading.uptime,
            entered,
            left,
            dead_letters: reading.dead_letters_ever,
        });
    }

    fn since(&self, start: Duration) -> impl Iterator<Item = &Sample> {
        self.samples
            .range(self.samples.partition_point(|sample| sample.at < start)..)
    }

    /// Per second, over the last `window`, or since the lane's counters began to move if that is less.
    pub(super) fn rates(&self, reading: &Reading, lane: LaneId, window: Duration) -> Rates {
        let now = &reading.lanes[lane];
        let mut samples = self.since(reading.uptime.saturating_sub(window));
        let Some(oldest) = samples.next() else {
            return Rates::default();
        };
        let unmoved = |sample: &&Sample| {
            (sample.entered[lane], sample.left[lane]) == (oldest.entered[lane], oldest.left[lane])
        };
        let from = samples.take_while(unmoved).last().unwrap_or(oldest);
        let seconds = reading
            .uptime
            .saturating_sub(from.at)
            .as_secs_f64()
            .max(1.0);
        Rates {
            inflow: now.entered.saturating_sub(from.entered[lane]) as f64 / seconds,
            outflow: now.left.saturating_sub(from.left[lane]) as f64 / seconds,
        }
    }

    /// The gap between what has entered and left a lane, at its narrowest in each part of the window.
    /// Taking the narrowest leaves out the fixes that are merely passing through.
    fn gaps(&self, now: Duration, lane: LaneId) -> Option<Vec<u64>> {
        let start = now.checked_sub(self.window)?;
        let part = self.window / PARTS;
        let narrowest = |number: u32| {
            let samples = self
                .since(start + part * number)
                .take_while(|sample| sample.at <= start + part * (number + 1));
            samples
                .map(|sample| sample.entered[lane] - sample.left[lane])
                .min()
        };
        (0..PARTS).map(narrowest).collect()
    }

    /// By how many fixes a second the gap has widened, if it did in every part of the window.
    pub(super) fn widening(&self, reading: &Reading, lane: LaneId) -> Option<f64> {
        let gaps = self
            .gaps(reading.uptime, lane)
            .filter(|gaps| gaps.is_sorted_by(|a, b| a < b))?;
        let grown = (gaps[gaps.len() - 1] - gaps[0]) as f64;
        // What a healthy writer has in hand: a twentieth of a second's inflow.
        let noise = self.rates(reading, lane, self.window).inflow / 20.0;
        (grown > noise).then(|| grown / (self.window / PARTS * (PARTS - 1)).as_secs_f64())
    }

    pub(super) fn has_stopped_widening(&self, reading: &Reading, lane: LaneId) -> bool {
        self.gaps(reading.uptime, lane)
            .is_none_or(|gaps| gaps[gaps.len() - 1] <= gaps[gaps.len() - 2])
    }

    /// The new dead letters in the window, and in an average window before it.
    pub(super) fn dead_letters(&self, reading: &Reading) -> (u64, f64) {
        let (Some(oldest), Some(start)) = (
            self.samples.front(),
            self.since(reading.uptime.saturating_sub(self.window))
                .next(),
        ) else {
            return (0, 0.0);
        };
        let windows_before = (start.at - oldest.at)
            .div_duration_f64(self.window)
            .max(1.0);
        (
            reading.dead_letters_ever - start.dead_letters,
            (start.dead_letters - oldest.dead_letters) as f64 / windows_before,
        )
    }
}
