//! How the server is doing.

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use metrics_exporter_prometheus::PrometheusHandle;
use serde::Serialize;
use utoipa::ToSchema;

use super::access::{Anyone, DepotReader, Reader};
use super::error::ApiError;
use crate::fix::Millis;
use crate::fleet;
use crate::format::Units;
use crate::health::{DeviceCounts, History, LaneStatus, Status};

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub(super) enum StatusAnswer {
    Depot(Box<Status>),
    Group(Box<GroupStatus>),
}

/// For a reader who is held to groups: their own counts, and whether what they see is current.
#[derive(Serialize, ToSchema)]
pub(super) struct GroupStatus {
    version: String,
    now: Millis,
    time_zone: String,
    units: Units,
    lanes: LaneDelays,
    history: GroupCatchUp,
    devices: DeviceCounts,
}

#[derive(Serialize, ToSchema)]
struct LaneDelays {
    live: LaneDelay,
    backfill: LaneDelay,
}

#[derive(Serialize, ToSchema)]
struct LaneDelay {
    age_seconds: f64,
    paused: bool,
    refusing: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct GroupCatchUp {
    devices_catching_up: u64,
}

impl GroupStatus {
    fn new(depot: Status, counts: fleet::DeviceCounts) -> Self {
        let delay_of = |lane: LaneStatus| LaneDelay {
            age_seconds: lane.age_seconds,
            paused: lane.paused,
            refusing: lane.refusing,
        };
        Self {
            version: depot.version,
            now: depot.now,
            time_zone: depot.time_zone,
            units: depot.units,
            lanes: LaneDelays {
                live: delay_of(depot.lanes.live),
                backfill: delay_of(depot.lanes.backfill),
            },
            history: GroupCatchUp {
                devices_catching_up: counts.catching_up,
            },
            devices: DeviceCounts {
                total: counts.total,
                online: counts.online,
                held: counts.held,
            },
        }
    }
}

/// The lanes, the store, the cache and the alarms.
#[utoipa::path(
    get,
    path = "/api/v1/status",
    responses((status = 200, description = "The status", body = StatusAnswer)),
)]
pub(super) async fn status(reader: Reader) -> Json<StatusAnswer> {
    let depot = reader.node.status();
    if reader.groups().is_all() {
        return Json(StatusAnswer::Depot(depot.into()));
    }
    let counts = reader.node.device_counts(reader.groups());
    Json(StatusAnswer::Group(GroupStatus::new(depot, counts).into()))
}

/// The lanes over the last hour.
#[utoipa::path(
    get,
    path = "/api/v1/status/history",
    responses((status = 200, description = "A sample every 5 s", body = History)),
)]
pub(super) async fn status_history(DepotReader(reader): DepotReader) -> Json<History> {
    Json(reader.node.history())
}

/// Metrics for Prometheus.
#[utoipa::path(
    get,
    path = "/metrics",
    responses((status = 200, description = "Text format 0.0.4", body = String)),
)]
pub(super) async fn metrics(
    DepotReader(reader): DepotReader,
    Extension(recorder): Extension<PrometheusHandle>,
) -> Response {
    reader.node.export_metrics();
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
pub(super) async fn healthz(Anyone(context): Anyone) -> Result<&'static str, ApiError> {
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
