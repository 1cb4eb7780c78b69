//! Turns fixes, given in order of device and time, into row groups.

use std::io::{self, Write};
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DoubleType, Int64Type};
use parquet::errors::Result;
use parquet::file::metadata::KeyValue;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::TypePtr;

use super::devices::Devices;
use super::schema::{self, Kind};
use super::{AttributeColumns, Effort, encoding};
use crate::fix::{Attributes, Key, Point, Track, Value, attributes};
use crate::format::json;

const GROUP_ROWS: usize = 131_072;
/// For a seal, of which two may be under way beside a merge. With a step, it fits vectors of 2^16.
const QUICK_GROUP_ROWS: usize = 60_000;
/// Of the values in memory, before they are encoded.
const GROUP_BYTES: usize = 32 << 20;
/// A group grows by this many at a time, so that none goes far past its limits.
const STEP_ROWS: usize = 2048;

/// One column of the row group being built. Only the vectors of its kind are used.
struct Column {
    kind: Kind,
    optional: bool,
    /// For each row of an optional column, 1 if it has a value.
    present: Vec<i16>,
    integers: Vec<i64>,
    flags: Vec<bool>,
    floats: Vec<f64>,
    text: Vec<u8>,
    text_ends: Vec<usize>,
}

impl Column {
    fn new(kind: Kind, optional: bool) -> Self {
        Self {
            kind,
            optional,
            present: vec![],
            integers: vec![],
            flags: vec![],
            floats: vec![],
            text: vec![],
            text_ends: vec![],
        }
    }

    fn bytes(&self) -> usize {
        let numbers = size_of_val(&*self.integers) + size_of_val(&*self.floats);
        // Each text takes a `ByteArray` too when it is written.
        let texts = self.text.len() + self.text_ends.len() * size_of::<(usize, ByteArray)>();
        size_of_val(&*self.present) + self.flags.len() + numbers + texts
    }

    fn extend_optional(&mut self, points: &[Point], value: impl Fn(&Point) -> Option<i32>) {
        if points.iter().all(|point| value(point).is_some()) {
            self.present.resize(self.present.len() + points.len(), 1);
            self.integers.extend(
                points
                    .iter()
                    .map(|point| i64::from(value(point).unwrap_or_default())),
            );
        } else {
            self.present
                .extend(points.iter().map(|point| i16::from(value(point).is_some())));
            self.integers
                .extend(points.iter().filter_map(value).map(i64::from));
        }
    }

    fn push_text(&mut self, text: &[u8]) {
        self.text.extend_from_slice(text);
        self.text_ends.push(self.text.len());
    }

    /// Says whether the value fits this column. Rows that are passed over stay null.
    #[inline(always)]
    fn set(&mut self, row: usize, value: Value<'_>) -> bool {
        match (self.kind, value) {
            (Kind::Int, Value::Int(integer)) => self.integers.push(integer),
            (Kind::Bool, Value::Bool(flag)) => self.flags.push(flag),
            (Kind::Float, Value::Float(number)) => self.floats.push(number),
            (Kind::Float, Value::Int(integer))
                if integer.unsigned_abs() <= Value::LARGEST_EXACT as u64 =>
            {
                self.floats.push(integer as f64);
            }
            (Kind::Text, Value::Text(text)) => self.push_text(text.as_bytes()),
            _ => return false,
        }
        self.present[row] = 1;
        true
    }

    fn flush(&mut self, writer: &mut SerializedColumnWriter<'_>) -> Result<()> {
        let present = self.optional.then_some(&self.present[..]);
        match self.kind {
            Kind::Int => writer
                .typed::<Int64Type>()
                .write_batch(&self.integers, present, None)?,
            Kind::Bool => writer
                .typed::<BoolType>()
                .write_batch(&self.flags, present, None)?,
            Kind::Float => writer
                .typed::<DoubleType>()
                .write_batch(&self.floats, present, None)?,
            Kind::Text => {
                let text = Bytes::from(mem::take(&mut self.text));
                let mut start = 0;
                let value = |end| ByteArray::from(text.slice(mem::replace(&mut start, end)..end));
                let values: Vec<_> = self.text_ends.drain(..).map(value).collect();
                writer
                    .typed::<ByteArrayType>()
                    .write_batch(&values, present, None)?
            }
        };
        self.present.clear();
        self.integers.clear();
        self.flags.clear();
        self.floats.clear();
        Ok(())
    }
}

pub(crate) struct Writer<W: Write + Send> {
    /// Moves into `file` with the first row group, whose values decide the encodings.
    sink: Option<W>,
    file: Option<SerializedFileWriter<W>>,
    effort: Effort,
    fields: Vec<TypePtr>,
    attribute_names: Vec<String>,
    /// For each of those, its key's code if it has one.
    attribute_codes: Vec<Option<u32>>,
    devices: Devices,
    /// One for each field, though the device's stays empty.
    columns: Vec<Column>,
    rows: usize,
}

impl<W: Write + Send> Writer<W> {
    pub(crate) fn new(sink: W, attributes: AttributeColumns, effort: Effort) -> io::Result<Self> {
        let fields = schema::fields(&attributes)?;
        let columns = fields
            .iter()
            .map(|field| Column::new(Kind::of_field(field), field.is_optional()))
            .collect();
        let attribute_names: Vec<_> = attributes.into_iter().map(|(name, _)| name).collect();
        let attribute_codes = attribute_names
            .iter()
            .map(|name| Key::named(name).code())
            .collect();
        Ok(Self {
            sink: Some(sink),
            file: None,
            effort,
            fields,
            attribute_names,
            attribute_codes,
            devices: Devices::default(),
            columns,
            rows: 0,
        })
    }

