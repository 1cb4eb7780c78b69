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

/// As in `Total`, `TOTAL:` and `Total (12 devices)`, but not `Total 12`, which may be a tanker.
fn is_total(key: &str) -> bool {
    let word = key.split([':', '(']).next().unwrap_or_default();
    TOTALS.contains(&&*normalise(word))
}

fn is_unit(cell: &str) -> bool {
    let is_bracketed = cell.starts_with(['(', '[']) && cell.ends_with([')', ']']);
    is_bracketed || matches!(cell, "-" | "–" | "—") || UNITS.contains(&&*normalise(cell))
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
        if let Some(row) = self.rows.iter().find(|row| is_total(&key_of(row))) {
            let key = key_of(row);
            bail!(
                "{}: {key:?} looks like a row of totals, and no {entry}: delete it",
                row.place
            );
        }
        Ok(())
    }
}
