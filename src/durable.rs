//! The last step of writing a file that must outlive a power cut.

use std::fs::File;
use std::io;
use std::path::Path;

/// Syncs the folder that `file` has just been moved into, and the one above, in case it is new.
pub(crate) fn sync_folders_of(file: &Path) -> io::Result<()> {
    let folder = std::path::absolute(file)?.with_file_name("");
    File::open(&folder)?.sync_all()?;
    match File::open(folder.join("..")) {
        // What is above a data folder may be closed to us, in which case we added nothing to it.
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(()),
        above => above?.sync_all(),
    }
}
