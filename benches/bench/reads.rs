//! Warm answers against the cheapest route there is, and the memory that a long route takes.

use std::time::{Duration, Instant};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::load::{Fleet, imei};
use crate::support::Depot;
use crate::support::people::Caller;
use crate::{Runs, seconds};

const CONNECTIONS: usize = 64;
const EACH_RUN: Duration = Duration::from_secs(2);

async fn ask_until(address: &str, request: &str, end: Instant) -> u32 {
    let mut stream = TcpStream::connect(address).await.unwrap();
    let mut answer = [0; 4096];
    let mut count = 0;
    while Instant::now() < end {
        stream.write_all(request.as_bytes()).await.unwrap();
        // A short answer is one write, and on loopback one read.
        assert!(
            stream.read(&mut answer).await.unwrap() < answer.len()
                && answer.starts_with(b"HTTP/1.1 200")
        );
        count += 1;
    }
    count
}

pub(crate) fn answers_per_second(address: &str, target: &str, Caller(header): &Caller) -> f64 {
    let request = format!("GET {target} HTTP/1.1\r\nHost: localhost\r\n{header}\r\n\r\n");
    let end = Instant::now() + EACH_RUN;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_io()
        .build()
        .unwrap();
    let counts = runtime.block_on(futures_util::future::join_all(
        (0..CONNECTIONS).map(|_| ask_until(address, &request, end)),
    ));
    f64::from(counts.iter().sum::<u32>()) / EACH_RUN.as_secs_f64()
}

pub(crate) fn run() {
    let depot = Depot::new("");
    let fleet = Fleet::new(1, 4000, 250, 60);
    let server = depot.serve();
    fleet.send(&server.address("teltonika"), &[0]);
    depot.run("compact");
    server.stop();

    let server = depot.serve();
    let before = server.resident_mib();
    let mut bytes = 0;
    let took = seconds(|| {
        bytes = server
            .get(&format!(
                "/api/v1/devices/{}/route?from=2000-01-01",
                imei(0)
            ))
            .body
            .len()
    });
    println!(
        "a route of {} fixes: {} MiB in {took:.1} s, with {:.0} MiB of extra memory",
        fleet.fixes(),
        bytes >> 20,
        server.peak_mib() - before
    );

    let trips = format!(
        "/api/v1/devices/{}/trips?from={}&to={}",
        imei(0),
        fleet.start_ms,
        fleet.start_ms + 7_200_000
    );
    let web = server.address("web");
    let mut bare = Runs::default();
    let mut warm = Runs::default();
    for _ in 0..5 {
        bare.0
            .push(answers_per_second(&web, "/healthz", &Caller::nobody()));
        warm.0
            .push(answers_per_second(&web, &trips, &Caller::nobody()));
    }
    println!(
        "answers/s: /healthz {bare}, warm trips {warm}; ratio {:.2}",
        warm.median() / bare.median()
    );
}
