//! Naming drivers' keys.

use axum::Json;

use super::{Answer, JsonBody, Removal, RemovalParams, Versioned, check_is_new};
use crate::access::Principal;
use crate::fleet::{Driver, DriverView};
use crate::ops::Services;
use crate::ops::drivers::{RemoveDriver, SetDrivers};
use crate::web::access::DepotAdmin;
use crate::web::params::Params;

fn current(services: &Services, key: &str) -> Option<DriverView> {
    let catalogue = services.fleet.catalogue.current();
    catalogue.drivers.get(key).map(|driver| driver.view())
}

fn save(services: &Services, user: &Principal, view: DriverView) -> Answer<Versioned<DriverView>> {
    let driver = Driver {
        key: view.key.clone(),
        name: view.name.clone(),
    };
    services.perform_for(user, SetDrivers(vec![driver]))?;
    Ok(Json(Versioned::new(view)))
}

/// Names a driver's key. For an admin of the whole depot.
#[utoipa::path(
    post,
    path = "/api/v1/drivers",
    security(("session" = [])),
    request_body = DriverView,
    responses((status = 200, description = "As it was saved", body = Versioned<DriverView>)),
)]
pub(super) async fn add_driver(
    DepotAdmin(admin): DepotAdmin,
    JsonBody(driver): JsonBody<DriverView>,
) -> Answer<Versioned<DriverView>> {
    admin
        .edit(|services, user| {
            check_is_new(&driver.key, current(services, &driver.key).is_some())?;
            save(services, user, driver)
        })
        .await
}

/// Changes a key's name. For an admin of the whole depot.
#[utoipa::path(
    put,
    path = "/api/v1/drivers",
    security(("session" = [])),
    request_body = Versioned<DriverView>,
    responses((status = 200, description = "As it was saved", body = Versioned<DriverView>)),
)]
pub(super) async fn change_driver(
    DepotAdmin(admin): DepotAdmin,
    JsonBody(driver): JsonBody<Versioned<DriverView>>,
) -> Answer<Versioned<DriverView>> {
    admin
        .edit(move |services, user| {
            driver
                .version
                .check(current(services, &driver.item.key).as_ref())?;
            save(services, user, driver.item)
        })
        .await
}

/// Takes a key's name away. For an admin of the whole depot.
#[utoipa::path(
    delete,
    path = "/api/v1/drivers",
    security(("session" = [])),
    params(RemovalParams),
    responses((status = 200, description = "What depends on it", body = Removal)),
)]
pub(super) async fn remove_driver(
    DepotAdmin(admin): DepotAdmin,
    params: Params<RemovalParams>,
) -> Answer<Removal> {
    let params = params?;
    admin
        .edit(move |services, user| {
            let key = params.name.clone();
            params.remove(
                services,
                user,
                current(services, &key),
                RemoveDriver { key },
            )
        })
        .await
}
