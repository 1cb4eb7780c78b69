//! What only the admin socket offers. These routes are between two copies of this program, and are no API.

use std::io::{self, Write};

use axum::Json;
use axum::extract::{Path, Query};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use serde::Deserialize;
use serde_json::json;

use super::access::Reader;
use super::error::{ApiError, Reply};
use super::params::{Params, RangeParams, choice};
use super::streamed;
use crate::db::record;
use crate::fix::{Parcel, check_device_id};
use crate::format::OutputFormat;
use crate::ingest::SubmitOptions;
use crate::ops::import::ParcelOutcome;
use crate::ops::{Reporter, Request};
use crate::protocol::OVER_HTTP;
use crate::query::Export;
use crate::store::Selection;

pub(super) const MAX_BODY_BYTES: usize = 64 << 20;

#[derive(Deserialize)]
pub(super) struct PerformParams {
    /// The caller's login name, for the audit log.
    #[serde(default)]
    by: String,
}

/// Answers with a line of JSON for each event.
pub(super) async fn perform(
    reader: Reader,
    Query(params): Query<PerformParams>,
    Json(request): Json<Request>,
) -> Response {
    let (mut writer, body) = streamed::channel(None);
    tokio::task::spawn_blocking(move || {
        let reporter =
            Reporter::new(|event| writer.write_all(format!("{}\n", json!(event)).as_bytes()));
        reader.node.perform(params.by, request, reporter);
        writer.finish();
    });
    body.into_response()
}

/// Takes one encoded parcel.
pub(super) async fn import(reader: Reader, body: Bytes) -> Reply {
    let parcel: Parcel = record::decode(&body).map_err(ApiError::bad_body)?;
    if parcel
        .batch
        .spans()
        .any(|span| check_device_id(span.device).is_err())
    {
        return Err(ApiError::bad_body("the parcel is malformed"));
    }
    let accepted = reader
        .services()
        .ingest
        .submit(parcel, SubmitOptions::operator())
        .await?;
    accepted.pace(OVER_HTTP).await;
    let denied = accepted
        .denied
        .iter()
        .map(|(_, _, fixes)| *fixes as u64)
        .sum();
    Ok(Json(ParcelOutcome {
        held: accepted.held as u64,
        denied,
    })
    .into_response())
}

#[derive(Deserialize)]
pub(super) struct ExportParams {
    format: Option<String>,
    device: Option<String>,
    /// All the devices whose ids begin so.
    prefix: Option<String>,
}

pub(super) async fn export(
    reader: Reader,
    times: Params<RangeParams>,
    params: Params<ExportParams>,
) -> Reply {
    let range = reader.range(&*times?, None)?;
    let params = params?;
    let queries = &reader.services().queries;
    let selections = match (&params.device, &params.prefix) {
        (Some(name), _) => {
            let stints = reader.known_subject(name).await?.stints(range);
            stints
                .iter()
                .map(|stint| Selection::device(&stint.device, stint.range))
                .collect()
        }
        (None, Some(prefix)) => vec![Selection::devices(
            prefix,
            &format!("{prefix}{}", char::MAX),
            range,
        )],
        (None, None) => vec![Selection::all(range)],
    };
    let arrived = match params.device {
        Some(_) => queries.have_arrived(&selections),
        None => queries.have_all_arrived(&selections[0]),
    };
    let is_damaged = !selections
        .iter()
        .all(|selection| queries.is_whole(selection));
    let export = Export {
        selections,
        format: choice("format", params.format.as_deref(), OutputFormat::Csv)?,
        route: None,
    };
    let response = reader.stream(export, arrived && !is_damaged, is_damaged)?;
    Ok((is_damaged.then_some([("x-damaged", "true")]), response).into_response())
}

pub(super) async fn backup_file(reader: Reader, Path((id, number)): Path<(u64, usize)>) -> Reply {
    let file = reader
        .services()
        .backups
        .open_file(id, number)
        .map_err(ApiError::not_found)?;
    let (mut writer, body) = streamed::channel(None);
    tokio::task::spawn_blocking(move || {
        io::copy(
            &mut io::BufReader::with_capacity(64 << 10, file),
            &mut writer,
        )
        .map(|_| writer.finish())
    });
    Ok(body.into_response())
}
