//! Writes fixes in any output format: as text, or as Parquet with the store's own columns.

use std::io::{self, Write};

use crate::fix::Track;
use crate::format::json::Extras;
use crate::format::{OutputFormat, TextWriter};
use crate::store::columns::{self, AttributeCounts, Effort};

pub(super) enum FixWriter<W: Write + Send> {
    Text(TextWriter<W>),
    Parquet(Box<columns::Writer<W>>),
}

impl<W: Write + Send> FixWriter<W> {
    /// Only Parquet uses the counts of attributes.
    pub(super) fn new(
        format: OutputFormat,
        sink: W,
        only_device: Option<&str>,
        extras: Option<Extras>,
        attribute_counts: &AttributeCounts,
    ) -> io::Result<Self> {
        match TextWriter::new(format, sink, only_device, extras) {
            Ok(text) => Ok(Self::Text(text)),
            Err(sink) => Ok(Self::Parquet(
                columns::Writer::new(sink, attribute_counts.columns(), Effort::Tight)?.into(),
            )),
        }
    }

    pub(super) fn push(&mut self, device: &str, fixes: &Track) -> io::Result<()> {
        match self {
            _ if fixes.is_empty() => Ok(()),
            Self::Text(writer) => writer.push(device, fixes),
            Self::Parquet(writer) => writer.push(device, fixes),
        }
    }

    pub(super) fn finish(self, complete: bool) -> io::Result<()> {
        match self {
            Self::Text(writer) => writer.finish(complete),
            Self::Parquet(writer) => writer.finish()?.flush(),
        }
    }
}
