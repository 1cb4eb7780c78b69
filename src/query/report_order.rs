//! Puts a report's vehicles in order of one of their figures or names, as the app's table does.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::sync::LazyLock;

use icu_collator::preferences::CollationNumericOrdering;
use icu_collator::{Collator, CollatorBorrowed, CollatorPreferences};

use super::fleet_report::FleetRow;
use super::roster::VehicleKey;
use crate::report::Totals;

/// As a browser sorts: "Łódź" among the Ls, and "Van 2" before "Van 10".
static NAME_ORDER: LazyLock<CollatorBorrowed<'static>> = LazyLock::new(|| {
    let mut preferences = CollatorPreferences::default();
    preferences.numeric_ordering = Some(CollationNumericOrdering::True);
    Collator::try_new(preferences, Default::default()).expect("the default order is built in")
});

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub(crate) enum SortColumn {
    Name,
    Group,
    Distance,
    Driving,
    Trips,
    Engine,
    Idle,
    Gaps,
    Carried,
    Fixes,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ReportOrder {
    pub column: SortColumn,
    pub is_descending: bool,
}

struct VehicleSum<'a> {
    key: VehicleKey<'a>,
    name: &'a str,
    group: &'a str,
    totals: Totals,
}

impl SortColumn {
    fn compare(self, a: &VehicleSum<'_>, b: &VehicleSum<'_>) -> Ordering {
        let by = |figure: fn(&Totals) -> u64| figure(&a.totals).cmp(&figure(&b.totals));
        match self {
            Self::Name => NAME_ORDER.compare(a.name, b.name),
            Self::Group => NAME_ORDER.compare(a.group, b.group),
            Self::Distance => by(|totals| totals.distance_m),
            Self::Driving => by(|totals| totals.driving_seconds),
            Self::Trips => by(|totals| totals.trips),
            Self::Engine => by(|totals| totals.engine_seconds),
            Self::Idle => by(|totals| totals.idle_seconds),
            Self::Gaps => by(|totals| totals.gap_m),
            Self::Carried => by(|totals| totals.carried_m),
            Self::Fixes => by(|totals| totals.fixes),
        }
    }
}

impl ReportOrder {
    /// Keeps each vehicle's rows together, and equal vehicles in the order that they had.
    pub(super) fn sort(self, rows: &[FleetRow]) -> Vec<FleetRow> {
        let mut vehicles = sum_by_vehicle(rows);
        vehicles.sort_by(|a, b| match self.is_descending {
            true => self.column.compare(b, a),
            false => self.column.compare(a, b),
        });
        let ranks = ranks_of(vehicles.iter().map(|vehicle| vehicle.key));
        let mut sorted: Vec<_> = rows.iter().collect();
        sorted.sort_by_cached_key(|row| ranks[&row.vehicle_key()]);
        sorted.into_iter().cloned().collect()
    }
}

/// For each vehicle, a number that rises with its place in the sequence.
pub(super) fn ranks_of<'a>(
    keys: impl Iterator<Item = VehicleKey<'a>>,
) -> HashMap<VehicleKey<'a>, usize> {
    keys.zip(0..).collect()
}

fn sum_by_vehicle(rows: &[FleetRow]) -> Vec<VehicleSum<'_>> {
    let mut vehicles = Vec::new();
    let mut places = HashMap::new();
    for row in rows {
        let place = *places.entry(row.vehicle_key()).or_insert_with(|| {
            vehicles.push(VehicleSum {
                key: row.vehicle_key(),
                name: &row.vehicle,
                group: row.group.as_deref().unwrap_or_default(),
                totals: Totals::default(),
            });
            vehicles.len() - 1
        });
        vehicles[place].totals += row.totals;
    }
    vehicles
}
