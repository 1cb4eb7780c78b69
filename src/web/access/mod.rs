//! Who may read, edit and send fixes.
//!
//! The web listener's state is a [`Gate`], which only the callers in this module can open. So a handler
//! that does not say whom it is for reaches no data, and does not compile if it tries.

mod callers;
mod credentials;
mod origin;

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;

use super::error::{ApiError, Reply};
use super::{IngestContext, WebContext, strays};
use crate::access::TokenScope;
pub(super) use callers::{
    Admin, Anyone, DepotAdmin, DepotReader, Dispatcher, MapReader, Reader, ShareHolder, Viewer,
};
pub(super) use credentials::{Credentials, SESSION_COOKIE, cookie};

#[derive(Clone)]
pub(super) struct Gate(Arc<WebContext>);

impl Gate {
    pub(super) fn new(context: WebContext) -> Self {
        Self(Arc::new(context))
    }
}

/// What holds for every route, whoever asks.
pub(super) async fn guard_web(
    State(Gate(context)): State<Gate>,
    request: Request,
    next: Next,
) -> Reply {
    if strays::brings_fixes(&request) {
        strays::note_wrong_port(&context.services().ingest, request).await;
        let message = "this is the web listener; fixes go to the ingest listener";
        return Err(ApiError::new(
            StatusCode::METHOD_NOT_ALLOWED,
            "method_not_allowed",
            message,
        ));
    }
    if !context.requires_token && !origin::is_local(request.headers()) {
        let message = "the request came through a proxy, or its Host is not this machine's loopback; behind a proxy, set web.require_token";
        return Err(ApiError::new(StatusCode::FORBIDDEN, "bad_host", message));
    }
    let public_url = &context.node.config.web.public_url;
    if !request.method().is_safe() && !origin::is_same_origin(request.headers(), public_url) {
        let message = "the request came from another origin; behind a proxy, set web.public_url";
        return Err(ApiError::new(StatusCode::FORBIDDEN, "bad_origin", message));
    }
    let mut response = next.run(request).await;
    response.headers_mut().insert(
        header::X_CONTENT_TYPE_OPTIONS,
        HeaderValue::from_static("nosniff"),
    );
    response
        .headers_mut()
        .entry(header::CACHE_CONTROL)
        .or_insert(HeaderValue::from_static("no-store"));
    Ok(response)
}

/// The name of the depot whose token the request has.
pub(super) fn depot_of(context: &WebContext, headers: &HeaderMap) -> Result<String, ApiError> {
    let access = &context.services().access;
    let secrets = credentials::offered_tokens(headers, None);
    let holder = credentials::token_holder(access, &secrets, TokenScope::Depot);
    holder.and_then(|depot| depot.name).ok_or_else(|| {
        crate::ingest::count_refusal("bad_token");
        credentials::lack_of_token(access, &secrets, TokenScope::Depot)
    })
}

pub(super) async fn guard_ingest(context: IngestContext, request: Request, next: Next) -> Reply {
    let access = &context.services().access;
    let needs_token = access.accounts.current().tokens.are_needed_for_ingest;
    if needs_token {
        let secrets = credentials::offered_tokens(request.headers(), request.uri().query());
        if credentials::token_holder(access, &secrets, TokenScope::Ingest).is_none() {
            let refusal = credentials::lack_of_token(access, &secrets, TokenScope::Ingest);
            crate::ingest::count_refusal("bad_token");
            strays::note_missing_token(&context.services().ingest, request).await;
            return Err(refusal);
        }
    }
    Ok(next.run(request).await)
}
