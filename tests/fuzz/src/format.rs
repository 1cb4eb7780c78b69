//! The product's `format`, less the parts that write reports or read sheets and zones.

#[path = "../../../src/format/collector.rs"]
mod collector;
#[path = "../../../src/format/csv/mod.rs"]
mod csv;
#[path = "../../../src/format/dates.rs"]
mod dates;
#[path = "../../../src/format/escape.rs"]
mod escape;
#[path = "../../../src/format/gpx.rs"]
mod gpx;
#[path = "../../../src/format/input.rs"]
mod input;
#[path = "../../../src/format/json/mod.rs"]
mod json;
#[path = "../../../src/format/lines.rs"]
mod lines;
#[path = "../../../src/format/nmea.rs"]
mod nmea;
#[path = "../../../src/format/nmea_dates.rs"]
mod nmea_dates;
#[path = "../../../src/format/options.rs"]
mod options;
#[path = "../../../src/format/problem.rs"]
mod problem;
#[path = "../../../src/format/text_format.rs"]
mod text_format;
#[path = "../../../src/format/xml.rs"]
mod xml;

use collector::Notes;
pub(crate) use dates::DateOrder;
pub(crate) use input::{read, read_again};
pub(crate) use options::{InputFormat, ReadOptions};
use problem::ReadError;
