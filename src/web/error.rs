//! `{"error": {"code", "message"}}`, with a fitting status.

use axum::Json;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use crate::cache::Failure;
use crate::fleet::RegisterError;
use crate::ingest::Refusal;
use crate::ops;

pub(super) type Reply = Result<Response, ApiError>;

#[derive(Debug, Serialize, ToSchema)]
pub(super) struct ApiError {
    #[serde(skip)]
    status: StatusCode,
    #[serde(skip)]
    retry_after_seconds: Option<u64>,
    error: ErrorDetail,
}

#[derive(Debug, Serialize, ToSchema)]
struct ErrorDetail {
    code: &'static str,
    message: String,
}

impl ApiError {
    pub(super) fn new(status: StatusCode, code: &'static str, message: impl ToString) -> Self {
        Self {
            status,
            retry_after_seconds: None,
            error: ErrorDetail {
                code,
                message: message.to_string(),
            },
        }
    }

    pub(super) fn bad_parameter(name: &str, problem: impl std::fmt::Display) -> Self {
        Self::new(
            StatusCode::BAD_REQUEST,
            "bad_parameter",
            format!("{name}: {problem}"),
        )
    }

    pub(super) fn bad_body(problem: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "bad_body", problem)
    }

    pub(super) fn too_large(problem: impl ToString) -> Self {
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", problem)
    }

    pub(super) fn is_too_large(&self) -> bool {
        self.status == StatusCode::PAYLOAD_TOO_LARGE
    }

    pub(super) fn not_found(message: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, "not_found", message)
    }

    pub(super) fn too_many(code: &'static str, what: &str, wait: std::time::Duration) -> Self {
        let seconds = wait.as_secs() + 1;
        let message = format!("too many {what}: try again in {seconds} s");
        Self::new(StatusCode::TOO_MANY_REQUESTS, code, message).retry_after(seconds)
    }

    pub(super) fn unauthorized(message: &str) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "unauthorized", message)
    }

    /// For a value that is well formed, and cannot be saved.
    pub(super) fn invalid(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid", message)
    }

    pub(super) fn retry_after(self, seconds: u64) -> Self {
        Self {
            retry_after_seconds: Some(seconds),
            ..self
        }
    }

    pub(super) fn method_not_allowed() -> Self {
        Self::new(
            StatusCode::METHOD_NOT_ALLOWED,
            "method_not_allowed",
            "this route does not take that method",
        )
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(&self)).into_response();
        if let Some(seconds) = self.retry_after_seconds {
            response
                .headers_mut()
                .insert(header::RETRY_AFTER, seconds.into());
        }
        match self.status {
            // Jittered, so that those who were turned away together do not come back together.
            StatusCode::SERVICE_UNAVAILABLE => response
                .headers_mut()
                .insert(header::RETRY_AFTER, fastrand::u16(2..=10).into()),
            StatusCode::UNAUTHORIZED => response
                .headers_mut()
                .insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")),
            _ => None,
        };
        response
    }
}

impl From<Failure> for ApiError {
    fn from(failure: Failure) -> Self {
        Self::new(
            StatusCode::SERVICE_UNAVAILABLE,
            if failure == Failure::Busy {
                "busy"
            } else {
                "query_failed"
            },
            failure,
        )
    }
}

impl From<Refusal> for ApiError {
    fn from(refusal: Refusal) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, refusal.reason(), refusal)
    }
}

impl From<RegisterError> for ApiError {
    fn from(error: RegisterError) -> Self {
        match error {
            RegisterError::Unknown(_) => Self::new(
                StatusCode::NOT_FOUND,
                "unknown_device",
                format!("id: {error}"),
            ),
            RegisterError::NoTracker(_) => Self::not_found(error),
            _ => Self::bad_parameter("id", error),
        }
    }
}

impl From<ops::Error> for ApiError {
    fn from(error: ops::Error) -> Self {
        match error {
            ops::Error::Invalid(problem)
            | ops::Error::Register(RegisterError::Invalid(problem)) => Self::invalid(problem),
            ops::Error::NotFound(problem) => Self::not_found(problem),
            ops::Error::Forbidden(reason) => Self::new(StatusCode::FORBIDDEN, "forbidden", reason),
            ops::Error::Register(error) => error.into(),
            ops::Error::NoRoom(refusal) => refusal.into(),
            ops::Error::SessionEnded => Self::new(StatusCode::CONFLICT, "session_ended", error),
            other => Self::new(StatusCode::SERVICE_UNAVAILABLE, "not_saved", other),
        }
    }
}

impl From<QueryRejection> for ApiError {
    fn from(rejection: QueryRejection) -> Self {
        Self::bad_parameter("query", rejection.body_text())
    }
}

impl From<PathRejection> for ApiError {
    fn from(rejection: PathRejection) -> Self {
        Self::bad_parameter("path", rejection.body_text())
    }
}

impl From<tokio::task::JoinError> for ApiError {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "internal", error)
    }
}
