//! One vehicle: what a depot says of it, and which trackers it has carried when.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Checked, Original, check_label, check_name};
use crate::db::Record;
use crate::fix::{Millis, TimeRange};
use crate::format::csv::normalise;

/// Those of a sheet of vehicles, in which every other column is a field.
pub(crate) const VEHICLE_COLUMNS: [&str; 6] =
    ["vehicle", "group", "tracker", "from", "to", "retired"];
const MAX_FIELD_BYTES: usize = 2048;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Vehicle {
    pub name: String,
    pub group: Option<String>,
    pub fields: BTreeMap<String, String>,
    /// In order, and never overlapping.
    pub(super) assignments: Vec<Assignment>,
    pub retired: Option<Retirement>,
    #[serde(default)]
    pub original: Option<Original>,
}

impl Record for Vehicle {
    const PREFIX: &str = "vehicle/";
    const PLURAL: &str = "vehicles";
    const LIMIT: usize = 200_000;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Assignment {
    pub tracker: String,
    pub range: TimeRange,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Retirement {
    pub date: Date,
    /// The vehicle leaves the map when this begins, and keeps what it drives until it ends.
    /// It is fixed here, so that a change of time zone moves nothing.
    pub(super) day: TimeRange,
}

impl Retirement {
    pub(crate) fn on(date: Date, zone: &TimeZone) -> Self {
        Self {
            date,
            day: TimeRange::of_dates(date, date, zone),
        }
    }
}

/// A time that one tracker spent in one vehicle, or in none.
#[derive(Clone, Debug)]
pub(crate) struct Stint {
    pub device: Arc<str>,
    pub range: TimeRange,
    pub vehicle: Option<Arc<Vehicle>>,
}

impl Stint {
    pub(crate) fn within(&self, range: TimeRange) -> Option<Self> {
        Some(Self {
            range: self.range.overlap(range)?,
            ..self.clone()
        })
    }
}

/// Leaves alone what it does not give. An empty text removes the group or a field.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct VehicleChange {
    pub group: Option<String>,
    pub fields: BTreeMap<String, String>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub(crate) struct VehicleView {
    pub name: String,
    pub group: Option<String>,
    pub fields: BTreeMap<String, String>,
    /// The one that it has now.
    pub tracker: Option<String>,
    pub assignments: Vec<AssignmentView>,
    /// Its last day.
    #[schema(value_type = Option<String>)]
    pub retired: Option<Date>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub(crate) struct AssignmentView {
    pub tracker: String,
    /// Null if it has all of the tracker's past.
    pub from: Option<Millis>,
    /// Null until a later assignment ends it.
    pub to: Option<Millis>,
}

impl Vehicle {
    pub(super) fn apply(&mut self, change: VehicleChange) -> Checked {
        if let Some(group) = change.group {
            check_label("a group", &group)?;
            self.group = Some(group).filter(|group| !group.is_empty());
        }
        for (name, value) in change.fields {
            check_name("a field's name", &name)?;
            if VEHICLE_COLUMNS.contains(&&*normalise(&name)) {
                return Err(format!("{name:?} is a vehicle's own column, and no field"));
            }
            if value.chars().any(|c| c.is_control() && c != '\n') {
                return Err(format!("the field {name:?} holds a control character"));
            }
            match value.is_empty() {
                true => self.fields.remove(&name),
                false => self.fields.insert(name, value),
            };
        }
        let bytes = self
            .fields
            .iter()
            .map(|(name, value)| name.len() + value.len());
        if bytes.sum::<usize>() > MAX_FIELD_BYTES {
            return Err(format!(
                "a vehicle's fields take at most {MAX_FIELD_BYTES} bytes together"
            ));
        }
        Ok(())
    }

    pub(super) fn in_service(&self) -> TimeRange {
        TimeRange {
            from: Millis::MIN,
            to: self.retired.map_or(Millis::MAX, |retired| retired.day.to),
        }
    }

    pub(super) fn has_had_a_tracker(&self) -> bool {
        !self.assignments.is_empty()
    }

    pub(crate) fn tracker_at(&self, time: Millis) -> Option<&str> {
        let mut assignments = self.assignments.iter();
        let found = assignments.find(|assignment| assignment.range.contains(time))?;
        self.in_service().contains(time).then_some(&found.tracker)
    }

    /// In order, and cut to `range`.
    pub(crate) fn stints(self: &Arc<Self>, range: TimeRange) -> impl Iterator<Item = Stint> {
        self.assignments.iter().filter_map(move |assignment| {
            Some(Stint {
                range: assignment
                    .range
                    .overlap(self.in_service())?
                    .overlap(range)?,
                device: assignment.tracker.as_str().into(),
                vehicle: Some(self.clone()),
            })
        })
    }

    /// The same vehicle, as if it had had no other trackers.
    pub(crate) fn with_only(&self, stints: &[Stint]) -> Self {
        let assignment = |stint: &Stint| Assignment {
            tracker: stint.device.to_string(),
            range: stint.range,
        };
        Self {
            assignments: stints.iter().map(assignment).collect(),
            ..self.clone()
        }
    }

    pub(crate) fn view(&self, now: Millis) -> VehicleView {
        let view = |Assignment { tracker, range }: &Assignment| AssignmentView {
            tracker: tracker.clone(),
            from: Some(range.from).filter(|from| *from > Millis::MIN),
            to: Some(range.to).filter(|to| *to < Millis::MAX),
        };
        VehicleView {
            name: self.name.clone(),
            group: self.group.clone(),
            fields: self.fields.clone(),
            tracker: self.tracker_at(now).map(str::to_owned),
            assignments: self.assignments.iter().map(view).collect(),
            retired: self.retired.map(|retired| retired.date),
        }
    }
}
