//! The present: positions, the register and status. None of it passes through the store or the cache.

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Body;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use metrics_exporter_prometheus::PrometheusHandle;

use super::Shared;
use super::error::{ApiError, Reply};
use super::history::{DeviceId, Params};
use super::params::{AreaParams, GroupParams};
use super::schemas::{Devices, Position, Positions};
use crate::fix::{Attributes, Fix, Millis, Point};
use crate::fleet::{Device, DeviceView, Fleet, Moment, RegisterError, State};
use crate::format::json;
use crate::health::{History, Status};

const DEVICES_PER_CHUNK: usize = 128;

/// A copy of a marker, made under the fleet's lock and encoded outside it.
struct Marker {
    view: DeviceView,
    point: Point,
    attributes: Vec<u8>,
}

impl Marker {
    fn of(device: &Device, moment: &Moment) -> Option<Self> {
        device.position().map(|fix| Self {
            view: device.view(moment),
            point: fix.point,
            attributes: fix.attributes.0.to_vec(),
        })
    }

    fn write(&self, out: &mut Vec<u8>) {
        let fix = Fix { point: self.point, attributes: Attributes(&self.attributes) };
        write_position(
            &self.view.device,
            fix,
            self.view.last_seen,
            self.view.state,
            self.view.profile.name.as_deref(),
            out,
        );
    }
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
fn listing<T: 'static>(
    fleet: Arc<Fleet>,
    name: &'static str,
    pick: impl Fn(&Device, &Moment) -> Option<T> + Send + 'static,
    write: fn(&T, &mut Vec<u8>),
) -> Response {
    let (mut next, mut any) = (Some(None), false);
    let chunks = std::iter::from_fn(move || {
        let after: Option<Arc<str>> = next.take()?;
        let mut out = if after.is_none() { format!("{{\"{name}\":[").into_bytes() } else { Vec::new() };
        let (moment, mut picked) = (fleet.moment(), Vec::new());
        fleet.walk_after(after, |device| {
            picked.extend(pick(device, &moment));
            next = (picked.len() == DEVICES_PER_CHUNK).then(|| Some(device.id.clone()));
            next.is_none()
        });
        for item in &picked {
            if std::mem::replace(&mut any, true) {
                out.push(b',');
            }
            write(item, &mut out);
        }
        if next.is_none() {
            out.extend_from_slice(b"]}");
        }
        Some(Ok::<_, Infallible>(out))
    });
    ([(header::CONTENT_TYPE, "application/json")], Body::from_stream(futures_util::stream::iter(chunks)))
        .into_response()
}

/// Each device's newest valid fix.
#[utoipa::path(
    get,
    path = "/api/v1/positions",
    params(AreaParams, GroupParams),
    responses((status = 200, description = "In order of id", body = Positions)),
)]
pub(super) async fn positions(site: Shared, area: Params<AreaParams>, group: Params<GroupParams>) -> Reply {
    let area = area?.resolve()?;
    let group = group?.resolve();
    let pick = move |device: &Device, moment: &Moment| {
        let is_in_group = group.is_none() || device.profile().group == group;
        let is_in_area = device.position().is_some_and(|fix| area.is_none_or(|area| area.contains(&fix.point)));
        if is_in_group && is_in_area { Marker::of(device, moment) } else { None }
    };
    Ok(listing(site.node.services.fleet.clone(), "positions", pick, Marker::write))
}

/// The register, with each device's state.
#[utoipa::path(
    get,
    path = "/api/v1/devices",
    responses((status = 200, description = "In order of id", body = Devices)),
)]
pub(super) async fn devices(site: Shared) -> Response {
    let write = |view: &DeviceView, out: &mut Vec<u8>| serde_json::to_writer(out, view).expect("a Vec takes any write");
    listing(site.node.services.fleet.clone(), "devices", |device, moment| Some(device.view(moment)), write)
}

fn look_up<T>(fleet: &Fleet, id_or_name: &str, read: impl FnOnce(&Device, &Moment) -> T) -> Result<T, ApiError> {
    let (id, moment) = (fleet.resolve(id_or_name)?, fleet.moment());
    Ok(fleet.with(&id, |device| read(device, &moment)).ok_or_else(|| RegisterError::Unknown(id.to_string()))?)
}

/// One device, by id or name.
#[utoipa::path(
    get,
    path = "/api/v1/devices/{id}",
    params(("id" = String, Path, description = "An id or a name")),
    responses((status = 200, description = "The device", body = DeviceView)),
)]
pub(super) async fn device(site: Shared, id: DeviceId) -> Reply {
    Ok(Json(look_up(&site.node.services.fleet, &id?, Device::view)?).into_response())
}

/// One device's newest valid fix.
#[utoipa::path(
    get,
    path = "/api/v1/devices/{id}/position",
    params(("id" = String, Path, description = "An id or a name")),
    responses((status = 200, description = "Its position", body = Position)),
)]
pub(super) async fn position(site: Shared, id: DeviceId) -> Reply {
    let mut body = Vec::new();
    look_up(&site.node.services.fleet, &id?, Marker::of)?
        .ok_or_else(|| ApiError::not_found("the device has sent no valid fix"))?
        .write(&mut body);
    Ok(([(header::CONTENT_TYPE, "application/json")], body).into_response())
}

/// The lanes, the store, the cache and the alarms.
#[utoipa::path(
    get,
    path = "/api/v1/status",
    responses((status = 200, description = "The status", body = Status)),
)]
pub(super) async fn status(site: Shared) -> Json<Status> {
    Json(site.node.status())
}

/// The lanes over the last hour.
#[utoipa::path(
    get,
    path = "/api/v1/status/history",
    responses((status = 200, description = "A sample every 5 s", body = History)),
)]
pub(super) async fn status_history(site: Shared) -> Json<History> {
    Json(site.node.history())
}

/// Metrics for Prometheus.
#[utoipa::path(
    get,
    path = "/metrics",
    responses((status = 200, description = "Text format 0.0.4", body = String)),
)]
pub(super) async fn metrics(site: Shared, Extension(recorder): Extension<PrometheusHandle>) -> Response {
    site.node.export_metrics();
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], recorder.render()).into_response()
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
pub(super) async fn healthz(site: Shared) -> Result<&'static str, ApiError> {
    let stuck = || {
        ApiError::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "stuck",
            "the database takes no writes, or a commit or the live writer is stuck",
        )
    };
    site.node.is_making_progress().then_some("ok\n").ok_or_else(stuck)
}
