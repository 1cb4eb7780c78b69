//! Changes to files that must outlive a power cut. The simulation can fail each of their steps.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use crate::os::faults::{self, Step};

pub(crate) fn sync(file: &File) -> io::Result<()> {
    faults::before(Step::Sync)?;
    file.sync_all()
}

pub(crate) fn sync_folder(folder: &Path) -> io::Result<()> {
    sync(&File::open(folder)?)
}

/// Syncs the folder that `file` has just been moved into, and the one above, in case it is new.
pub(crate) fn sync_folders_of(file: &Path) -> io::Result<()> {
    let folder = std::path::absolute(file)?.with_file_name("");
    sync_folder(&folder)?;
    match sync_folder(&folder.join("..")) {
        // What is above a data folder may be closed to us, in which case we added nothing to it.
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(()),
        synced => synced,
    }
}

/// Makes the folder of `to` if need be. The move is durable only after [`sync_folders_of`].
pub(crate) fn rename(from: &Path, to: &Path) -> io::Result<()> {
    faults::before(Step::Rename)?;
    to.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::rename(from, to)
}

/// A file that is gone already is no error.
pub(crate) fn delete(file: &Path) -> io::Result<()> {
    faults::before(Step::Delete)?;
    unless_missing(fs::remove_file(file))?;
    unless_missing(sync_folder(&std::path::absolute(file)?.with_file_name("")))?;
    Ok(())
}

/// None if there is no such file.
pub(crate) fn read(file: &Path) -> io::Result<Option<Vec<u8>>> {
    faults::before(Step::Read)?;
    unless_missing(fs::read(file))
}

pub(crate) fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        other => other.map(Some),
    }
}

/// Where [`write`] puts the new content first, and where an interrupted one leaves it.
pub(crate) fn draft_of(file: &Path) -> PathBuf {
    file.with_extension("new")
}

/// Replaces a file, so that a power cut leaves either the old content or the new.
pub(crate) fn write(file: &Path, content: &[u8]) -> io::Result<()> {
    write_with_mode(file, content, 0o666)
}

pub(crate) fn write_with_mode(file: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    faults::before(Step::Create)?;
    let draft = draft_of(file);
    // One that was left behind may have another mode.
    unless_missing(fs::remove_file(&draft))?;
    let mut written = File::options()
        .write(true)
        .create_new(true)
        .mode(mode)
        .open(&draft)?;
    written.write_all(content)?;
    sync(&written)?;
    rename(&draft, file)?;
    sync_folders_of(file)
}
