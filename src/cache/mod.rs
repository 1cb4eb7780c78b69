//! A cache that readers cannot stampede. It knows nothing about what it holds.
//!
//! - However many readers miss a key, one load runs, in a task that no reader can cancel.
//! - A key that is being read is refreshed before it expires, and no two expire together.
//! - When loads are slow or failing, none is started, and readers get what was last known.

mod breaker;
mod entries;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::Instant;

pub(crate) use breaker::BreakerSettings;
use breaker::{Breaker, Outcome};
use entries::Entries;

/// An entry's life is its TTL, give or take this share.
const JITTER: f64 = 0.2;
/// XFetch treats a load as costing at least this share of the TTL. Otherwise a quick load would be
/// refreshed early only if a reader came in the last few milliseconds.
const LEAST_COST: f64 = 0.2;
/// How long an expired entry stays, as a fallback.
const STALE_KEPT_FOR: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub bytes: u64,
    pub ttl: Duration,
    pub load_timeout: Duration,
    pub breaker: BreakerSettings,
}

pub(crate) struct Loaded<V> {
    pub value: V,
    pub bytes: usize,
    /// Large, and seldom asked for twice.
    pub is_bulky: bool,
    /// How long the work took, if it is the kind that should be quick.
    pub interactive: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Failure {
    #[error("the server is too busy for this just now")]
    Busy,
    #[error("{0}")]
    Failed(String),
}

/// What a reader makes of a cached value.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Validity {
    Current,
    /// Good only as a fallback.
    Outdated,
    Void,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Lookup {
    Hit,
    Miss,
    Stale,
}

pub(crate) struct Served<V> {
    pub value: V,
    pub lookup: Lookup,
    pub age: Duration,
}

#[derive(Default)]
pub(crate) struct Counters {
    pub hits: AtomicU64,
    pub loads: AtomicU64,
    pub coalesced: AtomicU64,
    pub early_refreshes: AtomicU64,
    pub stale_served: AtomicU64,
}

fn count(counter: &AtomicU64) {
    counter.fetch_add(1, Ordering::Relaxed);
}

struct Entry<V> {
    value: V,
    bytes: usize,
    made: Instant,
    life: Duration,
    cost: Duration,
}

impl<V: Clone> Entry<V> {
    fn serve(&self, lookup: Lookup) -> Served<V> {
        Served {
            value: self.value.clone(),
            lookup,
            age: self.made.elapsed(),
        }
    }

    /// XFetch: the nearer the end and the dearer the load, the likelier. Never in the first half of
    /// its life, or a very hot key would be reloaded without pause.
    fn wants_refresh(&self) -> bool {
        let age = self.made.elapsed();
        let cost = self
            .cost
            .as_secs_f64()
            .max(self.life.as_secs_f64() * LEAST_COST);
        age >= self.life / 2
            && age.as_secs_f64() - cost * (1.0 - fastrand::f64()).ln() >= self.life.as_secs_f64()
    }
}

type Flight<V> = watch::Receiver<Option<Result<Arc<Entry<V>>, Failure>>>;

pub(crate) struct Cache<V> {
    pub counters: Counters,
    settings: Settings,
    entries: Entries<V>,
    /// moka's own coalescing would drop a load along with its first reader.
    flights: Mutex<HashMap<String, Flight<V>>>,
    breaker: Mutex<Breaker>,
}

impl<V: Clone + Send + Sync + 'static> Cache<V> {
    pub(crate) fn new(settings: Settings) -> Arc<Self> {
        Arc::new(Self {
            counters: Counters::default(),
            settings,
            entries: Entries::new(settings.bytes, 2 * settings.ttl + STALE_KEPT_FOR),
            flights: Mutex::default(),
            breaker: Breaker::new(settings.breaker).into(),
        })
    }

