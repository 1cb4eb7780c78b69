//! What people read, by vehicle: the log book, the report by day, and the report's totals.
//!
//! A book is written a vehicle at a time as its reader takes it, so it is never whole in memory and
//! never cached. The stored views are what make it cheap.

mod by_day;
mod by_vehicle;
mod logbook;
mod writer;

use std::collections::BTreeSet;
use std::io::{self, Write};

use super::days::dates;
use super::fleet_report::FleetRow;
use super::report_order::ranks_of;
use super::roster::{Roster, RosterEntry};
use super::{FleetReport, FleetRequest, Queries};
use crate::derive::DayTotals;
use crate::fix::{Millis, TimeRange};
use crate::format::table::TableFormat;
use crate::store::{Result, Selection};
pub(crate) use by_day::DayRow;
pub(crate) use logbook::{LogbookRow, edge_note};
use writer::BookWriter;
pub(crate) use writer::INCOMPLETE;

/// From this share of the register on, it is quicker to bring whole dates up to date first.
const LARGE_SHARE: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum BookKind {
    Logbook,
    ByDay,
    ByVehicle,
}

/// An error ends the work, as when the reader has left.
pub(crate) type MayGoOn<'a> = &'a (dyn Fn() -> io::Result<()> + Sync);

pub(crate) struct Book<'a> {
    queries: &'a Queries,
    request: &'a FleetRequest,
    may_go_on: MayGoOn<'a>,
    contents: Contents<'a>,
    /// As far as is known before it is written.
    pub complete: bool,
}

enum Contents<'a> {
    Logbook(Roster<'a>),
    ByDay(Roster<'a>),
    ByVehicle(FleetReport),
}

impl<'a> Book<'a> {
    pub(crate) fn prepare(
        queries: &'a Queries,
        request: &'a FleetRequest,
        kind: BookKind,
        may_go_on: MayGoOn<'a>,
    ) -> Result<Self> {
        let roster = || full_roster(queries, request, may_go_on);
        let contents = match kind {
            BookKind::Logbook => Contents::Logbook(roster()?),
            BookKind::ByDay => Contents::ByDay(roster()?),
            BookKind::ByVehicle => {
                Contents::ByVehicle(FleetReport::new(queries, request, &|| may_go_on().is_ok())?)
            }
        };
        may_go_on()?;
        let complete = match &contents {
            Contents::Logbook(roster) | Contents::ByDay(roster) => {
                is_complete(queries, request, roster)?
            }
            Contents::ByVehicle(report) => report.complete,
        };
        Ok(Self {
            queries,
            request,
            may_go_on,
            contents,
            complete,
        })
    }

    /// As JSON, without a format. Says whether it was complete.
    pub(crate) fn write(
        &self,
        format: Option<TableFormat>,
        sink: &mut (dyn Write + Send),
    ) -> Result<bool> {
        let catalogue = self.queries.fleet.catalogue.current();
        match &self.contents {
            Contents::Logbook(roster) => {
                let mut writer =
                    BookWriter::new(self, &logbook::LAYOUT, field_names(roster), format, sink)?;
                for entry in by_vehicle_and_time(roster) {
                    logbook::write(self, &roster.catalogue, entry, &mut writer)?;
                }
                Ok(writer.finish()?)
            }
            Contents::ByDay(roster) => {
                let mut writer =
                    BookWriter::new(self, &by_day::LAYOUT, field_names(roster), format, sink)?;
                let entries = self.in_requested_order(by_vehicle_and_time(roster))?;
                for of_vehicle in entries.chunk_by(|a, b| a.vehicle_key() == b.vehicle_key()) {
                    by_day::write(self, of_vehicle, &mut writer)?;
                }
                Ok(writer.finish()?)
            }
            Contents::ByVehicle(report) => {
                by_vehicle::write(self, &catalogue, report, format, sink)
            }
        }
    }

    /// Vehicles go by their totals over all of the days.
    fn in_requested_order<'e>(
        &self,
        mut entries: Vec<&'e RosterEntry>,
    ) -> Result<Vec<&'e RosterEntry>> {
        if self.request.order.is_some() {
            let report =
                FleetReport::new(self.queries, self.request, &|| (self.may_go_on)().is_ok())?;
            let ranks = ranks_of(report.devices.iter().map(FleetRow::vehicle_key));
            entries.sort_by_cached_key(|entry| ranks.get(&entry.vehicle_key()).copied());
        }
        Ok(entries)
    }
}

/// With the devices that are known only by their fixes, and with its views up to date if it is large.
fn full_roster<'a>(
    queries: &'a Queries,
    request: &'a FleetRequest,
    may_go_on: MayGoOn<'_>,
) -> Result<Roster<'a>> {
    let mut roster = Roster::new(queries, request);
    let is_large = roster.by_device.len() * LARGE_SHARE > queries.fleet.register.len();
    if request.is_for_all() || (is_large && request.subject.is_none()) {
        for date in dates(request.first, request.last) {
            let is_wanted = |device: &str| roster.may_cover(device);
            let views = queries
                .views
                .on_date::<DayTotals>(date, is_wanted, || may_go_on().is_ok())?;
            may_go_on()?;
            let with_fixes = views.iter().filter(|(_, view)| view.value.totals.fixes > 0);
            with_fixes.for_each(|(device, _)| roster.add_if_unknown(device));
        }
    }
    Ok(roster)
}

fn is_complete(queries: &Queries, request: &FleetRequest, roster: &Roster<'_>) -> Result<bool> {
    let mut entries = roster.by_device.values().flatten();
    if !roster.have_the_departed_arrived() || !entries.all(|entry| entry.has_arrived) {
        return Ok(false);
    }
    let read = queries
        .settings
        .rules
        .sight_of(request.range(&queries.settings.zone));
    let and_before = TimeRange {
        from: Millis::MIN,
        ..read
    };
    let snapshot = queries.store.snapshot();
    if snapshot.is_whole(&Selection::all(and_before)) {
        return Ok(true);
    }
    for device in roster.by_device.keys() {
        let is_whole = |times| snapshot.is_whole(&Selection::device(device, times));
        // Earlier damage matters only if it may hide where the tracker fell asleep.
        if !is_whole(read)
            || !(is_whole(and_before)
                || queries
                    .last_position_before(device, request.first)?
                    .is_whole)
        {
            return Ok(false);
        }
    }
    Ok(!request.is_for_all() || snapshot.is_whole(&Selection::all(read)))
}

fn by_vehicle_and_time<'a>(roster: &'a Roster<'_>) -> Vec<&'a RosterEntry> {
    let mut entries: Vec<_> = roster.by_device.values().flatten().collect();
    entries.sort_by_key(|entry| (entry.vehicle_key(), entry.stint.range.from));
    entries
}

fn field_names(roster: &Roster<'_>) -> BTreeSet<String> {
    let entries = roster.by_device.values().flatten();
    let vehicles = entries.filter_map(|entry| entry.stint.vehicle.as_ref());
    vehicles
        .flat_map(|vehicle| vehicle.fields.keys().cloned())
        .collect()
}
