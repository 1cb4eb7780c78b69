//! Trips and stops through the binary: at a range's edges, on faults from the field, and on real cars.

use std::process::Command;

use crate::support::Depot;
use crate::*;

const MINUTE_MS: i64 = 60_000;

/// Where `drive` ends after ten fixes.
fn parked(time_ms: i64) -> Value {
    fix("van", time_ms, 41.0, 29.09)
}

#[test]
fn a_stop_is_given_however_long_the_tracker_sleeps() {
    let depot = Depot::new("cache.ttl = '1h'");
    let server = depot.serve();
    let minute_of_fixes = (1..=6).map(|step| parked(MARCH_MS + 9 * MINUTE_MS + step * 10_000));
    server.store(&[drive("van", MARCH_MS, 10), minute_of_fixes.collect()].concat());
    let ask = |range: &str| {
        server
            .get(&format!("/api/v1/devices/van/trips?{range}"))
            .json()
    };
    let stop = |range: &str| {
        let stops = ask(range)["stops"].take();
        assert_eq!(list(&stops).len(), 1, "{range}: {stops}");
        json!(["start", "end", "lon", "began_earlier", "continues"].map(|key| &stops[0][key]))
    };
    let morning = "from=2026-03-01T07:00:00Z&to=2026-03-01T09:00:00Z";
    let days_later = "from=2026-03-10&to=2026-03-10";
    let check = || {
        assert_eq!(
            stop(morning),
            json!([
                "2026-03-01T08:09:00Z",
                "2026-03-01T09:00:00Z",
                29.09,
                false,
                true
            ])
        );
        assert_eq!(
            stop(days_later),
            json!([
                "2026-03-10T00:00:00Z",
                "2026-03-11T00:00:00Z",
                29.09,
                true,
                true
            ])
        );
    };
    check();
    let last_day = ask("")["stops"][0].take();
    assert!(last_day["start"].as_str() < last_day["end"].as_str() && last_day["continues"] == true);
    server.store(&[parked(MARCH_MS + 40 * DAY_MS)]);
    depot.run("compact");
    check();

    // A late fix, far outside the range, shows that it was somewhere else.
    server.store(&[fix("van", MARCH_MS + 30 * DAY_MS, 42.0, 29.09)]);
    let answer = ask(days_later);
    assert_eq!(
        (list(&answer["stops"]).len(), list(&answer["gaps"]).len()),
        (0, 1)
    );
}

#[test]
fn a_midnight_trip_counts_on_the_day_that_it_began_and_none_is_empty() {
    let depot = Depot::new("");
    let start_ms = MARCH_MS + 16 * HOUR_MS - 10 * MINUTE_MS;
    let waiting = (1..=12).map(|step| parked(start_ms + 9 * MINUTE_MS + step * 10_000));
    let onward = drive("van", start_ms + 2 * MINUTE_MS, 20).split_off(10);
    let fixes = [drive("van", start_ms, 10), waiting.collect(), onward].concat();
    depot.write("fixes.jsonl", lines(&fixes));
    depot.run("import fixes.jsonl");
    for (date, count) in [("2026-03-01", 1), ("2026-03-02", 0)] {
        let trips = depot.json(&format!("trips van --from {date} --to {date}"));
        let row = depot.json(&format!("report --date {date}"))["devices"][0].take();
        assert_eq!([&trips["trip_count"], &row["trips"]], [count; 2]);
        assert_eq!(trips["distance_m"], row["distance_m"]);
        assert_eq!(trips["trips"][0]["began_earlier"], count == 0);
        assert_eq!(trips["trips"][0]["continues"], count == 1);
    }
    let at_the_lights = depot.json("trips van --from 2026-03-02 --to 2026-03-02T00:00:45Z");
    assert_eq!(at_the_lights["trips"], json!([]));
}

#[test]
#[ignore = "reads ../shared"]
fn faults_from_the_field_give_the_right_mileage() {
    // Driven, unseen and carried metres; trips and stops.
    for (file, metres, counts) in [
        ("01-coarse-fixes", [0, 0, 0], [0, 1]),
        ("02-stale-position", [3850, 0, 0], [1, 0]),
        ("03-cold-start-spike", [0, 0, 0], [0, 1]),
        ("04-silent-stop", [6400, 0, 0], [2, 1]),
        ("05-hourly-reports", [0, 300_000, 0], [0, 0]),
        ("06-slow-machine", [1500, 0, 0], [1, 0]),
        ("07-ferry", [6000, 0, 21_600], [2, 2]),
    ] {
        let depot = Depot::new("");
        depot.run(&format!(
            "import {}",
            shared(&format!("field/{file}.jsonl"))
        ));
        let device = depot.json("devices list")["devices"][0]["device"].take();
        let device = device.as_str().unwrap();
        let answer = depot.json(&format!("trips {device} --from 2026-03-10 --to 2026-03-10"));
        for (key, right) in ["distance_m", "gap_m", "carried_m"].into_iter().zip(metres) {
            let found = answer[key].as_u64().unwrap();
            assert!(found.abs_diff(right) <= right / 100, "{file}: {answer}");
        }
        let found = ["trips", "stops"].map(|key| list(&answer[key]).len());
        assert_eq!(found, counts, "{file}: {answer}");
    }
}

/// Returns a figure of the script's line, in percent, by its name.
fn score(options: &[&str]) -> impl Fn(&str) -> f64 + use<> {
    let [script, fixes, truth] =
        ["score.py", "fixes.csv.gz", "truth.csv"].map(|file| shared(&format!("data/cars/{file}")));
    let output = Command::new("python3")
        .args([&script, env!("CARGO_BIN_EXE_trackyard"), &fixes, &truth])
        .args(options)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    let line = String::from_utf8(output.stdout).unwrap();
    println!("{line}");
    move |name| {
        let (_, rest) = line.split_once(&format!(" {name}=")).unwrap();
        rest.split_once('%').unwrap().0.parse().unwrap()
    }
}

#[test]
#[ignore = "reads ../shared"]
fn trips_agree_with_real_cars_wheels() {
    let dense = score(&[]);
    assert!(dense("precision") >= 91.0 && dense("recall") >= 94.0);
    assert!(dense("driving_time").abs() <= 5.0 && dense("distance").abs() <= 2.0);
    let sparse = score(&[
        "--every",
        "60",
        "--setting",
        "trips.corner_allowance = true",
    ]);
    assert!(sparse("distance").abs() <= 2.5);
}
