//! Where `--output` sends an answer: to a file, or to standard output.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use hyper::Response;
use hyper::body::Incoming;

use super::{Usage, terminal};
use crate::client;
use crate::query::INCOMPLETE;
use crate::web::params::BookFormat;

#[derive(clap::Args)]
pub(super) struct TableOutput {
    /// [default: as the output file's name says, or else table]
    #[arg(long)]
    format: Option<BookFormat>,
    /// Write to this file instead of standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl TableOutput {
    pub(super) fn choose(self, context: &super::Context) -> Result<(Destination, BookFormat)> {
        let destination = Destination::new(self.output);
        let usual = match context.json {
            true => BookFormat::Json,
            false => BookFormat::Table,
        };
        let format = destination.format(self.format, usual);
        if format == BookFormat::Xlsx {
            destination.refuse_a_terminal("XLSX")?;
        }
        Ok((destination, format))
    }
}

pub(super) struct Destination(Option<PathBuf>);

/// As a route's parameter spells it.
pub(super) fn word_for(choice: impl ValueEnum) -> String {
    let value = choice.to_possible_value().expect("no choice is hidden");
    value.get_name().to_owned()
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

impl Destination {
    pub(super) fn new(output: Option<PathBuf>) -> Self {
        Self(output.filter(|path| path.as_os_str() != "-"))
    }

    pub(super) fn is_file(&self) -> bool {
        self.0.is_some()
    }

    /// The one that is given, or else the one that the file's name says, or else the usual one.
    pub(super) fn format<Format: ValueEnum>(&self, given: Option<Format>, usual: Format) -> Format {
        let by_name = || Format::from_str(self.0.as_ref()?.extension()?.to_str()?, true).ok();
        given.or_else(by_name).unwrap_or(usual)
    }

    pub(super) fn refuse_a_terminal(&self, format: &str) -> Result<()> {
        ensure!(
            self.is_file() || !io::stdout().is_terminal(),
            Usage(format!("{format} is not for a terminal: give --output"))
        );
        Ok(())
    }

    pub(super) fn write(&self, bytes: &[u8]) -> Result<()> {
        match &self.0 {
            None if io::stdout().is_terminal() => {
                terminal::say(String::from_utf8_lossy(bytes).trim_end())
            }
            None => terminal::write(bytes),
            Some(path) => std::fs::write(path, bytes).with_context(|| cannot_write(path)),
        }
    }

    pub(super) async fn write_table(
        &self,
        response: Response<Incoming>,
        format: BookFormat,
    ) -> Result<()> {
        // These formats end by saying so.
        let is_in_sight = !self.is_file() && matches!(format, BookFormat::Table | BookFormat::Json);
        if !is_in_sight && !client::is_complete(&response) {
            terminal::remark(INCOMPLETE);
        }
        self.write_answer(response).await
    }

    pub(super) async fn write_answer(&self, response: Response<Incoming>) -> Result<()> {
        let Some(path) = &self.0 else {
            return terminal::write_answer(response).await;
        };
        let cannot = || cannot_write(path);
        let mut file = File::create(path).with_context(cannot)?;
        client::each_chunk(response, |chunk| file.write_all(chunk).with_context(cannot)).await
    }
}
