//! Tables that are kept whole in memory, and edited a copy at a time.
//!
//! A reader takes one edition and keeps it. An edit works on a copy, which becomes the current
//! edition only once it is on disk, so one that fails changes nothing.

use std::sync::Arc;

use parking_lot::{Mutex, RwLock};

use super::{Db, Error, Write};

pub(crate) trait Edition: Clone {
    /// Stages how it differs from the edition that it was copied from.
    fn succeed(&mut self, earlier: &Self, write: &mut Write);
}

pub(crate) struct Saved<T> {
    current: RwLock<Arc<T>>,
    editing: Mutex<()>,
}

impl<T: Edition> Saved<T> {
    pub(crate) fn new(stored: T) -> Self {
        Self {
            current: Arc::new(stored).into(),
            editing: Mutex::default(),
        }
    }

    pub(crate) fn current(&self) -> Arc<T> {
        self.current.read().clone()
    }

    pub(crate) fn edit<R, E: From<Error>>(
        &self,
        db: &Db,
        edit: impl FnOnce(&mut T) -> Result<R, E>,
    ) -> Result<R, E> {
        let _editing = self.editing.lock();
        let before = self.current();
        let mut after = T::clone(&before);
        let outcome = edit(&mut after)?;
        let mut write = Write::default();
        after.succeed(&before, &mut write);
        if !write.is_empty() {
            db.commit(write)?;
            *self.current.write() = Arc::new(after);
        }
        Ok(outcome)
    }
}
