//! JSON and JSON Lines.

mod read;
mod write;

pub(crate) use read::{read_attributes, read_stored_attributes};
pub(super) use read::{read_document, read_lines};
pub(super) use write::{Document, Lines};
pub(crate) use write::{Extras, write_attributes, write_fix, write_fix_fields, write_string};
