use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, lchown};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use flate2::CrcWriter;
use serde_json::json;

use super::Context;
use super::backup::{LIST_FILE, MARK_FILE, finish_copy, place};
use super::terminal::{Progress, size};
use crate::node::BackupList;
use crate::node::folder::{self, RESTORING};

#[derive(clap::Args)]
pub(super) struct Restore {
    /// The backup
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

/// A disk's top folder counts as empty.
pub(super) fn is_empty(folder: &Path) -> io::Result<bool> {
    Ok(fs::read_dir(folder)?.flatten().all(|entry| entry.file_name() == "lost+found"))
}

impl Restore {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let (list, data_dir) = (self.read_list()?, &context.config.data_dir);
        let _locked = folder::lock(data_dir)?
            .with_context(|| format!("{} is in use: stop the server first", data_dir.display()))?;
        let mark = data_dir.join(RESTORING);
        if mark.exists() {
            ["db", "routes"].iter().for_each(|unfinished| _ = fs::remove_dir_all(data_dir.join(unfinished)));
        } else {
            ensure!(
                is_empty(data_dir)?,
                "{} is not empty: move what it holds away, or give another --data-dir",
                data_dir.display()
            );
        }
        crate::durable::write(&mark, b"")?;
        let (bar, total, mut done) = (Progress::new(), list.files.iter().map(|file| file.bytes).sum(), 0);
        let (owner, unfinished) = (data_dir.metadata()?, data_dir.join("restoring.part"));
        for file in &list.files {
            let source = self.folder.join(place(file));
            let mut copy = CrcWriter::new(File::create(&unfinished)?);
            done += File::open(&source)
                .and_then(|mut source| io::copy(&mut source, &mut copy))
                .with_context(|| format!("cannot copy {}", source.display()))?;
            finish_copy(copy, file, &unfinished, &data_dir.join(&file.path)).context("the backup is damaged")?;
            if rustix::process::geteuid().is_root() {
                file.path
                    .ancestors()
                    .try_for_each(|made| lchown(data_dir.join(made), Some(owner.uid()), Some(owner.gid())))?;
            }
            bar.show("restoring", done, total);
        }
        fs::remove_file(mark)?;
        File::open(data_dir)?.sync_all()?;
        drop(bar);
        let outcome = json!({"taken": list.taken, "files": list.files.len(), "bytes": total});
        context
            .report(&outcome, |outcome| format!("Restored {}, as it was at {}.", size(&outcome["bytes"]), list.taken))
    }

    fn read_list(&self) -> Result<BackupList> {
        let (path, shown) = (self.folder.join(LIST_FILE), self.folder.display());
        if !path.exists() {
            bail!(
                "{shown} {}",
                if self.folder.join(MARK_FILE).exists() {
                    "holds an unfinished backup"
                } else {
                    "is not a backup, or is an unfinished one"
                }
            );
        }
        let list: BackupList =
            serde_json::from_slice(&fs::read(&path)?).with_context(|| format!("{} is unreadable", path.display()))?;
        let stays_inside = |path: &Path| path.components().all(|part| matches!(part, Component::Normal(_)));
        ensure!(
            list.files.iter().all(|file| stays_inside(&file.path)),
            "{} names a file outside the data folder",
            path.display()
        );
        Ok(list)
    }
}
