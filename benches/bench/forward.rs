//! Catching a destination up, and the storm drill beside one that is up or down.

use std::time::Duration;

use serde_json::Value;

use crate::support::{Depot, Server, free_port};
use crate::{Runs, seconds};

const RUNS: usize = 3;

/// With the settings of a depot that forwards to it.
pub(crate) fn head_office() -> (Depot, String) {
    let address = format!("127.0.0.1:{}", free_port());
    let office = Depot::new(&format!("listen.ingest = '{address}'"));
    let token = office.run("token create --scope depot --name north");
    let url = format!("http://{address}");
    let settings = format!(
        "forward.far = {{ url = '{url}', token = '{}' }}",
        token.trim()
    );
    (office, settings)
}

/// The drill fails if any of its bounds is passed.
fn storm_drill(depot: &Depot) -> Value {
    let output = depot.attempt("drill storm --devices 30000 --on-running-server --json");
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    if report["passed"] != true {
        println!("  THE DRILL FAILED: {}", report["failures"]);
    }
    report
}

/// Fixes a second, bytes a fix, and the depot's peak memory.
fn catch_up(depot: &Depot, settings: &str, office: Option<&Server>) -> [f64; 3] {
    depot.configure(settings);
    let mut server = None;
    let took = seconds(|| {
        let server = server.insert(depot.serve());
        while server.status()["forward"]["far"]["behind_seconds"] != 0 {
            std::thread::sleep(Duration::from_millis(100));
        }
        office.into_iter().for_each(Server::settle);
    });
    let server = server.unwrap();
    let status = server.status();
    let fixes = status["store"]["fixes"].as_f64().unwrap();
    if let Some(office) = office {
        assert!(office.status()["store"]["fixes"].as_f64().unwrap() >= fixes);
    }
    let bytes = status["forward"]["far"]["sent_bytes"].as_f64().unwrap();
    [fixes / took, bytes / fixes, server.peak_mib()]
}

fn print_catching_up(label: &str, results: [[f64; 3]; RUNS]) {
    let [rate, bytes, memory] = [0, 1, 2].map(|index| Runs(results.map(|run| run[index]).into()));
    println!("  to {label}: {rate} fixes/s, {bytes:.1} bytes a fix, {memory} MiB");
}

pub(crate) fn catching_up() {
    let depot = Depot::new("");
    let server = depot.serve();
    storm_drill(&depot);
    server.stop();
    let to_an_office = |()| {
        let (office, settings) = head_office();
        catch_up(&depot, &settings, Some(&office.serve()))
    };
    print_catching_up("head office", [(); RUNS].map(to_an_office));
    let to_a_folder = |()| {
        let lake = tempfile::tempdir().unwrap();
        let url = format!("file://{}", lake.path().display());
        catch_up(
            &depot,
            &format!("forward.far = {{ url = '{url}', depot = 'north' }}"),
            None,
        )
    };
    print_catching_up("a folder", [(); RUNS].map(to_a_folder));
}

pub(crate) fn in_a_storm() {
    let labels = ["no destination", "head office down", "head office up"];
    let mut results = labels.map(|_| <[Runs; 3]>::default());
    for _ in 0..RUNS {
        for (kind, [rates, acks, memory]) in results.iter_mut().enumerate() {
            let (office, settings) = head_office();
            let _office = (kind == 2).then(|| office.serve());
            let depot = Depot::new(if kind == 0 { "" } else { &settings });
            let server = depot.serve();
            let figures = storm_drill(&depot);
            rates
                .0
                .push(figures["storm"]["fixes_per_second"].as_f64().unwrap());
            acks.0
                .push(figures["live"]["acks_storm"]["p99_ms"].as_f64().unwrap());
            memory.0.push(server.peak_mib());
        }
    }
    for (label, [rates, acks, memory]) in labels.iter().zip(&results) {
        let share = rates.median() / results[0][0].median();
        println!("  {label:<17}{rates} fixes/s, {share:.2}; live ack p99 {acks} ms; {memory} MiB");
    }
}
