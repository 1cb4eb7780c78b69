//! Writes a book's rows as JSON or as a table, in which each begins with its vehicle.

use std::collections::BTreeSet;
use std::io::{self, BufWriter, Write};

use serde::Serialize;
use serde_json::json;

use super::Book;
use crate::fix::Millis;
use crate::fix::time::zone_name;
use crate::fleet::Vehicle;
use crate::format::escape;
use crate::format::table::{self, Cell, TableFormat, TableWriter};
use crate::query::roster::RosterEntry;

pub(crate) const INCOMPLETE: &str =
    "This is incomplete: more fixes may be on their way, or a segment is damaged.";

pub(super) struct Layout {
    pub title: &'static str,
    /// Of the rows, in JSON.
    pub key: &'static str,
    /// Those after the vehicle's own, in parts. `{unit}` is that of a distance.
    pub columns: &'static [&'static [&'static str]],
}

/// What a table and its last line need of any row.
pub(super) struct RowHead<'a> {
    pub vehicle: &'a str,
    pub group: Option<&'a str>,
    pub assigned_to: Option<&'a Vehicle>,
    pub distance_m: u64,
    pub complete: bool,
}

impl<'a> RowHead<'a> {
    pub(super) fn of(entry: &'a RosterEntry, distance_m: u64, complete: bool) -> Self {
        Self {
            vehicle: entry.vehicle_name(),
            group: entry.group.as_deref(),
            assigned_to: entry.stint.vehicle.as_deref(),
            distance_m,
            complete,
        }
    }
}

enum Output<'a> {
    Json(BufWriter<&'a mut (dyn Write + Send)>),
    Table(Box<dyn TableWriter + 'a>),
}

pub(super) struct BookWriter<'a> {
    book: &'a Book<'a>,
    output: Output<'a>,
    field_names: BTreeSet<String>,
    rows: u64,
    distance_m: u64,
    pub complete: bool,
}

impl<'a> BookWriter<'a> {
    pub(super) fn new(
        book: &'a Book<'a>,
        layout: &Layout,
        field_names: BTreeSet<String>,
        format: Option<TableFormat>,
        sink: &'a mut (dyn Write + Send),
    ) -> io::Result<Self> {
        let style = book.queries.settings.style();
        let output = match format {
            Some(format) => {
                let header = header(layout, &field_names, style.units.distance_name());
                Output::Table(table::writer(format, layout.title, &header, style, sink)?)
            }
            None => {
                let mut sink = BufWriter::with_capacity(64 << 10, sink);
                write!(
                    sink,
                    r#"{{"as_of":"{}","from":"{}","to":"{}","time_zone":{},"{}":["#,
                    Millis::now(),
                    book.request.first,
                    book.request.last,
                    json!(zone_name(&style.zone)),
                    layout.key
                )?;
                Output::Json(sink)
            }
        };
        Ok(Self {
            book,
            output,
            field_names,
            rows: 0,
            distance_m: 0,
            complete: book.complete,
        })
    }

    /// `cells` are those of the layout's columns.
    pub(super) fn add(
        &mut self,
        head: RowHead<'_>,
        row: &impl Serialize,
        cells: &[Cell<'_>],
    ) -> io::Result<()> {
        match &mut self.output {
            Output::Json(sink) => {
                let mut text = Vec::from(if self.rows == 0 { "\n" } else { ",\n" });
                serde_json::to_writer(&mut text, row)?;
                escape::in_json(&mut text, 0);
                sink.write_all(&text)?;
            }
            Output::Table(table) => {
                let field = |name| Some(head.assigned_to?.fields.get(name)?.as_str());
                let mut all = vec![Cell::Text(head.vehicle), Cell::text_or_empty(head.group)];
                all.extend(self.field_names.iter().map(field).map(Cell::text_or_empty));
                all.extend(cells);
                all.push(Cell::Flag(head.complete));
                table.add_row(&all)?;
            }
        }
        self.rows += 1;
        self.distance_m += head.distance_m;
        self.complete &= head.complete;
        Ok(())
    }

    /// Says whether the book was complete.
    pub(super) fn finish(self) -> io::Result<bool> {
        let notes = self.notes();
        match self.output {
            Output::Json(mut sink) => {
                writeln!(
                    sink,
                    r#"],"distance_m":{},"complete":{}}}"#,
                    self.distance_m, self.complete
                )?;
                sink.flush()?;
            }
            Output::Table(table) => table.finish(&notes)?,
        }
        Ok(self.complete)
    }

    fn notes(&self) -> Vec<String> {
        let settings = &self.book.queries.settings;
        let total = format!(
            "{:.1} {} from {} to {} ({})",
            settings.units.distance(self.distance_m as f64),
            settings.units.distance_name(),
            self.book.request.first,
            self.book.request.last,
            zone_name(&settings.zone)
        );
        let warning = (!self.complete).then(|| INCOMPLETE.to_owned());
        [total].into_iter().chain(warning).collect()
    }
}

fn header(layout: &Layout, field_names: &BTreeSet<String>, unit: &str) -> Vec<String> {
    let names = layout
        .columns
        .iter()
        .copied()
        .flatten()
        .chain(&["complete"]);
    let own: Vec<_> = names.map(|name| name.replace("{unit}", unit)).collect();
    let told_apart = |name: &String| match own.contains(&name.to_lowercase()) {
        true => format!("vehicle_{name}"),
        false => name.clone(),
    };
    let fields: Vec<_> = field_names.iter().map(told_apart).collect();
    [vec!["vehicle".to_owned(), "group".to_owned()], fields, own].concat()
}
