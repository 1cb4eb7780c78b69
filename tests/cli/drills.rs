//! The drills at a small size. Their limits on time are lifted here, except to show that they can fail.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::support::Depot;
use crate::*;

const STORM: &str = "drill storm --devices 130 --silent 20 --outage 30m --interval 1s --calm 1s --max-ack 1h --scratch . --json";

fn verdict(depot: &Depot, line: &str) -> (Option<i32>, Value) {
    let output = depot.attempt(line);
    (
        output.status.code(),
        serde_json::from_slice(&output.stdout)
            .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr))),
    )
}

#[test]
fn the_storm_passes_and_cleans_up() {
    let depot = Depot::new("");
    let (code, report) = verdict(&depot, &format!("{STORM} --max-live-age 1h"));
    assert_eq!(
        (
            code,
            &report["storm"]["fixes"],
            &report["dead_letters"]["found"]
        ),
        (Some(0), &json!(36_000), &json!(2)),
        "{report}"
    );
    assert!(report["fixes"]["read_back"].as_u64() > Some(36_000));
    assert_eq!(report["devices"]["protocols"], 7);
    assert_eq!(support::files_under(depot.folder.path()).len(), 1);
}

#[test]
fn a_fleet_that_outnumbers_the_sockets_goes_on_over_udp() {
    let depot = Depot::new("");
    let line = STORM.replace("--devices 130", "--devices 400");
    let output = Command::new("prlimit")
        .args(["--nofile=1100", env!("CARGO_BIN_EXE_trackyard")])
        .args(line.split_whitespace())
        .args(["--max-live-age", "1h"])
        .current_dir(&depot.folder)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(report["fixes"]["read_back"].as_u64() >= Some(36_000 + 380));
}

#[test]
fn the_storm_with_zones_has_every_event_told_and_fails_on_slow_alerts() {
    let line = format!("{STORM} --max-live-age 1h --zones 10000 --max-event-lag 1h --max-alert 0s");
    let (code, report) = verdict(&Depot::new(""), &line);
    let failures = list(&report["failures"]);
    assert_eq!((code, failures.len()), (Some(1), 1), "{report}");
    assert!(failures[0].as_str().unwrap().contains("of live alerts"));
    assert!(
        report["alerts"]["backlog"]["audited"].as_u64() > Some(20),
        "{report}"
    );
}

#[test]
fn the_storm_with_maps_and_a_head_office_passes_and_cleans_up() {
    let depot = Depot::new("");
    let line = format!("{STORM} --max-live-age 1h --maps 3 --max-map-lag 1h --head-office");
    let (code, report) = verdict(&depot, &line);
    assert_eq!(code, Some(0), "{report}");
    assert_eq!(
        report["head_office"]["read_back"],
        report["fixes"]["read_back"]
    );
    assert!(report["maps"]["lag"]["count"].as_u64() >= Some(3));
    assert_eq!(support::files_under(depot.folder.path()).len(), 1);
}

#[test]
fn the_storm_fails_when_maps_lag_or_head_office_lacks_a_fix() {
    let parts = "--maps 1 --max-map-lag 0s --head-office --fault withhold-fix";
    let line = format!("{STORM} --max-live-age 1h {parts}");
    let (code, report) = verdict(&Depot::new(""), &line);
    assert_eq!(code, Some(1));
    for failure in [
        "of the maps' lag",
        "at head office, acknowledged fixes were lost: 1",
    ] {
        assert!(report["failures"].to_string().contains(failure), "{report}");
    }
}

#[test]
fn the_storm_fails_when_the_live_writer_is_paused_or_a_fix_is_withheld() {
    for (options, failure) in [
        ("--fault pause-live --round-trip 20ms", "a live fix waited"),
        (
            "--fault withhold-fix --max-live-age 1h",
            "acknowledged fixes were lost: 1",
        ),
    ] {
        let (code, report) = verdict(&Depot::new(""), &format!("{STORM} {options}"));
        assert!(
            code == Some(1) && report["failures"][0].as_str().unwrap().starts_with(failure),
            "{report}"
        );
    }
}

#[test]
fn a_drill_does_not_begin_on_a_server_where_it_could_only_fail() {
    let storm = format!("{STORM} --on-running-server");
    let stampede = "drill stampede --readers 4 --devices 1 --on-running-server";
    for (settings, drill, cause) in [
        ("devices.unknown = 'hold'", &*storm, "would hold"),
        ("devices.unknown = 'refuse'", stampede, "would refuse"),
        ("devices.limit = 129", &storm, "room for 129"),
        ("store.min_free_disk = '900TiB'", &storm, "disk_low"),
        ("web.require_token = true", stampede, "no token"),
    ] {
        let depot = Depot::new(settings);
        let _server = depot.serve();
        let message = depot.fails(drill, 1);
        assert!(
            message.contains("not begun") && message.contains(cause),
            "{message}"
        );
        assert_eq!(depot.json("devices list")["devices"], json!([]));
    }
}

#[test]
fn the_storm_passes_on_a_running_server_that_wants_ingest_tokens() {
    let depot = Depot::new("");
    depot.run("token create --scope ingest");
    let _server = depot.serve();
    let line = format!("{STORM} --max-live-age 1h --on-running-server");
    let (code, report) = verdict(&depot, &line);
    assert_eq!(code, Some(0), "{report}");
}

#[test]
fn the_stampede_passes() {
    let (code, report) = verdict(
        &Depot::new(""),
        "drill stampede --readers 400 --devices 2 --max-live-age 1h --scratch . --json",
    );
    assert_eq!(
        (code, &report["one_answer"]["loads"]),
        (Some(0), &json!(1)),
        "{report}"
    );
}

#[test]
fn capacity_scales_its_measurements_to_the_outage() {
    let forecast = Depot::new("")
        .json("capacity --devices 100 --outage 10h --interval 10s --round-trip 1m --scratch .");
    // Each device has 3,600 fixes, which is 144 packets a minute apart.
    assert_eq!(
        (
            &forecast["fixes"],
            &forecast["catch_up_seconds"],
            &forecast["limited_by"]
        ),
        (&json!(360_000), &json!(8640), &json!("network"))
    );
    let per_fix = |name: &str| forecast[name].as_f64().unwrap() / 360_000.0;
    assert!(
        1.0 < per_fix("store_bytes") && per_fix("store_bytes") < per_fix("lane_bytes_at_worst"),
        "{forecast}"
    );
    assert!(
        per_fix("lane_bytes_at_worst") < per_fix("disk_bytes") && per_fix("disk_bytes") < 45.0,
        "{forecast}"
    );
}

#[test]
fn the_demo_serves_a_named_fleet_and_leaves_nothing() {
    let depot = Depot::new("");
    let mut demo = depot
        .command("demo --scratch .")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let greeting = BufReader::new(demo.stdout.take().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    let mut wire = support::Wire::to(greeting.rsplit_once("//").unwrap().1).unwrap();
    wire.exchange(b"GET /api/v1/positions HTTP/1.0\r\n\r\n", 0);
    let positions = String::from_utf8(wire.rest()).unwrap();
    rustix::process::kill_process(
        rustix::process::Pid::from_child(&demo),
        rustix::process::Signal::TERM,
    )
    .unwrap();
    assert!(demo.wait().unwrap().success());
    assert_eq!(
        (
            positions.matches("\"name\"").count(),
            support::files_under(depot.folder.path()).len()
        ),
        (60, 1)
    );
}
