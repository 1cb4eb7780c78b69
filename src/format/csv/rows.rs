//! Splits a file into rows of cells, starting below whatever title it has.

use std::collections::VecDeque;
use std::io::Read;
use std::mem;

use csv_core::{ReadRecordResult, Reader, ReaderBuilder};

use crate::format::ReadError;
use crate::format::lines::Lines;

const DELIMITERS: [u8; 4] = *b",;\t|";
const MAX_TITLE_LINES: usize = 50;
/// A quote that is still open after this many lines was a slip, and costs only its own row.
const MAX_ROW_LINES: usize = 16;
const MAX_COLUMNS: usize = 1024;

/// A row that is not yet split into cells.
pub(super) struct RawRow {
    pub line: u64,
    pub raw: Vec<u8>,
}

/// Knows how the rows of one file are split.
pub(super) struct Splitter {
    delimiter: u8,
    header: Vec<u8>,
    /// Built for the first row that needs it.
    parser: Option<Reader>,
}

impl Splitter {
    fn new(delimiter: u8, header: &[u8]) -> Self {
        Self {
            delimiter,
            header: header.to_vec(),
            parser: None,
        }
    }

    fn parser(&mut self) -> &mut Reader {
        let build = || ReaderBuilder::new().delimiter(self.delimiter).build();
        self.parser.get_or_insert_with(build)
    }

    /// Whether the row is neither blank nor the header again.
    pub(super) fn is_data(&self, cells: &Cells) -> bool {
        !cells.is_blank() && cells.raw != self.header
    }
}

/// Not derived, since a clone of `csv_core`'s reader loses some of its tables.
impl Clone for Splitter {
    fn clone(&self) -> Self {
        Self::new(self.delimiter, &self.header)
    }
}

/// One row, and the buffers that are reused for the next.
#[derive(Default)]
pub(crate) struct Cells {
    pub line: u64,
    pub raw: Vec<u8>,
    /// If so, the cells are in `raw`, with a delimiter between one and the next.
    is_plain: bool,
    /// Or else they are here, end to end.
    unquoted: Vec<u8>,
    ends: Vec<usize>,
    /// None if a quote is left open or there are too many cells.
    count: Option<usize>,
}

impl Cells {
    pub(super) fn split(&mut self, splitter: &mut Splitter) {
        // The parser is for quotes, and for a byte-order mark where two files were joined.
        self.is_plain = self.raw.first().is_some_and(u8::is_ascii) && !self.has_quote();
        match self.is_plain {
            true => self.split_at(splitter.delimiter),
            false => self.parse(splitter.parser()),
        }
    }

    fn split_at(&mut self, delimiter: u8) {
        self.ends.clear();
        // Cells are too short for `memchr` to pay.
        for (place, byte) in self.raw.iter().enumerate() {
            if *byte == delimiter {
                self.ends.push(place);
            }
        }
        self.ends.push(self.raw.len());
        self.count = Some(self.ends.len()).filter(|count| *count <= MAX_COLUMNS);
    }

    fn parse(&mut self, parser: &mut Reader) {
        self.unquoted.resize(self.raw.len() + 1, 0);
        self.ends.resize(MAX_COLUMNS, 0);
        parser.reset();
        self.raw.push(b'\n');
        let (result, read, _, count) =
            parser.read_record(&self.raw, &mut self.unquoted, &mut self.ends);
        self.count =
            (result == ReadRecordResult::Record && read == self.raw.len()).then_some(count);
        self.raw.pop();
    }

    /// The cells, trimmed unless they are quoted.
    pub(crate) fn get(&self) -> Result<impl Iterator<Item = &str> + Clone, String> {
        let count = self.count.ok_or_else(|| {
            format!("a quote is never closed, or there are over {MAX_COLUMNS} cells")
        })?;
        let ends = &self.ends[..count];
        let text = self.text(ends);
        let text = text.ok_or("the row is not UTF-8: save the file as \"CSV UTF-8\"")?;
        let mut start = 0;
        Ok(ends.iter().map(move |&end| {
            let cell = &text[start..end];
            start = end + usize::from(self.is_plain);
            match cell.as_bytes() {
                [] | [b'!'..=b'~'] | [b'!'..=b'~', .., b'!'..=b'~'] => cell,
                _ => self.trim_unless_quoted(cell),
            }
        }))
    }

    /// None unless each cell is UTF-8.
    fn text(&self, ends: &[usize]) -> Option<&str> {
        if self.is_plain {
            return str::from_utf8(&self.raw).ok();
        }
        let len = ends.last().copied().unwrap_or(0);
        let text = str::from_utf8(&self.unquoted[..len]).ok();
        text.filter(|text| ends.iter().all(|end| text.is_char_boundary(*end)))
    }

    #[inline(never)]
    fn trim_unless_quoted<'a>(&self, cell: &'a str) -> &'a str {
        let is_quoted =
            || memchr::memmem::find(&self.raw, format!("\"{cell}\"").as_bytes()).is_some();
        match cell.trim() == cell || is_quoted() {
            true => cell,
            false => cell.trim(),
        }
    }

    fn has_quote(&self) -> bool {
        memchr::memchr(b'"', &self.raw).is_some()
    }

    fn is_blank(&self) -> bool {
        let has_only_empty_cells = || self.get().is_ok_and(|mut cells| cells.all(str::is_empty));
        !self.raw.iter().any(u8::is_ascii_alphanumeric)
            && (self.raw.trim_ascii().is_empty() || has_only_empty_cells())
    }
}

