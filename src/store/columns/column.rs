//! Decodes one column, some rows at a time.

use parquet::column::reader::ColumnReader;
use parquet::data_type::ByteArray;
use parquet::errors::{ParquetError, Result};

use crate::fix::{Point, Value};

/// One column of a row group, and the stride last read from it.
#[derive(Default)]
pub(super) struct Column {
    /// None if every row is null, or is taken to be.
    pub reader: Option<ColumnReader>,
    present: Vec<i16>,
    pub integers: Vec<i64>,
    pub flags: Vec<bool>,
    floats: Vec<f64>,
    pub texts: Vec<ByteArray>,
    /// The next value to hand out. Nulls have none.
    next: usize,
}

impl Column {
    pub(super) fn new(reader: Option<ColumnReader>) -> Self {
        Self {
            reader,
            ..Self::default()
        }
    }

    pub(super) fn read(&mut self, skip: usize, rows: usize) -> Result<()> {
        self.present.clear();
        self.next = 0;
        macro_rules! read_into {
            ($reader:expr, $values:expr) => {{
                $values.clear();
                $reader.skip_records(skip)?;
                $reader
                    .read_records(rows, Some(&mut self.present), None, &mut $values)?
                    .0
            }};
        }
        let read = match &mut self.reader {
            None => rows,
            Some(ColumnReader::Int64ColumnReader(reader)) => read_into!(reader, self.integers),
            Some(ColumnReader::BoolColumnReader(reader)) => read_into!(reader, self.flags),
            Some(ColumnReader::DoubleColumnReader(reader)) => read_into!(reader, self.floats),
            Some(ColumnReader::ByteArrayColumnReader(reader)) => read_into!(reader, self.texts),
            Some(_) => 0,
        };
        if read == rows {
            Ok(())
        } else {
            Err(ParquetError::General(
                "a column is short or of an unknown type".to_owned(),
            ))
        }
    }

    /// The index of `row`'s value in an optional column. Rows must be asked for in order.
    #[inline(always)]
    fn advance(&mut self, row: usize) -> Option<usize> {
        (self.present.get(row) == Some(&1)).then(|| {
            self.next += 1;
            self.next - 1
        })
    }

    /// Gives each point that has a value in this column its value.
    #[inline(always)]
    pub(super) fn fill(&self, points: &mut [Point], set: impl Fn(&mut Point, i64)) {
        let values = self.integers.iter().copied();
        let set = |(point, value)| set(point, value);
        if self.integers.len() == points.len() {
            return points.iter_mut().zip(values).for_each(set);
        }
        let rows = points.iter_mut().zip(&self.present);
        let with_values = rows.filter_map(|(point, present)| (*present == 1).then_some(point));
        with_values.zip(values).for_each(set);
    }

    #[inline(always)]
    pub(super) fn value(&mut self, row: usize) -> Option<Value<'_>> {
        let index = self.advance(row)?;
        match self.reader.as_ref()? {
            ColumnReader::Int64ColumnReader(_) => Some(Value::Int(self.integers[index])),
            ColumnReader::BoolColumnReader(_) => Some(Value::Bool(self.flags[index])),
            ColumnReader::DoubleColumnReader(_) => Some(Value::number(self.floats[index])),
            _ => self.texts[index].as_utf8().ok().map(Value::Text),
        }
    }
}
