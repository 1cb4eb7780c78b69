//! Month end: the log book and the reports of 600 vehicles, from views that are up to date.

use std::fmt::Write;

use serde_json::json;

use crate::load::{DAY_MS, imei};
use crate::support::Depot;
use crate::support::tiles::{Feature, archive};
use crate::{Runs, seconds};

const VEHICLES: usize = 600;
const DAYS: i64 = 30;
const TRIPS_A_DAY: i64 = 10;
const FIXES_A_TRIP: i64 = 50;
/// 2026-04-01T05:00:00Z.
const START_MS: i64 = 1_775_019_600_000;
/// The middle of a tile at zoom 14, and about as far as that reaches.
const CENTRE: (f64, f64) = (43.7731, 11.2610);
const REACH_DEGREES: f64 = 0.007;

fn anywhere(random: &mut fastrand::Rng) -> (f64, f64) {
    let mut offset = || (2.0 * random.f64() - 1.0) * REACH_DEGREES;
    (CENTRE.0 + offset(), CENTRE.1 + offset())
}

/// A tile as dense as the middle of a city.
fn street_map(random: &mut fastrand::Rng) -> Vec<u8> {
    let mut features = vec![Feature {
        layer: "places",
        properties: json!({"name": "Exampleton", "kind_detail": "city"}),
        points: vec![CENTRE],
    }];
    for number in 0..1500 {
        let (lat, lon) = anywhere(random);
        let bends = (0..5).map(|step| (lat + f64::from(step) * 2e-4, lon + random.f64() * 4e-4));
        features.push(Feature {
            layer: "roads",
            properties: json!({"name": format!("Street {number}"), "kind": "minor_road"}),
            points: bends.collect(),
        });
    }
    archive(CENTRE, &[10, 14], &features)
}

/// Each trip is a lap of 14 km, from anywhere in the tile.
fn fixes_of_day(day: i64, random: &mut fastrand::Rng) -> String {
    let mut csv = String::from("device,time,lat,lon,speed_kmh,ignition,odometer_m,driver\n");
    for vehicle in 0..VEHICLES {
        let device = imei(vehicle);
        let (lat, lon) = anywhere(random);
        for step in 0..TRIPS_A_DAY * FIXES_A_TRIP {
            let (trip, fix) = (step / FIXES_A_TRIP, step % FIXES_A_TRIP);
            let time_ms = START_MS + day * DAY_MS + trip * 3_600_000 + fix * 30_000;
            let angle = fix.min(48) as f64 / 48.0 * std::f64::consts::TAU;
            let lat = lat + 0.02 * angle.sin();
            let lon = lon + 0.03 * (1.0 - angle.cos());
            let is_driving = fix < 49;
            let speed_kmh = if is_driving { 36 } else { 0 };
            let odometer_m = (day * 500 + step) * 300;
            writeln!(csv, "{device},{time_ms},{lat:.6},{lon:.6},{speed_kmh},{is_driving},{odometer_m},key{vehicle}").unwrap();
        }
    }
    csv
}

fn depot_at_month_end() -> Depot {
    let mut random = fastrand::Rng::with_seed(1);
    let depot = Depot::new("time_zone = 'Europe/Rome'\nmap.tiles = 'map.pmtiles'");
    depot.write("map.pmtiles", street_map(&mut random));
    for day in 0..DAYS {
        depot.write("day.csv", fixes_of_day(day, &mut random));
        depot.run("import day.csv");
    }
    // One in ten changes its tracker in the middle of a day.
    let mut vehicles = String::from("vehicle,group,tracker,from,plate\n");
    for number in 0..VEHICLES {
        let mut assign = |tracker: usize, from: &str| {
            writeln!(
                vehicles,
                "Bus {number},North,{},{from},AB-{number}",
                imei(tracker)
            )
            .unwrap();
        };
        assign(number, "2026-01-01");
        if number % 10 == 0 {
            assign((number + 10) % VEHICLES, "2026-04-15 12:10");
        }
    }
    depot.write("vehicles.csv", vehicles);
    depot.run("vehicles import vehicles.csv");
    depot.run("compact");
    depot
}

pub(crate) fn run() {
    let depot = depot_at_month_end();
    let cold = seconds(|| _ = depot.run("logbook --month 2026-04 --output book.csv"));
    let rows = depot.json("report --month 2026-04")["devices"].take();
    let sum = |key: &str| {
        rows.as_array()
            .unwrap()
            .iter()
            .map(|row| row[key].as_i64().unwrap())
            .sum::<i64>()
    };
    assert_eq!(sum("trips"), VEHICLES as i64 * DAYS * TRIPS_A_DAY);
    println!(
        "{} fixes and {} trips; with no view stored, the log book takes {cold:.1} s",
        sum("fixes"),
        sum("trips")
    );
    for book in ["logbook?", "reports/fleet?by=day&"] {
        for format in ["json", "csv", "xlsx", "table"] {
            let mut peak = Runs::default();
            let mut bytes = 0;
            let took = Runs::of(5, || {
                let server = depot.serve();
                let target = format!("/api/v1/{book}month=2026-04&format={format}");
                let took = seconds(|| {
                    let answer = server.get(&target);
                    assert_eq!(answer.header("x-complete"), Some("true"));
                    bytes = answer.body.len();
                });
                peak.0.push(server.peak_mib());
                server.stop();
                took
            });
            println!(
                "{book}format={format}: {took:.2} s, peak {peak:.0} MiB, {:.1} MB",
                bytes as f64 / 1e6
            );
        }
    }
}
