//! Runs the operator's command for an alarm: no shell, JSON on standard input, and a time limit.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::health::AlarmChange;

pub(super) fn run(command: &[String], change: &AlarmChange, timeout: Duration) -> Result<()> {
    let (program, arguments) = command.split_first().context("it is empty")?;
    let mut command = Command::new(program);
    command
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .env_remove("NOTIFY_SOCKET")
        .process_group(0);
    let mut child = command
        .spawn()
        .with_context(|| format!("cannot run {program}"))?;
    // Far less than a pipe holds, so this cannot block; and a command need not read it.
    _ = child
        .stdin
        .take()
        .map(|mut input| input.write_all(format!("{}\n", serde_json::json!(change)).as_bytes()));
    let started = Instant::now();
    while started.elapsed() < timeout {
        if let Some(status) = child.try_wait()? {
            ensure!(status.success(), "{program} ended with {status}");
            return Ok(());
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    kill_process_group(Pid::from_child(&child), Signal::KILL)?;
    child.wait()?;
    bail!(
        "{program} was stopped after {}",
        humantime::format_duration(timeout)
    )
}
