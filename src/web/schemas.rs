//! The schemas of answers that are written straight to bytes, and so have no type of their own.

#![expect(dead_code, reason = "only their schemas are used")]

use utoipa::ToSchema;

use crate::fix::Millis;
use crate::fleet::{DeviceView, State};

#[derive(ToSchema)]
pub(super) struct Fix {
    device: String,
    time: Millis,
    lat: f64,
    lon: f64,
    speed_kmh: Option<f64>,
    heading: Option<f64>,
    altitude_m: Option<f64>,
    satellites: Option<u8>,
    valid: Option<bool>,
    #[schema(value_type = Option<Object>)]
    attributes: Option<()>,
}

#[derive(serde::Serialize, ToSchema)]
pub(super) struct Position {
    #[serde(flatten)]
    #[schema(value_type = Fix)]
    fix: (),
    last_seen: Millis,
    state: State,
    name: Option<String>,
}

#[derive(ToSchema)]
pub(super) struct Positions {
    positions: Vec<Position>,
}

#[derive(ToSchema)]
pub(super) struct Devices {
    devices: Vec<DeviceView>,
}

#[derive(ToSchema)]
pub(super) struct Route {
    device: String,
    fixes: Vec<Fix>,
    complete: bool,
}
