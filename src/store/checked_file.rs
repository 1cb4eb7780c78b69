//! Checksums for a segment, which Parquet pages lack: one for the file and one for each block, so
//! that every byte a query reads is checked without reading the rest.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::buf::Reader;
use bytes::{Buf, Bytes};
use crc32fast::Hasher;
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{ChunkReader, Length};

use super::index::Outline;
use crate::os::faults::{self, Step};

const BLOCK_BYTES: u64 = 4096;

pub(super) struct Checksums {
    pub bytes: u64,
    pub whole: u32,
    pub blocks: Vec<u32>,
}

pub(super) struct SummingWriter<W> {
    sink: W,
    bytes: u64,
    whole: Hasher,
    block: Hasher,
    blocks: Vec<u32>,
}

impl<W> SummingWriter<W> {
    pub(super) fn new(sink: W) -> Self {
        Self {
            sink,
            bytes: 0,
            whole: Hasher::new(),
            block: Hasher::new(),
            blocks: Vec::new(),
        }
    }

    pub(super) fn finish(mut self) -> (W, Checksums) {
        if !self.bytes.is_multiple_of(BLOCK_BYTES) {
            self.blocks.push(self.block.finalize());
        }
        (
            self.sink,
            Checksums {
                bytes: self.bytes,
                whole: self.whole.finalize(),
                blocks: self.blocks,
            },
        )
    }
}

impl<W: Write> Write for SummingWriter<W> {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        let written = self.sink.write(data)?;
        let mut rest = &data[..written];
        self.whole.update(rest);
        while !rest.is_empty() {
            let (part, after) = rest.split_at(
                rest.len()
                    .min((BLOCK_BYTES - self.bytes % BLOCK_BYTES) as usize),
            );
            self.block.update(part);
            self.bytes += part.len() as u64;
            if self.bytes.is_multiple_of(BLOCK_BYTES) {
                self.blocks.push(std::mem::take(&mut self.block).finalize());
            }
            rest = after;
        }
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }
}

pub(super) fn checksums(mut file: &File) -> io::Result<Checksums> {
    faults::before(Step::Read)?;
    let mut summing = SummingWriter::new(io::sink());
    io::copy(&mut file, &mut summing)?;
    Ok(summing.finish().1)
}

pub(super) struct CheckedFile {
    pub file: File,
    pub bytes: u64,
    pub outline: Arc<Outline>,
    /// Tells damage from a read that merely failed, which Parquet's errors do not.
    pub is_damaged: AtomicBool,
}

impl Length for CheckedFile {
    fn len(&self) -> u64 {
        self.bytes
    }
}

impl ChunkReader for CheckedFile {
    type T = Reader<Bytes>;

    /// With an offset index, Parquet asks for this only to read the end of the footer.
    fn get_read(&self, start: u64) -> Result<Self::T> {
        Ok(self
            .get_bytes(start, self.bytes.saturating_sub(start) as usize)?
            .reader())
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        let end = start
            .checked_add(length as u64)
            .filter(|end| *end <= self.bytes);
        let end = end.ok_or_else(|| ParquetError::EOF("a read goes past the end".to_owned()))?;
        let first_block = start / BLOCK_BYTES;
        let from = first_block * BLOCK_BYTES;
        let mut data = vec![0; (end.next_multiple_of(BLOCK_BYTES).min(self.bytes) - from) as usize];
        faults::before(Step::Read)?;
        self.file
            .read_exact_at(&mut data, from)
            .inspect_err(|error| {
                self.is_damaged.fetch_or(
                    error.kind() == io::ErrorKind::UnexpectedEof,
                    Ordering::Relaxed,
                );
            })?;
        for (number, block) in (first_block as usize..).zip(data.chunks(BLOCK_BYTES as usize)) {
            if self.outline.block_checksums.get(number) != Some(&crc32fast::hash(block)) {
                self.is_damaged.store(true, Ordering::Relaxed);
                return Err(ParquetError::General(format!(
                    "block {number} fails its checksum"
                )));
            }
        }
        Ok(Bytes::from(data).slice((start - from) as usize..(end - from) as usize))
    }
}
