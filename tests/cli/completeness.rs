//! `complete` is true exactly when nothing is known to be missing.

use crate::support::Depot;
use crate::*;

/// Each row as "device fixes complete", which JSON and CSV must agree on.
fn rows(server: &Server) -> Vec<String> {
    let target = "/api/v1/reports/fleet?date=2026-03-01";
    let row = |row: &Value| {
        format!(
            "{} {} {}",
            row["device"].as_str().unwrap(),
            row["fixes"],
            row["complete"]
        )
    };
    let in_json: Vec<_> = list(&server.get(target).json()["devices"])
        .iter()
        .map(row)
        .collect();
    let csv = server.get(&format!("{target}&format=csv"));
    let cells = csv
        .text()
        .lines()
        .skip(1)
        .map(|line| line.split(',').collect::<Vec<_>>());
    assert_eq!(
        cells
            .map(|cells| format!("{} {} {}", cells[0], cells[3], cells[7]))
            .collect::<Vec<_>>(),
        in_json
    );
    in_json
}

#[test]
fn a_report_stays_complete_after_compaction() {
    let depot = Depot::new("");
    for start_ms in [MARCH_MS + DAY_MS, MARCH_MS + 5 * DAY_MS] {
        depot.write("fixes.jsonl", lines(&drive("van", start_ms, 5)));
        depot.run("import fixes.jsonl");
    }
    let server = depot.serve();
    server.store(
        &[
            drive("bus", MARCH_MS + DAY_MS, 5),
            drive("bus", MARCH_MS + 5 * DAY_MS, 5),
        ]
        .concat(),
    );
    for _ in 0..2 {
        for row in list(&depot.json("report --month 2026-03")["devices"]) {
            assert_eq!(
                (&row["fixes"], &row["complete"]),
                (&json!(10), &json!(true))
            );
        }
        depot.run("compact");
    }
}

#[test]
fn an_export_says_that_fixes_wait_in_a_lane_and_still_succeeds() {
    let depot = Depot::new("");
    let server = depot.serve();
    server.store(&drive("bus", MARCH_MS, 1));
    depot.run("lanes pause backfill");
    assert_eq!(server.offer(&drive("van", MARCH_MS, 500)).status, 200);
    let is_complete = |options: &str| {
        let output = depot.attempt(&format!("export --format json {options}"));
        assert!(output.status.success());
        let complete = serde_json::from_slice::<Value>(&output.stdout).unwrap()["complete"] == true;
        assert_eq!(
            String::from_utf8_lossy(&output.stderr).contains("incomplete"),
            !complete
        );
        complete
    };
    let options = ["", "--device van", "--device bus", "--to 2026-02-01"];
    assert_eq!(options.map(is_complete), [false, false, true, true]);
    depot.run("devices remove van --yes");
    assert!(!is_complete(""));
    depot.run("lanes resume backfill");
    server.settle();
    assert_eq!(options.map(is_complete), [true; 4]);
}

#[test]
fn a_cached_report_follows_late_fixes_lanes_and_the_register() {
    let depot = Depot::new("cache.ttl = '1h'\ndevices.unknown = 'hold'");
    depot.run("devices add van");
    let server = depot.serve();
    server.store(&[drive("van", MARCH_MS, 5), drive("bus", MARCH_MS, 3)].concat());
    assert_eq!(rows(&server), ["van 5 true"]);
    server.store(&drive("van", MARCH_MS + HOUR_MS, 2));
    assert_eq!(rows(&server), ["van 7 true"]);
    depot.run("devices approve bus");
    assert_eq!(rows(&server), ["bus 3 true", "van 7 true"]);
    depot.run("lanes pause backfill");
    server.offer(&drive("van", MARCH_MS + 2 * HOUR_MS, 1));
    assert_eq!(rows(&server), ["bus 3 true", "van 7 false"]);
    depot.run("lanes resume backfill");
    server.settle();
    assert_eq!(rows(&server), ["bus 3 true", "van 8 true"]);

    server.store(
        &[
            drive("van", MARCH_MS + DAY_MS, 1),
            drive("van", now_ms(), 1),
        ]
        .concat(),
    );
    server.http(
        "ingest",
        &format!("GET /?id=van&lat=1&lon=1&timestamp={}", now_ms() - HOUR_MS),
        &[],
        "",
    );
    let unaffected = server.get("/api/v1/reports/fleet?date=2026-03-01");
    assert_eq!(
        [
            unaffected.header("x-cache"),
            unaffected.header("x-complete")
        ],
        [Some("hit"), Some("true")]
    );
}
