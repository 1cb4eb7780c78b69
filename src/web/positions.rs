//! Where the vehicles are now. It is read from the markers, past the store and the cache.

use std::collections::{BinaryHeap, HashMap};
use std::ops::ControlFlow;
use std::sync::Arc;

use axum::http::header;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use utoipa::IntoParams;

use super::access::Reader;
use super::error::{ApiError, Reply};
use super::listing::device_list;
use super::params::{Area, AreaParams, DeviceId, GroupParams, Params, count_up_to, given};
use super::schemas::{Position, Positions};
use crate::fix::{Fix, Millis, Point};
use crate::fleet::{Catalogue, Device, Fleet, Groups, Moment, SensorReader, State, Zone};
use crate::format::json;
use crate::shape::Location;

const USUAL_NEAREST: usize = 5;
const MOST_NEAREST: usize = 1000;
/// A register may name as many models as it has devices.
const MAX_SENSOR_READERS: usize = 32;

struct MarkerWriter {
    catalogue: Arc<Catalogue>,
    reader: Groups,
    sensors_by_model: HashMap<Option<String>, SensorReader>,
}

impl MarkerWriter {
    fn new(reader: &Reader) -> Self {
        Self {
            catalogue: reader.services().fleet.catalogue.current(),
            reader: reader.groups().clone(),
            sensors_by_model: HashMap::new(),
        }
    }

    fn is_on_the_map(&self, device: &Device, moment: &Moment, group: Option<&str>) -> bool {
        let Self {
            catalogue, reader, ..
        } = self;
        let now = moment.now();
        (group.is_none() || catalogue.group_of(device, now) == group)
            && catalogue.shows_device(device, now, reader)
            && !catalogue.vehicles.has_retired(&device.id, now)
    }

    /// Writes nothing unless the device has a position that `is_wanted`. Says whether it wrote.
    fn write(
        &mut self,
        device: &Device,
        moment: &Moment,
        mut is_wanted: impl FnMut(&Point) -> bool,
        out: &mut Vec<u8>,
    ) -> bool {
        if self.sensors_by_model.len() > MAX_SENSOR_READERS {
            self.sensors_by_model.clear();
        }
        let model = &device.profile.model;
        let new_reader = || SensorReader::new(self.catalogue.clone(), model.as_deref());
        let sensors = self
            .sensors_by_model
            .entry(model.clone())
            .or_insert_with(new_reader);
        let vehicle = self.catalogue.vehicles.carrying(&device.id, moment.now());
        let names = [
            (",\"name\":", device.profile.name.as_ref()),
            (",\"vehicle\":", vehicle.map(|vehicle| &vehicle.name)),
        ];
        // It may have been sent from another group's vehicle.
        let is_visible = |point: &Point| {
            self.catalogue
                .shows_device(device, point.time, &self.reader)
        };
        device.presence(moment, |presence| {
            let marker = presence.marker.filter(|marker| is_visible(&marker.point));
            let Some(marker) = marker.filter(|marker| is_wanted(&marker.point)) else {
                return false;
            };
            out.push(b'{');
            write_position_fields(
                &device.id,
                marker.fix(),
                presence.last_seen,
                presence.state,
                out,
            );
            sensors.write(marker.fix(), out);
            for (member, name) in names {
                if let Some(name) = name {
                    out.extend_from_slice(member.as_bytes());
                    json::write_string(name, out);
                }
            }
            out.push(b'}');
            true
        })
    }
}

