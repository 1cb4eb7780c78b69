//! Reads chosen rows of a file that [`super::Writer`] made, skipping the pages that hold none.

use std::ops::Range;
use std::sync::Arc;

use parquet::basic::Compression;
use parquet::column::reader::get_column_reader;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaData, ParquetMetaDataReader};
use parquet::file::reader::ChunkReader;

use super::column::Column;
use super::{AttributeColumns, Kind, pages, schema};
use crate::fix::{
    AttributeWriter, Attributes, Degrees, Key, Millis, Point, Tenths, TimeRange, Track, Value,
    attributes,
};
use crate::format::json;

/// Rows decoded at a time, few enough to stay in the processor's cache.
const STRIDE_ROWS: usize = 4096;

/// Spares a reader the columns that it has no use for: heading, altitude, satellites, and the attributes
/// that this turns down. It may get them anyway.
#[derive(Clone, Copy)]
pub(crate) struct Projection(pub fn(Key<'_>) -> bool);

pub(crate) struct Footer(pub(super) ParquetMetaData);

impl Footer {
    pub(crate) fn read(file: &impl ChunkReader) -> Result<Self> {
        let reader =
            ParquetMetaDataReader::new().with_offset_index_policy(PageIndexPolicy::Required);
        reader.parse_and_finish(file).map(Self)
    }

    /// The memory that it holds.
    pub(crate) fn bytes(&self) -> usize {
        self.0.memory_size()
    }

    /// Whether it was written with [`super::Effort::Tight`].
    pub(crate) fn is_compressed(&self) -> bool {
        let mut columns = self.0.row_groups().iter().flat_map(|group| group.columns());
        columns.all(|column| column.compression() != Compression::UNCOMPRESSED)
    }

    pub(crate) fn attribute_columns(&self) -> AttributeColumns {
        let fields = self.0.file_metadata().schema().get_fields().iter();
        let typed = fields
            .filter(|field| field.is_primitive())
            .filter_map(|field| {
                let name = field.name().strip_prefix(schema::ATTRIBUTE_PREFIX)?;
                Some((name.to_owned(), Kind::of_field(field)))
            });
        typed.collect()
    }

    fn open_column<R: ChunkReader + 'static>(
        &self,
        file: &Arc<R>,
        group: usize,
        column: usize,
    ) -> Result<Column> {
        let rows = self.0.row_group(group).num_rows() as usize;
        let chunk = self.0.row_group(group).column(column);
        let all_null = chunk
            .statistics()
            .and_then(|statistics| statistics.null_count_opt())
            == Some(rows as u64);
        let locations = || {
            self.0
                .page_index_for_row_group(group)
                .page_locations(column)
                .cloned()
        };
        let pages = (!all_null)
            .then(|| pages::open(file, chunk, rows, locations()))
            .transpose()?;
        let reader = pages.map(|pages| get_column_reader(chunk.column_descr_ptr(), pages));
        Ok(Column::new(reader))
    }
}

/// The columns of a row group, but for the device's, which the caller knows from its index.
struct Group<'a> {
    point: [Column; 8],
    other_attributes: Column,
    /// Only those that have any value.
    attributes: Vec<(Key<'a>, Column)>,
}

impl<'a> Group<'a> {
    fn open<R: ChunkReader + 'static>(
        file: &Arc<R>,
        footer: &'a Footer,
        group: usize,
        projection: Option<Projection>,
    ) -> Result<Self> {
        let fields = footer.0.file_metadata().schema_descr().columns();
        let typed = fields.get(schema::FIRST_ATTRIBUTE..);
        let typed = typed.ok_or_else(|| ParquetError::General("columns are missing".to_owned()))?;
        let open = |column| footer.open_column(file, group, column);
        let unless_projected = |column| match projection {
            Some(_) => Ok(Column::default()),
            None => open(column),
        };
        let mut attributes = Vec::new();
        for (column, field) in (schema::FIRST_ATTRIBUTE..).zip(typed) {
            let name = field.name();
            let key = Key::named(name.strip_prefix(schema::ATTRIBUTE_PREFIX).unwrap_or(name));
            if projection.is_none_or(|Projection(is_wanted)| is_wanted(key)) {
                attributes.push((key, open(column)?));
            }
        }
        attributes.retain(|(_, column)| column.reader.is_some());
        Ok(Self {
            point: [
                open(schema::TIME)?,
                open(schema::LAT)?,
                open(schema::LON)?,
                open(schema::SPEED)?,
                unless_projected(schema::HEADING)?,
                unless_projected(schema::ALTITUDE)?,
                unless_projected(schema::SATELLITES)?,
                open(schema::VALID)?,
            ],
            other_attributes: open(schema::OTHER_ATTRIBUTES)?,
            attributes,
        })
    }

    fn read(&mut self, skip: usize, rows: usize, out: &mut Track) -> Result<()> {
        let attributes = self.attributes.iter_mut().map(|(_, column)| column);
        let all = self.point.iter_mut().chain(attributes);
        for column in all.chain([&mut self.other_attributes]) {
            column.read(skip, rows)?;
        }
        let mut from_columns = Vec::new();
        let mut merged = AttributeWriter::default();
        let points = out.extend_with(rows, |row, out| {
            let mut encode_typed = |out: &mut Vec<u8>| {
                for (key, column) in &mut self.attributes {
                    if let Some(value) = column.value(row) {
                        attributes::encode(*key, value, out);
                    }
                }
            };
            let Some(Value::Text(object)) = self.other_attributes.value(row) else {
                encode_typed(out);
                return Ok(());
            };
            from_columns.clear();
            encode_typed(&mut from_columns);
            Attributes(&from_columns).for_each(|(key, value)| merged.add(key, value));
            json::read_stored_attributes(object, &mut merged)?;
            merged.finish_into(out);
            Ok(())
        });
        self.fill(points.map_err(ParquetError::General)?);
        Ok(())
    }

    fn fill(&self, points: &mut [Point]) {
        let [time, lat, lon, speed, heading, altitude, satellites, valid] = &self.point;
        let tenths = |raw: i64| Tenths::from(Some(raw as i32));
        time.fill(points, |point, ms| point.time = Millis::new(ms));
        lat.fill(points, |point, raw| point.lat = Degrees(raw as i32));
        lon.fill(points, |point, raw| point.lon = Degrees(raw as i32));
        speed.fill(points, |point, raw| point.speed_kmh = tenths(raw));
        heading.fill(points, |point, raw| point.heading = tenths(raw));
        altitude.fill(points, |point, raw| point.altitude_m = tenths(raw));
        satellites.fill(points, |point, count| point.satellites = Some(count as u8));
        for (point, valid) in points.iter_mut().zip(&valid.flags) {
            point.valid = *valid;
        }
    }
}

