use std::path::PathBuf;

use anyhow::{Context as _, Result};
use bytesize::ByteSize;
use serde_json::json;

use super::Context;
use super::terminal::{self, Progress};
use crate::backup;
use crate::node::folder;

#[derive(clap::Args)]
pub(super) struct Restore {
    /// The backup
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

impl Restore {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let list = backup::read_list(&self.folder)?;
        let data_dir = &context.config.data_dir;
        let _locked = folder::lock(data_dir)?
            .with_context(|| format!("{} is in use: stop the server first", data_dir.display()))?;
        let bar = Progress::new();
        let total = list.bytes();
        backup::restore(&self.folder, &list, data_dir, |done| {
            bar.show("restoring", done, total)
        })?;
        drop(bar);
        let settings = self.folder.join(backup::SETTINGS_FILE);
        if settings.exists() {
            terminal::remark(format!(
                "The settings of that time are in {}, if you need them.",
                settings.display()
            ));
        }
        terminal::remark(
            "Users, tokens and share links are as they were then: end again any that were ended since.",
        );
        let outcome = json!({"taken": list.taken, "files": list.files.len(), "bytes": total});
        context.report(&outcome, |_| {
            format!("Restored {}, as it was at {}.", ByteSize(total), list.taken)
        })
    }
}
