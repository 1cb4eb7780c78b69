//! Routes, trips and reports.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query};
use axum::http::{HeaderName, HeaderValue, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use clap::ValueEnum;
use jiff::tz::TimeZone;
use serde::Deserialize;
use utoipa::IntoParams;

use super::error::{ApiError, Reply};
use super::outbox::Outbox;
use super::params::{DaysParams, GroupParams, RangeParams};
use super::schemas::Route;
use super::{SharedContext, WebContext, streamed};
use crate::cache::{Failure, Lookup, Served};
use crate::fix::TimeRange;
use crate::fleet::RegisterError;
use crate::format::{OutputFormat, ReportFormat};
use crate::ops::letter_summary::{GroupBy, LetterSummary, SummariseLetters};
use crate::ops::letters::LetterFilter;
use crate::ops::{Operation, Reporter};
use crate::query::{
    Answer, BULKY_BYTES, Content, Export, FleetReport, FleetRequest, Question, TripsAnswer,
};

const DEFAULT_RANGE: Duration = Duration::from_secs(24 * 3600);
/// A reader that takes nothing for this long gives up its thread.
const READER_PATIENCE: Duration = Duration::from_secs(20);
/// Up to this many dead letters, a summary is cheap enough never to lag.
const FEW_LETTERS: u64 = 10_000;
const X_CACHE: HeaderName = HeaderName::from_static("x-cache");
const X_COMPLETE: HeaderName = HeaderName::from_static("x-complete");

pub(super) type Params<T> = Result<Query<T>, QueryRejection>;
pub(super) type DeviceId = Result<Path<String>, PathRejection>;

/// Reads one of a fixed set of words.
pub(super) fn choice<T: ValueEnum>(
    name: &str,
    text: Option<&str>,
    default: T,
) -> Result<T, ApiError> {
    text.map_or(Ok(default), |text| {
        T::from_str(text, true).map_err(|_| {
            ApiError::bad_parameter(
                name,
                format!("{text:?} is not one of {}", crate::format::names_of::<T>()),
            )
        })
    })
}

impl WebContext {
    pub(super) fn range(
        &self,
        params: &RangeParams,
        default_length: Option<Duration>,
    ) -> Result<TimeRange, ApiError> {
        let zone = &self.node.services.queries.settings.zone;
        let utc = TimeZone::UTC;
        Ok(params.resolve(
            zone,
            if self.for_operator { zone } else { &utc },
            default_length,
        )?)
    }

    /// One that is not in the register may still have a history.
    pub(super) fn device_or_id(&self, id_or_name: &str) -> Result<Arc<str>, ApiError> {
        match self.node.services.fleet.register.resolve(id_or_name) {
            Err(RegisterError::Unknown(id)) if crate::fix::check_device_id(&id).is_ok() => {
                Ok(id.into())
            }
            resolved => Ok(resolved?),
        }
    }

    async fn device_answer(
        &self,
        device: &Arc<str>,
        question: Question,
        range: TimeRange,
        params: &RangeParams,
    ) -> Result<Served<Answer>, ApiError> {
        let served = match self.for_operator {
            true => fresh(
                self.node
                    .services
                    .queries
                    .clone()
                    .load(device.clone(), question, range)
                    .await?
                    .value,
            ),
            false => {
                self.node
                    .services
                    .queries
                    .device_answer(
                        device.clone(),
                        question,
                        range,
                        params.from.as_deref(),
                        params.to.as_deref(),
                    )
                    .await?
            }
        };
        match served.value.content {
            Content::UnknownDevice => Err(RegisterError::Unknown(device.to_string()).into()),
            _ => Ok(served),
        }
    }

    /// If it meets damage that the reader would not otherwise learn of, the answer is broken off.
    pub(super) fn stream(
        &self,
        export: Export,
        complete: bool,
        would_learn_of_damage: bool,
    ) -> Reply {
        let queries = self.node.services.queries.clone();
        let content_type = export.format.content_type();
        let (mut writer, body) = streamed::channel((!self.for_operator).then_some(READER_PATIENCE));
        let write = move || match queries.stream(&export, complete, &mut writer) {
            Ok(is_whole) if is_whole || would_learn_of_damage => writer.finish(),
            Ok(_) => {}
            Err(error) => tracing::debug!(%error, "a streamed answer was cut short"),
        };
        if self.for_operator {
            tokio::task::spawn_blocking(write);
        } else {
            self.node.services.queries.streams.spawn(write)?;
        }
        Ok((
            [
                (header::CONTENT_TYPE, content_type),
                (X_CACHE, "miss"),
                (X_COMPLETE, flag(complete)),
            ],
            body,
        )
            .into_response())
    }
}

fn flag(value: bool) -> &'static str {
    if value { "true" } else { "false" }
}

