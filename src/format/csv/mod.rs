//! CSV: read as people save it, and written so that a spreadsheet runs none of it.

mod header;
mod read;
mod rows;
mod sheet;
mod write;

pub(crate) use header::{Field, normalise};
pub(super) use read::read;
pub(crate) use read::unrounded;
pub(crate) use rows::{Cells, Rows};
pub(crate) use sheet::{Cell, Sheet};
pub(crate) use write::unguard;
pub(super) use write::{BYTE_ORDER_MARK, Table, write_text};
