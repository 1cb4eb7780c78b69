//! What things are called: vehicles, sensors, drivers, zones, rules and places.

use axum::Json;
use axum::response::IntoResponse;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::SharedContext;
use super::error::{ApiError, Reply};
use super::listing::json_list;
use super::params::{GroupParams, Params};
use super::schemas::{Drivers, Rules, Vehicles, Zones};
use crate::fix::{Degrees, Millis};
use crate::fleet::SensorView;
use crate::ops::rules::RuleView;

/// The vehicles, with their assignments.
#[utoipa::path(
    get,
    path = "/api/v1/vehicles",
    responses((status = 200, description = "In order of name", body = Vehicles)),
)]
pub(super) async fn vehicles(context: SharedContext) -> impl IntoResponse {
    let catalogue = context.services().fleet.catalogue.current();
    let all: Vec<_> = catalogue.vehicles.iter().cloned().collect();
    let now = Millis::now();
    json_list(
        "vehicles",
        all.into_iter().map(move |vehicle| vehicle.view(now)),
    )
}

/// The names of drivers' keys.
#[utoipa::path(
    get,
    path = "/api/v1/drivers",
    responses((status = 200, description = "Each key", body = Drivers)),
)]
pub(super) async fn drivers(context: SharedContext) -> impl IntoResponse {
    let catalogue = context.services().fleet.catalogue.current();
    let all: Vec<_> = catalogue.drivers.iter().cloned().collect();
    json_list("drivers", all.into_iter().map(|driver| driver.view()))
}

/// The named areas.
#[utoipa::path(
    get,
    path = "/api/v1/zones",
    params(("group" = Option<String>, Query, description = "Only this group's zones")),
    responses((status = 200, description = "In order of name", body = Zones)),
)]
pub(super) async fn zones(context: SharedContext, group: Params<GroupParams>) -> Reply {
    let group = group?.resolve();
    let catalogue = context.services().fleet.catalogue.current();
    let all = catalogue.zones.iter();
    let wanted = all.filter(|zone| group.is_none() || zone.group == group);
    let wanted: Vec<_> = wanted.cloned().collect();
    Ok(json_list(
        "zones",
        wanted.into_iter().map(|zone| zone.view()),
    ))
}

/// What counts as an event, and which channels are told.
#[utoipa::path(
    get,
    path = "/api/v1/rules",
    responses((status = 200, description = "In order of name", body = Rules)),
)]
pub(super) async fn rules(context: SharedContext) -> impl IntoResponse {
    let catalogue = context.services().fleet.catalogue.current();
    let all: Vec<_> = catalogue
        .rules
        .iter()
        .map(|rule| RuleView::of(rule))
        .collect();
    json_list("rules", all.into_iter())
}

#[derive(Serialize, ToSchema)]
pub(super) struct Sensors {
    /// Those that the depot has set.
    sensors: Vec<SensorView>,
    /// Those that need no setting up.
    standard: Vec<SensorView>,
}

/// How attributes are read as sensors.
#[utoipa::path(
    get,
    path = "/api/v1/sensors",
    responses((status = 200, description = "Each sensor", body = Sensors)),
)]
pub(super) async fn sensors(context: SharedContext) -> Json<Sensors> {
    let all = &context.services().fleet.catalogue.current().sensors;
    Json(Sensors {
        sensors: all.own().map(|sensor| sensor.view()).collect(),
        standard: all.all_standard().map(|sensor| sensor.view()).collect(),
    })
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct PlaceParams {
    /// In degrees.
    #[param(required = true, value_type = f64)]
    lat: Option<String>,
    #[param(required = true, value_type = f64)]
    lon: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Place {
    name: String,
}

/// A place's zone, or else its road and town from the street map, or else its coordinates.
#[utoipa::path(
    get,
    path = "/api/v1/place",
    params(PlaceParams),
    responses((status = 200, description = "Its name", body = Place)),
)]
pub(super) async fn place(context: SharedContext, params: Params<PlaceParams>) -> Reply {
    let params = params?;
    let degrees = |name: &str, text: &Option<String>, most: f64| {
        let number = text
            .as_deref()
            .and_then(|text| text.trim().parse::<f64>().ok());
        let valid = number
            .filter(|number| number.abs() <= most)
            .map(Degrees::new);
        valid.ok_or_else(|| {
            ApiError::bad_parameter(name, format!("it is not a number from -{most} to {most}"))
        })
    };
    let lat = degrees("lat", &params.lat, 90.0)?;
    let lon = degrees("lon", &params.lon, 180.0)?;
    let name = context.services().queries.place_name(lat, lon).await?;
    Ok(Json(Place { name }).into_response())
}
