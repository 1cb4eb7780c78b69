//! A small depot at rest.

use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use crate::Runs;
use crate::load::imei;
use crate::support::teltonika::Record;
use crate::support::{Depot, Server, Wire, now_ms};

const IDLE_DEVICES: u32 = 200;
const IDLE_INTERVAL: Duration = Duration::from_secs(10);
const IDLE_RUNS: usize = 3;
const IDLE_ROUNDS: u32 = 6;

/// What a server costs while something goes on.
#[derive(Default)]
struct Costs {
    memory_mib: Runs,
    percent_of_a_core: Runs,
    gib_a_day: Runs,
}

impl Costs {
    fn measure(&mut self, server: &Server, during: impl FnOnce()) {
        let cpu = server.cpu_seconds();
        let written = server.proc_number("io", "write_bytes:");
        let took = crate::seconds(during);
        let written = server.proc_number("io", "write_bytes:") - written;
        self.memory_mib.0.push(server.resident_mib());
        self.percent_of_a_core
            .0
            .push(100.0 * (server.cpu_seconds() - cpu) / took);
        self.gib_a_day
            .0
            .push(written / took * 86_400.0 / f64::from(1 << 30));
    }

    fn print(&self, label: &str) {
        println!(
            "{label}: {:.0} MiB, {:.2}% of a core, {:.2} GiB written a day",
            self.memory_mib, self.percent_of_a_core, self.gib_a_day
        );
    }
}

/// Each on a thread of its own, since it may wait for its ack.
fn report_by_turns(wires: &mut [Wire]) {
    let started = Instant::now();
    thread::scope(|scope| {
        for (number, wire) in (0..).zip(wires) {
            scope.spawn(move || {
                for round in 0..IDLE_ROUNDS {
                    let due =
                        started + IDLE_INTERVAL * round + IDLE_INTERVAL * number / IDLE_DEVICES;
                    sleep(due.saturating_duration_since(Instant::now()));
                    assert!(wire.send(&[Record::at(now_ms())]));
                }
            });
        }
    });
}

pub(crate) fn run() {
    let [mut at_once, mut gathered, mut silent] = <[Costs; 3]>::default();
    for _ in 0..IDLE_RUNS {
        for (gather, costs) in [("0s", &mut at_once), ("1s", &mut gathered)] {
            let depot = Depot::new(&format!("lanes.live.gather = '{gather}'"));
            let server = depot.serve();
            let address = server.address("teltonika");
            let connect = |device| Wire::teltonika(&address, &imei(device)).unwrap();
            let mut wires = Vec::from_iter((0..IDLE_DEVICES as usize).map(connect));
            costs.measure(&server, || report_by_turns(&mut wires));
            if gather == "0s" {
                silent.measure(&server, || sleep(IDLE_INTERVAL));
            }
        }
    }
    at_once.print("200 devices, a fix each every 10 s");
    gathered.print("the same, gathered for 1 s");
    silent.print("connected and silent");
}
