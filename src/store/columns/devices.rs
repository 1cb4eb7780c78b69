//! The device column. Its rows are long runs of one id, which a dictionary page and a page of run
//! lengths say directly; the `parquet` crate would take the id again for every row.

use std::io::Write;

use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::{ColumnChunkMetaData, OffsetIndexBuilder};
use parquet::file::statistics::Statistics;
use parquet::file::writer::{SerializedPageWriter, SerializedRowGroupWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use crate::fix::varint;

/// A row group's devices in order, each with its number of rows.
#[derive(Default)]
pub(super) struct Devices(Vec<(String, usize)>);

impl Devices {
    pub(super) fn push(&mut self, device: &str, rows: usize) {
        match self.0.last_mut() {
            Some((last, own)) if last == device => *own += rows,
            _ => self.0.push((device.to_owned(), rows)),
        }
    }

    pub(super) fn flush<W: Write + Send>(
        &mut self,
        column: ColumnDescPtr,
        group: &mut SerializedRowGroupWriter<'_, W>,
    ) -> Result<()> {
        let devices = std::mem::take(&mut self.0);
        let rows: usize = devices.iter().map(|(_, rows)| rows).sum();
        let index_bits = (devices.len() as u32).ilog2() as usize + 1;
        let mut ids = Vec::new();
        let mut runs = vec![index_bits as u8];
        for (index, (device, rows)) in (0u32..).zip(&devices) {
            ids.extend((device.len() as u32).to_le_bytes());
            ids.extend(device.as_bytes());
            varint::put((*rows as u64) << 1, &mut runs);
            runs.extend(&index.to_le_bytes()[..index_bits.div_ceil(8)]);
        }

        let mut chunk = TrackedWrite::new(Vec::new());
        let mut write = |page: Page| {
            let bytes = page.buffer().len();
            SerializedPageWriter::new(&mut chunk).write_page(CompressedPage::new(page, bytes))
        };
        let num_values = devices.len() as u32;
        write(Page::DictionaryPage {
            buf: ids.into(),
            num_values,
            encoding: Encoding::PLAIN,
            is_sorted: false,
        })?;
        let data = write(Page::DataPage {
            buf: runs.into(),
            num_values: rows as u32,
            encoding: Encoding::RLE_DICTIONARY,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        })?;
        let chunk = Bytes::from(chunk.into_inner()?);

        let [least, most] =
            [devices.first(), devices.last()].map(|end| end.map(|(id, _)| id.as_str().into()));
        let metadata = ColumnChunkMetaData::builder(column)
            .set_encodings(vec![
                Encoding::PLAIN,
                Encoding::RLE,
                Encoding::RLE_DICTIONARY,
            ])
            .set_num_values(rows as i64)
            .set_total_compressed_size(chunk.len() as i64)
            .set_total_uncompressed_size(chunk.len() as i64)
            .set_dictionary_page_offset(Some(0))
            .set_data_page_offset(data.offset as i64)
            .set_statistics(Statistics::byte_array(least, most, None, Some(0), false))
            .build()?;
        let mut offsets = OffsetIndexBuilder::new();
        offsets.append_row_count(rows as i64);
        offsets.append_offset_and_size(data.offset as i64, data.bytes_written as i32);
        let closed = ColumnCloseResult {
            bytes_written: chunk.len() as u64,
            rows_written: rows as u64,
            metadata,
            bloom_filter: None,
            column_index: None,
            offset_index: Some(offsets.build()),
        };
        group.append_column(&chunk, closed)
    }
}
