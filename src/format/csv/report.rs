//! Writes a report as CSV, for a spreadsheet.

use std::fmt::Display;

use super::write::{BYTE_ORDER_MARK, write_text};

pub(crate) enum ReportCell<'a> {
    /// From users, so it may need quotes, or a guard against being run as a formula.
    Text(Option<&'a str>),
    /// A number, a time or a truth value.
    Figure(&'a dyn Display),
}

pub(crate) struct CsvReport<const COLUMNS: usize>(Vec<u8>);

impl<const COLUMNS: usize> CsvReport<COLUMNS> {
    pub(crate) fn new(header: [&str; COLUMNS]) -> Self {
        let mut sheet = Self(Vec::new());
        sheet.add_row(header.map(|name| ReportCell::Text(Some(name))));
        sheet
    }

    pub(crate) fn add_row(&mut self, cells: [ReportCell<'_>; COLUMNS]) {
        for (column, cell) in cells.into_iter().enumerate() {
            if column > 0 {
                self.0.push(b',');
            }
            match cell {
                ReportCell::Text(text) => write_text(text.unwrap_or_default(), &mut self.0),
                ReportCell::Figure(figure) => self.0.extend(figure.to_string().bytes()),
            }
        }
        self.0.push(b'\n');
    }

    pub(crate) fn finish(self) -> Vec<u8> {
        if self.0.is_ascii() {
            self.0
        } else {
            [BYTE_ORDER_MARK, &self.0].concat()
        }
    }
}
