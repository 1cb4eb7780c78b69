//! The cache stampede: a server starts cold, and thousands of readers ask at the same instant.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::json;
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

use super::live::{LiveFleet, socket_budget};
use super::storm::{Observed, fill};
use super::tracker::Buffer;
use super::vehicle::Vehicle;
use super::{Limits, Progress, Report, Target, readiness, rounded};
use crate::client::{self, Client, Refused};
use crate::fix::Millis;
use crate::ops::lanes::Drain;

const HISTORY: Duration = Duration::from_secs(12 * 3600);
const INTERVAL: Duration = Duration::from_millis(3500);
const LIVE_DEVICES: u32 = 200;
const ANSWER_PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, clap::Args)]
pub(crate) struct StampedePlan {
    /// Readers who ask at once
    #[arg(long, default_value_t = 10_000, value_parser = clap::value_parser!(u32).range(1..))]
    readers: u32,
    /// Devices with half a day of history
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    devices: u32,
    #[command(flatten)]
    limits: Limits,
}

#[derive(Default, Serialize)]
struct Wave {
    answered: u32,
    turned_away: u32,
    failed: u32,
    loads: u64,
    seconds: f64,
}

async fn connect(web: SocketAddr) -> Result<Client> {
    Client::over(TcpStream::connect(web).await?).await
}

/// Connects every reader first, and then lets them all ask.
async fn wave(
    web: SocketAddr,
    targets: Vec<String>,
    admin: &mut Client,
    seen: &mut Observed,
    progress: impl Fn(u64),
) -> Result<Wave> {
    let mut readers = Vec::new();
    for _ in &targets {
        readers.push(connect(web).await?);
    }
    seen.poll(admin).await?;
    let started = Instant::now();
    let loads_before = seen.last.cache.loads;
    let mut wave = Wave::default();
    let ask = |(mut reader, target): (Client, String)| {
        timeout(ANSWER_PATIENCE, async move {
            client::whole(reader.get(&target).await?).await.map(drop)
        })
    };
    let mut asking: JoinSet<_> = readers.into_iter().zip(targets).map(ask).collect();
    while !asking.is_empty() {
        while let Some(answer) = asking.try_join_next() {
            *match answer? {
                Ok(Ok(())) => &mut wave.answered,
                Ok(Err(error))
                    if error
                        .downcast_ref()
                        .is_some_and(|refused: &Refused| refused.status == 503) =>
                {
                    &mut wave.turned_away
                }
                _ => &mut wave.failed,
            } += 1;
        }
        progress((wave.answered + wave.turned_away + wave.failed).into());
        seen.poll(admin).await?;
    }
    Ok(Wave {
        loads: seen.last.cache.loads - loads_before,
        seconds: rounded(started.elapsed().as_secs_f64()),
        ..wave
    })
}

pub(crate) async fn stampede(
    target: &mut Target,
    plan: &StampedePlan,
    progress: Progress<'_>,
) -> Result<Report> {
    let most = socket_budget() * 3 / 5;
    ensure!(
        plan.readers as usize <= most,
        "the limit on open files allows --readers {most} at most"
    );
    readiness::check_ingest(target, plan.devices + LIVE_DEVICES).await?;
    readiness::check_reading(target).await?;
    let prefix = format!("98{:05}", fastrand::u32(..100_000));
    let end = Millis::now();
    progress("making history", 0, 0);
    fill(
        target,
        &prefix,
        plan.devices,
        Buffer::of(HISTORY, end, INTERVAL),
    )
    .await?;
    target.admin().await?.perform(Drain { lane: None }).await?;
    if target.is_temporary() {
        target.restart().await?;
    }
    let mut admin = target.admin().await?;
    let mut seen = Observed::begin(&mut admin).await?;
    let web = target.address("web")?;
    let live = LiveFleet::start(
        target,
        &prefix,
        plan.devices..plan.devices + LIVE_DEVICES,
        LIVE_DEVICES as usize,
        Duration::from_secs(1),
    )?;
    let timed = live.begin_period()?;
    let ids: Vec<_> = (0..plan.devices)
        .map(|number| Vehicle::new(&prefix, number).id)
        .collect();
    let trips = |key: u32| {
        format!(
            "/api/v1/devices/{}/trips?from={}",
            ids[(key % plan.devices) as usize],
            (end - HISTORY).plus(key.into())
        )
    };

    let readers = u64::from(plan.readers);
    let same = wave(
        web,
        vec![trips(0); plan.readers as usize],
        &mut admin,
        &mut seen,
        |done| progress("one answer", done, readers),
    )
    .await?;
    let distinct = wave(
        web,
        (1..=plan.readers).map(trips).collect(),
        &mut admin,
        &mut seen,
        |done| progress("all different", done, readers),
    )
    .await?;

    progress("recovering", 0, 0);
    let started = Instant::now();
    let mut recovered = false;
    while !recovered && started.elapsed() < ANSWER_PATIENCE {
        seen.poll(&mut admin).await?;
        recovered = connect(web)
            .await?
            .json(&trips(plan.readers + 1))
            .await
            .is_ok();
    }
    let recovery = started.elapsed();
    let peak_bytes = seen.last.process.peak_resident_bytes;
    live.stop().await?;
    let acks = timed.figures();
    let checks = [
        (
            same.answered == plan.readers,
            format!(
                "only {} of {readers} readers of one answer got it",
                same.answered
            ),
        ),
        (
            same.loads == 1,
            format!("one answer was loaded {} times", same.loads),
        ),
        (
            distinct.failed == 0,
            format!(
                "{} readers got neither an answer nor a 503",
                distinct.failed
            ),
        ),
        (
            recovered,
            "the server did not answer again afterwards".to_owned(),
        ),
    ];
    let figures = json!({
        "one_answer": same, "all_different": distinct, "recovery_seconds": rounded(recovery.as_secs_f64()),
        "live": {"max_age_seconds": seen.live_age_seconds, "acks": acks}, "server": {"peak_resident_bytes": peak_bytes},
    });
    Ok(Report::new(
        figures,
        checks
            .into_iter()
            .chain(plan.limits.checks(seen.live_age_seconds, peak_bytes)),
    ))
}
