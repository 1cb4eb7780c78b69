//! Routes, trips and reports.

use std::time::Duration;

use axum::Json;
use jiff::tz::TimeZone;
use serde::Deserialize;
use utoipa::IntoParams;

use super::access::Reader;
use super::answers::{fresh, respond};
use super::books::VehicleParams;
use super::error::{ApiError, Reply};
use super::params::{
    BookFormat, DaysParams, DeviceId, GroupParams, Params, RangeParams, ReportBy, choice,
};
use super::schemas::Route;
use crate::cache::{Failure, Lookup, Served};
use crate::fix::TimeRange;
use crate::fleet::RegisterError;
use crate::format::{OutputFormat, ReportFormat};
use crate::query::{
    Answer, BULKY_BYTES, BookKind, Content, FleetReport, Question, ReportOrder, Revision,
    SortColumn, Topic, TripsAnswer,
};
use crate::report::Tolerance;

const DEFAULT_RANGE: Duration = Duration::from_secs(24 * 3600);

impl Reader {
    pub(super) fn range(
        &self,
        params: &RangeParams,
        default_length: Option<Duration>,
    ) -> Result<TimeRange, ApiError> {
        let zone = &self.services().queries.settings.zone;
        let utc = TimeZone::UTC;
        let bare_times = if self.for_operator { zone } else { &utc };
        Ok(params.resolve(zone, bare_times, default_length)?)
    }

