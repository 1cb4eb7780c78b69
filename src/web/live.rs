//! The register as it is now. None of it passes through the store or the cache.

use std::sync::Arc;

use axum::Json;
use serde::Deserialize;
use utoipa::IntoParams;

use super::access::Reader;
use super::editing::{Version, Versioned};
use super::error::{ApiError, Reply};
use super::listing::device_list;
use super::params::{DeviceId, Params, choice, given};
use super::schemas::Devices;
use crate::fleet::{Device, DeviceView, Fleet, Groups, RegisterError, State};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct DeviceParams {
    /// Only those in this state
    state: Option<String>,
    /// Only those that have not been heard from for this long, such as 2d, or ever
    silent_for: Option<String>,
}

/// The register, with each device's state.
#[utoipa::path(
    get,
    path = "/api/v1/devices",
    params(DeviceParams),
    responses((status = 200, description = "In order of id", body = Devices)),
)]
pub(super) async fn devices(reader: Reader, params: Params<DeviceParams>) -> Reply {
    let params = params?;
    let state = given(&params.state).map(|state| choice("state", Some(state), State::Held));
    let state = state.transpose()?;
    let silence = given(&params.silent_for).map(|text| {
        let problem = format!("{text:?} is not a length of time, such as 2d");
        humantime::parse_duration(text).map_err(|_| ApiError::bad_parameter("silent_for", problem))
    });
    let silence = silence.transpose()?;
    let fleet = reader.services().fleet.clone();
    let catalogue = fleet.catalogue.current();
    let groups = reader.groups().clone();
    Ok(device_list(fleet, "devices", move |device, moment, out| {
        if !catalogue.shows_device(device, moment.now(), &groups) {
            return false;
        }
        let view = device.view(moment, &catalogue, &groups);
        let heard_ago = view.last_seen.map(|seen| moment.now().since(seen));
        let is_wanted = state.is_none_or(|state| state == view.state)
            && silence
                .zip(heard_ago)
                .is_none_or(|(least, ago)| ago >= least);
        if is_wanted {
            serde_json::to_writer(out, &view).expect("a Vec takes any write");
        }
        is_wanted
    }))
}

impl Reader {
    pub(super) fn look_up(&self, id_or_name: &str) -> Result<Arc<Device>, RegisterError> {
        look_up(&self.services().fleet, id_or_name, self.groups())
    }
}

pub(super) fn look_up(
    fleet: &Fleet,
    id_or_name: &str,
    reader: &Groups,
) -> Result<Arc<Device>, RegisterError> {
    let id = fleet.tracker(id_or_name, reader)?;
    fleet
        .register
        .get(&id)
        .ok_or_else(|| RegisterError::Unknown(id.to_string()))
}

/// Its version is that of its profile, which is all that an edit can change.
pub(super) fn versioned(fleet: &Fleet, device: &Device, reader: &Groups) -> Versioned<DeviceView> {
    Versioned {
        item: device.view(&fleet.moment(), &fleet.catalogue.current(), reader),
        version: Version::of(&device.profile),
    }
}

/// One device, by id or name.
#[utoipa::path(
    get,
    path = "/api/v1/devices/{id}",
    params(("id" = String, Path, description = "A device's id or name, or a vehicle's name")),
    responses((status = 200, description = "The device", body = Versioned<DeviceView>)),
)]
pub(super) async fn device(
    reader: Reader,
    id: DeviceId,
) -> Result<Json<Versioned<DeviceView>>, ApiError> {
    let device = reader.look_up(&id?)?;
    Ok(Json(versioned(
        &reader.services().fleet,
        &device,
        reader.groups(),
    )))
}
