//! Output for people: tables, figures, progress and questions. Users' text never moves the cursor.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use comfy_table::{CellAlignment, Table, presets};
use hyper::Response;
use hyper::body::Incoming;
use hyper::header::CONTENT_TYPE;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::Value;

use super::{Context, Usage};
use crate::client;
use crate::format::{OutputFormat, escape};

#[derive(Debug, thiserror::Error)]
#[error("the output was closed")]
pub(super) struct OutputClosed;

pub(super) fn write(bytes: &[u8]) -> Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(bytes).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(OutputClosed.into()),
        written => Ok(written?),
    }
}

pub(super) fn write_json(json: String) -> Result<()> {
    let mut bytes = json.into_bytes();
    escape::in_json(&mut bytes, 0);
    write(&bytes)
}

/// Passes on an answer in any format. CSV has no escapes, so a file or a program gets it exactly,
/// and a terminal gets it as it does a table.
pub(super) async fn write_answer(response: Response<Incoming>) -> Result<()> {
    let is_csv = response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind == OutputFormat::Csv.content_type());
    if is_csv && io::stdout().is_terminal() {
        client::each_line(response, |line| say(String::from_utf8_lossy(line))).await
    } else {
        client::each_chunk(response, write).await
    }
}

fn harmless(text: &str) -> String {
    let shown = |c: char| if escape::acts_on_a_terminal(c) { c.escape_default().to_string() } else { c.to_string() };
    text.chars().map(shown).collect()
}

pub(super) fn say(text: impl Display) -> Result<()> {
    write(harmless(&format!("{text}\n")).as_bytes())
}

/// To standard error, apart from the command's result.
pub(super) fn remark(text: impl Display) {
    _ = writeln!(io::stderr(), "{}", harmless(&text.to_string()));
}

/// A value without JSON's quotes, and nothing for a null.
pub(super) fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

pub(super) fn size(bytes: &Value) -> ByteSize {
    ByteSize(bytes.as_u64().unwrap_or(0))
}

pub(super) fn span(seconds: &Value) -> String {
    match seconds.as_f64().map(|seconds| seconds.round() as u64) {
        None => "unknown".to_owned(),
        Some(seconds @ ..120) => format!("{seconds} s"),
        Some(seconds @ ..7200) => format!("{} min", (seconds + 30) / 60),
        Some(seconds) => format!("{:.1} h", seconds as f64 / 3600.0),
    }
}

pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// A column for each key. One whose name ends in `distance_m` is shown in kilometres.
pub(super) fn table(rows: &[Value], keys: &[&str]) -> String {
    if rows.is_empty() {
        return "(none)".to_owned();
    }
    let cell = |row: &Value, key: &str| match row[key].as_f64() {
        Some(metres) if key == "distance_m" => format!("{:.1}", metres / 1e3),
        _ => harmless(&plain(&row[key])).replace('\n', " "),
    };
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_header(keys.iter().map(|key| key.replace("distance_m", "km").replace('_', " ").to_uppercase()));
    table.add_rows(rows.iter().map(|row| keys.iter().map(|key| cell(row, key)).collect::<Vec<_>>()));
    for (column, key) in table.column_iter_mut().zip(keys) {
        column.set_padding((0, 2));
        if rows.iter().any(|row| row[key].is_number()) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}

/// A line for each value in nested objects.
pub(super) fn figures(object: &Value) -> String {
    fn lines(path: &str, value: &Value, out: &mut Vec<String>) {
        match value {
            Value::Object(members) => {
                members.iter().for_each(|(key, value)| lines(&format!("{path} {key}"), value, out))
            }
            Value::Number(_) if path.ends_with("_bytes") => {
                lines(&path.replace("_bytes", ""), &size(value).to_string().into(), out)
            }
            _ => out.push(format!("{:<36}  {}", path.trim().replace('_', " "), plain(value))),
        }
    }
    let mut out = Vec::new();
    lines("", object, &mut out);
    out.join("\n")
}

impl Context {
    /// Prints `value` itself under `--json`, and otherwise what `for_people` makes of it.
    pub(super) fn report(&self, value: &Value, for_people: impl FnOnce(&Value) -> String) -> Result<()> {
        if self.json { write_json(format!("{value:#}\n")) } else { say(for_people(value)) }
    }
}

/// Shown only on a terminal, and gone once it is dropped.
pub(super) struct Progress(ProgressBar);

impl Progress {
    pub(super) fn new() -> Self {
        let style = ProgressStyle::with_template("{msg:20!} {wide_bar} {percent:>3}% {elapsed}")
            .expect("the template is valid");
        Self(ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear))
    }

    pub(super) fn show(&self, label: &'static str, done: u64, total: u64) {
        self.0.update(|state| {
            state.set_len(total.max(1));
            state.set_pos(done);
        });
        self.0.set_message(label);
    }

    pub(super) fn remark(&self, text: impl Display) {
        self.0.suspend(|| remark(text));
    }
}

#[derive(clap::Args)]
pub(super) struct Consent {
    /// Only say what would be removed
    #[arg(long)]
    pub dry_run: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

impl Consent {
    /// Runs `operation` as a dry run, asks, and runs it for real. `describe` names what it removes.
    pub(super) async fn remove(
        &self,
        context: &Context,
        operation: impl Fn(bool) -> crate::node::Operation,
        describe: impl Fn(&Value) -> String,
    ) -> Result<Value> {
        let mut connection = context.connect().await?;
        if !self.dry_run && !self.yes {
            let planned = describe(&connection.perform("counting", &operation(true)).await?);
            ensure!(io::stdin().is_terminal(), Usage(format!("this would remove {planned}: give --yes to go ahead")));
            eprint!("Remove {}? [y/N] ", harmless(&planned));
            let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
            ensure!(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"), "nothing was removed");
        }
        let mut result = connection.perform("removing", &operation(self.dry_run)).await?;
        result["dry_run"] = self.dry_run.into();
        context.report(&result, |result| {
            format!("{} {}.", if self.dry_run { "Would remove" } else { "Removed" }, describe(result))
        })?;
        Ok(result)
    }
}
