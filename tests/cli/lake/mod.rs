//! Lakes in a folder and in S3.

mod sticks;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use parquet::file::reader::SerializedFileReader;
use parquet::record::Field;

use crate::support::{Depot, files_under, free_port, wait_until};
use crate::*;

pub(crate) fn lake_at(path: &Path, depot: &str) -> String {
    let url = format!("file://{}", path.display());
    format!("forward.lake = {{ url = '{url}', depot = '{depot}', every = '100ms' }}\n")
}

/// A depot, and where its stick is when that is plugged in.
fn depot_with_a_port(settings: &str) -> (Depot, PathBuf) {
    let depot = Depot::new("");
    let port = depot.folder.path().join("usb");
    depot.configure(&(lake_at(&port, "north") + settings));
    (depot, port)
}

/// Those columns of each row of a table, in order.
fn rows(lake: &Path, table: &str, columns: &[&str]) -> Value {
    let mut all = Vec::new();
    for path in files_under(&lake.join(table)) {
        for row in SerializedFileReader::new(File::open(path).unwrap()).unwrap() {
            let fields = row.unwrap().into_columns();
            let cell = |name: &&str| match &fields.iter().find(|(own, _)| own == name).unwrap().1 {
                Field::Str(text) => json!(text),
                Field::Long(number) => json!(number),
                Field::TimestampMillis(ms) => json!((ms - MARCH_MS) / 60_000),
                Field::Null => Value::Null,
                other => json!(other.to_string()),
            };
            all.push(Value::from_iter(columns.iter().map(cell)));
        }
    }
    all.into()
}

fn distance_in(lake: &Path) -> i64 {
    let trips = rows(lake, "trips", &["distance_m"]);
    list(&trips)
        .iter()
        .map(|row| row[0].as_i64().unwrap())
        .sum()
}

fn distance_at(depot: &Depot) -> i64 {
    let report = depot.json("report --month 2026-03");
    let devices = list(&report["devices"]).iter();
    devices.map(|row| row["distance_m"].as_i64().unwrap()).sum()
}

fn imported(lake: &Path) -> Vec<Value> {
    let office = Depot::new("");
    office.run(&format!("import {}", lake.display()));
    office.export("")
}

#[test]
fn a_folder_is_used_whenever_it_exists_and_never_made() {
    let (north, port) = depot_with_a_port("");
    north.configure(&lake_at(&port, "north").replace("100ms", "1h"));
    let depot = north.serve();
    depot.store(&drive("bus", MARCH_MS, 90));
    wait_until("it is missed", || {
        let error = &depot.status()["forward"]["lake"]["error"];
        error
            .as_str()
            .is_some_and(|error| error.contains("is not there"))
    });
    assert!(!port.exists());
    fs::create_dir(&port).unwrap();
    depot.settle_forwarding();
    let names = files_under(&port).into_iter();
    let names = names.map(|path| path.strip_prefix(&port).unwrap().display().to_string());
    assert_eq!(
        Vec::from_iter(names),
        [
            "_depots/north/register.json",
            "_depots/north/state.json",
            "fixes/depot=north/date=2026-03-01/08h-1-of-1.parquet",
            "fixes/depot=north/date=2026-03-01/09h-1-of-1.parquet",
            "trips/depot=north/date=2026-03-01/trips.parquet",
            "vehicles/depot=north/vehicles.parquet",
        ]
    );
    assert_eq!(imported(&port), north.export(""));
    fs::remove_dir_all(&port).unwrap();
    wait_until("it is missed again", || {
        depot.status()["forward"]["lake"]["error"].is_string()
    });
    assert!(!port.exists());
}

