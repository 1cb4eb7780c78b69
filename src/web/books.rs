//! The log book, and the other answers that are streamed a vehicle at a time.

use std::io::{self, Write};

use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use serde::Deserialize;
use tokio::sync::oneshot;
use utoipa::IntoParams;

use super::answers::X_COMPLETE;
use super::error::{ApiError, Reply};
use super::params::{BookFormat, DaysParams, GroupParams, Params, choice};
use super::schemas::Logbook;
use super::streamed::BodyWriter;
use super::{SharedContext, WebContext};
use crate::cache::Failure;
use crate::fleet::{RegisterError, Subject};
use crate::format::table::TableFormat;
use crate::node::Node;
use crate::query::{Book, BookKind, FleetRequest};
use crate::store;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct VehicleParams {
    /// Only this vehicle, or this device by its id or name.
    vehicle: Option<String>,
}

impl VehicleParams {
    pub(super) fn name(&self) -> Option<&str> {
        self.vehicle.as_deref().filter(|name| !name.is_empty())
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct LogbookParams {
    /// json; or for people, in local time and the depot's units: csv, xlsx or table.
    format: Option<String>,
}

/// Each trip over whole days in the depot's time zone, by vehicle; today by default.
#[utoipa::path(
    get,
    path = "/api/v1/logbook",
    params(DaysParams, GroupParams, VehicleParams, LogbookParams),
    responses((
        status = 200,
        description = "In order of vehicle and time",
        content((Logbook = "application/json"), (String = "text/csv")),
    )),
)]
pub(super) async fn logbook(
    context: SharedContext,
    days: Params<DaysParams>,
    group: Params<GroupParams>,
    vehicle: Params<VehicleParams>,
    params: Params<LogbookParams>,
) -> Reply {
    let request = context.fleet_request(&*days?, &*group?, &*vehicle?).await?;
    let format = choice("format", params?.format.as_deref(), BookFormat::Json)?;
    context
        .book(request, BookKind::Logbook, format.of_table())
        .await
}

/// Holds the response's head back until the first bytes, so that a failure before then gets a proper error.
struct Announcing {
    begun: Option<oneshot::Sender<Result<bool, ApiError>>>,
    complete: bool,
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
    pub(super) async fn fleet_request(
        &self,
        days: &DaysParams,
        group: &GroupParams,
        vehicle: &VehicleParams,
    ) -> Result<FleetRequest, ApiError> {
        let (first, last) = days.resolve(&self.services().queries.settings.zone)?;
        let subject = match vehicle.name() {
            Some(name) => Some(self.known_subject(name).await?),
            None => None,
        };
        Ok(FleetRequest {
            first,
            last,
            group: group.resolve(),
            subject,
            order: None,
        })
    }

    pub(super) async fn known_subject(&self, name: &str) -> Result<Subject, ApiError> {
        let services = self.services();
        let subject = services.fleet.subject(name)?;
        let is_registered = services.fleet.register.knows(subject.name());
        match is_registered || services.queries.check_known(subject.clone()).await? {
            true => Ok(subject),
            false => Err(RegisterError::Unknown(name.to_owned()).into()),
        }
    }

    pub(super) async fn book(
        &self,
        request: FleetRequest,
        kind: BookKind,
        format: Option<TableFormat>,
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
            write_book(&node, &request, kind, format, sink);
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

fn write_book(
    node: &Node,
    request: &FleetRequest,
    kind: BookKind,
    format: Option<TableFormat>,
    mut sink: Announcing,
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
    let written = Book::prepare(&services.queries, request, kind, &may_go_on).and_then(|book| {
        sink.complete = book.complete;
        book.write(format, &mut sink)
    });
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
