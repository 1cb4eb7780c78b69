use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::destination::{Destination, word_for};
use super::{Context, terminal};
use crate::client;
use crate::format::OutputFormat;
use crate::web::params::RangeParams;

#[derive(clap::Args)]
pub(super) struct Export {
    /// Only this vehicle, or this device by its id or name
    #[arg(long)]
    device: Option<String>,
    #[command(flatten)]
    range: RangeParams,
    /// Write to this file instead of standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// [default: as the output file's name says, or else csv]
    #[arg(long)]
    format: Option<OutputFormat>,
}

impl Export {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let destination = Destination::new(self.output);
        let usual = if context.json {
            OutputFormat::Jsonl
        } else {
            OutputFormat::Csv
        };
        let format = destination.format(self.format, usual);
        if format == OutputFormat::Parquet {
            destination.refuse_a_terminal("Parquet")?;
        }
        let name = word_for(format);
        let parameters = [
            ("device", self.device.as_deref()),
            ("from", self.range.from.as_deref()),
            ("to", self.range.to.as_deref()),
            ("format", Some(&*name)),
        ];
        let mut connection = context.connect().await?;
        let response = connection
            .client
            .get(&client::target("/admin/export", &parameters))
            .await?;
        let complete = client::is_complete(&response);
        let is_damaged = response.headers().contains_key("x-damaged");
        destination.write_answer(response).await.map_err(|error| {
            if error.is::<hyper::Error>() {
                error.context("the export is incomplete: `trackyard verify` finds damaged segments")
            } else {
                error
            }
        })?;
        ensure!(
            !is_damaged,
            "the export is incomplete, because a segment is damaged: `trackyard verify --repair` saves what it can"
        );
        if !complete {
            terminal::remark(
                "warning: the export is incomplete, because fixes are still on their way or were lost: see `trackyard status`",
            );
        }
        Ok(())
    }
}
