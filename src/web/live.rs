//! The present: positions, the register and status. None of it passes through the store or the cache.

use std::collections::HashMap;
use std::sync::Arc;

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use metrics_exporter_prometheus::PrometheusHandle;

use super::SharedContext;
use super::error::{ApiError, Reply};
use super::listing::device_list;
use super::params::{Area, AreaParams, DeviceId, GroupParams, Params};
use super::schemas::{Devices, Position, Positions};
use crate::fix::{Fix, Millis};
use crate::fleet::{
    Catalogue, Device, DeviceView, Fleet, Moment, RegisterError, SensorReader, State,
};
use crate::format::json;
use crate::health::{History, Status};

/// A register may name as many models as it has devices.
const MAX_SENSOR_READERS: usize = 32;

struct MarkerWriter {
    catalogue: Arc<Catalogue>,
    area: Option<Area>,
    sensors_by_model: HashMap<Option<String>, SensorReader>,
}

impl MarkerWriter {
    fn new(fleet: &Fleet, area: Option<Area>) -> Self {
        Self {
            catalogue: fleet.catalogue.current(),
            area,
            sensors_by_model: HashMap::new(),
        }
    }

    fn is_on_the_map(&self, device: &Device, moment: &Moment, group: Option<&str>) -> bool {
        let vehicles = &self.catalogue.vehicles;
        let vehicle = vehicles.carrying(&device.id, moment.now());
        let vehicles_group = vehicle.and_then(|vehicle| vehicle.group.as_deref());
        let is_in_group =
            group.is_none() || vehicles_group.or(device.profile.group.as_deref()) == group;
        is_in_group && !vehicles.has_retired(&device.id, moment.now())
    }

    /// Writes nothing unless the device has a position, within any area given. Says whether it wrote.
    fn write(&mut self, device: &Device, moment: &Moment, out: &mut Vec<u8>) -> bool {
        if self.sensors_by_model.len() > MAX_SENSOR_READERS {
            self.sensors_by_model.clear();
        }
        let model = &device.profile.model;
        let new_reader = || SensorReader::new(self.catalogue.clone(), model.as_deref());
        let sensors = self
            .sensors_by_model
            .entry(model.clone())
            .or_insert_with(new_reader);
        let vehicle = self.catalogue.vehicles.carrying(&device.id, moment.now());
        let names = [
            (",\"name\":", device.profile.name.as_ref()),
            (",\"vehicle\":", vehicle.map(|vehicle| &vehicle.name)),
        ];
        device.presence(moment, |presence| {
            let is_in_area = |point| self.area.is_none_or(|area| area.contains(point));
            let Some(marker) = presence.marker.filter(|marker| is_in_area(&marker.point)) else {
                return false;
            };
            out.push(b'{');
            write_position_fields(
                &device.id,
                marker.fix(),
                presence.last_seen,
                presence.state,
                out,
            );
            sensors.write(marker.fix(), out);
            for (member, name) in names {
                if let Some(name) = name {
                    out.extend_from_slice(member.as_bytes());
                    json::write_string(name, out);
                }
            }
            out.push(b'}');
            true
        })
    }
}

/// Without the braces.
pub(super) fn write_position_fields(
    device: &str,
    fix: Fix<'_>,
    last_seen: Option<Millis>,
    state: State,
    out: &mut Vec<u8>,
) {
    json::write_fix_fields(device, fix, out);
    out.extend_from_slice(b",\"last_seen\":\"");
    last_seen.unwrap_or(fix.point.time).write(out);
    out.extend_from_slice(b"\",\"state\":");
    serde_json::to_writer(&mut *out, &state).expect("a Vec takes any write");
}

/// Each device's newest valid fix, unless its vehicle is retired.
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
    let fleet = context.services().fleet.clone();
    let mut markers = MarkerWriter::new(&fleet, area);
    Ok(device_list(
        fleet,
        "positions",
        move |device, moment, out| {
            markers.is_on_the_map(device, moment, group.as_deref())
                && markers.write(device, moment, out)
        },
    ))
}

/// The register, with each device's state.
#[utoipa::path(
    get,
    path = "/api/v1/devices",
    responses((status = 200, description = "In order of id", body = Devices)),
)]
pub(super) async fn devices(context: SharedContext) -> Response {
    let fleet = context.services().fleet.clone();
    let catalogue = fleet.catalogue.current();
    device_list(fleet, "devices", move |device, moment, out| {
        let view = device.view(moment, &catalogue.vehicles);
        serde_json::to_writer(out, &view).expect("a Vec takes any write");
        true
    })
}

fn look_up(fleet: &Fleet, id_or_name: &str) -> Result<Arc<Device>, RegisterError> {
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

/// One device's newest valid fix.
#[utoipa::path(
    get,
    path = "/api/v1/devices/{id}/position",
    params(("id" = String, Path, description = "A device's id or name, or a vehicle's name")),
    responses((status = 200, description = "Its position", body = Position)),
)]
pub(super) async fn position(context: SharedContext, id: DeviceId) -> Reply {
    let mut body = Vec::new();
    let fleet = &context.services().fleet;
    let device = look_up(fleet, &id?)?;
    if !MarkerWriter::new(fleet, None).write(&device, &fleet.moment(), &mut body) {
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
