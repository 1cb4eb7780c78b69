//! What things are called: vehicles, sensors, drivers, zones, rules and places.

use std::collections::BTreeSet;

use axum::Json;
use axum::response::IntoResponse;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::access::{DepotReader, Reader};
use super::editing::Versioned;
use super::error::{ApiError, Reply};
use super::listing::json_list;
use super::params::{GroupParams, Params};
use super::schemas::{Drivers, Rules, Vehicles, Zones};
use crate::fix::Degrees;
use crate::fleet::SensorView;
use crate::ops::register::ListGroups;
use crate::ops::rules::RuleView;
use crate::ops::{Operation, Reporter};

/// The vehicles, with their assignments.
#[utoipa::path(
    get,
    path = "/api/v1/vehicles",
    responses((status = 200, description = "In order of name", body = Vehicles)),
)]
pub(super) async fn vehicles(reader: Reader) -> impl IntoResponse {
    let catalogue = reader.services().fleet.catalogue.current();
    let all: Vec<_> = catalogue.vehicles.iter().cloned().collect();
    let view = move |vehicle| {
        let fleet = &reader.services().fleet;
        fleet.vehicle_seen_by(&catalogue, &vehicle, reader.groups())
    };
    json_list(
        "vehicles",
        all.into_iter().filter_map(view).map(Versioned::new),
    )
}

/// The names of drivers' keys.
#[utoipa::path(
    get,
    path = "/api/v1/drivers",
    responses((status = 200, description = "Each key", body = Drivers)),
)]
pub(super) async fn drivers(DepotReader(reader): DepotReader) -> impl IntoResponse {
    let catalogue = reader.services().fleet.catalogue.current();
    let all: Vec<_> = catalogue.drivers.iter().cloned().collect();
    json_list(
        "drivers",
        all.into_iter().map(|driver| Versioned::new(driver.view())),
    )
}

/// The named areas.
#[utoipa::path(
    get,
    path = "/api/v1/zones",
    params(("group" = Option<String>, Query, description = "Only this group's zones")),
    responses((status = 200, description = "In order of name", body = Zones)),
)]
pub(super) async fn zones(reader: Reader, group: Params<GroupParams>) -> Reply {
    let group = group?.resolve();
    let catalogue = reader.services().fleet.catalogue.current();
    let all = catalogue.zones.iter();
    let visible = all.filter(|zone| reader.groups().include_or_share(zone.group.as_deref()));
    let wanted = visible.filter(|zone| group.is_none() || zone.group == group);
    let wanted: Vec<_> = wanted.cloned().collect();
    Ok(json_list(
        "zones",
        wanted.into_iter().map(|zone| Versioned::new(zone.view())),
    ))
}

/// What counts as an event, and which channels are told.
#[utoipa::path(
    get,
    path = "/api/v1/rules",
    responses((status = 200, description = "In order of name", body = Rules)),
)]
pub(super) async fn rules(reader: Reader) -> impl IntoResponse {
    let catalogue = reader.services().fleet.catalogue.current();
    let all: Vec<_> = catalogue
        .rules
        .iter()
        .filter(|rule| catalogue.shows_rule(rule, reader.groups()))
        .map(|rule| Versioned::new(RuleView::of(rule)))
        .collect();
    json_list("rules", all.into_iter())
}

#[derive(Serialize, ToSchema)]
pub(super) struct Sensors {
    /// Those that the depot has set.
    sensors: Vec<Versioned<SensorView>>,
    /// Those that need no setting up.
    standard: Vec<SensorView>,
}

/// How attributes are read as sensors.
#[utoipa::path(
    get,
    path = "/api/v1/sensors",
    responses((status = 200, description = "Each sensor", body = Sensors)),
)]
pub(super) async fn sensors(reader: Reader) -> Json<Sensors> {
    let all = &reader.services().fleet.catalogue.current().sensors;
    Json(Sensors {
        sensors: all
            .own()
            .map(|sensor| Versioned::new(sensor.view()))
            .collect(),
        standard: all.all_standard().map(|sensor| sensor.view()).collect(),
    })
}

#[derive(Serialize, ToSchema)]
pub(super) struct GroupNames {
    groups: BTreeSet<String>,
}

/// The reader's own groups, or else all that a device or a vehicle is in.
#[utoipa::path(
    get,
    path = "/api/v1/groups",
    responses((status = 200, description = "In order of name", body = GroupNames)),
)]
pub(super) async fn groups(reader: Reader) -> Result<Json<GroupNames>, ApiError> {
    let groups = match reader.groups().is_all() {
        true => ListGroups.run(reader.services(), &mut Reporter::silent())?,
        false => reader.groups().names().cloned().collect(),
    };
    Ok(Json(GroupNames { groups }))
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
pub(super) async fn place(reader: Reader, params: Params<PlaceParams>) -> Reply {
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
    let name = reader
        .services()
        .queries
        .place_name(lat, lon, reader.groups().clone())
        .await?;
    Ok(Json(Place { name }).into_response())
}
