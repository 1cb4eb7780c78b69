//! Answers plain HTTP on a port that speaks HTTPS, so that its sender learns why nothing works.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Redirect};

use super::error::{ApiError, Reply};
use super::strays;
use crate::config::Service;
use crate::ingest::{Ingest, Peer};

pub(crate) fn plain_http_router(ingest: Arc<Ingest>) -> Router {
    Router::new().fallback(refuse).with_state(ingest)
}

async fn refuse(State(ingest): State<Arc<Ingest>>, request: Request) -> Reply {
    let peer = request.extensions().get::<Peer>();
    let is_on_web = peer.is_some_and(|peer| peer.listener == Service::Web.name());
    let host = request.headers().get(header::HOST);
    let host = host.and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let path = request.uri().path();
    if !is_on_web || strays::brings_fixes(&request) {
        strays::note_plain_http(&ingest, request).await;
    } else if let Some(host) = host.filter(|_| matches!(path, "/" | "/share")) {
        // Only a page is sent on. A program must be mended, or it would go on sending its token in clear.
        return Ok(Redirect::temporary(&format!("https://{host}{path}")).into_response());
    }
    let message = "this port speaks HTTPS: use https://";
    Err(ApiError::new(
        StatusCode::BAD_REQUEST,
        "https_required",
        message,
    ))
}
