//! An hour of storms with everything switched on, in which nothing may creep.

use std::fmt::Write;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use crate::forward::head_office;
use crate::load::{DAY_MS, Fleet, imei, with_live_devices};
use crate::support::people::Caller;
use crate::support::webhook::Webhook;
use crate::support::{Depot, Server, files_under};

const MINUTES: u32 = 60;
const STORMS_A_MINUTE: u32 = 4;
/// Each storm is this much later than the last, so days come and, by size, go.
const STORM_STEP_MS: i64 = DAY_MS / 4;
const DEVICES: usize = 300;
const ZONES: u32 = 10_000;
const MAPS: u32 = 50;
const SETTINGS: &str =
    "store.max_size = '100MiB'\nwriter.seal_after = '10s'\ncache.size = '32MiB'\n";
const RULES: [&str; 5] = [
    "Panic --on sos",
    "Entered --on zone_entered",
    "Left --on zone_left",
    "Fast --on speeding --over 108 --for 10s",
    "Supply --on sensor --sensor supply_mv --under 13830 --for 5s",
];

fn add_zones_and_rules(depot: &Depot) {
    let mut random = fastrand::Rng::with_seed(1);
    let mut csv = "name,lat,lon,radius\n".to_owned();
    for number in 0..ZONES {
        let lat = 40.0 + 2.0 * random.f64();
        let lon = 28.0 + 2.0 * random.f64();
        writeln!(csv, "Zone {number},{lat:.5},{lon:.5},100").unwrap();
    }
    depot.write("zones.csv", csv);
    depot.run("zones import zones.csv");
    for rule in RULES {
        depot.run(&format!("rules add {rule} --notify desk"));
    }
}

/// What the open maps share.
#[derive(Default)]
struct Maps {
    updates: AtomicU64,
    are_closed: AtomicBool,
}

impl Maps {
    /// It follows the stream, and asks what the browser app asks.
    fn keep_open(&self, server: &Server, user: &Caller) {
        let mut asked = Instant::now();
        for _ in user.subscribe(server).unwrap() {
            self.updates.fetch_add(1, Ordering::Relaxed);
            if self.are_closed.load(Ordering::Relaxed) {
                return;
            }
            if asked.elapsed() > Duration::from_secs(3) {
                asked = Instant::now();
                for path in ["events/unacknowledged", "status", "session", "devices"] {
                    assert_eq!(user.get(server, path).status, 200, "{path}");
                }
            }
        }
        panic!("a map's stream ended");
    }
}

/// So that a failure, too, lets the maps' threads end.
struct ClosesMaps<'a>(&'a Maps);

impl Drop for ClosesMaps<'_> {
    fn drop(&mut self) {
        self.0.are_closed.store(true, Ordering::Relaxed);
    }
}

/// By the fourth sixth of the run the store is full, and the last may not be much above it.
fn assert_steady(name: &str, by_minute: &[f64]) {
    const MOST_GROWTH: f64 = 1.25;
    let sixths = by_minute.chunks(by_minute.len() / 6);
    let most = Vec::from_iter(sixths.map(|sixth| sixth.iter().copied().fold(0.0, f64::max)));
    println!("The most {name} in each sixth: {most:.0?}");
    assert!(most[5] < most[3] * MOST_GROWTH, "{name} crept");
}

/// Says whether it was answered.
fn read_some_history(server: &Server, reader: &Caller, before_ms: i64) -> bool {
    let device = imei(fastrand::usize(..DEVICES));
    let from = before_ms - fastrand::i64(0..DAY_MS);
    let date = jiff::Timestamp::from_millisecond(from).unwrap();
    let path = match fastrand::u8(..100) {
        0 => format!("reports/fleet?date={}", date.strftime("%F")),
        1..50 => format!("devices/{device}/route?from={from}"),
        _ => format!("devices/{device}/trips?from={from}"),
    };
    let status = reader.get(server, &path).status;
    assert!(matches!(status, 200 | 503), "{path}: {status}");
    status == 200
}

