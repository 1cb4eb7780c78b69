//! Opens a column's pages, and decompresses them with a context that the thread keeps.
//!
//! Parquet makes one for each column that it opens, which costs more than the rest of a small read.

use std::cell::RefCell;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::CompressionCodec;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::page_index::offset_index::PageLocation;
use parquet::file::reader::ChunkReader;
use parquet::file::serialized_reader::SerializedPageReader;
use zstd::bulk::Decompressor;

/// No page of ours comes near it.
const MOST_PAGE_BYTES: u64 = 256 << 20;

thread_local! {
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

pub(super) fn open<R: ChunkReader + 'static>(
    file: &Arc<R>,
    chunk: &ColumnChunkMetaData,
    rows: usize,
    locations: Option<Vec<PageLocation>>,
) -> Result<Box<dyn PageReader>> {
    let pages = |chunk| SerializedPageReader::new(file.clone(), chunk, rows, locations);
    if chunk.compression_codec() != CompressionCodec::ZSTD {
        return Ok(Box::new(pages(chunk)?));
    }
    let builder = chunk.clone().into_builder();
    let as_stored = builder
        .set_compression_codec(CompressionCodec::UNCOMPRESSED)
        .build()?;
    Ok(Box::new(ZstdPages(pages(&as_stored)?)))
}

struct ZstdPages<R: ChunkReader>(SerializedPageReader<R>);

fn decompress(compressed: &[u8]) -> Result<Bytes> {
    let size = zstd::zstd_safe::get_frame_content_size(compressed)
        .ok()
        .flatten();
    let size = size.filter(|size| *size <= MOST_PAGE_BYTES);
    let size =
        size.ok_or_else(|| ParquetError::General("a page has no plausible size".to_owned()))?;
    let page =
        DECOMPRESSOR.with_borrow_mut(|context| context.decompress(compressed, size as usize))?;
    Ok(page.into())
}

impl<R: ChunkReader> PageReader for ZstdPages<R> {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let mut page = self.0.get_next_page()?;
        match &mut page {
            Some(Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. }) => {
                *buf = decompress(buf)?
            }
            Some(Page::DataPageV2 { .. }) => {
                return Err(ParquetError::General("a page is of version 2".to_owned()));
            }
            None => {}
        }
        Ok(page)
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.0.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.0.skip_next_page()
    }

    fn at_record_boundary(&mut self) -> Result<bool> {
        self.0.at_record_boundary()
    }
}

impl<R: ChunkReader> Iterator for ZstdPages<R> {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
