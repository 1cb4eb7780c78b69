//! Every tracker's trips on one date, cut at its edges and at each change of vehicle, so that they add
//! up to the report of any period.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::civil::Date;

use super::{Queries, trips};
use crate::derive::DayTotals;
use crate::fix::{Millis, TimeRange, Track};
use crate::fleet::{Catalogue, Groups, Stint};
use crate::report::{JourneyBuilder, Trip, Waypoint};
use crate::store::{self, Selection};

pub(crate) struct DayTrip {
    pub device: Arc<str>,
    pub start: Millis,
    /// Where the vehicle had stood.
    pub from: Waypoint,
    pub from_place: String,
    pub to_place: String,
    pub driver: Option<String>,
    pub trip: Trip,
}

/// The same from fixes that are not in the store.
pub(crate) struct TripFolding<'a> {
    queries: &'a Queries,
    catalogue: Arc<Catalogue>,
    day: TimeRange,
    by_device: BTreeMap<Arc<str>, Vec<(Stint, JourneyBuilder)>>,
}

impl Queries {
    /// Some are missing if `may_go_on` has said no.
    pub(crate) fn trips_on<E: From<store::Error>>(
        &self,
        date: Date,
        may_go_on: impl FnMut() -> bool,
        visit: &mut impl FnMut(DayTrip) -> Result<(), E>,
    ) -> Result<(), E> {
        let folding = self.fold_trips_on(date);
        for (device, view) in self.views.on_date::<DayTotals>(date, |_| true, may_go_on)? {
            for stint in folding
                .catalogue
                .vehicles
                .stints_of(&device.into(), folding.day)
            {
                let trips = match stint.range == folding.day {
                    true => view.value.trips().map_err(store::Error::from)?,
                    false => self.trips_in_part_of(folding.day, &stint)?,
                };
                folding.describe(&stint, trips, visit)?;
            }
        }
        Ok(())
    }

    fn trips_in_part_of(&self, day: TimeRange, stint: &Stint) -> store::Result<Vec<Trip>> {
        let rules = self.settings.rules;
        let selection = Selection::device(&stint.device, rules.sight_of(day));
        self.store.read(|snapshot| {
            let mut builder = JourneyBuilder::for_part_of(rules, day, stint.range);
            trips::fold(snapshot, &selection, &mut builder)?;
            Ok(builder.finish().trips)
        })
    }

    pub(crate) fn fold_trips_on(&self, date: Date) -> TripFolding<'_> {
        TripFolding {
            queries: self,
            catalogue: self.fleet.catalogue.current(),
            day: TimeRange::of_dates(date, date, &self.settings.zone),
            by_device: BTreeMap::new(),
        }
    }
}

impl TripFolding<'_> {
    /// Each device's fixes come in order.
    pub(crate) fn add(&mut self, device: &str, fixes: &Track) {
        let rules = self.queries.settings.rules;
        let sight = rules.sight_of(self.day);
        let mut in_sight = fixes.clone();
        in_sight.retain(|point| sight.contains(point.time));
        let builders = self
            .by_device
            .entry(device.into())
            .or_insert_with_key(|id| {
                let stints = self.catalogue.vehicles.stints_of(id, self.day).into_iter();
                let with_builder = |stint: Stint| {
                    let builder = JourneyBuilder::for_part_of(rules, self.day, stint.range);
                    (stint, builder)
                };
                stints.map(with_builder).collect()
            });
        for (_, builder) in builders {
            builder.push(&in_sight);
        }
    }

    pub(crate) fn finish<E>(
        mut self,
        visit: &mut impl FnMut(DayTrip) -> Result<(), E>,
    ) -> Result<(), E> {
        for (stint, builder) in std::mem::take(&mut self.by_device).into_values().flatten() {
            self.describe(&stint, builder.finish().trips, visit)?;
        }
        Ok(())
    }

    fn describe<E>(
        &self,
        stint: &Stint,
        trips: Vec<Trip>,
        visit: &mut impl FnMut(DayTrip) -> Result<(), E>,
    ) -> Result<(), E> {
        let name_of = |place: Waypoint| {
            self.queries
                .name_of_place(&self.catalogue, place.lat, place.lon, &Groups::ALL)
        };
        for trip in trips.into_iter().filter(|trip| trip.distance_m > 0) {
            let from = trip.slept_at.unwrap_or(trip.from);
            let key = trip.driver_key.as_deref();
            visit(DayTrip {
                device: stint.device.clone(),
                start: trip.from.time.max(stint.range.from),
                from,
                from_place: name_of(from),
                to_place: name_of(trip.to),
                driver: key.map(|key| self.catalogue.drivers.name_of(key).to_owned()),
                trip,
            })?;
        }
        Ok(())
    }
}
