//! CSV: read as people save it, and written so that a spreadsheet runs none of it.

mod header;
mod read;
mod report;
mod rows;
mod write;

pub(crate) use header::{Field, normalise};
pub(super) use read::read;
pub(crate) use read::unrounded;
pub(crate) use report::{CsvReport, ReportCell};
pub(crate) use rows::{Cells, Rows};
pub(crate) use write::unguard;
pub(super) use write::{BYTE_ORDER_MARK, Table, write_text};
