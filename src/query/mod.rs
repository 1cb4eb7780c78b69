//! Answers about history, through the cache and on threads that ingest never waits for.

mod arrivals;
mod body;
mod fix_writer;
mod fleet_cache;
mod fleet_report;
mod pool;
mod route;
mod trips;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use jiff::tz::TimeZone;

use crate::cache::{self, Cache, Failure, Loaded, Lookup, Served, Validity};
use crate::derive::Views;
use crate::fix::TimeRange;
use crate::fleet::Fleet;
use crate::format::{OutputFormat, ReportFormat};
use crate::os::threads::Priority;
use crate::queue::Queue;
use crate::report::Rules;
use crate::store::{self, Selection, Snapshot, Stamp, Store};
pub(crate) use body::Body;
use body::BodyBuilder;
pub(crate) use fleet_report::{FleetReport, FleetRequest};
pub(crate) use pool::Pool;
pub(crate) use route::Export;
pub(crate) use trips::TripsAnswer;

/// A load that reads more fixes than this is a long scan.
const INTERACTIVE_FIXES: u64 = 40_000;
/// Longer routes have a share of the cache and an outbox of their own, so that they cannot crowd the rest out.
pub(crate) const BULKY_BYTES: usize = 1 << 20;

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub cache: cache::Settings,
    pub rules: Rules,
    pub zone: TimeZone,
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

/// What is asked about one device.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Question {
    Route {
        format: OutputFormat,
        simplify_m: Option<f64>,
    },
    Trips(ReportFormat),
}

impl Question {
    fn key(self, device: &str, from: Option<&str>, to: Option<&str>) -> String {
        let question = format!("{self:?}");
        [
            device,
            &question,
            from.unwrap_or_default(),
            to.unwrap_or_default(),
        ]
        .join("\0")
    }
}

