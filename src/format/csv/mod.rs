//! CSV: read as people save it, and written so that a spreadsheet runs none of it.

mod cell;
mod header;
mod hemispheres;
mod parallel;
mod read;
mod report;
mod rows;
mod split;
mod unquoted;
mod write;

pub(crate) use cell::plain_id;
pub(crate) use header::{Field, normalise};
pub(super) use read::read;
pub(crate) use report::{CsvReport, ReportCell};
pub(crate) use rows::Rows;
pub(crate) use write::unguard;
pub(super) use write::{BYTE_ORDER_MARK, Table, write_text};
