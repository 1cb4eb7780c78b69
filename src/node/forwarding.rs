//! The thread of each destination: when it takes a turn, and when it rests.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use anyhow::Result;
use crossbeam_channel::Receiver;

use super::upkeep::{StormGauge, sleep};
use crate::forward::lake::{self, Bucket, Folder, Storage};
use crate::forward::{Address, Destination, HttpLink, Office, Refused, Waiter};
use crate::ops::Services;
use crate::os::threads::{self, Priority};

/// A link's return, and a stick's, are noticed within this.
const LOOK_EVERY: Duration = Duration::from_millis(500);
/// After a refusal, and for a lake, where each try costs bytes or fees and nobody watches a map.
const SLOWEST_RETRY: Duration = Duration::from_secs(30);

pub(super) fn forward(services: &Services, name: &str, stopped: &Receiver<()>) {
    threads::lower(Priority::Background);
    let destination = &services.forwarding.destinations[name];
    // It returns only if it cannot begin, as with a `ca_file` that is not there yet, or at the stop.
    while let Err(error) = keep_forwarding(services, destination, stopped)
        && sleep(stopped, Duration::ZERO)
    {
        destination.note_outcome(Some(&error));
        sleep(stopped, SLOWEST_RETRY.min(destination.settings.every));
    }
    destination.save();
}

fn keep_forwarding(
    services: &Services,
    destination: &Destination,
    stopped: &Receiver<()>,
) -> Result<()> {
    let settings = &destination.settings;
    let ca_file = settings.ca_file.as_deref();
    let waiter = Waiter::new(stopped.clone(), settings.bytes_per_second)?;
    let turns = Turns {
        services,
        destination,
        waiter: &waiter,
        gauge: StormGauge::new(services).into(),
    };
    match &settings.address {
        Address::Office { url, token } => {
            turns.send_to_an_office(HttpLink::new(url, token, ca_file, &waiter)?)
        }
        Address::Bucket { depot, bucket } => {
            let bucket = Bucket::new(bucket, ca_file, &waiter)?;
            turns.visit_a_lake(|| turns.update(depot, &bucket), || None)
        }
        Address::Folder { depot, path } => turns.visit_a_lake(
            || turns.update(depot, &Folder::open(path, depot)?),
            || Folder::identity(path),
        ),
    }
}

struct Turns<'a> {
    services: &'a Services,
    destination: &'a Destination,
    waiter: &'a Waiter,
    gauge: RefCell<StormGauge<'a>>,
}

impl Turns<'_> {
    /// A turn that the stop has cut short is no failure.
    fn note<T>(&self, outcome: Result<T>) -> Result<Option<T>> {
        self.waiter.rest(Duration::ZERO)?;
        self.destination.note_outcome(outcome.as_ref().err());
        Ok(outcome.ok())
    }

    fn send_to_an_office(&self, mut link: HttpLink<'_>) -> Result<()> {
        let mut office = Office::new();
        let mut retry_after = LOOK_EVERY;
        loop {
            let is_storm = self.gauge.borrow_mut().is_storm();
            let from = &self.services.forwarding;
            let outcome = office.take_turn(from, self.destination, &mut link, is_storm);
            retry_after = match &outcome {
                Err(error) if error.is::<Refused>() => SLOWEST_RETRY.min(2 * retry_after),
                _ => LOOK_EVERY,
            };
            self.waiter.rest(match self.note(outcome)? {
                Some(true) => Duration::ZERO,
                Some(false) => self.destination.settings.every,
                None => retry_after,
            })?;
        }
    }

    /// A round also begins as soon as the `identity` of the lake's folder changes.
    fn visit_a_lake(
        &self,
        round: impl Fn() -> Result<()>,
        identity: impl Fn() -> Option<(u64, u64)>,
    ) -> Result<()> {
        let every = self.destination.settings.every;
        loop {
            let visited = identity();
            let began = Instant::now();
            let due = match self.note(round())? {
                Some(()) => began + every,
                None => Instant::now() + every.min(SLOWEST_RETRY),
            };
            self.waiter.rest(every.min(LOOK_EVERY))?;
            while Instant::now() < due && identity() == visited {
                self.waiter.rest(LOOK_EVERY.min(due - Instant::now()))?;
            }
        }
    }

    fn update(&self, depot: &str, storage: &dyn Storage) -> Result<()> {
        let give_way = || {
            while self.gauge.borrow_mut().is_storm() {
                self.waiter.rest(LOOK_EVERY)?;
            }
            self.waiter.rest(Duration::ZERO)
        };
        let from = &self.services.forwarding;
        lake::bring_up_to_date(from, self.destination, depot, storage, &give_way)
    }
}
