//! Adding, changing and removing vehicles, and moving trackers between them.

use std::collections::{BTreeMap, BTreeSet};

use axum::Json;
use jiff::civil::Date;
use serde::de::IntoDeserializer;
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use super::{Answer, JsonBody, Removal, RemovalParams, Versioned, check_is_new, gone};
use crate::access::Principal;
use crate::fix::{Millis, TimeRange};
use crate::fleet::{VehicleChange, VehicleView};
use crate::ops::Services;
use crate::ops::vehicles::{EditVehicle, VehicleEdit};
use crate::web::access::Admin;
use crate::web::params::Params;

/// It is applied in this order, whole or not at all. What it does not give is left alone.
#[derive(Deserialize, ToSchema)]
pub(super) struct VehicleEdits {
    name: String,
    new_name: Option<String>,
    /// An empty text removes it, and likewise a field.
    group: Option<String>,
    #[serde(default)]
    fields: BTreeMap<String, String>,
    /// Puts a retired vehicle back in service.
    #[serde(default)]
    reinstate: bool,
    /// Leaves it without a tracker from that time on, or from the `beginning`.
    #[serde(default, deserialize_with = "time_or_beginning")]
    #[schema(value_type = Option<String>)]
    unassign_from: Option<Millis>,
    assign: Option<NewAssignment>,
    /// Its last day.
    #[schema(value_type = Option<String>)]
    retire_on: Option<Date>,
}

fn time_or_beginning<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Millis>, D::Error> {
    let read = |text: String| match text.as_str() {
        "beginning" => Ok(Millis::MIN),
        _ => Millis::deserialize(text.into_deserializer()),
    };
    Option::<String>::deserialize(input)?.map(read).transpose()
}

/// A mistyped `from` must not hand over all of a tracker's past.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewAssignment {
    tracker: String,
    /// With none, the vehicle gets all of the tracker's past.
    from: Option<Millis>,
    to: Option<Millis>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct SavedVehicle {
    #[serde(flatten)]
    vehicle: Versioned<VehicleView>,
    /// Assigned, but not in the register: mistyped, or yet to send.
    unknown_trackers: BTreeSet<String>,
}

impl From<VehicleEdits> for EditVehicle {
    fn from(given: VehicleEdits) -> Self {
        let assign = |new: NewAssignment| VehicleEdit::Assign {
            tracker: new.tracker,
            range: TimeRange {
                from: new.from.unwrap_or(Millis::MIN),
                to: new.to.unwrap_or(Millis::MAX),
            },
        };
        let change = VehicleChange {
            group: given.group,
            fields: given.fields,
        };
        let edits = [
            given
                .new_name
                .filter(|new| *new != given.name)
                .map(VehicleEdit::Rename),
            Some(VehicleEdit::Change(change)),
            given.reinstate.then_some(VehicleEdit::Retire(None)),
            given
                .unassign_from
                .map(|from| VehicleEdit::Unassign { from }),
            given.assign.map(assign),
            given.retire_on.map(|date| VehicleEdit::Retire(Some(date))),
        ];
        Self {
            name: given.name,
            edits: edits.into_iter().flatten().collect(),
        }
    }
}

fn current(services: &Services, user: &Principal, name: &str) -> Option<VehicleView> {
    let catalogue = services.fleet.catalogue.current();
    services
        .fleet
        .vehicle_seen_by(&catalogue, catalogue.vehicles.get(name)?, &user.groups)
}

fn save(services: &Services, user: &Principal, operation: EditVehicle) -> Answer<SavedVehicle> {
    let edited = services.perform_for(user, operation)?;
    Ok(Json(SavedVehicle {
        vehicle: Versioned::new(edited.vehicle.ok_or_else(gone)?),
        unknown_trackers: edited.unknown_trackers,
    }))
}

/// Adds a vehicle. For an admin.
#[utoipa::path(
    post,
    path = "/api/v1/vehicles",
    security(("session" = [])),
    request_body = VehicleEdits,
    responses((status = 200, description = "As it was saved", body = SavedVehicle)),
)]
pub(super) async fn add_vehicle(
    Admin(admin): Admin,
    JsonBody(edits): JsonBody<VehicleEdits>,
) -> Answer<SavedVehicle> {
    admin
        .edit(|services, user| {
            let catalogue = services.fleet.catalogue.current();
            check_is_new(&edits.name, catalogue.vehicles.get(&edits.name).is_some())?;
            let mut operation = EditVehicle::from(edits);
            operation.edits.insert(0, VehicleEdit::Add);
            save(services, user, operation)
        })
        .await
}

/// Changes a vehicle or its trackers. For an admin.
#[utoipa::path(
    put,
    path = "/api/v1/vehicles",
    security(("session" = [])),
    request_body = Versioned<VehicleEdits>,
    responses((status = 200, description = "As it was saved", body = SavedVehicle)),
)]
pub(super) async fn change_vehicle(
    Admin(admin): Admin,
    JsonBody(edits): JsonBody<Versioned<VehicleEdits>>,
) -> Answer<SavedVehicle> {
    admin
        .edit(move |services, user| {
            edits
                .version
                .check(current(services, user, &edits.item.name).as_ref())?;
            save(services, user, edits.item.into())
        })
        .await
}

/// Removes a vehicle that has had no tracker. For an admin.
#[utoipa::path(
    delete,
    path = "/api/v1/vehicles",
    security(("session" = [])),
    params(RemovalParams),
    responses((status = 200, description = "What depends on it", body = Removal)),
)]
pub(super) async fn remove_vehicle(
    Admin(admin): Admin,
    params: Params<RemovalParams>,
) -> Answer<Removal> {
    let params = params?;
    admin
        .edit(move |services, user| {
            let operation = EditVehicle {
                name: params.name.clone(),
                edits: vec![VehicleEdit::Remove],
            };
            params.remove(
                services,
                user,
                current(services, user, &params.name),
                operation,
            )
        })
        .await
}
