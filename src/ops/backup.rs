//! Holds one consistent state still while a command copies it out, a file at a time.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{Error, Operation, Reporter, Result, Services, losses};
use crate::backup::{BackupFile, BackupList, BackupPlan};
use crate::db::{self, Db, FORMAT_FILE, Family, Write};
use crate::fix::Millis;
use crate::store::Segment;

const DATABASE_COPY: &str = "backup-in-progress";
const LAST_WRITTEN: &str = "backup/last_written";
/// A pinned state keeps replaced files on disk, so one whose command has gone must not last.
const ABANDONED_AFTER: Duration = Duration::from_secs(1800);

pub(crate) struct Backups {
    root: PathBuf,
    folder_id: String,
    /// The settings file, as it was read.
    settings: Option<String>,
    under_way: Mutex<Option<PinnedState>>,
    last_written: Mutex<Option<Millis>>,
}

struct PinnedState {
    id: u64,
    sources: Vec<PathBuf>,
    database_copy: PathBuf,
    used: Instant,
    _segments: Vec<Arc<Segment>>,
}

impl Drop for PinnedState {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.database_copy);
    }
}

impl Backups {
    pub(crate) fn open(
        db: &Db,
        root: &Path,
        folder_id: String,
        settings: Option<String>,
    ) -> db::Result<Self> {
        let last_written = Mutex::new(db.get(Family::Meta, LAST_WRITTEN)?);
        Ok(Self {
            root: root.to_owned(),
            folder_id,
            settings,
            under_way: Mutex::default(),
            last_written,
        })
    }

    /// When the state was taken that the last finished backup holds.
    pub(crate) fn last_written(&self) -> Option<Millis> {
        *self.last_written.lock()
    }

    /// Opens a file by its number in the backup's list.
    pub(crate) fn open_file(&self, id: u64, number: usize) -> Result<File> {
        let not_found = |why: &str| Error::NotFound(why.to_owned());
        let mut under_way = self.under_way.lock();
        let Some(state) = under_way.as_mut().filter(|state| state.id == id) else {
            return Err(not_found(
                "an erasure or another backup has ended this one, or it took too long",
            ));
        };
        state.used = Instant::now();
        let source = state
            .sources
            .get(number)
            .ok_or_else(|| not_found("the backup has no such file"))?;
        let unreadable =
            |error| io::Error::other(format!("cannot read {}: {error}", source.display()));
        Ok(File::open(source).map_err(unreadable)?)
    }

    /// Whoever is copying it is told to begin again.
    pub(crate) fn abandon(&self) {
        self.under_way.lock().take();
        self.expire();
    }

    pub(crate) fn expire(&self) {
        let mut under_way = self.under_way.lock();
        under_way.take_if(|state| state.used.elapsed() > ABANDONED_AFTER);
        if under_way.is_none() {
            // A crash may have left one.
            _ = fs::remove_dir_all(self.root.join(DATABASE_COPY));
        }
    }
}

/// Ends any earlier backup.
#[derive(Serialize, Deserialize)]
pub(crate) struct BeginBackup;

impl Operation for BeginBackup {
    type Answer = BackupPlan;

    fn run(self, services: &Services, _: &mut Reporter<'_>) -> Result<BackupPlan> {
        let Services {
            backups,
            db,
            store,
            losses,
            queue,
            ..
        } = services;
        let root = &backups.root;
        let mut under_way = backups.under_way.lock();
        under_way.take();
        let taken = Millis::now();
        let database_copy = root.join(DATABASE_COPY);
        _ = fs::remove_dir_all(&database_copy);
        services.save_fleet()?;
        store.tombstones().save()?;
        let (copied, segments) = store.pin_with(|| db.copy_to(&database_copy));
        copied?;

        let mut sources = Vec::new();
        let mut files = Vec::new();
        for name in [FORMAT_FILE]
            .into_iter()
            .chain(losses.worst().map(|_| losses::FILE))
        {
            files.push(BackupFile::measure(name.into(), &root.join(name))?);
            sources.push(root.join(name));
        }
        for entry in fs::read_dir(&database_copy)? {
            let entry = entry?;
            files.push(BackupFile::measure(
                Path::new("db").join(entry.file_name()),
                &entry.path(),
            )?);
            sources.push(entry.path());
        }
        let damaged_segments = segments
            .iter()
            .filter(|segment| segment.is_damaged())
            .count();
        for entry in segments
            .iter()
            .filter(|segment| !segment.is_damaged())
            .map(|segment| &segment.entry)
        {
            files.push(BackupFile {
                path: entry.path(),
                bytes: entry.bytes,
                crc32: entry.checksum,
            });
            sources.push(root.join(entry.path()));
        }

        let id = fastrand::u64(..1 << 53);
        *under_way = Some(PinnedState {
            id,
            sources,
            database_copy,
            used: Instant::now(),
            _segments: segments,
        });
        let folder_id = backups.folder_id.clone();
        let list = BackupList {
            id,
            folder_id,
            taken,
            files,
            damaged_segments,
            ever_damaged: store.damaged_names(),
        };
        Ok(BackupPlan {
            list,
            settings: backups.settings.clone(),
            loss: losses.describe(queue),
        })
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct EndBackup {
    pub id: u64,
    /// When it was taken, if it is now whole.
    pub written: Option<Millis>,
}

impl Operation for EndBackup {
    type Answer = ();

    fn run(self, services: &Services, _: &mut Reporter<'_>) -> Result<()> {
        let backups = &services.backups;
        backups
            .under_way
            .lock()
            .take_if(|state| state.id == self.id);
        if let Some(taken) = self.written {
            let mut write = Write::default();
            write.put(Family::Meta, LAST_WRITTEN, &taken);
            services.db.commit(write)?;
            *backups.last_written.lock() = Some(taken);
        }
        Ok(())
    }
}
