//! Many changes that need not happen together, written a few at a time and not synced.
//!
//! The engine makes one write at a time, so a large one would hold up a live fix.

use super::{Db, Result, Write};

const PIECE_CHANGES: usize = 1024;

pub(crate) struct Pieces<'a> {
    db: &'a Db,
    piece: Write,
}

impl<'a> Pieces<'a> {
    pub(crate) fn new(db: &'a Db) -> Self {
        let piece = Write::default();
        Self { db, piece }
    }

    /// For the next change.
    pub(crate) fn write(&mut self) -> Result<&mut Write> {
        if self.piece.0.len() >= PIECE_CHANGES {
            self.db.commit_unsynced(std::mem::take(&mut self.piece))?;
        }
        Ok(&mut self.piece)
    }

    pub(crate) fn finish(self) -> Result<()> {
        self.db.commit_unsynced(self.piece)
    }
}
