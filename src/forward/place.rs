//! How far a destination has got, in a form that it can keep for us.
//!
//! A cursor means something only in the history that gave it out. After a restore here, a destination's
//! may be from a future that no longer happened: it would skip tombstones whose numbers are given out
//! again. So each place has a mark that was on our disk first, and one whose mark we lack is void.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::db::{self, Db, Family, Write};
use crate::store::Cursor;

const KEY: &str = "forward_marks";
/// A destination that has been away for more starts than this is sent everything again.
const RUNS_KEPT: usize = 256;

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Mark {
    run: u64,
    count: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Place {
    mark: Mark,
    cursor: Cursor,
}

pub(super) struct Lineage {
    pub run: u64,
    db: Arc<Db>,
    /// The last of each run that has made any, in order.
    marks: Mutex<Vec<Mark>>,
}

impl Lineage {
    pub(super) fn open(db: Arc<Db>) -> db::Result<Self> {
        Ok(Self {
            run: fastrand::u64(..),
            marks: Mutex::new(db.get(Family::Meta, KEY)?.unwrap_or_default()),
            db,
        })
    }

    /// None if this database has not lived through the moment of that place.
    pub(super) fn cursor_at(&self, place: Place) -> Option<Cursor> {
        let covers = |last: &Mark| last.run == place.mark.run && last.count >= place.mark.count;
        self.marks.lock().iter().any(covers).then_some(place.cursor)
    }

    /// It costs a sync.
    pub(super) fn place_with_new_mark(&self, cursor: Cursor) -> db::Result<Place> {
        let mut marks = self.marks.lock();
        let mut changed = marks.clone();
        let count = changed
            .pop_if(|last| last.run == self.run)
            .map_or(0, |last| last.count);
        let mark = Mark {
            run: self.run,
            count: count + 1,
        };
        changed.push(mark);
        changed.drain(..changed.len().saturating_sub(RUNS_KEPT));
        let mut write = Write::default();
        write.put(Family::Meta, KEY, &changed);
        self.db.commit(write)?;
        *marks = changed;
        Ok(Place { mark, cursor })
    }

    /// For a cursor that has only followed the heads since its last place. No restore can void that,
    /// since the stamps of every later run are higher.
    pub(super) fn place_with_last_mark(&self, cursor: Cursor) -> db::Result<Place> {
        let last = self.marks.lock().last().copied();
        match last.filter(|last| last.run == self.run) {
            Some(mark) => Ok(Place { mark, cursor }),
            None => self.place_with_new_mark(cursor),
        }
    }
}
