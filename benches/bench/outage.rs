//! Three depots and a head office, each in a network namespace of its own, across an outage. It needs root.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

use rustix::thread::move_into_link_name_space;
use serde_json::{Value, json};

use crate::load::{Fleet, imei};
use crate::support::{Depot, Server, files_under, now_ms, wait_until};
use crate::{Runs, seconds};

const DEVICES: usize = 3000;
const ROUND_TRIP_SECONDS: &str = "0.3";
const NAMES: [&str; 3] = ["north", "south", "west"];

/// It ends with its input, and has said one line once it is ready.
fn start_helper(command: &mut Command) -> Child {
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut helper = piped.spawn().unwrap();
    let mut lines = BufReader::new(helper.stdout.take().unwrap()).lines();
    assert!(lines.next().is_some(), "{command:?} failed");
    helper
}

struct Site {
    server: Server,
    depot: Depot,
    namespace: Child,
}

fn within<T: Send>(namespace: &Child, work: impl FnOnce() -> T + Send) -> T {
    let namespace = File::open(format!("/proc/{}/ns/net", namespace.id())).unwrap();
    let enter_and_work = || {
        move_into_link_name_space(namespace.as_fd(), None).unwrap();
        work()
    };
    thread::scope(|scope| scope.spawn(enter_and_work).join().unwrap())
}

impl Site {
    fn start(settings: &str) -> Self {
        let script = "ip link set lo up && echo ready && exec cat";
        let namespace = start_helper(Command::new("unshare").args(["--net", "sh", "-c", script]));
        let depot = Depot::new(settings);
        Self {
            server: within(&namespace, || depot.serve()),
            depot,
            namespace,
        }
    }

    fn ask<T: Send>(&self, question: impl FnOnce(&Server) -> T + Send) -> T {
        within(&self.namespace, || question(&self.server))
    }

    /// Of the segments, the database's tables and its log, which comes and goes with each flush.
    fn disk_mib(&self) -> [f64; 3] {
        self.depot.run("compact");
        // A replaced file stays until its last reader lets go.
        wait_until("only listed segments are on disk", || {
            self.ask(Server::status)["store"]["segments"] == self.depot.segments().len()
        });
        let files = files_under(&self.depot.data);
        ["parquet", "sst", "log"].map(|kind| {
            let own = files
                .iter()
                .filter(|file| file.extension().is_some_and(|its| its == kind));
            let sizes = own.filter_map(|file| file.metadata().ok());
            sizes.map(|file| file.len()).sum::<u64>() as f64 / f64::from(1 << 20)
        })
    }

    fn send_positions(&self, ids: impl Iterator<Item = String>, lat: f64) {
        let line = |id| {
            format!(
                "{}\n",
                json!({"device": id, "time": now_ms(), "lat": lat, "lon": 29})
            )
        };
        let body: String = ids.map(line).collect();
        assert_eq!(
            self.ask(|server| server.post("application/x-ndjson", body))
                .status,
            200
        );
    }

    fn await_markers(&self, count: usize, lat: f64) {
        wait_until("the markers are current", || {
            thread::sleep(Duration::from_millis(50));
            let answer = self.ask(|server| server.get("/api/v1/positions")).json();
            let markers = answer["positions"].as_array().unwrap().iter();
            markers.filter(|marker| marker["lat"] == lat).count() == count
        });
    }
}

/// Of all of their fixes, one site's after another's.
fn checksum_of_fixes(sites: &[Site]) -> u32 {
    let mut checksum = crc32fast::Hasher::new();
    let mut buffer = vec![0; 1 << 20];
    for site in sites {
        let mut command = site.depot.command("export --format jsonl");
        let mut export = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut output = export.stdout.take().unwrap();
        while let len @ 1.. = output.read(&mut buffer).unwrap() {
            checksum.update(&buffer[..len]);
        }
        assert!(export.wait().unwrap().success());
    }
    checksum.finalize()
}

/// Less their groups, which head office prefixes.
fn rows_of(sites: &[Site], question: &str, key: &str) -> Vec<Value> {
    let answers = sites.iter().map(|site| site.depot.json(question));
    let mut rows =
        Vec::from_iter(answers.flat_map(|answer| answer[key].as_array().unwrap().clone()));
    for row in &mut rows {
        assert_eq!(row["complete"], true);
        row["group"].take();
    }
    rows
}

