//! `prune`, `erase` and `devices remove`: what is removed stays removed, and nothing else goes.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use crate::support::{Depot, wait_until};
use crate::*;

#[test]
fn prune_reaches_heads_segments_strays_summaries_and_the_cache() {
    let depot = Depot::new("cache.ttl = '1h'");
    let server = depot.serve();
    server.store(
        &(0..100)
            .map(|day| fix("van", MARCH_MS + (day - 90) * DAY_MS, 1.0, 1.0))
            .collect::<Vec<_>>(),
    );
    depot.run("compact");
    server.store(&drive("van", MARCH_MS - 200 * DAY_MS, 5));
    let reported =
        || server.get("/api/v1/reports/fleet?month=2026-02").json()["devices"][0]["fixes"].take();
    assert_eq!((server.route("van").len(), reported()), (105, json!(28)));
    assert_eq!(
        depot.json("prune --before 2026-03-01 --dry-run")["fixes"],
        95
    );
    assert_eq!(server.route("van").len(), 105);
    depot.run("prune --before 2026-03-01 --yes");
    assert_eq!((server.route("van").len(), reported()), (10, json!(0)));
}

#[test]
fn erase_leaves_nothing_of_one_device_and_all_of_another() {
    let depot = Depot::new("cache.ttl = '1h'");
    let server = depot.serve();
    let both = |start_ms| [drive("gone", start_ms, 10), drive("kept", start_ms, 10)].concat();
    server.store(&both(MARCH_MS));
    depot.run("compact");
    server.store(
        &[
            both(MARCH_MS + HOUR_MS),
            vec![
                fix("gone", MARCH_MS, 95.0, 1.0),
                fix("kept", MARCH_MS, 95.0, 1.0),
            ],
        ]
        .concat(),
    );
    let reported = |server: &Server| {
        list(&server.get("/api/v1/reports/fleet?date=2026-03-01").json()["devices"])
            .iter()
            .map(|row| row["fixes"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        (server.route("gone").len(), reported(&server)),
        (20, vec![json!(20); 2])
    );
    depot.run("lanes pause backfill");
    server.offer(&both(MARCH_MS + 2 * HOUR_MS));

    assert_eq!(
        depot.json("erase --device gone --from 2026-03-01T10:00:00Z --yes")["fixes"],
        10
    );
    assert_eq!(server.position("gone")["time"], "2026-03-01T09:09:00Z");
    let erased = depot.attempt("erase --device gone --yes");
    assert!(String::from_utf8_lossy(&erased.stderr).contains("Backups"));
    let check = |server: Server| {
        assert_eq!(
            (
                server.route("gone").len(),
                server.route("kept").len(),
                reported(&server)
            ),
            (0, 30, vec![json!(0), json!(30)])
        );
        assert_eq!(
            (
                server.get("/api/v1/devices/gone/position").status,
                &server.status()["store"]["fixes"]
            ),
            (404, &json!(30))
        );
        assert_eq!(
            list(&depot.json("dlq list"))
                .iter()
                .map(|letter| &letter["device"])
                .collect::<Vec<_>>(),
            ["kept"]
        );
    };
    check(server);
    check(depot.serve());
}

/// Two devices on the same ten days.
fn gone_and_kept() -> Depot {
    let depot = Depot::new("");
    depot.write(
        "fixes.jsonl",
        lines(
            &[
                drive("gone", MARCH_MS, 14_400),
                drive("kept", MARCH_MS, 14_400),
            ]
            .concat(),
        ),
    );
    depot.run("import fixes.jsonl");
    depot
}

/// As a `backup` that is killed does.
fn begin_a_backup_and_leave(depot: &Depot) {
    let mut socket = UnixStream::connect(depot.data.join("admin.sock")).unwrap();
    let head =
        "POST /admin/perform HTTP/1.0\r\nContent-Type: application/json\r\nContent-Length: 21";
    write!(socket, "{head}\r\n\r\n{{\"begin_backup\":null}}").unwrap();
    let mut answer = String::new();
    socket.read_to_string(&mut answer).unwrap();
    assert!(answer.contains("folder_id"), "{answer}");
}

fn assert_only_listed_files_remain(depot: &Depot, server: &Server) {
    assert_eq!(depot.segments().len(), server.status()["store"]["segments"]);
}

fn assert_erased_after_a_crash_and_a_repair(depot: &Depot) {
    depot.serve().stop();
    depot.run("verify --repair");
    assert_eq!(
        (depot.export("--device gone").len(), depot.export("").len()),
        (0, 14_400)
    );
}

#[test]
fn erase_does_not_wait_for_a_slow_export_which_still_ends_whole() {
    let depot = gone_and_kept();
    let server = depot.serve();
    let mut export = depot
        .command("export --format jsonl")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut exported = BufReader::new(export.stdout.take().unwrap()).lines();
    exported.next();
    assert_eq!(depot.json("erase --device gone --yes")["fixes"], 14_400);
    assert_only_listed_files_remain(&depot, &server);
    assert_eq!(
        exported
            .filter(|line| line.as_ref().unwrap().contains("kept"))
            .count(),
        14_400
    );
    assert!(export.wait().unwrap().success());
    drop(server);
    assert_erased_after_a_crash_and_a_repair(&depot);
}

#[test]
fn a_dead_backup_keeps_nothing_from_erase_or_prune() {
    let depot = gone_and_kept();
    let server = depot.serve();
    begin_a_backup_and_leave(&depot);
    depot.run("erase --device gone --yes");
    assert_only_listed_files_remain(&depot, &server);
    drop(server);
    assert_erased_after_a_crash_and_a_repair(&depot);

    let server = depot.serve();
    begin_a_backup_and_leave(&depot);
    depot.run("prune --before 2026-03-10 --yes");
    assert_eq!(
        (
            depot.segments().len(),
            &server.status()["store"]["segments"]
        ),
        (2, &json!(2))
    );
}

#[test]
fn files_that_come_back_do_not_bring_removed_fixes_and_later_fixes_are_spared() {
    let depot = gone_and_kept();
    let before: Vec<_> = depot
        .segments()
        .into_iter()
        .map(|file| (fs::read(&file).unwrap(), file))
        .collect();
    depot.run("erase --device gone --yes");
    depot.run("prune --before 2026-03-02 --yes");
    depot.write("later.jsonl", lines(&drive("gone", MARCH_MS, 5)));
    depot.run("import later.jsonl");
    for (content, file) in before {
        fs::write(file, content).unwrap();
    }
    fs::remove_dir_all(depot.data.join("db")).unwrap();
    depot.run("verify --repair");
    assert_eq!(
        (
            depot.export("--device gone").len(),
            depot.export("--device kept").len()
        ),
        (5, 14_400 - 16 * 60)
    );
}

#[test]
fn erase_beside_an_approval_finds_every_fix() {
    let depot = Depot::new("devices.unknown = 'hold'");
    let server = depot.serve();
    for number in 0..200 {
        assert_eq!(
            server
                .offer(&drive(&format!("van-{number:03}"), MARCH_MS, 1000))
                .status,
            200
        );
    }
    let mut approval = depot
        .command("devices approve --all")
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("the approval is under way", || {
        server.status()["lanes"]["backfill"]["depth"] != 0 || server.status()["store"]["fixes"] != 0
    });
    assert_eq!(depot.json("erase --device van-199 --yes")["fixes"], 1000);
    assert!(approval.wait().unwrap().success());
    assert_eq!(
        (server.route("van-199").len(), server.route("van-198").len()),
        (0, 1000)
    );
}

#[test]
fn a_repair_does_not_register_a_removed_device_again() {
    for loses_the_database in [false, true] {
        let depot = gone_and_kept();
        depot.configure("devices.unknown = 'refuse'");
        depot.run("devices remove gone --yes");
        if loses_the_database {
            fs::remove_dir_all(depot.data.join("db")).unwrap();
        }
        depot.run("verify --repair");
        let server = depot.serve();
        assert_eq!(
            ["gone", "kept"].map(|id| server.offer(&drive(id, now_ms(), 1)).status),
            [403, 200]
        );
    }
}

#[test]
fn the_format_is_raised_so_that_no_older_release_can_ignore_a_tombstone() {
    let depot = gone_and_kept();
    let file = depot.data.join("format.json");
    fs::write(&file, r#"{"version":2,"id":"0123"}"#).unwrap();
    depot.run("erase --device gone --yes");
    let format: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    assert!(
        format["version"].as_u64() > Some(2) && format["id"] == "0123",
        "{format}"
    );
}

#[test]
fn a_removal_leaves_a_backup_the_files_that_it_does_not_touch() {
    let depot = gone_and_kept();
    let _server = depot.serve();
    let pinned = depot.segments();
    begin_a_backup_and_leave(&depot);
    depot.run("compact");
    depot.run("prune --before 2026-03-02 --yes");
    assert_eq!(
        pinned.iter().map(|file| file.exists()).collect::<Vec<_>>(),
        [vec![false], vec![true; 10]].concat()
    );
}

#[test]
fn prune_counts_what_waits_in_a_paused_lane_and_erase_leaves_it_paused() {
    let depot = Depot::new("");
    let server = depot.serve();
    depot.run("lanes pause backfill");
    server.offer(
        &[
            drive("gone", MARCH_MS, 2000),
            drive("kept", MARCH_MS + DAY_MS, 7),
        ]
        .concat(),
    );
    assert_eq!(depot.json("prune --before 2026-03-02 --yes")["fixes"], 960);
    assert_eq!(depot.json("erase --device gone --yes")["fixes"], 1040);
    assert_eq!(
        (
            depot.export("").len(),
            &server.status()["lanes"]["backfill"]["paused"]
        ),
        (7, &json!(true))
    );
}

#[test]
fn what_an_earlier_release_set_aside_is_listed_only_on_request() {
    let depot = gone_and_kept();
    let other = Depot::new("");
    other.write("fixes.jsonl", lines(&drive("erased-long-ago", MARCH_MS, 5)));
    other.run("import fixes.jsonl");
    let file = other.segments().remove(0);
    fs::create_dir(depot.data.join("unlisted")).unwrap();
    fs::copy(
        &file,
        depot.data.join("unlisted").join(file.file_name().unwrap()),
    )
    .unwrap();
    assert_eq!(depot.json("verify --repair")["unlisted_segments"], 1);
    assert_eq!(depot.export("").len(), 28_800);
    depot.run("verify --repair --with-unlisted");
    assert_eq!(depot.export("").len(), 28_805);
}
