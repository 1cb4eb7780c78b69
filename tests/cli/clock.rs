//! A server whose clock is ten years off, through libfaketime.

use crate::support::teltonika::Record;
use crate::support::{Depot, wait_until};
use crate::*;

fn set_clock(depot: &mut Depot, offset: &str) {
    let library = format!("/usr/lib/{}-linux-gnu/faketime/libfaketimeMT.so.1", std::env::consts::ARCH);
    assert!(std::path::Path::new(&library).exists(), "this test needs Debian's faketime, which `make test` installs");
    depot.environment =
        vec![("LD_PRELOAD", library.into()), ("FAKETIME", offset.into()), ("FAKETIME_DONT_FAKE_MONOTONIC", "1".into())];
}

#[test]
fn ten_years_either_way_deletes_nothing_refuses_nothing_and_freezes_nothing() {
    for offset in ["+3653d", "-3653d"] {
        let mut depot = Depot::new("store.keep = '400d'");
        depot.write("fixes.jsonl", lines(&[390, 1].map(|days| fix(IMEI, now_ms() - days * DAY_MS, 1.0, 1.0))));
        depot.run("import fixes.jsonl");
        set_clock(&mut depot, offset);
        for start in 1..=2 {
            let server = depot.serve();
            wait_until("the alarm is raised", || server.has_alarm("clock_skew"));
            // A phone that sends no time gets the wrong one, and must not vouch for it.
            server.http("ingest", "GET /?id=phone&lat=1&lon=1", &[], "");
            assert!(server.tracker(IMEI).send(&[Record { speed_kmh: start, ..Record::at(now_ms()) }]));
            server.settle();
            assert_eq!(
                (&server.position(IMEI)["speed_kmh"], &server.status()["dead_letters"]["count"]),
                (&json!(start), &json!(0))
            );
            server.stop();
        }
        assert_eq!(depot.export(&format!("--device {IMEI}")).len(), 4, "{offset}");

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
        set_clock(&mut depot, if wrong_from_the_start { "+3653d" } else { "+0d" });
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
    depot.write("fixes.jsonl", lines(&drive("van", now_ms() + 2 * DAY_MS, 3)));
    assert_eq!(depot.json("import fixes.jsonl")["refused"], json!({"future_time": 3}));
    set_clock(&mut depot, "+3d");
    assert_eq!(depot.json("dlq replay --device van"), json!({"replayed": 3, "still_refused": 0}));
    assert_eq!((depot.export("").len(), depot.json("dlq list")), (3, json!([])));
}
