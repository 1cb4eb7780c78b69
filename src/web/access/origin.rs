//! Tells the app's own requests from those that another site makes a browser send.

use std::net::IpAddr;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, header};
use url::Url;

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

pub(super) fn is_local(headers: &HeaderMap) -> bool {
    let is_proxied = headers
        .keys()
        .any(|name| matches!(name.as_str(), "forwarded" | "x-forwarded-for" | "x-real-ip"));
    !is_proxied && headers.get(header::HOST).is_none_or(names_loopback)
}

/// `SameSite` is not enough: to a cookie, another port or a sibling domain is the same site.
/// A request with neither header comes from no browser, and so borrows nobody's cookie.
pub(super) fn is_same_origin(headers: &HeaderMap, public_url: &str) -> bool {
    // The browser's own verdict holds behind any proxy. It gives one over HTTPS and on loopback.
    if let Some(site) = headers.get("sec-fetch-site") {
        return site == "same-origin";
    }
    let Some(origin) = headers.get(header::ORIGIN) else {
        return true;
    };
    let origin = origin.to_str().unwrap_or_default();
    let host = origin.split_once("://").map(|(_, host)| host);
    let is_own_host = host
        .zip(headers.get(header::HOST))
        .is_some_and(|(host, own)| own == host);
    let is_public = |url: Url| url.origin().ascii_serialization() == origin;
    is_own_host || Url::parse(public_url).is_ok_and(is_public)
}
