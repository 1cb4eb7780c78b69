//! The present: positions, the register and status. None of it passes through the store or the cache.

use std::convert::Infallible;
use std::ops::ControlFlow;
use std::sync::Arc;

use axum::body::Body;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use metrics_exporter_prometheus::PrometheusHandle;

use super::SharedContext;
use super::error::{ApiError, Reply};
use super::params::{Area, AreaParams, DeviceId, GroupParams, Params};
use super::schemas::{Devices, Position, Positions};
use crate::fix::{Fix, Millis};
use crate::fleet::{Device, DeviceView, Fleet, Moment, RegisterError, State};
use crate::format::json;
use crate::health::{History, Status};

const CHUNK_BYTES: usize = 32 << 10;

/// Writes nothing unless the device has a position, within any area given. Says whether it wrote.
fn write_marker(device: &Device, moment: &Moment, area: Option<Area>, out: &mut Vec<u8>) -> bool {
    device.presence(moment, |presence| {
        let is_in_area = |point| area.is_none_or(|area| area.contains(point));
        let Some(marker) = presence.marker.filter(|marker| is_in_area(&marker.point)) else {
            return false;
        };
        let name = device.profile.name.as_deref();
        write_position(
            &device.id,
            marker.fix(),
            presence.last_seen,
            presence.state,
            name,
            out,
        );
        true
    })
}

pub(super) fn write_position(
    device: &str,
    fix: Fix<'_>,
    last_seen: Option<Millis>,
    state: State,
    name: Option<&str>,
    out: &mut Vec<u8>,
) {
    out.push(b'{');
    json::write_fix_fields(device, fix, out);
    out.extend_from_slice(b",\"last_seen\":\"");
    last_seen.unwrap_or(fix.point.time).write(out);
    out.extend_from_slice(b"\",\"state\":");
    serde_json::to_writer(&mut *out, &state).expect("a Vec takes any write");
    if let Some(name) = name {
        out.extend_from_slice(b",\"name\":");
        json::write_string(name, out);
    }
    out.push(b'}');
}

/// `{"<name>": [...]}`, made a chunk at a time as the reader takes it, so that a large fleet costs
/// each reader little memory.
/// `write` says whether it has written the device.
fn listing(
    fleet: Arc<Fleet>,
    name: &'static str,
    write: impl Fn(&Device, &Moment, &mut Vec<u8>) -> bool + Send + 'static,
) -> Response {
    let mut last_listed: Option<Arc<str>> = None;
    let mut is_finished = false;
    let chunks = std::iter::from_fn(move || {
        if is_finished {
            return None;
        }
        let mut chunk = if last_listed.is_none() {
            format!("{{\"{name}\":[").into_bytes()
        } else {
            Vec::new()
        };
        let moment = fleet.moment();
        let mut item = Vec::new();
        is_finished = true;
        fleet.register.walk_after(last_listed.clone(), |device| {
            item.clear();
            if write(device, &moment, &mut item) {
                if last_listed.is_some() {
                    chunk.push(b',');
                }
                chunk.extend_from_slice(&item);
                last_listed = Some(device.id.clone());
            }
            is_finished = chunk.len() < CHUNK_BYTES;
            if is_finished {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        });
        if is_finished {
            chunk.extend_from_slice(b"]}");
        }
        Some(Ok::<_, Infallible>(chunk))
    });
    (
        [(header::CONTENT_TYPE, "application/json")],
        Body::from_stream(futures_util::stream::iter(chunks)),
    )
        .into_response()
}

/// Each device's newest valid fix.
#[utoipa::path(
    get,
    path = "/api/v1/positions",
    params(AreaParams, GroupParams),
    responses((status = 200, description = "In order of id", body = Positions)),
)]
pub(super) async fn positions(
    context: SharedContext,
    area: Params<AreaParams>,
    group: Params<GroupParams>,
) -> Reply {
    let area = area?.resolve()?;
    let group = group?.resolve();
    let write = move |device: &Device, moment: &Moment, out: &mut Vec<u8>| {
        let is_in_group = group.is_none() || device.profile.group == group;
        is_in_group && write_marker(device, moment, area, out)
    };
    Ok(listing(
        context.services().fleet.clone(),
        "positions",
        write,
    ))
}

/// The register, with each device's state.
#[utoipa::path(
    get,
    path = "/api/v1/devices",
    responses((status = 200, description = "In order of id", body = Devices)),
)]
pub(super) async fn devices(context: SharedContext) -> Response {
    listing(
        context.services().fleet.clone(),
        "devices",
        |device, moment, out| {
            serde_json::to_writer(out, &device.view(moment)).expect("a Vec takes any write");
            true
        },
    )
}

fn look_up(fleet: &Fleet, id_or_name: &str) -> Result<Arc<Device>, RegisterError> {
    let id = fleet.register.resolve(id_or_name)?;
    fleet
        .register
        .get(&id)
        .ok_or_else(|| RegisterError::Unknown(id.to_string()))
}

/// One device, by id or name.
#[utoipa::path(
    get,
    path = "/api/v1/devices/{id}",
    params(("id" = String, Path, description = "An id or a name")),
    responses((status = 200, description = "The device", body = DeviceView)),
)]
pub(super) async fn device(context: SharedContext, id: DeviceId) -> Reply {
    let fleet = &context.services().fleet;
    Ok(Json(look_up(fleet, &id?)?.view(&fleet.moment())).into_response())
}

/// One device's newest valid fix.
#[utoipa::path(
    get,
    path = "/api/v1/devices/{id}/position",
    params(("id" = String, Path, description = "An id or a name")),
    responses((status = 200, description = "Its position", body = Position)),
)]
pub(super) async fn position(context: SharedContext, id: DeviceId) -> Reply {
    let mut body = Vec::new();
    let fleet = &context.services().fleet;
    let device = look_up(fleet, &id?)?;
    if !write_marker(&device, &fleet.moment(), None, &mut body) {
        return Err(ApiError::not_found("the device has sent no valid fix"));
    }
    Ok(([(header::CONTENT_TYPE, "application/json")], body).into_response())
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
