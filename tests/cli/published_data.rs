//! Two real fleets, and files as other programs wrote them.

use std::collections::BTreeMap;
use std::io::Read;
use std::process::Command;

use crate::support::Depot;
use crate::*;

fn output_of(command: &mut Command) -> Value {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    serde_json::from_slice(&output.stdout).unwrap()
}

/// Runs a query in DuckDB, in the data folder.
fn duckdb(depot: &Depot, query: &str) -> Value {
    output_of(
        Command::new(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/benches/mileage/duckdb"
        ))
        .arg(query)
        .current_dir(&depot.data),
    )
}

/// Device, time, and the numbers in units of the precision that is kept.
fn rows(csv: &str, numbers: usize) -> Vec<(String, String, Vec<i64>)> {
    let row = |line: &str| {
        let cells: Vec<_> = line.split(',').collect();
        let units = cells[2..2 + numbers]
            .iter()
            .zip([1e7, 1e7, 10.0])
            .map(|(cell, scale)| {
                cell.parse::<f64>()
                    .map_or(-1, |number| (number * scale).round() as i64)
            });
        (cells[0].to_owned(), cells[1].to_owned(), units.collect())
    };
    let mut rows: Vec<_> = csv.lines().skip(1).map(row).collect();
    rows.sort();
    rows
}

fn check_fleet(name: &str, fixes: u64, numbers: usize, days: &str, most_bytes_a_fix: f64) {
    let depot = Depot::new("");
    let file = shared(&format!("data/{name}.csv.gz"));
    let mut source = String::new();
    flate2::read::GzDecoder::new(std::fs::File::open(&file).unwrap())
        .read_to_string(&mut source)
        .unwrap();
    assert_eq!(depot.json(&format!("import {file}"))["stored"], fixes);
    let export = depot.run("export");
    assert!(
        rows(&export, numbers) == rows(&source, numbers),
        "the export differs from the source"
    );
    depot.run(&format!("import {file}"));
    assert!(
        depot.run("export") == export,
        "a second import changed the export"
    );

    let bytes_a_fix = depot.json("compact")["bytes"].as_f64().unwrap() / fixes as f64;
    assert!(
        depot.run("export") == export && bytes_a_fix <= most_bytes_a_fix,
        "{bytes_a_fix} bytes a fix"
    );
    assert_eq!(
        duckdb(&depot, "SELECT count(*) FROM 'routes/*/*.parquet'"),
        json!([[fixes]])
    );

    let expected: BTreeMap<String, f64> =
        serde_json::from_value(output_of(Command::new("benches/mileage/run").arg(&file))).unwrap();
    let report = depot.json(&format!("report {days}"));
    assert_eq!(list(&report["devices"]).len(), expected.len());
    for row in list(&report["devices"]) {
        let ours = row["distance_m"].as_f64().unwrap();
        let theirs = expected[row["device"].as_str().unwrap()];
        assert!(
            (ours - theirs).abs() <= theirs / 100.0,
            "{row}: DuckDB has {theirs}"
        );
    }
    let total = list(&report["devices"])
        .iter()
        .filter_map(|row| row["distance_m"].as_f64())
        .sum::<f64>();
    println!(
        "{name}: {bytes_a_fix:.2} bytes a fix; {total} m against DuckDB's {:.0}",
        expected.values().sum::<f64>()
    );
}

#[test]
#[ignore = "reads ../shared"]
fn san_francisco() {
    check_fleet(
        "sf-cabs",
        1_257_326,
        2,
        "--from 2008-05-01 --to 2008-06-30",
        7.4,
    );
}

#[test]
#[ignore = "reads ../shared"]
fn austin() {
    check_fleet(
        "austin-buses",
        583_238,
        3,
        "--from 2015-03-01 --to 2017-04-30",
        8.5,
    );
}

