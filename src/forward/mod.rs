//! Sends all that is stored on to other places: another Trackyard, or a lake of Parquet files.
//!
//! - Each destination follows the store's change feed on a thread of its own, and holds nothing back.
//! - It keeps its own [place](place), so one that is new, restored or swapped gets what it lacks.
//! - Anything may be sent again. Fixes form a set, and an erasure is known by its id.

mod destination;
pub(crate) mod lake;
mod link;
pub(crate) mod message;
mod office;
mod place;
pub(crate) mod register;
mod waiter;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use url::Url;

use crate::db::{self, Db};
use crate::fix::{Millis, TimeRange};
use crate::fleet::Fleet;
use crate::health::ForwardStatus;
use crate::query::Queries;
use crate::store::{Stamp, Store};
pub(crate) use destination::Destination;
#[cfg(test)]
pub(crate) use link::Link;
pub(crate) use link::{HttpLink, Refused};
pub(crate) use office::Office;
use place::Lineage;
pub(crate) use waiter::Waiter;

/// Retention is warned of this long before it reaches unsent fixes, or half of their life if that is less.
const RETENTION_WARNING: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(Clone)]
pub(crate) struct Settings {
    pub address: Address,
    /// The rest between turns, once it has everything.
    pub every: Duration,
    pub alarm_after: Duration,
    pub bytes_per_second: Option<u64>,
    pub ca_file: Option<PathBuf>,
}

#[derive(Clone)]
pub(crate) enum Address {
    Office {
        url: Url,
        token: String,
    },
    Bucket {
        depot: String,
        bucket: lake::BucketAddress,
    },
    Folder {
        depot: String,
        path: PathBuf,
    },
}

/// Changes with anything that a destination is to be sent.
type Version = (Stamp, (u64, u64));

/// What the destinations are sent from.
pub(crate) struct Forwarding {
    /// That of the data folder. It tells a circle.
    pub server_id: String,
    pub destinations: BTreeMap<String, Destination>,
    store: Arc<Store>,
    fleet: Arc<Fleet>,
    queries: Arc<Queries>,
    lineage: Lineage,
}

impl Forwarding {
    pub(crate) fn open(
        settings: BTreeMap<String, Settings>,
        server_id: String,
        db: &Arc<Db>,
        store: Arc<Store>,
        fleet: Arc<Fleet>,
        queries: Arc<Queries>,
    ) -> db::Result<Self> {
        let mut destinations = BTreeMap::new();
        for (name, settings) in settings {
            destinations.insert(name.clone(), Destination::open(db.clone(), name, settings)?);
        }
        Ok(Self {
            server_id,
            destinations,
            store,
            fleet,
            queries,
            lineage: Lineage::open(db.clone())?,
        })
    }

    /// Random, and new at each start.
    pub(crate) fn run(&self) -> u64 {
        self.lineage.run
    }

    fn version(&self) -> Version {
        (self.store.latest_stamp(), self.fleet.edition())
    }

    /// `keep` and `max_bytes` are those of retention.
    pub(crate) fn statuses(
        &self,
        keep: Option<Duration>,
        max_bytes: Option<u64>,
    ) -> BTreeMap<String, ForwardStatus> {
        let status_of = |(name, destination): (&String, &Destination)| {
            let unsent = self.store.earliest_undelivered(&destination.cursor());
            let status = ForwardStatus {
                unsent_expiring: unsent.filter(|time| self.expires_soon(*time, keep, max_bytes)),
                ..destination.status(self.version())
            };
            (name.clone(), status)
        };
        self.destinations.iter().map(status_of).collect()
    }

    fn expires_soon(&self, time: Millis, keep: Option<Duration>, max_bytes: Option<u64>) -> bool {
        let by_age = |keep: Duration| time + keep < Millis::now() + RETENTION_WARNING.min(keep / 2);
        let by_size = |max_bytes: u64| {
            let up_to_then = TimeRange {
                from: Millis::MIN,
                to: time.day().range().from,
            };
            let older = self.store.written_in(up_to_then);
            // The older days go first.
            let from_then_on = self
                .store
                .size()
                .bytes
                .saturating_sub(older.map_or(0, |all| all.0));
            from_then_on > max_bytes / 10 * 8
        };
        keep.is_some_and(by_age) || max_bytes.is_some_and(by_size)
    }
}
