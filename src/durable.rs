//! The last step of writing a file that must outlive a power cut.

use std::fs::File;
use std::io;
use std::path::Path;

/// Syncs the folder that `file` has just been moved into, and the one above, in case it is new.
pub(crate) fn sync_folders_of(file: &Path) -> io::Result<()> {
    for folder in file.ancestors().skip(1).take(2) {
        match File::open(folder) {
            // The folder above a data folder may be closed to us, in which case we added nothing to it.
            Err(error) if matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::NotFound) => {}
            opened => opened?.sync_all()?,
        }
    }
    Ok(())
}
