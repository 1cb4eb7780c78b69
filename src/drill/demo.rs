//! A small fleet to look at, with a few days of history, zones and rules, and now and then an outage and
//! a storm.

use std::sync::atomic::AtomicU64;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::storm::fill;
use super::tracker::{Buffer, Tracker};
use super::vehicle::{Vehicle, in_town};
use super::{Target, rules};
use crate::fix::Millis;
use crate::fleet::ProfileChange;
use crate::ops::register::{PutDevices, PutMode};
use crate::protocol::teltonika;
use crate::shape::Outline;

/// Shorter than the defaults, so that an outage shows in seconds.
pub(crate) const SETTINGS: &str =
    "[lanes]\nlive_window = \"10s\"\n[devices]\noffline_after = \"10s\"\n[cache]\nttl = \"5s\"\n";

const PREFIX: &str = "35";
const VEHICLES: u32 = 60;
const KINDS: [(&str, &str, &str); 3] = [
    ("Van", "Deliveries", "FMB920"),
    ("Bus", "Buses", "FMB640"),
    ("Truck", "Refuse", "FMC130"),
];
const INTERVAL: Duration = Duration::from_secs(2);
const HISTORY: Duration = Duration::from_secs(3 * 24 * 3600);
const HISTORY_INTERVAL: Duration = Duration::from_secs(15);
/// The trucks begin in an outage of this length, which ends this soon.
const FIRST_OUTAGE: (Duration, Duration) = (Duration::from_secs(2 * 3600), Duration::from_secs(15));
const LATER_OUTAGE: Duration = Duration::from_secs(120);
const BETWEEN_OUTAGES: Duration = Duration::from_secs(120);
const STORM_LASTS: Duration = Duration::from_secs(30);

const SOS_AFTER: Duration = Duration::from_secs(30);

/// Calls `ready` once there is something to see, and then runs until it is dropped.
pub(crate) async fn demo(target: &Target, ready: impl FnOnce()) -> Result<()> {
    let start = Millis::now();
    let server = target.address("teltonika")?;
    let silent_since = start - FIRST_OUTAGE.0;
    let profile = |number: u32| {
        let (kind, group, model) = KINDS[number as usize % KINDS.len()];
        let change = ProfileChange {
            name: Some(format!("{kind} {:02}", number / 3 + 1)),
            group: Some(group.to_owned()),
            model: Some(model.to_owned()),
            ..ProfileChange::default()
        };
        (Vehicle::new(PREFIX, number).id, change)
    };
    let devices = (0..VEHICLES).map(profile).collect();
    target
        .admin()
        .await?
        .perform(PutDevices {
            devices,
            mode: PutMode::Add,
            dry_run: false,
        })
        .await?;
    fill(
        target,
        PREFIX,
        VEHICLES,
        Buffer::of(HISTORY, silent_since, HISTORY_INTERVAL),
    )
    .await?;
    add_zones_and_rules(target).await?;
    let mut fleet = JoinSet::new();
    for number in 0..VEHICLES {
        let mut tracker = Tracker::teltonika(Vehicle::new(PREFIX, number), server);
        if number % 3 == 2 {
            fleet.spawn(drive_with_outages(tracker, number, silent_since));
        } else {
            tracker
                .upload(
                    Buffer::of(FIRST_OUTAGE.0, start, HISTORY_INTERVAL),
                    &AtomicU64::new(0),
                )
                .await?;
            fleet.spawn(drive_on(tracker, number == 0));
        }
    }
    ready();
    fleet.join_next().await.expect("there are vehicles")?
}

async fn add_zones_and_rules(target: &Target) -> Result<()> {
    let yard_of = |number| Outline::Circle {
        centre: Vehicle::new(PREFIX, number).home(),
        radius_m: 180.0,
    };
    let ring = |corners: &[(f64, f64)]| {
        corners
            .iter()
            .map(|&(north_m, east_m)| in_town(north_m, east_m))
            .collect()
    };
    let old_town = ring(&[
        (-900.0, 100.0),
        (-1100.0, 1500.0),
        (100.0, 1700.0),
        (700.0, 800.0),
        (200.0, -200.0),
    ]);
    let square = ring(&[
        (-550.0, 500.0),
        (-550.0, 950.0),
        (-200.0, 950.0),
        (-200.0, 500.0),
    ]);
    let zones = [
        ("Van yard", yard_of(0)),
        ("Bus depot", yard_of(1)),
        ("Transfer station", yard_of(2)),
        ("Old town", Outline::Polygons(vec![vec![old_town, square]])),
    ];
    let all_rules = [
        json!({"name": "Departures", "on": "zone_left", "zone": "Bus depot", "group": "Buses"}),
        json!({"name": "Trucks in the old town", "on": "zone_entered", "zone": "Old town", "group": "Refuse"}),
        json!({"name": "Too fast in the old town", "on": "speeding", "zone": "Old town", "over": 65}),
        json!({"name": "Out of contact", "on": "silent", "for_seconds": 90}),
    ];
    rules::add(
        target,
        zones.map(|(name, outline)| (name.to_owned(), outline)),
        all_rules,
    )
    .await
}

async fn drive_on(mut tracker: Tracker, presses_sos: bool) -> Result<()> {
    drive(&mut tracker, SOS_AFTER).await?;
    if presses_sos {
        let sos = teltonika::encode_panic(tracker.vehicle.at(Millis::now()));
        tracker.send_once(&sos).await?;
    }
    drive(&mut tracker, Duration::MAX).await
}

async fn drive(tracker: &mut Tracker, length: Duration) -> Result<()> {
    let until = Millis::now() + length;
    while Millis::now() < until {
        tracker.report([Millis::now()].into_iter()).await?;
        sleep(INTERVAL).await;
    }
    Ok(())
}

async fn drive_with_outages(
    mut tracker: Tracker,
    number: u32,
    mut silent_since: Millis,
) -> Result<()> {
    sleep(FIRST_OUTAGE.1).await;
    loop {
        let buffer = Buffer::of(Millis::now().since(silent_since), Millis::now(), INTERVAL);
        tracker
            .upload(
                Buffer {
                    newest_first: number % 2 == 1,
                    pace: STORM_LASTS * 25 / buffer.fixes.max(250),
                    ..buffer
                },
                &AtomicU64::new(0),
            )
            .await?;
        if number == 2 {
            tracker.send_poison(buffer.first).await?;
        }
        drive(&mut tracker, BETWEEN_OUTAGES).await?;
        tracker.hang_up();
        silent_since = Millis::now();
        sleep(LATER_OUTAGE).await;
    }
}