fn fresh(value: Answer) -> Served<Answer> {
    Served {
        value,
        lookup: Lookup::Miss,
        age: Duration::ZERO,
    }
}

/// A stale answer may have been complete when it was encoded.
fn say_incomplete(last_chunk: &Bytes) -> Bytes {
    match last_chunk
        .trim_ascii_end()
        .strip_suffix(b"\"complete\":true}")
    {
        Some(start) => [start, b"\"complete\":false}\n"].concat().into(),
        None => last_chunk.clone(),
    }
}

fn respond(outbox: &Outbox, served: &Served<Answer>, format: OutputFormat) -> Reply {
    let Content::Ready(body) = &served.value.content else {
        unreachable!("callers deal with the other kinds")
    };
    let lookup = match served.lookup {
        Lookup::Hit => "hit",
        Lookup::Miss => "miss",
        Lookup::Stale => "stale",
    };
    let encoded_end = body.chunks().last().expect("a body has a chunk");
    let may_say_complete = !served.value.complete && format.says_if_complete();
    let end = if may_say_complete {
        say_incomplete(encoded_end)
    } else {
        encoded_end.clone()
    };
    let length = body.len() - encoded_end.len() + end.len();
    let mut response = Response::new(match outbox.deliver(body)? {
        Some(delivery) => Body::from_stream(futures_util::stream::iter(delivery.chain([Ok(end)]))),
        None => end.into(),
    });
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_LENGTH, length.into());
    headers.insert(
        header::CONTENT_TYPE,
        HeaderValue::from_static(format.content_type()),
    );
    headers.insert(X_CACHE, HeaderValue::from_static(lookup));
    headers.insert(
        X_COMPLETE,
        HeaderValue::from_static(flag(served.value.complete)),
    );
    headers.insert(header::AGE, served.age.as_secs().into());
    Ok(response)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct RouteParams {
    /// json, geojson, gpx, csv, jsonl or parquet.
    format: Option<String>,
    /// Leave out fixes that are within this many metres of the line.
    simplify: Option<String>,
}

