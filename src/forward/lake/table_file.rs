//! Parquet files of plain rows, for trips, events and vehicles.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use bytes::Bytes;
use parquet::basic::{Compression, ZstdLevel};
use parquet::column::writer::ColumnWriter;
use parquet::file::properties::WriterProperties;
use parquet::file::reader::SerializedFileReader;
use parquet::file::writer::SerializedFileWriter;
use parquet::record::Field;
use parquet::record::reader::RowIter;
use parquet::schema::parser::parse_message_type;

use crate::fix::Millis;
use crate::store::columns::decoding;

const GROUP_ROWS: usize = 16_384;

/// Every column may be null.
pub(super) type Column = (&'static str, Kind);

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Text,
    Time,
    Whole,
    Number,
    Flag,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Cell {
    Null,
    Text(String),
    Time(Millis),
    Whole(i64),
    Number(f64),
    Flag(bool),
}

pub(super) type Row = Vec<Cell>;

impl Cell {
    pub(super) fn text(text: Option<impl Into<String>>) -> Self {
        text.map_or(Self::Null, |text| Self::Text(text.into()))
    }

    pub(super) fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    pub(super) fn as_time(&self) -> Option<Millis> {
        match self {
            Self::Time(time) => Some(*time),
            _ => None,
        }
    }
}

pub(super) struct TableWriter {
    file: SerializedFileWriter<Vec<u8>>,
    group: Vec<Row>,
    is_empty: bool,
}

impl TableWriter {
    pub(super) fn new(columns: &[Column]) -> Result<Self> {
        let declare = |(name, kind): &Column| match kind {
            Kind::Text => format!("optional binary {name} (STRING);"),
            Kind::Time => format!("optional int64 {name} (TIMESTAMP(MILLIS, true));"),
            Kind::Whole => format!("optional int64 {name};"),
            Kind::Number => format!("optional double {name};"),
            Kind::Flag => format!("optional boolean {name};"),
        };
        let fields: String = columns.iter().map(declare).collect();
        let schema = parse_message_type(&format!("message row {{ {fields} }}"))?;
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::try_new(3)?))
            .build();
        Ok(Self {
            file: SerializedFileWriter::new(Vec::new(), Arc::new(schema), Arc::new(properties))?,
            group: Vec::new(),
            is_empty: true,
        })
    }

    pub(super) fn push(&mut self, row: Row) -> Result<()> {
        self.is_empty = false;
        self.group.push(row);
        match self.group.len() < GROUP_ROWS {
            true => Ok(()),
            false => self.flush_group(),
        }
    }

    fn flush_group(&mut self) -> Result<()> {
        let rows = std::mem::take(&mut self.group);
        let mut group = self.file.next_row_group()?;
        let mut number = 0;
        while let Some(mut column) = group.next_column()? {
            write_column(rows.iter().map(|row| &row[number]), column.untyped())?;
            column.close()?;
            number += 1;
        }
        group.close()?;
        Ok(())
    }

    /// None if it has no row.
    pub(super) fn finish(mut self) -> Result<Option<Vec<u8>>> {
        if !self.group.is_empty() {
            self.flush_group()?;
        }
        Ok((!self.is_empty).then_some(self.file.into_inner()?))
    }
}

fn write_column<'a>(
    cells: impl Iterator<Item = &'a Cell> + Clone,
    column: &mut ColumnWriter<'_>,
) -> Result<()> {
    let present = Vec::from_iter(cells.clone().map(|cell| i16::from(*cell != Cell::Null)));
    macro_rules! write_values {
        ($writer:expr, $($pattern:pat => $value:expr),+) => {{
            let value_of = |cell: &Cell| match cell {
                $($pattern => Some($value),)+
                _ => None,
            };
            $writer.write_batch(&Vec::from_iter(cells.filter_map(value_of)), Some(&present), None)?
        }};
    }
    match column {
        ColumnWriter::ByteArrayColumnWriter(writer) => {
            write_values!(writer, Cell::Text(text) => text.as_str().into())
        }
        ColumnWriter::Int64ColumnWriter(writer) => {
            write_values!(writer, Cell::Whole(whole) => *whole, Cell::Time(time) => time.get())
        }
        ColumnWriter::DoubleColumnWriter(writer) => {
            write_values!(writer, Cell::Number(number) => *number)
        }
        ColumnWriter::BoolColumnWriter(writer) => write_values!(writer, Cell::Flag(flag) => *flag),
        _ => unreachable!("no kind has another type"),
    };
    Ok(())
}

pub(super) fn read_rows(
    content: Bytes,
    columns: &[Column],
    mut visit: impl FnMut(Row) -> Result<()>,
) -> Result<()> {
    let mut rows = decoding(|| {
        Ok(RowIter::from_file_into(Box::new(
            SerializedFileReader::new(content)?,
        )))
    })?;
    while let Some(row) = decoding(|| rows.next().transpose())? {
        let fields = row.into_columns();
        let names = fields.iter().map(|(name, _)| name.as_str());
        ensure!(
            names.eq(columns.iter().map(|(name, _)| *name)),
            "its columns are others"
        );
        let kinds = columns.iter().map(|(_, kind)| *kind);
        let cells = fields.into_iter().zip(kinds).map(|((name, field), kind)| {
            Ok(match (field, kind) {
                (Field::Null, _) => Cell::Null,
                (Field::Str(text), Kind::Text) => Cell::Text(text),
                (Field::TimestampMillis(ms), Kind::Time) => Cell::Time(Millis::new(ms)),
                (Field::Long(whole), Kind::Whole) => Cell::Whole(whole),
                (Field::Double(number), Kind::Number) => Cell::Number(number),
                (Field::Bool(flag), Kind::Flag) => Cell::Flag(flag),
                _ => bail!("its column {name} has another type"),
            })
        });
        visit(cells.collect::<Result<_>>()?)?;
    }
    Ok(())
}
