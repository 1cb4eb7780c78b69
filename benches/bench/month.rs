//! A month of a fleet with eight sensors: importing its CSV and the first report, beside DuckDB.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::ops::Range;
use std::path::Path;

use crate::load::{DAY_MS, imei, with_live_devices};
use crate::support::{Depot, Server};
use crate::{Runs, seconds, storm};

const RUNS: usize = 3;
const VANS: usize = 100;
const DAYS: i64 = 30;
const INTERVAL_MS: i64 = 10_000;
const FIXES: i64 = VANS as i64 * DAYS * DAY_MS / INTERVAL_MS;
/// 2025-04-01T00:00:00Z.
const START_MS: i64 = 1_743_465_600_000;
const THE_MONTH: &str = "month=2025-04";
const HEADER: &str = "device,time,lat,lon,speed_kmh,heading,altitude_m,satellites,\
    ignition,odometer_m,supply_mv,battery_mv,hdop,fuel_percent,coolant_c,rpm";
const METRES_PER_DEGREE: f64 = 111_195.0;

/// From 07:00 to 17:00 it drives for twenty minutes in every thirty. It reports while parked too.
struct Van {
    id: String,
    random: fastrand::Rng,
    north_m: f64,
    east_m: f64,
    heading: f64,
    odometer_m: f64,
}

impl Van {
    fn new(number: usize) -> Self {
        Self {
            id: imei(number),
            random: fastrand::Rng::with_seed(number as u64),
            north_m: 0.0,
            east_m: 0.0,
            heading: 0.0,
            odometer_m: 0.0,
        }
    }

    fn drive(&mut self, speed_kmh: u32) {
        if self.random.u8(..8) == 0 {
            self.heading = 360.0 * self.random.f64();
        }
        let metres = f64::from(speed_kmh) / 3.6 * INTERVAL_MS as f64 / 1e3;
        self.north_m += metres * self.heading.to_radians().cos();
        self.east_m += metres * self.heading.to_radians().sin();
        self.odometer_m += metres;
    }

    fn write_row(&mut self, time_ms: i64, out: &mut impl Write) {
        let minute = time_ms % DAY_MS / 60_000;
        let is_driving = (7 * 60..17 * 60).contains(&minute) && minute % 30 < 20;
        let speed_kmh = u32::from(is_driving) * self.random.u32(30..50);
        if is_driving {
            self.drive(speed_kmh);
        }
        let random = &mut self.random;
        let mut degrees = |metres: f64| (metres + 4.0 * random.f64()) / METRES_PER_DEGREE;
        let lat = 43.77 + degrees(self.north_m);
        let lon = 11.25 + degrees(self.east_m) / 43.77_f64.to_radians().cos();
        let time = jiff::Timestamp::from_millisecond(time_ms).unwrap();
        let Self { id, heading, .. } = self;
        let altitude_m = random.u8(48..53);
        let satellites = random.u8(9..13);
        write!(
            out,
            "{id},{time},{lat:.7},{lon:.7},{speed_kmh},{heading:.0},{altitude_m},{satellites},"
        )
        .unwrap();

        let odometer_m = self.odometer_m as u64;
        let supply_mv = 12_500 + 1400 * u32::from(is_driving) + random.u32(..200);
        let battery_mv = random.u32(4000..4020);
        let hdop = f64::from(random.u8(6..15)) / 10.0;
        let fuel_percent = 100 - odometer_m / 6000 % 90;
        let coolant_c = if is_driving { random.u8(85..92) } else { 20 };
        let rpm = 45 * speed_kmh;
        writeln!(out, "{is_driving},{odometer_m},{supply_mv},{battery_mv},{hdop},{fuel_percent},{coolant_c},{rpm}").unwrap();
    }
}

/// Van by van, as `export` writes it.
fn write_csv(vans: &mut [Van], days: Range<i64>, path: &Path) {
    let mut out = BufWriter::new(File::create(path).unwrap());
    writeln!(out, "{HEADER}").unwrap();
    let times = START_MS + days.start * DAY_MS..START_MS + days.end * DAY_MS;
    for van in vans {
        for time_ms in times.clone().step_by(INTERVAL_MS as usize) {
            van.write_row(time_ms, &mut out);
        }
    }
    out.into_inner().unwrap().sync_all().unwrap();
}

