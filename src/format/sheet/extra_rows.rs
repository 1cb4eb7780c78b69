//! The rows that people add above and below a list, which would be read as entries of it.

use anyhow::{Result, bail};

use super::{Row, Sheet};
use crate::format::csv::normalise;

const TOTALS: [&str; 12] = [
    "total",
    "totals",
    "grandtotal",
    "subtotal",
    "sum",
    "count",
    "totale",
    "totaal",
    "gesamt",
    "summe",
    "toplam",
    "итого",
];
const UNITS: [&str; 13] = [
    "text", "string", "number", "integer", "digits", "id", "unit", "units", "none", "na",
    "seconds", "hhmm", "date",
];

fn is_total(cell: &str) -> bool {
    TOTALS.contains(&&*normalise(cell))
}

/// As in `Total: 12` and `Total devices`, but not `Total 12`, which may be a tanker.
fn begins_a_total(cell: &str) -> bool {
    let label = cell.split([':', '(']).next().unwrap_or_default();
    let has_no_digit = !label.contains(|letter: char| letter.is_ascii_digit());
    has_no_digit && label.split(' ').next().is_some_and(is_total)
}

fn is_unit(cell: &str) -> bool {
    let is_bracketed = cell.starts_with(['(', '[']) && cell.ends_with([')', ']']);
    is_bracketed
        || cell.ends_with(" digits")
        || matches!(cell, "-" | "–" | "—")
        || UNITS.contains(&&*normalise(cell))
}

impl<const COLUMNS: usize> Sheet<COLUMNS> {
    /// `entry` is what a row stands for, such as "device".
    pub(crate) fn check_for_extra_rows(&self, entry: &str) -> Result<()> {
        let key_of = |row: &'_ Row| row.get(self.columns[0]).unwrap_or_default().to_owned();
        if let Some(first) = self.rows.first()
            && first.get(self.columns[0]).is_some_and(is_unit)
            && first.cells.iter().all(|(_, cell)| {
                !cell.contains(|letter: char| letter.is_ascii_digit()) || is_unit(cell)
            })
        {
            bail!(
                "{}: this looks like a row of units, and no {entry}: delete it",
                first.place
            );
        }
        let subtotal = self.rows.iter().find(|row| is_total(&key_of(row)));
        // The label may be in a column before the key's.
        let last = self.rows.last().filter(|row| {
            let label = row.cells.first().map(|(_, cell)| cell.as_str());
            begins_a_total(&key_of(row)) || label.is_some_and(is_total)
        });
        if let Some(row) = subtotal.or(last) {
            let label = row.cells.first().map_or("", |(_, cell)| cell);
            bail!(
                "{}: {label:?} looks like a row of totals, and no {entry}: delete it",
                row.place
            );
        }
        Ok(())
    }
}
