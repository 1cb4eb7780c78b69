//! The present: the register and status. None of it passes through the store or the cache.

use std::sync::Arc;

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use metrics_exporter_prometheus::PrometheusHandle;
use serde::Deserialize;
use utoipa::IntoParams;

use super::SharedContext;
use super::error::{ApiError, Reply};
use super::listing::device_list;
use super::params::{DeviceId, Params, choice, given};
use super::schemas::Devices;
use crate::fleet::{Device, DeviceView, Fleet, RegisterError, State};
use crate::health::{History, Status};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct DeviceParams {
    /// Only those in this state
    state: Option<String>,
    /// Only those that have not been heard from for this long, such as 2d, or ever
    silent_for: Option<String>,
}

/// The register, with each device's state.
#[utoipa::path(
    get,
    path = "/api/v1/devices",
    params(DeviceParams),
    responses((status = 200, description = "In order of id", body = Devices)),
)]
pub(super) async fn devices(context: SharedContext, params: Params<DeviceParams>) -> Reply {
    let params = params?;
    let state = given(&params.state).map(|state| choice("state", Some(state), State::Held));
    let state = state.transpose()?;
    let silence = given(&params.silent_for).map(|text| {
        let problem = format!("{text:?} is not a length of time, such as 2d");
        humantime::parse_duration(text).map_err(|_| ApiError::bad_parameter("silent_for", problem))
    });
    let silence = silence.transpose()?;
    let fleet = context.services().fleet.clone();
    let catalogue = fleet.catalogue.current();
    Ok(device_list(fleet, "devices", move |device, moment, out| {
        let view = device.view(moment, &catalogue.vehicles);
        let heard_ago = view.last_seen.map(|seen| moment.now().since(seen));
        let is_wanted = state.is_none_or(|state| state == view.state)
            && silence
                .zip(heard_ago)
                .is_none_or(|(least, ago)| ago >= least);
        if is_wanted {
            serde_json::to_writer(out, &view).expect("a Vec takes any write");
        }
        is_wanted
    }))
}

pub(super) fn look_up(fleet: &Fleet, id_or_name: &str) -> Result<Arc<Device>, RegisterError> {
    let id = fleet.tracker(id_or_name)?;
    fleet
        .register
        .get(&id)
        .ok_or_else(|| RegisterError::Unknown(id.to_string()))
}

/// One device, by id or name.
#[utoipa::path(
    get,
    path = "/api/v1/devices/{id}",
    params(("id" = String, Path, description = "A device's id or name, or a vehicle's name")),
    responses((status = 200, description = "The device", body = DeviceView)),
)]
pub(super) async fn device(context: SharedContext, id: DeviceId) -> Reply {
    let fleet = &context.services().fleet;
    let vehicles = &fleet.catalogue.current().vehicles;
    Ok(Json(look_up(fleet, &id?)?.view(&fleet.moment(), vehicles)).into_response())
}

/// The lanes, the store, the cache and the alarms.
#[utoipa::path(
    get,
    path = "/api/v1/status",
    responses((status = 200, description = "The status", body = Status)),
)]
pub(super) async fn status(context: SharedContext) -> Json<Status> {
    Json(context.node.status())
}

/// The lanes over the last hour.
#[utoipa::path(
    get,
    path = "/api/v1/status/history",
    responses((status = 200, description = "A sample every 5 s", body = History)),
)]
pub(super) async fn status_history(context: SharedContext) -> Json<History> {
    Json(context.node.history())
}

/// Metrics for Prometheus.
#[utoipa::path(
    get,
    path = "/metrics",
    responses((status = 200, description = "Text format 0.0.4", body = String)),
)]
pub(super) async fn metrics(
    context: SharedContext,
    Extension(recorder): Extension<PrometheusHandle>,
) -> Response {
    context.node.export_metrics();
    (
        [(header::CONTENT_TYPE, "text/plain; version=0.0.4")],
        recorder.render(),
    )
        .into_response()
}

/// 200 unless the server is stuck. Needs no token.
#[utoipa::path(
    get,
    path = "/healthz",
    security(()),
    responses(
        (status = 200, description = "It is working", body = String),
        (status = 503, description = "It is stuck", body = ApiError),
    ),
)]
pub(super) async fn healthz(context: SharedContext) -> Result<&'static str, ApiError> {
    let stuck = || {
        ApiError::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "stuck",
            "the database takes no writes, or a commit or the live writer is stuck",
        )
    };
    context
        .node
        .is_making_progress()
        .then_some("ok\n")
        .ok_or_else(stuck)
}
