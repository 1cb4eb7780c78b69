//! Holds one consistent state still while a command copies it out, a file at a time.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::folder::FORMAT_FILE;
use super::{Node, losses};
use crate::backup::{BackupFile, BackupList, BackupPlan};
use crate::db::{self, Db, Family, Write};
use crate::fix::Millis;
use crate::store::Segment;

const CHECKPOINT: &str = "backup-in-progress";
const LAST_WRITTEN: &str = "backup/last_written";
/// A snapshot keeps replaced files on disk, so one whose command has gone must not last.
const ABANDONED_AFTER: Duration = Duration::from_secs(1800);

/// When the state was taken that the last finished backup holds.
pub(super) fn last_written(db: &Db) -> db::Result<Option<Millis>> {
    db.get(Family::Meta, LAST_WRITTEN)
}

pub(super) struct Snapshot {
    id: u64,
    sources: Vec<PathBuf>,
    checkpoint: PathBuf,
    used: Instant,
    _pinned: Vec<Arc<Segment>>,
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.checkpoint);
    }
}

impl Node {
    /// Ends any earlier backup.
    pub(super) fn begin_backup(&self) -> Result<BackupPlan> {
        let mut current = self.backup.lock();
        current.take();
        let (root, taken) = (&self.folder.path, Millis::now());
        let checkpoint = root.join(CHECKPOINT);
        _ = fs::remove_dir_all(&checkpoint);
        self.save()?;
        self.store.tombstones().save()?;
        let (copied, pinned) = self.store.pin_with(|| self.db.checkpoint(&checkpoint));
        copied?;
        let (mut sources, mut files) = (Vec::new(), Vec::new());
        for name in [FORMAT_FILE].into_iter().chain(self.losses.worst().map(|_| losses::FILE)) {
            files.push(BackupFile::measure(name.into(), &root.join(name))?);
            sources.push(root.join(name));
        }
        for entry in fs::read_dir(&checkpoint)? {
            let entry = entry?;
            files.push(BackupFile::measure(Path::new("db").join(entry.file_name()), &entry.path())?);
            sources.push(entry.path());
        }
        let damaged_segments = pinned.iter().filter(|segment| segment.is_damaged()).count();
        for entry in pinned.iter().filter(|segment| !segment.is_damaged()).map(|segment| &segment.entry) {
            files.push(BackupFile { path: entry.path(), bytes: entry.bytes, crc32: entry.checksum });
            sources.push(root.join(entry.path()));
        }
        let id = fastrand::u64(..1 << 53);
        *current = Some(Snapshot { id, sources, checkpoint, used: Instant::now(), _pinned: pinned });
        let list = BackupList {
            id,
            folder_id: self.folder.id.clone(),
            taken,
            files,
            damaged_segments,
            ever_damaged: self.store.damaged_names(),
        };
        Ok(BackupPlan { list, settings: self.config.text.clone(), loss: self.loss() })
    }

    pub(super) fn end_backup(&self, id: u64, written: Option<Millis>) -> Result<()> {
        self.backup.lock().take_if(|snapshot| snapshot.id == id);
        if let Some(taken) = written {
            let mut write = Write::default();
            write.put(Family::Meta, LAST_WRITTEN, &taken);
            self.db.commit(write)?;
            *self.last_backup.lock() = written;
        }
        Ok(())
    }

    /// Opens a file by its number in the backup's list.
    pub(crate) fn backup_file(&self, id: u64, number: usize) -> Result<File> {
        let mut current = self.backup.lock();
        let snapshot = current
            .as_mut()
            .filter(|snapshot| snapshot.id == id)
            .context("an erasure or another backup has ended this one, or it took too long")?;
        snapshot.used = Instant::now();
        let source = snapshot.sources.get(number).context("the backup has no such file")?;
        File::open(source).with_context(|| format!("cannot read {}", source.display()))
    }

    /// Whoever is copying it is told to begin again.
    pub(super) fn abandon_backup(&self) {
        self.backup.lock().take();
        self.expire_backup();
    }

    pub(super) fn expire_backup(&self) {
        let mut current = self.backup.lock();
        current.take_if(|snapshot| snapshot.used.elapsed() > ABANDONED_AFTER);
        if current.is_none() {
            // A crash may have left one.
            _ = fs::remove_dir_all(self.folder.path.join(CHECKPOINT));
        }
    }
}
