//! HTTP: the read-only API and the browser app, fixes from programs and phones, and the admin socket.

mod access;
mod admin;
mod assets;
mod body;
mod error;
mod fixes;
mod history;
mod live;
mod loop_switch;
mod map;
mod openapi;
mod outbox;
pub(crate) mod params;
mod phones;
mod stream;
mod streamed;

use std::sync::Arc;

use axum::routing::{any, get, post};
use axum::{Router, middleware};
use metrics_exporter_prometheus::PrometheusHandle;

use crate::node::Node;
use error::ApiError;
pub(crate) use loop_switch::LoopSwitch;
pub(crate) use map::BaseMap;
use outbox::Outbox;

const OUTBOX_BYTES: usize = 32 << 20;

/// What the handlers of one listener share.
struct Site {
    node: Arc<Node>,
    /// On the admin socket: answers are fresh, and wait as long as their reader does.
    for_operator: bool,
    requires_token: bool,
    outbox: Outbox,
    long_routes: Outbox,
}

impl Site {
    fn new(node: &Arc<Node>) -> Self {
        Self {
            node: node.clone(),
            for_operator: false,
            requires_token: false,
            outbox: Outbox::new(OUTBOX_BYTES),
            long_routes: Outbox::new(OUTBOX_BYTES),
        }
    }
}

type Shared = axum::extract::State<Arc<Site>>;

fn api() -> Router<Arc<Site>> {
    Router::new()
        .route("/api/v1/status", get(live::status))
        .route("/api/v1/status/history", get(live::status_history))
        .route("/api/v1/positions", get(live::positions))
        .route("/api/v1/devices", get(live::devices))
        .route("/api/v1/devices/{id}", get(live::device))
        .route("/api/v1/devices/{id}/position", get(live::position))
        .route("/api/v1/devices/{id}/route", get(history::route))
        .route("/api/v1/devices/{id}/trips", get(history::trips))
        .route("/api/v1/reports/fleet", get(history::fleet_report))
        .route("/api/v1/dead-letters/summary", get(history::dead_letter_summary))
}

fn with_errors(router: Router<Arc<Site>>) -> Router<Arc<Site>> {
    router.method_not_allowed_fallback(async || ApiError::method_not_allowed())
}

pub(crate) fn web_router(node: &Arc<Node>, requires_token: bool, map: BaseMap, metrics: PrometheusHandle) -> Router {
    let site = Arc::new(Site { requires_token, ..Site::new(node) });
    let (policy, map, feed) =
        (assets::content_policy(map.origin()), Arc::new(map), stream::Feed::start(node.services.fleet.clone()));
    let guarded = api()
        .route("/api/v1/stream", get(stream::subscribe).layer(axum::Extension(feed)))
        .route("/api/v1/map", get(map::describe).with_state(map.clone()))
        .route("/api/v1/map/tiles/{z}/{x}/{y}", get(map::tile).with_state(map))
        .route("/api/v1/openapi.json", get(openapi::document))
        .route("/metrics", get(live::metrics).layer(axum::Extension(metrics)));
    let open = Router::new()
        .route("/", get(assets::page).with_state(policy))
        .route("/app/{*path}", get(assets::file))
        .route("/healthz", get(live::healthz));
    with_errors(guarded.merge(open))
        .fallback(async || ApiError::not_found("there is no such route"))
        .layer(middleware::from_fn_with_state(site.clone(), access::guard_web))
        .with_state(site)
}

pub(crate) fn ingest_router(node: &Arc<Node>) -> Router {
    let site = Arc::new(Site::new(node));
    with_errors(Router::new().route("/api/v1/fixes", post(fixes::post)))
        .route("/api/v1/{*mistyped}", any(async || ApiError::not_found("fixes go to /api/v1/fixes")))
        .fallback(any(phones::report))
        .layer(middleware::from_fn_with_state(site.clone(), access::guard_ingest))
        .with_state(site)
}

/// The socket's file permissions are its access control.
pub(crate) fn admin_router(node: &Arc<Node>) -> Router {
    api()
        .route("/admin/perform", post(admin::perform))
        .route("/admin/import", post(admin::import))
        .route("/admin/export", get(admin::export))
        .route("/admin/backup/{id}/{number}", get(admin::backup_file))
        .layer(axum::extract::DefaultBodyLimit::max(admin::MAX_BODY_BYTES))
        .with_state(Arc::new(Site {
            for_operator: true,
            outbox: Outbox::new(usize::MAX),
            long_routes: Outbox::new(usize::MAX),
            ..Site::new(node)
        }))
}
