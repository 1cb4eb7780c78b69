//! The browser app, which is inside the binary.

use axum::extract::{Path, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::IntoResponse;

use super::error::{ApiError, Reply};

#[derive(rust_embed::Embed)]
#[folder = "src/app"]
struct App;

/// `tiles` is the one other host that the page may fetch from.
pub(super) fn content_policy(tiles: Option<&str>) -> HeaderValue {
    let tiles = tiles.map_or_else(String::new, |origin| format!(" {origin}"));
    let policy = format!(
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data: blob:{tiles}; connect-src 'self'{tiles}; \
         worker-src 'self'; font-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    );
    HeaderValue::try_from(policy).expect("an origin is checked when the map is opened")
}

pub(super) async fn page(
    State((name, policy)): State<(&'static str, HeaderValue)>,
    headers: HeaderMap,
) -> Reply {
    let mut response = file(Path(name.to_owned()), headers).await?;
    response
        .headers_mut()
        .insert(header::CONTENT_SECURITY_POLICY, policy);
    Ok(response)
}

/// Third-party files are kept gzipped, and sent so.
pub(super) async fn file(Path(path): Path<String>, headers: HeaderMap) -> Reply {
    let found = App::get(&path)
        .map(|file| (file, false))
        .or_else(|| Some((App::get(&format!("{path}.gz"))?, true)));
    let (file, gzipped) = found.ok_or_else(|| ApiError::not_found("the app has no such file"))?;
    let tag = format!("\"{}\"", hex::encode(&file.metadata.sha256_hash()[..12]));
    let is_unchanged = headers
        .get(header::IF_NONE_MATCH)
        .is_some_and(|known| *known == tag);
    let kind = mime_guess::from_path(&path)
        .first_raw()
        .unwrap_or("text/plain");
    let described = [
        (header::CONTENT_TYPE, kind),
        (header::ETAG, &tag),
        (header::CACHE_CONTROL, "no-cache"),
    ];
    Ok(match is_unchanged {
        true => (StatusCode::NOT_MODIFIED, described).into_response(),
        false => (
            described,
            gzipped.then_some([(header::CONTENT_ENCODING, "gzip")]),
            file.data,
        )
            .into_response(),
    })
}
