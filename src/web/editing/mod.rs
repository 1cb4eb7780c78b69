//! The routes that change something, over the same operations as the commands.
//!
//! POST makes a thing, PUT changes it and DELETE removes it. The last two name the version that their
//! user saw, so that nobody overwrites what they have not seen. Names go in the body or the query,
//! since a browser would rewrite a path with `..` in it.

mod audit;
mod devices;
mod drivers;
mod events;
mod import;
mod json_body;
mod removal;
mod rules;
mod sensors;
mod shares;
mod tokens;
mod users;
mod vehicles;
mod versions;
mod zones;

use axum::Json;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::access::Gate;
use super::error::ApiError;
use json_body::JsonBody;
pub(super) use json_body::SmallJson;
use removal::{Removal, RemovalParams};
pub(super) use versions::{Version, Versioned};
use versions::{check_is_new, gone};

type Answer<T> = Result<Json<T>, ApiError>;

pub(super) fn routes() -> OpenApiRouter<Gate> {
    OpenApiRouter::default()
        .routes(routes!(
            devices::add_device,
            devices::change_device,
            devices::remove_device
        ))
        .routes(routes!(
            vehicles::add_vehicle,
            vehicles::change_vehicle,
            vehicles::remove_vehicle
        ))
        .routes(routes!(
            drivers::add_driver,
            drivers::change_driver,
            drivers::remove_driver
        ))
        .routes(routes!(
            sensors::add_sensor,
            sensors::change_sensor,
            sensors::remove_sensor
        ))
        .routes(routes!(import::import))
        .routes(routes!(
            zones::add_zone,
            zones::change_zone,
            zones::remove_zone
        ))
        .routes(routes!(
            rules::add_rule,
            rules::change_rule,
            rules::remove_rule
        ))
        .routes(routes!(rules::channels))
        .routes(routes!(events::acknowledge_events))
        .routes(routes!(
            users::users,
            users::add_user,
            users::change_user,
            users::remove_user
        ))
        .routes(routes!(
            tokens::tokens,
            tokens::create_token,
            tokens::revoke_token
        ))
        .routes(routes!(
            shares::shares,
            shares::create_share,
            shares::revoke_share
        ))
        .routes(routes!(audit::audit))
}
