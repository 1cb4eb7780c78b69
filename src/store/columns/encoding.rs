//! How hard to squeeze: cheap encodings for a seal, measured ones for a file that will stay.

use std::io;
use std::sync::Arc;

use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::data_type::Int64Type;
use parquet::errors::Result;
use parquet::file::metadata::SortingColumn;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{ColumnPath, TypePtr};

use super::schema;

/// With fewer, a trial costs more than all the rest of writing the file.
const FEWEST_TRIAL_VALUES: usize = 2048;
const TRIAL_VALUES: usize = 65_536;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Effort {
    Quick,
    Tight,
}

fn base(effort: Effort) -> Result<WriterPropertiesBuilder> {
    // A reader decodes whole pages, and a merge reads a little from each of many sealed files.
    let (compression, page_rows) = match effort {
        Effort::Quick => (Compression::UNCOMPRESSED, 4096),
        Effort::Tight => (Compression::ZSTD(ZstdLevel::try_new(3)?), 16_384),
    };
    Ok(WriterProperties::builder()
        .set_compression(compression)
        .set_data_page_row_count_limit(page_rows)
        .set_write_batch_size(4096)
        .set_statistics_enabled(EnabledStatistics::Chunk))
}

fn with_delta(properties: WriterPropertiesBuilder, field: &TypePtr) -> WriterPropertiesBuilder {
    let path = ColumnPath::from(field.name());
    // The encoding is only a fallback for as long as the column has a dictionary.
    properties
        .set_column_dictionary_enabled(path.clone(), false)
        .set_column_encoding(path, Encoding::DELTA_BINARY_PACKED)
}

/// A JSON object is seldom the same as another, but mostly begins as the one before it does.
fn with_shared_prefixes(properties: WriterPropertiesBuilder) -> Result<WriterPropertiesBuilder> {
    let path = ColumnPath::from(schema::OTHER_ATTRIBUTES_NAME);
    Ok(properties
        .set_column_dictionary_enabled(path.clone(), false)
        .set_column_encoding(path.clone(), Encoding::DELTA_BYTE_ARRAY)
        .set_column_compression(path, Compression::ZSTD(ZstdLevel::try_new(6)?)))
}

/// `integers` are the integer columns, each with the values of the first row group.
pub(super) fn properties<'a>(
    effort: Effort,
    integers: impl Iterator<Item = (&'a TypePtr, &'a [i64])>,
) -> Result<WriterProperties> {
    let sorted_by = [schema::DEVICE, schema::TIME].map(|column| SortingColumn {
        column_idx: column as i32,
        descending: false,
        nulls_first: false,
    });
    let mut properties = base(effort)?.set_sorting_columns(Some(sorted_by.to_vec()));
    if effort == Effort::Tight {
        properties = with_shared_prefixes(properties)?;
    }
    for (field, values) in integers {
        if effort == Effort::Quick
            || values.len() < FEWEST_TRIAL_VALUES
            || delta_is_smaller(field, &values[..values.len().min(TRIAL_VALUES)])?
        {
            properties = with_delta(properties, field);
        }
        // An empty column keeps its statistics, by which readers skip it.
        if effort == Effort::Quick && field.is_optional() && !values.is_empty() {
            properties = properties
                .set_column_statistics_enabled(field.name().into(), EnabledStatistics::None);
        }
    }
    Ok(properties.build())
}

/// Deltas suit what changes smoothly and a dictionary what repeats; which is which varies by fleet.
fn delta_is_smaller(field: &TypePtr, values: &[i64]) -> Result<bool> {
    let levels = field.is_optional().then(|| vec![1; values.len()]);
    let size = |properties: WriterPropertiesBuilder| -> Result<i64> {
        let mut file = SerializedFileWriter::new(
            io::sink(),
            schema::group(vec![field.clone()])?,
            Arc::new(properties.build()),
        )?;
        let mut group = file.next_row_group()?;
        while let Some(mut column) = group.next_column()? {
            column
                .typed::<Int64Type>()
                .write_batch(values, levels.as_deref(), None)?;
            column.close()?;
        }
        Ok(group.close()?.compressed_size())
    };
    Ok(size(with_delta(base(Effort::Tight)?, field))? <= size(base(Effort::Tight)?)?)
}
