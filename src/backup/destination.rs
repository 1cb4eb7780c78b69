//! Brings a backup folder up to date. The caller holds its lock, and fetches the files.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use flate2::CrcWriter;

use super::{
    BackupFile, BackupPlan, DATABASE_FOLDER, LIST_FILE, MARK_FILE, SETTINGS_FILE, finish_copy,
    is_first_in_its_folder,
};
use crate::os::durable;

const UNFINISHED: &str = "unfinished";
const FILE_FOLDERS: [&str; 2] = ["routes", DATABASE_FOLDER];
const OWNER_ONLY: u32 = 0o600;

/// The size and checksum of each file in a backup folder, as it reads now. A copy that has rotted could
/// not be restored. Reading them all takes long, so it is done before the node holds its state still.
pub(crate) struct Copies(HashMap<PathBuf, (u64, u32)>);

impl Copies {
    pub(crate) fn check(folder: &Path, progress: impl Fn(u64, u64)) -> Self {
        let paths = FILE_FOLDERS
            .map(|name| files_under(&folder.join(name)))
            .concat();
        let mut copies = HashMap::new();
        for (done, path) in (0..).zip(&paths) {
            progress(done, paths.len() as u64);
            if let Ok(found) = BackupFile::measure(path.clone(), path) {
                copies.insert(found.path, (found.bytes, found.crc32));
            }
        }
        Self(copies)
    }
}

pub(crate) struct Destination<'a> {
    folder: &'a Path,
    copies: &'a mut Copies,
    plan: &'a BackupPlan,
}

impl<'a> Destination<'a> {
    pub(crate) fn claim(
        folder: &'a Path,
        copies: &'a mut Copies,
        plan: &'a BackupPlan,
    ) -> Result<Self> {
        let mark = folder.join(MARK_FILE);
        let folder_id = plan.list.folder_id.as_bytes();
        match durable::read(&mark)? {
            Some(id) => ensure!(id == folder_id, "it holds a backup of another data folder"),
            None if is_first_in_its_folder(&mark)? => durable::write(&mark, folder_id)?,
            None => bail!("it is neither empty nor a backup"),
        }
        if let Some(loss) = &plan.loss
            && folder.join(LIST_FILE).try_exists()?
        {
            bail!(
                "{loss}, which the backup there may still hold: restore it, back up to a new folder, or accept the \
                 loss with `trackyard verify --repair`"
            );
        }
        Ok(Self {
            folder,
            copies,
            plan,
        })
    }

    pub(crate) fn has_sound_copy(&self, file: &BackupFile) -> bool {
        self.copies.0.get(&self.folder.join(file.path_in_backup()))
            == Some(&(file.bytes, file.crc32))
    }

    pub(crate) fn begin_copy(&self) -> Result<CrcWriter<File>> {
        Ok(CrcWriter::new(File::create(self.folder.join(UNFINISHED))?))
    }

    pub(crate) fn finish_copy(&mut self, copy: CrcWriter<File>, file: &BackupFile) -> Result<()> {
        let place = self.folder.join(file.path_in_backup());
        finish_copy(copy, file, &self.folder.join(UNFINISHED), &place)?;
        self.copies.0.insert(place, (file.bytes, file.crc32));
        Ok(())
    }

    /// Once every file is there, makes this the folder's backup, and deletes what only the last one needed.
    pub(crate) fn commit(self) -> Result<()> {
        let list = &self.plan.list;
        if let Some(settings) = &self.plan.settings {
            durable::write_with_mode(
                &self.folder.join(SETTINGS_FILE),
                settings.as_bytes(),
                OWNER_ONLY,
            )?;
        }
        durable::write(
            &self.folder.join(LIST_FILE),
            &serde_json::to_vec_pretty(list)?,
        )?;
        let listed: HashSet<_> = list
            .files
            .iter()
            .map(|file| self.folder.join(file.path_in_backup()))
            .collect();
        let is_kept = |path: &Path| {
            listed.contains(path) || list.ever_damaged.iter().any(|name| path.ends_with(name))
        };
        for path in FILE_FOLDERS
            .map(|name| files_under(&self.folder.join(name)))
            .concat()
        {
            if !is_kept(&path) {
                fs::remove_file(&path)?;
                // Its day's folder goes with its last file.
                _ = fs::remove_dir(path.with_file_name(""));
            }
        }
        Ok(())
    }
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let is_folder = |entry: &fs::DirEntry| entry.file_type().is_ok_and(|kind| kind.is_dir());
    entries
        .flat_map(|entry| {
            if is_folder(&entry) {
                files_under(&entry.path())
            } else {
                vec![entry.path()]
            }
        })
        .collect()
}
