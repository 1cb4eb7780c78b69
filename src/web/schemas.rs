//! The schemas of answers that are written straight to bytes, and so have no type of their own.

#![expect(dead_code, reason = "only their schemas are used")]

use utoipa::ToSchema;

use super::editing::Versioned;
use crate::fix::Millis;
use crate::fleet::{DeviceView, DriverView, State, VehicleView};
use crate::format::zones::ZoneView;
use crate::ops::rules::RuleView;
use crate::query::{DayRow, EventRow, LogbookRow, VisitRow};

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
    /// In a route or a position: each sensor's value by its name, and `driver`.
    #[schema(value_type = Option<Object>)]
    sensors: Option<()>,
}

#[derive(serde::Serialize, ToSchema)]
pub(super) struct Position {
    #[serde(flatten)]
    #[schema(value_type = Fix)]
    fix: (),
    last_seen: Millis,
    state: State,
    name: Option<String>,
    vehicle: Option<String>,
    /// From `near`, if that is given.
    distance_m: Option<u64>,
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

#[derive(ToSchema)]
pub(super) struct Vehicles {
    vehicles: Vec<Versioned<VehicleView>>,
}

#[derive(ToSchema)]
pub(super) struct Drivers {
    drivers: Vec<Versioned<DriverView>>,
}

#[derive(ToSchema)]
pub(super) struct Zones {
    zones: Vec<Versioned<ZoneView>>,
}

#[derive(ToSchema)]
pub(super) struct Rules {
    rules: Vec<Versioned<RuleView>>,
}

#[derive(ToSchema)]
pub(super) struct Visits {
    visits: Vec<VisitRow>,
    complete: bool,
}

#[derive(ToSchema)]
pub(super) struct Events {
    events: Vec<EventRow>,
    /// There are earlier ones, past `limit`.
    has_more: bool,
    complete: bool,
}

/// What a streamed report says of itself.
#[derive(ToSchema)]
struct Period {
    as_of: Millis,
    from: String,
    to: String,
    time_zone: String,
    distance_m: u64,
    complete: bool,
}

#[derive(serde::Serialize, ToSchema)]
pub(super) struct Logbook<'a> {
    #[serde(flatten)]
    #[schema(value_type = Period)]
    period: (),
    trips: Vec<LogbookRow<'a>>,
}

/// The fleet report with `by=day`.
#[derive(serde::Serialize, ToSchema)]
pub(super) struct ReportByDay<'a> {
    #[serde(flatten)]
    #[schema(value_type = Period)]
    period: (),
    days: Vec<DayRow<'a>>,
}
