//! Adding, approving, changing and removing trackers.

use axum::Json;
use serde::Deserialize;
use utoipa::ToSchema;

use super::{Answer, JsonBody, Removal, RemovalParams, Versioned, check_is_new};
use crate::access::Principal;
use crate::fix::Millis;
use crate::fleet::{DeviceView, Profile, ProfileChange};
use crate::ops::Services;
use crate::ops::register::{PutDevices, PutMode, RemoveDevice};
use crate::web::access::{Admin, DepotAdmin};
use crate::web::live::{look_up, versioned};
use crate::web::params::Params;

#[derive(Deserialize, ToSchema)]
pub(super) struct DeviceChange {
    /// Its id.
    device: String,
    #[serde(flatten)]
    profile: ProfileChange,
}

fn current(services: &Services, user: &Principal, id: &str) -> Option<Profile> {
    let catalogue = services.fleet.catalogue.current();
    let device = services.fleet.register.get(id)?;
    let is_visible = catalogue.shows_device(&device, Millis::now(), &user.groups);
    is_visible.then(|| device.profile.clone())
}

fn put(
    services: &Services,
    user: &Principal,
    change: DeviceChange,
    mode: PutMode,
) -> Answer<Versioned<DeviceView>> {
    let operation = PutDevices {
        devices: vec![(change.device.clone(), change.profile)],
        mode,
        dry_run: false,
    };
    services.perform_for(user, operation)?;
    let device = look_up(&services.fleet, &change.device, &user.groups)?;
    Ok(Json(versioned(&services.fleet, &device, &user.groups)))
}

/// Adds a tracker, or approves one that is held. For an admin of the whole depot.
#[utoipa::path(
    post,
    path = "/api/v1/devices",
    security(("session" = [])),
    request_body = DeviceChange,
    responses((status = 200, description = "As it was saved", body = Versioned<DeviceView>)),
)]
pub(super) async fn add_device(
    DepotAdmin(admin): DepotAdmin,
    JsonBody(change): JsonBody<DeviceChange>,
) -> Answer<Versioned<DeviceView>> {
    admin
        .edit(|services, user| {
            check_is_new(
                &change.device,
                services.fleet.register.is_approved(&change.device),
            )?;
            put(services, user, change, PutMode::Add)
        })
        .await
}

/// Changes a tracker. For an admin.
#[utoipa::path(
    put,
    path = "/api/v1/devices",
    security(("session" = [])),
    request_body = Versioned<DeviceChange>,
    responses((status = 200, description = "As it was saved", body = Versioned<DeviceView>)),
)]
pub(super) async fn change_device(
    Admin(admin): Admin,
    JsonBody(change): JsonBody<Versioned<DeviceChange>>,
) -> Answer<Versioned<DeviceView>> {
    admin
        .edit(move |services, user| {
            change
                .version
                .check(current(services, user, &change.item.device).as_ref())?;
            put(services, user, change.item, PutMode::Set)
        })
        .await
}

/// Takes a tracker out of the register. Its history stays. For an admin of the whole depot.
#[utoipa::path(
    delete,
    path = "/api/v1/devices",
    security(("session" = [])),
    params(RemovalParams),
    responses((status = 200, description = "What depends on it", body = Removal)),
)]
pub(super) async fn remove_device(
    DepotAdmin(admin): DepotAdmin,
    params: Params<RemovalParams>,
) -> Answer<Removal> {
    let params = params?;
    admin
        .edit(move |services, user| {
            let operation = RemoveDevice {
                device: params.name.clone(),
                dry_run: false,
            };
            params.remove(
                services,
                user,
                current(services, user, &params.name),
                operation,
            )
        })
        .await
}
