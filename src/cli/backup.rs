//! A backup folder holds files named by their checksums, and `backup.json`, which lists them and is
//! written last. So a backup that is cut short leaves the one before it whole.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use flate2::CrcWriter;
use serde_json::json;

use super::Context;
use super::connection::Connection;
use super::terminal::{self, Progress, size};
use crate::client;
use crate::node::folder;
use crate::node::{BackupFile, BackupList, Operation};

pub(super) const LIST_FILE: &str = "backup.json";
/// Written first. It holds the id of the data folder that the backups are of.
pub(super) const MARK_FILE: &str = "trackyard-backup";
const DATABASE_FOLDER: &str = "database";

#[derive(clap::Args)]
pub(super) struct Backup {
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

/// Where a backup keeps a file. A segment's name has its checksum already.
pub(super) fn place(file: &BackupFile) -> PathBuf {
    match file.path.file_name() {
        Some(name) if !file.path.starts_with("routes") => {
            Path::new(DATABASE_FOLDER).join(format!("{:08x}-{}", file.crc32, name.display()))
        }
        _ => file.path.clone(),
    }
}

/// Moves a written file into place once it is checked and on disk.
pub(super) fn finish_copy(copy: CrcWriter<File>, expected: &BackupFile, from: &Path, to: &Path) -> Result<()> {
    ensure!(copy.crc().sum() == expected.crc32, "{} fails its checksum", expected.path.display());
    copy.into_inner().sync_all()?;
    let folder = to.parent().context("a file has a folder")?;
    fs::create_dir_all(folder)?;
    fs::rename(from, to)?;
    Ok(crate::durable::sync_folders_of(to)?)
}

impl Backup {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let cannot = || format!("cannot back up to {}", self.folder.display());
        ensure!(
            !std::path::absolute(&self.folder)?.starts_with(&context.config.data_dir),
            "a backup cannot be inside the data folder"
        );
        fs::DirBuilder::new().recursive(true).mode(0o750).create(&self.folder).with_context(cannot)?;
        let _locked =
            folder::lock(&self.folder)?.context("another backup is being written there").with_context(cannot)?;
        let mut connection = context.connect().await?;
        let list: BackupList = serde_json::from_value(connection.perform("preparing", &Operation::BeginBackup).await?)?;
        let copied = self.write(&mut connection, &list).await;
        _ = connection.client.perform(&Operation::EndBackup { id: list.id }).await;
        let (copied, bytes) = (copied.with_context(cannot)?, list.files.iter().map(|file| file.bytes).sum::<u64>());
        if list.damaged_segments > 0 {
            terminal::remark(format!(
                "warning: {} damaged segments are not in this backup; any earlier copy of them was kept",
                list.damaged_segments
            ));
        }
        let outcome = json!({"taken": list.taken, "files": list.files.len(), "bytes": bytes, "files_copied": copied.len(), "bytes_copied": copied.iter().sum::<u64>()});
        context.report(&outcome, |outcome| {
            format!(
                "The backup holds {}, of which {} had to be copied.",
                size(&outcome["bytes"]),
                size(&outcome["bytes_copied"])
            )
        })
    }

    /// Returns the sizes of the files that it copied.
    async fn write(&self, connection: &mut Connection, list: &BackupList) -> Result<Vec<u64>> {
        self.claim(&list.folder_id)?;
        let is_there =
            |file: &BackupFile| self.folder.join(place(file)).metadata().is_ok_and(|there| there.len() == file.bytes);
        let missing: Vec<_> = list.files.iter().enumerate().filter(|(_, file)| !is_there(file)).collect();
        let (bar, total, mut done) = (Progress::new(), missing.iter().map(|(_, file)| file.bytes).sum(), 0);
        let unfinished = self.folder.join("unfinished");
        for (number, file) in &missing {
            let mut copy = CrcWriter::new(File::create(&unfinished)?);
            client::each_chunk(connection.client.get(&format!("/admin/backup/{}/{number}", list.id)).await?, |chunk| {
                done += chunk.len() as u64;
                bar.show("copying", done, total);
                Ok(copy.write_all(chunk)?)
            })
            .await?;
            finish_copy(copy, file, &unfinished, &self.folder.join(place(file)))
                .context("`trackyard verify` finds damage")?;
        }
        crate::durable::write(&self.folder.join(LIST_FILE), &serde_json::to_vec_pretty(list)?)?;
        let listed: HashSet<_> = list.files.iter().map(|file| self.folder.join(place(file))).collect();
        let is_kept = |path: &Path| listed.contains(path) || list.ever_damaged.iter().any(|name| path.ends_with(name));
        ["routes", DATABASE_FOLDER]
            .iter()
            .try_for_each(|folder| remove_all_but(&self.folder.join(folder), &is_kept))?;
        Ok(missing.iter().map(|(_, file)| file.bytes).collect())
    }

    fn claim(&self, folder_id: &str) -> Result<()> {
        match fs::read_to_string(self.folder.join(MARK_FILE)) {
            Ok(id) if id == folder_id => Ok(()),
            Ok(_) => bail!("it holds a backup of another data folder"),
            Err(_) if !super::restore::is_empty(&self.folder)? => bail!("it is neither empty nor a backup"),
            Err(_) => Ok(crate::durable::write(&self.folder.join(MARK_FILE), folder_id.as_bytes())?),
        }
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