    pub(crate) fn push(&mut self, device: &str, fixes: &Track) -> io::Result<()> {
        for start in (0..fixes.len()).step_by(STEP_ROWS) {
            self.push_rows(device, fixes, start..fixes.len().min(start + STEP_ROWS))?;
        }
        Ok(())
    }

    fn push_rows(&mut self, device: &str, fixes: &Track, rows: Range<usize>) -> io::Result<()> {
        let points = &fixes.points()[rows.clone()];
        let columns = &mut self.columns;
        self.devices.push(device, points.len());
        columns[schema::TIME]
            .integers
            .extend(points.iter().map(|point| point.time.get()));
        columns[schema::LAT]
            .integers
            .extend(points.iter().map(|point| i64::from(point.lat.0)));
        columns[schema::LON]
            .integers
            .extend(points.iter().map(|point| i64::from(point.lon.0)));
        columns[schema::SPEED].extend_optional(points, |point| point.speed_kmh.raw());
        columns[schema::HEADING].extend_optional(points, |point| point.heading.raw());
        columns[schema::ALTITUDE].extend_optional(points, |point| point.altitude_m.raw());
        columns[schema::SATELLITES]
            .extend_optional(points, |point| point.satellites.map(i32::from));
        columns[schema::VALID]
            .flags
            .extend(points.iter().map(|point| point.valid));
        self.push_attributes(fixes, rows);
        self.rows += points.len();
        let bytes: usize = self.columns.iter().map(Column::bytes).sum();
        let most_rows = match self.effort {
            Effort::Quick => QUICK_GROUP_ROWS,
            Effort::Tight => GROUP_ROWS,
        };
        if self.rows >= most_rows || bytes >= GROUP_BYTES {
            self.flush_group()?;
        }
        Ok(())
    }

    fn push_attributes(&mut self, fixes: &Track, rows: Range<usize>) {
        let named = self.attribute_names.iter().zip(&self.attribute_codes);
        let keys: Vec<_> = named
            .map(|(name, code)| code.map_or(Key::Text(name), Key::Coded))
            .collect();
        let columns = &mut self.columns[schema::OTHER_ATTRIBUTES..];
        columns
            .iter_mut()
            .for_each(|column| column.present.resize(self.rows + rows.len(), 0));
        let (other, typed) = columns
            .split_first_mut()
            .expect("the JSON column is always there");
        let mut left_over = Vec::new();
        let mut object = Vec::new();
        for (row, fix) in (self.rows..).zip(rows.map(|row| fixes.get(row))) {
            let mut rest = fix.attributes;
            let mut next = 0;
            // Most fixes have the columns' own attributes, and no text.
            for (key, column) in keys.iter().zip(typed.iter_mut()) {
                let Some(value) = rest.take_flag_or_number(*key) else {
                    break;
                };
                if !column.set(row, value) {
                    attributes::encode(*key, value, &mut left_over);
                }
                next += 1;
            }
            // Both are in key order, so one pass over each pairs them.
            for (key, value) in rest {
                while keys.get(next).is_some_and(|column| *column < key) {
                    next += 1;
                }
                if !(keys.get(next) == Some(&key) && typed[next].set(row, value)) {
                    attributes::encode(key, value, &mut left_over);
                }
            }
            if !left_over.is_empty() {
                json::write_attributes(Attributes(&left_over), &mut object);
                other.push_text(&object);
                other.present[row] = 1;
                left_over.clear();
                object.clear();
            }
        }
    }

    fn flush_group(&mut self) -> Result<()> {
        if let Some(sink) = self.sink.take() {
            let integers = self
                .fields
                .iter()
                .zip(&self.columns)
                .filter(|(_, column)| column.kind == Kind::Int);
            let properties = encoding::properties(
                self.effort,
                integers.map(|(field, column)| (field, &column.integers[..])),
            )?;
            self.file = Some(SerializedFileWriter::new(
                sink,
                schema::group(self.fields.clone())?,
                Arc::new(properties),
            )?);
        }
        let Some(file) = self.file.as_mut().filter(|_| self.rows > 0) else {
            return Ok(());
        };
        let device_column = file.schema_descr().column(schema::DEVICE);
        let mut group = file.next_row_group()?;
        self.devices.flush(device_column, &mut group)?;
        for column in &mut self.columns[schema::TIME..] {
            let mut writer = group.next_column()?.expect("a column for each field");
            column.flush(&mut writer)?;
            writer.close()?;
        }
        group.close()?;
        self.rows = 0;
        Ok(())
    }

    /// With a note in the file's footer.
    pub(crate) fn finish_with_note(mut self, key: &str, value: String) -> io::Result<W> {
        self.flush_group()?;
        let file = self.file.as_mut().expect("opened by the flush");
        file.append_key_value_metadata(KeyValue::new(key.to_owned(), value));
        self.finish()
    }

    pub(crate) fn finish(mut self) -> io::Result<W> {
        self.flush_group()?;
        Ok(self.file.expect("opened by the flush").into_inner()?)
    }
}
