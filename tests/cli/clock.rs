//! Wrong clocks: the server's, through libfaketime, and trackers'.

use std::thread;
use std::time::Duration;

use crate::support::teltonika::Record;
use crate::support::{Depot, Wire, wait_until};
use crate::*;

fn set_clock(depot: &mut Depot, offset: &str) {
    let library = format!(
        "/usr/lib/{}-linux-gnu/faketime/libfaketimeMT.so.1",
        std::env::consts::ARCH
    );
    assert!(
        std::path::Path::new(&library).exists(),
        "this test needs Debian's faketime, which `make test` installs"
    );
    depot.environment = vec![
        ("LD_PRELOAD", library.into()),
        ("FAKETIME", offset.into()),
        ("FAKETIME_DONT_FAKE_MONOTONIC", "1".into()),
    ];
}

#[test]
fn ten_years_either_way_deletes_nothing_refuses_nothing_and_freezes_nothing() {
    for offset in ["+3653d", "-3653d"] {
        let mut depot = Depot::new("store.keep = '400d'");
        depot.write(
            "fixes.jsonl",
            lines(&[390, 1].map(|days| fix(IMEI, now_ms() - days * DAY_MS, 1.0, 1.0))),
        );
        depot.run("import fixes.jsonl");
        set_clock(&mut depot, offset);
        for start in 1..=2 {
            let server = depot.serve();
            wait_until("the alarm is raised", || server.has_alarm("clock_skew"));
            // A phone that sends no time gets the wrong one, and must not vouch for it.
            server.http("ingest", "GET /?id=phone&lat=1&lon=1", &[], "");
            assert!(server.tracker(IMEI).send(&[Record {
                speed_kmh: start,
                ..Record::at(now_ms())
            }]));
            server.settle();
            assert_eq!(
                (
                    &server.position(IMEI)["speed_kmh"],
                    &server.status()["dead_letters"]["count"]
                ),
                (&json!(start), &json!(0))
            );
            server.stop();
        }
        assert_eq!(
            depot.export(&format!("--device {IMEI}")).len(),
            4,
            "{offset}"
        );

        depot.environment.clear();
        let server = depot.serve();
        server.store(&[fix("phone", now_ms(), 2.0, 2.0)]);
        assert_eq!(server.position("phone")["lat"], 2);
        depot.run("status --check");
    }
}

#[test]
fn neither_a_local_script_nor_an_undated_fix_bears_out_a_wrong_clock() {
    for wrong_from_the_start in [false, true] {
        let mut depot = Depot::new("store.keep = '400d'");
        depot.write("fixes.jsonl", lines(&drive("van", now_ms() - DAY_MS, 2)));
        set_clock(
            &mut depot,
            if wrong_from_the_start {
                "+3653d"
            } else {
                "+0d"
            },
        );
        depot.run("import fixes.jsonl");
        set_clock(&mut depot, "+3653d");
        let server = depot.serve();
        server.http("ingest", "GET /?id=phone&lat=1&lon=1", &[], "");
        if !wrong_from_the_start {
            server.store(&drive("script", now_ms() + 3653 * DAY_MS, 1));
        }
        server.stop();
        // Retention is among the first things that a server does, and stopping waits for it.
        depot.serve().stop();
        assert_eq!(depot.export("--device van").len(), 2);
    }
}

#[test]
fn a_replay_is_judged_by_todays_clock() {
    let mut depot = Depot::new("");
    depot.write(
        "fixes.jsonl",
        lines(&drive("van", now_ms() + 2 * DAY_MS, 3)),
    );
    assert_eq!(
        depot.json("import fixes.jsonl")["refused"],
        json!({"future_time": 3})
    );
    set_clock(&mut depot, "+3d");
    assert_eq!(
        depot.json("dlq replay --device van"),
        json!({"replayed": 3, "still_refused": 0})
    );
    assert_eq!(
        (depot.export("").len(), depot.json("dlq list")),
        (3, json!([]))
    );
}

fn marker_ms(server: &Server, device: &str) -> i64 {
    server.position(device)["time"]
        .as_str()
        .unwrap()
        .parse::<jiff::Timestamp>()
        .unwrap()
        .as_millisecond()
}

fn entered(server: &Server, lane: &str) -> f64 {
    server.metric(&format!("trackyard_lane_in_total{{lane=\"{lane}\"}}"))
}

fn backlog(from_ms: i64) -> Vec<Record> {
    (0..20)
        .map(|step| Record::at(from_ms + step * 10_000))
        .collect()
}

/// Until the trackers' clocks, which are `ahead_ms` fast, have been heard for long enough to be believed.
fn report_steadily(trackers: &mut [Wire], ahead_ms: i64) {
    for _ in 0..36 {
        trackers
            .iter_mut()
            .for_each(|tracker| assert!(tracker.send(&[Record::at(now_ms() + ahead_ms)])));
        thread::sleep(Duration::from_secs(1));
    }
}

