//! Runs an operator's command: no shell, a line on standard input, and a time limit.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

/// Dropping it kills the command with all that it has started, unless it has ended.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(group) = self.0.id().and_then(|id| Pid::from_raw(id as i32)) {
            _ = kill_process_group(group, Signal::KILL);
        }
    }
}

pub(crate) async fn run(command: &[String], line: &[u8], timeout: Duration) -> Result<()> {
    let (program, arguments) = command.split_first().context("it is empty")?;
    let mut command = Command::new(program);
    command
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .env_remove("NOTIFY_SOCKET")
        .process_group(0);
    let mut running = Running(
        command
            .spawn()
            .with_context(|| format!("cannot run {program}"))?,
    );
    let finish = async {
        if let Some(mut input) = running.0.stdin.take() {
            // A command need not read it.
            _ = input.write_all(&[line, b"\n"].concat()).await;
        }
        running.0.wait().await
    };
    let stopped = || {
        format!(
            "{program} was stopped after {}",
            humantime::format_duration(timeout)
        )
    };
    let status = tokio::time::timeout(timeout, finish)
        .await
        .ok()
        .with_context(stopped)??;
    ensure!(status.success(), "{program} ended with {status}");
    Ok(())
}
