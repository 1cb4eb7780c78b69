//! A table as a workbook. Its rows are spooled to disk, and nothing is sent until the last is in.

use std::io::{self, BufWriter, Write};

use rust_xlsxwriter::{Format, Workbook, XlsxError};

use super::{Cell, Style, TableWriter};

/// All that a sheet holds below its header.
const MAX_ROWS: u32 = 1_048_575;
/// In characters. A time in a narrower column shows as ####.
const LEAST_TIME_WIDTH: usize = 19;
const MOST_WIDTH: usize = 50;
const DAY_SECONDS: f64 = 86_400.0;

struct Formats {
    text: Format,
    distance: Format,
    duration: Format,
    time: Format,
    date: Format,
}

pub(super) struct Writer<'a> {
    style: Style,
    workbook: Workbook,
    formats: Formats,
    widths: Vec<usize>,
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
        let format = |pattern: &str| Format::new().set_num_format(pattern);
        Ok(Self {
            workbook: begin(title, header, &style).map_err(failed)?,
            formats: Formats {
                text: format("@"),
                distance: format("0.0"),
                duration: format("[hh]:mm:ss"),
                time: format("yyyy-mm-dd hh:mm:ss"),
                date: format("yyyy-mm-dd"),
            },
            // The filter's button covers the end of a heading.
            widths: header.iter().map(|name| name.chars().count() + 2).collect(),
            rows: 0,
            style,
            sink,
        })
    }

    fn write_row(&mut self, cells: &[Cell<'_>]) -> Result<(), XlsxError> {
        let sheet = self.workbook.worksheet_from_index(0)?;
        let formats = &self.formats;
        let row = self.rows;
        for ((column, cell), width) in (0..).zip(cells).zip(&mut self.widths) {
            match *cell {
                Cell::Empty => continue,
                Cell::Text(text) => {
                    *width = text.len().max(*width);
                    sheet.write_string_with_format(row, column, text, &formats.text)
                }
                Cell::Count(count) => sheet.write_number(row, column, count as f64),
                Cell::Metres(metres) => {
                    let distance = self.style.units.distance(metres as f64);
                    sheet.write_number_with_format(row, column, distance, &formats.distance)
                }
                Cell::Seconds(seconds) => {
                    *width = LEAST_TIME_WIDTH.div_ceil(2).max(*width);
                    let days = seconds as f64 / DAY_SECONDS;
                    sheet.write_number_with_format(row, column, days, &formats.duration)
                }
                Cell::Time(time) => {
                    *width = LEAST_TIME_WIDTH.max(*width);
                    // A spreadsheet rounds a fraction, and would show another second than the CSV does.
                    let whole_second = time.plus(-time.get().rem_euclid(1000));
                    let local = self.style.zone.to_datetime(whole_second.timestamp());
                    sheet.write_datetime_with_format(row, column, local, &formats.time)
                }
                Cell::Date(date) => {
                    *width = LEAST_TIME_WIDTH.div_ceil(2).max(*width);
                    sheet.write_datetime_with_format(row, column, date, &formats.date)
                }
                Cell::Flag(flag) => sheet.write_boolean(row, column, flag),
            }?;
        }
        Ok(())
    }

    fn lay_out(&mut self, notes: &[String]) -> Result<(), XlsxError> {
        let sheet = self.workbook.worksheet_from_index(0)?;
        for (column, width) in (0..).zip(&self.widths) {
            sheet.set_column_width(column, (width + 2).min(MOST_WIDTH) as f64)?;
        }
        sheet.autofilter(0, 0, self.rows, self.widths.len() as u16 - 1)?;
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
