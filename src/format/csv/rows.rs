//! Divides a file into rows, starting below whatever title it has.

use std::collections::VecDeque;
use std::io::Read;
use std::mem;

use super::split::{Cells, Splitter};
use crate::format::ReadError;
use crate::format::lines::Lines;

const DELIMITERS: [u8; 4] = *b",;\t|";
const MAX_TITLE_LINES: usize = 50;
/// A quote that is still open after this many lines was a slip, and costs only its own row.
const MAX_ROW_LINES: usize = 16;

/// A row that is not yet split into cells.
pub(super) struct RawRow {
    pub line: u64,
    pub raw: Vec<u8>,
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

    /// Adds rows of any kind to `out`, until they take `bytes` of memory or the file ends. False at the end.
    pub(super) fn take_raw(
        &mut self,
        bytes: usize,
        out: &mut Vec<RawRow>,
    ) -> Result<bool, ReadError> {
        let mut cells = Cells::default();
        let mut taken = 0;
        while taken < bytes {
            if !self.next_line(&mut cells)? {
                return Ok(false);
            }
            if may_leave_a_quote_open(&cells.raw) {
                self.split_whole_row(&mut cells)?;
            }
            taken += size_of::<RawRow>() + cells.raw.capacity();
            out.push(RawRow {
                line: cells.line,
                raw: mem::take(&mut cells.raw),
            });
        }
        Ok(true)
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
        if !cells.is_split() && cells.has_quote() {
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
            if cells.is_split() {
                if !closes_a_cell(following) {
                    break;
                }
                self.ahead.drain(..=index);
                return Ok(());
            }
        }
        cells.raw.truncate(own_len);
        cells.split(&mut self.splitter);
        Ok(())
    }
}

/// Spares most lines the parser: a last quote after a letter or a digit closes its cell, or is text.
fn may_leave_a_quote_open(line: &[u8]) -> bool {
    let Some(last_quote) = memchr::memrchr(b'"', line) else {
        return false;
    };
    let before = line[..last_quote].last();
    !before.is_some_and(u8::is_ascii_alphanumeric)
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