/// Appends the rows in `ranges`, which are in order and do not overlap, to `out`.
pub(crate) fn read_rows<R: ChunkReader + 'static>(
    file: &Arc<R>,
    footer: &Footer,
    ranges: &[Range<usize>],
    projection: Option<Projection>,
    out: &mut Track,
) -> Result<()> {
    let mut group_start = 0;
    for (number, metadata) in footer.0.row_groups().iter().enumerate() {
        let group_end = group_start + metadata.num_rows() as usize;
        let mut wanted = ranges
            .iter()
            .map(|rows| rows.start.max(group_start)..rows.end.min(group_end))
            .filter(|rows| !rows.is_empty())
            .peekable();
        if wanted.peek().is_some() {
            let mut group = Group::open(file, footer, number, projection)?;
            let mut position = group_start;
            for rows in wanted {
                for start in rows.clone().step_by(STRIDE_ROWS) {
                    let count = STRIDE_ROWS.min(rows.end - start);
                    group.read(start - position, count, out)?;
                    position = start + count;
                }
            }
        }
        group_start = group_end;
    }
    Ok(())
}

/// Those of `rows`, which are in order of time, that lie in `time`. It reads that column alone.
pub(crate) fn rows_within<R: ChunkReader + 'static>(
    file: &Arc<R>,
    footer: &Footer,
    rows: Range<usize>,
    time: TimeRange,
) -> Result<Range<usize>> {
    let mut within = rows.start..rows.start;
    let mut group_start = 0;
    for (group, metadata) in footer.0.row_groups().iter().enumerate() {
        let group_end = group_start + metadata.num_rows() as usize;
        let own = rows.start.max(group_start)..rows.end.min(group_end);
        if !own.is_empty() {
            let mut column = footer.open_column(file, group, schema::TIME)?;
            column.read(own.start - group_start, own.len())?;
            let count_before =
                |edge: Millis| column.integers.partition_point(|ms| *ms < edge.get());
            within.start += count_before(time.from);
            within.end += count_before(time.to);
        }
        group_start = group_end;
    }
    Ok(within)
}

/// Each device in the file, with its number of rows.
pub(crate) fn read_devices<R: ChunkReader + 'static>(
    file: &Arc<R>,
    footer: &Footer,
) -> Result<Vec<(String, usize)>> {
    let mut devices: Vec<(String, usize)> = Vec::new();
    for (group, metadata) in footer.0.row_groups().iter().enumerate() {
        let mut column = footer.open_column(file, group, schema::DEVICE)?;
        column.read(0, metadata.num_rows() as usize)?;
        for device in &column.texts {
            match devices.last_mut() {
                Some((last, rows)) if last.as_bytes() == device.data() => *rows += 1,
                _ => devices.push((device.as_utf8()?.to_owned(), 1)),
            }
        }
    }
    Ok(devices)
}
