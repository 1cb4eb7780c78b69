//! What every reader does with a row once it has read it, or failed to.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::dates::Dates;
use super::problem::{Problem, quoted};
use super::{ReadError, ReadOptions};
use crate::fix::{
    AttributeWriter, Degrees, Fix, Key, Millis, Parcel, Point, Source, Unreadable, Value,
    check_device_id,
};

pub(crate) const PARCEL_BYTES: usize = 256 << 10;

/// What a person should know about how a file was read.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub(crate) struct Notes {
    /// What each recognised column was read as.
    pub columns: Vec<(String, String)>,
    /// Parts that are sound but hold no fix, by kind.
    pub skipped: BTreeMap<&'static str, u64>,
    pub remarks: BTreeSet<String>,
}

/// Kept with an unreadable row.
#[derive(Serialize, Deserialize)]
pub(super) struct Context {
    pub options: ReadOptions,
    /// What must come before the row for it to be read.
    pub header: String,
}

/// What a collector was told and has learnt, from which another thread can start its own.
#[derive(Clone, PartialEq)]
pub(super) struct CollectorState {
    options: ReadOptions,
    header: String,
    notes: Notes,
    dates: Dates,
    source: Source,
}

pub(super) struct Collector<'a> {
    pub options: ReadOptions,
    pub header: String,
    pub notes: Notes,
    pub dates: Dates,
    /// Those of the row being read.
    pub attributes: AttributeWriter,
    source: Source,
    parcel: Parcel,
    /// A draft has none, and keeps its rows.
    deliver: Option<&'a mut dyn FnMut(Parcel) -> io::Result<()>>,
    unreadable_bytes: usize,
    /// Only a shortcut, so it is no part of [`CollectorState`].
    has_remarked_on_speed: bool,
}

impl<'a> Collector<'a> {
    pub(super) fn new(
        options: ReadOptions,
        source: Source,
        deliver: &'a mut dyn FnMut(Parcel) -> io::Result<()>,
    ) -> Result<Self, ReadError> {
        let zone = match &options.time_zone {
            Some(name) => Some(crate::fix::time::zone(name).map_err(ReadError::Refused)?),
            None => (source != Source::IMPORT).then_some(TimeZone::UTC),
        };
        let dates = Dates {
            zone,
            order: options.date_order,
        };
        let state = CollectorState {
            options,
            header: String::new(),
            notes: Notes::default(),
            dates,
            source,
        };
        Ok(Self {
            deliver: Some(deliver),
            ..Self::draft(state)
        })
    }

    /// One that delivers nothing, so its reader must stop once it [is full](Self::is_full).
    pub(super) fn draft(state: CollectorState) -> Self {
        Self {
            options: state.options,
            header: state.header,
            notes: state.notes,
            dates: state.dates,
            attributes: Default::default(),
            source: state.source,
            parcel: Default::default(),
            deliver: None,
            unreadable_bytes: 0,
            has_remarked_on_speed: false,
        }
    }

    pub(super) fn state(&self) -> CollectorState {
        CollectorState {
            options: self.options.clone(),
            header: self.header.clone(),
            notes: self.notes.clone(),
            dates: self.dates.clone(),
            source: self.source,
        }
    }

    pub(super) fn is_import(&self) -> bool {
        self.source == Source::IMPORT
    }

    pub(super) fn skip(&mut self, kind: &'static str) {
        *self.notes.skipped.entry(kind).or_default() += 1;
    }

    /// For a column whose cells have shown what it is.
    pub(super) fn note_column(&mut self, column: usize, field: &str) {
        if let Some((_, read_as)) = self.notes.columns.get_mut(column) {
            field.clone_into(read_as);
        }
    }

    pub(super) fn remark_on_speed(&mut self, name: &str) {
        if std::mem::replace(&mut self.has_remarked_on_speed, true) {
            return;
        }
        self.notes.remarks.insert(format!(
            "{} has no unit, so it stays an attribute: give --speed-unit to read it as the speed",
            quoted(name)
        ));
    }