    async fn history(
        &self,
        question: &Question,
        params: &RangeParams,
    ) -> Result<Served<Answer>, ApiError> {
        let queries = &self.services().queries;
        let served = if self.for_operator {
            fresh(queries.clone().load(question.clone()).await?.value)
        } else {
            queries
                .history(question, &format!("{:?} {:?}", params.from, params.to))
                .await?
        };
        match served.value.content {
            Content::UnknownDevice => {
                Err(RegisterError::Unknown(question.subject.name().to_owned()).into())
            }
            _ => Ok(served),
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct RouteParams {
    /// json, geojson, gpx, csv, jsonl or parquet.
    format: Option<String>,
    /// Leave out fixes that are within this many metres of where the line is at their time.
    simplify: Option<String>,
    /// With `simplify`, keep a fix at least this often, such as 10m.
    keep_every: Option<String>,
    /// `true` adds `sensors` to JSON Lines, which can then not be imported as they are. JSON always has them.
    sensors: Option<String>,
}

impl RouteParams {
    fn tolerance(&self) -> Result<Option<Tolerance>, ApiError> {
        let Some(text) = &self.simplify else {
            return Ok(None);
        };
        let metres = text
            .parse()
            .ok()
            .filter(|metres: &f64| metres.is_finite() && *metres >= 0.0)
            .ok_or_else(|| ApiError::bad_parameter("simplify", "it is not a number of metres"))?;
        let keep_every = self.keep_every.as_deref().map(humantime::parse_duration);
        let keep_every = keep_every.transpose().map_err(|_| {
            ApiError::bad_parameter("keep_every", "it is not a length of time, such as 10m")
        })?;
        Ok((metres > 0.0).then_some(Tolerance { metres, keep_every }))
    }
}

/// A device's valid fixes in time order; the last 24 hours by default.
#[utoipa::path(
    get,
    path = "/api/v1/devices/{id}/route",
    params(("id" = String, Path, description = "A device's id or name, or a vehicle's name"), RangeParams, RouteParams),
    responses((status = 200, description = "The route, as `format` says", body = Route)),
)]
pub(super) async fn route(
    reader: Reader,
    id: DeviceId,
    times: Params<RangeParams>,
    params: Params<RouteParams>,
) -> Reply {
    let subject = reader.services().fleet.subject(&id?, reader.groups())?;
    let times = times?;
    let params = params?;
    let range = reader.range(&times, Some(DEFAULT_RANGE))?;
    let format = choice("format", params.format.as_deref(), OutputFormat::Json)?;
    let simplify = params.tolerance()?;
    let with_sensors = format == OutputFormat::Json || params.sensors.as_deref() == Some("true");
    let topic = Topic::Route {
        format,
        simplify,
        with_sensors,
    };
    let question = Question {
        subject,
        topic,
        range,
        reader: reader.groups().clone(),
    };
    let served = reader.history(&question, &times).await?;
    let complete = served.value.complete;
    let stream = || match served.lookup {
        // No load may start.
        Lookup::Stale => Err(Failure::Busy.into()),
        _ => reader.stream(
            reader.services().queries.route(&question),
            complete,
            !complete || format.says_if_complete(),
        ),
    };
    match &served.value.content {
        Content::Ready(body) if body.len() <= BULKY_BYTES => {
            respond(&reader.outbox, &served, format).or_else(|_| stream())
        }
        Content::Ready(_) => respond(&reader.long_routes, &served, format).or_else(|_| stream()),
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
    params(("id" = String, Path, description = "A device's id or name, or a vehicle's name"), RangeParams, ReportParams),
    responses((
        status = 200,
        description = "CSV has the trips alone",
        content((TripsAnswer = "application/json"), (String = "text/csv")),
    )),
)]
pub(super) async fn trips(
    reader: Reader,
    id: DeviceId,
    times: Params<RangeParams>,
    params: Params<ReportParams>,
) -> Reply {
    let subject = reader.services().fleet.subject(&id?, reader.groups())?;
    let times = times?;
    let range = reader.range(&times, Some(DEFAULT_RANGE))?;
    let format = params?.resolve()?;
    let topic = Topic::Trips(format);
    let served = reader
        .history(
            &Question {
                subject,
                topic,
                range,
                reader: reader.groups().clone(),
            },
            &times,
        )
        .await?;
    respond(&reader.outbox, &served, format.into())
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct FleetParams {
    /// json or csv; or for people, summed by vehicle and in the depot's units: xlsx or table.
    format: Option<String>,
    /// `day` gives `days` in place of `devices`: a row for each vehicle and day. Its CSV is for people.
    by: Option<String>,
    /// name, group, distance, driving, trips, engine, idle, gaps, carried or fixes; a leading `-` descends.
    sort: Option<String>,
}

impl FleetParams {
    fn order(&self) -> Result<Option<ReportOrder>, ApiError> {
        let Some(text) = &self.sort else {
            return Ok(None);
        };
        let descending = text.strip_prefix('-');
        Ok(Some(ReportOrder {
            column: choice("sort", descending.or(Some(text)), SortColumn::Name)?,
            is_descending: descending.is_some(),
        }))
    }
}

/// Each vehicle's distance over whole days in the depot's time zone; today by default.
#[utoipa::path(
    get,
    path = "/api/v1/reports/fleet",
    params(DaysParams, GroupParams, VehicleParams, FleetParams),
    responses((
        status = 200,
        description = "A row for each pair of tracker and vehicle",
        content((FleetReport = "application/json"), (String = "text/csv")),
    )),
)]
pub(super) async fn fleet_report(
    reader: Reader,
    days: Params<DaysParams>,
    group: Params<GroupParams>,
    vehicle: Params<VehicleParams>,
    params: Params<FleetParams>,
) -> Reply {
    let queries = reader.services().queries.clone();
    let mut request = reader.fleet_request(&*days?, &*group?, &*vehicle?).await?;
    let params = params?;
    request.order = params.order()?;
    let format = choice("format", params.format.as_deref(), BookFormat::Json)?;
    let format = match (
        choice("by", params.by.as_deref(), ReportBy::Vehicle)?,
        format,
    ) {
        (ReportBy::Vehicle, BookFormat::Json) => ReportFormat::Json,
        (ReportBy::Vehicle, BookFormat::Csv) => ReportFormat::Csv,
        (ReportBy::Vehicle, _) => {
            return reader
                .book(request, BookKind::ByVehicle, format.of_table())
                .await;
        }
        (ReportBy::Day, _) => {
            return reader
                .book(request, BookKind::ByDay, format.of_table())
                .await;
        }
    };
    let served = if reader.for_operator {
        let loaded =
            tokio::task::spawn_blocking(move || queries.load_report(&request, None)).await?;
        let answer = loaded.map_err(Failure::from)?.value;
        fresh(answer.encode_report(format, false))
    } else {
        queries.fleet_report(request, format).await?
    };
    respond(&reader.outbox, &served, format.into())
}

/// A text that changes whenever the history of a range may have; all time by default.
#[utoipa::path(
    get,
    path = "/api/v1/revision",
    params(RangeParams, VehicleParams),
    responses((status = 200, description = "Take it before the answer that it is for", body = Revision)),
)]
pub(super) async fn revision(
    reader: Reader,
    times: Params<RangeParams>,
    vehicle: Params<VehicleParams>,
) -> Result<Json<Revision>, ApiError> {
    let services = reader.services();
    let range = reader.range(&*times?, None)?;
    let Some(name) = vehicle?.name().map(str::to_owned) else {
        return Ok(Json(services.queries.fleet_revision(range)));
    };
    let subject = services.fleet.subject(&name, reader.groups())?;
    Ok(Json(
        services.queries.subject_revision(subject, range).await?,
    ))
}
