//! The secrets that a request carries, and whose they are.

use axum::http::{HeaderMap, StatusCode, header};
use base64::Engine;

use crate::access::{Access, Principal, TokenScope};
use crate::web::WebContext;
use crate::web::error::ApiError;

pub(in crate::web) const SESSION_COOKIE: &str = "trackyard_session";

#[derive(Clone)]
pub(in crate::web) struct Credentials {
    pub(super) tokens: Vec<String>,
    pub session: Option<String>,
}

impl Credentials {
    pub(in crate::web) fn of(headers: &HeaderMap) -> Self {
        Self {
            tokens: offered_tokens(headers, None),
            session: cookie(headers, SESSION_COOKIE).map(str::to_owned),
        }
    }

    pub(super) fn user(&self, access: &Access) -> Option<Principal> {
        access.session_principal(self.session.as_ref()?)
    }

    /// A valid token wins over a session.
    pub(super) fn reader(&self, context: &WebContext) -> Result<Principal, ApiError> {
        let access = &context.services().access;
        let local = (!context.requires_token).then_some(Principal::LOCAL);
        token_holder(access, &self.tokens, TokenScope::Read)
            .or_else(|| self.user(access))
            .or(local)
            .ok_or_else(|| lack_of_token(access, &self.tokens, TokenScope::Read))
    }
}

pub(in crate::web) fn cookie<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let lines = headers.get_all(header::COOKIE).into_iter();
    // As bytes, since another program on this host may have set a cookie that is no text.
    let mut pairs = lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
    pairs.find_map(|pair| {
        str::from_utf8(pair)
            .ok()?
            .trim()
            .strip_prefix(name)?
            .strip_prefix('=')
    })
}

/// As Bearer, as either half of Basic, or in its query.
pub(super) fn offered_tokens(headers: &HeaderMap, query: Option<&str>) -> Vec<String> {
    let in_query = form_urlencoded::parse(query.unwrap_or_default().as_bytes())
        .find(|(name, _)| name == "token");
    let mut secrets: Vec<_> = in_query
        .map(|(_, secret)| secret.into_owned())
        .into_iter()
        .collect();
    match headers
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '))
    {
        Some((scheme, secret)) if scheme.eq_ignore_ascii_case("bearer") => {
            secrets.push(secret.trim().to_owned())
        }
        Some((scheme, encoded)) if scheme.eq_ignore_ascii_case("basic") => {
            let pair = base64::prelude::BASE64_STANDARD
                .decode(encoded.trim())
                .unwrap_or_default();
            secrets.extend(
                String::from_utf8_lossy(&pair)
                    .splitn(2, ':')
                    .map(str::to_owned),
            );
        }
        _ => {}
    }
    secrets
}

pub(super) fn token_holder(
    access: &Access,
    secrets: &[String],
    needed: TokenScope,
) -> Option<Principal> {
    let mut valid = secrets.iter().filter_map(|secret| access.token(secret));
    valid.find_map(|(scope, principal)| (scope == needed).then_some(principal))
}

pub(super) fn lack_of_token(access: &Access, secrets: &[String], needed: TokenScope) -> ApiError {
    let has_another_scope = secrets.iter().any(|secret| access.token(secret).is_some());
    let name = needed.name();
    match (has_another_scope, needed) {
        (true, _) => ApiError::new(
            StatusCode::FORBIDDEN,
            "forbidden",
            format!("the token does not have the {name} scope"),
        ),
        (false, TokenScope::Read) => ApiError::unauthorized(
            "this needs a valid token with the read scope, or a signed-in user",
        ),
        (false, TokenScope::Ingest | TokenScope::Depot) => {
            ApiError::unauthorized(&format!("this needs a valid token with the {name} scope"))
        }
    }
}
