//! Output for people: tables, figures and progress. Users' text never moves the cursor.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use anyhow::Result;
use bytesize::ByteSize;
use hyper::Response;
use hyper::body::Incoming;
use hyper::header::CONTENT_TYPE;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use serde_json::{Value, json};

use super::Context;
use crate::client;
use crate::format::table::grid;
use crate::format::{OutputFormat, Units, escape};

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
    let is_csv = response
        .headers()
        .get(CONTENT_TYPE)
        .is_some_and(|kind| kind == OutputFormat::Csv.content_type());
    if is_csv && io::stdout().is_terminal() {
        client::each_line(response, |line| say(String::from_utf8_lossy(line))).await
    } else {
        client::each_chunk(response, write).await
    }
}

pub(super) fn say(text: impl Display) -> Result<()> {
    write(escape::for_a_terminal(&format!("{text}\n")).as_bytes())
}

/// To standard error, apart from the command's result.
pub(super) fn remark(text: impl Display) {
    _ = writeln!(
        io::stderr(),
        "{}",
        escape::for_a_terminal(&text.to_string())
    );
}

/// A value without JSON's quotes, and nothing for a null.
pub(super) fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(list) => Vec::from_iter(list.iter().map(plain)).join(", "),
        other => other.to_string(),
    }
}

pub(super) fn size(bytes: &Value) -> ByteSize {
    ByteSize(bytes.as_u64().unwrap_or(0))
}

pub(super) fn span(seconds: u64) -> String {
    match seconds {
        ..120 => format!("{seconds} s"),
        120..7200 => format!("{} min", (seconds + 30) / 60),
        _ => format!("{:.1} h", seconds as f64 / 3600.0),
    }
}

pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// A column for each key.
pub(super) fn table(rows: &[impl Serialize], keys: &[&str]) -> String {
    table_in(Units::default(), rows, keys)
}

/// The same, with distances and speeds in these units.
pub(super) fn table_in(units: Units, rows: &[impl Serialize], keys: &[&str]) -> String {
    let rows: Vec<_> = rows.iter().map(|row| json!(row)).collect();
    let cell = |row: &Value, key: &str| match row[key].as_f64() {
        Some(metres) if key == "distance_m" => format!("{:.1}", units.distance(metres)),
        Some(kmh) if key.ends_with("_kmh") => format!("{:.1}", units.speed(kmh)),
        _ => plain(&row[key]),
    };
    let column = |key: &&str| {
        let name = key
            .replace("distance_m", units.distance_name())
            .replace("kmh", units.speed_name());
        (name, rows.iter().any(|row| row[key].is_number()))
    };
    let columns: Vec<_> = keys.iter().map(column).collect();
    let cells = rows
        .iter()
        .map(|row| keys.iter().map(|key| cell(row, key)).collect());
    grid(&columns, cells.collect())
}

/// A line for each value in nested objects.
pub(super) fn figures(object: &Value) -> String {
    fn lines(path: &str, value: &Value, out: &mut Vec<String>) {
        match value {
            Value::Object(members) => members
                .iter()
                .for_each(|(key, value)| lines(&format!("{path} {key}"), value, out)),
            Value::Number(_) if path.ends_with("_bytes") => lines(
                &path.replace("_bytes", ""),
                &size(value).to_string().into(),
                out,
            ),
            _ => out.push(format!(
                "{:<36}  {}",
                path.trim().replace('_', " "),
                plain(value)
            )),
        }
    }
    let mut out = Vec::new();
    lines("", object, &mut out);
    out.join("\n")
}

impl Context {
    /// Prints `value` itself under `--json`, and otherwise what `for_people` makes of it.
    pub(super) fn report<T: Serialize>(
        &self,
        value: &T,
        for_people: impl FnOnce(&T) -> String,
    ) -> Result<()> {
        if self.json {
            write_json(format!("{:#}\n", json!(value)))
        } else {
            say(for_people(value))
        }
    }
}

/// Shown only on a terminal, and gone once it is dropped.
pub(super) struct Progress(ProgressBar);

impl Progress {
    pub(super) fn new() -> Self {
        let style = ProgressStyle::with_template("{msg:20!} {wide_bar} {percent:>3}% {elapsed}")
            .expect("the template is valid");
        Self(
            ProgressBar::no_length()
                .with_style(style)
                .with_finish(ProgressFinish::AndClear),
        )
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
