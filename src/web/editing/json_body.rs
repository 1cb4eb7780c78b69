//! A request's JSON body, within a limit of size and of time.

use std::io::Read;
use std::time::Duration;

use axum::extract::{FromRequest, Request};
use axum::http::{StatusCode, header};
use serde::de::DeserializeOwned;

use crate::web::body;
use crate::web::error::ApiError;

const PATIENCE: Duration = Duration::from_secs(30);
/// Room for a zone with the most corners that one may have.
const MAX_BYTES: usize = 4 << 20;
/// For what a stranger may send. It takes nothing from the budget for bodies.
const MAX_SMALL_BYTES: usize = 4 << 10;

pub(super) struct JsonBody<T>(pub T);

pub(in crate::web) struct SmallJson<T>(pub T);

pub(super) async fn read_body(request: Request, limit: usize) -> Result<Vec<u8>, ApiError> {
    let (head, body) = request.into_parts();
    let received = body::receive(&head.headers, body, limit, PATIENCE).await?;
    let mut bytes = Vec::new();
    received.reader(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

async fn read_json<T: DeserializeOwned>(request: Request, limit: usize) -> Result<T, ApiError> {
    // No form on another site can send this type.
    let kind = request.headers().get(header::CONTENT_TYPE);
    if !kind.is_some_and(|kind| kind.as_bytes().starts_with(b"application/json")) {
        let message = "the Content-Type must be application/json";
        return Err(ApiError::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "bad_body",
            message,
        ));
    }
    serde_json::from_slice(&read_body(request, limit).await?).map_err(ApiError::bad_body)
}

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for JsonBody<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        read_json(request, MAX_BYTES).await.map(Self)
    }
}

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for SmallJson<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        read_json(request, MAX_SMALL_BYTES).await.map(Self)
    }
}
