//! Live acks and memory when uploads, readers and clocks are all at their worst.

use std::io::{Read, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use crate::load::{DAY_MS, Fleet, imei, with_live_devices};
use crate::support::teltonika::{Record, packet};
use crate::support::{Depot, Server, Wire, now_ms};
use crate::{Runs, seconds};

const RUNS: usize = 3;
const STALLED_READERS: usize = 150;
const STALLED_UPLOADS: usize = 16;
/// As JSON, 10 MB.
const ROUTE_FIXES: i64 = 38_000;
const SECOND: Duration = Duration::from_secs(1);

fn import(depot: &Depot, rows: impl Iterator<Item = String>) {
    depot.write(
        "fixes.csv",
        rows.fold("device,time,lat,lon,note\n".to_owned(), |csv, row| {
            csv + &row + "\n"
        }),
    );
    depot.run("import fixes.csv");
}

/// Each asks for a route of its own, and reads nothing past the status. One who is refused asks again.
fn stall_reading(server: &Server, number: usize, from_ms: i64, done: &AtomicBool) -> bool {
    while !done.load(Ordering::Relaxed) {
        let mut reader = server.connect("web");
        let request = format!(
            "GET /api/v1/devices/long/route?from={} HTTP/1.0\r\n\r\n",
            from_ms - number as i64
        );
        if reader
            .exchange(request.as_bytes(), 12)
            .is_some_and(|status| status.ends_with(b"200"))
        {
            while !done.load(Ordering::Relaxed) {
                thread::sleep(SECOND);
            }
            return true;
        }
        thread::sleep(2 * SECOND);
    }
    false
}

fn large_packet() -> Vec<u8> {
    packet(
        &(0..250)
            .map(|step| Record::at(now_ms() - step))
            .collect::<Vec<_>>(),
    )
}

/// Sends all of a large packet but its last byte, and again whenever it is cut off.
fn stall_uploading(server: &Server, number: usize, done: &AtomicBool) {
    while !done.load(Ordering::Relaxed) {
        let mut upload = Wire::teltonika(&server.address("teltonika"), &imei(80_000_000 + number))
            .unwrap()
            .0;
        upload
            .write_all(large_packet().split_last().unwrap().1)
            .unwrap();
        upload.set_read_timeout(Some(SECOND)).unwrap();
        let is_open = |error: std::io::Error| error.kind() == std::io::ErrorKind::WouldBlock;
        while !done.load(Ordering::Relaxed) && upload.read(&mut [0]).is_err_and(is_open) {}
    }
}

/// Returns its slowest ack in ms.
fn send_large_live_packets(server: &Server, done: &AtomicBool) -> f64 {
    let mut tracker = Wire::teltonika(&server.address("teltonika"), &imei(70_000_000)).unwrap();
    let mut slowest = 0.0;
    while !done.load(Ordering::Relaxed) {
        slowest = f64::max(
            slowest,
            1e3 * seconds(|| _ = tracker.exchange(&large_packet(), 4).unwrap()),
        );
        thread::sleep(SECOND);
    }
    slowest
}

pub(crate) fn storm() {
    let fleet = Fleet::storm().with_a_tenth_poisoned();
    let labels = [
        "live ack p99, ms",
        "slowest live ack, ms",
        "slowest 11 KB packet, ms",
        "peak memory, MiB",
        "seconds until queryable",
        "readers who got to stall",
    ];
    let mut results = labels.map(|_| Runs::default());
    for _ in 0..RUNS {
        results
            .iter_mut()
            .zip(one_storm(&fleet))
            .for_each(|(runs, result)| runs.0.push(result));
    }
    labels
        .iter()
        .zip(results)
        .for_each(|(label, runs)| println!("  {label:<25}{runs:.1}"));
}

fn one_storm(fleet: &Fleet) -> [f64; 6] {
    let depot = Depot::new("");
    let from_ms = now_ms() - 3 * DAY_MS;
    import(
        &depot,
        (0..ROUTE_FIXES).map(|step| format!("long,{},41,29,x{step:0170}", from_ms + step * 1000)),
    );
    let server = &depot.serve();
    let done = &AtomicBool::new(false);
    let route_bytes = server
        .get(&format!("/api/v1/devices/long/route?from={from_ms}"))
        .body
        .len();
    assert!(
        (10_000_000..11_000_000).contains(&route_bytes),
        "{route_bytes}"
    );
    let address = server.address("teltonika");
    thread::scope(|scope| {
        let readers: Vec<_> = (1..=STALLED_READERS)
            .map(|number| scope.spawn(move || stall_reading(server, number, from_ms, done)))
            .collect();
        (0..STALLED_UPLOADS)
            .for_each(|number| _ = scope.spawn(move || stall_uploading(server, number, done)));
        // So that the storm meets a full cache.
        thread::sleep(10 * SECOND);
        let large = scope.spawn(|| send_large_live_packets(server, done));
        let (took, acks) = with_live_devices(&address, || {
            let started = fleet.send(&address, &[0]);
            server.settle();
            started.elapsed().as_secs_f64()
        });
        done.store(true, Ordering::Relaxed);
        assert_eq!(
            server.status()["dead_letters"]["count"].as_f64(),
            Some(3000.0 * 207.0)
        );
        let stalled = readers
            .into_iter()
            .map(|reader| f64::from(reader.join().unwrap()))
            .sum();
        [
            acks.quantile(0.99),
            acks.quantile(1.0),
            large.join().unwrap(),
            server.peak_mib(),
            took,
            stalled,
        ]
    })
}

/// Two readers of 100,000 wide fixes that all have one time.
pub(crate) fn stuck_clock() {
    let depot = Depot::new("");
    let time_ms = now_ms() - DAY_MS / 2;
    import(
        &depot,
        (0..100_000).map(|step| {
            format!(
                "stuck,{time_ms},41,29.{:06},x{step:02000}",
                step * 7919 % 100_000
            )
        }),
    );
    let server = depot.serve();
    let read = || assert!(server.get("/api/v1/devices/stuck/route").body.len() > 200_000_000);
    let took = seconds(|| thread::scope(|scope| (0..2).for_each(|_| _ = scope.spawn(read))));
    println!("  {took:.1} s, peak memory {:.0} MiB", server.peak_mib());
}

/// A server at rest, with as many held strangers as it takes.
pub(crate) fn strangers() {
    let depot = Depot::new("devices.unknown = 'hold'");
    let server = depot.serve();
    for thousand in 0..75 {
        let rows: String = (0..1000)
            .map(|number| format!("{},{},41,29\n", imei(thousand * 1000 + number), now_ms()))
            .collect();
        assert_eq!(
            server
                .post("text/csv", format!("device,time,lat,lon\n{rows}"))
                .status,
            200
        );
    }
    thread::sleep(10 * SECOND);
    let before = server.cpu_seconds();
    thread::sleep(30 * SECOND);
    let percent = 100.0 * (server.cpu_seconds() - before) / 30.0;
    let removal = seconds(|| _ = depot.run("devices remove --held --yes"));
    println!("  {percent:.2}% of a core; removing them takes {removal:.1} s");
}
