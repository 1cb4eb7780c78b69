//! "Who was within 50 m?" on 100 million fixes, beside DuckDB's box filter on the same files.

use std::thread;

use crate::load::{DAY_MS, imei};
use crate::support::teltonika::Record;
use crate::support::{Depot, Server, Wire};
use crate::{Runs, seconds, storm};

const VEHICLES: usize = 1000;
const DAYS: i64 = 34;
/// Ten hours of driving.
const FIXES_A_DAY: usize = 3000;
const INTERVAL_MS: i64 = 12_000;
/// 2026-04-01T07:00:00Z.
const START_MS: i64 = 1_775_026_800_000;
/// The region is a square grid of streets, 60 km across.
const BLOCKS: i32 = 250;
const BLOCK_M: f64 = 240.0;
const METRES_PER_DEGREE: f64 = 111_195.0;
const SOUTH_WEST: (f64, f64) = (43.5, 11.0);
const RADIUS_M: f64 = 50.0;
const ADDRESSES: usize = 9;
const SENDERS: usize = 50;

/// Blocks north and east, as latitude and longitude.
fn place(north: f64, east: f64) -> (f64, f64) {
    let degrees = |blocks: f64| blocks * BLOCK_M / METRES_PER_DEGREE;
    (
        SOUTH_WEST.0 + degrees(north),
        SOUTH_WEST.1 + degrees(east) / SOUTH_WEST.0.to_radians().cos(),
    )
}

/// It drives half a block between two fixes, to one junction after another anywhere in the region.
struct Van {
    random: fastrand::Rng,
    /// In half blocks.
    at: [i32; 2],
    goal: [i32; 2],
}

impl Van {
    fn new(number: usize) -> Self {
        let mut random = fastrand::Rng::with_seed(number as u64);
        let at = [(); 2].map(|()| 2 * random.i32(0..BLOCKS));
        Self {
            random,
            at,
            goal: at,
        }
    }

    fn next_fix(&mut self, time_ms: i64) -> Record {
        match (0..2).find(|axis| self.at[*axis] != self.goal[*axis]) {
            Some(axis) => self.at[axis] += (self.goal[axis] - self.at[axis]).signum(),
            None => self.goal = [(); 2].map(|()| 2 * self.random.i32(0..BLOCKS)),
        }
        let [north, east] = self
            .at
            .map(|halves| f64::from(halves) / 2.0 + (self.random.f64() - 0.5) * 0.04);
        let (lat, lon) = place(north, east);
        Record {
            lat_e7: (lat * 1e7) as i32,
            lon_e7: (lon * 1e7) as i32,
            speed_kmh: self.random.u16(30..42),
            supply_mv: self.random.u16(13_900..14_100),
            odometer_m: (time_ms - START_MS) as u32 / 100,
            ..Record::at(time_ms)
        }
    }
}

fn fill(address: &str, sender: usize) {
    let own = (sender..VEHICLES).step_by(SENDERS);
    let connected = |number| {
        (
            Van::new(number),
            Wire::teltonika(address, &imei(number)).unwrap(),
        )
    };
    let mut vans: Vec<_> = own.map(connected).collect();
    for day in 0..DAYS {
        for (van, wire) in &mut vans {
            let times =
                (0..FIXES_A_DAY as i64).map(|fix| START_MS + day * DAY_MS + fix * INTERVAL_MS);
            let fixes: Vec<_> = times.map(|time_ms| van.next_fix(time_ms)).collect();
            assert!(fixes.chunks(250).all(|packet| wire.send(packet)));
        }
    }
}

/// Returns how long it took, in milliseconds, and how many visits there were.
fn ask(server: &Server, (lat, lon): (f64, f64), (from, to): (&str, &str)) -> (f64, f64) {
    let target = format!("/api/v1/visits?near={lat},{lon}&radius={RADIUS_M}&from={from}&to={to}");
    let mut answer = None;
    let took = seconds(|| answer = Some(server.get(&target)));
    let found = answer.unwrap().json();
    assert_eq!(found["complete"], true);
    (1e3 * took, found["visits"].as_array().unwrap().len() as f64)
}

pub(crate) fn run() {
    let depot = Depot::new("");
    let server = depot.serve();
    let address = server.address("teltonika");
    thread::scope(|scope| {
        (0..SENDERS).for_each(|sender| {
            _ = scope.spawn({
                let address = &address;
                move || fill(address, sender)
            })
        })
    });
    println!("{} fixes", depot.json("compact")["fixes"]);
    server.stop();

    let all = ("2026-04-01T00:00:00Z", "2026-06-01T00:00:00Z");
    let cold = seconds(|| _ = depot.run(&format!("visits --near 0,0 --from {}", all.0)));
    println!("working out the rest of the index took {cold:.0} s");
    // It stores the day totals too, so that the server has nothing left to do in the background.
    depot.run("report --from 2026-03-31 --to 2026-05-06");

    let server = depot.serve();
    let routes = depot.data.join("routes");
    let mut random = fastrand::Rng::with_seed(1);
    let on_a_street = |_| {
        place(
            f64::from(random.i32(0..BLOCKS)),
            random.f64() * f64::from(BLOCKS),
        )
    };
    let addresses: Vec<_> = (0..ADDRESSES).map(on_a_street).collect();
    for (label, period) in [
        ("an hour", ("2026-04-15T14:00:00Z", "2026-04-15T15:00:00Z")),
        ("all of it", all),
    ] {
        let (took, visits) = addresses
            .iter()
            .map(|address| ask(&server, *address, period))
            .unzip();
        println!("{label}: {:.0} ms, for {} visits", Runs(took), Runs(visits));
        let in_duckdb = |(lat, lon): &(f64, f64)| {
            let circle = format!("{lat},{lon},{RADIUS_M}");
            let found = storm::peer(&[
                "duckdb-box",
                routes.to_str().unwrap(),
                &circle,
                period.0,
                period.1,
            ]);
            (
                1e3 * found["seconds"].as_f64().unwrap(),
                found["rows"].as_f64().unwrap(),
            )
        };
        let (took, fixes) = addresses.iter().map(in_duckdb).unzip();
        println!(
            "  DuckDB's box filter: {:.0} ms, for {} fixes",
            Runs(took),
            Runs(fixes)
        );
    }
    println!("peak {:.0} MiB", server.peak_mib());
}
