//! A database that is damaged, behind, gone or failing: nothing more is lost, and nothing silently.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::damage::{flip_a_bit, two_days};
use crate::mounts::Disk;
use crate::support::{Depot, files_under, wait_until};
use crate::*;

pub(crate) fn database_files(depot: &Depot, part_of_name: &str) -> Vec<PathBuf> {
    let mut files = files_under(&depot.data.join("db"));
    files.retain(|file| {
        file.file_name()
            .unwrap()
            .to_str()
            .unwrap()
            .contains(part_of_name)
    });
    files
}

fn newest_log(depot: &Depot) -> PathBuf {
    database_files(depot, ".log").pop().unwrap()
}

/// Returns what the repair says was lost.
fn alarm_until_repaired(depot: &Depot) -> String {
    for _ in 0..2 {
        let server = depot.serve();
        wait_until("the alarm is raised", || server.has_alarm("data_lost"));
        assert_eq!(
            server.get("/api/v1/reports/fleet").header("x-complete"),
            Some("false")
        );
        server.stop();
    }
    assert_eq!(depot.attempt("verify").status.code(), Some(1));
    let server = depot.serve();
    let loss = depot.json("verify --repair")["repair"]["database"]
        .as_str()
        .unwrap()
        .to_owned();
    wait_until("the alarm clears", || !server.has_alarm("data_lost"));
    server.stop();
    assert_eq!(depot.json("verify")["ok"], true);
    loss
}

#[test]
fn a_deleted_database_is_rebuilt_from_the_segments() {
    let depot = two_days();
    let fixes = depot.export("");
    let position = depot.json("positions");
    fs::remove_dir_all(depot.data.join("db")).unwrap();
    for _ in 0..2 {
        assert!(
            depot
                .fails("serve", 1)
                .contains("trackyard verify --repair")
        );
    }
    assert!(
        depot
            .run("verify --repair")
            .contains("the database was lost")
    );
    assert_eq!(
        (
            depot.export(""),
            &depot.json("positions")["positions"][0]["time"]
        ),
        (fixes, &position["positions"][0]["time"])
    );
    assert_eq!(depot.json("verify")["ok"], true);
}

#[test]
fn segments_that_a_lost_log_had_listed_are_found_again() {
    let depot = two_days();
    let server = depot.serve();
    server.store(&drive("van", MARCH_MS + 2 * DAY_MS, 10));
    depot.run("compact");
    drop(server);
    let is_log =
        |file: &std::path::PathBuf| file.extension().is_some_and(|extension| extension == "log");
    files_under(&depot.data.join("db"))
        .into_iter()
        .filter(is_log)
        .for_each(|log| fs::remove_file(log).unwrap());
    depot.serve().stop();
    depot.run("verify --repair");
    assert_eq!(depot.export("").len(), 40_020);
}

#[test]
fn damage_inside_the_log_stops_the_start_until_it_is_repaired() {
    let depot = Depot::new("");
    let server = depot.serve();
    (0..40).for_each(|hour| server.store(&drive("van", MARCH_MS + hour * HOUR_MS, 60)));
    drop(server);
    let logs = files_under(&depot.data.join("db"))
        .into_iter()
        .filter(|file| file.extension().is_some_and(|extension| extension == "log"));
    flip_a_bit(
        &logs
            .max_by_key(|log| log.metadata().unwrap().len())
            .unwrap(),
        |len| len / 2,
    );
    assert!(depot.fails("serve", 1).contains("is damaged"));
    assert!(
        depot
            .run("verify --repair")
            .contains("the database's log was damaged")
    );
    assert!((900..1500).contains(&depot.export("").len()));
}

#[test]
fn a_log_that_is_gone_or_ends_early_raises_an_alarm_and_ingest_stays_closed() {
    let damages: [fn(&mut Vec<u8>); 3] = [
        |log| log.clear(),
        |log| log[4096..8192].fill(0),
        // The high byte of the first record's length.
        |log| log[5] ^= 0x40,
    ];
    for damage in damages {
        let depot = Depot::new("");
        let server = depot.serve();
        depot.run("token create --scope ingest");
        let mut tracker = server.tracker(IMEI);
        while newest_log(&depot).metadata().unwrap().len() < 10_000 {
            assert!(tracker.send(&[support::teltonika::Record::at(now_ms())]));
        }
        drop(server);
        let mut log = fs::read(newest_log(&depot)).unwrap();
        damage(&mut log);
        match log.is_empty() {
            true => fs::remove_file(newest_log(&depot)).unwrap(),
            false => fs::write(newest_log(&depot), log).unwrap(),
        }
        // RocksDB itself notices some of these, in which case the start is refused.
        if depot.attempt("positions").status.success() {
            assert!(alarm_until_repaired(&depot).contains("lacks writes"));
        } else {
            assert!(depot.run("verify --repair").contains("log was damaged"));
        }
        assert_eq!(depot.serve().offer(&drive("van", MARCH_MS, 1)).status, 401);
    }
}

