//! Drawing and removing zones.

use axum::Json;

use super::{Answer, JsonBody, Removal, RemovalParams, Versioned, check_is_new, gone};
use crate::access::Principal;
use crate::format::zones::ZoneView;
use crate::ops::Services;
use crate::ops::zones::{PutZones, RemoveZone, Replacing};
use crate::web::access::Dispatcher;
use crate::web::error::ApiError;
use crate::web::params::Params;

fn current(services: &Services, user: &Principal, name: &str) -> Option<ZoneView> {
    let catalogue = services.fleet.catalogue.current();
    Some(catalogue.named_zone(name, &user.groups).ok()?.view())
}

fn save(services: &Services, user: &Principal, zone: ZoneView) -> Answer<Versioned<ZoneView>> {
    let name = zone.name.clone();
    let operation = PutZones {
        zones: vec![zone.into_drawn().map_err(ApiError::invalid)?],
        replacing: Replacing::ShapeAndGroup,
        dry_run: false,
    };
    services.perform_for(user, operation)?;
    let saved = current(services, user, &name).ok_or_else(gone)?;
    Ok(Json(Versioned::new(saved)))
}

/// Adds a zone. For a dispatcher.
#[utoipa::path(
    post,
    path = "/api/v1/zones",
    security(("session" = [])),
    request_body = ZoneView,
    responses((status = 200, description = "As it was saved", body = Versioned<ZoneView>)),
)]
pub(super) async fn add_zone(
    Dispatcher(dispatcher): Dispatcher,
    JsonBody(zone): JsonBody<ZoneView>,
) -> Answer<Versioned<ZoneView>> {
    dispatcher
        .edit(|services, user| {
            let catalogue = services.fleet.catalogue.current();
            check_is_new(&zone.name, catalogue.zones.get(&zone.name).is_some())?;
            save(services, user, zone)
        })
        .await
}

/// Gives a zone another shape or group. For a dispatcher.
#[utoipa::path(
    put,
    path = "/api/v1/zones",
    security(("session" = [])),
    request_body = Versioned<ZoneView>,
    responses((status = 200, description = "As it was saved", body = Versioned<ZoneView>)),
)]
pub(super) async fn change_zone(
    Dispatcher(dispatcher): Dispatcher,
    JsonBody(zone): JsonBody<Versioned<ZoneView>>,
) -> Answer<Versioned<ZoneView>> {
    dispatcher
        .edit(move |services, user| {
            zone.version
                .check(current(services, user, &zone.item.name).as_ref())?;
            save(services, user, zone.item)
        })
        .await
}

/// Removes a zone that no rule watches. For a dispatcher.
#[utoipa::path(
    delete,
    path = "/api/v1/zones",
    security(("session" = [])),
    params(RemovalParams),
    responses((status = 200, description = "What depends on it", body = Removal)),
)]
pub(super) async fn remove_zone(
    Dispatcher(dispatcher): Dispatcher,
    params: Params<RemovalParams>,
) -> Answer<Removal> {
    let params = params?;
    dispatcher
        .edit(move |services, user| {
            let name = params.name.clone();
            params.remove(
                services,
                user,
                current(services, user, &name),
                RemoveZone { name },
            )
        })
        .await
}
