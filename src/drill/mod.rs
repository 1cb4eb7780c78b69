//! A simulated fleet, which knows a server only through its sockets, and the rehearsals that use it.

mod alerts;
mod capacity;
mod demo;
mod head_office;
mod ledger;
mod link;
mod live;
mod maps;
mod outsiders;
mod probes;
mod readiness;
mod relay;
mod rules;
mod stampede;
mod storm;
mod target;
mod timetable;
mod tracker;
mod vehicle;
mod webhook;

use std::time::Duration;

use hdrhistogram::Histogram;
use serde::Serialize;
use serde_json::json;

pub(crate) use capacity::{CapacityPlan, capacity};
pub(crate) use demo::{SETTINGS as DEMO_SETTINGS, demo};
pub(crate) use outsiders::Outsiders;
pub(crate) use stampede::{StampedePlan, stampede};
pub(crate) use storm::{StormPlan, storm};
pub(crate) use target::Target;

/// Told the name of the current phase, how much of it is done, and how much there is.
pub(crate) type Progress<'a> = &'a dyn Fn(&'static str, u64, u64);

#[derive(Serialize)]
pub(crate) struct Report {
    pub passed: bool,
    /// Why it did not.
    pub failures: Vec<String>,
    #[serde(flatten)]
    pub figures: serde_json::Value,
}

/// What an optional part of a drill adds to its report.
struct Findings {
    name: &'static str,
    figures: serde_json::Value,
    checks: Vec<(bool, String)>,
}

impl Report {
    /// Each check is a condition that must hold, and what to say if it does not.
    fn new(figures: serde_json::Value, checks: impl IntoIterator<Item = (bool, String)>) -> Self {
        let failures: Vec<_> = checks
            .into_iter()
            .filter(|(holds, _)| !holds)
            .map(|(_, failure)| failure)
            .collect();
        Self {
            passed: failures.is_empty(),
            failures,
            figures,
        }
    }
}

fn duration(text: &str) -> Result<Duration, humantime::DurationError> {
    humantime::parse_duration(text)
}

/// The most that a server may take and still pass.
#[derive(Clone, Copy, clap::Args)]
pub(crate) struct Limits {
    /// Fail if a live fix waits longer than this to be queryable
    #[arg(long, default_value = "1s", value_parser = duration, value_name = "TIME")]
    max_live_age: Duration,
    /// Fail if the server's peak memory is larger
    #[arg(long, default_value = "512MiB", value_name = "SIZE")]
    max_memory: bytesize::ByteSize,
}

impl Limits {
    fn checks(&self, live_age_seconds: f64, peak_bytes: u64) -> [(bool, String); 2] {
        [
            (
                live_age_seconds < self.max_live_age.as_secs_f64(),
                format!("a live fix waited {live_age_seconds} s"),
            ),
            (
                peak_bytes < self.max_memory.0,
                format!(
                    "the server's memory reached {}",
                    bytesize::ByteSize(peak_bytes)
                ),
            ),
        ]
    }
}

/// Of times in microseconds.
fn percentiles(times: &Histogram<u64>) -> serde_json::Value {
    let ms = |quantile: f64| rounded(times.value_at_quantile(quantile) as f64 / 1e3);
    json!({"count": times.len(), "p50_ms": ms(0.5), "p99_ms": ms(0.99), "max_ms": ms(1.0)})
}

fn rounded(number: f64) -> f64 {
    (number * 100.0).round() / 100.0
}