fn compare(depots: &[Site], office: &[Site], fleet: &Fleet) {
    assert_eq!(checksum_of_fixes(depots), checksum_of_fixes(office));
    let date = |ms| {
        jiff::Timestamp::from_millisecond(ms)
            .unwrap()
            .strftime("%F")
    };
    let period = format!("--from {} --to {}", date(fleet.start_ms), date(now_ms()));
    for (command, key) in [("report", "devices"), ("logbook", "trips")] {
        let question = format!("{command} {period}");
        let rows = rows_of(office, &question, key);
        assert!(
            rows == rows_of(depots, &question, key),
            "the {command}s differ"
        );
        println!("  the {command} is identical, with {} rows", rows.len());
    }
}

pub(crate) fn run() {
    let office = Site::start("listen.ingest = '0.0.0.0:5055'");
    let depots = [0, 1, 2].map(|number| {
        let token = office.depot.run(&format!(
            "token create --scope depot --name {}",
            NAMES[number]
        ));
        let url = format!("http://10.19.{number}.1:5055");
        Site::start(&format!(
            "forward.office = {{ url = '{url}', token = '{}' }}",
            token.trim()
        ))
    });
    let pids = [&office]
        .into_iter()
        .chain(&depots)
        .map(|site| site.namespace.id().to_string());
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/outage/links.py");
    let mut links = Command::new("unshare");
    let mut links = start_helper(
        links
            .args(["--net", "python3", script, ROUND_TRIP_SECONDS])
            .args(pids),
    );
    let mut orders = links.stdin.take().unwrap();
    let mut set_norths_link =
        |state: &str| orders.write_all(format!("0 {state}\n").as_bytes()).unwrap();
    let north = &depots[0];
    let move_the_others = |lat| {
        for (site, name) in depots.iter().zip(NAMES).skip(1) {
            site.send_positions((0..100).map(|number| format!("{name}-{number:03}")), lat);
        }
        office.await_markers(200, lat);
    };
    north.send_positions((0..DEVICES).map(imei), 40.0);
    move_the_others(39.0);
    north.ask(Server::settle_forwarding);

    set_norths_link("down");
    let fleet = Fleet::new(DEVICES, 67, 25, 30);
    let shifts = [0, 1, 2, 3].map(|number| number * fleet.length_ms());
    let without_destination = Site::start("");
    for site in [north, &without_destination] {
        site.ask(|server| fleet.send(&server.address("teltonika"), &shifts));
        site.ask(Server::settle);
    }
    move_the_others(39.5);
    println!(
        "  stored in the outage             {} fixes",
        4.0 * fleet.fixes()
    );
    let [with, without] = [north, &without_destination].map(Site::disk_mib);
    println!(
        "  MiB of segments, tables and log  {with:.0?}, against {without:.0?} with no destination"
    );
    drop(without_destination);

    let mut until_current = Runs::default();
    for lat in [40.1, 40.2, 40.3, 40.4, 40.5] {
        // But for the first, these outages cut the catching up short.
        set_norths_link("down");
        north.send_positions((0..DEVICES).map(imei), lat);
        thread::sleep(Duration::from_millis(fastrand::u64(3000..12_000)));
        set_norths_link("up");
        until_current
            .0
            .push(seconds(|| office.await_markers(DEVICES, lat)));
    }
    println!("  seconds until markers are current {until_current:.1}");
    let is_current = || north.ask(Server::status)["forward"]["office"]["behind_seconds"] == 0;
    let catching_up = seconds(|| {
        while !is_current() {
            thread::sleep(Duration::from_millis(500));
        }
    });
    office.ask(Server::settle);
    println!("  seconds until history is whole   {catching_up:.0}");
    println!(
        "  peak memory there, MiB           {:.0}",
        office.server.peak_mib()
    );
    compare(&depots, std::slice::from_ref(&office), &fleet);
    println!("  the fixes are identical");
    drop(orders);
    links.wait().unwrap();
}