/// Without the braces.
pub(super) fn write_position_fields(
    device: &str,
    fix: Fix<'_>,
    last_seen: Option<Millis>,
    state: State,
    out: &mut Vec<u8>,
) {
    json::write_fix_fields(device, fix, out);
    out.extend_from_slice(b",\"last_seen\":\"");
    last_seen.unwrap_or(fix.point.time).write(out);
    out.extend_from_slice(b"\",\"state\":");
    serde_json::to_writer(&mut *out, &state).expect("a Vec takes any write");
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct PlaceParams {
    /// Only those inside this zone.
    zone: Option<String>,
    /// Only the nearest to LAT,LON, each with its `distance_m`.
    near: Option<String>,
    /// With `near`, how many; 5 by default.
    #[param(value_type = Option<u32>)]
    limit: Option<String>,
}

impl PlaceParams {
    fn zone(&self, catalogue: &Catalogue, reader: &Groups) -> Result<Option<Arc<Zone>>, ApiError> {
        let name = given(&self.zone);
        let zone = name.map(|name| catalogue.named_zone(name, reader).cloned());
        zone.transpose().map_err(ApiError::not_found)
    }

    fn near(&self) -> Result<Option<Location>, ApiError> {
        let text = given(&self.near);
        let location = text.map(str::parse::<Location>).transpose();
        location.map_err(|problem| ApiError::bad_parameter("near", problem))
    }

    fn limit(&self) -> Result<usize, ApiError> {
        Ok(count_up_to("limit", &self.limit, MOST_NEAREST)?.unwrap_or(USUAL_NEAREST))
    }
}

struct Filter {
    group: Option<String>,
    area: Option<Area>,
    zone: Option<Arc<Zone>>,
}

impl Filter {
    fn covers(&self, point: &Point) -> bool {
        let is_in = |zone: &Arc<Zone>| zone.shape.contains(Location::at(point.lat, point.lon));
        self.area.is_none_or(|area| area.contains(point)) && self.zone.as_ref().is_none_or(is_in)
    }
}

/// Each device's newest valid fix, unless its vehicle is retired.
#[utoipa::path(
    get,
    path = "/api/v1/positions",
    params(AreaParams, GroupParams, PlaceParams),
    responses((status = 200, description = "In order of id, or else nearest first", body = Positions)),
)]
pub(super) async fn positions(
    reader: Reader,
    area: Params<AreaParams>,
    group: Params<GroupParams>,
    place: Params<PlaceParams>,
) -> Reply {
    let place = place?;
    let fleet = reader.services().fleet.clone();
    let mut markers = MarkerWriter::new(&reader);
    let filter = Filter {
        group: group?.resolve(),
        area: area?.resolve()?,
        zone: place.zone(&markers.catalogue, reader.groups())?,
    };
    if let Some(near) = place.near()? {
        return Ok(nearest(&fleet, markers, &filter, near, place.limit()?));
    }
    Ok(device_list(
        fleet,
        "positions",
        move |device, moment, out| {
            markers.is_on_the_map(device, moment, filter.group.as_deref())
                && markers.write(device, moment, |point| filter.covers(point), out)
        },
    ))
}

fn nearest(
    fleet: &Fleet,
    mut markers: MarkerWriter,
    filter: &Filter,
    near: Location,
    limit: usize,
) -> Response {
    let moment = fleet.moment();
    // Each is a distance and a position's JSON, with the furthest on top.
    let mut found = BinaryHeap::<(u64, Vec<u8>)>::new();
    fleet.register.walk_after(None, |device| {
        let furthest = found.peek().filter(|_| found.len() == limit);
        let mut distance_m = 0;
        let is_wanted = |point: &Point| {
            distance_m = near.distance_m(Location::at(point.lat, point.lon)).round() as u64;
            furthest.is_none_or(|(metres, _)| distance_m < *metres) && filter.covers(point)
        };
        let mut position = Vec::new();
        if markers.is_on_the_map(device, &moment, filter.group.as_deref())
            && markers.write(device, &moment, is_wanted, &mut position)
        {
            found.push((distance_m, position));
        }
        if found.len() > limit {
            found.pop();
        }
        ControlFlow::Continue(())
    });
    let with_distance = |(distance_m, mut position): (u64, Vec<u8>)| {
        // It goes before the closing brace.
        position.pop();
        position.extend(format!(",\"distance_m\":{distance_m}}}").bytes());
        position
    };
    let positions: Vec<_> = found
        .into_sorted_vec()
        .into_iter()
        .map(with_distance)
        .collect();
    json_response([b"{\"positions\":[", &positions.join(&b',')[..], b"]}"].concat())
}

fn json_response(body: Vec<u8>) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], body).into_response()
}

/// One device's newest valid fix.
#[utoipa::path(
    get,
    path = "/api/v1/devices/{id}/position",
    params(("id" = String, Path, description = "A device's id or name, or a vehicle's name")),
    responses((status = 200, description = "Its position", body = Position)),
)]
pub(super) async fn position(reader: Reader, id: DeviceId) -> Reply {
    let mut body = Vec::new();
    let fleet = &reader.services().fleet;
    let device = reader.look_up(&id?)?;
    if !MarkerWriter::new(&reader).write(&device, &fleet.moment(), |_| true, &mut body) {
        return Err(ApiError::not_found("the device has sent no valid fix"));
    }
    Ok(json_response(body))
}
