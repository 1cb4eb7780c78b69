//! History of unusual shapes: very many sensors, and very few fixes a day.

use std::fmt::Write;

use crate::load::{DAY_MS, imei};
use crate::support::Depot;
use crate::{Runs, seconds};

const RUNS: usize = 3;
const VEHICLES: usize = 10;
/// 2012-01-01T00:00:00Z.
const START_MS: i64 = 1_325_376_000_000;

/// One sensor in eight changes from fix to fix.
fn depot_with(sensors: usize, fixes_each: i64, interval_ms: i64) -> Depot {
    let mut random = fastrand::Rng::with_seed(1);
    let mut csv = String::from("device,time,lat,lon");
    (0..sensors).for_each(|sensor| write!(csv, ",io{}", 1000 + sensor).unwrap());
    for device in (0..VEHICLES).map(imei) {
        let mut place = [41.0, 29.0];
        let mut values = Vec::from_iter((0..sensors).map(|_| random.i32(0..5000)));
        for time_ms in (0..fixes_each).map(|fix| START_MS + fix * interval_ms) {
            place = place.map(|degrees| degrees + (random.f64() - 0.5) * 1e-3);
            let [lat, lon] = place;
            write!(csv, "\n{device},{time_ms},{lat:.7},{lon:.7}").unwrap();
            values
                .iter_mut()
                .step_by(8)
                .for_each(|value| *value += random.i32(-3..=3));
            values
                .iter()
                .for_each(|value| write!(csv, ",{value}").unwrap());
        }
    }
    let depot = Depot::new("");
    depot.write("history.csv", csv);
    depot.run("import history.csv");
    depot
}

fn bytes_a_fix(depot: &Depot) -> f64 {
    let store = depot.serve().status()["store"].take();
    store["bytes"].as_f64().unwrap() / store["fixes"].as_f64().unwrap()
}

/// The same fixes always take the same bytes, so one run tells.
pub(crate) fn many_sensors() {
    for sensors in [48, 100, 300] {
        let depot = depot_with(sensors, 17_280, 5000);
        let sealed = bytes_a_fix(&depot);
        depot.run("compact");
        let compacted = bytes_a_fix(&depot);
        println!("{sensors} sensors: {sealed:.1} bytes a fix sealed, {compacted:.1} compacted");
    }
}

pub(crate) fn sparse() {
    const HOUR_MS: i64 = DAY_MS / 24;
    for (label, fixes_each, interval_ms) in [
        ("hourly for 1,000 days", 24_000, HOUR_MS),
        ("hourly for 4,000 days", 96_000, HOUR_MS),
        ("as many as that, every 10 s", 96_000, 10_000),
    ] {
        let took = Runs::of(RUNS, || {
            let depot = depot_with(0, fixes_each, interval_ms);
            seconds(|| _ = depot.run("compact"))
        });
        println!("{label}: {took:.2} s to compact");
    }
}
