//! The OpenAPI document. Its paths come from the routers, so it cannot differ from what is served.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, header};
use axum::{Extension, Json};
use utoipa::OpenApi as _;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, OpenApi, Ref, ResponseBuilder, Server};

use super::error::ApiError;
use super::schemas::ReportByDay;

#[derive(utoipa::OpenApi)]
#[openapi(info(title = "Trackyard"), security((), ("token" = [])), components(schemas(ApiError, ReportByDay)))]
struct Preamble;

pub(super) struct Description {
    pub web: OpenApi,
    pub ingest: OpenApi,
    /// None if that listener is off.
    pub ingest_address: Option<SocketAddr>,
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
                operation.servers = Some(vec![Server::new(url_of(address, host))]);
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
            for operation in path.get.iter_mut().chain(&mut path.post) {
                operation
                    .responses
                    .responses
                    .insert("default".to_owned(), error.clone().into());
            }
        }
        let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
        document
            .components
            .get_or_insert_default()
            .add_security_scheme("token", bearer);
        document
    }
}

fn url_of(listener: SocketAddr, host: &str) -> String {
    if listener.ip().is_unspecified() {
        format!("http://{host}:{}", listener.port())
    } else {
        format!("http://{listener}")
    }
}

/// This document.
#[utoipa::path(get, path = "/api/v1/openapi.json", responses((status = 200, description = "OpenAPI 3.1")))]
pub(super) async fn openapi_document(
    description: Extension<Arc<Description>>,
    headers: HeaderMap,
) -> Json<OpenApi> {
    let authority = headers
        .get(header::HOST)
        .and_then(|host| Authority::try_from(host.as_bytes()).ok());
    Json(description.document(authority.as_ref().map_or("localhost", Authority::host)))
}
