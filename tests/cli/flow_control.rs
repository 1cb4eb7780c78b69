//! What waits where, and how the operator is told.

use std::io::{BufRead, BufReader, Write};
use std::net::UdpSocket;
use std::process::{Command, Stdio};

use crate::support::teltonika::{Record, datagram};
use crate::support::{Depot, wait_until};
use crate::trackers::{GT06_LOGIN, gt06_location};
use crate::*;

/// Sends batches of old fixes until one is refused, and returns how many fixes were accepted.
pub(crate) fn fill_backfill(server: &Server) -> i64 {
    let refused = (0..1000).find(|batch| {
        server
            .offer(&drive("late", MARCH_MS + batch * 1000 * 60_000, 1000))
            .status
            != 200
    });
    1000 * refused.expect("the lane fills")
}

#[test]
fn a_full_backfill_lane_stops_neither_the_map_nor_routes_and_loses_nothing() {
    let depot = Depot::new("lanes.backfill.limit = '40KiB'\nlanes.backfill.soft_limit = '1GiB'");
    let server = depot.serve();
    let mut gt06 = server.connect("gt06");
    gt06.exchange(&GT06_LOGIN, 10).unwrap();
    depot.run("lanes pause backfill");
    let accepted = fill_backfill(&server);
    let refusal = server.offer(&drive("late", MARCH_MS - HOUR_MS, 1));
    assert!(refusal.status == 503 && refusal.header("retry-after").is_some());
    assert!(!server.tracker(IMEI).send(&[Record::at(MARCH_MS)]));
    assert_eq!(
        server
            .get("/api/v1/devices/late/route?from=2026-01-01")
            .json()["complete"],
        false
    );
    wait_until("the alarm is raised", || server.has_alarm("lane_full"));
    depot.fails("status --check", 1);

    // A GT06 never resends: what it sent is kept, and then it is made to buffer.
    gt06.0
        .write_all(&gt06_location([26, 3, 1, 8, 0, 0]))
        .unwrap();
    assert_eq!(gt06.rest().len(), 10);
    assert_eq!(server.connect("gt06").exchange(&GT06_LOGIN, 10), None);

    assert!(server.tracker(IMEI).send(&[Record::at(now_ms())]));
    assert_eq!(server.position(IMEI)["lon"], 29);
    wait_until("the live fix is in its route", || {
        server.route(IMEI).len() == 1
    });

    depot.write("late.jsonl", lines(&drive("imported", MARCH_MS, 10)));
    let mut import = depot
        .command("import late.jsonl")
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    depot.run("lanes resume backfill");
    wait_until("the refused get through", || {
        server.tracker(IMEI).send(&[Record::at(MARCH_MS)])
    });
    assert!(import.wait().unwrap().success());
    server.settle();
    assert_eq!(depot.export("").len() as i64, accepted + 2 + 1 + 10);
    wait_until("the alarms clear", || {
        depot.attempt("status --check").status.success()
    });
}

#[test]
fn acks_are_delayed_only_past_the_soft_limit() {
    let depot = Depot::new("lanes.backfill.soft_limit = '4KiB'");
    let server = depot.serve();
    let delayed = || {
        server
            .get("/metrics")
            .text()
            .lines()
            .find_map(|line| line.strip_prefix("trackyard_acks_delayed_total "))
            .unwrap()
            .to_owned()
    };
    depot.run("lanes pause backfill");
    server.offer(&drive("late", MARCH_MS, 10));
    assert_eq!(delayed(), "0");
    server.offer(&drive("late", MARCH_MS, 5000));
    server.offer(&drive("live", now_ms(), 1));
    assert_eq!(delayed(), "1");
}

#[test]
fn drop_oldest_keeps_the_newest_and_counts_the_rest() {
    let depot = Depot::new(
        "lanes.backfill.limit = '8KiB'\nlanes.backfill.soft_limit = '1GiB'\nlanes.backfill.overflow = 'drop-oldest'",
    );
    let server = depot.serve();
    depot.run("lanes pause backfill");
    for batch in 0..20 {
        wait_until("there is room", || {
            server
                .offer(&drive("late", MARCH_MS + batch * DAY_MS, 1000))
                .status
                == 200
        });
    }
    wait_until("the alarm is raised", || server.has_alarm("lane_full"));
    depot.run("lanes resume backfill");
    server.settle();
    let metrics = server.get("/metrics");
    let dropped: usize = metrics
        .text()
        .lines()
        .find_map(|line| line.strip_prefix("trackyard_fixes_dropped_total "))
        .unwrap()
        .parse()
        .unwrap();
    drop(server);
    assert!(dropped > 0);
    assert_eq!(depot.export("").len(), 20_000 - dropped);
    assert_eq!(depot.export("--from 2026-03-20T08:00:00Z").len(), 1000);
}

