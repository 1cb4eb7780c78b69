//! One immutable Parquet file: reading it, and its end.

use std::fs::File;
use std::io;
use std::ops::{ControlFlow, Range};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use super::checked_file::CheckedFile;
use super::columns::{self, AttributeColumns, Footer, Projection};
use super::entry::{Entry, pending_key, retired_key};
use super::files::{self, Files, Opened};
use super::index::{self, Index, Run};
use super::reindex::reindex;
use super::{Error, Result};
use crate::db::{self, Family, Write};
use crate::fix::{TimeRange, Track, time};
use crate::os::durable;

pub(crate) struct Segment {
    pub entry: Entry,
    pub(super) made: Instant,
    files: Arc<Files>,
    damaged: AtomicBool,
    /// Whether the manifest lists it, or may come to. Otherwise its file goes when its last holder does.
    listed: AtomicBool,
}

impl Segment {
    pub(super) fn new(files: &Arc<Files>, entry: Entry) -> Arc<Self> {
        Arc::new(Self {
            entry,
            made: time::monotonic(),
            files: files.clone(),
            damaged: false.into(),
            listed: true.into(),
        })
    }

    pub(super) fn path(&self) -> PathBuf {
        self.files.root.join(self.entry.path())
    }

    pub(super) fn set_listed(&self, listed: bool) {
        self.listed.store(listed, Ordering::SeqCst);
        if !listed {
            self.files.note_undeleted(&self.entry);
        }
    }

    pub(crate) fn is_damaged(&self) -> bool {
        self.damaged.load(Ordering::SeqCst)
    }

    /// It stays in the manifest, so that answers which it would have been part of say so.
    pub(super) fn set_aside(&self, cause: &str) {
        let mut damage_count = self.files.damage_count.lock();
        if !self.damaged.swap(true, Ordering::SeqCst) {
            *damage_count += 1;
            drop(damage_count);
            let moved = self.files.set_aside(&self.path(), files::DAMAGED).is_ok();
            tracing::error!(segment = %self.entry.path().display(), cause, moved, "a segment is damaged");
        }
    }

    /// Where [`Self::set_aside`] puts it.
    pub(super) fn path_if_damaged(&self) -> PathBuf {
        self.files
            .root
            .join(files::DAMAGED)
            .join(self.entry.file_name())
    }

    /// Its file is back in its place, and has passed its checksum.
    pub(super) fn set_sound(&self) {
        self.damaged.store(false, Ordering::SeqCst);
        self.files.generations.change_everything();
    }

    pub(super) fn open(&self) -> Result<Arc<Opened>> {
        if let Some(opened) = self.files.opened.get(&self.entry.id) {
            return Ok(opened);
        }
        let outline =
            match unless_damaged(self.files.db.get(Family::Indexes, self.entry.key()))?.flatten() {
                Some(outline) => outline,
                None => self.rebuilt_index()?.outline.clone(),
            };
        let opened = Arc::new(Opened {
            outline: Arc::new(outline),
            footer: OnceLock::new(),
        });
        self.files.opened.insert(self.entry.id, opened.clone());
        Ok(opened)
    }

    /// Visits the devices from `from` on, without opening the file unless its index is lost.
    pub(super) fn devices_from(
        &self,
        from: &str,
        mut visit: impl FnMut(&str, &[Run]) -> ControlFlow<()>,
    ) -> Result<()> {
        let mut from = from.to_owned();
        let found = unless_damaged(index::devices_from(
            &self.files.db,
            &self.entry.key(),
            &mut from,
            &mut visit,
        ))?;
        if found != Some(true) && from <= self.entry.last_device {
            let index = self.rebuilt_index()?;
            let mut rest = index
                .devices()
                .filter(|(device, _)| *device >= from.as_str());
            _ = rest.try_for_each(|(device, runs)| visit(device, runs));
        }
        Ok(())
    }

