use crate::support::Depot;
use crate::support::teltonika::{Record, frame};
use crate::*;

fn five_hundred_with_three_bad() -> Vec<Value> {
    let mut fixes = drive("van", MARCH_MS, 500);
    fixes[7]["lat"] = json!(999.5);
    fixes[250]["time"] = json!("1980-01-06T00:00:00Z");
    fixes[499]["time"] = json!(now_ms() + 2 * DAY_MS);
    fixes
}

#[test]
fn three_bad_fixes_among_500_cost_three_whenever_the_crash_comes() {
    for before_the_writer in [true, false] {
        let depot = Depot::new("");
        let server = depot.serve();
        if before_the_writer {
            depot.run("lanes pause backfill");
            assert_eq!(
                server.offer(&five_hundred_with_three_bad()).json()["accepted"],
                500
            );
        } else {
            server.store(&five_hundred_with_three_bad());
        }
        drop(server);
        depot.serve().settle();
        let letters = depot.json("dlq list");
        let mut reasons: Vec<_> = list(&letters)
            .iter()
            .map(|letter| letter["reason"].as_str().unwrap())
            .collect();
        reasons.sort_unstable();
        assert_eq!(
            reasons,
            ["bad_coordinates", "future_time", "implausible_time"]
        );
        assert_eq!(depot.export("").len(), 497);
        assert_eq!(
            depot.json("dlq show --reason bad_coordinates")[0]["fix"]["attributes"]["original_lat"],
            999.5
        );
    }
}

#[test]
fn a_crash_revives_no_purged_letter() {
    let depot = Depot::new("");
    let server = depot.serve();
    server.store(&five_hundred_with_three_bad());
    assert!(depot.fails("dlq purge", 2).contains("--yes"));
    assert_eq!(depot.json("dlq purge --dry-run")["dead_letters"], 3);
    assert_eq!(
        depot.json("dlq purge --reason future_time --yes")["dead_letters"],
        1
    );
    assert_eq!(
        depot.json("dlq replay"),
        json!({"replayed": 0, "still_refused": 2})
    );
    drop(server);
    assert_eq!(list(&depot.json("dlq list")).len(), 2);
}

#[test]
fn a_packet_that_does_not_parse_is_kept_and_acknowledged() {
    let depot = Depot::new("alarms.dead_letter_spike = 3");
    let server = depot.serve();
    depot.run(&format!("devices add {IMEI} --model FMB920"));
    let mut tracker = server.tracker(IMEI);
    for _ in 0..3 {
        assert_eq!(
            tracker.exchange(&frame(&[8, 2, 0xaa, 2]), 4).unwrap(),
            [0, 0, 0, 2]
        );
    }
    assert!(tracker.send(&[Record::at(now_ms())]));
    assert_eq!(depot.json("dlq show 1")["raw_hex"], "0802aa02");
    let group = &depot.json("dlq summary --by model")["groups"][0];
    assert_eq!(
        [&group["key"], &group["this_week"], &group["week_before"]],
        [&json!("FMB920"), &json!(3), &json!(0)]
    );
    assert_eq!(
        server
            .get("/api/v1/dead-letters/summary?by=protocol")
            .json()["groups"][0]["key"],
        "teltonika"
    );
    support::wait_until("the spike is seen", || {
        server.has_alarm("dead_letter_spike")
    });
}

#[test]
fn at_the_limit_only_what_would_add_a_letter_is_refused() {
    let depot = Depot::new("dlq.limit = '100B'");
    let server = depot.serve();
    let bad = || server.post("application/x-ndjson", "not json").status;
    assert_eq!([bad(), bad()], [200, 503]);
    server.store(&drive("van", MARCH_MS, 5));
    depot.run("dlq purge --yes");
    assert_eq!(bad(), 200);
}

#[test]
fn a_backlogs_letters_go_a_few_to_a_commit_and_a_crash_among_them_doubles_none() {
    let depot = Depot::new("");
    let server = depot.serve();
    let commits = |server: &Server| server.metric("trackyard_commit_seconds_count");
    depot.run("lanes pause backfill");
    let dated_1980 = drive("van", 315_964_800_000, 20_000);
    server.offer(&dated_1980);
    let before = commits(&server);
    depot.run("lanes resume backfill");
    server.settle();
    assert!(
        commits(&server) - before >= 20_000.0 / 256.0,
        "live fixes would wait for all that a commit takes"
    );

    depot.run("dlq purge --yes");
    server.offer(&dated_1980);
    support::wait_until("some are letters", || {
        server.status()["dead_letters"]["count"] != 0
    });
    drop(server);
    assert_eq!(depot.json("dlq purge --dry-run")["dead_letters"], 20_000);
}
