//! Visits and events.

use std::time::Duration;

use axum::Json;
use axum::response::IntoResponse;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::access::Reader;
use super::error::{ApiError, Reply};
use super::params::{BookFormat, Params, RangeParams, choice, count_up_to, given};
use super::schemas::{Events, Visits};
use crate::query::{
    EventRow, EventSearch, Found, MOST_ROWS, MayGoOn, Queries, Row, Scope, VisitSearch,
};
use crate::report::events::EventKind;
use crate::shape::{Outline, Shape};
use crate::store;

const USUAL_PERIOD: Duration = Duration::from_secs(24 * 3600);
const USUAL_RADIUS_M: f64 = 100.0;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct ScopeParams {
    /// Only this group's vehicles and devices.
    group: Option<String>,
    /// Only this device, by its id or name, or this vehicle.
    #[serde(alias = "vehicle")]
    device: Option<String>,
    /// json; or for people, in local time: csv, xlsx or table.
    format: Option<String>,
}

#[derive(Deserialize, IntoParams, clap::Args)]
#[into_params(parameter_in = Query)]
pub(crate) struct AreaParams {
    /// The zone that was visited
    #[arg(long, required_unless_present = "near", conflicts_with_all = ["near", "radius"])]
    pub zone: Option<String>,
    /// Or else any place
    #[arg(long, value_name = "LAT,LON", allow_hyphen_values = true)]
    pub near: Option<String>,
    /// How near to it, in metres [default: 100]
    #[arg(long, value_name = "METRES")]
    #[param(value_type = Option<f64>)]
    pub radius: Option<String>,
}

impl AreaParams {
    fn circle(&self, centre: &str) -> Result<Shape, ApiError> {
        let centre = centre
            .parse()
            .map_err(|problem| ApiError::bad_parameter("near", problem))?;
        let radius_m = given(&self.radius).map_or(Ok(USUAL_RADIUS_M), str::parse);
        let radius_m = radius_m
            .map_err(|_| ApiError::bad_parameter("radius", "it is not a number of metres"))?;
        let circle = Outline::Circle { centre, radius_m };
        circle
            .check()
            .map_err(|problem| ApiError::bad_parameter("radius", problem))
    }
}

#[derive(Deserialize, IntoParams, clap::Args)]
#[into_params(parameter_in = Query)]
pub(crate) struct EventParams {
    /// Only these kinds, with commas between: sos, power_cut, crash, towed, alarm, zone_entered, zone_left, speeding, idling, sensor, out_of_hours, silent
    #[arg(long)]
    pub kind: Option<String>,
    /// Only this rule's
    #[arg(long)]
    pub rule: Option<String>,
    /// Only this zone's
    #[arg(long)]
    pub zone: Option<String>,
    /// Only the latest so many
    #[arg(long)]
    #[param(value_type = Option<u32>)]
    pub limit: Option<String>,
}

impl Reader {
    async fn scope(&self, times: &RangeParams, params: &ScopeParams) -> Result<Scope, ApiError> {
        let subject = match given(&params.device) {
            Some(name) => Some(self.known_subject(name).await?),
            None => None,
        };
        Ok(Scope {
            range: self.range(times, Some(USUAL_PERIOD))?,
            reader: self.groups().clone(),
            group: given(&params.group).map(str::to_owned),
            subject,
        })
    }

    async fn list<R: Row>(
        &self,
        params: &ScopeParams,
        find: impl FnOnce(&Queries, MayGoOn<'_>) -> store::Result<Found<R>> + Send + 'static,
    ) -> Reply {
        let format = choice("format", params.format.as_deref(), BookFormat::Json)?.of_table();
        self.slow_answer(format, move |queries, may_go_on, sink| {
            let found = find(queries, may_go_on)?;
            sink.complete = found.complete;
            found.write(format, queries.settings.style(), sink)?;
            Ok(found.complete)
        })
        .await
    }
}

/// The visits to a zone or a place that overlap a period; the last 24 hours by default.
#[utoipa::path(
    get,
    path = "/api/v1/visits",
    params(AreaParams, RangeParams, ScopeParams),
    responses((
        status = 200,
        description = "In order of entry",
        content((Visits = "application/json"), (String = "text/csv")),
    )),
)]
pub(super) async fn visits(
    reader: Reader,
    area: Params<AreaParams>,
    times: Params<RangeParams>,
    params: Params<ScopeParams>,
) -> Reply {
    let area = area?;
    let params = params?;
    let shape = match (given(&area.zone), given(&area.near)) {
        (Some(name), None) => {
            let catalogue = reader.services().fleet.catalogue.current();
            catalogue
                .named_zone(name, reader.groups())
                .map_err(ApiError::not_found)?
                .shape
                .clone()
        }
        (None, Some(centre)) => area.circle(centre)?,
        _ => return Err(ApiError::bad_parameter("zone", "give either it or `near`")),
    };
    let search = VisitSearch {
        scope: reader.scope(&*times?, &params).await?,
        zone: given(&area.zone).map(str::to_owned),
        shape,
    };
    reader
        .list(&params, move |queries, may_go_on| {
            queries.find_visits(&search, may_go_on)
        })
        .await
}

/// The events that began in a period, by today's rules; the last 24 hours by default.
#[utoipa::path(
    get,
    path = "/api/v1/events",
    params(EventParams, RangeParams, ScopeParams),
    responses((
        status = 200,
        description = "In order of time",
        content((Events = "application/json"), (String = "text/csv")),
    )),
)]
pub(super) async fn events(
    reader: Reader,
    filter: Params<EventParams>,
    times: Params<RangeParams>,
    params: Params<ScopeParams>,
) -> Reply {
    let filter = filter?;
    let params = params?;
    let catalogue = reader.services().fleet.catalogue.current();
    let zone = given(&filter.zone).map(|name| catalogue.named_zone(name, reader.groups()));
    let rule = given(&filter.rule).map(|name| catalogue.named_rule(name, reader.groups()));
    let kinds = given(&filter.kind)
        .into_iter()
        .flat_map(|kinds| kinds.split(','));
    let kinds = kinds.map(|kind| choice("kind", Some(kind.trim()), EventKind::Alarm));
    let search = EventSearch {
        kinds: kinds.collect::<Result<_, _>>()?,
        rule: rule
            .transpose()
            .map_err(ApiError::not_found)?
            .map(|rule| rule.name.clone()),
        zone: zone
            .transpose()
            .map_err(ApiError::not_found)?
            .map(|zone| zone.name.clone()),
        limit: count_up_to("limit", &filter.limit, MOST_ROWS)?,
        scope: reader.scope(&*times?, &params).await?,
    };
    reader
        .list(&params, move |queries, may_go_on| {
            queries.find_events(&search, may_go_on)
        })
        .await
}

#[derive(Serialize, ToSchema)]
struct Unacknowledged {
    /// The latest 20, newest first.
    events: Vec<EventRow>,
    count: usize,
}

/// Each SOS, crash and power cut that has come over the network, until it is acknowledged.
#[utoipa::path(
    get,
    path = "/api/v1/events/unacknowledged",
    responses((status = 200, description = "However old they are", body = Unacknowledged)),
)]
pub(super) async fn unacknowledged_events(reader: Reader) -> Reply {
    let (rows, count) = reader
        .services()
        .queries
        .unacknowledged_events(reader.groups().clone())
        .await?;
    Ok(Json(Unacknowledged {
        events: rows,
        count,
    })
    .into_response())
}
