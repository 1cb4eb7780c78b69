//! Copies a backup into an empty data folder, whose lock the caller holds.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, lchown};
use std::path::{Component, Path};

use anyhow::{Context, Result, bail, ensure};
use flate2::CrcWriter;

use super::{BackupFile, BackupList, LIST_FILE, MARK_FILE, finish_copy, is_first_in_its_folder};
use crate::os::durable;

/// Exists in a data folder only while a restore is under way.
pub(crate) const RESTORING: &str = "restoring";
/// Exists from a restore until the folder is next opened.
pub(crate) const RESTORED: &str = "restored";

pub(crate) fn read_list(backup: &Path) -> Result<BackupList> {
    let path = backup.join(LIST_FILE);
    let Some(text) = durable::read(&path)? else {
        ensure!(
            backup.join(MARK_FILE).exists(),
            "{} is not a backup, or is an unfinished one",
            backup.display()
        );
        bail!("{} holds an unfinished backup", backup.display());
    };
    let list: BackupList = serde_json::from_slice(&text)
        .with_context(|| format!("{} is unreadable", path.display()))?;
    let stays_inside = |file: &BackupFile| {
        file.path
            .components()
            .all(|part| matches!(part, Component::Normal(_)))
    };
    ensure!(
        list.files.iter().all(stays_inside),
        "{} names a file outside the data folder",
        path.display()
    );
    Ok(list)
}

/// Tells `progress` how many bytes are done.
pub(crate) fn restore(
    backup: &Path,
    list: &BackupList,
    data_dir: &Path,
    progress: impl Fn(u64),
) -> Result<()> {
    let mark = data_dir.join(RESTORING);
    if mark.try_exists()? {
        for unfinished in ["db", "routes"] {
            durable::unless_missing(fs::remove_dir_all(data_dir.join(unfinished)))?;
        }
    } else {
        ensure!(
            is_first_in_its_folder(&mark)?,
            "{} is not empty: move what it holds away, or give another --data-dir",
            data_dir.display()
        );
    }
    durable::write(&mark, b"")?;
    let mut done = 0;
    for file in &list.files {
        restore_file(backup, file, data_dir)?;
        done += file.bytes;
        progress(done);
    }
    durable::write(&data_dir.join(RESTORED), b"")?;
    Ok(durable::delete(&mark)?)
}

fn restore_file(backup: &Path, file: &BackupFile, data_dir: &Path) -> Result<()> {
    let source = backup.join(file.path_in_backup());
    let unfinished = data_dir.join("restoring.part");
    let mut copy = CrcWriter::new(File::create(&unfinished)?);
    File::open(&source)
        .and_then(|mut source| io::copy(&mut source, &mut copy))
        .with_context(|| format!("cannot copy {}", source.display()))?;
    finish_copy(copy, file, &unfinished, &data_dir.join(&file.path))
        .context("the backup cannot be restored")?;
    if rustix::process::geteuid().is_root() {
        let owner = data_dir.metadata()?;
        file.path.ancestors().try_for_each(|made| {
            lchown(data_dir.join(made), Some(owner.uid()), Some(owner.gid()))
        })?;
    }
    Ok(())
}
