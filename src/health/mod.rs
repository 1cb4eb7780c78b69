//! One reading of plain numbers, taken every second, is behind status, metrics, forecasts and alarms.

mod advice;
mod alarms;
mod export;
mod forecast;
mod forwarding;
mod status;
#[cfg(test)]
mod tests;
mod trend;

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use crate::fix::{LaneId, Millis};
use crate::format::Units;
use alarms::Alarms;
pub(crate) use alarms::{Alarm, AlarmChange, AlarmSettings};
pub(crate) use export::{describe_metrics, export_metrics};
pub(crate) use status::{
    CacheStatus, ChannelStatus, DepotStatus, DeviceCounts, EventsStatus, ForwardStatus, History,
    HistorySample, LaneStatus, Status,
};
use trend::Trend;

const RATE_WINDOW: Duration = Duration::from_secs(5);
const FORECAST_WINDOW: Duration = Duration::from_secs(15);
const HISTORY_STEP: Duration = Duration::from_secs(5);
const HISTORY_SAMPLES: usize = 720;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LaneReading {
    /// Fixes that have ever entered and left it.
    pub entered: u64,
    pub left: u64,
    pub waiting_bytes: u64,
    pub limit_bytes: u64,
    pub age: Duration,
    pub paused: bool,
    pub full: bool,
    /// The reason for which its fixes are being refused.
    pub refusing: Option<&'static str>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Reading {
    /// Monotonic, so that a wrong clock bends no trend.
    pub uptime: Duration,
    pub now: Millis,
    pub lanes: [LaneReading; 2],
    pub dropped: u64,
    pub backfill_share: f64,
    pub devices: u64,
    pub devices_online: u64,
    pub devices_held: u64,
    pub devices_catching_up: u64,
    pub still_to_send: u64,
    pub dead_letters: u64,
    pub dead_letters_ever: u64,
    pub dead_letters_full: bool,
    pub held_full: bool,
    pub register_full: Option<String>,
    pub store_fixes: u64,
    pub store_bytes: u64,
    pub segments: u64,
    pub damaged_segments: u64,
    pub store_bytes_per_day: Option<f64>,
    /// The size at which retention will hold the store, if any will.
    pub store_bound_bytes: Option<u64>,
    pub free_bytes: u64,
    pub reserve_bytes: u64,
    pub store_failure: Option<String>,
    /// Why the certificate's files cannot be used, now or soon.
    pub certificate_failure: Option<String>,
    pub data_loss: Option<String>,
    pub last_backup: Option<Millis>,
    pub clock_doubt: Option<&'static str>,
    /// How far the server's clock is ahead of a quorum of trackers.
    pub clock_skew_ms: i64,
    pub cache: CacheStatus,
    pub events: EventsStatus,
    pub channels: BTreeMap<String, ChannelStatus>,
    pub destinations: BTreeMap<String, ForwardStatus>,
    pub depots: BTreeMap<String, DepotStatus>,
    pub resident_bytes: u64,
    pub peak_resident_bytes: u64,
    pub connections: u64,
}

pub(crate) struct Monitor {
    trend: Trend,
    alarms: Alarms,
    history: VecDeque<HistorySample>,
    history_due: Duration,
    worst_live_age: Duration,
}

impl Monitor {
    pub(crate) fn new(settings: AlarmSettings) -> Self {
        let trend = Trend::new(settings.trend_window);
        Self {
            trend,
            alarms: Alarms::new(settings),
            history: VecDeque::new(),
            history_due: Duration::ZERO,
            worst_live_age: Duration::ZERO,
        }
    }

    /// Returns the alarms that this reading raised or cleared.
    pub(crate) fn observe(&mut self, reading: &Reading) -> Vec<AlarmChange> {
        self.trend.push(reading);
        self.worst_live_age = self.worst_live_age.max(reading.lanes[LaneId::Live].age);
        if reading.uptime >= self.history_due {
            self.history_due =
                HISTORY_STEP * (reading.uptime.div_duration_f64(HISTORY_STEP) as u32 + 1);
            if self.history.len() == HISTORY_SAMPLES {
                self.history.pop_front();
            }
            self.history.push_back(HistorySample::new(
                reading,
                &self.trend,
                std::mem::take(&mut self.worst_live_age),
            ));
        }
        self.alarms.judge(reading, &self.trend)
    }

    pub(crate) fn status(
        &self,
        reading: &Reading,
        listen: BTreeMap<String, String>,
        time_zone: String,
        units: Units,
    ) -> Status {
        Status::new(reading, &self.trend, &self.alarms, listen, time_zone, units)
    }

    pub(crate) fn history(&self) -> History {
        History {
            step_seconds: HISTORY_STEP.as_secs(),
            samples: self.history.iter().cloned().collect(),
        }
    }
}
