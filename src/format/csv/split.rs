//! Splits one row into its cells.

use csv_core::{ReadRecordResult, Reader, ReaderBuilder};

use super::BYTE_ORDER_MARK;

const MAX_COLUMNS: usize = 1024;

/// Knows one file's delimiter, and its header, which may come again where two files were joined.
pub(super) struct Splitter {
    delimiter: u8,
    header: Vec<u8>,
    /// Built for the first row that needs it.
    parser: Option<Reader>,
}

impl Splitter {
    pub(super) fn new(delimiter: u8, header: &[u8]) -> Self {
        Self {
            delimiter,
            header: header
                .strip_prefix(BYTE_ORDER_MARK)
                .unwrap_or(header)
                .to_vec(),
            parser: None,
        }
    }

    fn parser(&mut self) -> &mut Reader {
        let build = || ReaderBuilder::new().delimiter(self.delimiter).build();
        self.parser.get_or_insert_with(build)
    }

    /// Whether the row is neither blank nor the header again.
    pub(super) fn is_data(&self, cells: &Cells) -> bool {
        let unmarked = cells.raw.strip_prefix(BYTE_ORDER_MARK);
        !cells.is_blank() && unmarked.unwrap_or(&cells.raw) != self.header
    }
}

/// Not derived, since a clone of `csv_core`'s reader loses some of its tables.
impl Clone for Splitter {
    fn clone(&self) -> Self {
        Self {
            delimiter: self.delimiter,
            header: self.header.clone(),
            parser: None,
        }
    }
}

/// One row, and the buffers that are reused for the next.
#[derive(Default)]
pub(crate) struct Cells {
    pub line: u64,
    pub raw: Vec<u8>,
    /// A plain row's cells are in `raw` itself, with a delimiter between one and the next.
    is_plain: bool,
    /// The cells of a row that is not plain, end to end.
    unquoted: Vec<u8>,
    ends: Vec<usize>,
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

    /// False if a quote is left open or there are too many cells.
    pub(super) fn is_split(&self) -> bool {
        self.count.is_some()
    }

    pub(super) fn has_quote(&self) -> bool {
        memchr::memchr(b'"', &self.raw).is_some()
    }

    fn is_blank(&self) -> bool {
        let has_only_empty_cells = || self.get().is_ok_and(|mut cells| cells.all(str::is_empty));
        !self.raw.iter().any(u8::is_ascii_alphanumeric)
            && (self.raw.trim_ascii().is_empty() || has_only_empty_cells())
    }
}
