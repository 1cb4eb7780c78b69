//! Gathers the plain numbers that `health` works from.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{Node, Role};
use crate::db::{self, RESUME_PATIENCE};
use crate::fix::{LaneId, Millis, TimeRange, time};
use crate::fleet::{CountsByGroup, DeviceCounts, Groups};
use crate::health::{
    self, AlarmChange, AlarmSettings, CacheStatus, History, LaneReading, Monitor, Reading, Status,
};

const DAY: Duration = Duration::from_secs(24 * 3600);
/// About a hundred times what counting a device takes, so that status may be read however often.
const COUNT_AGE_PER_DEVICE: Duration = Duration::from_micros(30);
const OLDEST_COUNT: Duration = Duration::from_secs(3);
/// No commit, and no turn of the live writer, takes this long in a server that is working.
const STUCK_AFTER: Duration = Duration::from_secs(45);
/// Long enough for `alarms.command` to be told first.
const LATCHED_AFTER: Duration = Duration::from_secs(3);
/// With this much free, RocksDB has no reason left not to resume after a full disk.
const ROOM_TO_RESUME_BYTES: u64 = 256 << 20;

pub(super) struct Vitals {
    started: Instant,
    monitor: Mutex<Monitor>,
    disk_last_full: Mutex<Instant>,
    /// With the time until which it will do.
    device_counts: Mutex<(CountsByGroup, Instant)>,
    /// What is failing in the background, and why.
    failures: Mutex<BTreeMap<&'static str, String>>,
    certificate_failure: Mutex<Option<String>>,
    /// Alarms raised and cleared, for `alarms.command`.
    pub changes: (
        crossbeam_channel::Sender<AlarmChange>,
        crossbeam_channel::Receiver<AlarmChange>,
    ),
}

impl Vitals {
    pub(super) fn new(alarms: AlarmSettings) -> Self {
        let started = Instant::now();
        let changes = crossbeam_channel::bounded(64);
        Self {
            started,
            disk_last_full: started.into(),
            monitor: Monitor::new(alarms).into(),
            device_counts: (CountsByGroup::default(), started).into(),
            failures: Mutex::default(),
            certificate_failure: Mutex::default(),
            changes,
        }
    }

    pub(super) fn note_outcome(&self, task: &'static str, failure: Option<impl std::fmt::Display>) {
        let mut failures = self.failures.lock();
        match failure {
            Some(error) => failures.insert(task, format!("{task} is failing: {error}")),
            None => failures.remove(task),
        };
    }
}

impl Node {
    pub(crate) fn note_certificate_failure(&self, failure: Option<String>) {
        *self.vitals.certificate_failure.lock() = failure;
    }

    pub(crate) fn status(&self) -> Status {
        self.status_of(&self.reading(self.device_counts(&Groups::ALL)))
    }

    pub(crate) fn history(&self) -> History {
        self.vitals.monitor.lock().history()
    }

    /// Brings up to date the metrics that are not counted where they happen.
    pub(crate) fn export_metrics(&self) {
        let reading = self.reading(self.device_counts(&Groups::ALL));
        health::export_metrics(&reading, &self.status_of(&reading));
    }

    /// False if a restart is the best hope. A paused lane or a full disk is not that.
    pub(crate) fn is_making_progress(&self) -> bool {
        let is_latched = self
            .services
            .db
            .failure()
            .is_some_and(|failure| !failure.latest.is_lack_of_space());
        !is_latched
            && self
                .services
                .queue
                .stuck_for()
                .max(self.services.writers.live_stuck_for())
                < STUCK_AFTER
    }

    /// Why the database has to be opened again before it takes another write, if it does.
    pub(crate) fn needs_restart(&self) -> Option<db::Error> {
        let failure = self.services.db.failure()?;
        let is_latched = match failure.latest.is_lack_of_space() {
            true => {
                failure
                    .since
                    .max(*self.vitals.disk_last_full.lock())
                    .elapsed()
                    > RESUME_PATIENCE
            }
            false => failure.since.elapsed() > LATCHED_AFTER,
        };
        is_latched.then_some(failure.latest)
    }

    fn status_of(&self, reading: &Reading) -> Status {
        let listen = self
            .services
            .ingest
            .listening
            .get()
            .cloned()
            .unwrap_or_default();
        let zone = time::zone_name(&self.services.queries.settings.zone);
        let monitor = self.vitals.monitor.lock();
        Status {
            tls: self
                .config
                .tls_listeners()
                .map(|service| service.name().to_owned())
                .collect(),
            ..monitor.status(reading, listen, zone, self.config.units)
        }
    }

    pub(super) fn watch_disk(&self) {
        let free_bytes = self.services.disk.free_bytes(self.services.db.is_failing());
        self.services
            .ingest
            .free_bytes
            .store(free_bytes, Ordering::Relaxed);
        if free_bytes < ROOM_TO_RESUME_BYTES {
            *self.vitals.disk_last_full.lock() = Instant::now();
        }
    }

    pub(super) fn judge_alarms(&self) {
        if self.role != Role::Server {
            return;
        }
        // The reading is taken under the lock, so that the monitor gets them in order.
        let mut monitor = self.vitals.monitor.lock();
        // No alarm needs the devices counted, which for a large fleet would keep an idle server busy.
        for change in monitor.observe(&self.reading(DeviceCounts::default())) {
            tracing::warn!(
                alarm = change.alarm.name,
                "{}: {}",
                change.state,
                change.alarm.message
            );
            if !self.config.alarms.command.is_empty()
                && self.vitals.changes.0.try_send(change).is_err()
            {
                tracing::error!("alarms.command is too far behind to be told of this");
            }
        }
    }

