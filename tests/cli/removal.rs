//! Retention, `prune` and `erase`.

use crate::support::{Depot, wait_until};
use crate::*;

fn days_of(depot: &Depot) -> usize {
    std::fs::read_dir(depot.data.join("routes")).unwrap().count()
}

#[test]
fn retention_by_age_drops_whole_days_and_an_import_warns_of_it() {
    let depot = Depot::new("store.keep = '30d'");
    depot.write("fixes.jsonl", lines(&[90, 31, 28, 1].map(|days| fix("van", now_ms() - days * DAY_MS, 1.0, 1.0))));
    assert!(depot.json("import fixes.jsonl")["warnings"][0].as_str().unwrap().starts_with("2 fixes are from before"));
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
fn prune_reaches_heads_segments_strays_summaries_and_the_cache() {
    let depot = Depot::new("cache.ttl = '1h'");
    let server = depot.serve();
    server.store(&(0..100).map(|day| fix("van", MARCH_MS + (day - 90) * DAY_MS, 1.0, 1.0)).collect::<Vec<_>>());
    depot.run("compact");
    server.store(&drive("van", MARCH_MS - 200 * DAY_MS, 5));
    let reported = || server.get("/api/v1/reports/fleet?month=2026-02").json()["devices"][0]["fixes"].take();
    assert_eq!((server.route("van").len(), reported()), (105, json!(28)));
    assert_eq!(depot.json("prune --before 2026-03-01 --dry-run")["fixes"], 95);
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
        &[both(MARCH_MS + HOUR_MS), vec![fix("gone", MARCH_MS, 95.0, 1.0), fix("kept", MARCH_MS, 95.0, 1.0)]].concat(),
    );
    let reported = |server: &Server| {
        list(&server.get("/api/v1/reports/fleet?date=2026-03-01").json()["devices"])
            .iter()
            .map(|row| row["fixes"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!((server.route("gone").len(), reported(&server)), (20, vec![json!(20); 2]));
    depot.run("lanes pause backfill");
    server.offer(&both(MARCH_MS + 2 * HOUR_MS));

    assert_eq!(depot.json("erase --device gone --from 2026-03-01T10:00:00Z --yes")["fixes"], 10);
    assert_eq!(server.position("gone")["time"], "2026-03-01T09:09:00Z");
    let erased = depot.attempt("erase --device gone --yes");
    assert!(String::from_utf8_lossy(&erased.stderr).contains("Backups"));
    let check = |server: Server| {
        assert_eq!(
            (server.route("gone").len(), server.route("kept").len(), reported(&server)),
            (0, 30, vec![json!(0), json!(30)])
        );
        assert_eq!(
            (server.get("/api/v1/devices/gone/position").status, &server.status()["store"]["fixes"]),
            (404, &json!(30))
        );
        assert_eq!(list(&depot.json("dlq list")).iter().map(|letter| &letter["device"]).collect::<Vec<_>>(), ["kept"]);
    };
    check(server);
    check(depot.serve());
}