#[test]
fn drop_oldest_spares_what_a_start_replays() {
    let depot = Depot::new("");
    let server = depot.serve();
    for batch in 0..20 {
        server.store(&drive("late", MARCH_MS + batch * DAY_MS, 1000));
    }
    drop(server);
    depot.configure("lanes.backfill.limit = '8KiB'\nlanes.backfill.overflow = 'drop-oldest'");
    assert_eq!(depot.export("").len(), 20_000);
}

#[test]
fn below_the_reserve_backfill_is_refused_first_and_the_marker_still_moves() {
    let depot = Depot::new("");
    let space = rustix::fs::statvfs(depot.folder.path()).unwrap();
    for (times_free, live_status) in [(1.4, 200), (4.0, 503)] {
        depot.configure(&format!(
            "store.min_free_disk = '{}B'",
            (space.f_bavail as f64 * space.f_frsize as f64 * times_free) as u64
        ));
        let server = depot.serve();
        assert_eq!(
            server.offer(&drive("van", MARCH_MS, 1)).json()["error"]["code"],
            "disk_low"
        );
        assert_eq!(
            server
                .offer(&[fix("van", now_ms(), times_free, 29.0)])
                .status,
            live_status
        );
        assert_eq!(server.position("van")["lat"].as_f64(), Some(times_free));
        wait_until("the alarm is raised", || server.has_alarm("disk_low"));
    }
}

#[test]
fn past_the_cap_connections_wait_their_turn_and_readers_still_get_in() {
    let depot = Depot::new("connections.limit = 16");
    let server = depot.serve();
    let mut connected: Vec<_> = (0..15)
        .map(|number| server.tracker(&number.to_string()))
        .collect();
    let mut waiting = server.connect("teltonika");
    waiting
        .0
        .write_all(&support::teltonika::login(IMEI))
        .unwrap();
    assert_eq!(server.status()["devices"]["total"], 15);
    connected.pop();
    assert_eq!(waiting.exchange(&[], 1).unwrap(), [1]);
}

#[test]
fn a_watch_follows_the_lanes_and_outlasts_a_restart() {
    let depot = Depot::new("");
    let server = depot.serve();
    let mut watch = depot
        .command("status --watch --json")
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut statuses = BufReader::new(watch.stdout.take().unwrap())
        .lines()
        .take(60);
    let mut shows = |pointer: &str, value: u64| {
        statuses.any(|line| {
            serde_json::from_str::<Value>(&line.unwrap())
                .unwrap()
                .pointer(pointer)
                .unwrap()
                == value
        })
    };
    depot.run("lanes pause backfill");
    server.offer(&drive("late", MARCH_MS, 7));
    let shows_the_wait = shows("/lanes/backfill/depth", 7);
    server.stop();
    let _restarted = depot.serve();
    let shows_them_stored = shows("/store/fixes", 7);
    watch.kill().unwrap();
    watch.wait().unwrap();
    assert!(shows_the_wait && shows_them_stored);
}

#[test]
fn the_alarm_command_hears_of_each_raise_and_clear() {
    let depot = Depot::new(
        "alarms.command = ['tee', '-a', 'heard; $(no shell)']\nalarms.live_age = '200ms'",
    );
    let server = depot.serve();
    let heard = || {
        std::fs::read_to_string(depot.folder.path().join("heard; $(no shell)")).unwrap_or_default()
    };
    depot.run("lanes pause live");
    server.offer(&drive("van", now_ms(), 1));
    wait_until("live_lag is raised", || server.has_alarm("live_lag"));
    depot.run("lanes resume live");
    wait_until("both have cleared", || {
        heard().matches("cleared").count() == 2
    });
    let changes: Vec<_> = heard()
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .map(|change| format!("{} {}", change["name"], change["state"]).replace('"', ""))
        .collect();
    assert_eq!(
        changes,
        [
            "lane_paused raised",
            "live_lag raised",
            "lane_paused cleared",
            "live_lag cleared"
        ]
    );
}

