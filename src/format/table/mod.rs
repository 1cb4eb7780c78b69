//! Tables for people, in the depot's time zone and units: as text, as CSV and as XLSX.
//! Each takes a row at a time, in memory that does not grow with the table.

mod csv;
mod text;
mod xlsx;

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::PathBuf;

use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::Units;
use crate::fix::Millis;
pub(crate) use text::grid;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(crate) enum TableFormat {
    Table,
    Csv,
    Xlsx,
}

impl TableFormat {
    pub(crate) fn content_type(self) -> &'static str {
        match self {
            Self::Table => "text/plain; charset=utf-8",
            Self::Csv => super::OutputFormat::Csv.content_type(),
            Self::Xlsx => "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Style {
    pub zone: TimeZone,
    pub units: Units,
    /// Where a workbook's rows wait, in a file with no name.
    pub spool_folder: PathBuf,
}

#[derive(Clone, Copy)]
pub(crate) enum Cell<'a> {
    Empty,
    /// Stays text, whatever it looks like.
    Text(&'a str),
    Count(u64),
    Metres(u64),
    Seconds(u64),
    Time(Millis),
    Date(Date),
    Flag(bool),
}

impl<'a> Cell<'a> {
    pub(crate) fn text_or_empty(text: Option<&'a str>) -> Self {
        text.map_or(Self::Empty, Self::Text)
    }

    /// `places` are those of a distance.
    fn spelled(self, style: &Style, places: usize) -> Cow<'a, str> {
        match self {
            Self::Empty => "".into(),
            Self::Text(text) => text.into(),
            Self::Count(count) => count.to_string().into(),
            Self::Metres(metres) => {
                format!("{:.places$}", style.units.distance(metres as f64)).into()
            }
            Self::Seconds(seconds) => {
                let minutes = seconds / 60;
                format!("{}:{:02}:{:02}", minutes / 60, minutes % 60, seconds % 60).into()
            }
            Self::Time(time) => {
                let local = style.zone.to_datetime(time.timestamp());
                local.strftime("%F %T").to_string().into()
            }
            Self::Date(date) => date.to_string().into(),
            Self::Flag(flag) => flag.to_string().into(),
        }
    }
}

pub(crate) trait TableWriter {
    fn add_row(&mut self, cells: &[Cell<'_>]) -> io::Result<()>;
    /// `notes` are lines about the whole. CSV has no place for them.
    fn finish(self: Box<Self>, notes: &[String]) -> io::Result<()>;
}

pub(crate) fn writer<'a>(
    format: TableFormat,
    title: &str,
    header: &[String],
    style: Style,
    sink: &'a mut (dyn Write + Send),
) -> io::Result<Box<dyn TableWriter + 'a>> {
    Ok(match format {
        TableFormat::Table => Box::new(text::Writer::new(header, style, sink)),
        TableFormat::Csv => Box::new(csv::Writer::new(header, style, sink)?),
        TableFormat::Xlsx => Box::new(xlsx::Writer::new(title, header, style, sink)?),
    })
}
