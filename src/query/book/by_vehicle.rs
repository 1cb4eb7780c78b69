//! The fleet report, with each vehicle's rows summed into one.

use std::io::Write;

use super::Book;
use super::by_day::{TOTALS_COLUMNS, cells_of};
use super::writer::{BookWriter, Layout, RowHead};
use crate::fleet::Catalogue;
use crate::format::table::{Cell, TableFormat};
use crate::query::FleetReport;
use crate::query::fleet_report::FleetRow;
use crate::report::Totals;
use crate::store::Result;

const LAYOUT: Layout = Layout {
    title: "Report",
    key: "vehicles",
    columns: &[&TOTALS_COLUMNS, &["tracker"]],
};

pub(super) fn write(
    book: &Book<'_>,
    catalogue: &Catalogue,
    report: &FleetReport,
    format: Option<TableFormat>,
    sink: &mut (dyn Write + Send),
) -> Result<bool> {
    let mut rows: Vec<_> = report.devices.iter().collect();
    if book.request.order.is_none() {
        rows.sort_by_key(|row| row.vehicle_key());
    }
    let assigned_to = |row: &FleetRow| {
        catalogue
            .vehicles
            .get(&row.vehicle)
            .filter(|_| row.assigned)
    };
    let vehicles = rows.iter().filter_map(|row| assigned_to(row));
    let field_names = vehicles
        .flat_map(|vehicle| vehicle.fields.keys().cloned())
        .collect();
    let mut writer = BookWriter::new(book, &LAYOUT, field_names, format, sink)?;
    for of_vehicle in rows.chunk_by(|a, b| a.vehicle_key() == b.vehicle_key()) {
        (book.may_go_on)()?;
        let mut totals = Totals::default();
        of_vehicle.iter().for_each(|row| totals += row.totals);
        let trackers: Vec<_> = of_vehicle.iter().map(|row| &*row.device).collect();
        let trackers = trackers.join(", ");
        let first = of_vehicle[0];
        let head = RowHead {
            vehicle: &first.vehicle,
            group: first.group.as_deref(),
            assigned_to: assigned_to(first).map(|vehicle| &**vehicle),
            distance_m: totals.distance_m,
            complete: of_vehicle.iter().all(|row| row.complete),
        };
        let cells = [&cells_of(&totals)[..], &[Cell::Text(&trackers)]].concat();
        writer.add(head, &of_vehicle, &cells)?;
    }
    Ok(writer.finish()?)
}