#[test]
#[ignore = "reads ../shared"]
fn visits_in_austin_are_those_that_shapely_finds() {
    const TOLERANCE_MS: i64 = 10;
    let depot = Depot::new("");
    let buses = shared("data/austin-buses.csv.gz");
    let shapely = || Command::new("benches/visits/run");
    let zones = output_of(shapely().args(["zones", &buses]));
    depot.write("zones.geojson", zones.to_string());
    let zones_file = depot.folder.path().join("zones.geojson");
    let expected = output_of(shapely().args(["visits", &buses]).arg(zones_file));
    let expected: BTreeMap<String, Vec<Value>> = serde_json::from_value(expected).unwrap();
    assert_eq!(expected.len(), 50);

    depot.run(&format!("import {buses}"));
    depot.run("zones import zones.geojson");
    let server = depot.serve();
    let millis = |time: &Value| {
        let time: jiff::Timestamp = time.as_str()?.parse().unwrap();
        Some(time.as_millisecond())
    };
    let mut worst_ms = 0;
    for (zone, theirs) in &expected {
        let name = zone.replace(' ', "%20");
        let target = format!("/api/v1/visits?zone={name}&from=2015-03-01&to=2017-04-30");
        let mut ours = list(&server.get(&target).json()["visits"]).to_vec();
        ours.sort_by_key(|visit| visit["device"].as_str().map(str::to_owned));
        assert_eq!(ours.len(), theirs.len(), "{zone}");
        for (ours, theirs) in ours.iter().zip(theirs) {
            let context = format!("{zone}: {ours} against {theirs}");
            for key in ["device", "entered_unknown", "left_unknown"] {
                assert_eq!(ours[key], theirs[key], "{context}");
            }
            for (our_key, their_key) in [("entered", "entered_ms"), ("left", "left_ms")] {
                let our_ms = millis(&ours[our_key]).unwrap_or(0);
                let their_ms = theirs[their_key].as_i64().unwrap_or(0);
                worst_ms = worst_ms.max((our_ms - their_ms).abs());
                assert!(worst_ms <= TOLERANCE_MS, "{context}");
            }
        }
    }
    let visits: usize = expected.values().map(Vec::len).sum();
    assert!(visits > 10_000, "{visits}");
    println!("{visits} visits agree, to {worst_ms} ms at worst");
}

#[test]
#[ignore = "installs DuckDB"]
fn the_documented_query_runs() {
    let depot = Depot::new("");
    depot.write("fixes.jsonl", lines(&drive("van", MARCH_MS, 10)));
    depot.run("import fixes.jsonl");
    let page = std::fs::read_to_string("docs/storage.md").unwrap();
    let query = page
        .split("```sql")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    assert!(duckdb(&depot, query).to_string().contains("van"));
}

#[test]
#[ignore = "reads ../shared"]
fn every_sample_file_gives_its_expected_fixes() {
    let samples = std::fs::read_to_string(shared("data/formats/expected.jsonl")).unwrap();
    for sample in samples
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
    {
        let depot = Depot::new("");
        let file = sample["file"].as_str().unwrap();
        let options = if file.starts_with("csv") {
            "--time-zone UTC"
        } else {
            "--device logger"
        };
        let summary = depot.json(&format!(
            "import {} {options}",
            shared(&format!("data/formats/{file}"))
        ));
        if sample["first"]["time"]
            .as_str()
            .is_some_and(|time| time < "1995")
        {
            assert_eq!(
                summary["refused"]["implausible_time"],
                sample["timed_fixes"]
            );
            continue;
        }
        let (valid, invalid): (Vec<_>, Vec<_>) = depot
            .export("")
            .into_iter()
            .partition(|fix| fix["valid"] == true);
        let time = |fix: &Value| {
            fix["time"]
                .as_str()
                .unwrap()
                .parse::<jiff::Timestamp>()
                .unwrap()
                .as_millisecond()
        };
        assert!(
            summary["stored"].as_u64().unwrap() - invalid.len() as u64 == sample["timed_fixes"],
            "{file}: {summary}"
        );
        assert_eq!(
            valid
                .iter()
                .map(time)
                .collect::<std::collections::HashSet<_>>()
                .len(),
            sample["distinct_times"],
            "{file}"
        );
        for expected in [&sample["first"], &sample["last"]]
            .into_iter()
            .filter(|fix| fix.is_object())
        {
            let is_near = |fix: &Value, key: &str| {
                (fix[key].as_f64().unwrap() - expected[key].as_f64().unwrap()).abs() < 1e-7
            };
            assert!(
                valid.iter().any(|fix| time(fix) == time(expected)
                    && is_near(fix, "lat")
                    && is_near(fix, "lon")),
                "{file}: {expected}"
            );
        }
    }
}
