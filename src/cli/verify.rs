use anyhow::{Result, ensure};
use serde_json::Value;

use super::terminal::{self, items, plain, size};
use super::{Context, Explained};
use crate::node::{Operation, Role};

#[derive(clap::Args)]
pub(super) struct Verify {
    /// Save what can be saved of damaged segments, and rebuild a lost manifest and the positions
    #[arg(long)]
    repair: bool,
    /// Also list the segments in the data folder's `unlisted`, which may hold fixes that were removed
    #[arg(long, requires = "repair")]
    with_unlisted: bool,
}

impl Verify {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let mut connection = context.connect_as(if self.repair { Role::Repair } else { Role::Command }).await?;
        let operation = Operation::Verify { repair: self.repair, with_unlisted: self.with_unlisted };
        let report = connection.perform("verifying", &operation).await?;
        context.report(&report, describe)?;
        if report["unlisted_segments"] != 0 && !self.with_unlisted {
            terminal::remark(format!(
                "An earlier release set {} segments aside in `unlisted`. They are copies, or hold what was removed, \
                 unless history is missing: then `trackyard verify --repair --with-unlisted` lists them.",
                report["unlisted_segments"]
            ));
        }
        ensure!(report["ok"] == true, Explained);
        Ok(())
    }
}

fn describe(report: &Value) -> String {
    let (damaged, repair) = (items(&report["damaged"]), &report["repair"]);
    let mut lines =
        vec![format!("Checked {} segments ({}) and the database.", report["segments"], size(&report["bytes"]))];
    lines.extend(damaged.iter().map(|path| format!("Damaged or missing, and set aside: {}", plain(path))));
    lines.extend(
        report["database_error"]
            .as_str()
            .map(|error| format!("{error}. Stop the server, and run `trackyard verify --repair`.")),
    );
    if repair.is_object() {
        lines.push(format!(
            "Listed {} segments again, and saved {} fixes from damaged ones.",
            repair["segments_relisted"], repair["fixes_salvaged"]
        ));
        lines.extend(items(&repair["lost"]).iter().map(|lost| match lost["fixes"].as_u64() {
            Some(fixes) => format!(
                "Could not save {fixes} fixes of {}, from between {} and {}.",
                plain(&lost["segment"]),
                plain(&lost["from"]),
                plain(&lost["to"])
            ),
            None => format!("Could not save {}.", plain(&lost["segment"])),
        }));
        if !items(&repair["lost"]).is_empty() && repair["database"].is_string() {
            lines.push("A file that is missing may have been merged into one that is listed now.".to_owned());
        }
        lines.extend(repair["database"].as_str().map(|loss| format!("Could not save everything: {loss}.")));
    } else if let Some(loss) = report["loss"].as_str() {
        lines.push(format!("Data was lost: {loss}. Restore a backup, or run `trackyard verify --repair`."));
    } else if !damaged.is_empty() {
        lines.push("Copy them back from a backup if there is one. Either way, `trackyard verify --repair` then saves what it can.".to_owned());
    } else if report["ok"] == true {
        lines.push("Nothing is damaged.".to_owned());
    }
    lines.join("\n")
}
