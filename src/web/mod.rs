//! HTTP: the read-only API and the browser app, fixes from programs and phones, and the admin socket.

mod access;
mod admin;
mod answers;
mod assets;
mod body;
mod books;
mod catalogue;
mod diagnosis;
mod error;
mod fixes;
mod history;
mod letters;
mod listing;
mod live;
mod loop_switch;
mod map;
mod openapi;
mod outbox;
pub(crate) mod params;
mod phones;
mod positions;
mod schemas;
pub(crate) mod searches;
mod slow_answers;
mod strays;
mod stream;
mod streamed;

use std::sync::Arc;

use axum::routing::{any, get, post};
use axum::{Extension, Router, middleware};
use metrics_exporter_prometheus::PrometheusHandle;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::config::Service;
use crate::node::Node;
use crate::ops::Services;
use error::ApiError;
pub(crate) use loop_switch::LoopSwitch;
pub(crate) use map::BaseMap;
use outbox::Outbox;

const OUTBOX_BYTES: usize = 32 << 20;

/// What the handlers of one listener share.
struct WebContext {
    node: Arc<Node>,
    /// On the admin socket: answers are fresh, and wait as long as their reader does.
    for_operator: bool,
    requires_token: bool,
    outbox: Outbox,
    long_routes: Outbox,
}

impl WebContext {
    fn new(node: &Arc<Node>) -> Self {
        Self {
            node: node.clone(),
            for_operator: false,
            requires_token: false,
            outbox: Outbox::new(OUTBOX_BYTES),
            long_routes: Outbox::new(OUTBOX_BYTES),
        }
    }

    fn services(&self) -> &Services {
        &self.node.services
    }
}

type SharedContext = axum::extract::State<Arc<WebContext>>;

/// On the web listener and on the admin socket.
fn reading_routes() -> OpenApiRouter<Arc<WebContext>> {
    OpenApiRouter::default()
        .routes(routes!(live::status))
        .routes(routes!(live::status_history))
        .routes(routes!(positions::positions))
        .routes(routes!(live::devices))
        .routes(routes!(live::device))
        .routes(routes!(diagnosis::diagnosis))
        .routes(routes!(diagnosis::diagnoses))
        .routes(routes!(diagnosis::connections))
        .routes(routes!(positions::position))
        .routes(routes!(history::route))
        .routes(routes!(history::trips))
        .routes(routes!(history::fleet_report))
        .routes(routes!(history::revision))
        .routes(routes!(books::logbook))
        .routes(routes!(searches::visits))
        .routes(routes!(searches::events))
        .routes(routes!(searches::unacknowledged_events))
        .routes(routes!(catalogue::rules))
        .routes(routes!(catalogue::vehicles))
        .routes(routes!(catalogue::sensors))
        .routes(routes!(catalogue::drivers))
        .routes(routes!(catalogue::zones))
        .routes(routes!(catalogue::place))
        .routes(routes!(letters::dead_letter_summary))
}

fn web_routes() -> OpenApiRouter<Arc<WebContext>> {
    reading_routes()
        .routes(routes!(stream::stream_positions))
        .routes(routes!(map::map_description))
        .routes(routes!(map::map_tile))
        .routes(routes!(openapi::openapi_document))
        .routes(routes!(live::metrics))
        .routes(routes!(live::healthz))
}

fn ingest_routes() -> OpenApiRouter<Arc<WebContext>> {
    OpenApiRouter::default().routes(routes!(fixes::post_fixes))
}

pub(crate) fn web_router(
    node: &Arc<Node>,
    requires_token: bool,
    map: BaseMap,
    metrics: PrometheusHandle,
) -> Router {
    let context = Arc::new(WebContext {
        requires_token,
        ..WebContext::new(node)
    });
    let (router, web) = web_routes().split_for_parts();
    let description = openapi::Description {
        web,
        ingest: ingest_routes().into_openapi(),
        ingest_address: node.address_of(Service::Ingest),
    };
    router
        .route(
            "/",
            get(assets::page).with_state(assets::content_policy(map.origin())),
        )
        .route("/app/{*path}", get(assets::file))
        .method_not_allowed_fallback(async || ApiError::method_not_allowed())
        .fallback(async || ApiError::not_found("there is no such route"))
        .layer(Extension(stream::PositionBroadcast::start(
            node.services.fleet.clone(),
        )))
        .layer(Extension(Arc::new(map)))
        .layer(Extension(Arc::new(description)))
        .layer(Extension(metrics))
        .layer(middleware::from_fn_with_state(
            context.clone(),
            access::guard_web,
        ))
        .with_state(context)
}

pub(crate) fn ingest_router(node: &Arc<Node>) -> Router {
    let context = Arc::new(WebContext::new(node));
    Router::from(ingest_routes())
        .method_not_allowed_fallback(async || ApiError::method_not_allowed())
        .route(
            "/api/v1/{*mistyped}",
            any(async || ApiError::not_found("fixes go to /api/v1/fixes")),
        )
        .fallback(any(phones::report))
        .layer(middleware::from_fn_with_state(
            context.clone(),
            access::guard_ingest,
        ))
        .with_state(context)
}

/// The socket's file permissions are its access control.
pub(crate) fn admin_router(node: &Arc<Node>) -> Router {
    Router::from(reading_routes())
        .route("/admin/perform", post(admin::perform))
        .route("/admin/import", post(admin::import))
        .route("/admin/export", get(admin::export))
        .route("/admin/backup/{id}/{number}", get(admin::backup_file))
        .layer(axum::extract::DefaultBodyLimit::max(admin::MAX_BODY_BYTES))
        .with_state(Arc::new(WebContext {
            for_operator: true,
            outbox: Outbox::new(usize::MAX),
            long_routes: Outbox::new(usize::MAX),
            ..WebContext::new(node)
        }))
}