    /// Coordinates too large for a fix to hold go into its attributes, so its dead letter has them.
    pub(super) fn point(&mut self, time: Millis, lat: f64, lon: f64) -> Point {
        for (name, degrees) in [("original_lat", lat), ("original_lon", lon)] {
            if degrees.abs() > 200.0 {
                self.attributes.add(Key::Text(name), Value::number(degrees));
            }
        }
        Point::new(time, Degrees::new(lat), Degrees::new(lon))
    }

    /// Ends the row that was at `line` and read as `raw`.
    pub(super) fn row(
        &mut self,
        line: u64,
        raw: &[u8],
        device: Option<&str>,
        point: Result<Point, Problem>,
    ) -> Result<(), ReadError> {
        let device = self.options.device.as_deref().or(device);
        let checked = point.and_then(|point| {
            let device = device.ok_or_else(|| "the row names no device".to_owned())?;
            check_device_id(device)?;
            Ok((
                device,
                Fix {
                    point,
                    attributes: self.attributes.finish().within_limit()?,
                },
            ))
        });
        let (reason, message) = match checked {
            Ok((device, fix)) => {
                self.parcel.batch.push(device, self.source, fix);
                return self.deliver_if_full();
            }
            Err(Problem::NeedsOption(message)) if self.source == Source::IMPORT => {
                return Err(ReadError::Refused(format!("line {line}: {message}")));
            }
            Err(Problem::NeedsOption(message)) => ("unreadable_row", message),
            Err(Problem::Row(reason, message)) => (reason, message),
        };
        self.attributes.clear();
        let context = Context {
            options: self.options.clone(),
            header: self.header.clone(),
        };
        let context = serde_json::to_string(&context).expect("plain data");
        let device = device
            .filter(|device| check_device_id(device).is_ok())
            .map(str::to_owned);
        let reason = reason.to_owned();
        let line = Some(line);
        let raw = raw.to_vec();
        self.push_unreadable(Unreadable {
            source: self.source,
            device,
            reason,
            message,
            line,
            raw,
            context,
        });
        self.deliver_if_full()
    }

    /// Takes in the next rows, which another collector has read.
    pub(super) fn append(&mut self, parcel: Parcel) -> Result<(), ReadError> {
        self.parcel.batch.append(&parcel.batch);
        for row in parcel.unreadable {
            self.push_unreadable(row);
        }
        self.deliver_if_full()
    }

    fn push_unreadable(&mut self, row: Unreadable) {
        self.unreadable_bytes += row.raw.len() + row.context.len() + row.message.len();
        self.parcel.unreadable.push(row);
    }

    pub(super) fn is_full(&self) -> bool {
        self.parcel.batch.weight() + self.unreadable_bytes >= PARCEL_BYTES
    }

    fn deliver_if_full(&mut self) -> Result<(), ReadError> {
        if self.is_full() {
            self.deliver_parcel()?;
        }
        Ok(())
    }

    fn deliver_parcel(&mut self) -> io::Result<()> {
        let Some(deliver) = &mut self.deliver else {
            return Ok(());
        };
        self.unreadable_bytes = 0;
        deliver(std::mem::take(&mut self.parcel))
    }

    /// The rows of a draft.
    pub(super) fn into_parcel(self) -> Parcel {
        self.parcel
    }

    pub(super) fn finish(mut self) -> Result<Notes, ReadError> {
        if !self.parcel.is_empty() {
            self.deliver_parcel()?;
        }
        Ok(self.notes)
    }
}

/// For a file that names no device anywhere.
pub(super) fn needs_device(what: &str) -> ReadError {
    ReadError::Refused(format!(
        "{what}: say whose fixes these are with --device ID"
    ))
}

pub(super) fn finite(name: &str, text: &str) -> Result<f64, String> {
    let number = text
        .trim()
        .parse::<f64>()
        .ok()
        .filter(|number| number.is_finite());
    number.ok_or_else(|| format!("{name} is not a number: {}", quoted(text)))
}

/// Senders write a negative number to mean unknown.
pub(super) fn satellites(number: f64) -> Result<Option<u8>, String> {
    if number.fract() != 0.0 || number > 255.0 {
        return Err(format!(
            "satellites is not a whole number up to 255: {number}"
        ));
    }
    Ok((number >= 0.0).then_some(number as u8))
}
