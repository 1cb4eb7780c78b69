//! Lines of bounded length, ended by LF, CR LF or CR.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Read};

use super::ReadError;

/// The longest line, JSON fix or XML element.
pub(super) const MAX_BYTES: usize = 256 << 10;

pub(super) struct Lines<'a> {
    input: BufReader<&'a mut dyn Read>,
    number: u64,
    after_cr: bool,
}

impl<'a> Lines<'a> {
    pub(super) fn new(input: &'a mut dyn Read) -> Self {
        Self {
            input: BufReader::new(input),
            number: 0,
            after_cr: false,
        }
    }

    /// Puts the next line in `line`, without its ending, and returns its number.
    pub(super) fn next(&mut self, line: &mut Vec<u8>) -> Result<Option<u64>, ReadError> {
        line.clear();
        if std::mem::take(&mut self.after_cr) && self.input.fill_buf()?.first() == Some(&b'\n') {
            self.input.consume(1);
        }
        self.number += 1;
        loop {
            let buffered = self.input.fill_buf()?;
            if buffered.is_empty() {
                return Ok((!line.is_empty()).then_some(self.number));
            }
            let end = memchr::memchr2(b'\n', b'\r', buffered);
            line.extend_from_slice(&buffered[..end.unwrap_or(buffered.len())]);
            if line.len() > MAX_BYTES {
                return Err(ReadError::TooLong {
                    line: self.number,
                    what: "the line",
                });
            }
            self.after_cr = end.is_some_and(|end| buffered[end] == b'\r');
            let consumed = end.map_or(buffered.len(), |end| end + 1);
            self.input.consume(consumed);
            if end.is_some() {
                return Ok(Some(self.number));
            }
        }
    }
}

/// Where a parser that knows no limit has got to, for formats that are not made of lines.
pub(super) struct Meter {
    line: Cell<u64>,
    item_bytes: Cell<usize>,
}

impl Meter {
    pub(super) fn new() -> Self {
        Self {
            line: 1.into(),
            item_bytes: 0.into(),
        }
    }

    pub(super) fn line(&self) -> u64 {
        self.line.get()
    }

    pub(super) fn start_item(&self) {
        self.item_bytes.set(0);
    }

    /// The reason for a failed read, if it was the limit.
    pub(super) fn overrun(&self, what: &'static str) -> Option<ReadError> {
        (self.item_bytes.get() > MAX_BYTES).then(|| ReadError::TooLong {
            line: self.line(),
            what,
        })
    }

    /// A reader that fails once an item has passed the limit.
    pub(super) fn watch<R: BufRead>(&self, input: R) -> Metered<'_, R> {
        Metered { input, meter: self }
    }
}

pub(super) struct Metered<'a, R> {
    pub input: R,
    meter: &'a Meter,
}

impl<R: BufRead> BufRead for Metered<'_, R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.meter.item_bytes.get() > MAX_BYTES {
            return Err(io::Error::other("too long"));
        }
        self.input.fill_buf()
    }

    fn consume(&mut self, amount: usize) {
        if amount == 0 {
            return;
        }
        // It has just been filled, so this reads nothing.
        let buffered = self.input.fill_buf().unwrap_or_default();
        let consumed = buffered.iter().take(amount);
        let newlines = consumed.filter(|byte| **byte == b'\n').count();
        self.meter.line.update(|line| line + newlines as u64);
        self.meter.item_bytes.update(|bytes| bytes + amount);
        self.input.consume(amount);
    }
}

impl<R: BufRead> Read for Metered<'_, R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let amount = self.fill_buf()?.read(out)?;
        self.consume(amount);
        Ok(amount)
    }
}
