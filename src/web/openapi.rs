//! The OpenAPI document, generated from the handlers and their types.

use axum::Json;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::{OpenApi, ToSchema};

use super::{fixes, history, live, map, stream};
pub(super) use shapes::{Devices, Fix, Position, Positions, Route};

/// The answers that are written straight to bytes, and so have no type of their own.
#[expect(dead_code, reason = "only their schemas are used")]
mod shapes {
    use super::ToSchema;
    use crate::fix::Millis;
    use crate::fleet::{DeviceView, State};

    #[derive(ToSchema)]
    pub(crate) struct Fix {
        device: String,
        time: Millis,
        lat: f64,
        lon: f64,
        speed_kmh: Option<f64>,
        heading: Option<f64>,
        altitude_m: Option<f64>,
        satellites: Option<u8>,
        valid: Option<bool>,
        #[schema(value_type = Option<Object>)]
        attributes: Option<()>,
    }

    #[derive(serde::Serialize, ToSchema)]
    pub(crate) struct Position {
        #[serde(flatten)]
        #[schema(value_type = Fix)]
        fix: (),
        last_seen: Millis,
        state: State,
        name: Option<String>,
    }

    #[derive(ToSchema)]
    pub(crate) struct Positions {
        positions: Vec<Position>,
    }

    #[derive(ToSchema)]
    pub(crate) struct Devices {
        devices: Vec<DeviceView>,
    }

    #[derive(ToSchema)]
    pub(crate) struct Route {
        device: String,
        fixes: Vec<Fix>,
        complete: bool,
    }
}

#[derive(OpenApi)]
#[openapi(
    info(title = "Trackyard"),
    security((), ("token" = [])),
    paths(
        fixes::post, live::positions, stream::subscribe, live::devices, live::device, live::position,
        history::route, history::trips, history::fleet_report, history::dead_letter_summary, map::describe,
        map::tile, live::status, live::status_history, live::metrics, live::healthz, document,
    )
)]
struct Api;

/// This document.
#[utoipa::path(get, path = "/api/v1/openapi.json", responses((status = 200, description = "OpenAPI")))]
pub(super) async fn document() -> Json<utoipa::openapi::OpenApi> {
    let mut document = Api::openapi();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", bearer);
    Json(document)
}
