//! A tracker's or a vehicle's trips and stops, read from a snapshot.

use std::cell::Cell;
use std::ops::ControlFlow;

use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use crate::derive::{DayTotals, View};
use crate::fix::{Degrees, Fix, Millis, TimeRange};
use crate::fleet::{Catalogue, Subject};
use crate::format::ReportFormat;
use crate::format::csv::{CsvReport, ReportCell};
use crate::report::{self, Journey, JourneyBuilder, Rules};
use crate::store::{Direction, Result, Selection, Snapshot};

#[derive(Default, Serialize, ToSchema)]
pub(crate) struct TripsAnswer {
    /// For a vehicle, the last tracker that it had in the range.
    device: String,
    /// If that is what was asked about.
    #[serde(skip_serializing_if = "Option::is_none")]
    vehicle: Option<String>,
    distance_m: u64,
    /// Valid fixes in the range.
    fixes: u64,
    trips: Vec<Trip>,
    stops: Vec<Stop>,
    /// Silences after which the vehicle was somewhere else.
    gaps: Vec<Passage>,
    /// Moves with the ignition off.
    carried: Vec<Passage>,
    /// Steps too fast to have been travelled, which add no distance.
    jumps: Vec<Passage>,
    /// The route's fixes in these periods are false or too coarse, and count for nothing.
    left_out: Vec<Period>,
    /// The trips that began in the range, as a fleet report counts them.
    trip_count: u64,
    driving_seconds: u64,
    gap_m: u64,
    carried_m: u64,
    engine_seconds: u64,
    idle_seconds: u64,
    pub(super) complete: bool,
}

#[derive(Serialize, ToSchema)]
struct Trip {
    start: Millis,
    end: Millis,
    distance_m: u64,
    /// The highest that the device reported.
    #[serde(skip_serializing_if = "Option::is_none")]
    max_speed_kmh: Option<f64>,
    /// The name of the driver's key, or else the key.
    #[serde(skip_serializing_if = "Option::is_none")]
    driver: Option<String>,
    /// It is the rest of a trip, which is counted where it began.
    began_earlier: bool,
    continues: bool,
}

#[derive(Serialize, ToSchema)]
struct Stop {
    start: Millis,
    end: Millis,
    lat: f64,
    lon: f64,
    place: String,
    began_earlier: bool,
    /// Past the range, or for all that is known.
    continues: bool,
}

#[derive(Serialize, ToSchema)]
struct Passage {
    start: Millis,
    end: Millis,
    distance_m: u64,
}

/// Both ends are included.
#[derive(Serialize, ToSchema)]
#[schema(as = LeftOut)]
struct Period {
    start: Millis,
    end: Millis,
}

impl From<report::Period> for Period {
    fn from(report::Period { start, end }: report::Period) -> Self {
        Self { start, end }
    }
}

impl From<report::Passage> for Passage {
    fn from(passage: report::Passage) -> Self {
        Self {
            start: passage.start,
            end: passage.end,
            distance_m: passage.distance_m,
        }
    }
}

pub(super) fn fold(
    snapshot: &Snapshot,
    selection: &Selection,
    builder: &mut JourneyBuilder,
) -> Result<()> {
    snapshot.scan_projected(selection, DayTotals::READS, |chunk| {
        builder.push(chunk.fixes);
        Ok(ControlFlow::Continue(()))
    })
}

/// The times of the fixes that a range's trips go by: those in sight, and on to the nearest position
/// on either side, however long the tracker slept.
pub(super) struct Reach {
    read: TimeRange,
    /// The times at which a new fix could change the trips. A side with no position has no end.
    pub depends_on: TimeRange,
}

impl Reach {
    /// None if finding it means passing over more than `most_fixes` that are no positions.
    pub(super) fn find(
        snapshot: &Snapshot,
        device: &str,
        range: TimeRange,
        rules: Rules,
        most_fixes: u64,
    ) -> Result<Option<Self>> {
        let passed = Cell::new(0);
        let ends_the_search = |fix: Fix<'_>| {
            let is_position = rules.trusts(fix);
            passed.set(passed.get() + u64::from(!is_position));
            is_position || passed.get() > most_fixes
        };
        let before =
            snapshot.nearest_fix(device, Direction::Before, range.from, ends_the_search)?;
        let after = snapshot.nearest_fix(device, Direction::After, range.to, ends_the_search)?;
        if passed.get() > most_fixes {
            return Ok(None);
        }
        let sight = rules.sight_of(range);
        let from = before.map(|time| sight.from.min(time - rules.margin()));
        let to = after.map(|time| sight.to.max(time + rules.margin()));
        Ok(Some(Self {
            read: TimeRange {
                from: from.unwrap_or(sight.from),
                to: to.unwrap_or(sight.to),
            },
            depends_on: TimeRange {
                from: from.unwrap_or(Millis::MIN),
                to: to.unwrap_or(Millis::MAX),
            },
        }))
    }
}

