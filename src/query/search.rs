//! What the searches for visits and for events share: whom they cover, the index that spares them most
//! fixes, and the lists that they answer with.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufWriter, Write};

use jiff::civil::Date;
use serde::Serialize;

use super::book::MayGoOn;
use super::days::dates;
use super::roster::Roster;
use super::{FleetRequest, INCOMPLETE, Queries};
use crate::derive::Footprints;
use crate::fix::{Millis, TimeRange};
use crate::fleet::{Groups, Subject};
use crate::format::escape;
use crate::format::table::{self, Cell, Style, TableFormat};
use crate::report::Footprint;
use crate::store::{Result, Selection};

/// A list is sorted in memory.
pub(crate) const MOST_ROWS: usize = 100_000;

#[derive(Clone, Debug)]
pub(crate) struct Scope {
    pub range: TimeRange,
    /// What may be seen at all.
    pub reader: Groups,
    pub group: Option<String>,
    /// Only this one.
    pub subject: Option<Subject>,
}

impl Queries {
    pub(super) fn days_of(&self, scope: &Scope) -> FleetRequest {
        let zone = &self.settings.zone;
        FleetRequest {
            first: scope.range.from.date_in(zone),
            last: scope.range.to.plus(-1).date_in(zone),
            reader: scope.reader.clone(),
            group: scope.group.clone(),
            subject: scope.subject.clone(),
            order: None,
        }
    }

    /// The depot's days that a fix is near, each with all of its times. The first is always among them.
    pub(super) fn days_to_search(&self, range: TimeRange) -> Vec<(Date, TimeRange)> {
        let zone = &self.settings.zone;
        let reach = self.settings.rules.margin();
        let mut all = BTreeSet::from([range.from.date_in(zone)]);
        for day in self.store.snapshot().days_in(range.widened(reach)) {
            if let Some(near) = day.range().widened(reach).overlap(range) {
                all.extend(dates(
                    near.from.date_in(zone),
                    near.to.plus(-1).date_in(zone),
                ));
            }
        }
        let with_times = |date| (date, TimeRange::of_dates(date, date, zone));
        all.into_iter().map(with_times).collect()
    }

    /// Of each device that has fixes near that day, and that the roster may cover. None where its fixes
    /// must be read.
    pub(super) fn footprints(
        &self,
        (date, day): (Date, TimeRange),
        roster: &Roster<'_>,
        may_go_on: MayGoOn<'_>,
    ) -> Result<BTreeMap<String, Option<Footprint>>> {
        // The next fix would outdate one of an open day, and it costs more than most searches.
        let is_closed = self.settings.rules.sight_of(day).to.day() < Millis::now().day();
        let is_wanted = |device: &str| is_closed && roster.may_cover(device);
        let views =
            roster.views_on::<Footprints>(&self.views, date, is_wanted, || may_go_on().is_ok())?;
        may_go_on()?;
        let covered = views
            .into_iter()
            .filter(|(device, _)| roster.may_cover(device));
        let footprints =
            covered.map(|(device, view)| (device, view.is_complete().then_some(view.value)));
        Ok(footprints.collect())
    }

    /// Ask after reading, which may have come upon damage.
    pub(super) fn has_searched_all(&self, roster: &Roster<'_>, scope: &Scope) -> bool {
        // The look back for where a vehicle fell asleep has no bound, nor the look ahead for where it woke.
        let snapshot = self.store.snapshot();
        let is_whole = |device: &str| snapshot.is_whole(&Selection::device(device, TimeRange::ALL));
        let is_for_all = self.days_of(scope).is_for_all();
        let has_no_damage = snapshot.is_whole(&Selection::all(TimeRange::ALL))
            || (!is_for_all && roster.by_device.keys().all(|device| is_whole(device)));
        let mut entries = roster.by_device.values().flatten();
        has_no_damage
            && roster.have_the_departed_arrived()
            && entries.all(|entry| entry.has_arrived)
    }
}

pub(super) fn check_count(rows: usize, plural: &str) -> io::Result<()> {
    if rows <= MOST_ROWS {
        return Ok(());
    }
    let advice =
        format!("there are over {MOST_ROWS} {plural}: ask for a shorter time, or fewer vehicles");
    Err(io::Error::new(io::ErrorKind::FileTooLarge, advice))
}

/// One line of a list.
pub(crate) trait Row: Serialize {
    /// Of the list in JSON.
    const KEY: &str;
    const TITLE: &str;
    const COLUMNS: &[&str];

    /// For people.
    fn with_cells(&self, take: &mut dyn FnMut(&[Cell<'_>]) -> io::Result<()>) -> io::Result<()>;
}

pub(crate) struct Found<R> {
    pub rows: Vec<R>,
    pub complete: bool,
    /// There are earlier ones, past the limit that was asked for.
    pub has_more: bool,
}

impl<R: Row> Found<R> {
    /// As JSON, without a format.
    pub(crate) fn write(
        &self,
        format: Option<TableFormat>,
        style: Style,
        sink: &mut (dyn Write + Send),
    ) -> io::Result<()> {
        let Some(format) = format else {
            return self.write_json(BufWriter::with_capacity(64 << 10, sink));
        };
        let header: Vec<_> = R::COLUMNS.iter().map(ToString::to_string).collect();
        let mut table = table::writer(format, R::TITLE, &header, style, sink)?;
        for row in &self.rows {
            row.with_cells(&mut |cells| table.add_row(cells))?;
        }
        let notes = [
            self.has_more.then_some("There are earlier ones too."),
            (!self.complete).then_some(INCOMPLETE),
        ];
        table.finish(&Vec::from_iter(
            notes.into_iter().flatten().map(str::to_owned),
        ))
    }

    fn write_json(&self, mut sink: impl Write) -> io::Result<()> {
        write!(sink, r#"{{"{}":["#, R::KEY)?;
        for (number, row) in self.rows.iter().enumerate() {
            let mut text = Vec::from(if number == 0 { "\n" } else { ",\n" });
            serde_json::to_writer(&mut text, row)?;
            escape::in_json(&mut text, 0);
            sink.write_all(&text)?;
        }
        writeln!(
            sink,
            r#"],"has_more":{},"complete":{}}}"#,
            self.has_more, self.complete
        )?;
        sink.flush()
    }
}
