use anyhow::{Result, ensure};
use bytesize::ByteSize;

use super::{Context, Explained, terminal};
use crate::node::Role;
use crate::ops::repair::{self, Repair, Verified};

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
        let mut connection = context
            .connect_as(if self.repair {
                Role::Repair
            } else {
                Role::Command
            })
            .await?;
        let operation = repair::Verify {
            repair: self.repair,
            with_unlisted: self.with_unlisted,
        };
        let report = connection.perform("verifying", operation).await?;
        context.report(&report, describe)?;
        if report.checked.unlisted_segments > 0 && !self.with_unlisted {
            terminal::remark(format!(
                "An earlier release set {} segments aside in `unlisted`. They are copies, or hold what was removed, \
                 unless history is missing: then `trackyard verify --repair --with-unlisted` lists them.",
                report.checked.unlisted_segments
            ));
        }
        ensure!(report.ok, Explained);
        Ok(())
    }
}

fn describe(
    Verified {
        checked,
        database_error,
        loss,
        ok,
        repair,
    }: &Verified,
) -> String {
    let mut lines = vec![format!(
        "Checked {} segments ({}) and the database.",
        checked.segments,
        ByteSize(checked.bytes)
    )];
    for path in &checked.damaged {
        lines.push(format!(
            "Damaged or missing, and set aside: {}",
            path.display()
        ));
    }
    if let Some(error) = database_error {
        lines.push(format!(
            "{error}. Stop the server, and run `trackyard verify --repair`."
        ));
    }
    if let Some(repair) = repair {
        describe_repair(repair, &mut lines);
    } else if let Some(loss) = loss {
        lines.push(format!(
            "Data was lost: {loss}. Restore a backup, or run `trackyard verify --repair`."
        ));
    } else if !checked.damaged.is_empty() {
        lines.push("Copy them back from a backup if there is one. Either way, `trackyard verify --repair` then saves what it can.".to_owned());
    } else if *ok {
        lines.push("Nothing is damaged.".to_owned());
    }
    lines.join("\n")
}

fn describe_repair(Repair { segments, database }: &Repair, lines: &mut Vec<String>) {
    lines.push(format!(
        "Listed {} segments again, and saved {} fixes from damaged ones.",
        segments.segments_relisted, segments.fixes_salvaged
    ));
    for lost in &segments.lost {
        let segment = lost.segment.display();
        lines.push(match (lost.fixes, lost.from, lost.to) {
            (Some(fixes), Some(from), Some(to)) => {
                format!("Could not save {fixes} fixes of {segment}, from between {from} and {to}.")
            }
            _ => format!("Could not save {segment}."),
        });
    }
    if let Some(loss) = database {
        if !segments.lost.is_empty() {
            lines.push(
                "A file that is missing may have been merged into one that is listed now."
                    .to_owned(),
            );
        }
        lines.push(format!("Could not save everything: {loss}."));
    }
}
