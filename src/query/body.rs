//! An encoded answer, in small chunks.
//!
//! The allocator is slow to give back blocks of many megabytes and seldom reuses them, so large
//! answers in one piece would take twice their size.

use std::io::{self, Write};
use std::sync::Arc;

use bytes::Bytes;

const CHUNK_BYTES: usize = 32 << 10;

/// Its last chunk is never so short as to split the end of a document.
#[derive(Clone)]
pub(crate) struct Body(Arc<[Bytes]>);

impl Body {
    pub(super) fn of(bytes: &[u8]) -> Self {
        let mut builder = BodyBuilder::with_limit(usize::MAX);
        builder.write_all(bytes).expect("there is no limit");
        builder.finish()
    }

    pub(crate) fn chunks(&self) -> &[Bytes] {
        &self.0
    }

    pub(crate) fn len(&self) -> usize {
        self.0.iter().map(Bytes::len).sum()
    }

    /// Whether the two share their memory.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

pub(super) struct BodyBuilder {
    full: Vec<Bytes>,
    rest: Vec<u8>,
    room: usize,
    pub has_overflowed: bool,
}

impl BodyBuilder {
    pub(super) fn with_limit(bytes: usize) -> Self {
        Self {
            full: Vec::new(),
            rest: Vec::new(),
            room: bytes,
            has_overflowed: false,
        }
    }

    pub(super) fn finish(mut self) -> Body {
        let last = [&self.full.pop().unwrap_or_default()[..], &self.rest].concat();
        self.full.push(last.into());
        Body(self.full.into())
    }
}

impl Write for BodyBuilder {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        self.has_overflowed |= data.len() > self.room;
        if self.has_overflowed {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let taken = data.len().min(CHUNK_BYTES - self.rest.len());
        self.rest.extend_from_slice(&data[..taken]);
        self.room -= taken;
        if self.rest.len() == CHUNK_BYTES {
            self.full.push(Bytes::copy_from_slice(&self.rest));
            self.rest.clear();
        }
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
