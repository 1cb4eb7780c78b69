//! For installers: why a device has no position, and which connections came to nothing.

use axum::Json;
use axum::response::IntoResponse;
use serde::Serialize;
use utoipa::ToSchema;

use super::access::{DepotReader, Reader};
use super::error::Reply;
use super::params::DeviceId;
use crate::fix::Millis;
use crate::fleet::{Cause, Device, Diagnosis, Problem, RegisterError};
use crate::ingest::{Attempts, Ingest};

const MOST_DIAGNOSES: usize = 100;
/// Shorter ids are parts of others by chance.
const SHORTEST_TELLING_ID: usize = 8;

#[derive(Serialize, ToSchema)]
pub(super) struct Connections {
    /// On all listeners.
    open: usize,
    /// The latest first.
    failed: Vec<FailedConnection>,
}

/// All attempts from one host to one listener that failed alike.
#[derive(Serialize, ToSchema)]
struct FailedConnection {
    /// That of the last attempt, as are the address and the first bytes.
    time: Millis,
    first_time: Millis,
    count: u64,
    address: String,
    listener: &'static str,
    port: Option<u16>,
    /// The id that it gave, if any.
    device: Option<String>,
    /// As text if they are printable, and otherwise in hexadecimal.
    first_bytes: String,
    cause: Cause,
    advice: String,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Diagnoses {
    /// At most 100, in order of id.
    devices: Vec<Diagnosis>,
    /// How many there are in all.
    count: usize,
}

/// Without the strangers that have been let in since.
fn failed_attempts(ingest: &Ingest) -> Vec<Attempts> {
    let is_approved = |id: &String| ingest.fleet.register.is_approved(id);
    let mut all = ingest.failed_connections.all();
    all.retain(|attempts| {
        attempts.trouble.cause != Cause::UnknownId
            || !attempts.device.as_ref().is_some_and(is_approved)
    });
    all
}

fn spell_bytes(bytes: &[u8]) -> String {
    let is_text = |byte: &u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
    match bytes.iter().all(is_text) {
        true => bytes.escape_ascii().to_string(),
        false => hex::encode(bytes),
    }
}

/// How many connections are open, and recent ones that came to nothing.
#[utoipa::path(
    get,
    path = "/api/v1/connections",
    responses((status = 200, description = "Since the server started", body = Connections)),
)]
pub(super) async fn connections(DepotReader(reader): DepotReader) -> Json<Connections> {
    let ingest = &reader.services().ingest;
    let view = |attempts: Attempts| FailedConnection {
        time: attempts.last,
        first_time: attempts.first,
        count: attempts.count,
        address: attempts.peer.address.to_string(),
        listener: attempts.peer.listener,
        port: ingest.port_of(attempts.peer.listener),
        first_bytes: spell_bytes(&attempts.first_bytes),
        cause: attempts.trouble.cause,
        advice: attempts.trouble.advice(),
        device: attempts.device,
    };
    Json(Connections {
        open: reader.node.connections.open(),
        failed: failed_attempts(ingest).into_iter().map(view).collect(),
    })
}

/// Why a device has no position.
#[utoipa::path(
    get,
    path = "/api/v1/devices/{id}/diagnosis",
    params(("id" = String, Path, description = "A device's id or name, a vehicle's name, or an id that was turned away")),
    responses((status = 200, description = "The diagnosis", body = Diagnosis)),
)]
pub(super) async fn diagnosis(reader: Reader, id: DeviceId) -> Reply {
    let id = id?;
    let ingest = &reader.services().ingest;
    // Strangers are in no group.
    let sees_strangers = reader.groups().is_all();
    let diagnosis = match reader.look_up(&id) {
        Ok(device) => {
            let mut diagnosis = reader.diagnose(&device);
            if sees_strangers && diagnosis.last_heard().is_none() {
                diagnosis
                    .problems
                    .splice(..0, under_another_id(ingest, &device.id));
            }
            diagnosis
        }
        Err(unknown @ RegisterError::Unknown(_)) if sees_strangers => {
            of_stranger(ingest, &id).ok_or(unknown)?
        }
        Err(error) => return Err(error.into()),
    };
    Ok(Json(diagnosis).into_response())
}

impl Reader {
    fn diagnose(&self, device: &Device) -> Diagnosis {
        let fleet = &self.services().fleet;
        let moment = fleet.moment();
        let visible = fleet.visible_around(&device.id, moment.now(), self.groups());
        let mut diagnosis = device.diagnose(&moment);
        diagnosis.hide_before(visible.map_or(Millis::MAX, |visible| visible.from));
        diagnosis
    }
}

fn of_stranger(ingest: &Ingest, id: &str) -> Option<Diagnosis> {
    let mut problems: Vec<Problem> = Vec::new();
    for attempts in failed_attempts(ingest) {
        let is_new = |problem: &Problem| problem.cause != attempts.trouble.cause;
        if attempts.device.as_deref() == Some(id) && problems.iter().all(is_new) {
            problems.push((&attempts.trouble).into());
        }
    }
    (!problems.is_empty()).then(|| Diagnosis::of_stranger(id, problems))
}

/// Some protocols send only a part of the IMEI that is printed on the tracker.
fn under_another_id(ingest: &Ingest, id: &str) -> Option<Problem> {
    let is_part =
        |part: &str, whole: &str| part.len() >= SHORTEST_TELLING_ID && whole.contains(part);
    let strangers = failed_attempts(ingest).into_iter();
    let unknown = strangers.filter(|attempts| attempts.trouble.cause == Cause::UnknownId);
    let mut ids = unknown.filter_map(|attempts| attempts.device);
    let other = ids.find(|other| is_part(other, id) || is_part(id, other))?;
    let other = other.replace('`', "'");
    let explanation = format!(
        "A tracker has come with the unknown id {other}, which is much like this one. A device must be \
         in the register under the id that it sends."
    );
    Some(Problem::new(Cause::UnknownId, explanation))
}

/// The approved devices that are in contact, and yet have a fault or a wrong clock.
#[utoipa::path(
    get,
    path = "/api/v1/diagnoses",
    responses((status = 200, description = "Their diagnoses", body = Diagnoses)),
)]
pub(super) async fn diagnoses(reader: Reader) -> Json<Diagnoses> {
    let fleet = &reader.services().fleet;
    let moment = fleet.moment();
    let catalogue = fleet.catalogue.current();
    let mut devices = Vec::new();
    let mut count = 0;
    fleet.register.walk(|device| {
        if catalogue.shows_device(device, moment.now(), reader.groups())
            && device.is_in_trouble(&moment)
        {
            count += 1;
            if devices.len() < MOST_DIAGNOSES {
                devices.push(reader.diagnose(device));
            }
        }
    });
    Json(Diagnoses { devices, count })
}
