//! A row for each vehicle and day.

use std::collections::BTreeMap;

use jiff::civil::Date;
use serde::Serialize;
use utoipa::ToSchema;

use super::Book;
use super::writer::{BookWriter, Layout, RowHead};
use crate::format::table::Cell;
use crate::query::days::Figures;
use crate::query::roster::RosterEntry;
use crate::report::Totals;
use crate::store::Result;

pub(super) const LAYOUT: Layout = Layout {
    title: "By day",
    key: "days",
    columns: &[&["date"], &TOTALS_COLUMNS, &["tracker"]],
};
pub(super) const TOTALS_COLUMNS: [&str; 8] = [
    "trips",
    "distance_{unit}",
    "driving",
    "engine",
    "idle",
    "gap_{unit}",
    "carried_{unit}",
    "fixes",
];

#[derive(Serialize, ToSchema)]
pub(crate) struct DayRow<'a> {
    vehicle: &'a str,
    assigned: bool,
    #[schema(value_type = String)]
    date: Date,
    /// The tracker that it had last on that day.
    device: &'a str,
    group: Option<&'a str>,
    #[serde(flatten)]
    figures: Figures,
    complete: bool,
}

/// In the order of [`TOTALS_COLUMNS`].
pub(super) fn cells_of(totals: &Totals) -> [Cell<'static>; 8] {
    [
        Cell::Count(totals.trips),
        Cell::Metres(totals.distance_m),
        Cell::Seconds(totals.driving_seconds),
        Cell::Seconds(totals.engine_seconds),
        Cell::Seconds(totals.idle_seconds),
        Cell::Metres(totals.gap_m),
        Cell::Metres(totals.carried_m),
        Cell::Count(totals.fixes),
    ]
}

/// `entries` are one vehicle's, in order.
pub(super) fn write(
    book: &Book<'_>,
    entries: &[&RosterEntry],
    writer: &mut BookWriter<'_>,
) -> Result<()> {
    let mut days = BTreeMap::new();
    for &entry in entries {
        book.queries.each_day(entry, |day| {
            (book.may_go_on)()?;
            writer.complete &= day.is_whole;
            if entry.is_listed || day.record.totals != Totals::default() {
                let (last, totals, complete) =
                    days.entry(day.date)
                        .or_insert((entry, Totals::default(), true));
                *last = entry;
                *totals += day.record.totals;
                *complete &= day.is_whole && entry.has_arrived;
            }
            Ok(())
        })?;
    }
    for (date, (entry, totals, complete)) in days {
        let row = DayRow {
            vehicle: entry.vehicle_name(),
            assigned: entry.stint.vehicle.is_some(),
            date,
            device: &entry.stint.device,
            group: entry.group.as_deref(),
            figures: totals.into(),
            complete,
        };
        let cells = [
            &[Cell::Date(date)][..],
            &cells_of(&totals),
            &[Cell::Text(row.device)],
        ]
        .concat();
        writer.add(
            RowHead::of(entry, totals.distance_m, complete),
            &row,
            &cells,
        )?;
    }
    Ok(())
}
