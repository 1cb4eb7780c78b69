//! All that a share link shows.

use axum::Json;
use serde::Serialize;
use utoipa::ToSchema;

use super::access::ShareHolder;
use crate::fix::{Millis, Point};
use crate::format::Units;

#[derive(Serialize, ToSchema)]
pub(super) struct SharedVehicle {
    name: Option<String>,
    expires: Millis,
    now: Millis,
    units: Units,
    position: Option<SharedPosition>,
}

#[derive(Serialize, ToSchema)]
struct SharedPosition {
    time: Millis,
    lat: f64,
    lon: f64,
    heading: Option<f64>,
    speed_kmh: Option<f64>,
}

impl From<Point> for SharedPosition {
    fn from(point: Point) -> Self {
        Self {
            time: point.time,
            lat: point.lat.get(),
            lon: point.lon.get(),
            heading: point.heading.get(),
            speed_kmh: point.speed_kmh.get(),
        }
    }
}

/// The vehicle of the share link whose secret is the token.
#[utoipa::path(
    get,
    path = "/api/v1/shared",
    security(("token" = [])),
    responses((status = 200, description = "Where it is now", body = SharedVehicle)),
)]
pub(super) async fn shared(ShareHolder { context, share }: ShareHolder) -> Json<SharedVehicle> {
    let fleet = &context.services().fleet;
    Json(SharedVehicle {
        name: share.public_name(fleet),
        expires: share.expires,
        now: Millis::now(),
        units: context.node.config.units,
        position: share.position(fleet).map(SharedPosition::from),
    })
}
