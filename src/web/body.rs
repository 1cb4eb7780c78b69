//! Reads a request's body within limits of size, time and total memory.

use std::io::{self, Read};
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::{HeaderMap, StatusCode, header};
use flate2::read::MultiGzDecoder;
use http_body_util::BodyExt;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::error::ApiError;
use crate::cache::Failure;

/// Before and after decompression.
pub(super) const MAX_BYTES: usize = 16 << 20;
/// This much of each body is free. The rest comes out of a budget.
const FREE_BYTES: usize = 8 << 10;
/// Live fixes come in bodies up to this size, which have a further budget that larger ones cannot use up.
const SMALL_BYTES: usize = 256 << 10;
static SMALL_BUDGET: Semaphore = Semaphore::const_new(16 << 20);
static BUDGET: Semaphore = Semaphore::const_new(64 << 20);

pub(super) struct Received {
    bytes: Vec<u8>,
    gzipped: bool,
    _share: Option<SemaphorePermit<'static>>,
}

/// Makes `share` cover a body of `bytes`, out of the first of `budgets` that has room.
fn grow(
    share: &mut Option<SemaphorePermit<'static>>,
    bytes: usize,
    budgets: &[&'static Semaphore],
) -> Result<(), Failure> {
    for budget in budgets {
        let is_of_budget = |share: &SemaphorePermit<'_>| std::ptr::eq(share.semaphore(), *budget);
        let covered = share
            .as_ref()
            .filter(|share| is_of_budget(share))
            .map_or(0, SemaphorePermit::num_permits);
        if let Ok(mut more) =
            budget.try_acquire_many(bytes.saturating_sub(FREE_BYTES + covered) as u32)
        {
            share
                .take()
                .filter(is_of_budget)
                .into_iter()
                .for_each(|kept| more.merge(kept));
            *share = Some(more);
            return Ok(());
        }
    }
    Err(Failure::Busy)
}

fn too_large(limit: usize) -> String {
    format!("the body is larger than the limit of {} KiB", limit >> 10)
}

pub(super) async fn receive(
    headers: &HeaderMap,
    mut body: Body,
    limit: usize,
    timeout: Duration,
) -> Result<Received, ApiError> {
    let gzipped = match headers
        .get(header::CONTENT_ENCODING)
        .map(|value| value.as_bytes().to_ascii_lowercase())
        .as_deref()
    {
        None | Some(b"identity") => false,
        Some(b"gzip" | b"x-gzip") => true,
        Some(_) => {
            return Err(ApiError::new(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "bad_encoding",
                "the only Content-Encoding is gzip",
            ));
        }
    };
    let read = async {
        let mut bytes = Vec::new();
        let mut share = None;
        while bytes.len() as u64 + body.size_hint().lower() <= limit as u64 {
            let Some(frame) = body.frame().await else {
                return Ok(Received {
                    bytes,
                    gzipped,
                    _share: share,
                });
            };
            let data = frame
                .map_err(ApiError::bad_body)?
                .into_data()
                .unwrap_or_default();
            let received = bytes.len() + data.len();
            if received > FREE_BYTES {
                let is_large = received + body.size_hint().lower() as usize > SMALL_BYTES;
                let budgets = [&SMALL_BUDGET, &BUDGET];
                grow(
                    &mut share,
                    received,
                    if is_large { &budgets[1..] } else { &budgets },
                )?;
            }
            bytes.extend_from_slice(&data);
        }
        Err(ApiError::too_large(too_large(limit)))
    };
    let timed_out = |_| {
        ApiError::new(
            StatusCode::REQUEST_TIMEOUT,
            "timeout",
            "the body took too long to arrive",
        )
    };
    tokio::time::timeout(timeout, read)
        .await
        .map_err(timed_out)?
}

/// As it came.
impl AsRef<[u8]> for Received {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Received {
    /// Its size once unzipped, as far as its sender says. Reading it may show that to be too little.
    pub(super) fn claimed_len(&self) -> usize {
        let in_trailer = self
            .bytes
            .last_chunk()
            .filter(|_| self.gzipped)
            .map(|size| u32::from_le_bytes(*size) as usize);
        in_trailer.unwrap_or(0).max(self.bytes.len())
    }

    /// Fails with `FileTooLarge` once it has given more than `limit` bytes.
    pub(super) fn reader(&self, limit: usize) -> Box<dyn Read + '_> {
        if self.gzipped {
            Box::new(Limited {
                inner: MultiGzDecoder::new(&self.bytes[..]),
                given: 0,
                limit,
            })
        } else {
            Box::new(&self.bytes[..])
        }
    }
}

struct Limited<R> {
    inner: R,
    given: usize,
    limit: usize,
}

impl<R: Read> Read for Limited<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let amount = self.inner.read(out)?;
        self.given += amount;
        if self.given > self.limit {
            Err(io::Error::new(
                io::ErrorKind::FileTooLarge,
                too_large(self.limit),
            ))
        } else {
            Ok(amount)
        }
    }
}

impl From<io::Error> for ApiError {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::FileTooLarge {
            Self::too_large(error)
        } else {
            Self::bad_body(format!("the body is unreadable: {error}"))
        }
    }
}
