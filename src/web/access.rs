//! Who may read, and who may send fixes.

use std::net::IpAddr;

use axum::extract::Request;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use base64::Engine;

use super::error::{ApiError, Reply};
use super::{SharedContext, strays};
use crate::node::Node;
use crate::ops::tokens::Scope;

/// The secrets that a request offers: as Bearer, as either half of Basic, or in its query.
pub(super) fn offered(headers: &HeaderMap, query: Option<&str>) -> Vec<String> {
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

pub(super) fn check(node: &Node, secrets: &[String], needed: Scope) -> Result<(), ApiError> {
    let scopes: Vec<_> = secrets
        .iter()
        .filter_map(|secret| node.services.tokens.scope_of(secret))
        .collect();
    let name = if needed == Scope::Read {
        "read"
    } else {
        "ingest"
    };
    match scopes[..] {
        _ if scopes.contains(&needed) => Ok(()),
        [] => Err(ApiError::new(
            StatusCode::UNAUTHORIZED,
            "unauthorized",
            format!("this needs a valid token with the {name} scope"),
        )),
        _ => Err(ApiError::new(
            StatusCode::FORBIDDEN,
            "forbidden",
            format!("the token does not have the {name} scope"),
        )),
    }
}

/// Any web page can point its own name at 127.0.0.1, but it cannot make the browser hide that name.
fn names_loopback(host: &HeaderValue) -> bool {
    Authority::try_from(host.as_bytes()).is_ok_and(|authority| {
        let host = authority.host();
        host.eq_ignore_ascii_case("localhost")
            || host
                .trim_matches(['[', ']'])
                .parse::<IpAddr>()
                .is_ok_and(|ip| ip.is_loopback())
    })
}

fn is_local(headers: &HeaderMap) -> bool {
    let is_proxied = headers
        .keys()
        .any(|name| matches!(name.as_str(), "forwarded" | "x-forwarded-for" | "x-real-ip"));
    !is_proxied && headers.get(header::HOST).is_none_or(names_loopback)
}

pub(super) async fn guard_web(context: SharedContext, request: Request, next: Next) -> Reply {
    if strays::brings_fixes(&request) {
        strays::note_wrong_port(&context.services().ingest, request).await;
        let message = "this is the web listener; fixes go to the ingest listener";
        return Err(ApiError::new(
            StatusCode::METHOD_NOT_ALLOWED,
            "method_not_allowed",
            message,
        ));
    }
    let path = request.uri().path();
    // The app itself holds no data, and has to load before anyone can sign in.
    let is_public = matches!(path, "/" | "/healthz") || path.starts_with("/app/");
    if context.requires_token && !is_public {
        check(
            &context.node,
            &offered(request.headers(), None),
            Scope::Read,
        )?;
    } else if !context.requires_token && !is_local(request.headers()) {
        let message = "the request came through a proxy, or its Host is not this machine's loopback; behind a proxy, set web.require_token";
        return Err(ApiError::new(StatusCode::FORBIDDEN, "bad_host", message));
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

pub(super) async fn guard_ingest(context: SharedContext, request: Request, next: Next) -> Reply {
    if context.services().tokens.were_ever_issued(Scope::Ingest) {
        let secrets = offered(request.headers(), request.uri().query());
        if let Err(refusal) = check(&context.node, &secrets, Scope::Ingest) {
            crate::ingest::count_refusal("bad_token");
            strays::note_missing_token(&context.services().ingest, request).await;
            return Err(refusal);
        }
    }
    Ok(next.run(request).await)
}