    fn rebuilt_index(&self) -> Result<Arc<Index>> {
        if let Some(index) = self.files.rebuilt.get(&self.entry.id) {
            return Ok(index);
        }
        let read = reindex(
            &self.path(),
            self.entry.checksum,
            self.files.generations.latest(),
        );
        let index = Arc::new(self.unless_replaced(read)?.0);
        let mut write = Write::default();
        index::stage_delete(&self.entry.key(), &mut write);
        index.stage(&self.entry.key(), &mut write);
        // If it cannot be kept, it is read again.
        _ = self.files.db.commit_unsynced(write);
        self.files.rebuilt.insert(self.entry.id, index.clone());
        Ok(index)
    }

    pub(super) fn read(
        &self,
        ranges: &[Range<usize>],
        projection: Option<Projection>,
        out: &mut Track,
    ) -> Result<()> {
        let read = |file: &_, footer: &_| columns::read_rows(file, footer, ranges, projection, out);
        self.unless_replaced(self.with_file(&self.path(), read))
    }

    pub(super) fn read_from(
        &self,
        path: &Path,
        ranges: &[Range<usize>],
        out: &mut Track,
    ) -> Result<()> {
        self.with_file(path, |file, footer| {
            columns::read_rows(file, footer, ranges, None, out)
        })
    }

    pub(super) fn attribute_columns(&self) -> Result<AttributeColumns> {
        self.with_file(&self.path(), |_, footer| Ok(footer.attribute_columns()))
    }

    /// The run's rows, or only those in `time` if finding them costs less than it saves.
    pub(super) fn rows_to_read(&self, run: &Run, time: TimeRange) -> Result<Range<usize>> {
        const FEWEST_ROWS_SAVED: f64 = if cfg!(test) { 2.0 } else { 1000.0 };
        let wanted = time.to.min(run.last).since(time.from.max(run.first));
        let share = wanted.div_duration_f64(run.last.since(run.first));
        if f64::from(run.rows) * (1.0 - share) >= FEWEST_ROWS_SAVED {
            let search =
                |file: &_, footer: &_| columns::rows_within(file, footer, run.range(), time);
            return self.unless_replaced(self.with_file(&self.path(), search));
        }
        Ok(run.range())
    }

    fn with_file<T>(
        &self,
        path: &Path,
        read: impl FnOnce(&Arc<CheckedFile>, &Footer) -> parquet::errors::Result<T>,
    ) -> Result<T> {
        let opened = self.open()?;
        let file = durable::unless_missing(File::open(path))?.ok_or_else(Error::missing_file)?;
        let outline = opened.outline.clone();
        let file = Arc::new(CheckedFile {
            file,
            bytes: self.entry.bytes,
            outline,
            is_damaged: false.into(),
        });
        let read = || {
            let footer = match opened.footer.get() {
                Some(footer) => footer,
                None => {
                    let footer = Footer::read(&*file)?;
                    let footer = opened.footer.get_or_init(|| footer);
                    // The cache weighs it again.
                    self.files.opened.insert(self.entry.id, opened.clone());
                    footer
                }
            };
            read(&file, footer)
        };
        read().map_err(|error| match file.is_damaged.load(Ordering::Relaxed) {
            true => Error::Damaged(error.to_string()),
            false => io::Error::other(format!("cannot read {}: {error}", path.display())).into(),
        })
    }

    /// A removal deletes the files that have been replaced, under their readers too.
    pub(super) fn unless_replaced<T>(&self, result: Result<T>) -> Result<T> {
        match result {
            Err(Error::Damaged(_)) if !self.listed.load(Ordering::SeqCst) => Err(Error::Superseded),
            other => other,
        }
    }
}

/// Damage in the database says nothing about the file.
fn unless_damaged<T>(result: db::Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.is_damage() => Ok(None),
        other => Ok(Some(other?)),
    }
}

/// Whatever fails here, recovery finds and finishes.
impl Drop for Segment {
    fn drop(&mut self) {
        if *self.listed.get_mut() || self.files.delete(self.entry.id).is_err() {
            return;
        }
        self.files.opened.invalidate(&self.entry.id);
        self.files.rebuilt.invalidate(&self.entry.id);
        let mut write = Write::default();
        index::stage_delete(&self.entry.key(), &mut write);
        write.delete(Family::Meta, retired_key(&self.entry.key()));
        write.delete(Family::Meta, pending_key(self.entry.file_name().as_bytes()));
        _ = self.files.db.commit_unsynced(write);
    }
}
