//! All vehicles. At any instant a tracker is in at most one, and a vehicle has at most one tracker.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::vehicle::Assignment;
use super::{Checked, Retirement, Stint, Vehicle, VehicleChange, check_name};
use crate::db::{self, Db, Table};
use crate::fix::{Millis, TimeRange, check_device_id};

/// Each is a column of every log book.
pub(super) const MAX_FIELD_NAMES: usize = 64;
const MAX_ASSIGNMENTS: usize = 1000;

#[derive(Clone)]
pub(crate) struct Vehicles {
    pub(super) by_name: Table<Vehicle>,
    /// The names of the vehicles that each tracker has been in.
    by_tracker: Arc<BTreeMap<Arc<str>, BTreeSet<String>>>,
}

impl Vehicles {
    pub(super) fn open(db: &Db) -> db::Result<Self> {
        let by_name = Table::open(db)?;
        let mut vehicles = Self {
            by_name: by_name.clone(),
            by_tracker: Arc::default(),
        };
        by_name.values().for_each(|vehicle| vehicles.index(vehicle));
        Ok(vehicles)
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Arc<Vehicle>> {
        self.by_name.get(name)
    }

    /// In order of name.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Arc<Vehicle>> {
        self.by_name.values()
    }

    /// All that have ever been assigned.
    pub(crate) fn trackers(&self) -> impl Iterator<Item = &Arc<str>> {
        self.by_tracker.keys()
    }

    /// Those that another edition lacks, or has in another form.
    pub(crate) fn not_in(&self, other: &Self) -> impl Iterator<Item = &Arc<Vehicle>> {
        self.by_name
            .not_in(&other.by_name)
            .map(|(_, vehicle)| vehicle)
    }

    fn that_had(&self, tracker: &str) -> impl Iterator<Item = &Arc<Vehicle>> {
        let names = self.by_tracker.get(tracker).into_iter().flatten();
        names.filter_map(|name| self.get(name))
    }

    /// Those that have the tracker at any time in `range`, even past their retirement.
    pub(crate) fn assigned(
        &self,
        tracker: &str,
        range: TimeRange,
    ) -> impl Iterator<Item = &Arc<Vehicle>> {
        let overlaps =
            move |one: &Assignment| one.tracker == tracker && one.range.overlap(range).is_some();
        self.that_had(tracker)
            .filter(move |vehicle| vehicle.assignments.iter().any(overlaps))
    }

    pub(crate) fn carrying(&self, tracker: &str, time: Millis) -> Option<&Arc<Vehicle>> {
        self.that_had(tracker)
            .find(|vehicle| vehicle.tracker_at(time) == Some(tracker))
    }

    /// Whether the tracker is in a retired vehicle, as far as anyone has said.
    pub(crate) fn has_retired(&self, tracker: &str, now: Millis) -> bool {
        self.that_had(tracker).any(|vehicle| {
            let is_in_it = |assignment: &Assignment| {
                assignment.tracker == tracker && assignment.range.contains(now)
            };
            let is_retired = vehicle
                .retired
                .is_some_and(|retired| retired.day.from <= now);
            is_retired && vehicle.assignments.iter().any(is_in_it)
        })
    }

    /// In order. They cover all of `range`, with no vehicle where the tracker was in none.
    pub(crate) fn stints_of(&self, tracker: &Arc<str>, range: TimeRange) -> Vec<Stint> {
        let of_vehicles = self
            .that_had(tracker)
            .flat_map(|vehicle| vehicle.stints(range));
        let mut stints: Vec<_> = of_vehicles
            .filter(|stint| stint.device == *tracker)
            .collect();
        stints.sort_by_key(|stint| stint.range.from);
        let ends = [range.from]
            .into_iter()
            .chain(stints.iter().map(|stint| stint.range.to));
        let starts = stints
            .iter()
            .map(|stint| stint.range.from)
            .chain([range.to]);
        let between = ends.zip(starts).filter(|(from, to)| from < to);
        let unassigned: Vec<_> = between
            .map(|(from, to)| Stint {
                device: tracker.clone(),
                range: TimeRange { from, to },
                vehicle: None,
            })
            .collect();
        stints.extend(unassigned);
        stints.sort_by_key(|stint| stint.range.from);
        stints
    }

    pub(crate) fn add(&mut self, name: &str) -> Checked {
        self.check_new_name(name)?;
        self.put(Vehicle {
            name: name.to_owned(),
            ..Vehicle::default()
        })
    }

    pub(crate) fn change(&mut self, name: &str, change: VehicleChange) -> Checked {
        let mut vehicle = self.copy_of(name)?;
        vehicle.apply(change)?;
        self.put(vehicle)
    }

    pub(crate) fn rename(&mut self, name: &str, new_name: &str) -> Checked {
        let mut vehicle = self.copy_of(name)?;
        self.check_new_name(new_name)?;
        self.take(name);
        new_name.clone_into(&mut vehicle.name);
        self.put(vehicle)
    }

    /// Only one that has no past.
    pub(crate) fn remove(&mut self, name: &str) -> Checked {
        if self.copy_of(name)?.has_had_a_tracker() {
            return Err(format!(
                "{name:?} has had a tracker, so removing it would change past reports: retire it, or unassign it first"
            ));
        }
        self.take(name);
        Ok(())
    }

    /// With none, it is back in service.
    pub(crate) fn retire(&mut self, name: &str, retirement: Option<Retirement>) -> Checked {
        let mut vehicle = self.copy_of(name)?;
        vehicle.retired = retirement;
        self.put(vehicle)
    }

