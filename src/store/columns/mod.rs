//! Fixes as plain Parquet, for segments and for export. `docs/storage.md` gives the schema.

mod attribute_counts;
mod column;
mod devices;
mod encoding;
mod pages;
mod read;
mod schema;
mod whole_file;
mod write;

pub(crate) use attribute_counts::AttributeCounts;
pub(crate) use encoding::Effort;
pub(crate) use read::{Footer, Projection, read_devices, read_rows, rows_within};
pub(crate) use schema::{AttributeColumns, Kind};
pub(crate) use whole_file::{MAGIC, decoding, read_file};
pub(crate) use write::Writer;
