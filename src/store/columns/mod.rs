//! Fixes as plain Parquet, for segments and for export. `docs/storage.md` gives the schema.

mod census;
mod devices;
mod encoding;
mod read;
mod schema;
mod write;

pub(crate) use census::Census;
pub(crate) use encoding::Effort;
pub(crate) use read::{Footer, read_devices, read_rows};
pub(crate) use write::Writer;
