//! The OpenAPI document. Its paths come from the routers, so it cannot differ from what is served.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, header};
use axum::{Extension, Json};
use utoipa::OpenApi as _;
use utoipa::openapi::security::{ApiKey, ApiKeyValue, Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, OpenApi, Ref, ResponseBuilder, Server};

use super::access::{Reader, SESSION_COOKIE};
use super::error::ApiError;
use super::schemas::ReportByDay;

#[derive(utoipa::OpenApi)]
#[openapi(info(title = "Trackyard"), security((), ("token" = []), ("session" = [])), components(schemas(ApiError, ReportByDay)))]
struct Preamble;

pub(super) struct Description {
    pub web: OpenApi,
    pub ingest: OpenApi,
    /// None if that listener is off.
    pub ingest_address: Option<SocketAddr>,
    pub ingest_scheme: &'static str,
}

impl Description {
    /// `host` is the name by which the reader has reached this machine.
    fn document(&self, host: &str) -> OpenApi {
        let mut document = Preamble::openapi().merge_from(self.web.clone());
        if let Some(address) = self.ingest_address {
            let mut ingest = self.ingest.clone();
            for operation in ingest
                .paths
                .paths
                .values_mut()
                .flat_map(|path| &mut path.post)
            {
                operation.servers =
                    Some(vec![Server::new(url_of(self.ingest_scheme, address, host))]);
            }
            document.merge(ingest);
        }
        let error = ResponseBuilder::new()
            .description("An error")
            .content(
                "application/json",
                Content::new(Some(Ref::from_schema_name("ApiError"))),
            )
            .build();
        for path in document.paths.paths.values_mut() {
            let methods = [
                &mut path.get,
                &mut path.post,
                &mut path.put,
                &mut path.delete,
            ];
            for operation in methods.into_iter().flatten() {
                operation
                    .responses
                    .responses
                    .insert("default".to_owned(), error.clone().into());
            }
        }
        let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
        let cookie = SecurityScheme::ApiKey(ApiKey::Cookie(ApiKeyValue::new(SESSION_COOKIE)));
        let components = document.components.get_or_insert_default();
        components.add_security_scheme("token", bearer);
        components.add_security_scheme("session", cookie);
        document
    }
}

fn url_of(scheme: &str, listener: SocketAddr, host: &str) -> String {
    if listener.ip().is_unspecified() {
        format!("{scheme}://{host}:{}", listener.port())
    } else {
        format!("{scheme}://{listener}")
    }
}

/// This document.
#[utoipa::path(get, path = "/api/v1/openapi.json", responses((status = 200, description = "OpenAPI 3.1")))]
pub(super) async fn openapi_document(
    _: Reader,
    description: Extension<Arc<Description>>,
    headers: HeaderMap,
) -> Json<OpenApi> {
    let authority = headers
        .get(header::HOST)
        .and_then(|host| Authority::try_from(host.as_bytes()).ok());
    Json(description.document(authority.as_ref().map_or("localhost", Authority::host)))
}