/// A device's valid fixes in time order; the last 24 hours by default.
#[utoipa::path(
    get,
    path = "/api/v1/devices/{id}/route",
    params(("id" = String, Path, description = "An id or a name"), RangeParams, RouteParams),
    responses((status = 200, description = "The route, as `format` says", body = Route)),
)]
pub(super) async fn route(
    context: SharedContext,
    id: DeviceId,
    times: Params<RangeParams>,
    params: Params<RouteParams>,
) -> Reply {
    let device = context.device_or_id(&id?)?;
    let times = times?;
    let params = params?;
    let range = context.range(&times, Some(DEFAULT_RANGE))?;
    let format = choice("format", params.format.as_deref(), OutputFormat::Json)?;
    let metres = |text: &String| {
        text.parse()
            .ok()
            .filter(|metres: &f64| metres.is_finite() && *metres >= 0.0)
    };
    let simplify_m = params.simplify.as_ref().map(|text| {
        metres(text)
            .ok_or_else(|| ApiError::bad_parameter("simplify", "it is not a number of metres"))
    });
    let simplify_m = simplify_m.transpose()?.filter(|metres| *metres > 0.0);
    let served = context
        .device_answer(
            &device,
            Question::Route { format, simplify_m },
            range,
            &times,
        )
        .await?;
    let complete = served.value.complete;
    let stream = || match served.lookup {
        // No load may start.
        Lookup::Stale => Err(Failure::Busy.into()),
        _ => context.stream(
            Export::route(&device, range, format, simplify_m),
            complete,
            !complete || format.says_if_complete(),
        ),
    };
    match &served.value.content {
        Content::Ready(body) if body.len() <= BULKY_BYTES => {
            respond(&context.outbox, &served, format).or_else(|_| stream())
        }
        Content::Ready(_) => respond(&context.long_routes, &served, format).or_else(|_| stream()),
        _ => stream(),
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct ReportParams {
    /// json or csv.
    format: Option<String>,
}

impl ReportParams {
    fn resolve(&self) -> Result<ReportFormat, ApiError> {
        choice("format", self.format.as_deref(), ReportFormat::Json)
    }
}

/// A device's trips, stops and distance; the last 24 hours by default.
#[utoipa::path(
    get,
    path = "/api/v1/devices/{id}/trips",
    params(("id" = String, Path, description = "An id or a name"), RangeParams, ReportParams),
    responses((
        status = 200,
        description = "CSV has the trips alone",
        content((TripsAnswer = "application/json"), (String = "text/csv")),
    )),
)]
pub(super) async fn trips(
    context: SharedContext,
    id: DeviceId,
    times: Params<RangeParams>,
    params: Params<ReportParams>,
) -> Reply {
    let device = context.device_or_id(&id?)?;
    let times = times?;
    let range = context.range(&times, Some(DEFAULT_RANGE))?;
    let format = params?.resolve()?;
    let served = context
        .device_answer(&device, Question::Trips(format), range, &times)
        .await?;
    respond(&context.outbox, &served, format.into())
}

/// Each device's distance over whole days in the depot's time zone; today by default.
#[utoipa::path(
    get,
    path = "/api/v1/reports/fleet",
    params(DaysParams, GroupParams, ReportParams),
    responses((
        status = 200,
        description = "A row for each device",
        content((FleetReport = "application/json"), (String = "text/csv")),
    )),
)]
pub(super) async fn fleet_report(
    context: SharedContext,
    days: Params<DaysParams>,
    group: Params<GroupParams>,
    params: Params<ReportParams>,
) -> Reply {
    let queries = context.node.services.queries.clone();
    let (first, last) = days?.resolve(&queries.settings.zone)?;
    let format = params?.resolve()?;
    let request = FleetRequest {
        first,
        last,
        group: group?.resolve(),
    };
    let served = if context.for_operator {
        let loaded =
            tokio::task::spawn_blocking(move || queries.load_report(&request, None)).await?;
        fresh(
            loaded
                .map_err(Failure::from)?
                .value
                .encode_report(format, false),
        )
    } else {
        queries.fleet_report(request, format).await?
    };
    respond(&context.outbox, &served, format.into())
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct SummaryParams {
    /// reason, device, protocol or model.
    by: Option<String>,
}

/// The dead letters, counted by group.
#[utoipa::path(
    get,
    path = "/api/v1/dead-letters/summary",
    params(SummaryParams),
    responses((status = 200, description = "The counts", body = LetterSummary)),
)]
pub(super) async fn dead_letter_summary(
    context: SharedContext,
    params: Params<SummaryParams>,
) -> Reply {
    let node = context.node.clone();
    let by = choice("by", params?.by.as_deref(), GroupBy::Reason)?;
    let key = format!(
        "dead letters by {by:?} of {}",
        node.services
            .queue
            .dead_letters
            .tally()
            .count
            .min(FEW_LETTERS)
    );
    let summarise = move || match (SummariseLetters {
        filter: LetterFilter::default(),
        by,
    })
    .run(&node.services, &mut Reporter::silent())
    {
        Ok(summary) => Ok(serde_json::to_vec(&summary).expect("plain data")),
        Err(error) => Err(Failure::Failed(error.to_string())),
    };
    respond(
        &context.outbox,
        &context
            .node
            .services
            .queries
            .cached_scan(&key, summarise)
            .await?,
        OutputFormat::Json,
    )
}