fn with_the_server_off_by(offset: &str) {
    let mut depot = Depot::new("store.keep = '30d'");
    depot.write(
        "fixes.jsonl",
        lines(&[40, 1].map(|days| fix("van", now_ms() - days * DAY_MS, 1.0, 1.0))),
    );
    depot.run("import fixes.jsonl");
    set_clock(&mut depot, offset);
    let server = depot.serve();
    let mut trackers = ["1", "2", "3"].map(|imei| server.tracker(imei));
    report_steadily(&mut trackers, 0);
    wait_until("the alarm is raised", || server.has_alarm("clock_skew"));
    assert_eq!(
        server.status()["history"]["devices_catching_up"],
        0,
        "{offset}"
    );

    let before = ["live", "backfill"].map(|lane| entered(&server, lane));
    let mut newcomer = server.tracker("4");
    assert!(newcomer.send(&[Record::at(now_ms() - 1000), Record::at(now_ms())]));
    assert!(newcomer.send(&backlog(now_ms() - 2 * HOUR_MS)));
    assert_eq!(
        ["live", "backfill"].map(|lane| entered(&server, lane)),
        [before[0] + 2.0, before[1] + 20.0],
        "{offset}"
    );
    wait_until("retention has gone on", || server.route("van").len() == 1);
}

fn with_a_tracker_ahead_by(ahead_ms: i64) {
    let depot = Depot::new("");
    let server = depot.serve();
    let mut tracker = [server.tracker(IMEI)];
    report_steadily(&mut tracker, ahead_ms);
    let [tracker] = &mut tracker;
    let shown = marker_ms(&server, IMEI);
    for age_ms in [20_000, HOUR_MS, 3 * HOUR_MS, 4 * HOUR_MS] {
        assert!(tracker.send(&[Record::at(now_ms() + ahead_ms - age_ms)]));
        assert_eq!(marker_ms(&server, IMEI), shown, "{ahead_ms} {age_ms}");
    }
    assert!(tracker.send(&[Record::at(now_ms() + 20 * HOUR_MS)]));
    let next = now_ms() + ahead_ms;
    assert!(tracker.send(&[Record::at(next)]));
    assert_eq!(marker_ms(&server, IMEI), next);
    assert!(!server.has_alarm("clock_skew"));
}

fn with_a_tracker_three_hours_behind() {
    let depot = Depot::new("");
    let server = depot.serve();
    let mut tracker = [server.tracker(IMEI)];
    report_steadily(&mut tracker, -3 * HOUR_MS);
    assert_eq!(server.position(IMEI)["state"], "stopped");
    assert_eq!(server.status()["history"]["complete_in_seconds"], 0);
}

fn with_gt06_trackers_on_local_time() {
    let depot = Depot::new("");
    let server = depot.serve();
    let mut trackers = [1, 2, 3].map(|number| {
        let mut login = trackers::GT06_LOGIN;
        login[11] = number;
        let checksum = crc::Crc::<u16>::new(&crc::CRC_16_IBM_SDLC).checksum(&login[2..14]);
        login[14..16].copy_from_slice(&checksum.to_be_bytes());
        let mut wire = server.connect("gt06");
        wire.exchange(&login, 10).unwrap();
        wire
    });
    for _ in 0..36 {
        let local = jiff::tz::TimeZone::UTC
            .to_datetime(jiff::Timestamp::from_millisecond(now_ms() + 8 * HOUR_MS).unwrap());
        let parts = [
            (local.year() % 100) as i8,
            local.month(),
            local.day(),
            local.hour(),
            local.minute(),
            local.second(),
        ];
        for tracker in &mut trackers {
            tracker
                .exchange(&trackers::gt06_location(parts.map(|part| part as u8)), 0)
                .unwrap();
        }
        thread::sleep(Duration::from_secs(1));
    }
    assert_eq!(
        (
            &server.status()["devices"]["online"],
            server.has_alarm("clock_skew")
        ),
        (&json!(3), false)
    );
}

fn with_a_tracker_behind_and_indoors() {
    let depot = Depot::new("");
    let server = depot.serve();
    let mut tracker = server.tracker(IMEI);
    for _ in 0..36 {
        assert!(tracker.send(&[Record {
            time_ms: now_ms() - 3 * HOUR_MS,
            ..Record::default()
        }]));
        thread::sleep(Duration::from_secs(1));
    }
    assert_eq!(server.status()["history"]["devices_catching_up"], 0);
}

fn with_a_delay_that_ends() {
    let depot = Depot::new("");
    let server = depot.serve();
    let mut tracker = [server.tracker(IMEI)];
    report_steadily(&mut tracker, -150_000);
    let prompt = now_ms() - 1;
    [prompt, prompt - 140_000]
        .into_iter()
        .for_each(|time| assert!(tracker[0].send(&[Record::at(time)])));
    assert_eq!(marker_ms(&server, IMEI), prompt);
}

fn with_a_kill_after_a_marker_gave_way() {
    let depot = Depot::new("");
    let server = depot.serve();
    let mut tracker = [server.tracker(IMEI)];
    report_steadily(&mut tracker, -HOUR_MS);
    assert!(tracker[0].send(&[Record::at(now_ms() - 20 * 60_000)]));
    thread::sleep(Duration::from_millis(20));
    let sound = now_ms() - HOUR_MS;
    assert!(tracker[0].send(&[Record::at(sound)]));
    assert_eq!(marker_ms(&server, IMEI), sound);
    drop(server);
    assert_eq!(marker_ms(&depot.serve(), IMEI), sound);
}