/// Also returns the times at which a new fix could change the answer. None as for [`Reach::find`].
///
/// It reads nothing outside `visible`, since a stop could give away where the tracker was before.
pub(super) fn read_journey(
    snapshot: &Snapshot,
    device: &str,
    range: TimeRange,
    visible: TimeRange,
    rules: Rules,
    most_fixes: u64,
) -> Result<Option<(Journey, TimeRange)>> {
    let Some(reach) = Reach::find(snapshot, device, range, rules, most_fixes)? else {
        return Ok(None);
    };
    let mut builder = JourneyBuilder::new(rules, range);
    let read = reach.read.overlap(visible).unwrap_or(range);
    fold(snapshot, &Selection::device(device, read), &mut builder)?;
    let has_later_position = reach.depends_on.to < visible.to;
    let journey = match has_later_position {
        true => builder.finish(),
        false => builder.finish_at(Millis::now().min(visible.to)),
    };
    Ok(Some((journey, reach.depends_on)))
}

impl TripsAnswer {
    pub(super) fn new(device: String, subject: &Subject, complete: bool) -> Self {
        let is_vehicle = matches!(subject, Subject::Vehicle { .. });
        Self {
            device,
            vehicle: is_vehicle.then(|| subject.name().to_owned()),
            complete,
            ..Self::default()
        }
    }

    pub(super) fn add(
        &mut self,
        journey: Journey,
        range: TimeRange,
        catalogue: &Catalogue,
        name_of_place: impl Fn(Degrees, Degrees) -> String,
    ) {
        let totals = journey.totals;
        self.distance_m += totals.distance_m;
        self.fixes += totals.fixes;
        self.trip_count += totals.trips;
        self.driving_seconds += totals.driving_seconds;
        self.gap_m += totals.gap_m;
        self.carried_m += totals.carried_m;
        self.engine_seconds += totals.engine_seconds;
        self.idle_seconds += totals.idle_seconds;
        let trips = journey.trips.into_iter().filter(|trip| trip.distance_m > 0);
        self.trips.extend(trips.map(|trip| {
            Trip {
                start: trip.from.time.max(range.from),
                end: trip.to.time,
                distance_m: trip.distance_m,
                max_speed_kmh: trip.max_speed_kmh,
                driver: trip
                    .driver_key
                    .map(|key| catalogue.drivers.name_of(&key).to_owned()),
                began_earlier: trip.began_earlier,
                continues: trip.continues,
            }
        }));
        self.stops
            .extend(journey.stops.into_iter().map(|stop| Stop {
                start: stop.start,
                end: stop.end,
                lat: stop.lat.get(),
                lon: stop.lon.get(),
                place: name_of_place(stop.lat, stop.lon),
                began_earlier: stop.began_earlier,
                continues: stop.continues,
            }));
        self.gaps
            .extend(journey.gaps.into_iter().map(Passage::from));
        self.carried
            .extend(journey.carried.into_iter().map(Passage::from));
        self.jumps
            .extend(journey.jumps.into_iter().map(Passage::from));
        self.left_out
            .extend(journey.left_out.into_iter().map(Period::from));
    }

    pub(super) fn encode(&self, format: ReportFormat) -> Vec<u8> {
        match format {
            ReportFormat::Json => serde_json::to_vec(self).expect("plain data"),
            ReportFormat::Csv => self.to_csv(),
        }
    }

    fn to_csv(&self) -> Vec<u8> {
        let mut sheet = CsvReport::new(["start", "end", "distance_m", "max_speed_kmh"]);
        for trip in &self.trips {
            let max_speed_kmh = trip.max_speed_kmh.map(|speed| json!(speed).to_string());
            sheet.add_row([
                ReportCell::Figure(&trip.start),
                ReportCell::Figure(&trip.end),
                ReportCell::Figure(&trip.distance_m),
                ReportCell::Figure(&max_speed_kmh.unwrap_or_default()),
            ]);
        }
        sheet.finish()
    }
}
