//! Answers about history, through the cache and on threads that ingest never waits for.

mod arrivals;
mod body;
mod book;
mod day_trips;
mod days;
mod event_row;
mod events;
mod fix_writer;
mod fleet_cache;
mod fleet_report;
mod history;
mod pool;
mod report_order;
mod revision;
mod roster;
mod route;
mod search;
mod summing;
mod trips;
mod visits;

use std::hash::RandomState;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use jiff::tz::TimeZone;

use crate::cache::{self, Cache, Failure, Loaded, Served, Validity};
use crate::derive::Views;
use crate::events::Events;
use crate::fix::{Degrees, TimeRange};
use crate::fleet::{Catalogue, Fleet, Groups, Subject};
use crate::format::Units;
use crate::format::table::Style;
use crate::os::threads::Priority;
use crate::place::Places;
use crate::queue::Queue;
use crate::report::Rules;
use crate::shape::Location;
use crate::store::{self, Selection, Stamp, Store};
pub(crate) use body::Body;
pub(crate) use book::{Book, BookKind, DayRow, INCOMPLETE, LogbookRow, MayGoOn, edge_note};
pub(crate) use day_trips::DayTrip;
pub(crate) use event_row::EventRow;
pub(crate) use events::EventSearch;
pub(crate) use fleet_report::FleetReport;
pub(crate) use history::{Question, Topic};
pub(crate) use pool::Pool;
pub(crate) use report_order::{ReportOrder, SortColumn};
pub(crate) use revision::Revision;
pub(crate) use roster::FleetRequest;
pub(crate) use route::Export;
pub(crate) use search::{Found, MOST_ROWS, Row, Scope};
pub(crate) use trips::TripsAnswer;
pub(crate) use visits::{VisitRow, VisitSearch};

/// Longer routes have a share of the cache and an outbox of their own, so that they cannot crowd the rest out.
pub(crate) const BULKY_BYTES: usize = 1 << 20;

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub cache: cache::Settings,
    pub rules: Rules,
    pub zone: TimeZone,
    pub units: Units,
    /// The street map that names places.
    pub tiles: Option<PathBuf>,
    pub spool_folder: PathBuf,
}

impl Settings {
    pub(crate) fn style(&self) -> Style {
        Style {
            zone: self.zone.clone(),
            units: self.units,
            spool_folder: self.spool_folder.clone(),
        }
    }
}

#[derive(Clone)]
pub(crate) enum Content {
    Ready(Body),
    /// To be streamed, for each reader, on a thread of its own.
    TooLarge,
    UnknownDevice,
    /// Only in the cache: a reader gets it encoded.
    Report(Arc<fleet_cache::CachedReport>),
}

#[derive(Clone)]
pub(crate) struct Answer {
    pub content: Content,
    pub complete: bool,
    /// Whether nothing was on its way when it was read. Damage can still make it incomplete.
    arrived: bool,
    stamp: Stamp,
    /// The times at which a new fix could change it.
    depends_on: TimeRange,
}

pub(crate) struct Queries {
    pub cache: Arc<Cache<Answer>>,
    /// A stream's thread waits for its reader, so streams do not share the long scans' threads.
    pub streams: Pool,
    /// The same for log books, visits and events, so that they keep no route waiting.
    pub books: Pool,
    pub settings: Settings,
    /// Set from when the database is found to have lost writes until a repair has reported that.
    pub has_lost_data: AtomicBool,
    /// Simplified fleet reports. They can be stampeded too, and the main breaker is open when they are needed.
    fallbacks: Arc<Cache<Answer>>,
    long_scans: Pool,
    interactive: Pool,
    places: Places,
    /// Stamps and editions begin again at each start, so revisions must not repeat with them.
    revision_hasher: RandomState,
    views: Arc<Views>,
    events: Arc<Events>,
    store: Arc<Store>,
    fleet: Arc<Fleet>,
    queue: Arc<Queue>,
}

