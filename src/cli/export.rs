use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use clap::ValueEnum;
use hyper::Response;

use super::{Context, Usage, terminal};
use crate::client;
use crate::format::OutputFormat;
use crate::web::params::RangeParams;

#[derive(clap::Args)]
pub(super) struct Export {
    /// Only this device, by id or name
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

pub(super) fn format_name(format: OutputFormat) -> String {
    format
        .to_possible_value()
        .expect("no format is hidden")
        .get_name()
        .to_owned()
}

pub(super) fn is_complete<B>(response: &Response<B>) -> bool {
    response
        .headers()
        .get("x-complete")
        .is_none_or(|complete| complete == "true")
}

impl Export {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let output = self.output.filter(|path| path.as_os_str() != "-");
        let by_name = || OutputFormat::from_str(output.as_ref()?.extension()?.to_str()?, true).ok();
        let format = self.format.or_else(by_name).unwrap_or(if context.json {
            OutputFormat::Jsonl
        } else {
            OutputFormat::Csv
        });
        ensure!(
            format != OutputFormat::Parquet || output.is_some() || !io::stdout().is_terminal(),
            Usage("Parquet is not for a terminal: give --output".to_owned())
        );
        let name = format_name(format);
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
        let complete = is_complete(&response);
        let is_damaged = response.headers().contains_key("x-damaged");
        let written = match &output {
            None => terminal::write_answer(response).await,
            Some(path) => {
                let cannot = || format!("cannot write {}", path.display());
                let mut file = File::create(path).with_context(cannot)?;
                client::each_chunk(response, |chunk| file.write_all(chunk).with_context(cannot))
                    .await
            }
        };
        written.map_err(|error| {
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