#[test]
fn late_fixes_and_erasures_reach_days_that_the_depot_has_pruned_and_thin_nothing() {
    let (north, lake) = depot_with_a_port("");
    fs::create_dir(&lake).unwrap();
    let depot = north.serve();
    let day = drive("bus", MARCH_MS, 120);
    let sos = json!({"attributes": {"alarm": "sos"}});
    let alarms =
        ["bus", "van"].map(|id| with(fix(id, MARCH_MS - HOUR_MS, 41.0, 29.0), sos.clone()));
    depot.store(&[&day[..50], &day[70..], &drive("van", MARCH_MS, 30), &alarms].concat());
    depot.settle_forwarding();
    assert_eq!(distance_in(&lake), distance_at(&north));

    north.run("prune --before 2026-03-05 --yes");
    depot.store(&day[45..70]);
    north.run("erase --device van --yes");
    north.run("erase --device bus --from 2026-03-01T09:40:00Z --yes");
    depot.settle_forwarding();
    let whole = Depot::new("");
    whole.write("day.jsonl", lines(&[&day[..100], &alarms[..1]].concat()));
    whole.run("import day.jsonl");
    assert_eq!(list(&rows(&lake, "fixes", &["time"])).len(), 101);
    assert_eq!(imported(&lake), whole.export(""));
    assert_eq!(distance_in(&lake), distance_at(&whole));
    assert_eq!(
        rows(&lake, "events", &["device", "kind"]),
        json!([["bus", "sos"]])
    );
}