    /// Ends the earlier assignment of either where this one begins. One that is there already only
    /// takes the new end.
    pub(crate) fn assign(&mut self, name: &str, tracker: &str, range: TimeRange) -> Checked {
        check_device_id(tracker)?;
        if range.from >= range.to {
            return Err(format!(
                "the end, {}, is not after the start, {}",
                range.to, range.from
            ));
        }
        let mut vehicle = self.copy_of(name)?;
        vehicle
            .assignments
            .retain(|same| same.tracker != tracker || same.range.from != range.from);
        let others = self.that_had(tracker).filter(|other| other.name != name);
        for mut other in others
            .map(|other| Vehicle::clone(other))
            .collect::<Vec<_>>()
        {
            make_way(&mut other, range, |assignment| {
                assignment.tracker == tracker
            })?;
            self.put(other)?;
        }
        make_way(&mut vehicle, range, |_| true)?;
        vehicle.assignments.push(Assignment {
            tracker: tracker.to_owned(),
            range,
        });
        vehicle
            .assignments
            .sort_by_key(|assignment| assignment.range.from);
        self.put(vehicle)
    }

    /// Leaves the vehicle without a tracker from that time on.
    pub(crate) fn unassign(&mut self, name: &str, from: Millis) -> Checked {
        let mut vehicle = self.copy_of(name)?;
        vehicle
            .assignments
            .retain(|assignment| assignment.range.from < from);
        for assignment in &mut vehicle.assignments {
            assignment.range.to = assignment.range.to.min(from);
        }
        self.put(vehicle)
    }

    /// The end of the assignment that begins at `from`, if there is one.
    pub(crate) fn end_of(&self, name: &str, tracker: &str, from: Millis) -> Option<Millis> {
        let mut assignments = self.get(name)?.assignments.iter();
        let found = assignments.find(|one| one.tracker == tracker && one.range.from == from);
        found.map(|assignment| assignment.range.to)
    }

    /// Once for a whole edit, since it looks at every vehicle.
    pub(crate) fn check_field_names(&self) -> Checked {
        let names: BTreeSet<_> = self
            .iter()
            .flat_map(|vehicle| vehicle.fields.keys())
            .collect();
        if names.len() > MAX_FIELD_NAMES {
            return Err(format!(
                "all vehicles together have at most {MAX_FIELD_NAMES} different fields"
            ));
        }
        Ok(())
    }

    fn check_new_name(&self, name: &str) -> Checked {
        check_name("a vehicle's name", name)?;
        match self.get(name) {
            Some(_) => Err(format!(
                "there is a vehicle named {name:?} already: `trackyard vehicles set` changes it"
            )),
            None => Ok(()),
        }
    }

    pub(super) fn copy_of(&self, name: &str) -> Checked<Vehicle> {
        let unknown =
            || format!("no vehicle is named {name:?}: `trackyard vehicles list` shows them");
        self.get(name)
            .map(|vehicle| Vehicle::clone(vehicle))
            .ok_or_else(unknown)
    }

    pub(super) fn put(&mut self, vehicle: Vehicle) -> Checked {
        let name = vehicle.name.clone();
        if vehicle.assignments.len() > MAX_ASSIGNMENTS {
            return Err(format!(
                "a vehicle has at most {MAX_ASSIGNMENTS} assignments"
            ));
        }
        if let Some((retired, last)) = vehicle.retired.zip(vehicle.assignments.last())
            && last.range.from >= retired.day.to
        {
            return Err(format!(
                "{name:?} cannot both retire on {} and take the tracker {:?} at {}",
                retired.date, last.tracker, last.range.from
            ));
        }
        self.take(&name);
        self.index(&vehicle);
        self.by_name.put(&name, vehicle).map(drop)
    }

    fn take(&mut self, name: &str) {
        let taken = self.by_name.remove(name);
        for assignment in taken.iter().flat_map(|vehicle| &vehicle.assignments) {
            let by_tracker = Arc::make_mut(&mut self.by_tracker);
            if let Some(names) = by_tracker.get_mut(&*assignment.tracker) {
                names.remove(name);
                if names.is_empty() {
                    by_tracker.remove(&*assignment.tracker);
                }
            }
        }
    }

    fn index(&mut self, vehicle: &Vehicle) {
        for assignment in &vehicle.assignments {
            let by_tracker = Arc::make_mut(&mut self.by_tracker);
            let names = by_tracker
                .entry(assignment.tracker.as_str().into())
                .or_default();
            names.insert(vehicle.name.clone());
        }
    }
}

/// Ends the rival assignment that is under way when `range` begins. One that begins within it, or
/// outlasts it, is an overlap.
fn make_way(
    vehicle: &mut Vehicle,
    range: TimeRange,
    is_rival: impl Fn(&Assignment) -> bool,
) -> Checked {
    for rival in vehicle
        .assignments
        .iter_mut()
        .filter(|rival| is_rival(rival))
    {
        let is_under_way = rival.range.contains(range.from);
        if range.contains(rival.range.from) || (is_under_way && rival.range.to > range.to) {
            let since = match rival.range.from {
                Millis::MIN => "the beginning".to_owned(),
                from => from.to_string(),
            };
            return Err(format!(
                "the assignment overlaps another: {:?} has the tracker {:?} from {since}. Unassign that one first, or change the times",
                vehicle.name, rival.tracker
            ));
        }
        if is_under_way {
            rival.range.to = range.from;
        }
    }
    Ok(())
}
