//! A circuit breaker: closed while loads are quick and succeed, open for a while once they are not,
//! then half open, letting one load through at a time until a few in a row have gone well.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

const WINDOW: Duration = Duration::from_secs(30);
const WINDOW_SAMPLES: usize = 200;
const PROBES_TO_CLOSE: u32 = 3;
/// With nothing to probe it for this long, it closes: there is no load left to protect against.
const CLOSES_UNPROBED_AFTER: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug)]
pub(crate) struct BreakerSettings {
    /// It opens when most interactive loads take longer.
    pub latency: Duration,
    pub failure_share: f64,
    pub min_samples: usize,
    pub open_for: Duration,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Outcome {
    /// With its latency, unless it was a long scan.
    Succeeded(Option<Duration>),
    Failed,
    NeverRan,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Permit {
    Ordinary,
    Probe,
}

enum State {
    Closed(VecDeque<(Instant, Outcome)>),
    Open {
        until: Instant,
        probing: bool,
        passed: u32,
    },
}

pub(super) struct Breaker {
    settings: BreakerSettings,
    state: State,
}

impl Breaker {
    pub(super) fn new(settings: BreakerSettings) -> Self {
        Self {
            settings,
            state: State::Closed(VecDeque::new()),
        }
    }

    fn close_if_unprobed(&mut self, now: Instant) {
        if matches!(self.state, State::Open { until, probing: false, .. } if now >= until + CLOSES_UNPROBED_AFTER)
        {
            self.state = State::Closed(VecDeque::new());
        }
    }

    pub(super) fn state(&mut self, now: Instant) -> &'static str {
        self.close_if_unprobed(now);
        match self.state {
            State::Closed(_) => "closed",
            State::Open { until, .. } if now < until => "open",
            State::Open { .. } => "half_open",
        }
    }

    pub(super) fn admit(&mut self, now: Instant) -> Option<Permit> {
        self.close_if_unprobed(now);
        match &mut self.state {
            State::Closed(_) => Some(Permit::Ordinary),
            State::Open { until, probing, .. } => {
                (now >= *until && !std::mem::replace(probing, true)).then_some(Permit::Probe)
            }
        }
    }

    pub(super) fn record(&mut self, now: Instant, permit: Permit, outcome: Outcome) {
        let settings = self.settings;
        let is_slow = |outcome: Outcome| matches!(outcome, Outcome::Succeeded(Some(latency)) if latency > settings.latency);
        let opened = State::Open {
            until: now + settings.open_for,
            probing: false,
            passed: 0,
        };
        match &mut self.state {
            State::Closed(samples) if outcome != Outcome::NeverRan => {
                samples.retain(|(at, _)| now - *at < WINDOW);
                if samples.len() >= WINDOW_SAMPLES.max(settings.min_samples) {
                    samples.pop_front();
                }
                samples.push_back((now, outcome));
                let number = |matches: &dyn Fn(Outcome) -> bool| {
                    samples
                        .iter()
                        .filter(|(_, outcome)| matches(*outcome))
                        .count()
                };
                let interactive = number(&|outcome| matches!(outcome, Outcome::Succeeded(Some(_))));
                let failing = number(&|outcome| outcome == Outcome::Failed) as f64
                    > settings.failure_share * samples.len() as f64;
                if (failing && samples.len() >= settings.min_samples)
                    || (interactive >= settings.min_samples && 2 * number(&is_slow) > interactive)
                {
                    self.state = opened;
                }
            }
            State::Open {
                probing, passed, ..
            } if permit == Permit::Probe => {
                *probing = false;
                *passed += u32::from(outcome != Outcome::NeverRan);
                if outcome == Outcome::Failed || is_slow(outcome) {
                    self.state = opened;
                } else if *passed == PROBES_TO_CLOSE {
                    self.state = State::Closed(VecDeque::new());
                }
            }
            _ => {}
        }
    }
}
