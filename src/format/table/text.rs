//! A table for a terminal, a page at a time.

use std::io::{self, Write};

use comfy_table::{CellAlignment, Table, presets};

use super::{Cell, Style, TableWriter};
use crate::format::escape;

const PAGE_ROWS: usize = 1000;

/// Each column is a name, and whether it holds figures. Users' text never moves the cursor.
pub(crate) fn grid(columns: &[(String, bool)], rows: Vec<Vec<String>>) -> String {
    if rows.is_empty() {
        return "(none)".to_owned();
    }
    let one_line = |text: &String| escape::for_a_terminal(text).replace('\n', " ");
    let heading = |name: &String| one_line(&name.replace('_', " ").to_uppercase());
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    table.set_header(columns.iter().map(|(name, _)| heading(name)));
    table.add_rows(rows.iter().map(|row| row.iter().map(one_line)));
    for (column, (_, has_figures)) in table.column_iter_mut().zip(columns) {
        column.set_padding((0, 2));
        if *has_figures {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}

pub(super) struct Writer<'a> {
    style: Style,
    columns: Vec<(String, bool)>,
    page: Vec<Vec<String>>,
    sink: &'a mut (dyn Write + Send),
}

impl<'a> Writer<'a> {
    pub(super) fn new(header: &[String], style: Style, sink: &'a mut (dyn Write + Send)) -> Self {
        Self {
            style,
            columns: header.iter().map(|name| (name.clone(), false)).collect(),
            page: Vec::new(),
            sink,
        }
    }

    /// A terminal is narrow, so the columns that are empty on the page are left out.
    fn send_page(&mut self) -> io::Result<()> {
        let page = std::mem::take(&mut self.page);
        let is_used = |column: &usize| page.iter().any(|row| !row[*column].is_empty());
        let used: Vec<_> = (0..self.columns.len()).filter(is_used).collect();
        let columns: Vec<_> = used
            .iter()
            .map(|column| self.columns[*column].clone())
            .collect();
        let narrowed = |row: &Vec<String>| used.iter().map(|column| row[*column].clone()).collect();
        let text = grid(&columns, page.iter().map(narrowed).collect());
        self.sink.write_all(format!("{text}\n\n").as_bytes())
    }
}

impl TableWriter for Writer<'_> {
    fn add_row(&mut self, cells: &[Cell<'_>]) -> io::Result<()> {
        if self.page.len() == PAGE_ROWS {
            self.send_page()?;
        }
        for ((_, has_figures), cell) in self.columns.iter_mut().zip(cells) {
            *has_figures |= matches!(cell, Cell::Count(_) | Cell::Metres(_) | Cell::Seconds(_));
        }
        let row = cells
            .iter()
            .map(|cell| cell.spelled(&self.style, 1).into_owned());
        self.page.push(row.collect());
        Ok(())
    }

    fn finish(mut self: Box<Self>, notes: &[String]) -> io::Result<()> {
        self.send_page()?;
        notes
            .iter()
            .try_for_each(|note| writeln!(self.sink, "{note}"))
    }
}
