//! A small depot at rest, and a long run in which nothing may creep.

use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::load::{DAY_MS, Fleet, imei};
use crate::support::teltonika::Record;
use crate::support::{Depot, Wire, files_under, now_ms};

const IDLE_DEVICES: u32 = 200;
const IDLE_INTERVAL: Duration = Duration::from_secs(10);
const IDLE_ROUNDS: u32 = 6;
const SOAK_MINUTES: u32 = 30;
const SOAK_STORMS_A_MINUTE: u32 = 4;

pub(crate) fn idle() {
    let depot = Depot::new("");
    let server = depot.serve();
    let mut wires: Vec<_> = (0..IDLE_DEVICES as usize)
        .map(|device| Wire::teltonika(&server.address("teltonika"), &imei(device)).unwrap())
        .collect();
    let measure = |label: &str, during: &mut dyn FnMut()| {
        let cpu = server.cpu_seconds();
        let written = server.proc_number("io", "write_bytes:");
        let took = crate::seconds(during);
        let share = (server.cpu_seconds() - cpu) / took;
        let per_day = (server.proc_number("io", "write_bytes:") - written) / took * 86_400.0;
        println!(
            "{label}: {:.0} MiB, {:.2}% of a core, {:.0} MiB written a day",
            server.resident_mib(),
            100.0 * share,
            per_day / 1_048_576.0
        );
    };
    measure("200 devices, a fix each every 10 s", &mut || {
        for device in (0..wires.len())
            .cycle()
            .take((IDLE_ROUNDS * IDLE_DEVICES) as usize)
        {
            assert!(wires[device].send(&[Record::at(now_ms())]));
            sleep(IDLE_INTERVAL / IDLE_DEVICES);
        }
    });
    measure("connected and silent", &mut || sleep(2 * IDLE_INTERVAL));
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
