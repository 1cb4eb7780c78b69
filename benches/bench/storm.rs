//! The storm, from its first byte until every fix can be queried, beside the peers on the same fixes.

use std::fs::File;
use std::io::BufWriter;
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::load::{Fleet, with_live_devices};
use crate::support::Depot;
use crate::{Runs, ceiling};

const RUNS: usize = 3;

/// Returns the median rate.
fn trackyard(label: &str, fleet: &Fleet) -> f64 {
    let [mut rate, mut sealed, mut p99, mut peak, mut cpu] = Default::default();
    for _ in 0..RUNS {
        let depot = Depot::new("");
        let server = depot.serve();
        let address = server.address("teltonika");
        let ((started, queryable), acks) = with_live_devices(&address, || {
            let started = fleet.send(&address, &[0]);
            server.settle();
            (started, started.elapsed().as_secs_f64())
        });
        assert_eq!(server.status()["store"]["fixes"].as_f64().map(|stored| stored >= fleet.fixes()), Some(true));
        let (peak_mib, cpu_seconds) = (server.peak_mib(), server.cpu_seconds());
        // Stopping seals the heads.
        server.stop();
        let figures = [
            fleet.fixes() / queryable,
            started.elapsed().as_secs_f64(),
            acks.quantile(0.99),
            peak_mib,
            1e9 * cpu_seconds / fleet.fixes(),
        ];
        [&mut rate, &mut sealed, &mut p99, &mut peak, &mut cpu]
            .into_iter()
            .zip(figures)
            .for_each(|(runs, figure): (&mut Runs, _)| runs.0.push(figure));
    }
    println!(
        "{label}, {} fixes\n  fixes/s until queryable  {rate}\n  seconds until sealed     {sealed:.1}",
        fleet.fixes()
    );
    println!(
        "  live ack p99, ms         {p99:.1}\n  peak memory, MiB         {peak}\n  server CPU, ns a fix     {cpu}"
    );
    rate.median()
}

fn against_the_ceiling(label: &str, fleet: &Fleet) -> f64 {
    let (ours, ceiling) = (trackyard(label, fleet), Runs::of(RUNS, || ceiling::fixes_per_second(fleet)));
    println!("  a server that only acks  {ceiling}; Trackyard is {:.2} of it", ours / ceiling.median());
    ours
}

pub(crate) fn alone() {
    against_the_ceiling("25 fixes a packet", &Fleet::storm());
}

pub(crate) fn peer(arguments: &[&str]) -> Value {
    let output = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers/run"))
        .args(arguments)
        .stderr(Stdio::inherit())
        .output()
        .unwrap();
    assert!(output.status.success(), "{arguments:?} failed");
    serde_json::from_slice(&output.stdout).unwrap()
}

pub(crate) fn with_peers() {
    let (fleet, scratch) = (Fleet::storm(), tempfile::tempdir().unwrap());
    against_the_ceiling("1 fix a packet", &Fleet::new(3000, 100, 1, 30));
    let ours = against_the_ceiling("25 fixes a packet", &fleet);
    // The row stores slow down as their table grows, so giving them only the start favours them.
    let (csv, start) = (scratch.path().join("fixes.csv"), Fleet::new(3000, 14, 25, 30));
    for (name, fleet) in
        [("clickhouse", &fleet), ("clickhouse-native", &fleet), ("mariadb", &start), ("broker", &start)]
    {
        fleet.write_csv(BufWriter::new(File::create(&csv).unwrap()));
        let mut version = Value::Null;
        let rate = Runs::of(RUNS, || {
            let folder = tempfile::tempdir().unwrap();
            let result = peer(&[name, csv.to_str().unwrap(), folder.path().to_str().unwrap()]);
            assert_eq!(result["rows"].as_f64(), Some(fleet.fixes()));
            version = result["version"].clone();
            fleet.fixes() / result["seconds"].as_f64().unwrap()
        });
        println!(
            "{name} {version}, {} rows\n  rows/s                   {rate}; Trackyard is {:.2} times as fast",
            fleet.fixes(),
            ours / rate.median()
        );
    }
}
