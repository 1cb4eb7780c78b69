//! The storm, from its first byte until every fix can be queried, beside the peers on the same fixes.

use std::fs::File;
use std::io::BufWriter;
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::load::{Fleet, with_live_devices};
use crate::support::Depot;
use crate::{Runs, ceiling};

const RUNS: usize = 3;

/// Trackyard's figures for one load, and the rate of a server that only acks it.
#[derive(Default)]
struct Storms {
    rate: Runs,
    until_sealed: Runs,
    live_p99: Runs,
    peak_mib: Runs,
    cpu_ns: Runs,
    ceiling: Runs,
}

impl Storms {
    fn run(&mut self, fleet: &Fleet) {
        let depot = Depot::new("");
        let server = depot.serve();
        let address = server.address("teltonika");
        let ((started, queryable), acks) = with_live_devices(&address, || {
            let started = fleet.send(&address, &[0]);
            server.settle();
            (started, started.elapsed().as_secs_f64())
        });
        assert_eq!(
            server.status()["store"]["fixes"]
                .as_f64()
                .map(|stored| stored >= fleet.fixes()),
            Some(true)
        );
        self.rate.0.push(fleet.fixes() / queryable);
        self.live_p99.0.push(acks.quantile(0.99));
        self.peak_mib.0.push(server.peak_mib());
        self.cpu_ns
            .0
            .push(1e9 * server.cpu_seconds() / fleet.fixes());
        // Stopping seals the heads.
        server.stop();
        self.until_sealed.0.push(started.elapsed().as_secs_f64());
        self.ceiling.0.push(ceiling::fixes_per_second(fleet));
    }

    fn print(&self, label: &str, fleet: &Fleet) {
        println!("{label}, {} fixes", fleet.fixes());
        println!("  fixes/s until queryable  {}", self.rate);
        println!("  seconds until sealed     {:.1}", self.until_sealed);
        println!("  live ack p99, ms         {:.1}", self.live_p99);
        println!("  peak memory, MiB         {}", self.peak_mib);
        println!("  server CPU, ns a fix     {}", self.cpu_ns);
        let share = self.rate.median() / self.ceiling.median();
        println!(
            "  a server that only acks  {}; Trackyard is {share:.2} of it",
            self.ceiling
        );
    }
}

fn against_the_ceiling(label: &str, fleet: &Fleet) {
    let mut storms = Storms::default();
    (0..RUNS).for_each(|_| storms.run(fleet));
    storms.print(label, fleet);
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
    against_the_ceiling("1 fix a packet", &Fleet::new(3000, 100, 1, 30));
    let fleet = Fleet::storm();
    let scratch = tempfile::tempdir().unwrap();
    let rows_of = |name: &str, fleet: &Fleet| {
        let csv = scratch.path().join(name);
        fleet.write_csv(BufWriter::new(File::create(&csv).unwrap()));
        (csv, fleet.fixes())
    };
    // The row stores slow down as their table grows, so giving them only the start favours them.
    let all = rows_of("all.csv", &fleet);
    let start = rows_of("start.csv", &Fleet::new(3000, 14, 25, 30));
    let peers = [
        ("clickhouse", &all),
        ("clickhouse-native", &all),
        ("mariadb", &start),
        ("broker", &start),
    ];
    let mut storms = Storms::default();
    let mut results = peers.map(|_| (Runs::default(), Value::Null));
    // They take turns, so that a slow spell of the machine does not fall on one alone.
    for _ in 0..RUNS {
        storms.run(&fleet);
        for ((name, (csv, rows)), (rate, version)) in peers.iter().zip(&mut results) {
            let folder = tempfile::tempdir().unwrap();
            let mut result = peer(&[name, csv.to_str().unwrap(), folder.path().to_str().unwrap()]);
            assert_eq!(result["rows"].as_f64(), Some(*rows));
            rate.0.push(rows / result["seconds"].as_f64().unwrap());
            *version = result["version"].take();
        }
    }
    storms.print("25 fixes a packet", &fleet);
    for ((name, (_, rows)), (rate, version)) in peers.iter().zip(results) {
        println!("{name} {version}, {rows} rows");
        let times = storms.rate.median() / rate.median();
        println!("  rows/s                   {rate}; Trackyard is {times:.2} times as fast");
    }
}
