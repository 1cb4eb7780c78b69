//! Brings a backup folder up to date. The caller holds its lock, and fetches the files.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::Path;

use anyhow::{Result, bail, ensure};
use flate2::CrcWriter;

use super::{
    BackupFile, BackupPlan, DATABASE_FOLDER, LIST_FILE, MARK_FILE, SETTINGS_FILE, finish_copy, is_first_in_its_folder,
};
use crate::durable;

const UNFINISHED: &str = "unfinished";
const OWNER_ONLY: u32 = 0o600;

pub(crate) struct Destination<'a> {
    folder: &'a Path,
    plan: &'a BackupPlan,
}

impl<'a> Destination<'a> {
    pub(crate) fn claim(folder: &'a Path, plan: &'a BackupPlan) -> Result<Self> {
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
        Ok(Self { folder, plan })
    }

    /// Reads the whole copy, since one that has rotted could not be restored.
    pub(crate) fn has_sound_copy(&self, file: &BackupFile) -> bool {
        let found = BackupFile::measure(file.path.clone(), &self.folder.join(file.path_in_backup()));
        found.is_ok_and(|found| found.bytes == file.bytes && found.crc32 == file.crc32)
    }

    pub(crate) fn begin_copy(&self) -> Result<CrcWriter<File>> {
        Ok(CrcWriter::new(File::create(self.folder.join(UNFINISHED))?))
    }

    pub(crate) fn finish_copy(&self, copy: CrcWriter<File>, file: &BackupFile) -> Result<()> {
        finish_copy(copy, file, &self.folder.join(UNFINISHED), &self.folder.join(file.path_in_backup()))
    }

    /// Once every file is there, makes this the folder's backup, and deletes what only the last one needed.
    pub(crate) fn commit(self) -> Result<()> {
        let list = &self.plan.list;
        if let Some(settings) = &self.plan.settings {
            durable::write_with_mode(&self.folder.join(SETTINGS_FILE), settings.as_bytes(), OWNER_ONLY)?;
        }
        durable::write(&self.folder.join(LIST_FILE), &serde_json::to_vec_pretty(list)?)?;
        let listed: HashSet<_> = list.files.iter().map(|file| self.folder.join(file.path_in_backup())).collect();
        let is_kept = |path: &Path| listed.contains(path) || list.ever_damaged.iter().any(|name| path.ends_with(name));
        ["routes", DATABASE_FOLDER].iter().try_for_each(|folder| remove_all_but(&self.folder.join(folder), &is_kept))
    }
}

fn remove_all_but(folder: &Path, is_kept: &dyn Fn(&Path) -> bool) -> Result<()> {
    for entry in fs::read_dir(folder).into_iter().flatten() {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            remove_all_but(&entry.path(), is_kept)?;
            _ = fs::remove_dir(entry.path());
        } else if !is_kept(&entry.path()) {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}
