//! Splits a file into rows of cells, starting below whatever title it has.

use std::collections::VecDeque;
use std::io::Read;

use csv_core::{ReadRecordResult, Reader, ReaderBuilder};

use crate::format::ReadError;
use crate::format::lines::Lines;

const DELIMITERS: [u8; 4] = *b",;\t|";
const MAX_TITLE_LINES: usize = 50;
/// A quote that is still open after this many lines was a slip, and costs only its own row.
const MAX_ROW_LINES: usize = 16;
const MAX_COLUMNS: usize = 1024;

struct Splitter {
    delimiter: u8,
    parser: Reader,
}

/// One row, and the buffers that are reused for the next.
#[derive(Default)]
pub(crate) struct Cells {
    pub line: u64,
    pub raw: Vec<u8>,
    text: Vec<u8>,
    ends: Vec<usize>,
    /// The bytes in `text` between one cell and the next.
    gap: usize,
    /// None if a quote is left open or there are too many cells.
    count: Option<usize>,
}

impl Cells {
    fn split(&mut self, splitter: &mut Splitter) {
        // The parser is for quotes, and for a byte-order mark where two files were joined.
        let is_plain = self.raw.first().is_some_and(u8::is_ascii) && !self.raw.contains(&b'"');
        match is_plain {
            true => self.split_at(splitter.delimiter),
            false => self.parse(&mut splitter.parser),
        }
    }

    fn split_at(&mut self, delimiter: u8) {
        self.text.clone_from(&self.raw);
        self.gap = 1;
        self.ends.clear();
        self.ends.extend(memchr::memchr_iter(delimiter, &self.raw));
        self.ends.push(self.raw.len());
        self.count = Some(self.ends.len()).filter(|count| *count <= MAX_COLUMNS);
    }

    fn parse(&mut self, parser: &mut Reader) {
        self.gap = 0;
        self.text.resize(self.raw.len() + 1, 0);
        self.ends.resize(MAX_COLUMNS, 0);
        parser.reset();
        self.raw.push(b'\n');
        let (result, read, _, count) =
            parser.read_record(&self.raw, &mut self.text, &mut self.ends);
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
        let text = str::from_utf8(&self.text[..ends.last().copied().unwrap_or(0)]).ok();
        let text = text.filter(|text| ends.iter().all(|end| text.is_char_boundary(*end)));
        let text = text.ok_or("the row is not UTF-8: save the file as \"CSV UTF-8\"")?;
        let is_quoted = |cell: &str| {
            memchr::memmem::find(&self.raw, format!("\"{cell}\"").as_bytes()).is_some()
        };
        let cells = (0..count).map(move |cell| {
            let before = cell.checked_sub(1);
            &text[before.map_or(0, |before| ends[before] + self.gap)..ends[cell]]
        });
        Ok(cells.map(move |cell| {
            let ends = [cell.as_bytes().first(), cell.as_bytes().last()];
            let is_trim = ends.into_iter().flatten().all(u8::is_ascii_graphic);
            match is_trim || cell.trim() == cell || is_quoted(cell) {
                true => cell,
                false => cell.trim(),
            }
        }))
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
    ahead: VecDeque<(u64, Vec<u8>)>,
    splitter: Splitter,
    header: Vec<u8>,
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
                let parser = ReaderBuilder::new().delimiter(delimiter).build();
                let mut splitter = Splitter { delimiter, parser };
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
                            header: cells.raw.clone(),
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

    /// Reads the next row that is neither blank nor the header again. False at the end.
    pub(crate) fn next(&mut self, cells: &mut Cells) -> Result<bool, ReadError> {
        loop {
            match self.ahead.pop_front() {
                Some((line, raw)) => (cells.line, cells.raw) = (line, raw),
                None => match self.lines.next(&mut cells.raw)? {
                    Some(line) => cells.line = line,
                    None => return Ok(false),
                },
            }
            cells.split(&mut self.splitter);
            if cells.count.is_none() && cells.raw.contains(&b'"') {
                self.join_following_lines(cells)?;
            }
            if !cells.is_blank() && cells.raw != self.header {
                return Ok(true);
            }
        }
    }

    fn join_following_lines(&mut self, cells: &mut Cells) -> Result<(), ReadError> {
        let own_len = cells.raw.len();
        for index in 0..MAX_ROW_LINES {
            let mut raw = Vec::new();
            if index == self.ahead.len() {
                let Some(line) = self.lines.next(&mut raw)? else {
                    break;
                };
                self.ahead.push_back((line, raw));
            }
            let following = &self.ahead[index].1;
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
