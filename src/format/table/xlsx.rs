//! A table as a workbook. Its rows are spooled to disk, and nothing is sent until the last is in.

use std::io::{self, BufWriter, Write};

use rust_xlsxwriter::{Format, Workbook, XlsxError};

use super::{Cell, Style, TableWriter};

/// All that a sheet holds below its header.
const MAX_ROWS: u32 = 1_048_575;
/// In characters.
const MOST_WIDTH: usize = 50;
const DAY_SECONDS: f64 = 86_400.0;
/// The default makes a file that is a quarter smaller, and adds a second to a large one.
const COMPRESSION_LEVEL: u8 = 2;

struct Column {
    /// In characters.
    width: usize,
    has_format: bool,
}

/// A format for a column of such cells, and the width that shows this one. A figure in a narrower
/// column shows as ####.
fn looks(cell: &Cell<'_>) -> (&'static str, usize) {
    match cell {
        Cell::Text(text) => ("@", text.len()),
        Cell::Metres(_) => ("0.0", 9),
        Cell::Seconds(_) => ("[hh]:mm:ss", 10),
        Cell::Time(_) => ("yyyy-mm-dd hh:mm:ss", 19),
        Cell::Date(_) => ("yyyy-mm-dd", 10),
        Cell::Empty | Cell::Count(_) | Cell::Flag(_) => ("General", 0),
    }
}

pub(super) struct Writer<'a> {
    style: Style,
    workbook: Workbook,
    columns: Vec<Column>,
    rows: u32,
    sink: &'a mut (dyn Write + Send),
}

fn failed(error: XlsxError) -> io::Error {
    io::Error::other(error.to_string())
}

impl<'a> Writer<'a> {
    pub(super) fn new(
        title: &str,
        header: &[String],
        style: Style,
        sink: &'a mut (dyn Write + Send),
    ) -> io::Result<Self> {
        let column = |name: &String| Column {
            // The filter's button covers the end of a heading.
            width: name.chars().count() + 2,
            has_format: false,
        };
        Ok(Self {
            workbook: begin(title, header, &style).map_err(failed)?,
            columns: header.iter().map(column).collect(),
            rows: 0,
            style,
            sink,
        })
    }

    fn write_row(&mut self, cells: &[Cell<'_>]) -> Result<(), XlsxError> {
        let sheet = self.workbook.worksheet_from_index(0)?;
        let row = self.rows;
        let placed = (0..).zip(cells).zip(&mut self.columns);
        for ((index, cell), column) in placed.filter(|((_, cell), _)| !matches!(cell, Cell::Empty))
        {
            let (pattern, width) = looks(cell);
            column.width = column.width.max(width);
            // A cell takes its column's format, which is far quicker than being given one.
            if !std::mem::replace(&mut column.has_format, true) {
                sheet.set_column_format(index, &Format::new().set_num_format(pattern))?;
            }
            match *cell {
                Cell::Empty => continue,
                Cell::Text(text) => sheet.write_string(row, index, text),
                Cell::Count(count) => sheet.write_number(row, index, count as f64),
                Cell::Metres(metres) => {
                    sheet.write_number(row, index, self.style.units.distance(metres as f64))
                }
                Cell::Seconds(seconds) => {
                    sheet.write_number(row, index, seconds as f64 / DAY_SECONDS)
                }
                Cell::Time(time) => {
                    // A spreadsheet rounds a fraction, and would show another second than the CSV does.
                    let whole_second = time.plus(-time.get().rem_euclid(1000));
                    let local = self.style.zone.to_datetime(whole_second.timestamp());
                    sheet.write_datetime(row, index, local)
                }
                Cell::Date(date) => sheet.write_datetime(row, index, date),
                Cell::Flag(flag) => sheet.write_boolean(row, index, flag),
            }?;
        }
        Ok(())
    }

    fn lay_out(&mut self, notes: &[String]) -> Result<(), XlsxError> {
        let sheet = self.workbook.worksheet_from_index(0)?;
        for (index, column) in (0..).zip(&self.columns) {
            sheet.set_column_width(index, (column.width + 2).min(MOST_WIDTH) as f64)?;
        }
        sheet.autofilter(0, 0, self.rows, self.columns.len() as u16 - 1)?;
        if !notes.is_empty() {
            let about = self.workbook.add_worksheet().set_name("About")?;
            for (row, note) in (0..).zip(notes) {
                about.write_string(row, 0, note)?;
            }
        }
        Ok(())
    }
}

fn begin(title: &str, header: &[String], style: &Style) -> Result<Workbook, XlsxError> {
    let mut workbook = Workbook::new();
    workbook.set_zip_compression_level(COMPRESSION_LEVEL);
    workbook.set_tempdir(&style.spool_folder)?;
    let sheet = workbook.add_worksheet_with_constant_memory()?;
    sheet.set_name(title)?.set_freeze_panes(1, 0)?;
    sheet
        .set_landscape()
        .set_print_fit_to_pages(1, 0)
        .set_repeat_rows(0, 0)?;
    let bold = Format::new().set_bold();
    for (column, name) in (0..).zip(header) {
        sheet.write_string_with_format(0, column, name, &bold)?;
    }
    Ok(workbook)
}

impl TableWriter for Writer<'_> {
    fn add_row(&mut self, cells: &[Cell<'_>]) -> io::Result<()> {
        if self.rows == MAX_ROWS {
            let problem = format!(
                "a sheet holds at most {MAX_ROWS} rows: ask for a shorter period, a group or CSV"
            );
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, problem));
        }
        self.rows += 1;
        self.write_row(cells).map_err(failed)
    }

    fn finish(mut self: Box<Self>, notes: &[String]) -> io::Result<()> {
        self.lay_out(notes).map_err(failed)?;
        let mut sink = BufWriter::with_capacity(64 << 10, self.sink);
        self.workbook.save_to_writer(&mut sink).map_err(failed)?;
        sink.flush()
    }
}
