//! The storm's part with open maps: signed-in users who ask what the browser app asks, as often as it does.
//!
//! Each watches one live vehicle, to tell how far its map falls behind.

use std::net::SocketAddr;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures_util::future::try_join_all;
use hdrhistogram::Histogram;
use memchr::memmem;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;
use tokio::net::TcpStream;
use tokio::sync::{Semaphore, oneshot};
use tokio::time::sleep;

use super::vehicle::Vehicle;
use super::{Findings, Target, duration, percentiles};
use crate::access::UserRole;
use crate::client::{self, Client};
use crate::fix::Millis;
use crate::fleet::Groups;
use crate::ops::users::AddUser;
use crate::os::threads::{self, Priority};

/// One map in this many shows the whole fleet. The others show the streets that their vehicle drives.
const WHOLE_FLEET_EVERY: u32 = 10;

#[derive(Clone, Copy, clap::Args)]
pub(crate) struct MapPlan {
    /// Also keep this many maps open, each of a user who has signed in
    #[arg(long, value_name = "COUNT", conflicts_with = "on_running_server", value_parser = clap::value_parser!(u32).range(1..=200))]
    pub maps: Option<u32>,
    /// Fail if the 99th percentile of the time until a map shows a live fix is longer
    #[arg(long, default_value = "5s", value_parser = duration, value_name = "TIME")]
    max_map_lag: Duration,
}

/// What all the maps share.
struct Room {
    web: SocketAddr,
    devices: u32,
    /// Between a vehicle's fixes.
    interval: Duration,
    /// In microseconds.
    lags: Mutex<Histogram<u64>>,
    /// Each map adds a permit once it has all the positions in its area.
    loaded: Semaphore,
}

struct Map {
    room: Arc<Room>,
    number: u32,
    session: String,
    vehicle: Vehicle,
    /// The time of the fix that it shows for that vehicle.
    shown: Mutex<Option<Millis>>,
}

pub(super) struct Maps {
    plan: MapPlan,
    room: Arc<Room>,
    stop: oneshot::Sender<()>,
    outcome: oneshot::Receiver<Result<()>>,
}

impl Maps {
    /// Returns once all have loaded. The `live` vehicles are the last of the fleet.
    pub(super) async fn open(
        target: &Target,
        plan: MapPlan,
        prefix: &str,
        live: Range<u32>,
        interval: Duration,
    ) -> Result<Self> {
        let count = plan.maps.unwrap_or(0);
        let room = Arc::new(Room {
            web: target.address("web")?,
            devices: live.end,
            interval,
            lags: Histogram::new(3)?.into(),
            loaded: Semaphore::new(0),
        });
        let mut maps = Vec::new();
        for (number, watched) in (0..count).zip(live.cycle()) {
            maps.push(Map {
                room: room.clone(),
                number,
                session: sign_in_a_new_user(target, number).await?,
                vehicle: Vehicle::new(prefix, watched),
                shown: None.into(),
            });
        }

        let (stop, stopped) = oneshot::channel();
        let (done, mut outcome) = oneshot::channel();
        let run = async move {
            tokio::select! {
                ended = try_join_all(maps.iter().map(Map::stay_open)) => ended?,
                _ = stopped => Vec::new(),
            };
            // A map that has frozen has no later fix to show for it.
            maps.iter().try_for_each(Map::note_lag)
        };
        threads::spawn("maps", move || {
            // They stand for other machines.
            threads::lower(Priority::BelowLive);
            _ = done.send(threads::block_on(run).map_err(Into::into).flatten());
        });
        tokio::select! {
            loaded = room.loaded.acquire_many(count) => drop(loaded?),
            ended = &mut outcome => ended?.context("a map did not open")?,
        }
        room.lags.lock().reset();
        Ok(Self {
            plan,
            room,
            stop,
            outcome,
        })
    }

