//! Every metric's name and meaning. Those that are not counted where they happen are set from a reading.

use metrics::{counter, describe_counter, describe_gauge, describe_histogram, gauge};

use super::{Reading, Status, alarms, forwarding};
use crate::fix::LaneId;

const COUNTED_ELSEWHERE: &[(&str, &str)] = &[
    (
        "trackyard_fixes_received_total",
        "Fixes acknowledged, by protocol.",
    ),
    (
        "trackyard_refusals_total",
        "Packets and requests that were not acknowledged, by reason.",
    ),
    (
        "trackyard_protocol_errors_total",
        "Corrupt frames and connections closed for their content or silence, by protocol.",
    ),
    (
        "trackyard_chatter_total",
        "Sound messages that hold no position, such as heartbeats, by protocol.",
    ),
    (
        "trackyard_unsupported_messages_total",
        "Sound messages of a kind that is not decoded, by protocol.",
    ),
    (
        "trackyard_unsupported_dropped_total",
        "Unsupported messages that were past their bound, and so not kept as dead letters.",
    ),
    (
        "trackyard_acks_delayed_total",
        "Backfill replies that were held back to slow their sender.",
    ),
    (
        "trackyard_fixes_dropped_total",
        "Fixes given up under drop-oldest.",
    ),
    (
        "trackyard_dead_letters_total",
        "Dead letters made, by reason.",
    ),
    ("trackyard_seals_total", "Heads sealed."),
    ("trackyard_compactions_total", "Merges finished."),
    (
        "trackyard_segment_bytes_written_total",
        "Bytes of Parquet written by seals and merges.",
    ),
    (
        "trackyard_derivations_total",
        "Views of a device's day that were worked out from its fixes.",
    ),
    ("trackyard_events_total", "Events raised, by kind."),
    (
        "trackyard_events_retracted_total",
        "Events that late fixes have shown not to have happened.",
    ),
    (
        "trackyard_notices_delivered_total",
        "Events and retractions that were taken, by channel.",
    ),
    (
        "trackyard_notices_dropped_total",
        "Events and retractions given up because too many were waiting, by channel.",
    ),
    (
        "trackyard_delivery_failures_total",
        "Messages that were not taken and are sent again, by channel.",
    ),
    (
        "trackyard_forward_failures_total",
        "Tries to forward that failed and are repeated, by destination.",
    ),
    (
        "trackyard_contested_fixes_not_held_total",
        "Fixes that a depot sent for another's device, and that found no room to be held.",
    ),
    (
        "trackyard_store_errors_total",
        "Failed attempts to write or seal, each of which is retried.",
    ),
    (
        "trackyard_password_checks_total",
        "Passwords that were offered, by outcome.",
    ),
    (
        "trackyard_tls_handshakes_total",
        "TLS handshakes, by outcome.",
    ),
    (
        "trackyard_queries_shed_total",
        "Queries turned away because their pool was full.",
    ),
    (
        "trackyard_answers_broken_off_total",
        "Large answers taken from readers who had stalled, to make room.",
    ),
];

pub(crate) fn describe_metrics() {
    for &(name, meaning) in COUNTED_ELSEWHERE {
        describe_counter!(name, meaning);
        // Those with labels appear with their first event.
        if !meaning.contains(", by ") {
            counter!(name).increment(0);
        }
    }
    describe_histogram!(
        "trackyard_commit_seconds",
        "How long a group commit takes, its fsync included."
    );
}

fn set_gauge(
    name: &'static str,
    meaning: &'static str,
    labels: &[(&'static str, &'static str)],
    value: f64,
) {
    describe_gauge!(name, meaning);
    gauge!(name, labels).set(value);
}

fn set_counter(
    name: &'static str,
    meaning: &'static str,
    labels: &[(&'static str, &'static str)],
    value: u64,
) {
    describe_counter!(name, meaning);
    counter!(name, labels).absolute(value);
}

pub(crate) fn export_metrics(reading: &Reading, status: &Status) {
    export_lanes(reading);
    export_alarms(status);
    export_cache(reading);
    export_channels(reading);
    forwarding::export_metrics(reading);
    export_gauges(reading, status);
}