/// Side by side, since each takes over half a minute of waiting.
#[test]
fn clocks_that_keep_pace_are_believed() {
    thread::scope(|scope| {
        for offset in ["+8m", "+3h", "-3h"] {
            scope.spawn(move || with_the_server_off_by(offset));
        }
        for ahead_ms in [30_000, 3 * HOUR_MS] {
            scope.spawn(move || with_a_tracker_ahead_by(ahead_ms));
        }
        scope.spawn(with_a_tracker_three_hours_behind);
        scope.spawn(with_a_tracker_behind_and_indoors);
        scope.spawn(with_a_delay_that_ends);
        scope.spawn(with_a_kill_after_a_marker_gave_way);
        scope.spawn(with_gt06_trackers_on_local_time);
    });
}

#[test]
fn until_a_fast_clock_is_believed_its_marker_yields_only_to_a_later_fix_or_one_that_is_not_in_the_future()
 {
    let depot = Depot::new("");
    let server = depot.serve();
    let mut tracker = server.tracker(IMEI);
    let now = now_ms();
    let mut marker_after = |ahead_ms: i64| {
        assert!(tracker.send(&[Record::at(now + ahead_ms)]));
        marker_ms(&server, IMEI) - now
    };
    let sent = [
        3 * HOUR_MS,
        2 * HOUR_MS,
        -HOUR_MS,
        4 * HOUR_MS,
        30_000,
        20_000,
    ];
    assert_eq!(
        sent.map(&mut marker_after),
        [
            3 * HOUR_MS,
            3 * HOUR_MS,
            3 * HOUR_MS,
            4 * HOUR_MS,
            30_000,
            30_000
        ]
    );
}

#[test]
fn a_kill_does_not_take_a_marker_back_to_an_old_fix() {
    let depot = Depot::new("");
    let server = depot.serve();
    let mut tracker = server.tracker(IMEI);
    assert!(tracker.send(&[Record::at(now_ms() - 2 * HOUR_MS)]));
    thread::sleep(Duration::from_millis(20));
    let live = now_ms();
    assert!(tracker.send(&[Record::at(live)]));
    drop(server);
    assert_eq!(marker_ms(&depot.serve(), IMEI), live);
}

#[test]
fn a_kill_does_not_bring_back_a_contact_by_a_clock_that_was_set_back() {
    let mut depot = Depot::new("");
    set_clock(&mut depot, "+0d");
    depot.environment.retain(|(name, _)| *name != "FAKETIME");
    let offset_file = depot.folder.path().join("offset");
    depot.environment.extend([
        ("FAKETIME_TIMESTAMP_FILE", offset_file.into()),
        ("FAKETIME_NO_CACHE", "1".into()),
    ]);
    depot.write("offset", "+365d");
    let server = depot.serve();
    let mut tracker = server.tracker(IMEI);
    for offset in ["+365d", "+0d"] {
        depot.write("offset", offset);
        assert!(tracker.send(&[Record::at(now_ms())]));
        server.http("ingest", "GET /?id=undated&lat=1&lon=1", &[], "");
    }
    let positions = depot.run("positions");
    drop(server);
    assert_eq!(depot.run("positions"), positions);
}

#[test]
fn a_parked_tracker_that_repeats_an_old_fix_is_not_catching_up() {
    let depot = Depot::new("");
    let server = depot.serve();
    let mut tracker = server.tracker(IMEI);
    let old = Record::at(now_ms() - 20 * 60_000);
    [1, 2, 1]
        .into_iter()
        .for_each(|copies| assert!(tracker.send(&vec![old; copies])));
    server.settle();
    assert_eq!(server.position(IMEI)["state"], "stopped");
    assert_eq!(server.status()["history"]["complete_in_seconds"], 0);
}

#[test]
fn a_step_forward_expires_days_only_once_most_of_the_fleet_has_followed_it() {
    let mut depot = Depot::new("store.keep = '30d'");
    let history = (0..27).map(|days| fix("van", now_ms() - days * DAY_MS - 1000, 1.0, 1.0));
    depot.write("fixes.jsonl", lines(&history.collect::<Vec<_>>()));
    depot.run("import fixes.jsonl");
    set_clock(&mut depot, "+20d");
    let days_left_after = |following: i64| {
        let server = depot.serve();
        for number in 0..21 {
            let time = now_ms()
                + if number < following {
                    20 * DAY_MS - 1000
                } else {
                    0
                };
            assert!(
                server
                    .tracker(&format!("{number:015}"))
                    .send(&[Record::at(time)])
            );
        }
        server.stop();
        // Retention is among the first things that a server does, and stopping waits for it.
        depot.serve().stop();
        depot.export("--device van").len()
    };
    assert_eq!(days_left_after(1), 27);
    assert!((10..=12).contains(&days_left_after(20)));
}
