//! The status object and the last hour's history, as the API gives them.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::alarms::{Alarm, Alarms, ClearedAlarm};
use super::trend::Trend;
use super::{RATE_WINDOW, Reading, forecast};
use crate::fix::{LaneId, Millis};
use crate::format::Units;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct Status {
    pub version: String,
    pub now: Millis,
    pub time_zone: String,
    /// What people read distances in.
    #[serde(default)]
    pub units: Units,
    pub listen: BTreeMap<String, String>,
    /// The listeners that speak HTTPS.
    #[serde(default)]
    pub tls: Vec<String>,
    pub lanes: Lanes,
    pub history: CatchUp,
    pub devices: DeviceCounts,
    pub dead_letters: DeadLetterCount,
    pub store: StoreStatus,
    pub backup: BackupStatus,
    pub cache: CacheStatus,
    #[serde(default)]
    pub events: EventsStatus,
    /// By channel.
    #[serde(default)]
    pub notify: BTreeMap<String, ChannelStatus>,
    /// By destination.
    #[serde(default)]
    pub forward: BTreeMap<String, ForwardStatus>,
    /// Those that forward to this server, by name.
    #[serde(default)]
    pub depots: BTreeMap<String, DepotStatus>,
    pub process: Process,
    pub alarms: Vec<Alarm>,
    /// The last few since the server started, the latest first.
    #[serde(default)]
    pub cleared_alarms: Vec<ClearedAlarm>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct Lanes {
    pub live: LaneStatus,
    pub backfill: LaneStatus,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct LaneStatus {
    /// Acknowledged fixes that queries cannot see yet.
    pub depth: u64,
    pub bytes: u64,
    pub limit_bytes: u64,
    pub age_seconds: f64,
    pub in_per_second: u64,
    pub out_per_second: u64,
    pub paused: bool,
    /// While its fixes are refused: `disk_low`, `store_failing` or `lane_full`.
    pub refusing: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct CatchUp {
    pub devices_catching_up: u64,
    pub complete_in_seconds: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct DeviceCounts {
    pub total: u64,
    pub online: u64,
    pub held: u64,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct DeadLetterCount {
    pub count: u64,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct StoreStatus {
    pub fixes: u64,
    pub bytes: u64,
    pub segments: u64,
    pub free_bytes: u64,
    pub days_until_full: Option<u64>,
}

/// Both are null until a backup has finished.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct BackupStatus {
    pub last_taken: Option<Millis>,
    pub age_seconds: Option<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub(crate) struct CacheStatus {
    pub hits: u64,
    pub loads: u64,
    pub coalesced: u64,
    pub early_refreshes: u64,
    pub stale_served: u64,
    /// `closed`, `open` or `half_open`.
    pub breaker: String,
}

/// When both are 0, every event of the acknowledged fixes has been raised.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, ToSchema)]
pub(crate) struct EventsStatus {
    /// Not yet looked at.
    pub fixes_waiting: u64,
    /// Their events are to be worked out again, for fixes that came late.
    pub devices_waiting: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub(crate) struct ChannelStatus {
    /// Events and retractions that it has yet to take.
    pub waiting: u64,
    /// Given up since the server started, because too many were waiting.
    pub dropped: u64,
    /// Since the server started.
    pub last_delivered: Option<Millis>,
    /// Why the last try failed, if it did.
    pub error: Option<String>,
    /// Several tries in a row have, or it has dropped some, and it has not caught up since.
    pub failing: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub(crate) struct ForwardStatus {
    /// `office`, `s3` or `folder`.
    pub kind: String,
    /// Since it last had all that is stored here, or else was first named; 0 if it has all.
    pub behind_seconds: u64,
    /// It is further behind than its `alarm_after`.
    pub overdue: bool,
    /// Why the last try failed, if it did.
    pub error: Option<String>,
    /// Since the server started.
    pub last_delivered: Option<Millis>,
    /// Since the server started.
    pub sent_bytes: u64,
    /// The earliest time of what retention will soon remove and it has not been sent.
    pub unsent_expiring: Option<Millis>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub(crate) struct DepotStatus {
    /// For one that reports by a lake's folder, when that was written.
    pub last_contact: Millis,
    pub in_contact: bool,
    /// When it last had nothing left to send.
    pub current_as_of: Option<Millis>,
    /// It had more to send at its last contact.
    pub behind: bool,
    /// How many ids it has sent that are not its own. Their fixes are held.
    pub contested: u64,
    /// The first few.
    pub contested_devices: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct Process {
    pub uptime_seconds: u64,
    pub resident_bytes: u64,
    pub peak_resident_bytes: u64,
    pub connections: u64,
}

fn seconds(duration: Duration) -> f64 {
    duration.as_millis() as f64 / 1e3
}

impl LaneStatus {
    fn new(reading: &Reading, trend: &Trend, lane: LaneId) -> Self {
        let now = &reading.lanes[lane];
        let rates = trend.rates(reading, lane, RATE_WINDOW);
        Self {
            depth: now.entered - now.left,
            bytes: now.waiting_bytes,
            limit_bytes: now.limit_bytes,
            age_seconds: seconds(now.age),
            in_per_second: rates.inflow.round() as u64,
            out_per_second: rates.outflow.round() as u64,
            paused: now.paused,
            refusing: now.refusing.map(str::to_owned),
        }
    }
}

impl Status {
    pub(super) fn new(
        reading: &Reading,
        trend: &Trend,
        alarms: &Alarms,
        listen: BTreeMap<String, String>,
        time_zone: String,
        units: Units,
    ) -> Self {
        Self {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            now: reading.now,
            time_zone,
            units,
            listen,
            tls: Vec::new(),
            lanes: Lanes {
                live: LaneStatus::new(reading, trend, LaneId::Live),
                backfill: LaneStatus::new(reading, trend, LaneId::Backfill),
            },
            history: CatchUp {
                devices_catching_up: reading.devices_catching_up,
                complete_in_seconds: forecast::complete_in_seconds(reading, trend),
            },
            devices: DeviceCounts {
                total: reading.devices,
                online: reading.devices_online,
                held: reading.devices_held,
            },
            dead_letters: DeadLetterCount {
                count: reading.dead_letters,
            },
            store: StoreStatus {
                fixes: reading.store_fixes,
                bytes: reading.store_bytes,
                segments: reading.segments,
                free_bytes: reading.free_bytes,
                days_until_full: forecast::days_until_full(reading),
            },
            backup: BackupStatus {
                last_taken: reading.last_backup,
                age_seconds: reading
                    .last_backup
                    .map(|taken| reading.now.since(taken).as_secs()),
            },
            cache: reading.cache.clone(),
            events: reading.events,
            notify: reading.channels.clone(),
            forward: reading.destinations.clone(),
            depots: reading.depots.clone(),
            process: Process {
                uptime_seconds: reading.uptime.as_secs(),
                resident_bytes: reading.resident_bytes,
                peak_resident_bytes: reading.peak_resident_bytes,
                connections: reading.connections,
            },
            alarms: alarms.raised(),
            cleared_alarms: alarms.cleared(),
        }
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct History {
    pub step_seconds: u64,
    pub samples: Vec<HistorySample>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub(crate) struct HistorySample {
    time: Millis,
    /// The worst of the step.
    live_age_seconds: f64,
    live_in_per_second: u64,
    live_out_per_second: u64,
    backfill_in_per_second: u64,
    backfill_out_per_second: u64,
    backfill_depth: u64,
}

impl HistorySample {
    pub(super) fn new(reading: &Reading, trend: &Trend, worst_live_age: Duration) -> Self {
        let [live, backfill] = LaneId::BOTH.map(|lane| LaneStatus::new(reading, trend, lane));
        Self {
            time: reading.now,
            live_age_seconds: seconds(worst_live_age),
            live_in_per_second: live.in_per_second,
            live_out_per_second: live.out_per_second,
            backfill_in_per_second: backfill.in_per_second,
            backfill_out_per_second: backfill.out_per_second,
            backfill_depth: backfill.depth,
        }
    }
}
