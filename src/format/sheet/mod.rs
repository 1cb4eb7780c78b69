//! Reads a list that people keep in a spreadsheet, as CSV or XLSX: of devices, vehicles or drivers.
//!
//! All of it is read before anything changes, so that a mistake in it changes nothing.

mod extra_rows;
mod xlsx;

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Read};
use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};

use super::csv::{self, Rows};

const FILE_LIMIT: SizeLimit = SizeLimit {
    bytes: 128 << 20,
    rows: 200_000,
};
/// For one that is read in the server's own memory.
const UPLOAD_LIMIT: SizeLimit = SizeLimit {
    bytes: 32 << 20,
    rows: 50_000,
};
const ZIP: &[u8] = b"PK\x03\x04";
/// The container of XLS, and of an XLSX with a password.
const COMPOUND_FILE: &[u8] = b"\xd0\xcf\x11\xe0";

#[derive(Clone, Copy)]
struct SizeLimit {
    /// Of a file, of a workbook once it is unpacked, and of the text in the cells.
    bytes: u64,
    rows: usize,
}

impl SizeLimit {
    fn check_rows(self, rows: usize) -> Result<()> {
        ensure!(
            rows <= self.rows,
            "one file may hold at most {} rows",
            self.rows
        );
        Ok(())
    }

    fn check(self, bytes: u64) -> Result<()> {
        ensure!(
            bytes <= self.bytes,
            "a sheet takes at most {} MiB, once it is unpacked",
            self.bytes >> 20
        );
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub(crate) enum SheetFile<'a> {
    At(&'a Path),
    Uploaded(&'a [u8]),
}

pub(crate) struct Row {
    /// As the user would find it, such as "line 7".
    pub place: String,
    /// Each that is not empty, with its column.
    cells: Vec<(usize, String)>,
}

impl Row {
    pub(crate) fn get(&self, column: Option<usize>) -> Option<&str> {
        let found = self.cells.iter().find(|(own, _)| Some(*own) == column);
        found.map(|(_, text)| text.as_str())
    }
}

pub(crate) struct Sheet<const COLUMNS: usize> {
    /// Where each of the wanted columns is.
    pub columns: [Option<usize>; COLUMNS],
    /// The others that have a name.
    pub other_columns: Vec<(usize, String)>,
    pub rows: Vec<Row>,
    limit: SizeLimit,
}

impl<const COLUMNS: usize> Sheet<COLUMNS> {
    /// For a reader that keeps a copy of the column's name with each of the other cells.
    pub(crate) fn check_size_with_names(&self) -> Result<()> {
        let names: HashMap<_, _> = self.other_columns.iter().cloned().collect();
        let cells = self.rows.iter().flat_map(|row| &row.cells);
        let size = |(column, text): &(usize, String)| {
            Some(names.get(column)?.len() + text.len() + size_of::<(String, String)>())
        };
        self.limit
            .check(cells.filter_map(size).sum::<usize>() as u64)
    }
}

/// For each column, the names that it goes by, normalised, the most telling first. The header is the
/// first row that has the first.
type Wanted<'a, const COLUMNS: usize> = [&'a [&'a str]; COLUMNS];

fn find(aliases: &[&str], names: &[&str]) -> Option<usize> {
    let position = |alias: &&str| names.iter().position(|name| csv::normalise(name) == *alias);
    aliases.iter().find_map(position)
}

pub(crate) fn read<const COLUMNS: usize>(
    file: SheetFile<'_>,
    wanted: Wanted<'_, COLUMNS>,
) -> Result<Sheet<COLUMNS>> {
    let (file, limit): (Box<dyn Read>, _) = match file {
        SheetFile::At(path) => (Box::new(File::open(path)?), FILE_LIMIT),
        SheetFile::Uploaded(bytes) => (Box::new(bytes), UPLOAD_LIMIT),
    };
    let mut file = BufReader::new(file.take(limit.bytes + 1));
    let is_header = |names: &[&str]| find(wanted[0], names).is_some();
    let start = file.fill_buf()?;
    let found = if start.starts_with(COMPOUND_FILE) {
        bail!("this is an old XLS workbook, or has a password: save it as plain XLSX or CSV");
    } else if start.starts_with(ZIP) {
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        limit.check(bytes.len() as u64)?;
        xlsx::read(Cursor::new(bytes), limit, &is_header)?
    } else {
        let found = read_csv(&mut file, limit, &is_header);
        limit.check(limit.bytes + 1 - file.get_ref().limit())?;
        found?
    };
    let column = wanted[0][0];
    let (names, rows) =
        found.map_err(|seen| anyhow!("no header with a {column} column was found ({seen})"))?;
    limit.check_rows(rows.len())?;
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let columns = wanted.map(|aliases| find(aliases, &names));
    let others = names
        .iter()
        .enumerate()
        .filter(|(column, name)| !name.is_empty() && !columns.contains(&Some(*column)));
    Ok(Sheet {
        columns,
        other_columns: others
            .map(|(column, name)| (column, (*name).to_owned()))
            .collect(),
        rows,
        limit,
    })
}

/// The header and the rows, or else what was seen in place of a header.
type Found = std::result::Result<(Vec<String>, Vec<Row>), String>;

fn read_csv(
    file: impl Read,
    limit: SizeLimit,
    is_header: &dyn Fn(&[&str]) -> bool,
) -> Result<Found> {
    let mut text = super::text(file);
    let (mut lines, mut cells) = match Rows::below_header(&mut text, is_header)? {
        Ok(found) => found,
        Err(seen) => return Ok(Err(seen)),
    };
    let names = cells.get().map_err(|problem| anyhow!(problem))?;
    let names: Vec<_> = names.map(|name| csv::unguard(name).to_owned()).collect();
    let width = names.len();
    let mut rows = Vec::new();
    while lines.next(&mut cells)? {
        let place = format!("line {}", cells.line);
        let row: Vec<_> = cells
            .get()
            .map_err(|problem| anyhow!("{place}: {problem}"))?
            .collect();
        let is_too_long = row.iter().skip(width).any(|extra| !extra.is_empty());
        ensure!(
            !is_too_long && (row.len() > 1 || width == 1),
            "{place}: the row has {} cells and the header {width}",
            row.len()
        );
        let filled = row
            .into_iter()
            .enumerate()
            .filter(|(_, cell)| !cell.is_empty());
        let cells = filled
            .map(|(column, cell)| (column, csv::unguard(cell).to_owned()))
            .collect();
        rows.push(Row { place, cells });
        limit.check_rows(rows.len())?;
    }
    Ok(Ok((names, rows)))
}
