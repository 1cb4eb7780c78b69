//! What a reader must be told about a file.

use serde::{Deserialize, Serialize};

use super::{DateOrder, csv};
use crate::fix::SpeedUnit;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum InputFormat {
    Csv,
    Json,
    Jsonl,
    Gpx,
    Nmea,
    /// As `export` or a lake wrote it
    Parquet,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ReadOptions {
    pub format: Option<InputFormat>,
    pub device: Option<String>,
    pub time_zone: Option<String>,
    pub speed_unit: Option<SpeedUnit>,
    pub date_order: Option<DateOrder>,
    /// A field, and the header of the CSV column that holds it.
    pub columns: Vec<(csv::Field, String)>,
    /// The day on which an NMEA log without dates begins.
    pub date: Option<jiff::civil::Date>,
}
