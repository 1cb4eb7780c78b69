//! A row for each trip.

use std::sync::Arc;

use serde::Serialize;
use utoipa::ToSchema;

use super::Book;
use super::writer::{BookWriter, Layout, RowHead};
use crate::fix::Millis;
use crate::fleet::{Catalogue, is_fmb640};
use crate::format::table::Cell;
use crate::query::roster::RosterEntry;
use crate::report::{Trip, Waypoint};
use crate::store::Result;

pub(super) const LAYOUT: Layout = Layout {
    title: "Log book",
    key: "trips",
    columns: &[&[
        "driver",
        "start",
        "end",
        "from",
        "to",
        "distance_{unit}",
        "driving",
        "idle",
        "odometer_{unit}",
        "note",
        "tracker",
    ]],
};

#[derive(Serialize, ToSchema)]
pub(crate) struct LogbookRow<'a> {
    vehicle: &'a str,
    /// False for a tracker that was in no vehicle, and so is its own.
    assigned: bool,
    device: &'a str,
    group: Option<&'a str>,
    /// The name of the driver's key, or else the key.
    driver: Option<&'a str>,
    start: Millis,
    end: Millis,
    from: String,
    to: String,
    distance_m: u64,
    driving_seconds: u64,
    /// On the way, and before and after it while the engine ran.
    idle_seconds: u64,
    /// The last that the tracker reported on the trip.
    odometer_m: Option<u64>,
    max_speed_kmh: Option<f64>,
    /// It is the rest of a trip: from before the period, or with another driver or vehicle.
    began_earlier: bool,
    continues: bool,
    complete: bool,
}

/// A trip that the next day may add to.
struct OpenTrip {
    trip: Trip,
    is_whole: bool,
}

pub(super) fn write(
    book: &Book<'_>,
    catalogue: &Catalogue,
    entry: &RosterEntry,
    writer: &mut BookWriter<'_>,
) -> Result<()> {
    let mut open: Option<OpenTrip> = None;
    book.queries.each_day(entry, |day| {
        (book.may_go_on)()?;
        writer.complete &= day.is_whole;
        for mut trip in day.record.trips()? {
            if day.record.woke == Some(trip.from) {
                trip.slept_at = day.slept_at;
            }
            let next = match &mut open {
                Some(open) => {
                    let next = open.trip.join(trip);
                    open.is_whole &= next.is_some() || day.is_whole;
                    next
                }
                None => Some(trip),
            };
            let is_whole = day.is_whole;
            if let Some(ended) = next.and_then(|trip| open.replace(OpenTrip { trip, is_whole })) {
                write_row(book, catalogue, entry, ended, writer)?;
            }
        }
        Ok(())
    })?;
    open.map_or(Ok(()), |last| {
        write_row(book, catalogue, entry, last, writer)
    })
}

fn write_row(
    book: &Book<'_>,
    catalogue: &Catalogue,
    entry: &RosterEntry,
    OpenTrip { trip, is_whole }: OpenTrip,
    writer: &mut BookWriter<'_>,
) -> Result<()> {
    if trip.distance_m == 0 {
        return Ok(());
    }
    let reader = &book.request.reader;
    let name_of = |place: Waypoint| {
        book.queries
            .name_of_place(catalogue, place.lat, place.lon, reader)
    };
    let vehicle_at = |time| {
        catalogue
            .vehicles
            .carrying(&entry.stint.device, time)
            .map(Arc::as_ptr)
    };
    // The tracker may have fallen asleep in another vehicle.
    let slept_at = trip
        .slept_at
        .filter(|place| vehicle_at(place.time) == vehicle_at(trip.to.time));
    let row = LogbookRow {
        vehicle: entry.vehicle_name(),
        assigned: entry.stint.vehicle.is_some(),
        device: &entry.stint.device,
        group: entry.group.as_deref(),
        driver: trip
            .driver_key
            .as_deref()
            .map(|key| catalogue.drivers.name_of(key)),
        start: trip.from.time.max(entry.stint.range.from),
        end: trip.to.time,
        from: name_of(slept_at.unwrap_or(trip.from)),
        to: name_of(trip.to),
        distance_m: trip.distance_m,
        driving_seconds: trip.driving_seconds,
        idle_seconds: trip.idle_seconds,
        // What that family sends under the odometer's id is something else.
        odometer_m: trip
            .odometer_m
            .filter(|_| !is_fmb640(entry.model.as_deref())),
        max_speed_kmh: trip.max_speed_kmh,
        began_earlier: trip.began_earlier,
        continues: trip.continues,
        complete: is_whole && entry.has_arrived,
    };
    let cells = [
        Cell::text_or_empty(row.driver),
        Cell::Time(row.start),
        Cell::Time(row.end),
        Cell::Text(&row.from),
        Cell::Text(&row.to),
        Cell::Metres(row.distance_m),
        Cell::Seconds(row.driving_seconds),
        Cell::Seconds(row.idle_seconds),
        row.odometer_m.map_or(Cell::Empty, Cell::Metres),
        Cell::text_or_empty(edge_note(row.began_earlier, row.continues)),
        Cell::Text(row.device),
    ];
    Ok(writer.add(
        RowHead::of(entry, row.distance_m, row.complete),
        &row,
        &cells,
    )?)
}

/// For a trip or a stop that is only a part of one.
pub(crate) fn edge_note(began_earlier: bool, continues: bool) -> Option<&'static str> {
    match (began_earlier, continues) {
        (true, true) => Some("began earlier, continues"),
        (true, false) => Some("began earlier"),
        (false, true) => Some("continues"),
        (false, false) => None,
    }
}
