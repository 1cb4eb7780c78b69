//! HTTP: the API and the browser app, fixes from programs and phones, and the admin socket.

mod access;
mod admin;
mod answers;
mod assets;
mod board;
mod body;
mod books;
mod catalogue;
mod diagnosis;
mod editing;
mod error;
mod fixes;
mod forwarded;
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
mod plain_http;
mod positions;
mod schemas;
pub(crate) mod searches;
mod session;
mod shared;
mod slow_answers;
mod status;
mod strays;
mod stream;
mod streamed;

use std::sync::{Arc, LazyLock};

use axum::routing::{any, get, post};
use axum::{Extension, Router, middleware};
use metrics_exporter_prometheus::PrometheusHandle;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::config::Service;
use crate::node::Node;
use crate::ops::Services;
use crate::os::threads::Priority;
use crate::query::Pool;
use access::{Gate, Reader};
use error::ApiError;
pub(crate) use loop_switch::LoopSwitch;
pub(crate) use map::BaseMap;
use outbox::Outbox;
pub(crate) use plain_http::plain_http_router;

const OUTBOX_BYTES: usize = 32 << 20;

/// What the handlers of one listener share.
struct WebContext {
    node: Arc<Node>,
    /// On the admin socket: answers are fresh, and wait as long as their reader does.
    for_operator: bool,
    requires_token: bool,
    outbox: Outbox,
    long_routes: Outbox,
    /// Users' edits, one at a time.
    edits: LazyLock<Pool>,
    /// Their other work that blocks, so that no import keeps an acknowledgement waiting.
    errands: LazyLock<Pool>,
    /// What depots send.
    depots: LazyLock<Pool>,
}

impl WebContext {
    fn new(node: &Arc<Node>) -> Self {
        Self {
            node: node.clone(),
            for_operator: false,
            requires_token: false,
            outbox: Outbox::new(OUTBOX_BYTES),
            long_routes: Outbox::new(OUTBOX_BYTES),
            edits: LazyLock::new(|| Pool::start("edit", 1, 16, Priority::BelowLive)),
            errands: LazyLock::new(|| Pool::start("errand", 2, 64, Priority::BelowLive)),
            depots: LazyLock::new(|| Pool::start("depot", 2, 256, Priority::BelowLive)),
        }
    }

    fn services(&self) -> &Services {
        &self.node.services
    }
}

/// Its guard has let the sender in. No handler that takes it can be put on the web listener.
type IngestContext = axum::extract::State<Arc<WebContext>>;

/// On the web listener and on the admin socket.
fn reading_routes() -> OpenApiRouter<Gate> {
    OpenApiRouter::default()
        .routes(routes!(status::status))
        .routes(routes!(status::status_history))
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
        .routes(routes!(catalogue::groups))
        .routes(routes!(catalogue::place))
        .routes(routes!(letters::dead_letter_summary))
}

fn web_routes() -> OpenApiRouter<Gate> {
    reading_routes()
        .routes(routes!(stream::stream_positions))
        .routes(routes!(map::map_description))
        .routes(routes!(map::map_tile))
        .routes(routes!(openapi::openapi_document))
        .routes(routes!(status::metrics))
        .routes(routes!(status::healthz))
        .routes(routes!(shared::shared))
        .routes(routes!(
            session::session,
            session::sign_in,
            session::sign_out
        ))
        .routes(routes!(session::change_password))
        .merge(editing::routes())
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
    let gate = Gate::new(WebContext {
        requires_token,
        ..WebContext::new(node)
    });
    let (router, web) = web_routes().split_for_parts();
    let description = openapi::Description {
        web,
        ingest: ingest_routes().into_openapi(),
        ingest_address: node.address_of(Service::Ingest),
        ingest_scheme: node.config.scheme_of(Service::Ingest),
    };
    let policy = assets::content_policy(map.origin());
    // The app itself holds no data, and has to load before anyone can sign in.
    router
        .route(
            "/",
            get(assets::page).with_state(("index.html", policy.clone())),
        )
        .route(
            "/share",
            get(assets::page).with_state(("share.html", policy)),
        )
        .route("/app/{*path}", get(assets::file))
        .method_not_allowed_fallback(async |_: Reader| ApiError::method_not_allowed())
        .fallback(async |_: Reader| ApiError::not_found("there is no such route"))
        .layer(Extension(Arc::new(session::PasswordChecks::start())))
        .layer(Extension(stream::PositionBroadcast::start(
            node.services.fleet.clone(),
        )))
        .layer(Extension(Arc::new(map)))
        .layer(Extension(Arc::new(description)))
        .layer(Extension(metrics))
        .layer(middleware::from_fn_with_state(
            gate.clone(),
            access::guard_web,
        ))
        .with_state(gate)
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
        .route(crate::forward::message::PATH, post(forwarded::from_a_depot))
        .with_state(context)
}

/// The socket's file permissions are its access control.
pub(crate) fn admin_router(node: &Arc<Node>) -> Router {
    Router::from(reading_routes())
        .route("/admin/perform", post(admin::perform))
        .route("/admin/import", post(admin::import))
        .route("/admin/lake/{depot}", post(forwarded::from_a_lake))
        .route("/admin/export", get(admin::export))
        .route("/admin/backup/{id}/{number}", get(admin::backup_file))
        .layer(axum::extract::DefaultBodyLimit::max(admin::MAX_BODY_BYTES))
        .with_state(Gate::new(WebContext {
            for_operator: true,
            outbox: Outbox::new(usize::MAX),
            long_routes: Outbox::new(usize::MAX),
            ..WebContext::new(node)
        }))
}