    pub(crate) fn device_counts(&self, reader: &Groups) -> DeviceCounts {
        let (counts, valid_until) = &mut *self.vitals.device_counts.lock();
        let started = Instant::now();
        if started >= *valid_until {
            *counts = self.services.fleet.count_devices();
            let devices = self.services.fleet.register.len() as u32;
            *valid_until = started + (COUNT_AGE_PER_DEVICE * devices).min(OLDEST_COUNT);
        }
        counts.seen_by(reader)
    }

    /// Over the past week, or as much of it as has fixes.
    fn bytes_per_day(&self, now: Millis) -> Option<f64> {
        let (bytes, first) = self.services.store.written_in(TimeRange {
            from: now - 7 * DAY,
            to: now,
        })?;
        let span = now.since(first);
        (span >= DAY / 24).then(|| bytes as f64 / span.div_duration_f64(DAY))
    }

    fn reading(&self, devices: DeviceCounts) -> Reading {
        let now = Millis::now();
        let totals = self.services.store.size();
        let letters = self.services.queue.dead_letters.tally();
        let per_day = self.bytes_per_day(now);
        let retention = &self.config.store;
        let by_age = retention
            .keep
            .value
            .zip(per_day)
            .map(|(keep, per_day)| (keep.div_duration_f64(DAY) * per_day) as u64);
        let database_failure = self
            .services
            .db
            .failure()
            .map(|failure| format!("nothing is acknowledged, because {}", failure.latest));
        let (resident_bytes, peak_resident_bytes) = memory();
        Reading {
            uptime: self.vitals.started.elapsed(),
            now,
            lanes: LaneId::BOTH.map(|lane| self.lane_reading(lane)),
            dropped: self.services.writers.dropped(),
            backfill_share: self.services.writers.backfill_share(),
            devices: devices.total,
            devices_online: devices.online,
            devices_held: devices.held,
            devices_catching_up: devices.catching_up,
            still_to_send: devices.still_to_send,
            dead_letters: letters.count,
            dead_letters_ever: letters.last_id,
            dead_letters_full: self.services.queue.dead_letters.fullness() >= 1.0,
            held_full: self.services.ingest.held.is_full(),
            register_full: self.services.fleet.register.lack_of_room(),
            store_fixes: totals.fixes,
            store_bytes: totals.bytes,
            segments: totals.segments,
            damaged_segments: totals.damaged_segments,
            store_bytes_per_day: per_day,
            store_bound_bytes: by_age.into_iter().chain(retention.max_size.value).min(),
            free_bytes: self.services.ingest.free_bytes.load(Ordering::Relaxed),
            reserve_bytes: retention.min_free_disk.value,
            certificate_failure: self.vitals.certificate_failure.lock().clone(),
            store_failure: self
                .services
                .writers
                .failure()
                .or(database_failure)
                .or_else(|| self.vitals.failures.lock().values().next().cloned()),
            data_loss: self.services.losses.describe(&self.services.queue),
            last_backup: self.services.backups.last_written(),
            clock_doubt: self.services.fleet.clock.doubt(),
            clock_skew_ms: now.get() - self.services.fleet.clock.present_at(now).agreed.get(),
            cache: self.cache_status(),
            events: self.services.events.status(),
            channels: self.services.channels.statuses(&self.services.events),
            destinations: self
                .services
                .forwarding
                .statuses(retention.keep.value, retention.max_size.value),
            depots: crate::ops::depots::statuses(&self.services.fleet),
            resident_bytes,
            peak_resident_bytes,
            connections: self.connections.open() as u64,
        }
    }

    fn lane_reading(&self, lane: LaneId) -> LaneReading {
        let refusal = self.services.ingest.refusal_in(lane);
        let lane = &self.services.queue.lanes[lane];
        let state = lane.state();
        LaneReading {
            entered: state.tail.fixes,
            left: state.written.fixes,
            waiting_bytes: state.waiting_bytes(),
            limit_bytes: lane.settings.limit_bytes,
            age: if state.depth() == 0 {
                Duration::ZERO
            } else {
                lane.age()
            },
            paused: state.paused,
            full: lane.is_full(),
            refusing: refusal.map(|refusal| refusal.reason()),
        }
    }

    fn cache_status(&self) -> CacheStatus {
        let cache = &self.services.queries.cache;
        let read = |counter: &std::sync::atomic::AtomicU64| counter.load(Ordering::Relaxed);
        CacheStatus {
            hits: read(&cache.counters.hits),
            loads: read(&cache.counters.loads),
            coalesced: read(&cache.counters.coalesced),
            early_refreshes: read(&cache.counters.early_refreshes),
            stale_served: read(&cache.counters.stale_served),
            breaker: cache.breaker_state().to_owned(),
        }
    }
}

/// Resident now, and at most so far.
fn memory() -> (u64, u64) {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let bytes = |field: &str| {
        let kib = status.lines().find_map(|line| {
            line.strip_prefix(field)?
                .split_whitespace()
                .next()?
                .parse::<u64>()
                .ok()
        });
        kib.unwrap_or(0) << 10
    };
    (bytes("VmRSS:"), bytes("VmHWM:"))
}
