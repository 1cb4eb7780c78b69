//! The log book, and the other answers that are streamed a vehicle at a time.

use serde::Deserialize;
use utoipa::IntoParams;

use super::access::Reader;
use super::error::{ApiError, Reply};
use super::params::{BookFormat, DaysParams, GroupParams, Params, choice};
use super::schemas::Logbook;
use crate::fleet::{RegisterError, Subject};
use crate::format::table::TableFormat;
use crate::query::{Book, BookKind, FleetRequest};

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
    reader: Reader,
    days: Params<DaysParams>,
    group: Params<GroupParams>,
    vehicle: Params<VehicleParams>,
    params: Params<LogbookParams>,
) -> Reply {
    let request = reader.fleet_request(&*days?, &*group?, &*vehicle?).await?;
    let format = choice("format", params?.format.as_deref(), BookFormat::Json)?;
    reader
        .book(request, BookKind::Logbook, format.of_table())
        .await
}

impl Reader {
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
            reader: self.groups().clone(),
            group: group.resolve(),
            subject,
            order: None,
        })
    }

    pub(super) async fn known_subject(&self, name: &str) -> Result<Subject, ApiError> {
        let services = self.services();
        let subject = services.fleet.subject(name, self.groups())?;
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
        self.slow_answer(format, move |queries, may_go_on, sink| {
            let book = Book::prepare(queries, &request, kind, may_go_on)?;
            sink.complete = book.complete;
            book.write(format, sink)
        })
        .await
    }
}
