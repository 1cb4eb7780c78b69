//! Sends an answer that is worked out for each reader, on the books' threads, for as long as it has one.

use std::io::{self, Write};

use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use tokio::sync::oneshot;

use super::WebContext;
use super::answers::X_COMPLETE;
use super::error::{ApiError, Reply};
use super::streamed::BodyWriter;
use crate::cache::Failure;
use crate::format::table::TableFormat;
use crate::node::Node;
use crate::query::{MayGoOn, Queries};
use crate::store;

/// Holds the response's head back until the first bytes, so that a failure before then gets a proper error.
pub(super) struct Announcing {
    begun: Option<oneshot::Sender<Result<bool, ApiError>>>,
    /// Set it before the first bytes.
    pub complete: bool,
    writer: BodyWriter,
}

impl Write for Announcing {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        if let Some(begun) = self.begun.take() {
            _ = begun.send(Ok(self.complete));
        }
        self.writer.write(data)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

impl WebContext {
    /// In JSON, without a format. `write` says whether the answer was complete.
    pub(super) async fn slow_answer(
        &self,
        format: Option<TableFormat>,
        write: impl FnOnce(&Queries, MayGoOn<'_>, &mut Announcing) -> store::Result<bool>
        + Send
        + 'static,
    ) -> Reply {
        let (writer, body) = self.streamed_body();
        let (begun, outcome) = oneshot::channel();
        let sink = Announcing {
            begun: Some(begun),
            complete: false,
            writer,
        };
        let node = self.node.clone();
        self.run_streaming(&self.services().queries.books, move || {
            write_while_wanted(&node, format, sink, write);
        })?;
        let stopped = |_| Failure::Failed("the query stopped unexpectedly".to_owned());
        let complete = outcome.await.map_err(stopped)??;
        let content_type = format.map_or("application/json", TableFormat::content_type);
        let headers = [
            (header::CONTENT_TYPE, content_type.to_owned()),
            (X_COMPLETE, complete.to_string()),
        ];
        Ok((headers, body).into_response())
    }
}

fn write_while_wanted(
    node: &Node,
    format: Option<TableFormat>,
    mut sink: Announcing,
    write: impl FnOnce(&Queries, MayGoOn<'_>, &mut Announcing) -> store::Result<bool>,
) {
    let has_reader = sink.writer.watch_reader();
    let services = &node.services;
    let may_go_on = || {
        let is_short_of_disk =
            || services.disk.free_bytes(false) < node.config.store.min_free_disk.value;
        if !has_reader() {
            Err(io::ErrorKind::BrokenPipe.into())
        } else if format == Some(TableFormat::Xlsx) && is_short_of_disk() {
            Err(io::Error::other(
                "a workbook is put together on disk, which is down to its reserve: ask for CSV",
            ))
        } else {
            Ok(())
        }
    };
    let written = write(&services.queries, &may_go_on, &mut sink);
    match (written, sink.begun.take()) {
        // CSV has no last line in which to say that it met damage, so its connection is broken off.
        (Ok(false), _) if sink.complete && format == Some(TableFormat::Csv) => drop(sink),
        (Ok(_), _) => sink.writer.finish(),
        (Err(error), Some(begun)) => _ = begun.send(Err(refusal(error))),
        (Err(error), None) => tracing::debug!(%error, "a streamed answer was cut short"),
    }
}

fn refusal(error: store::Error) -> ApiError {
    match error {
        store::Error::Io(cause) if cause.kind() == io::ErrorKind::FileTooLarge => {
            ApiError::new(StatusCode::BAD_REQUEST, "too_large", cause)
        }
        other => Failure::from(other).into(),
    }
}
