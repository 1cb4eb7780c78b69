//! Managing share links.

use std::time::Duration;

use axum::Json;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Answer, SmallJson};
use crate::access::ShareView;
use crate::ops::shares::{CreateShare, ListShares, NewShare, RevokeShare};
use crate::ops::{Operation, Reporter};
use crate::web::access::Dispatcher;
use crate::web::params::{IdParams, Params};

#[derive(Serialize, ToSchema)]
pub(super) struct Shares {
    shares: Vec<ShareView>,
}

/// The links that are still valid, without their secrets. For a dispatcher.
#[utoipa::path(
    get,
    path = "/api/v1/shares",
    security(("session" = [])),
    responses((status = 200, description = "The oldest first", body = Shares)),
)]
pub(super) async fn shares(Dispatcher(dispatcher): Dispatcher) -> Answer<Shares> {
    let operation = ListShares {
        reader: dispatcher.user.groups.clone(),
    };
    let shares = operation.run(dispatcher.context.services(), &mut Reporter::silent())?;
    Ok(Json(Shares { shares }))
}

#[derive(Deserialize, ToSchema)]
pub(super) struct ShareRequest {
    /// A vehicle's name, or a tracker's id or name.
    vehicle: String,
    /// Such as 4h, and at most 30d.
    #[serde(with = "humantime_serde")]
    #[schema(value_type = String)]
    expires_in: Duration,
}

/// Makes a link to one vehicle's live position. For a dispatcher.
#[utoipa::path(
    post,
    path = "/api/v1/shares",
    security(("session" = [])),
    request_body = ShareRequest,
    responses((status = 200, description = "With its secret, this once", body = NewShare)),
)]
pub(super) async fn create_share(
    Dispatcher(dispatcher): Dispatcher,
    SmallJson(request): SmallJson<ShareRequest>,
) -> Answer<NewShare> {
    // Otherwise the browser knows the address best.
    let public_url = dispatcher.context.node.config.app_url(None);
    dispatcher
        .edit(move |services, user| {
            let operation = CreateShare {
                vehicle: request.vehicle,
                lifetime: request.expires_in,
                created_by: user.name.clone().unwrap_or_default(),
                groups: user.groups.clone(),
                public_url,
            };
            Ok(Json(services.perform_for(user, operation)?))
        })
        .await
}

/// Revokes a link. For a dispatcher.
#[utoipa::path(
    delete,
    path = "/api/v1/shares",
    security(("session" = [])),
    params(IdParams),
    responses((status = 200, description = "The link", body = ShareView)),
)]
pub(super) async fn revoke_share(
    Dispatcher(dispatcher): Dispatcher,
    params: Params<IdParams>,
) -> Answer<ShareView> {
    let operation = RevokeShare { id: params?.0.id };
    dispatcher
        .run(|services, user| Ok(Json(services.perform_for(user, operation)?)))
        .await
}
