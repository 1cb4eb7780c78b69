//! Holds the fleet report, from its cache and its views, against the rules run on the stored fixes.

use std::collections::BTreeSet;

use jiff::ToSpan;
use serde_json::Value;

use super::checks::Found;
use super::model::{Fixes, Standing};
use super::{START, Simulation};
use crate::fix::{Attributes, Fix, TimeRange};
use crate::fleet::Groups;
use crate::query::FleetRequest;
use crate::report::{JourneyBuilder, Silence, Totals};

const DAYS: i32 = 5;

impl Simulation {
    /// The same days each time, so that the cache and the views have a chance to be wrong.
    pub(super) fn report_request(&self) -> FleetRequest {
        let last = START.date_in(&self.config.zone());
        FleetRequest {
            first: last - (DAYS - 1).days(),
            last,
            reader: Groups::ALL,
            group: None,
            subject: None,
            order: None,
        }
    }

    fn expected_totals(&self, stored: &Fixes) -> Totals {
        let rules = self.config.query().rules;
        let zone = self.config.zone();
        let mut totals = Totals::default();
        let mut last = None;
        let request = self.report_request();
        let mut dates: BTreeSet<_> = stored.iter().map(|fix| fix.time.date_in(&zone)).collect();
        dates.extend(request.first.series(1.day()).take(DAYS as usize));
        for &date in dates.range(..=request.last) {
            let day = TimeRange::of_dates(date, date, &zone);
            let in_sight = stored
                .iter()
                .filter(|fix| rules.sight_of(day).contains(fix.time));
            let attributes = Attributes(&[]);
            let mut builder = JourneyBuilder::new(rules, day);
            builder.push(&in_sight.map(|&point| Fix { point, attributes }).collect());
            let mut journey = builder.finish();
            if let Some((last, woke)) = last.zip(journey.woke) {
                journey.totals.gap_m += Silence::between(last, woke, &rules).gap_m;
            }
            last = journey.last.or(last);
            if date >= request.first {
                totals += journey.totals;
            }
        }
        totals
    }

    /// `rows` are the device's: one for each vehicle that it was in.
    pub(super) fn check_report(&self, id: &str, found: &Found, rows: &[&Value]) {
        let request = self.report_request();
        let range = TimeRange::of_dates(request.first, request.last, &self.config.zone());
        let counted = found
            .stored
            .iter()
            .filter(|fix| fix.valid && range.contains(fix.time));
        let counted: Fixes = counted.copied().collect();
        let device = &self.model.devices[id];
        if rows.is_empty() {
            return assert!(
                counted.is_empty() && device.standing != Standing::Approved,
                "{id} has no row"
            );
        }
        let sum = |key: &str| {
            rows.iter()
                .map(|row| row[key].as_u64().unwrap())
                .sum::<u64>()
        };
        let may_count = device
            .sent
            .iter()
            .filter(|fix| device.may_show(fix) && range.contains(fix.time));
        assert!(
            sum("fixes") <= may_count.count() as u64,
            "the report counts removed fixes of {id}"
        );
        let says_complete = rows.iter().all(|row| row["complete"] == true);
        if self.is_settled(id) || says_complete {
            let expected = self.expected_totals(&found.stored);
            assert_eq!(
                ["fixes", "distance_m", "gap_m"].map(sum),
                [counted.len() as u64, expected.distance_m, expected.gap_m],
                "{id}'s fixes, distance and gaps in the report"
            );
            self.check_vehicles_fixes(id, &counted, rows);
        }
        self.check_complete(id, found, range, says_complete);
    }
}
