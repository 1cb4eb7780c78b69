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
mod nmea_dates;
mod options;
mod output;
mod problem;
pub(crate) mod sheet;
pub(crate) mod table;
mod text_format;
mod units;
mod xml;
pub(crate) mod zones;

pub(crate) use collector::{Notes, PARCEL_BYTES};
pub(crate) use dates::{DateOrder, Dates};
use input::text;
pub(crate) use input::{read, read_again};
pub(crate) use options::{InputFormat, ReadOptions};
pub(crate) use output::{OutputFormat, ReportFormat, TextWriter};
pub(crate) use problem::ReadError;
pub(crate) use units::Units;

/// The words for a choice, such as that of a format, for a message about one that is none of them.
pub(crate) fn names_of<T: clap::ValueEnum>() -> String {
    let names = T::value_variants()
        .iter()
        .filter_map(|value| Some(value.to_possible_value()?.get_name().to_owned()));
    names.collect::<Vec<_>>().join(", ")
}
