//! A lake in a folder, which may be on a stick that is usually absent.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bytes::Bytes;

use super::Storage;
use super::layout::DEPOTS;
use crate::os::durable;
use crate::os::faults::{self, Step};

/// Its paths go through the open folder. So the folder is never made again once it has gone, and
/// nothing that is meant for one stick can land on the next.
pub(crate) struct Folder {
    root: PathBuf,
    /// Where a file is written first, out of every engine's sight.
    draft: PathBuf,
    opened: File,
}

impl Folder {
    pub(crate) fn open(path: &Path, depot: &str) -> Result<Self> {
        let cannot = || format!("cannot open the folder {}", path.display());
        let opened = durable::unless_missing(File::open(path.join("."))).with_context(cannot)?;
        let opened =
            opened.with_context(|| format!("the folder {} is not there", path.display()))?;
        let root = PathBuf::from(format!("/proc/self/fd/{}", opened.as_raw_fd()));
        Ok(Self {
            draft: root.join(DEPOTS).join(depot).join("draft"),
            root,
            opened,
        })
    }

    /// Differs between two sticks, and between two times that one is plugged in. None if it is not there.
    pub(crate) fn identity(path: &Path) -> Option<(u64, u64)> {
        let found = fs::metadata(path).ok()?;
        Some((found.dev(), found.ino()))
    }

    pub(super) fn open_file(&self, path: &str) -> io::Result<File> {
        File::open(self.root.join(path))
    }

    /// What is missing must really be so, and not only seem so on a stick that has been pulled out.
    fn check_present(&self) -> io::Result<()> {
        match self.opened.metadata()?.nlink() {
            0 => Err(io::Error::other("the folder has gone")),
            _ => fs::read_dir(&self.root)?.next().transpose().map(drop),
        }
    }
}

impl Storage for Folder {
    fn get(&self, path: &str) -> Result<Option<Bytes>> {
        let content = durable::read(&self.root.join(path));
        let content = content.with_context(|| format!("cannot read {path}"))?;
        if content.is_none() {
            self.check_present()?;
        }
        Ok(content.map(Bytes::from))
    }

    fn put(&self, path: &str, content: Vec<u8>) -> Result<()> {
        faults::before(Step::Create)?;
        fs::create_dir_all(self.draft.with_file_name(""))?;
        let mut draft = File::create(&self.draft)?;
        draft.write_all(&content)?;
        durable::sync(&draft)?;
        let file = self.root.join(path);
        durable::rename(&self.draft, &file)?;
        for folder in file.ancestors().skip(1) {
            if folder.starts_with(&self.root) {
                durable::sync_folder(folder)?;
            }
        }
        Ok(())
    }

    fn delete(&self, path: &str) -> Result<()> {
        let file = self.root.join(path);
        durable::delete(&file).with_context(|| format!("cannot delete {path}"))?;
        // A date's folder goes with its last file.
        _ = fs::remove_dir(file.with_file_name(""));
        Ok(())
    }

    fn list(&self, folder: &str) -> Result<Vec<String>> {
        faults::before(Step::Read)?;
        let Some(entries) = durable::unless_missing(fs::read_dir(self.root.join(folder)))? else {
            self.check_present()?;
            return Ok(Vec::new());
        };
        let name_of =
            |entry: io::Result<fs::DirEntry>| Ok(entry?.file_name().to_string_lossy().into_owned());
        entries.map(name_of).collect()
    }
}