fn export_lanes(reading: &Reading) {
    for (name, lane) in LaneId::BOTH
        .map(LaneId::name)
        .into_iter()
        .zip(reading.lanes)
    {
        let labels = [("lane", name)];
        set_counter(
            "trackyard_lane_in_total",
            "Fixes that have entered the lane.",
            &labels,
            lane.entered,
        );
        set_counter(
            "trackyard_lane_out_total",
            "Fixes that have left the lane.",
            &labels,
            lane.left,
        );
        set_gauge(
            "trackyard_lane_depth",
            "Acknowledged fixes that queries cannot see yet.",
            &labels,
            (lane.entered - lane.left) as f64,
        );
        set_gauge(
            "trackyard_lane_bytes",
            "The size of those fixes in the lane.",
            &labels,
            lane.waiting_bytes as f64,
        );
        set_gauge(
            "trackyard_lane_limit_bytes",
            "The lane's limit.",
            &labels,
            lane.limit_bytes as f64,
        );
        set_gauge(
            "trackyard_lane_age_seconds",
            "How long the oldest of them has waited.",
            &labels,
            lane.age.as_secs_f64(),
        );
    }
}

fn export_alarms(status: &Status) {
    for (name, ..) in alarms::RULES {
        let raised = status.alarms.iter().any(|alarm| alarm.name == name);
        set_gauge(
            "trackyard_alarm",
            "1 while the alarm is raised.",
            &[("name", name)],
            f64::from(raised),
        );
    }
}

fn export_channels(reading: &Reading) {
    const NAME: &str = "trackyard_notices_waiting";
    describe_gauge!(
        NAME,
        "Events and retractions that the channel has yet to take."
    );
    for (name, channel) in &reading.channels {
        gauge!(NAME, "channel" => name.clone()).set(channel.waiting as f64);
    }
}

fn export_cache(reading: &Reading) {
    let cache = &reading.cache;
    for (name, meaning, value) in [
        (
            "trackyard_cache_hits_total",
            "Answers served from the cache.",
            cache.hits,
        ),
        (
            "trackyard_cache_loads_total",
            "Answers worked out from the store.",
            cache.loads,
        ),
        (
            "trackyard_cache_coalesced_total",
            "Readers who waited for another's load.",
            cache.coalesced,
        ),
        (
            "trackyard_cache_early_refreshes_total",
            "Loads begun before their entry expired.",
            cache.early_refreshes,
        ),
        (
            "trackyard_cache_stale_served_total",
            "Outdated answers served in place of a load.",
            cache.stale_served,
        ),
    ] {
        set_counter(name, meaning, &[], value);
    }
}

fn export_gauges(reading: &Reading, status: &Status) {
    let or_nan = |value: Option<u64>| value.map_or(f64::NAN, |value| value as f64);
    for (name, meaning, value) in [
        (
            "trackyard_backfill_writer_ratio",
            "The share of its time that the backfill writer may work.",
            reading.backfill_share,
        ),
        (
            "trackyard_history_complete_in_seconds",
            "When history should be complete; NaN if unknown.",
            or_nan(status.history.complete_in_seconds),
        ),
        (
            "trackyard_disk_full_in_seconds",
            "When the disk should be full; NaN if unknown or never.",
            or_nan(status.store.days_until_full) * 86_400.0,
        ),
        (
            "trackyard_backup_age_seconds",
            "The age of the last finished backup; NaN if there is none.",
            or_nan(status.backup.age_seconds),
        ),
        (
            "trackyard_events_devices_waiting",
            "Devices whose events are to be worked out again, for fixes that came late.",
            reading.events.devices_waiting as f64,
        ),
        (
            "trackyard_devices",
            "Devices in the register.",
            reading.devices as f64,
        ),
        (
            "trackyard_devices_online",
            "Devices heard from lately.",
            reading.devices_online as f64,
        ),
        (
            "trackyard_devices_held",
            "Devices that await approval.",
            reading.devices_held as f64,
        ),
        (
            "trackyard_devices_catching_up",
            "Devices that are uploading their buffers.",
            reading.devices_catching_up as f64,
        ),
        (
            "trackyard_dead_letters_kept",
            "Dead letters now kept.",
            reading.dead_letters as f64,
        ),
        (
            "trackyard_store_fixes",
            "Fixes in heads and segments.",
            reading.store_fixes as f64,
        ),
        (
            "trackyard_store_bytes",
            "The size of the segments.",
            reading.store_bytes as f64,
        ),
        (
            "trackyard_store_segments",
            "Parquet files in use.",
            reading.segments as f64,
        ),
        (
            "trackyard_disk_free_bytes",
            "Free space on the data folder's disk.",
            reading.free_bytes as f64,
        ),
        (
            "trackyard_connections",
            "Open network connections.",
            reading.connections as f64,
        ),
        (
            "process_resident_memory_bytes",
            "Resident memory.",
            reading.resident_bytes as f64,
        ),
    ] {
        set_gauge(name, meaning, &[], value);
    }
}