pub(crate) struct Queries {
    pub cache: Arc<Cache<Answer>>,
    /// A stream's thread waits for its reader, so streams do not share the long scans' threads.
    pub streams: Pool,
    pub settings: Settings,
    /// Set from when the database is found to have lost writes until a repair has reported that.
    pub has_lost_data: AtomicBool,
    /// Simplified fleet reports. They can be stampeded too, and the main breaker is open when they are needed.
    fallbacks: Arc<Cache<Answer>>,
    long_scans: Pool,
    interactive: Pool,
    views: Arc<Views>,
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
            fallbacks: Cache::new(cache::Settings {
                bytes: settings.cache.bytes / 8,
                ..settings.cache
            }),
            views,
            has_lost_data: false.into(),
            settings,
            store,
            fleet,
            queue,
        })
    }

    /// The key holds `from` and `to` as they were asked for, so that "the last day" is one key
    /// and not a new one each millisecond.
    pub(crate) async fn device_answer(
        self: &Arc<Self>,
        device: Arc<str>,
        question: Question,
        range: TimeRange,
        from: Option<&str>,
        to: Option<&str>,
    ) -> Result<Served<Answer>, Failure> {
        let read = self.range_read(question, range);
        let arrived = self.has_arrived(&device, read);
        let lacks_fixes = |answer: &Answer| {
            // An answer to "the last day" was for an earlier range than this.
            let times = answer.depends_on.and(read);
            answer.stamp < self.store.generation(&device, times)
        };
        let removal = self.store.removal_generation();
        let validity = |answer: &Answer| match answer {
            _ if answer.stamp < removal => Validity::Void,
            Answer {
                content: Content::UnknownDevice,
                ..
            } if self.fleet.register.knows(&device) => Validity::Void,
            _ if lacks_fixes(answer) || answer.arrived != arrived => Validity::Outdated,
            _ => Validity::Current,
        };
        let load = || self.clone().load(device.clone(), question, range);
        let mut served = self
            .cache
            .get(&question.key(&device, from, to), validity, load)
            .await?;
        served.value.complete &=
            served.lookup != Lookup::Stale || (arrived && !lacks_fixes(&served.value));
        Ok(served)
    }

    fn range_read(&self, question: Question, range: TimeRange) -> TimeRange {
        if matches!(question, Question::Trips(_)) {
            self.settings.rules.sight_of(range)
        } else {
            range
        }
    }

    /// Works an answer out, past the cache.
    pub(crate) async fn load(
        self: Arc<Self>,
        device: Arc<str>,
        question: Question,
        range: TimeRange,
    ) -> Result<Loaded<Answer>, Failure> {
        let queries = self.clone();
        let id = device.clone();
        let read = self.range_read(question, range);
        let quick = self.interactive.run(move || {
            let started = Instant::now();
            let arrived = queries.has_arrived(&id, read);
            let answer = queries.store.read(|snapshot| {
                let fixes = snapshot
                    .devices_in(&Selection::device(&id, read))?
                    .values()
                    .map(|runs| runs.fixes)
                    .sum::<u64>();
                let answer = |content, complete| Answer {
                    content,
                    complete,
                    arrived,
                    stamp: snapshot.stamp,
                    depends_on: read,
                };
                Ok(match question {
                    _ if fixes == 0 && !queries.knows(&id)? => {
                        Some(answer(Content::UnknownDevice, true))
                    }
                    _ if fixes <= INTERACTIVE_FIXES => {
                        Some(queries.answer(snapshot, &id, question, range, arrived)?)
                    }
                    Question::Route { .. } => Some(answer(
                        Content::TooLarge,
                        arrived && snapshot.is_whole(&Selection::device(&id, range)),
                    )),
                    Question::Trips(_) => None,
                })
            })?;
            Ok(answer.map(|answer| loaded(answer, Some(started.elapsed()))))
        });
        if let Some(loaded) = quick.await? {
            return Ok(loaded);
        }
        let queries = self.clone();
        let long = self.long_scans.run(move || {
            let arrived = queries.has_arrived(&device, read);
            Ok(loaded(
                queries
                    .store
                    .read(|snapshot| queries.answer(snapshot, &device, question, range, arrived))?,
                None,
            ))
        });
        long.await
    }

    fn answer(
        &self,
        snapshot: &Snapshot,
        device: &str,
        question: Question,
        range: TimeRange,
        arrived: bool,
    ) -> store::Result<Answer> {
        // A larger answer would push too many others out of the cache.
        let mut body = BodyBuilder::with_limit((self.settings.cache.bytes / 8) as usize);
        let mut depends_on = range;
        let (content, complete) = match question {
            Question::Route { format, simplify_m } => {
                match Export::route(device, range, format, simplify_m).write(
                    &self.store,
                    arrived,
                    &mut body,
                ) {
                    _ if body.has_overflowed => (Content::TooLarge, arrived),
                    is_whole => (Content::Ready(body.finish()), is_whole? && arrived),
                }
            }
            Question::Trips(format) => {
                let (journey, read) =
                    trips::read_journey(snapshot, device, range, self.settings.rules)?;
                depends_on = read;
                let is_whole = snapshot.is_whole(&Selection::device(device, read));
                let mut trips = TripsAnswer::new(device, arrived && is_whole);
                trips.add(journey, range);
                (
                    Content::Ready(Body::of(&trips.encode(format))),
                    trips.complete,
                )
            }
        };
        Ok(Answer {
            content,
            complete,
            arrived,
            stamp: snapshot.stamp,
            depends_on,
        })
    }

    /// False if part of it is known to be damaged.
    pub(crate) fn is_whole(&self, selection: &Selection) -> bool {
        self.store.snapshot().is_whole(selection)
    }

    /// A device that was removed from the register keeps its history.
    pub(crate) fn knows(&self, device: &str) -> store::Result<bool> {
        let history = Selection::device(device, TimeRange::ALL);
        Ok(self.fleet.register.knows(device)
            || !self
                .store
                .read(|snapshot| snapshot.devices_in(&history))?
                .is_empty())
    }

    /// Drops what a removal has voided, so that it is not in memory either.
    pub(crate) fn clear_caches(&self) {
        self.cache.clear();
        self.fallbacks.clear();
    }

    /// Writes an answer of any size, past the cache. Says whether it met no damage.
    pub(crate) fn stream(
        &self,
        export: &Export,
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