    pub(crate) fn breaker_state(&self) -> &'static str {
        self.breaker.lock().state(Instant::now())
    }

    pub(crate) fn clear(&self) {
        self.entries.clear();
    }

    pub(crate) async fn get<F>(
        self: &Arc<Self>,
        key: &str,
        validity: impl Fn(&V) -> Validity,
        load: impl Fn() -> F,
    ) -> Result<Served<V>, Failure>
    where
        F: Future<Output = Result<Loaded<V>, Failure>> + Send + 'static,
    {
        let fresh = || {
            self.entries.get(key).filter(|entry| {
                entry.made.elapsed() < entry.life && validity(&entry.value) == Validity::Current
            })
        };
        if let Some(entry) = fresh() {
            if entry.wants_refresh() {
                let mut flights = self.flights.lock();
                if !flights.contains_key(key) && self.launch(&mut flights, key, &load).is_some() {
                    count(&self.counters.early_refreshes);
                }
            }
            count(&self.counters.hits);
            return Ok(entry.serve(Lookup::Hit));
        }
        // A load that was already running may have read too early for this reader. The next cannot have.
        let mut began_after_us = false;
        let failure = loop {
            let flight = {
                let mut flights = self.flights.lock();
                if let Some(flight) = flights.get(key) {
                    count(&self.counters.coalesced);
                    Some(flight.clone())
                } else if let Some(entry) = fresh() {
                    count(&self.counters.hits);
                    return Ok(entry.serve(Lookup::Hit));
                } else {
                    began_after_us = true;
                    self.launch(&mut flights, key, &load)
                }
            };
            let Some(mut flight) = flight else {
                break Failure::Busy;
            };
            match flight
                .wait_for(Option::is_some)
                .await
                .ok()
                .and_then(|landed| landed.clone())
                .unwrap_or(Err(Failure::Busy))
            {
                Ok(entry) if began_after_us || validity(&entry.value) == Validity::Current => {
                    return Ok(entry.serve(Lookup::Miss));
                }
                Ok(_) => began_after_us = true,
                Err(failure) => break failure,
            }
        };
        let stale = self
            .entries
            .get(key)
            .filter(|entry| validity(&entry.value) != Validity::Void)
            .ok_or(failure)?;
        count(&self.counters.stale_served);
        Ok(stale.serve(Lookup::Stale))
    }

    /// None if the breaker allows no load.
    fn launch<F>(
        self: &Arc<Self>,
        flights: &mut HashMap<String, Flight<V>>,
        key: &str,
        load: impl Fn() -> F,
    ) -> Option<Flight<V>>
    where
        F: Future<Output = Result<Loaded<V>, Failure>> + Send + 'static,
    {
        let permit = self.breaker.lock().admit(Instant::now())?;
        let (landing, flight) = watch::channel(None);
        flights.insert(key.to_owned(), flight.clone());
        let cache = self.clone();
        let key = key.to_owned();
        let load = load();
        tokio::spawn(async move {
            let started = Instant::now();
            let timeout = cache.settings.load_timeout;
            let timed_out = |_| {
                Err(Failure::Failed(format!(
                    "the answer took longer than {} s",
                    timeout.as_secs()
                )))
            };
            let loaded = tokio::time::timeout(timeout, load)
                .await
                .unwrap_or_else(timed_out);
            let outcome = match &loaded {
                Ok(loaded) => Outcome::Succeeded(loaded.interactive),
                Err(Failure::Busy) => Outcome::NeverRan,
                Err(Failure::Failed(_)) => Outcome::Failed,
            };
            if outcome != Outcome::NeverRan {
                count(&cache.counters.loads);
            }
            cache.breaker.lock().record(Instant::now(), permit, outcome);
            let entry = loaded.map(|loaded| cache.insert(&key, loaded, started));
            cache.flights.lock().remove(&key);
            landing.send_replace(Some(entry));
        });
        Some(flight)
    }

    fn insert(
        &self,
        key: &str,
        Loaded {
            value,
            bytes,
            is_bulky,
            ..
        }: Loaded<V>,
        started: Instant,
    ) -> Arc<Entry<V>> {
        let life = self
            .settings
            .ttl
            .mul_f64(1.0 + JITTER * (2.0 * fastrand::f64() - 1.0));
        let entry = Arc::new(Entry {
            value,
            bytes,
            made: Instant::now(),
            life,
            cost: started.elapsed(),
        });
        self.entries.insert(key, entry.clone(), is_bulky);
        entry
    }
}
