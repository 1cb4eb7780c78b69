//! The manual's queries, in the engines that they are for.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::lake::lake_at;
use crate::support::Depot;
use crate::*;

/// Its rows, as CSV.
pub(crate) fn query(engine: &str, folder: &Path, sql: &str) -> String {
    let mut process = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lake/query"))
        .arg(engine)
        .current_dir(folder)
        .env("AWS_EC2_METADATA_DISABLED", "true")
        .env("SPARK_LOCAL_IP", "127.0.0.1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    process
        .stdin
        .take()
        .unwrap()
        .write_all(sql.as_bytes())
        .unwrap();
    let output = process.wait_with_output().unwrap();
    assert!(output.status.success(), "{engine}: {sql}");
    String::from_utf8(output.stdout).unwrap()
}

/// The queries of a page that begin with a comment which names the engine.
fn queries_for(engine: &str, page: &'static str) -> Vec<&'static str> {
    let blocks = page.split("```sql\n").skip(1);
    let queries = blocks.map(|block| block.split_once("```").unwrap().0);
    let is_for_it = |sql: &&str| sql.to_lowercase().starts_with(&format!("-- {engine}"));
    queries.filter(is_for_it).collect()
}

/// Spark is large, so it runs only when `ENGINES` names it.
fn engines() -> Vec<String> {
    let named = std::env::var("ENGINES").unwrap_or_else(|_| "duckdb clickhouse".to_owned());
    named.split(' ').map(str::to_owned).collect()
}

/// What the manual's two queries must give for one depot, by its own commands.
fn own_answers(name: &str, depot: &Depot) -> [String; 2] {
    let mut distances = BTreeMap::<_, u64>::new();
    for month in ["2026-02", "2026-03"] {
        for row in list(&depot.json(&format!("report --month {month}"))["devices"]) {
            let vehicle = row["vehicle"].as_str().unwrap().to_owned();
            *distances.entry((vehicle, month)).or_default() += row["distance_m"].as_u64().unwrap();
        }
    }
    distances.retain(|_, metres| *metres > 0);
    let line = |((vehicle, month), metres)| format!("{name},{vehicle},{month},{metres}\n");
    let fixes = depot.export("").len();
    [
        format!("{name},{fixes}\n"),
        distances.into_iter().map(line).collect(),
    ]
}

#[test]
#[ignore = "needs DuckDB and ClickHouse"]
fn the_engines_read_a_lake_with_no_options_and_give_our_own_figures() {
    let lake = tempfile::tempdir().unwrap();
    let depots = [("north", "UTC"), ("south", "Asia/Kolkata")].map(|(name, zone)| {
        let depot = Depot::new(&format!(
            "time_zone = '{zone}'\n{}",
            lake_at(lake.path(), name)
        ));
        depot.run("vehicles add Bus");
        depot.run(&format!(
            "vehicles assign Bus --tracker {name}-1 --from 2026-02-28T21:00:30Z"
        ));
        let server = depot.serve();
        // Over the end of the month, in either zone.
        for (number, temperature) in [(1, 5.0), (2, 4.7)] {
            let fixes = drive(&format!("{name}-{number}"), MARCH_MS - 15 * HOUR_MS, 600);
            let sensors = json!({"attributes": {"temp": temperature}});
            server.store(&Vec::from_iter(
                fixes.into_iter().map(|fix| with(fix, sensors.clone())),
            ));
        }
        (name, depot, server)
    });
    let check = || {
        depots
            .iter()
            .for_each(|(_, _, server)| server.settle_forwarding());
        let own = depots
            .each_ref()
            .map(|(name, depot, _)| own_answers(name, depot));
        let expected = [0, 1].map(|number| own[0][number].clone() + &own[1][number]);
        for engine in engines() {
            let queries = queries_for(&engine, include_str!("../../docs/depots.md"));
            let found = queries.iter().map(|sql| query(&engine, lake.path(), sql));
            assert_eq!(Vec::from_iter(found), expected, "{engine}");
        }
    };
    check();
    let (_, north, server) = &depots[0];
    server.store(&drive("north-1", MARCH_MS - 3 * DAY_MS, 200));
    server.store(&drive("north-2", MARCH_MS - 15 * HOUR_MS + 30_000, 100));
    north.run("erase --device north-2 --from 2026-02-28T23:00:00Z --to 2026-03-01T01:00:00Z --yes");
    check();
}

#[test]
#[ignore = "needs DuckDB and ClickHouse"]
fn the_engines_read_a_data_folder_with_changing_numbers_and_undated_fixes() {
    let depot = Depot::new("");
    for (day, temperature) in [(0, json!(5)), (1, json!(4.7))] {
        let sensors = json!({"speed_kmh": 50, "attributes": {"temp": temperature}});
        depot.write(
            "day.jsonl",
            lines(&[with(
                fix("bus", MARCH_MS + day * DAY_MS, 41.0, 29.0),
                sensors,
            )]),
        );
        depot.run("import day.jsonl");
    }
    let sum = "SELECT sum(attr_temp) FROM 'routes/*/*.parquet'";
    assert_eq!(query("duckdb", &depot.data, sum), "9.7\n");
    let scattered = (1..=100).map(|day| {
        with(
            fix("van", MARCH_MS - day * DAY_MS, 41.0, 29.0),
            json!({"speed_kmh": 7}),
        )
    });
    depot.write("scattered.jsonl", lines(&Vec::from_iter(scattered)));
    depot.run("import scattered.jsonl");
    for engine in ["duckdb", "clickhouse"] {
        let [sql] = queries_for(engine, include_str!("../../docs/storage.md"))[..] else {
            panic!("the page has one query for {engine}");
        };
        let found = query(engine, &depot.data, sql).replace(".0", "");
        assert_eq!(found, "bus,2,50\nvan,100,7\n", "{engine}");
    }
    let count = "SELECT count(), uniqExact(date) FROM file('routes/*/*.parquet')";
    assert_eq!(query("clickhouse", &depot.data, count), "102,3\n");
}
