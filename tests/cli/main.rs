//! Behaviour, through the real binary, sockets and disk. Ignored tests need root or `../shared`.

mod access;
mod backups;
mod clock;
mod completeness;
mod crashes;
mod damage;
mod dead_letters;
mod delivery;
mod diagnosis;
mod drills;
mod editing;
mod events;
mod every_route;
mod field_cases;
mod files;
mod flow_control;
mod groups;
mod gt06;
mod head_office;
mod http_ingest;
mod interruptions;
mod isolation;
mod lake;
mod lake_engines;
mod lifecycle;
mod logbook;
mod loggers;
mod lost_database;
mod mileage;
mod more_trackers;
mod mounts;
mod openapi;
mod parquet_files;
mod places;
mod power_cuts;
mod published_data;
mod published_frames;
mod released;
mod removal;
mod reports;
mod retention;
mod revisions;
mod sensors;
mod support;
mod terminal;
mod tls;
mod traccar;
mod tracker_alarms;
mod trackers;
mod unsupported;
mod users;
mod vehicles;
mod visits;
mod zones;

use serde_json::{Value, json};

use support::{Server, now_ms};

const HOUR_MS: i64 = 3_600_000;
const DAY_MS: i64 = 24 * HOUR_MS;
/// 2026-03-01T08:00:00Z.
const MARCH_MS: i64 = 1_772_352_000_000;
const IMEI: &str = "356307042441013";

fn fix(device: &str, time_ms: i64, lat: f64, lon: f64) -> Value {
    json!({"device": device, "time": time_ms, "lat": lat, "lon": lon})
}

/// `count` fixes a minute and about 830 m apart, from `start_ms` on.
fn drive(device: &str, start_ms: i64, count: i64) -> Vec<Value> {
    (0..count)
        .map(|step| {
            fix(
                device,
                start_ms + step * 60_000,
                41.0,
                29.0 + (step % 1000) as f64 / 100.0,
            )
        })
        .collect()
}

/// `east_m` along the equator, `seconds` after [`MARCH_MS`].
fn on_the_road(device: &str, seconds: i64, east_m: f64) -> Value {
    fix(
        device,
        MARCH_MS + 1000 * seconds,
        0.0,
        10.0 + east_m / 111_195.08,
    )
}

/// The road's zone, from -500 to 500 m.
const ADD_THE_YARD: &str = "zones add Yard --circle 0,10,500";

fn with(mut fix: Value, more: Value) -> Value {
    fix.as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    fix
}

/// A time in an answer, to the nearest second after [`MARCH_MS`].
fn seconds_of(time: &Value) -> Option<i64> {
    let time: jiff::Timestamp = time.as_str()?.parse().unwrap();
    Some((time.as_millisecond() - MARCH_MS + 500).div_euclid(1000))
}

fn list(value: &Value) -> &[Value] {
    value
        .as_array()
        .unwrap_or_else(|| panic!("not an array: {value}"))
}

fn lines(fixes: &[Value]) -> String {
    fixes.iter().map(|fix| format!("{fix}\n")).collect()
}

fn shared(path: &str) -> String {
    format!("{}/../shared/{path}", env!("CARGO_MANIFEST_DIR"))
}

impl Server {
    fn offer(&self, fixes: &[Value]) -> support::http::Answer {
        self.post("application/x-ndjson", lines(fixes))
    }

    /// Returns once they can be queried.
    fn store(&self, fixes: &[Value]) {
        assert_eq!(self.offer(fixes).json()["accepted"], fixes.len());
        self.settle();
    }

    fn route(&self, device: &str) -> Vec<Value> {
        list(
            &self
                .get(&format!("/api/v1/devices/{device}/route?from=2000-01-01"))
                .json()["fixes"],
        )
        .to_vec()
    }

    fn position(&self, device: &str) -> Value {
        self.get(&format!("/api/v1/devices/{device}/position"))
            .json()
    }

    fn tracker(&self, imei: &str) -> support::Wire {
        support::Wire::teltonika(&self.address("teltonika"), imei).expect("the login is accepted")
    }
}
