//! A backup folder holds files named by their checksums, and `backup.json`, which lists them and is
//! written last. So a backup that is cut short leaves the one before it whole.

mod destination;
mod restore;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use flate2::{CrcReader, CrcWriter};
use serde::{Deserialize, Serialize};

use crate::fix::Millis;
use crate::os::durable;
pub(crate) use destination::{Copies, Destination};
pub(crate) use restore::{RESTORED, RESTORING, read_list, restore};

/// The settings that the server was running with. They may hold secrets.
pub(crate) const SETTINGS_FILE: &str = "trackyard.toml";
const LIST_FILE: &str = "backup.json";
/// Written first. It holds the id of the data folder that the backups are of.
const MARK_FILE: &str = "trackyard-backup";
const DATABASE_FOLDER: &str = "database";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct BackupFile {
    /// Its place in a data folder.
    pub path: PathBuf,
    pub bytes: u64,
    pub crc32: u32,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct BackupList {
    pub id: u64,
    pub folder_id: String,
    pub taken: Millis,
    pub files: Vec<BackupFile>,
    pub damaged_segments: usize,
    /// Files of which an earlier backup may hold the last good copy.
    pub ever_damaged: Vec<String>,
}

/// What a node offers to be copied.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct BackupPlan {
    pub list: BackupList,
    pub settings: Option<String>,
    /// What the data folder is known to have lost, and an earlier backup may still hold.
    pub loss: Option<String>,
}

impl BackupList {
    pub(crate) fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.bytes).sum()
    }
}

impl BackupFile {
    /// Reads `source` for its size and checksum.
    pub(crate) fn measure(path: PathBuf, source: &Path) -> io::Result<Self> {
        let mut reader = CrcReader::new(File::open(source)?);
        let bytes = io::copy(&mut reader, &mut io::sink())?;
        Ok(Self {
            path,
            bytes,
            crc32: reader.crc().sum(),
        })
    }

    /// Where a backup keeps it. A segment's name has its checksum already.
    fn path_in_backup(&self) -> PathBuf {
        match self.path.file_name() {
            Some(name) if !self.path.starts_with("routes") => {
                Path::new(DATABASE_FOLDER).join(format!("{:08x}-{}", self.crc32, name.display()))
            }
            _ => self.path.clone(),
        }
    }
}

/// Moves a written file into place once it is checked and on disk.
fn finish_copy(copy: CrcWriter<File>, expected: &BackupFile, from: &Path, to: &Path) -> Result<()> {
    ensure!(
        copy.crc().sum() == expected.crc32,
        "{} fails its checksum",
        expected.path.display()
    );
    durable::sync(copy.get_ref())?;
    durable::rename(from, to)?;
    Ok(durable::sync_folders_of(to)?)
}

/// Whether `mark` would be the first file in its folder. A disk's top folder counts as empty, and so
/// does one in which an earlier try to write `mark` was cut short.
fn is_first_in_its_folder(mark: &Path) -> io::Result<bool> {
    let mut entries = fs::read_dir(mark.with_file_name(""))?.flatten();
    Ok(entries
        .all(|entry| entry.file_name() == "lost+found" || entry.path() == durable::draft_of(mark)))
}
