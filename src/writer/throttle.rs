//! How much of its time the backfill writer works.
//!
//! Pressure halves the share. It grows back a step at a time, and only while both signals are under
//! half of their thresholds; between half and whole it holds still, so it does not oscillate.

use std::time::{Duration, Instant};

/// A change needs this long to show in the signals.
const ADJUST_EVERY: Duration = Duration::from_millis(500);
const RECOVERY_STEP: f64 = 0.05;
const LONGEST_REST: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug)]
pub(crate) struct ThrottleSettings {
    pub write_latency: Duration,
    pub live_age: Duration,
    /// Above zero, so that backfill never starves.
    pub least_share: f64,
}

pub(super) struct Throttle {
    settings: ThrottleSettings,
    share: f64,
    adjusted: Instant,
}

impl Throttle {
    pub(super) fn new(settings: ThrottleSettings, now: Instant) -> Self {
        Self {
            settings,
            share: 1.0,
            adjusted: now,
        }
    }

    pub(super) fn share(&self) -> f64 {
        self.share
    }

    pub(super) fn observe(&mut self, now: Instant, write_latency: Duration, live_age: Duration) {
        let periods = (now - self.adjusted).div_duration_f64(ADJUST_EVERY);
        if periods < 1.0 {
            return;
        }
        self.adjusted = now;
        let pressure = f64::max(
            write_latency.div_duration_f64(self.settings.write_latency),
            live_age.div_duration_f64(self.settings.live_age),
        );
        if pressure > 1.0 {
            self.share = (self.share / 2.0).max(self.settings.least_share);
        } else if pressure < 0.5 {
            self.share = (self.share + RECOVERY_STEP * periods).min(1.0);
        }
    }

    pub(super) fn rest_after(&self, worked: Duration) -> Duration {
        worked.mul_f64(1.0 / self.share - 1.0).min(LONGEST_REST)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SETTINGS: ThrottleSettings = ThrottleSettings {
        write_latency: Duration::from_millis(100),
        live_age: Duration::from_millis(500),
        least_share: 0.05,
    };

    /// The share after each of `steps` periods, on a disk whose latency depends on the share.
    fn run(
        throttle: &mut Throttle,
        steps: usize,
        latency_ms: impl Fn(f64) -> f64,
        live_age: Duration,
    ) -> Vec<f64> {
        let step = |_| {
            let latency = Duration::from_secs_f64(latency_ms(throttle.share()) / 1e3);
            throttle.observe(throttle.adjusted + ADJUST_EVERY, latency, live_age);
            throttle.share()
        };
        (0..steps).map(step).collect()
    }

    #[test]
    fn without_pressure_it_never_rests() {
        let mut throttle = Throttle::new(SETTINGS, Instant::now());
        run(&mut throttle, 10, |_| 5.0, Duration::ZERO);
        assert_eq!(
            throttle.rest_after(Duration::from_millis(10)),
            Duration::ZERO
        );
    }

    #[test]
    fn live_age_slows_it_to_a_floor_and_it_recovers() {
        let mut throttle = Throttle::new(SETTINGS, Instant::now());
        run(&mut throttle, 100, |_| 5.0, Duration::from_secs(9));
        assert_eq!(
            throttle.rest_after(Duration::from_millis(10)),
            Duration::from_millis(190)
        );
        let recovery = run(&mut throttle, 25, |_| 5.0, Duration::ZERO);
        assert!(
            recovery.is_sorted() && recovery[0] < 0.2 && recovery[24] == 1.0,
            "{recovery:?}"
        );
    }

    #[test]
    fn on_a_slow_disk_it_settles() {
        for full_speed_ms in [150.0, 300.0, 700.0] {
            let shares = run(
                &mut Throttle::new(SETTINGS, Instant::now()),
                100,
                |share| share * full_speed_ms,
                Duration::ZERO,
            );
            assert!(
                shares[10..]
                    .iter()
                    .all(|share| *share == shares[10] && share * full_speed_ms <= 100.0),
                "{shares:?}"
            );
        }
    }
}
