use std::fs;
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use bytesize::ByteSize;
use serde::Serialize;

use super::Context;
use super::connection::Connection;
use super::terminal::{self, Progress};
use crate::backup::{BackupPlan, Copies, Destination};
use crate::client::{self, Refused};
use crate::fix::Millis;
use crate::node::folder;
use crate::ops::backup::{BeginBackup, EndBackup};

/// A removal does not wait for a backup, and may take files from under it.
const TRIES: usize = 3;

#[derive(clap::Args)]
pub(super) struct Backup {
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

#[derive(Serialize)]
struct Written {
    taken: Millis,
    files: usize,
    bytes: u64,
    files_copied: usize,
    bytes_copied: u64,
}

impl Backup {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let cannot = || format!("cannot back up to {}", self.folder.display());
        ensure!(
            !std::path::absolute(&self.folder)?.starts_with(&context.config.data_dir),
            "a backup cannot be inside the data folder"
        );
        fs::DirBuilder::new()
            .recursive(true)
            .mode(0o750)
            .create(&self.folder)
            .with_context(cannot)?;
        let _locked = folder::lock(&self.folder)?
            .context("another backup is being written there")
            .with_context(cannot)?;
        let bar = Progress::new();
        let mut copies = Copies::check(&self.folder, |done, total| {
            bar.show("checking", done, total)
        });
        drop(bar);
        let mut connection = context.connect().await?;
        let mut outcome = self.try_once(&mut connection, &mut copies).await;
        for _ in 1..TRIES {
            if outcome.as_ref().is_err_and(|error| error.is::<Refused>()) {
                outcome = self.try_once(&mut connection, &mut copies).await;
            }
        }
        context.report(&outcome.with_context(cannot)?, |outcome| {
            format!(
                "The backup holds {}, of which {} had to be copied.",
                ByteSize(outcome.bytes),
                ByteSize(outcome.bytes_copied)
            )
        })
    }

    async fn try_once(&self, connection: &mut Connection, copies: &mut Copies) -> Result<Written> {
        let plan = connection.perform("preparing", BeginBackup).await?;
        let list = &plan.list;
        let copied = self.write(connection, copies, &plan).await;
        let end = EndBackup {
            id: list.id,
            written: copied.is_ok().then_some(list.taken),
        };
        // The backup is whole even if the server cannot note it.
        _ = connection.client.perform(end).await;
        let copied = copied?;
        if list.damaged_segments > 0 {
            terminal::remark(format!(
                "warning: {} damaged segments are not in this backup; any earlier copy of them was kept",
                list.damaged_segments
            ));
        }
        Ok(Written {
            taken: list.taken,
            files: list.files.len(),
            bytes: list.bytes(),
            files_copied: copied.len(),
            bytes_copied: copied.iter().sum(),
        })
    }

    /// Returns the sizes of the files that it copied.
    async fn write(
        &self,
        connection: &mut Connection,
        copies: &mut Copies,
        plan: &BackupPlan,
    ) -> Result<Vec<u64>> {
        let mut destination = Destination::claim(&self.folder, copies, plan)?;
        let bar = Progress::new();
        let total = plan.list.bytes();
        let mut done = 0;
        let mut copied = Vec::new();
        for (number, file) in plan.list.files.iter().enumerate() {
            if !destination.has_sound_copy(file) {
                let mut copy = destination.begin_copy()?;
                let content = connection
                    .client
                    .get(&format!("/admin/backup/{}/{number}", plan.list.id))
                    .await?;
                client::each_chunk(content, |chunk| Ok(copy.write_all(chunk)?)).await?;
                destination
                    .finish_copy(copy, file)
                    .context("`trackyard verify` finds damage")?;
                copied.push(file.bytes);
            }
            done += file.bytes;
            bar.show("copying", done, total);
        }
        destination.commit()?;
        Ok(copied)
    }
}
