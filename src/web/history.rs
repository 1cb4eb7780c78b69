//! Routes, trips and reports.

use std::sync::Arc;
use std::time::Duration;

use jiff::tz::TimeZone;
use serde::Deserialize;
use utoipa::IntoParams;

use super::answers::{fresh, respond};
use super::error::{ApiError, Reply};
use super::params::{DaysParams, DeviceId, GroupParams, Params, RangeParams, choice};
use super::schemas::Route;
use super::{SharedContext, WebContext};
use crate::cache::{Failure, Lookup, Served};
use crate::fix::TimeRange;
use crate::fleet::RegisterError;
use crate::format::{OutputFormat, ReportFormat};
use crate::query::{
    Answer, BULKY_BYTES, Content, Export, FleetReport, FleetRequest, Question, TripsAnswer,
};

const DEFAULT_RANGE: Duration = Duration::from_secs(24 * 3600);

impl WebContext {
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

    /// One that is not in the register may still have a history.
    pub(super) fn device_or_id(&self, id_or_name: &str) -> Result<Arc<str>, ApiError> {
        match self.services().fleet.register.resolve(id_or_name) {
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
        let queries = &self.services().queries;
        let served = if self.for_operator {
            let loaded = queries.clone().load(device.clone(), question, range);
            fresh(loaded.await?.value)
        } else {
            let from = params.from.as_deref();
            let to = params.to.as_deref();
            queries
                .device_answer(device.clone(), question, range, from, to)
                .await?
        };
        match served.value.content {
            Content::UnknownDevice => Err(RegisterError::Unknown(device.to_string()).into()),
            _ => Ok(served),
        }
    }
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
    let queries = context.services().queries.clone();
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
        let answer = loaded.map_err(Failure::from)?.value;
        fresh(answer.encode_report(format, false))
    } else {
        queries.fleet_report(request, format).await?
    };
    respond(&context.outbox, &served, format.into())
}