#[test]
fn a_store_that_cannot_write_is_retried_and_makes_no_dead_letter() {
    let depot = Depot::new("writer.seal_after = '50ms'");
    let server = depot.serve();
    let obstacle = depot.data.join("routes/date=2026-03-01");
    std::fs::write(&obstacle, "").unwrap();
    server.store(&drive("van", MARCH_MS, 10));
    wait_until("the alarm is raised", || server.has_alarm("store_failing"));
    assert_eq!(server.route("van").len(), 10);
    std::fs::remove_file(obstacle).unwrap();
    wait_until("the head is sealed", || {
        server.status()["store"]["segments"] == 1
    });
    assert_eq!(server.status()["dead_letters"]["count"], 0);
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_the_metrics_and_the_rules() {
    let depot = Depot::new("");
    let server = depot.serve();
    server.post(
        "application/x-ndjson",
        lines(&drive("van", MARCH_MS, 2)) + "not json",
    );
    depot.write("metrics", server.get("/metrics").body);
    let metrics = std::fs::File::open(depot.folder.path().join("metrics")).unwrap();
    assert!(
        Command::new("promtool")
            .args(["check", "metrics"])
            .stdin(metrics)
            .status()
            .unwrap()
            .success()
    );
    assert!(
        Command::new("promtool")
            .args(["check", "rules", "packaging/alerts.yml"])
            .status()
            .unwrap()
            .success()
    );
}

#[test]
fn a_datagram_that_is_refused_costs_none_of_those_that_came_with_it() {
    let depot = Depot::new("lanes.backfill.limit = '40KiB'\nlanes.backfill.soft_limit = '1GiB'");
    let server = depot.serve();
    depot.run("lanes pause backfill");
    fill_backfill(&server);
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.connect(server.address("teltonika")).unwrap();
    socket.set_read_timeout(Some(support::PATIENCE)).unwrap();
    let imei = |number: u8| format!("35630700000{number:04}");
    let has_an_old_fix = |number: &u8| number.is_multiple_of(10);
    server.while_frozen(|| {
        for number in 0..100 {
            let mut records = vec![Record::at(now_ms())];
            records.extend(has_an_old_fix(&number).then(|| Record::at(MARCH_MS)));
            socket
                .send(&datagram(&imei(number), number, &records))
                .unwrap();
        }
    });

    let expected = Vec::from_iter((0..100).filter(|number| !has_an_old_fix(number)));
    let next_ack = |_| {
        let mut ack = [0; 7];
        socket.recv(&mut ack).unwrap();
        ack[5]
    };
    let mut acked = Vec::from_iter(expected.iter().map(next_ack));
    acked.sort_unstable();
    assert_eq!(acked, expected);
    drop(server);
    assert_eq!(depot.export(&format!("--device {}", imei(99))).len(), 1);
    socket.set_nonblocking(true).unwrap();
    assert!(socket.recv(&mut [0; 7]).is_err());
}

#[test]
fn gathered_packets_share_an_fsync_while_their_markers_move_at_once() {
    let depot = Depot::new("lanes.live.gather = '3s'");
    let server = depot.serve();
    let commits = || server.metric("trackyard_commit_seconds_count");
    let ids = Vec::from_iter((0..20).map(|number| format!("35630700000{number:04}")));
    let trackers = Vec::from_iter(ids.iter().map(|id| (id, server.tracker(id))));
    let before = commits();
    std::thread::scope(|scope| {
        for (id, mut tracker) in trackers {
            scope.spawn(move || assert!(tracker.send(&[Record::at(now_ms())])));
            wait_until("its marker has moved", || {
                server.get(&format!("/api/v1/devices/{id}")).json()["last_fix"].is_string()
            });
        }
    });
    assert!(commits() - before < 10.0);
    let positions = depot.run("positions");
    drop(server);
    assert_eq!(depot.run("positions"), positions);
    assert_eq!(depot.export("").len(), 20);
    let devices = depot.json("devices list")["devices"].take();
    assert!(list(&devices).iter().all(|one| one["last_fix"].is_string()));

    depot.configure("lanes.live.gather = '1m'");
    assert!(
        depot
            .fails("config show", 1)
            .contains(r#"from "0s" to "3s""#)
    );
}
