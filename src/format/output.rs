//! The formats that fixes can be written in.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};

use super::parquet::{self, Census, Effort};
use super::{csv, geojson, gpx, json};
use crate::fix::Track;

const FIXES_AT_A_TIME: usize = 256;
const FLUSH_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, clap::ValueEnum, utoipa::ToSchema)]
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

/// Fixes come in order of device and time.
pub(super) trait TextFormat {
    fn begin(&mut self, _only_device: Option<&str>, _out: &mut Vec<u8>) {}
    fn fixes(&mut self, device: &str, fixes: &Track, out: &mut Vec<u8>);
    fn end(&mut self, _complete: bool, _out: &mut Vec<u8>) {}
}

pub(crate) struct FixWriter<W: Write + Send>(Encoder<W>);

enum Encoder<W: Write + Send> {
    Text { format: Box<dyn TextFormat>, buffer: Vec<u8>, sink: W },
    Parquet(Box<parquet::Writer<W>>),
}

impl<W: Write + Send> FixWriter<W> {
    /// Only Parquet uses the census.
    pub(crate) fn new(format: OutputFormat, sink: W, only_device: Option<&str>, census: &Census) -> io::Result<Self> {
        let mut format: Box<dyn TextFormat> = match format {
            OutputFormat::Csv => Box::new(csv::Table),
            OutputFormat::Json => Box::<json::Document>::default(),
            OutputFormat::Jsonl => Box::new(json::Lines),
            OutputFormat::Gpx => Box::<gpx::Document>::default(),
            OutputFormat::Geojson => Box::<geojson::Collection>::default(),
            OutputFormat::Parquet => {
                return Ok(Self(Encoder::Parquet(parquet::Writer::new(sink, census, Effort::Tight)?.into())));
            }
        };
        let mut buffer = Vec::new();
        format.begin(only_device, &mut buffer);
        Ok(Self(Encoder::Text { format, buffer, sink }))
    }

    pub(crate) fn push(&mut self, device: &str, fixes: &Track) -> io::Result<()> {
        match &mut self.0 {
            _ if fixes.is_empty() => Ok(()),
            Encoder::Parquet(writer) => writer.push(device, fixes),
            Encoder::Text { format, buffer, sink } => {
                // Text is several times the size of the fixes, so it is made a little at a time.
                let mut few = Track::default();
                for start in (0..fixes.len()).step_by(FIXES_AT_A_TIME) {
                    few.clear();
                    few.extend(fixes, start..fixes.len().min(start + FIXES_AT_A_TIME));
                    format.fixes(device, &few, buffer);
                    if buffer.len() >= FLUSH_BYTES {
                        sink.write_all(buffer)?;
                        buffer.clear();
                    }
                }
                Ok(())
            }
        }
    }

    pub(crate) fn finish(self, complete: bool) -> io::Result<()> {
        match self.0 {
            Encoder::Parquet(writer) => writer.finish()?.flush(),
            Encoder::Text { mut format, mut buffer, mut sink } => {
                format.end(complete, &mut buffer);
                sink.write_all(&buffer)?;
                sink.flush()
            }
        }
    }
}
