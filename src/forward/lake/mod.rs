//! Keeps a lake of plain Parquet up to date, in a bucket or a folder.
//!
//! - At every moment the lake holds each fix at most once, since its part is a function of its device
//!   and time, and a part is replaced whole.
//! - The lake outlives the depot's copy. A new part is the old one and the depot's fixes, and only
//!   an erasure takes anything out.
//! - All that a round goes by is in the lake's own [`State`], which is saved after the files that it
//!   speaks of. So any step may be repeated, and each stick keeps its own place.

mod bucket;
mod erasing;
mod folder;
mod layout;
mod parts;
mod reader;
mod state;
mod table_file;
mod tables;
mod vehicles;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;

use super::message::MOST_AWAITED_DEVICES;
use super::{Destination, Forwarding};
use crate::fix::{Day, Millis, TimeRange, time};
use crate::store::{self, Cursor, Erasure, Stamp};
pub(crate) use bucket::{Bucket, BucketAddress};
pub(crate) use folder::Folder;
use layout::{Layout, Table};
use parts::Changed;
pub(crate) use reader::{DepotInLake, PartFile};
use state::State;

/// Long work saves its progress this often.
const SAVE_EVERY: Duration = Duration::from_secs(if cfg!(test) { 0 } else { 10 });

/// Where a lake's files are kept. Paths are relative to the lake, with `/` between their parts.
pub(crate) trait Storage {
    /// None if there is no such file.
    fn get(&self, path: &str) -> Result<Option<Bytes>>;
    /// A reader finds either the old content or the new. It returns once that is durable.
    fn put(&self, path: &str, content: Vec<u8>) -> Result<()>;
    fn delete(&self, path: &str) -> Result<()>;
    /// The names of the files and folders in a folder.
    fn list(&self, folder: &str) -> Result<Vec<String>>;
}

/// Waits while the server has more urgent work, and fails once it is stopping.
pub(crate) type GiveWay<'a> = &'a dyn Fn() -> Result<()>;

/// One visit to a lake.
struct Round<'a> {
    from: &'a Forwarding,
    destination: &'a Destination,
    storage: &'a dyn Storage,
    layout: Layout<'a>,
    give_way: GiveWay<'a>,
    state: State,
    last_saved: Instant,
}

/// What some pages of the feed have brought.
#[derive(Default)]
struct Gathered {
    erasures: Vec<Erasure>,
    changed: Changed,
    cursor: Cursor,
    has_more: bool,
}

/// Returns once the lake has all that was stored when its last step began.
pub(crate) fn bring_up_to_date(
    from: &Forwarding,
    destination: &Destination,
    depot: &str,
    storage: &dyn Storage,
    give_way: GiveWay<'_>,
) -> Result<()> {
    let layout = Layout { depot };
    let mut round = Round {
        from,
        destination,
        storage,
        layout,
        give_way,
        state: State::read(storage, layout)?,
        last_saved: time::monotonic(),
    };
    let mut cursor = round.find_cursor()?;
    let (version, began, awaited) = loop {
        let awaited = from.queries.awaited_devices(MOST_AWAITED_DEVICES);
        let start = (from.version(), Millis::now(), awaited);
        destination.note_cursor(&cursor);
        if !again_after_a_removal(|| round.send_some_fixes(&mut cursor))? {
            break start;
        }
    };
    destination.note_cursor(&cursor);
    round.update_vehicles()?;
    round.update_tables()?;
    let is_current = !cursor.awaits_a_repair();
    if let Some(awaited) = awaited.filter(|_| is_current) {
        round.state.current_as_of = Some(began);
        round.state.awaited_devices = awaited;
    }
    round.save()?;
    if is_current {
        destination.note_current(version, began);
    }
    Ok(())
}

fn again_after_a_removal<T>(mut work: impl FnMut() -> Result<T>) -> Result<T> {
    loop {
        match work() {
            Err(error) if matches!(error.downcast_ref(), Some(store::Error::Superseded)) => {}
            outcome => return outcome,
        }
    }
}

