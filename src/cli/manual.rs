use std::path::Path;

use anyhow::Result;
use clap::CommandFactory;

use super::{Cli, terminal};

pub(super) fn completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "trackyard", &mut script);
    terminal::write(&script)
}

pub(super) fn pages(folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder)?;
    Ok(clap_mangen::generate_to(Cli::command(), folder)?)
}