pub(crate) struct Rows<'a> {
    lines: Lines<'a>,
    /// Lines that were read in search of a closing quote.
    ahead: VecDeque<RawRow>,
    splitter: Splitter,
}

impl<'a> Rows<'a> {
    /// Finds the first line that, split on some delimiter, `is_header`. Failing that, says what it saw.
    pub(crate) fn below_header(
        input: &'a mut dyn Read,
        is_header: impl Fn(&[&str]) -> bool,
    ) -> Result<Result<(Self, Cells), String>, ReadError> {
        let mut lines = Lines::new(input);
        let mut cells = Cells::default();
        let mut first_line = None;
        for _ in 0..MAX_TITLE_LINES {
            let Some(line) = lines.next(&mut cells.raw)? else {
                break;
            };
            cells.line = line;
            let mut commonest_first = DELIMITERS;
            commonest_first.sort_by_key(|delimiter| {
                std::cmp::Reverse(memchr::memchr_iter(*delimiter, &cells.raw).count())
            });
            for delimiter in commonest_first {
                let mut splitter = Splitter::new(delimiter, &cells.raw);
                cells.split(&mut splitter);
                if cells
                    .get()
                    .is_ok_and(|names| is_header(&names.collect::<Vec<_>>()))
                {
                    return Ok(Ok((
                        Self {
                            lines,
                            ahead: VecDeque::new(),
                            splitter,
                        },
                        cells,
                    )));
                }
            }
            if !cells.raw.is_empty() {
                first_line.get_or_insert_with(|| match str::from_utf8(&cells.raw) {
                    Ok(text) => format!(
                        "the file begins with {}",
                        crate::format::problem::quoted(text)
                    ),
                    Err(_) => "the file is not UTF-8 text: save it as \"CSV UTF-8\"".to_owned(),
                });
            }
        }
        Ok(Err(
            first_line.unwrap_or_else(|| "the file is empty".to_owned())
        ))
    }

    pub(super) fn splitter(&self) -> &Splitter {
        &self.splitter
    }

    /// Reads the next row that is neither blank nor the header again. False at the end.
    pub(crate) fn next(&mut self, cells: &mut Cells) -> Result<bool, ReadError> {
        while self.next_line(cells)? {
            self.split_whole_row(cells)?;
            if self.splitter.is_data(cells) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Adds rows of any kind to `out`, until they take `bytes` of memory or the file ends.
    pub(super) fn take_raw(
        &mut self,
        bytes: usize,
        out: &mut Vec<RawRow>,
    ) -> Result<(), ReadError> {
        let mut cells = Cells::default();
        let mut taken = 0;
        while taken < bytes && self.next_line(&mut cells)? {
            // Only a quote can carry a row on to the next line.
            if cells.has_quote() {
                self.split_whole_row(&mut cells)?;
            }
            taken += size_of::<RawRow>() + cells.raw.capacity();
            out.push(RawRow {
                line: cells.line,
                raw: mem::take(&mut cells.raw),
            });
        }
        Ok(())
    }

    fn next_line(&mut self, cells: &mut Cells) -> Result<bool, ReadError> {
        match self.ahead.pop_front() {
            Some(RawRow { line, raw }) => (cells.line, cells.raw) = (line, raw),
            None => match self.lines.next(&mut cells.raw)? {
                Some(line) => cells.line = line,
                None => return Ok(false),
            },
        }
        Ok(true)
    }

    fn split_whole_row(&mut self, cells: &mut Cells) -> Result<(), ReadError> {
        cells.split(&mut self.splitter);
        if cells.count.is_none() && cells.has_quote() {
            self.join_following_lines(cells)?;
        }
        Ok(())
    }

    fn join_following_lines(&mut self, cells: &mut Cells) -> Result<(), ReadError> {
        let own_len = cells.raw.len();
        for index in 0..MAX_ROW_LINES {
            let mut raw = Vec::new();
            if index == self.ahead.len() {
                let Some(line) = self.lines.next(&mut raw)? else {
                    break;
                };
                self.ahead.push_back(RawRow { line, raw });
            }
            let following = &self.ahead[index].raw;
            cells.raw.push(b'\n');
            cells.raw.extend_from_slice(following);
            cells.split(&mut self.splitter);
            if cells.count.is_some() {
                if !closes_a_cell(following) {
                    break;
                }
                self.ahead.drain(..=index);
                return Ok(());
            }
        }
        cells.raw.truncate(own_len);
        cells.count = None;
        Ok(())
    }
}

/// Whether the line's first lone quote ends a cell. If not, it opens one in a row of its own.
fn closes_a_cell(line: &[u8]) -> bool {
    let mut rest = line;
    while let Some(quote) = memchr::memchr(b'"', rest) {
        match rest.get(quote + 1) {
            Some(b'"') => rest = &rest[quote + 2..],
            next => return next.is_none_or(|next| DELIMITERS.contains(next)),
        }
    }
    false
}