impl Round<'_> {
    fn find_cursor(&mut self) -> Result<Cursor> {
        let place = self.state.place.clone();
        if let Some(cursor) = place.and_then(|place| self.from.lineage.cursor_at(place)) {
            return Ok(cursor);
        }
        // What is there already is from a history that we do not have.
        if let Some(Day(last)) = self.days_in(Table::Fixes)?.pop() {
            self.state.outlives_before = self.state.outlives_before.max(Some(Day(last + 1)));
        }
        let server = &self.from.server_id;
        if !self.state.server.is_empty() && self.state.server != *server {
            self.state.inherited_before = Some(Millis::now());
        }
        self.state.server.clone_from(server);
        self.state.merged_parts.clear();
        self.save_at(Cursor::default())?;
        Ok(Cursor::default())
    }

    /// Says whether there are more.
    fn send_some_fixes(&mut self, cursor: &mut Cursor) -> Result<bool> {
        (self.give_way)()?;
        let began = Millis::now();
        let generation = self.from.store.removal_generation();
        let gathered = self.gather(cursor)?;
        self.erase(gathered.erasures)?;
        self.state.written = began;
        for (day, changed) in gathered.changed.into_days().rev() {
            self.write_parts(day, &changed, cursor, generation)?;
        }
        self.check_nothing_removed_since(generation)?;
        self.state.merged_parts.clear();
        self.save_at(gathered.cursor.clone())?;
        *cursor = gathered.cursor;
        if gathered.has_more {
            self.destination.clear_error();
        }
        Ok(gathered.has_more)
    }

    /// All of the heads and a whole day of a sweep, since the pages of either touch the same parts.
    fn gather(&self, start: &Cursor) -> Result<Gathered> {
        let mut gathered = Gathered {
            cursor: start.clone(),
            ..Gathered::default()
        };
        loop {
            let mut page = self.from.store.changes_after(&gathered.cursor)?;
            gathered.erasures.append(&mut page.erasures);
            page.changes
                .iter()
                .for_each(|change| gathered.changed.add(change));
            gathered.has_more = page.has_more;
            let is_within_the_heads = page.heads_have_more && page.is_only_a_tail();
            gathered.cursor = page.finish();
            if !is_within_the_heads && !gathered.cursor.is_within_a_day() {
                return Ok(gathered);
            }
        }
    }

    /// What was read across a removal, damage or a repair may be thinner than the lake, or ahead of an erasure.
    fn check_nothing_removed_since(&self, generation: Stamp) -> Result<()> {
        let is_unchanged = self.from.store.removal_generation() == generation;
        ensure!(is_unchanged, store::Error::Superseded);
        Ok(())
    }

    /// Whether the lake may have fixes of these times that the depot no longer has.
    fn may_outlive_the_depot(&self, range: TimeRange) -> bool {
        let tombstones = self.from.store.tombstones().current();
        let mut pruned = tombstones
            .of(None)
            .iter()
            .filter_map(|old| old.removal.times());
        let first = range.from.day();
        let days = first..=range.to.day();
        pruned.any(|times| times.overlap(range).is_some())
            || Some(first) < self.state.outlives_before
            || self.state.outlives_on.range(days).next().is_some()
            || !self.from.queries.is_whole(&store::Selection::all(range))
    }

    /// In order.
    fn days_in(&self, table: Table) -> Result<Vec<Day>> {
        self.layout.days_in(self.storage, table)
    }

    fn put(&self, path: &str, content: Vec<u8>) -> Result<()> {
        let bytes = content.len();
        let written = self.storage.put(path, content);
        written.with_context(|| format!("cannot write {path}"))?;
        self.destination.note_sent(bytes);
        Ok(())
    }

    fn save_at(&mut self, cursor: Cursor) -> Result<()> {
        self.state.place = Some(self.from.lineage.place_with_new_mark(cursor)?);
        self.save()
    }

    fn save(&mut self) -> Result<()> {
        self.last_saved = time::monotonic();
        self.put(&self.layout.state(), serde_json::to_vec(&self.state)?)
    }

    fn is_due_to_be_saved(&self) -> bool {
        time::monotonic() - self.last_saved >= SAVE_EVERY
    }

    fn save_if_due(&mut self) -> Result<()> {
        (self.give_way)()?;
        match self.is_due_to_be_saved() {
            true => self.save(),
            false => Ok(()),
        }
    }
}