fn duckdb_seconds(arguments: &[&str]) -> f64 {
    let measured = storm::peer(arguments);
    assert!(measured["rows"].as_i64().unwrap() >= FIXES);
    measured["seconds"].as_f64().unwrap()
}

/// Returns how long it took.
fn report(server: &Server, period: &str, fixes: i64) -> f64 {
    let mut answer = None;
    let target = format!("/api/v1/reports/fleet?{period}");
    let took = seconds(|| answer = Some(server.get(&target)));
    let rows = answer.unwrap().json()["devices"].take();
    let rows = rows.as_array().unwrap().iter();
    let complete = rows.filter(|row| row["complete"] == true);
    let counted: i64 = complete.map(|row| row["fixes"].as_i64().unwrap()).sum();
    assert_eq!(counted, fixes);
    took
}

/// A server that has just started has nothing in its cache.
fn reports_from_views(depot: &Depot, period: &str, fixes: i64) -> Runs {
    Runs::of(RUNS, || {
        let server = depot.serve();
        let took = report(&server, period, fixes);
        server.stop();
        took
    })
}

fn print_beside_duckdb(label: &str, own: &Runs, duckdb: &Runs) {
    let ratio = duckdb.median() / own.median();
    println!("{label}: {own:.2} s; DuckDB {duckdb:.2} s; {ratio:.2} times its pace");
}

/// Into a running server with live devices. Returns the last run's depot.
fn import_by_turns(csv: &Path) -> Depot {
    let [mut own, mut duckdb, mut acks, mut memory] = <[Runs; 4]>::default();
    let parquet = csv.with_extension("parquet");
    let mut last = None;
    for _ in 0..RUNS {
        let depot = last.insert(Depot::new(""));
        let server = depot.serve();
        let import = || seconds(|| _ = depot.run(&format!("import {}", csv.display())));
        let (took, live) = with_live_devices(&server.address("teltonika"), import);
        own.0.push(took);
        acks.0.push(live.quantile(0.99));
        memory.0.push(server.peak_mib());
        server.stop();
        let paths = [csv, &parquet].map(|path| path.to_str().unwrap());
        duckdb
            .0
            .push(duckdb_seconds(&["duckdb-convert", paths[0], paths[1]]));
    }
    print_beside_duckdb("import", &own, &duckdb);
    println!("  meanwhile: live ack p99 {acks} ms, peak {memory} MiB");
    last.unwrap()
}

pub(crate) fn run() {
    let folder = tempfile::tempdir().unwrap();
    let csv = folder.path().join("month.csv");
    write_csv(&mut Vec::from_iter((0..VANS).map(Van::new)), 0..DAYS, &csv);
    let depot = import_by_turns(&csv);
    depot.run("compact");

    let routes = depot.data.join("routes");
    let [mut own, mut duckdb] = <[Runs; 2]>::default();
    for run in 0..RUNS {
        // A change of the rules voids every view.
        depot.configure(&format!("trips.max_speed_kmh = {}", 301 + run));
        let server = depot.serve();
        own.0.push(report(&server, THE_MONTH, FIXES));
        server.stop();
        duckdb
            .0
            .push(duckdb_seconds(&["duckdb-legs", routes.to_str().unwrap()]));
    }
    print_beside_duckdb("the first report", &own, &duckdb);
    println!(
        "from views: {:.3} s",
        reports_from_views(&depot, THE_MONTH, FIXES)
    );
}

pub(crate) fn year() {
    const MONTHS: i64 = 12;
    let depot = Depot::new("");
    let csv = depot.folder.path().join("month.csv");
    let mut vans = Vec::from_iter((0..VANS).map(Van::new));
    for month in 0..MONTHS {
        write_csv(&mut vans, month * DAYS..(month + 1) * DAYS, &csv);
        depot.run("import month.csv");
    }
    depot.run("compact");
    depot.run("report --from 2025-04-01 --to 2026-03-31");
    let took = reports_from_views(&depot, "from=2025-04-01&to=2026-03-31", MONTHS * FIXES);
    println!("a year from views: {took:.3} s");
}
