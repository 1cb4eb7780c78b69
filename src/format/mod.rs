//! Files of fixes, in and out. Readers and writers both stream.

mod collector;
pub(crate) mod csv;
mod dates;
mod geojson;
mod gpx;
mod input;
pub(crate) mod json;
mod lines;
mod nmea;
mod output;
pub(crate) mod parquet;

pub(crate) use collector::Notes;
pub(crate) use input::{DateOrder, InputFormat, ReadError, ReadOptions, read, read_again, text};
pub(crate) use output::{FixWriter, OutputFormat};