#[test]
fn an_assignment_or_a_name_reaches_back_into_the_lakes_trips() {
    let (north, lake) = depot_with_a_port("");
    fs::create_dir(&lake).unwrap();
    let depot = north.serve();
    depot.store(
        &[0, 3, 6]
            .map(|day| drive("t1", MARCH_MS + day * DAY_MS, 21))
            .concat(),
    );
    depot.settle_forwarding();
    north.run("prune --before 2026-03-03 --yes");
    north.run("devices set t1 --name Spare");
    north.run("vehicles add Bus --group buses --field plate=AB-123");
    north.run("vehicles assign Bus --tracker t1 --from 2026-03-04T08:10:00Z");
    depot.settle_forwarding();
    assert_eq!(
        rows(&lake, "trips", &["vehicle", "group_name", "start_time"]),
        json!([
            ["Spare", null, 0],
            ["Spare", null, 4320],
            ["Bus", "buses", 4330],
            ["Bus", "buses", 8640]
        ])
    );
    assert_eq!(
        rows(
            &lake,
            "vehicles",
            &["vehicle", "start_time", "end_time", "fields"]
        ),
        json!([
            ["Spare", null, 4330, null],
            ["Bus", 4330, null, r#"{"plate":"AB-123"}"#]
        ])
    );
}

const SECRET_KEY: &str = "a-test-secret";

/// Dropping it is `kill -9`.
pub(crate) struct Minio(Child);

impl Minio {
    /// It has the bucket `fleet`.
    pub(crate) fn start(folder: &Path, port: u16) -> Self {
        let installed = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/packaging/minio"))
            .stderr(Stdio::inherit())
            .output();
        let program = String::from_utf8(installed.unwrap().stdout).unwrap();
        fs::create_dir_all(folder.join("minio/fleet")).unwrap();
        let address = format!("127.0.0.1:{port}");
        let process = Command::new("setpriv")
            .args([
                "--pdeathsig",
                "KILL",
                program.trim(),
                "server",
                "--quiet",
                "--address",
                &address,
            ])
            .args(["--certs-dir", "certs", "minio"])
            .envs([
                ("MINIO_ROOT_USER", "a-test-key"),
                ("MINIO_ROOT_PASSWORD", SECRET_KEY),
            ])
            .envs(
                ["UPDATE", "CALLHOME_ENABLE", "BROWSER"]
                    .map(|name| (format!("MINIO_{name}"), "off")),
            )
            .current_dir(folder)
            .stdout(Stdio::null())
            .spawn();
        let minio = Self(process.unwrap());
        wait_until("MinIO is ready", || {
            let mut curl = Command::new("curl");
            curl.args(["--silent", "--fail", "--noproxy", "*"]);
            let health = format!("http://{address}/minio/health/cluster");
            curl.arg(health).output().unwrap().status.success()
        });
        minio
    }

    pub(crate) fn lake(port: u16, depot: &str) -> String {
        format!(
            "[forward.lake]\nurl = 's3://fleet/lake'\ndepot = '{depot}'\nevery = '100ms'\n\
             endpoint = 'http://127.0.0.1:{port}'\naccess_key = 'a-test-key'\nsecret_key = '{SECRET_KEY}'\n"
        )
    }
}

impl Drop for Minio {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

#[test]
#[ignore = "needs MinIO and ClickHouse"]
fn a_bucket_loses_nothing_across_restarts_of_either_side() {
    let port = free_port();
    let north = Depot::new(&Minio::lake(port, "north").replace(SECRET_KEY, "wrong-secret"));
    let mut minio = Minio::start(north.folder.path(), port);
    let mut depot = north.serve();
    wait_until("the key is refused", || {
        depot.status()["forward"]["lake"]["error"].is_string()
    });
    let shown = depot.status().to_string() + &north.run("config show");
    assert!(shown.contains("SignatureDoesNotMatch"), "{shown}");
    assert!(!shown.contains("wrong-secret") && !shown.contains("a-test-key"));

    north.configure(&Minio::lake(port, "north"));
    for round in 0..6 {
        if round % 2 == 0 {
            drop(depot);
            depot = north.serve();
        } else {
            drop(minio);
            depot.store(&drive("van", MARCH_MS + round * DAY_MS, 100));
            minio = Minio::start(north.folder.path(), port);
        }
        // Enough parts for the next kill to come among them.
        let sent = || {
            depot.status()["forward"]["lake"]["sent_bytes"]
                .as_u64()
                .unwrap()
        };
        let before = sent();
        depot.store(&drive(&format!("bus-{round}"), MARCH_MS, 5000));
        wait_until("some parts are written", || sent() > before + 20_000);
    }
    north.run("erase --device bus-2 --from 2026-03-02 --yes");
    depot.settle_forwarding();
    let table = format!(
        "s3('http://127.0.0.1:{port}/fleet/lake/fixes/*/*/*.parquet', 'a-test-key', '{SECRET_KEY}')"
    );
    let sql = format!("SELECT count(), uniqExact(device, time) FROM {table}");
    let fixes = north.export("").len();
    assert_eq!(
        crate::lake_engines::query("clickhouse", north.folder.path(), &sql),
        format!("{fixes},{fixes}\n")
    );
}

#[test]
fn a_depot_that_is_set_up_afresh_keeps_its_lakes_past_as_it_was() {
    let (north, lake) = depot_with_a_port("");
    fs::create_dir(&lake).unwrap();
    north.run("vehicles add Bus");
    north.run("vehicles assign Bus --tracker t1 --from 2026-03-01T08:00:00Z");
    for start_ms in [MARCH_MS, now_ms() + DAY_MS / 2] {
        let depot = north.serve();
        depot.store(&drive("t1", start_ms, 10));
        depot.settle_forwarding();
        drop(depot);
        fs::remove_dir_all(&north.data).unwrap();
    }
    assert_eq!(rows(&lake, "trips", &["vehicle"])[0], json!(["Bus"]));
    assert_eq!(
        rows(&lake, "vehicles", &["vehicle"]),
        json!([["t1"], ["Bus"], ["t1"]])
    );
    assert_eq!(imported(&lake).len(), 20);

    let depot = north.serve();
    depot.store(&drive("t1", now_ms(), 1));
    north.run("erase --device t1 --yes");
    depot.settle_forwarding();
    assert_eq!(rows(&lake, "vehicles", &["vehicle"]), json!([["t1"]]));
}

#[test]
fn an_erasure_that_includes_another_takes_its_place_in_the_lake() {
    let (north, lake) = depot_with_a_port("");
    fs::create_dir(&lake).unwrap();
    let depot = north.serve();
    depot.store(&drive("bus", MARCH_MS, 10));
    for minute in 1..=3 {
        north.run(&format!(
            "erase --device bus --to 2026-03-01T08:0{minute}:00Z --yes"
        ));
        depot.settle_forwarding();
    }
    let state = fs::read(lake.join("_depots/north/state.json")).unwrap();
    let state: Value = serde_json::from_slice(&state).unwrap();
    assert_eq!(list(&state["erasures"]).len(), 1);
    assert_eq!(imported(&lake), north.export(""));
}
