//! `devices show`.

use anyhow::Result;
use serde_json::Value;

use super::Context;
use super::connection::NO_SERVER;
use super::terminal::{items, plain, table};
use crate::client;

const DETAILS: [&str; 11] = [
    "device",
    "name",
    "group",
    "model",
    "vehicle",
    "state",
    "protocol",
    "address",
    "last_message",
    "last_seen",
    "last_fix",
];

pub(super) async fn show(context: &Context, device: &str) -> Result<()> {
    let mut connection = context.connect().await?;
    let path = |rest: &str| client::device_path(device, rest);
    let mut shown = connection.client.json(&path("/diagnosis")).await?;
    if !shown["state"].is_null()
        && let Value::Object(registered) = connection.client.json(&path("")).await?
        && let Value::Object(members) = &mut shown
    {
        members.extend(registered);
    }
    context.report(&shown, |shown| describe(shown, connection.has_server))
}

fn describe(device: &Value, has_server: bool) -> String {
    let known = DETAILS.iter().filter(|key| !device[key].is_null());
    let detail = |key: &&str| format!("{:<14}{}", key.replace('_', " "), plain(&device[key]));
    let mut parts = vec![known.map(detail).collect::<Vec<_>>().join("\n")];
    let problems = items(&device["problems"]);
    parts.extend(
        problems
            .iter()
            .map(|problem| plain(&problem["explanation"])),
    );
    if !has_server {
        parts.push(NO_SERVER.to_owned());
    } else if problems.is_empty() {
        parts.push("Its positions are coming in.".to_owned());
    }
    let faults = items(&device["faults"]);
    if !faults.is_empty() {
        let table = table(faults, &["cause", "count", "first", "last"]);
        parts.push(format!("Faults since the server started:\n{table}"));
    }
    parts.join("\n\n")
}