fn run_a_minute(server: &Server, reader: &Caller, fleet: &Fleet, minute: u32) {
    let started = Instant::now();
    let mut is_any_answered = false;
    for storm in 0..STORMS_A_MINUTE {
        let shift_ms = i64::from(minute * STORMS_A_MINUTE + storm) * STORM_STEP_MS;
        fleet.send(&server.address("teltonika"), &[shift_ms]);
        while started.elapsed() < Duration::from_secs(60) * (storm + 1) / STORMS_A_MINUTE {
            is_any_answered |= read_some_history(server, reader, fleet.start_ms + shift_ms);
            sleep(Duration::from_millis(200));
        }
    }
    assert!(is_any_answered);
}

pub(crate) fn run() {
    let webhook = Webhook::start();
    let (office, forwarding) = head_office();
    let office_server = office.serve();
    let channel = webhook.as_channel("desk");
    let depot = Depot::new(&format!("{SETTINGS}{channel}{forwarding}"));
    let server = depot.serve();
    add_zones_and_rules(&depot);
    let sign_in = |number| {
        let name = format!("dispatcher-{number}");
        depot.add_user(&format!("{name} --role dispatcher"));
        server.sign_in(&name)
    };
    let users = Vec::from_iter((0..MAPS).map(sign_in));
    let admin_status = || depot.json("status");
    let fleet = Fleet::new(DEVICES, 40, 25, 90);
    let address = server.address("teltonika");
    let maps = Maps::default();
    let mut sent = 0.0;
    let mut memory_mib = Vec::new();
    let mut open_files = Vec::new();
    let mut files_on_disk = Vec::new();

    println!(
        "minute  MiB  open files  on disk  store MiB  ack p99 ms  map updates  undelivered  behind s  office MiB"
    );
    thread::scope(|scope| {
        let closes_maps = ClosesMaps(&maps);
        for user in &users {
            scope.spawn(|| maps.keep_open(&server, user));
        }
        for minute in 0..MINUTES {
            let run = || run_a_minute(&server, &users[0], &fleet, minute);
            let ((), acks) = with_live_devices(&address, run);
            sent += f64::from(STORMS_A_MINUTE) * fleet.fixes() + acks.0.len() as f64;
            let status = admin_status();
            memory_mib.push(server.resident_mib());
            open_files.push(std::fs::read_dir(server.proc_file("fd")).unwrap().count() as f64);
            files_on_disk.push(files_under(&depot.data).len() as f64);
            println!(
                "{:>6} {:>4.0} {:>11} {:>8} {:>10} {:>11.0} {:>12} {:>12} {:>9} {:>11.0}",
                minute + 1,
                memory_mib[minute as usize],
                open_files[minute as usize],
                files_on_disk[minute as usize],
                status["store"]["bytes"].as_u64().unwrap() >> 20,
                acks.quantile(0.99),
                maps.updates.swap(0, Ordering::Relaxed),
                status["notify"]["desk"]["waiting"].to_string(),
                status["forward"]["far"]["behind_seconds"].to_string(),
                office_server.resident_mib(),
            );
        }
        drop(closes_maps);
        // Each map ends with its next update.
        let ((), acks) = with_live_devices(&address, || sleep(Duration::from_secs(5)));
        sent += acks.0.len() as f64;
    });

    crate::support::wait_until("all is forwarded and delivered", || {
        let status = admin_status();
        status["forward"]["far"]["behind_seconds"] == 0
            && status["events"]["devices_waiting"] == 0
            && status["notify"]["desk"]["waiting"] == 0
    });
    office_server.settle();
    let at_head_office = office.json("compact")["fixes"].as_f64().unwrap();
    let alerts = webhook.all("events").len();
    println!(
        "{sent} fixes sent, {at_head_office} at head office, {alerts} alerts, {:.0} MiB at the peak",
        server.peak_mib()
    );
    assert_steady("memory", &memory_mib);
    assert_steady("open files", &open_files);
    assert_steady("files on disk", &files_on_disk);
    assert_eq!(at_head_office, sent);
    assert!(alerts > 0);
}
