//! Files of fixes, in and out. Readers and writers both stream.

mod collector;
pub(crate) mod csv;
mod dates;
pub(crate) mod escape;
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

/// The words for a choice, such as that of a format, for a message about one that is none of them.
pub(crate) fn names_of<T: clap::ValueEnum>() -> String {
    let names = T::value_variants().iter().filter_map(|value| Some(value.to_possible_value()?.get_name().to_owned()));
    names.collect::<Vec<_>>().join(", ")
}
