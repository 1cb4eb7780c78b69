//! Whether costs stay the same as the store grows.

use crate::load::{DAY_MS, Fleet, imei};
use crate::support::{Depot, Server};
use crate::{Runs, seconds, storm};

/// Sends the storm again and again, each time for the hours that follow.
fn send_rounds(server: &Server, fleet: &Fleet, rounds: std::ops::Range<i64>) {
    fleet.send(
        &server.address("teltonika"),
        &rounds
            .map(|round| round * fleet.length_ms())
            .collect::<Vec<_>>(),
    );
    server.settle();
}

pub(crate) fn tenfold() {
    let fleet = Fleet::storm();
    let [once, tenfold] = [1, 10].map(|rounds| {
        let depot = Depot::new("");
        let fixes = fleet.fixes() * rounds as f64;
        let server = depot.serve();
        let storm = seconds(|| send_rounds(&server, &fleet, 0..rounds));
        let took = storm + seconds(|| assert_eq!(depot.json("compact")["fixes"].as_f64(), Some(fixes)));
        let bytes = server.status()["store"]["bytes"].as_f64().unwrap();
        println!(
            "{fixes} fixes, taken at {:.0} a second; with compaction, {:.0} ns and {:.2} bytes a fix, peak {:.0} MiB",
            fixes / storm,
            1e9 * took / fixes,
            bytes / fixes,
            server.peak_mib()
        );
        (took / fixes, server.peak_mib())
    });
    println!(
        "ten times the fixes: {:.2} times the cost of each, {:.2} times the memory",
        tenfold.0 / once.0,
        tenfold.1 / once.1
    );
}

/// Grows one store to each size in turn, and measures a restart and a cold day of one device.
pub(crate) fn large(millions: &[u32]) {
    // Larger packets than the storm's, since only the result is measured.
    let fleet = Fleet::new(3000, 8, 250, 30);
    let depot = Depot::new("");
    let mut rounds = 0;
    let date = jiff::Timestamp::from_millisecond(fleet.start_ms)
        .unwrap()
        .strftime("%F")
        .to_string();
    for (step, millions) in millions.iter().enumerate() {
        let server = depot.serve();
        let wanted = (f64::from(*millions) * 1e6 / fleet.fixes()).ceil() as i64;
        let took = seconds(|| send_rounds(&server, &fleet, rounds..wanted));
        println!(
            "grown at {:.0} fixes/s, peak {:.0} MiB",
            (wanted - rounds) as f64 * fleet.fixes() / took,
            server.peak_mib()
        );
        rounds = wanted;
        // The day that is read is compacted; what comes after is left as ingest left it.
        if step == 0 {
            depot.run("compact");
        }
        server.stop();
        let mut restart = Runs::default();
        let mut day = Runs::default();
        let mut device = 0;
        for _ in 0..7 {
            let mut server = None;
            restart
                .0
                .push(1e3 * seconds(|| server = Some(depot.serve())));
            let server = server.unwrap();
            device += 401;
            let target = format!(
                "/api/v1/devices/{}/route?from={date}&to={date}",
                imei(device)
            );
            day.0.push(
                1e3 * seconds(|| {
                    assert!(server.get(&target).body.len() as i64 > DAY_MS / 3500 * 200)
                }),
            );
            server.stop();
        }
        let stored = depot.serve().status()["store"].take();
        println!(
            "{} fixes in {} segments: restart {restart:.0} ms, a cold one-device day as JSON {day:.1} ms",
            stored["fixes"], stored["segments"]
        );
        if step == 0 {
            let routes = depot.data.join("routes");
            let duckdb = Runs::of(5, || {
                1e3 * storm::peer(&["duckdb-day", routes.to_str().unwrap(), &imei(device), &date])["seconds"]
                    .as_f64()
                    .unwrap()
            });
            println!("DuckDB on the same files, into Arrow: {duckdb:.1} ms");
        }
    }
}
