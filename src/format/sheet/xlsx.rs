//! The first sheet of a workbook that has the header, as text.

use std::io::{self, Cursor, Read};

use anyhow::{Context, Result, bail, ensure};
use calamine::{DataRef, Reader, Xlsx};
use zip::ZipArchive;

use super::{Found, Row, SizeLimit};

const MAX_TITLE_ROWS: usize = 50;
const MAX_COLUMNS: usize = 1024;
const MAX_PARTS: usize = 1000;
/// A cell takes this much memory, apart from its text.
const CELL_BYTES: usize = size_of::<(usize, String)>();
/// A spreadsheet keeps fifteen digits of a number.
const FIRST_ROUNDED: f64 = 1e15;
const UNREADABLE: &str = "this is not an XLSX workbook that can be read: save it as XLSX or CSV";

type Workbook = Xlsx<Cursor<Vec<u8>>>;

pub(super) fn read(
    mut file: Cursor<Vec<u8>>,
    limit: SizeLimit,
    is_header: &dyn Fn(&[&str]) -> bool,
) -> Result<Found> {
    check_unpacked_size(&mut file, limit)?;
    let mut workbook = Xlsx::new(file).context(UNREADABLE)?;
    let sheets = workbook.sheet_names();
    for sheet in &sheets {
        if let Some(found) = read_sheet(&mut workbook, sheet, limit, is_header)? {
            return Ok(Ok(found));
        }
    }
    Ok(Err(format!(
        "in the first {MAX_TITLE_ROWS} rows of the sheets {sheets:?}"
    )))
}

/// By unpacking it, since the sizes that it states may be false.
fn check_unpacked_size(file: &mut Cursor<Vec<u8>>, limit: SizeLimit) -> Result<()> {
    let mut archive = ZipArchive::new(file).context(UNREADABLE)?;
    ensure!(
        archive.len() <= MAX_PARTS,
        "a workbook has at most {MAX_PARTS} parts"
    );
    let mut bytes = 0;
    for index in 0..archive.len() {
        let mut part = archive
            .by_index(index)
            .context(UNREADABLE)?
            .take(limit.bytes + 1);
        bytes += io::copy(&mut part, &mut io::sink()).context(UNREADABLE)?;
        limit.check(bytes)?;
    }
    Ok(())
}

fn read_sheet(
    workbook: &mut Workbook,
    sheet: &str,
    limit: SizeLimit,
    is_header: &dyn Fn(&[&str]) -> bool,
) -> Result<Option<(Vec<String>, Vec<Row>)>> {
    let mut reader = match workbook.worksheet_cells_reader(sheet) {
        Err(calamine::XlsxError::NotAWorksheet(_)) => return Ok(None),
        reader => reader.context(UNREADABLE)?,
    };
    let mut table = Table::default();
    let mut number = 0;
    let mut cells = Vec::new();
    loop {
        let cell = reader.next_cell().context(UNREADABLE)?;
        if cell
            .as_ref()
            .is_none_or(|cell| cell.get_position().0 != number)
        {
            table.add_row(number, std::mem::take(&mut cells), is_header)?;
        }
        let Some(cell) = cell.filter(|_| table.title_rows < MAX_TITLE_ROWS) else {
            return Ok(table.header.map(|header| (header, table.rows)));
        };
        let (row, column) = cell.get_position();
        number = row;
        let text = match text_of(cell.get_value()) {
            // A title, or another sheet, may hold anything.
            Err(_) if table.header.is_none() => continue,
            text => text.with_context(|| format!("{}, column {}", place_of(row), column + 1))?,
        };
        if !text.is_empty() {
            ensure!(
                (column as usize) < MAX_COLUMNS,
                "a sheet has at most {MAX_COLUMNS} columns"
            );
            // Many cells may share one long text, which the file holds only once.
            table.bytes += CELL_BYTES + text.len();
            limit.check(table.bytes as u64)?;
            limit.check_rows(table.rows.len())?;
            cells.push((column as usize, text));
        }
    }
}

fn place_of(row: u32) -> String {
    format!("row {}", u64::from(row) + 1)
}

#[derive(Default)]
struct Table {
    title_rows: usize,
    header: Option<Vec<String>>,
    rows: Vec<Row>,
    bytes: usize,
}

impl Table {
    fn add_row(
        &mut self,
        number: u32,
        cells: Vec<(usize, String)>,
        is_header: &dyn Fn(&[&str]) -> bool,
    ) -> Result<()> {
        let Some(last_column) = cells.iter().map(|(column, _)| *column).max() else {
            return Ok(());
        };
        let row = Row {
            place: place_of(number),
            cells,
        };
        if self.header.is_some() {
            self.rows.push(row);
            return Ok(());
        }
        let names: Vec<_> = (0..=last_column)
            .map(|column| row.get(Some(column)).unwrap_or_default())
            .collect();
        match is_header(&names) {
            true => self.header = Some(names.into_iter().map(str::to_owned).collect()),
            false => self.title_rows += 1,
        }
        Ok(())
    }
}

fn text_of(value: &DataRef<'_>) -> Result<String> {
    Ok(match value {
        DataRef::Empty => String::new(),
        DataRef::SharedString(text) => text.trim().to_owned(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            text.trim().to_owned()
        }
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) if number.abs() >= FIRST_ROUNDED => {
            bail!("the number {number:e} was rounded by a spreadsheet: format its column as text")
        }
        DataRef::Float(number) => number.to_string(),
        DataRef::Bool(flag) => flag.to_string(),
        DataRef::DateTime(time) => match time.to_ymd_hms_milli() {
            (..=1900, ..) => bail!("the cell has a time of day, and no date"),
            (year, month, day, 0, 0, 0, 0) => format!("{year:04}-{month:02}-{day:02}"),
            (year, month, day, hour, minute, second, _) => {
                format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
            }
        },
        DataRef::Error(error) => bail!("the cell holds the error {error}"),
    })
}