#[test]
fn a_hole_in_the_middle_of_a_lane_is_counted() {
    let depot = Depot::new("");
    let server = depot.serve();
    let mut ends = Vec::new();
    for hour in 0..3 {
        server.store(&drive("van", MARCH_MS + hour * HOUR_MS, 60));
        ends.push(newest_log(&depot).metadata().unwrap().len() as usize);
    }
    drop(server);
    // Whole records go, as when a zeroed block ends where the next record begins.
    let mut log = fs::read(newest_log(&depot)).unwrap();
    log.drain(ends[0]..ends[1]);
    fs::write(newest_log(&depot), log).unwrap();
    assert!(alarm_until_repaired(&depot).contains("held 60 fixes"));
    assert_eq!(depot.export("").len(), 120);
}

#[test]
fn without_its_current_file_the_database_is_left_alone_and_then_mended_whole() {
    let depot = two_days();
    depot.run("devices set van --name Blue");
    let tables = database_files(&depot, ".sst");
    fs::remove_file(depot.data.join("db/CURRENT")).unwrap();
    for _ in 0..2 {
        assert!(
            depot
                .fails("serve", 1)
                .contains("trackyard verify --repair")
        );
    }
    assert_eq!(database_files(&depot, ".sst"), tables);
    assert_eq!(
        depot.json("verify --repair")["repair"]["database"],
        Value::Null
    );
    assert_eq!(depot.export("--device Blue").len(), 40_010);
}

#[test]
fn a_repair_gets_past_a_missing_manifest_and_an_empty_format_file() {
    let damages: [fn(&Depot); 2] = [
        |depot| {
            database_files(depot, "MANIFEST")
                .iter()
                .for_each(|file| fs::remove_file(file).unwrap())
        },
        |depot| fs::write(depot.data.join("format.json"), "").unwrap(),
    ];
    for damage in damages {
        let depot = two_days();
        damage(&depot);
        assert!(
            depot
                .fails("serve", 1)
                .contains("trackyard verify --repair")
        );
        depot.run("verify --repair");
        assert_eq!(depot.export("").len(), 40_010);
    }
}

#[test]
#[ignore = "needs root"]
fn a_write_error_ends_the_server_so_that_it_is_started_again() {
    let disk = Disk::new(200);
    let mut depot = Depot::new("");
    depot.data = disk.path().join("data");
    let mut server = depot.serve();
    server.store(&drive("van", MARCH_MS, 10));
    let log = newest_log(&depot);
    let change_log = |flag| {
        assert!(
            Command::new("chattr")
                .arg(flag)
                .arg(&log)
                .status()
                .unwrap()
                .success()
        )
    };
    change_log("+i");
    let refusal = server.offer(&drive("van", now_ms(), 1)).status;
    change_log("-i");
    assert_eq!((refusal, server.get("/healthz").status), (503, 503));
    wait_until("the server ends", || {
        server.process.try_wait().unwrap().is_some()
    });
    assert_eq!(server.process.wait().unwrap().code(), Some(1));

    let server = depot.serve();
    server.store(&drive("van", MARCH_MS + HOUR_MS, 1));
    assert_eq!(depot.export("--to 2026-03-01").len(), 11);
    depot.run("status --check");
}

#[test]
fn an_older_database_raises_an_alarm_and_costs_no_newer_segment() {
    let depot = two_days();
    let older = depot.copy();
    depot.write(
        "later.jsonl",
        lines(&drive("van", MARCH_MS + 2 * DAY_MS, 30 * 1440)),
    );
    depot.run("import later.jsonl");
    let segments = depot.segments();
    fs::remove_dir_all(depot.data.join("db")).unwrap();
    fs::rename(older.data.join("db"), depot.data.join("db")).unwrap();
    assert!(alarm_until_repaired(&depot).contains("older copy"));
    assert_eq!(
        (depot.segments(), depot.export("").len()),
        (segments, 40_010 + 30 * 1440)
    );
}

#[test]
fn a_damaged_index_is_rebuilt_and_condemns_no_segment() {
    // Its first block holds the outline, and its last bytes are the table's footer.
    for place in [|_| 20, |len| len - 3] {
        let depot = two_days();
        let is_of_indexes =
            |table: &PathBuf| memchr::memmem::find(&fs::read(table).unwrap(), b"indexes").is_some();
        let tables: Vec<_> = database_files(&depot, ".sst")
            .into_iter()
            .filter(is_of_indexes)
            .collect();
        assert!(!tables.is_empty());
        tables.iter().for_each(|table| flip_a_bit(table, place));
        for _ in 0..2 {
            assert_eq!(depot.export("").len(), 40_010);
        }
        assert_eq!(
            (depot.segments().len(), &depot.json("verify")["ok"]),
            (2, &json!(true))
        );
    }
}

#[test]
fn a_segment_whose_number_is_taken_is_listed_under_another() {
    let depot = two_days();
    let other = Depot::new("");
    other.write("fixes.jsonl", lines(&drive("bus", MARCH_MS, 300)));
    other.run("import fixes.jsonl");
    let file = other.segments().remove(0);
    fs::copy(
        &file,
        depot.data.join(file.strip_prefix(&other.data).unwrap()),
    )
    .unwrap();
    alarm_until_repaired(&depot);
    assert_eq!(depot.export("").len(), 40_310);
}
