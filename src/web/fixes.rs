//! `POST /api/v1/fixes`.

use std::io;
use std::sync::Arc;

use axum::body::Body;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;
use axum::{Extension, Json};
use serde::Serialize;
use tokio::sync::{Semaphore, SemaphorePermit};
use utoipa::ToSchema;

use super::IngestContext;
use super::body::{self, MAX_BYTES, Received};
use super::error::{ApiError, Reply};
use super::loop_switch::LoopSwitch;
use super::schemas::Fix;
use crate::fix::{LaneId, Millis, Parcel, Source};
use crate::format::{self, InputFormat, ReadError, ReadOptions};
use crate::ingest::{Accepted, SubmitOptions};
use crate::protocol::OVER_HTTP;

/// A body up to this size, unzipped, is parsed on the event loop, which takes well under a millisecond.
pub(super) const INLINE_BYTES: usize = 32 << 10;
/// Larger ones take turns, since each is held whole until it is committed. Up to this size they may
/// be a gateway's live fixes, and share a budget of bytes that is apart from the largest ones' turns.
const MEDIUM_BYTES: usize = 1 << 20;
static MEDIUM_BODIES: Semaphore = Semaphore::const_new(16 * MEDIUM_BYTES);
static LARGE_BODIES: Semaphore = Semaphore::const_new(3);
const MAX_UNREADABLE_ROWS: usize = 10_000;
/// A CSV header is repeated in every fix, so a small body can come to far more than its size.
const MAX_PARSED_BYTES: usize = 3 * MAX_BYTES;
/// A body that grows more than this takes its turn as a larger one.
const MOST_GROWTH: usize = 4;
const ERRORS_SHOWN: usize = 100;

#[derive(Default, Serialize, ToSchema)]
pub(super) struct Outcome {
    /// Fixes that are on disk.
    accepted: usize,
    /// Rows that could not be read, which are dead letters, and fixes of devices that were not let in.
    rejected: usize,
    /// The first hundred.
    errors: Vec<RowError>,
}

#[derive(Serialize, ToSchema)]
struct RowError {
    line: Option<u64>,
    message: String,
}

impl Outcome {
    fn reject(&mut self, count: usize, line: Option<u64>, message: impl FnOnce() -> String) {
        self.rejected += count;
        if self.errors.len() < ERRORS_SHOWN {
            self.errors.push(RowError {
                line,
                message: message(),
            });
        }
    }
}

/// Anything but these is told by its content, since `curl -d` calls everything a form.
fn format_of(headers: &HeaderMap) -> Option<InputFormat> {
    match headers
        .get(header::CONTENT_TYPE)?
        .to_str()
        .ok()?
        .split(';')
        .next()?
        .trim()
        .to_ascii_lowercase()
        .as_str()
    {
        "application/json" => Some(InputFormat::Json),
        "application/x-ndjson" | "application/jsonl" => Some(InputFormat::Jsonl),
        "text/csv" => Some(InputFormat::Csv),
        _ => None,
    }
}

/// Reads all of the body before any of it is stored, so that a refusal stores nothing.
fn parse(
    body: &Received,
    format: Option<InputFormat>,
    limit: usize,
) -> Result<Vec<Parcel>, ApiError> {
    let mut parcels = Vec::new();
    let mut unreadable_rows = 0;
    let mut parsed_bytes = 0;
    let mut keep = |parcel: Parcel| {
        unreadable_rows += parcel.unreadable.len();
        parsed_bytes += parcel.batch.weight()
            + parcel
                .unreadable
                .iter()
                .map(|row| row.raw.len() + row.context.len())
                .sum::<usize>();
        if parsed_bytes > MAX_PARSED_BYTES.min(limit * MOST_GROWTH) {
            let message = format!(
                "the body's fixes take more than the limit of {} MiB once read",
                MAX_PARSED_BYTES >> 20
            );
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
        }
        if let Some(row) = parcel
            .unreadable
            .last()
            .filter(|_| unreadable_rows > MAX_UNREADABLE_ROWS)
        {
            return Err(io::Error::other(format!(
                "too many of its rows are (the limit is {MAX_UNREADABLE_ROWS}); in one, {}",
                row.message
            )));
        }
        parcels.push(parcel);
        Ok(())
    };
    match format::read(
        body.reader(limit),
        &ReadOptions {
            format,
            ..ReadOptions::default()
        },
        Source::HTTP,
        &mut keep,
    ) {
        Ok(_) => Ok(parcels),
        Err(ReadError::Io(error)) => Err(error.into()),
        Err(error @ ReadError::TooLong { .. }) => Err(ApiError::too_large(error)),
        Err(error @ ReadError::Refused(_)) => Err(ApiError::bad_body(error)),
    }
}

