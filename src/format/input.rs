//! Tells the format of a file, and hands it to its reader.

use std::io::{self, Cursor, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::collector::{Collector, Context};
use super::{InputFormat, Notes, ReadError, ReadOptions, csv, gpx, json, nmea};
use crate::fix::{Parcel, Source, Unreadable};

const SNIFF_BYTES: u64 = 8192;

impl InputFormat {
    /// `.json` and `.txt` say too little, so those go by their content.
    pub(crate) fn of_path(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy().to_lowercase();
        match name.trim_end_matches(".gz").rsplit_once('.')?.1 {
            "csv" | "tsv" => Some(Self::Csv),
            "jsonl" | "ndjson" => Some(Self::Jsonl),
            "gpx" => Some(Self::Gpx),
            "nmea" => Some(Self::Nmea),
            "parquet" => Some(Self::Parquet),
            _ => None,
        }
    }

    fn of_content(start: &[u8]) -> Self {
        let start = start.trim_ascii_start();
        let mut lines = start.split(|byte| *byte == b'\n');
        match start.first() {
            Some(b'<') => Self::Gpx,
            // An object that is spread over lines has no line that both opens and closes one.
            Some(b'{')
                if lines.any(|line| {
                    line.starts_with(b"{") && line.trim_ascii_end().ends_with(b"}")
                }) =>
            {
                Self::Jsonl
            }
            Some(b'{' | b'[') => Self::Json,
            _ if start.windows(7).any(nmea::starts_sentence) => Self::Nmea,
            _ => Self::Csv,
        }
    }
}

/// UTF-8, or whatever a byte-order mark says.
pub(crate) fn text(input: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(input)
}

/// Hands the input to `deliver` a parcel at a time. Rows that cannot be read travel in the parcels.
pub(crate) fn read(
    mut input: impl Read,
    options: &ReadOptions,
    source: Source,
    deliver: &mut dyn FnMut(Parcel) -> io::Result<()>,
) -> Result<Notes, ReadError> {
    let mut raw_start = Vec::new();
    input
        .by_ref()
        .take(SNIFF_BYTES)
        .read_to_end(&mut raw_start)?;
    let mut start = Vec::new();
    text(&raw_start[..]).read_to_end(&mut start)?;
    let format = match (options.format, InputFormat::of_content(&start)) {
        (Some(InputFormat::Jsonl), InputFormat::Json)
            if source == Source::IMPORT && start.trim_ascii_start().starts_with(b"[") =>
        {
            InputFormat::Json
        }
        (named, found) => named.unwrap_or(found),
    };
    let mut input = Cursor::new(raw_start).chain(input);
    let mut collector = Collector::new(
        ReadOptions {
            format: Some(format),
            ..options.clone()
        },
        source,
        deliver,
    )?;
    let outcome = match format {
        InputFormat::Csv => csv::read(&mut text(input), &mut collector),
        InputFormat::Json => json::read_document(&mut text(input), &mut collector),
        InputFormat::Jsonl => json::read_lines(&mut text(input), &mut collector),
        // XML says what its encoding is.
        InputFormat::Gpx => gpx::read(&mut input, &mut collector),
        InputFormat::Nmea => nmea::read(&mut text(input), &mut collector),
        // It is read from its end, and by the store's own codec.
        InputFormat::Parquet => Err(ReadError::Refused(
            "Parquet is read only from a file, by `trackyard import`".to_owned(),
        )),
    };
    // The rows before a cut or a fault in the file are still good.
    let notes = collector.finish()?;
    outcome.map(|()| notes)
}

/// Reads a dead letter's row as its file was read, but by today's rules.
pub(crate) fn read_again(row: &Unreadable) -> Option<Parcel> {
    let Context { options, header } = serde_json::from_str(&row.context).ok()?;
    let mut parcel = None;
    let mut keep = |read| {
        parcel = Some(read);
        Ok(())
    };
    read(
        header.as_bytes().chain(&row.raw[..]),
        &options,
        row.source,
        &mut keep,
    )
    .ok()?;
    parcel
}
