//! Sends a query's answer, with the headers that say how fresh and complete it is.

use std::time::Duration;

use axum::body::Body;
use axum::http::{HeaderName, HeaderValue, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;

use super::error::Reply;
use super::outbox::Outbox;
use super::streamed::BodyWriter;
use super::{WebContext, streamed};
use crate::cache::{Failure, Lookup, Served};
use crate::format::OutputFormat;
use crate::query::{Answer, Content, Export, Pool};

/// A reader that takes nothing for this long gives up its thread.
const READER_PATIENCE: Duration = Duration::from_secs(20);
const X_CACHE: HeaderName = HeaderName::from_static("x-cache");
pub(super) const X_COMPLETE: HeaderName = HeaderName::from_static("x-complete");

impl WebContext {
    pub(super) fn streamed_body(&self) -> (BodyWriter, Body) {
        streamed::channel((!self.for_operator).then_some(READER_PATIENCE))
    }

    /// An operator's answer does not wait for a pool.
    pub(super) fn run_streaming(
        &self,
        pool: &Pool,
        write: impl FnOnce() + Send + 'static,
    ) -> Result<(), Failure> {
        if self.for_operator {
            tokio::task::spawn_blocking(write);
            return Ok(());
        }
        pool.spawn(write)
    }

    /// If it meets damage that the reader would not otherwise learn of, the answer is broken off.
    pub(super) fn stream(
        &self,
        export: Export,
        complete: bool,
        would_learn_of_damage: bool,
    ) -> Reply {
        let queries = self.services().queries.clone();
        let content_type = export.format.content_type();
        let (mut writer, body) = self.streamed_body();
        let write = move || match queries.stream(export, complete, &mut writer) {
            Ok(is_whole) if is_whole || would_learn_of_damage => writer.finish(),
            Ok(_) => {}
            Err(error) => tracing::debug!(%error, "a streamed answer was cut short"),
        };
        self.run_streaming(&self.services().queries.streams, write)?;
        let headers = [
            (header::CONTENT_TYPE, content_type),
            (X_CACHE, "miss"),
            (X_COMPLETE, flag(complete)),
        ];
        Ok((headers, body).into_response())
    }
}

fn flag(value: bool) -> &'static str {
    if value { "true" } else { "false" }
}

pub(super) fn fresh(value: Answer) -> Served<Answer> {
    Served {
        value,
        lookup: Lookup::Miss,
        age: Duration::ZERO,
    }
}

/// A stale answer may have been complete when it was encoded.
fn say_incomplete(last_chunk: &Bytes) -> Bytes {
    match last_chunk
        .trim_ascii_end()
        .strip_suffix(b"\"complete\":true}")
    {
        Some(start) => [start, b"\"complete\":false}\n"].concat().into(),
        None => last_chunk.clone(),
    }
}

pub(super) fn respond(outbox: &Outbox, served: &Served<Answer>, format: OutputFormat) -> Reply {
    let Content::Ready(body) = &served.value.content else {
        unreachable!("callers deal with the other kinds")
    };
    let lookup = match served.lookup {
        Lookup::Hit => "hit",
        Lookup::Miss => "miss",
        Lookup::Stale => "stale",
    };
    let encoded_end = body.chunks().last().expect("a body has a chunk");
    let may_say_complete = !served.value.complete && format.says_if_complete();
    let end = if may_say_complete {
        say_incomplete(encoded_end)
    } else {
        encoded_end.clone()
    };
    let length = body.len() - encoded_end.len() + end.len();
    let mut response = Response::new(match outbox.deliver(body)? {
        Some(delivery) => Body::from_stream(futures_util::stream::iter(delivery.chain([Ok(end)]))),
        None => end.into(),
    });
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_LENGTH, length.into());
    headers.insert(
        header::CONTENT_TYPE,
        HeaderValue::from_static(format.content_type()),
    );
    headers.insert(X_CACHE, HeaderValue::from_static(lookup));
    headers.insert(
        X_COMPLETE,
        HeaderValue::from_static(flag(served.value.complete)),
    );
    headers.insert(header::AGE, served.age.as_secs().into());
    Ok(response)
}
