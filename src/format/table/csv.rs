//! A table as CSV.

use std::io::{self, Write};

use super::{Cell, Style, TableWriter};
use crate::format::csv::{BYTE_ORDER_MARK, write_text};

const CHUNK_BYTES: usize = 64 << 10;

pub(super) struct Writer<'a> {
    style: Style,
    buffer: Vec<u8>,
    has_begun: bool,
    sink: &'a mut (dyn Write + Send),
}

impl<'a> Writer<'a> {
    pub(super) fn new(
        header: &[String],
        style: Style,
        sink: &'a mut (dyn Write + Send),
    ) -> io::Result<Self> {
        let mut writer = Self {
            style,
            buffer: Vec::new(),
            has_begun: false,
            sink,
        };
        let names: Vec<_> = header.iter().map(|name| Cell::Text(name)).collect();
        writer.add_row(&names)?;
        Ok(writer)
    }

    fn send(&mut self, is_last: bool) -> io::Result<()> {
        let may_not_be_ascii = !is_last || !self.buffer.is_ascii();
        if !self.has_begun && may_not_be_ascii {
            self.sink.write_all(BYTE_ORDER_MARK)?;
        }
        self.has_begun = true;
        self.sink.write_all(&self.buffer)?;
        self.buffer.clear();
        Ok(())
    }
}

impl TableWriter for Writer<'_> {
    fn add_row(&mut self, cells: &[Cell<'_>]) -> io::Result<()> {
        for (column, cell) in cells.iter().enumerate() {
            if column > 0 {
                self.buffer.push(b',');
            }
            // To the metre, so that the rows add up to the total.
            write_text(&cell.spelled(&self.style, 3), &mut self.buffer);
        }
        self.buffer.push(b'\n');
        if self.buffer.len() >= CHUNK_BYTES {
            self.send(false)?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, _: &[String]) -> io::Result<()> {
        self.send(true)
    }
}
