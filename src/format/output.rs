//! The formats that fixes can be written in.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};

use super::text_format::TextFormat;
use super::{csv, geojson, gpx, json};
use crate::fix::Track;

const FIXES_AT_A_TIME: usize = 256;
const FLUSH_BYTES: usize = 64 << 10;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    clap::ValueEnum,
    utoipa::ToSchema,
)]
#[serde(rename_all = "lowercase")]
pub(crate) enum OutputFormat {
    Csv,
    Json,
    Jsonl,
    Gpx,
    Geojson,
    Parquet,
}

impl OutputFormat {
    pub(crate) fn content_type(self) -> &'static str {
        match self {
            Self::Csv => "text/csv; charset=utf-8",
            Self::Json => "application/json",
            Self::Jsonl => "application/x-ndjson",
            Self::Gpx => "application/gpx+xml",
            Self::Geojson => "application/geo+json",
            Self::Parquet => "application/vnd.apache.parquet",
        }
    }

    /// Whether the document itself ends by saying if it is complete.
    pub(crate) fn says_if_complete(self) -> bool {
        matches!(self, Self::Json | Self::Geojson)
    }
}

/// The formats of an answer that is a table.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(crate) enum ReportFormat {
    Json,
    Csv,
}

impl From<ReportFormat> for OutputFormat {
    fn from(format: ReportFormat) -> Self {
        match format {
            ReportFormat::Json => Self::Json,
            ReportFormat::Csv => Self::Csv,
        }
    }
}

pub(crate) struct TextWriter<W> {
    format: Box<dyn TextFormat>,
    buffer: Vec<u8>,
    sink: W,
}

impl<W: Write> TextWriter<W> {
    /// Gives the sink back if the format is not text. Only JSON has room for `extras`.
    pub(crate) fn new(
        format: OutputFormat,
        sink: W,
        only_device: Option<&str>,
        extras: Option<json::Extras>,
    ) -> Result<Self, W> {
        let mut format: Box<dyn TextFormat> = match format {
            OutputFormat::Csv => Box::new(csv::Table),
            OutputFormat::Json => Box::new(json::Document::new(extras)),
            OutputFormat::Jsonl => Box::new(json::Lines(extras)),
            OutputFormat::Gpx => Box::<gpx::Document>::default(),
            OutputFormat::Geojson => Box::<geojson::Collection>::default(),
            OutputFormat::Parquet => return Err(sink),
        };
        let mut buffer = Vec::new();
        format.begin(only_device, &mut buffer);
        Ok(Self {
            format,
            buffer,
            sink,
        })
    }

    pub(crate) fn push(&mut self, device: &str, fixes: &Track) -> io::Result<()> {
        // Text is several times the size of the fixes, so it is made a little at a time.
        let mut few = Track::default();
        for start in (0..fixes.len()).step_by(FIXES_AT_A_TIME) {
            few.clear();
            few.extend(fixes, start..fixes.len().min(start + FIXES_AT_A_TIME));
            self.format.fixes(device, &few, &mut self.buffer);
            if self.buffer.len() >= FLUSH_BYTES {
                self.sink.write_all(&self.buffer)?;
                self.buffer.clear();
            }
        }
        Ok(())
    }

    pub(crate) fn finish(mut self, complete: bool) -> io::Result<()> {
        self.format.end(complete, &mut self.buffer);
        self.sink.write_all(&self.buffer)?;
        self.sink.flush()
    }
}
