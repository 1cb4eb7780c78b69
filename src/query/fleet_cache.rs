//! Fleet reports through the cache. One entry serves JSON and CSV, so the two cannot disagree.

use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::{Answer, Body, Content, FleetReport, FleetRequest, Pool, Queries};
use crate::cache::{Failure, Loaded, Lookup, Served, Validity};
use crate::fix::{Millis, TimeRange, time};
use crate::format::ReportFormat;
use crate::store::{self, Stamp};

/// Even from stored day totals alone, a longer fleet report is no quick job.
const SIMPLIFIED_DAYS: i32 = 31;
/// A report that took this long is not worked out again for each new fix. Until it expires, it says
/// instead that it is incomplete.
const DEAR_FROM: Duration = Duration::from_secs(1);
/// The rows themselves and their four encodings, with names of a usual length.
const BYTES_PER_ROW: usize = 1400;

/// All that a report depends on, apart from the store.
#[derive(PartialEq, Hash)]
pub(super) struct Inputs {
    fleet_edition: u64,
    catalogue_edition: u64,
    unsettled_tails: [Option<u64>; 2],
    anyone_may_lack_fixes: bool,
    /// A hash of what depots have yet to send.
    shortfalls: u64,
}

pub(crate) struct CachedReport {
    report: FleetReport,
    inputs: Inputs,
    is_dear: bool,
    /// By whether it is outdated, and then by format.
    encoded: [[OnceLock<Body>; 2]; 2],
}

impl Answer {
    fn report(&self) -> &CachedReport {
        match &self.content {
            Content::Report(report) => report,
            _ => unreachable!("no other answer has a report's key"),
        }
    }

    pub(crate) fn encode_report(&self, format: ReportFormat, is_outdated: bool) -> Self {
        let CachedReport {
            report, encoded, ..
        } = self.report();
        let encode = || {
            if is_outdated {
                report.as_incomplete().encode(format)
            } else {
                report.encode(format)
            }
        };
        let body =
            encoded[usize::from(is_outdated)][format as usize].get_or_init(|| Body::of(&encode()));
        Self {
            content: Content::Ready(body.clone()),
            complete: self.complete && !is_outdated,
            ..*self
        }
    }
}

impl Queries {
    /// Also returns the stamp from which a report has every stored fix.
    pub(super) fn report_inputs(&self, days: TimeRange) -> (Inputs, Stamp) {
        let range = self.settings.rules.sight_of(days);
        let arrivals = self.arrivals(range);
        let by_depot = arrivals.shortfalls.iter();
        let shortfalls = Vec::from_iter(by_depot.map(|(depot, its)| (depot, its.devices())));
        let inputs = Inputs {
            fleet_edition: self.fleet.register.edition_up_to(range.to),
            catalogue_edition: self.fleet.catalogue.current().edition,
            unsettled_tails: arrivals.unsettled_tails(),
            anyone_may_lack_fixes: arrivals.anyone_may_lack_fixes,
            shortfalls: self.revision_hasher.hash_one(shortfalls),
        };
        // A gap that ends in the range may have begun at any time before it.
        let and_before = TimeRange {
            from: Millis::MIN,
            ..range
        };
        (inputs, self.store.generation_of_all(and_before))
    }

    /// While the breaker is open and nothing is cached, the stored day totals stand in.
    pub(crate) async fn fleet_report(
        self: &Arc<Self>,
        request: FleetRequest,
        format: ReportFormat,
    ) -> Result<Served<Answer>, Failure> {
        let (inputs, generation) = self.report_inputs(request.range(&self.settings.zone));
        let removal = self.store.removal_generation();
        let is_outdated =
            |answer: &Answer| answer.stamp < generation || answer.report().inputs != inputs;
        let validity = |answer: &Answer| match answer {
            _ if answer.stamp < removal => Validity::Void,
            _ if answer.report().is_dear || (answer.arrived && !is_outdated(answer)) => {
                Validity::Current
            }
            _ => Validity::Outdated,
        };
        let report = |pool: &Pool, time_allowed: Duration| {
            let queries = self.clone();
            let request = request.clone();
            let deadline = Instant::now() + time_allowed;
            pool.run(move || Ok(queries.load_report(&request, Some(deadline))?))
        };
        // Stopping short of the load's timeout gives a report that says which of its rows are behind.
        let load = || report(&self.long_scans, self.settings.cache.load_timeout / 2);
        // An outdated report may be served, but none with a vehicle that its reader has since lost.
        let visibility = self.fleet.visibility_key(&request.reader);
        let key = format!("{request:?} {visibility}");
        let served = match self.cache.get(&key, validity, load).await {
            Err(_) if (request.last - request.first).get_days() <= SIMPLIFIED_DAYS => {
                let validity = |answer: &Answer| {
                    if answer.stamp < removal {
                        Validity::Void
                    } else {
                        Validity::Current
                    }
                };
                let simplified = self
                    .fallbacks
                    .get(&key, validity, || report(&self.interactive, Duration::ZERO));
                Served {
                    lookup: Lookup::Stale,
                    ..simplified.await?
                }
            }
            served => served?,
        };
        // One that began after this request lacks nothing that the reader could know of.
        let is_newer = served.lookup == Lookup::Miss && !served.value.report().is_dear;
        let value = served
            .value
            .encode_report(format, !is_newer && is_outdated(&served.value));
        Ok(Served { value, ..served })
    }

    /// Works a report out, past the cache. Day totals that are not up to date by `deadline` are used as they are.
    pub(crate) fn load_report(
        &self,
        request: &FleetRequest,
        deadline: Option<Instant>,
    ) -> store::Result<Loaded<Answer>> {
        let started = time::monotonic();
        let (inputs, _) = self.report_inputs(request.range(&self.settings.zone));
        let stamp = self.store.latest_stamp();
        let is_in_time = || deadline.is_none_or(|deadline| Instant::now() < deadline);
        let report = FleetReport::new(self, request, &is_in_time)?;
        let complete = report.complete;
        let bytes = report.devices.len() * BYTES_PER_ROW;
        let cached = CachedReport {
            report,
            inputs,
            is_dear: time::monotonic() - started >= DEAR_FROM,
            encoded: Default::default(),
        };
        let value = Answer {
            content: Content::Report(Arc::new(cached)),
            complete,
            arrived: complete,
            stamp,
            depends_on: request.range(&self.settings.zone),
        };
        Ok(Loaded {
            value,
            bytes,
            is_bulky: false,
            interactive: None,
        })
    }
}