impl From<store::Error> for Failure {
    fn from(error: store::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl Queries {
    pub(crate) fn new(
        settings: Settings,
        views: Arc<Views>,
        events: Arc<Events>,
        store: Arc<Store>,
        fleet: Arc<Fleet>,
        queue: Arc<Queue>,
    ) -> Arc<Self> {
        let cores = std::thread::available_parallelism().map_or(2, usize::from);
        Arc::new(Self {
            cache: Cache::new(settings.cache),
            interactive: Pool::start("query", cores.clamp(2, 8), 256, Priority::BelowLive),
            long_scans: Pool::start("long-scan", 2, 32, Priority::Background),
            streams: Pool::start("stream", 4, 32, Priority::Background),
            books: Pool::start("book", 2, 16, Priority::Background),
            places: Places::new(settings.tiles.clone()),
            fallbacks: Cache::new(cache::Settings {
                bytes: settings.cache.bytes / 8,
                ..settings.cache
            }),
            revision_hasher: RandomState::new(),
            views,
            events,
            has_lost_data: false.into(),
            settings,
            store,
            fleet,
            queue,
        })
    }

    /// False if part of it is known to be damaged.
    pub(crate) fn is_whole(&self, selection: &Selection) -> bool {
        self.store.snapshot().is_whole(selection)
    }

    pub(crate) async fn check_known(self: &Arc<Self>, subject: Subject) -> Result<bool, Failure> {
        let queries = self.clone();
        self.interactive
            .run(move || Ok(queries.knows(&subject)?))
            .await
    }

    pub(crate) async fn place_name(
        self: &Arc<Self>,
        lat: Degrees,
        lon: Degrees,
        reader: Groups,
    ) -> Result<String, Failure> {
        let queries = self.clone();
        self.interactive
            .run(move || {
                Ok(queries.name_of_place(&queries.fleet.catalogue.current(), lat, lon, &reader))
            })
            .await
    }

    /// Its zone, or else what the street map calls it. Blocks while it reads tiles.
    fn name_of_place(
        &self,
        catalogue: &Catalogue,
        lat: Degrees,
        lon: Degrees,
        reader: &Groups,
    ) -> String {
        match catalogue.zones.smallest_at(Location::at(lat, lon), reader) {
            Some(zone) => zone.name.clone(),
            None => self.places.name(lat, lon),
        }
    }

    /// Drops what a removal has voided, so that it is not in memory either.
    pub(crate) fn clear_caches(&self) {
        self.cache.clear();
        self.fallbacks.clear();
    }

    /// Writes an answer of any size, past the cache. Says whether it met no damage.
    pub(crate) fn stream(
        &self,
        export: Export,
        arrived: bool,
        sink: impl std::io::Write + Send,
    ) -> store::Result<bool> {
        export.write(&self.store, arrived, sink)
    }

    /// Any other answer that takes a long scan. It may lag by the cache's TTL.
    pub(crate) async fn cached_scan<J>(
        self: &Arc<Self>,
        key: &str,
        job: J,
    ) -> Result<Served<Answer>, Failure>
    where
        J: FnOnce() -> Result<Vec<u8>, Failure> + Clone + Send + 'static,
    {
        let answer = |body: Vec<u8>| Answer {
            content: Content::Ready(Body::of(&body)),
            complete: true,
            arrived: true,
            stamp: Stamp::default(),
            depends_on: TimeRange::ALL,
        };
        let load = || {
            let job = job.clone();
            self.long_scans
                .run(move || Ok(loaded(answer(job()?), None)))
        };
        self.cache.get(key, |_| Validity::Current, load).await
    }
}

fn loaded(answer: Answer, interactive: Option<Duration>) -> Loaded<Answer> {
    let bytes = if let Content::Ready(body) = &answer.content {
        body.len()
    } else {
        0
    };
    Loaded {
        value: answer,
        bytes,
        is_bulky: bytes > BULKY_BYTES,
        interactive,
    }
}
