//! Trackers move between vehicles, and each fix must count for the one that had it.

use serde_json::Value;

use super::Simulation;
use super::model::Fixes;
use super::sending::DAY_MS;
use crate::fix::{Millis, TimeRange};
use crate::ops::vehicles::{EditVehicle, VehicleEdit};
use crate::ops::{Error, Operation, Reporter};

const VEHICLES: [&str; 2] = ["Bus", "Van"];

/// The vehicle, the start, the end and the tracker. They sort as the catalogue lists them.
pub(super) type Assignments = Vec<(String, Millis, Millis, String)>;

/// None if it must be refused.
fn with_assignment(
    before: &Assignments,
    vehicle: &str,
    tracker: &str,
    from: Millis,
) -> Option<Assignments> {
    let mut after = before.clone();
    for (own_vehicle, start, end, own_tracker) in &mut after {
        if own_vehicle == vehicle || own_tracker == tracker {
            (*start < from).then_some(())?;
            *end = from.min(*end);
        }
    }
    after.push((vehicle.to_owned(), from, Millis::MAX, tracker.to_owned()));
    after.sort();
    Some(after)
}

impl Simulation {
    pub(super) fn assignments(&self) -> Assignments {
        let mut found = Assignments::new();
        for vehicle in self
            .node()
            .services
            .fleet
            .catalogue
            .current()
            .vehicles
            .iter()
        {
            for stint in vehicle.stints(TimeRange::ALL) {
                let TimeRange { from, to } = stint.range;
                found.push((vehicle.name.clone(), from, to, stint.device.to_string()));
            }
        }
        found
    }

    pub(super) fn assign(&mut self) {
        let vehicle = self.random.choice(VEHICLES).unwrap();
        let tracker = self.any_device();
        let from = self.true_time().plus(-self.random.i64(0..6 * DAY_MS));
        self.tell("assign", (vehicle, tracker, from));
        let catalogue = self.node().services.fleet.catalogue.current();
        let mut edits = Vec::from_iter(
            catalogue
                .vehicles
                .get(vehicle)
                .is_none()
                .then_some(VehicleEdit::Add),
        );
        edits.push(VehicleEdit::Assign {
            tracker: tracker.to_owned(),
            range: TimeRange {
                from,
                to: Millis::MAX,
            },
        });
        let operation = EditVehicle {
            name: vehicle.to_owned(),
            edits,
        };
        let Some(after) = with_assignment(&self.model.assignments, vehicle, tracker, from) else {
            let refused = operation.run(&self.node().services, &mut Reporter::silent());
            return assert!(
                matches!(refused, Err(Error::Invalid(_))),
                "an overlap was let in"
            );
        };
        let succeeded = self.attempt_operation(operation).is_some();
        if !succeeded {
            // The write may be in the log, which is why a server starts again after such a failure.
            self.restart();
        }
        if succeeded || self.assignments() == after {
            self.model.assignments = after;
        }
    }

    /// `rows` are the device's, and `fixes` those of its fixes that they should count.
    pub(super) fn check_vehicles_fixes(&self, id: &str, fixes: &Fixes, rows: &[&Value]) {
        for vehicle in VEHICLES {
            let had_it = |time: Millis| {
                let mut assignments = self.model.assignments.iter();
                assignments.any(|(own, from, to, tracker)| {
                    own == vehicle && tracker == id && (*from..*to).contains(&time)
                })
            };
            let row = rows.iter().find(|row| row["vehicle"] == vehicle);
            assert_eq!(
                row.map_or(0, |row| row["fixes"].as_u64().unwrap()),
                fixes.iter().filter(|fix| had_it(fix.time)).count() as u64,
                "{id}'s fixes in {vehicle}"
            );
        }
    }
}
