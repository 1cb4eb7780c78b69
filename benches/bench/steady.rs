//! A small depot at rest, and a long run in which nothing may creep.

use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use crate::Runs;
use crate::load::{DAY_MS, Fleet, imei};
use crate::support::teltonika::Record;
use crate::support::{Depot, Server, Wire, files_under, now_ms};

const IDLE_DEVICES: u32 = 200;
const IDLE_INTERVAL: Duration = Duration::from_secs(10);
const IDLE_RUNS: usize = 3;
const IDLE_ROUNDS: u32 = 6;
const SOAK_MINUTES: u32 = 30;
const SOAK_STORMS_A_MINUTE: u32 = 4;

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

pub(crate) fn idle() {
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

/// Each storm is six hours after the last, so days come and, by size, go.
pub(crate) fn soak() {
    let depot =
        Depot::new("store.max_size = '100MiB'\nwriter.seal_after = '10s'\ncache.size = '32MiB'");
    let server = depot.serve();
    let fleet = Fleet::new(300, 40, 25, 60);
    let started = Instant::now();
    let address = server.address("teltonika");
    let mut storms = 0;
    println!("minute  memory MiB  open files  files on disk  store MiB  compactions");
    for minute in 1..=SOAK_MINUTES {
        for _ in 0..SOAK_STORMS_A_MINUTE {
            let shift_ms = i64::from(storms) * DAY_MS / 4;
            storms += 1;
            crate::load::with_live_devices(&address, || fleet.send(&address, &[shift_ms]));
            while started.elapsed() < Duration::from_secs(60) * storms / SOAK_STORMS_A_MINUTE {
                let device = imei(fastrand::usize(..300));
                let from = fleet.start_ms + shift_ms - fastrand::i64(0..DAY_MS);
                let date = jiff::Timestamp::from_millisecond(from)
                    .unwrap()
                    .strftime("%F");
                let target = match fastrand::u8(..100) {
                    0 => format!("/api/v1/reports/fleet?date={date}"),
                    1..50 => format!("/api/v1/devices/{device}/route?from={from}"),
                    _ => format!("/api/v1/devices/{device}/trips?from={from}"),
                };
                assert!(matches!(server.get(&target).status, 200 | 503));
                sleep(Duration::from_millis(200));
            }
        }
        let open = std::fs::read_dir(server.proc_file("fd")).unwrap().count();
        let on_disk = files_under(&depot.data).len();
        let store_mib = server.status()["store"]["bytes"].as_u64().unwrap() >> 20;
        let metrics = server.get("/metrics");
        let compactions = metrics
            .text()
            .lines()
            .find_map(|line| line.strip_prefix("trackyard_compactions_total "))
            .unwrap();
        println!(
            "{minute:>6}  {:>10.0}  {open:>10}  {on_disk:>13}  {store_mib:>9}  {compactions:>11}",
            server.resident_mib()
        );
    }
}
