//! Setting and removing sensors.

use axum::Json;
use serde::Deserialize;
use utoipa::IntoParams;

use super::{Answer, JsonBody, Removal, RemovalParams, Versioned, check_is_new};
use crate::access::Principal;
use crate::fleet::{Sensor, SensorView};
use crate::ops::Services;
use crate::ops::sensors::{RemoveSensor, SetSensor};
use crate::web::access::DepotAdmin;
use crate::web::params::{Params, given};

fn current(services: &Services, name: &str, model: Option<&str>) -> Option<SensorView> {
    let catalogue = services.fleet.catalogue.current();
    catalogue
        .sensors
        .get(name, model)
        .map(|sensor| sensor.view())
}

fn save(services: &Services, user: &Principal, sensor: Sensor) -> Answer<Versioned<SensorView>> {
    Ok(Json(Versioned::new(
        services.perform_for(user, SetSensor(sensor))?,
    )))
}

/// Adds a sensor. For an admin of the whole depot.
#[utoipa::path(
    post,
    path = "/api/v1/sensors",
    security(("session" = [])),
    request_body = SensorView,
    responses((status = 200, description = "As it was saved", body = Versioned<SensorView>)),
)]
pub(super) async fn add_sensor(
    DepotAdmin(admin): DepotAdmin,
    JsonBody(view): JsonBody<SensorView>,
) -> Answer<Versioned<SensorView>> {
    let sensor = Sensor::from(view);
    admin
        .edit(|services, user| {
            let earlier = current(services, &sensor.name, sensor.model.as_deref());
            check_is_new(&sensor.name, earlier.is_some())?;
            save(services, user, sensor)
        })
        .await
}

/// Changes the sensor of that name and model. For an admin of the whole depot.
#[utoipa::path(
    put,
    path = "/api/v1/sensors",
    security(("session" = [])),
    request_body = Versioned<SensorView>,
    responses((status = 200, description = "As it was saved", body = Versioned<SensorView>)),
)]
pub(super) async fn change_sensor(
    DepotAdmin(admin): DepotAdmin,
    JsonBody(Versioned { item, version }): JsonBody<Versioned<SensorView>>,
) -> Answer<Versioned<SensorView>> {
    let sensor = Sensor::from(item);
    admin
        .edit(move |services, user| {
            version.check(current(services, &sensor.name, sensor.model.as_deref()).as_ref())?;
            save(services, user, sensor)
        })
        .await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct ModelParams {
    /// If it was set for one.
    model: Option<String>,
}

/// Removes a sensor. For an admin of the whole depot.
#[utoipa::path(
    delete,
    path = "/api/v1/sensors",
    security(("session" = [])),
    params(RemovalParams, ModelParams),
    responses((status = 200, description = "What depends on it", body = Removal)),
)]
pub(super) async fn remove_sensor(
    DepotAdmin(admin): DepotAdmin,
    params: Params<RemovalParams>,
    model: Params<ModelParams>,
) -> Answer<Removal> {
    let params = params?;
    let operation = RemoveSensor {
        name: params.name.clone(),
        model: given(&model?.model).map(str::to_owned),
    };
    admin
        .edit(move |services, user| {
            let sensor = current(services, &operation.name, operation.model.as_deref());
            params.remove(services, user, sensor, operation)
        })
        .await
}
