//! `store.keep` and `store.max_size` remove whole old days, and no more than they must.

use crate::support::{Depot, wait_until};
use crate::*;

fn days_of(depot: &Depot) -> usize {
    std::fs::read_dir(depot.data.join("routes"))
        .unwrap()
        .count()
}

#[test]
fn retention_by_age_drops_whole_days_and_an_import_warns_of_it() {
    let depot = Depot::new("store.keep = '30d'");
    depot.write(
        "fixes.jsonl",
        lines(&[90, 31, 28, 1].map(|days| fix("van", now_ms() - days * DAY_MS, 1.0, 1.0))),
    );
    assert!(
        depot.json("import fixes.jsonl")["warnings"][0]
            .as_str()
            .unwrap()
            .starts_with("2 fixes are from before")
    );
    let kept = depot.segments().split_off(2);
    let server = depot.serve();
    server.store(&drive("van", now_ms() - 1000, 1));
    wait_until("the old days are gone", || days_of(&depot) == 2);
    assert_eq!((depot.segments(), server.route("van").len()), (kept, 3));
}

#[test]
fn retention_by_size_drops_the_oldest_days_and_never_the_last() {
    let depot = Depot::new("store.max_size = '1B'");
    depot.write("fixes.jsonl", lines(&drive("van", MARCH_MS, 4 * 1440)));
    depot.run("import fixes.jsonl");
    let server = depot.serve();
    wait_until("the old days are gone", || days_of(&depot) == 1);
    assert_eq!(server.route("van")[0]["time"], "2026-03-05T00:00:00Z");
}

#[test]
fn a_size_limit_spares_late_fixes_of_a_day_that_had_none() {
    let depot = Depot::new("store.max_size = '1B'");
    let server = depot.serve();
    server.store(&drive("van", MARCH_MS, 1));
    depot.run("lanes pause backfill");
    server.offer(&drive("van", MARCH_MS + 2 * DAY_MS, 1));
    server.offer(&drive("van", now_ms(), 1));
    depot.run("compact");
    wait_until("the oldest day is gone", || {
        server.status()["store"]["segments"] == 1
    });
    depot.run("lanes resume backfill");
    server.settle();
    assert_eq!(server.route("van").len(), 2);
}

/// A fix of each device every `interval_ms`, at places that do not compress away.
fn history(devices: usize, days: i64, interval_ms: i64) -> String {
    let mut random = fastrand::Rng::with_seed(3);
    let mut csv = String::from("device,time,lat,lon\n");
    for device in 0..devices {
        for time in (MARCH_MS - days * DAY_MS..MARCH_MS).step_by(interval_ms as usize) {
            csv += &format!(
                "van-{device},{time},{:.6},{:.6}\n",
                41.0 + random.f64(),
                29.0 + random.f64()
            );
        }
    }
    csv
}

#[test]
fn a_size_limit_takes_only_the_oldest_days_of_a_long_import() {
    // The second is thin enough to share one file.
    for (devices, interval_ms) in [(2, HOUR_MS / 2), (5, DAY_MS)] {
        let depot = Depot::new("");
        depot.write("years.csv", history(devices, 400, interval_ms));
        depot.run("import years.csv");
        depot.write("today.jsonl", lines(&drive("van-0", now_ms() - HOUR_MS, 1)));
        depot.run("import today.jsonl");
        let before = depot.json("compact");
        let limit = before["bytes"].as_u64().unwrap() * 95 / 100;
        depot.configure(&format!("store.max_size = '{limit}B'"));
        let server = depot.serve();
        wait_until("the store fits", || {
            server.status()["store"]["bytes"].as_u64().unwrap() <= limit
        });
        let kept = depot.export("").len() as f64 / before["fixes"].as_f64().unwrap();
        assert!((0.85..1.0).contains(&kept), "{kept}");
    }
}

#[test]
fn copies_that_are_not_merged_yet_cost_no_day() {
    let depot = Depot::new("");
    depot.write("month.csv", history(10, 30, 300_000));
    depot.run("import month.csv");
    let before = depot.json("compact");
    let limit = 2 * before["bytes"].as_u64().unwrap();
    depot.configure(&format!("store.max_size = '{limit}B'"));
    (0..2).for_each(|_| _ = depot.run("import month.csv"));
    let server = depot.serve();
    wait_until("the store fits", || {
        server.status()["store"]["bytes"].as_u64().unwrap() <= limit
    });
    assert_eq!(depot.export("").len(), before["fixes"]);
}

#[test]
fn files_that_were_never_merged_cost_no_day_even_after_a_repair() {
    let depot = Depot::new("");
    depot.write("fixes.jsonl", lines(&drive("van", MARCH_MS, 20 * 1440)));
    depot.run("import fixes.jsonl");
    std::fs::remove_dir_all(depot.data.join("db")).unwrap();
    let limit = depot.json("verify --repair")["bytes"].as_u64().unwrap() * 95 / 100;
    depot.configure(&format!("store.max_size = '{limit}B'"));
    let server = depot.serve();
    wait_until("the store fits", || {
        server.status()["store"]["bytes"].as_u64().unwrap() <= limit
    });
    assert_eq!(depot.export("").len(), 20 * 1440);
}

#[test]
fn a_broken_clock_that_scatters_fixes_over_5000_days_costs_one_file() {
    let depot = Depot::new("");
    depot.write("scattered.csv", history(1, 5000, DAY_MS));
    depot.run("import scattered.csv");
    assert_eq!((depot.segments().len(), depot.export("").len()), (1, 5000));
}