/// Tries the least class of size that the body may belong to, and then the next. Returns the turn
/// that it took, if any.
async fn parse_in_turn(
    body: Received,
    format: Option<InputFormat>,
    switch: &LoopSwitch,
) -> Result<(Vec<Parcel>, Option<SemaphorePermit<'static>>), ApiError> {
    let claimed = body.claimed_len();
    let body = Arc::new(body);
    let fits = |parsed: &Result<_, ApiError>| !parsed.as_ref().is_err_and(ApiError::is_too_large);
    if claimed <= INLINE_BYTES
        && let Some(parsed) = Some(parse(&body, format, INLINE_BYTES)).filter(fits)
    {
        return Ok((parsed?, None));
    }
    switch.move_to(LaneId::Backfill).await;
    let parse_aside = |limit| {
        let body = body.clone();
        tokio::task::spawn_blocking(move || parse(&body, format, limit))
    };
    if claimed <= MEDIUM_BYTES {
        let turn = MEDIUM_BODIES.acquire_many(claimed as u32).await.ok();
        if let Some(parsed) = Some(parse_aside(claimed).await?).filter(fits) {
            return Ok((parsed?, turn));
        }
    }
    let turn = LARGE_BODIES.acquire().await.ok();
    Ok((parse_aside(MAX_BYTES).await??, turn))
}

/// Takes a JSON object or array, JSON Lines or CSV, gzipped or not. On the ingest listener.
#[utoipa::path(
    post,
    path = "/api/v1/fixes",
    request_body(content(
        (Vec<Fix> = "application/json"),
        (String = "application/x-ndjson"),
        (String = "text/csv"),
    )),
    responses((status = 200, description = "What is accepted is on disk", body = Outcome)),
)]
pub(super) async fn post_fixes(
    context: IngestContext,
    switch: Extension<LoopSwitch>,
    headers: HeaderMap,
    body: Body,
) -> Reply {
    let ingest = &context.services().ingest;
    let format = format_of(&headers);
    let body = body::receive(&headers, body, MAX_BYTES, ingest.settings.message_timeout).await?;
    let (parcels, turn) = parse_in_turn(body, format, &switch).await?;
    let mut outcome = Outcome::default();
    let mut last = Ok(Accepted::default());
    for parcel in parcels {
        parcel
            .unreadable
            .iter()
            .for_each(|row| outcome.reject(1, row.line, || row.message.clone()));
        outcome.accepted += parcel.batch.len();
        // A refusal stands, but the live fixes of later parcels still reach the map.
        last = last.and(
            ingest
                .submit(parcel, SubmitOptions::network(Millis::now()))
                .await,
        );
        for (device, why, fixes) in last.iter().flat_map(|accepted| &accepted.denied) {
            outcome.accepted -= fixes;
            outcome.reject(*fixes, None, || format!("{device:?}: {why}"));
        }
    }
    drop(turn);
    let last = last?;
    switch.move_to(last.lane()).await;
    last.pace(OVER_HTTP).await;
    match outcome.errors.iter().find(|error| error.line.is_none()) {
        Some(error) if outcome.accepted == 0 => Err(ApiError::new(
            StatusCode::FORBIDDEN,
            "unknown_device",
            &error.message,
        )),
        _ => Ok(Json(outcome).into_response()),
    }
}