    /// Call it with the fleet still live.
    pub(super) async fn close(self) -> Result<Findings> {
        drop(self.stop);
        let error = self.outcome.await?.err();
        let failure = error.map(|error| format!("a map failed: {error:#}"));
        let lags = self.room.lags.lock();
        let p99 = Duration::from_micros(lags.value_at_quantile(0.99));
        Ok(Findings {
            name: "maps",
            figures: json!({"open": self.plan.maps, "lag": percentiles(&lags)}),
            checks: vec![
                (failure.is_none(), failure.unwrap_or_default()),
                (
                    p99 < self.plan.max_map_lag,
                    format!("the 99th percentile of the maps' lag was {p99:.2?}"),
                ),
            ],
        })
    }
}

/// Returns the session's cookie.
async fn sign_in_a_new_user(target: &Target, number: u32) -> Result<String> {
    let name = format!("dispatcher-{number}");
    let password = format!("{:032x}", fastrand::u128(..));
    let add = AddUser {
        name: name.clone(),
        role: UserRole::Dispatcher,
        groups: Groups::ALL,
        password: password.clone().into(),
    };
    target.admin().await?.perform(add).await?;
    let socket = TcpStream::connect(target.address("web")?).await?;
    Client::over(socket).await?.sign_in(&name, &password).await
}

impl Map {
    /// Ends only with a failure.
    async fn stay_open(&self) -> Result<()> {
        let register_seconds = (self.room.devices / 1000).max(10);
        tokio::try_join!(
            self.follow_stream(),
            self.keep_asking("/api/v1/events/unacknowledged", 2),
            self.keep_asking("/api/v1/status", 3),
            self.keep_asking("/api/v1/session", 5),
            self.keep_asking("/api/v1/devices", register_seconds),
        )?;
        Ok(())
    }

    async fn connect(&self) -> Result<Client> {
        let client = Client::over(TcpStream::connect(self.room.web).await?).await?;
        Ok(client.with_cookie(&self.session))
    }

    async fn keep_asking(&self, path: &str, every_seconds: u32) -> Result<()> {
        let every = Duration::from_secs(every_seconds.into());
        // Nobody opens a map at the same moment as everyone else.
        sleep(every.mul_f64(fastrand::f64())).await;
        loop {
            let answer = self.connect().await?.get(path).await;
            client::each_chunk(answer.context(path.to_owned())?, |_| Ok(())).await?;
            sleep(every).await;
        }
    }

    async fn follow_stream(&self) -> Result<()> {
        let is_whole_fleet = self.number.is_multiple_of(WHOLE_FLEET_EVERY);
        let area = (!is_whole_fleet).then(|| self.vehicle.bounding_box());
        let target = client::target("/api/v1/stream", &[("bbox", area.as_deref())]);
        let stream = self.connect().await?.get(&target).await?;
        let watched = format!(r#"{{"device":"{}""#, self.vehicle.id);
        let mut is_loading = true;
        client::each_line(stream, |line| {
            if let Some(start) = memmem::find(line, watched.as_bytes()) {
                self.show(&line[start..])?;
            }
            if is_loading && line.ends_with(br#""loading":false}"#) {
                is_loading = false;
                self.room.loaded.add_permits(1);
            }
            Ok(())
        })
        .await?;
        bail!("its stream ended")
    }

    /// `json` begins with a position.
    fn show(&self, json: &[u8]) -> Result<()> {
        #[derive(Deserialize)]
        struct Position {
            time: Millis,
        }
        let Position { time } =
            Position::deserialize(&mut serde_json::Deserializer::from_slice(json))?;
        if self.shown.lock().is_some_and(|shown| time > shown) {
            self.note_lag()?;
        }
        *self.shown.lock() = Some(time);
        Ok(())
    }

    /// Since the vehicle made the fix after the one that is shown.
    fn note_lag(&self) -> Result<()> {
        let shown = *self.shown.lock();
        let shown = shown.context("it never showed its vehicle")?;
        let lag = Millis::now().since(shown + self.room.interval);
        let [lag, interval] = [lag, self.room.interval].map(|time| time.as_micros() as u64);
        // A stall counts once for each fix that it hides.
        Ok(self.room.lags.lock().record_correct(lag, interval)?)
    }
}
