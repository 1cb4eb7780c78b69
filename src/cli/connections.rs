use anyhow::Result;
use serde_json::Value;

use super::Context;
use super::connection::NO_SERVER;
use super::terminal::{items, plain};

#[derive(clap::Args)]
pub(super) struct Connections {
    /// List recent attempts that came to nothing, with advice
    #[arg(long)]
    failed: bool,
}

impl Connections {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let mut connection = context.connect().await?;
        let connections = connection.client.json("/api/v1/connections").await?;
        context.report(&connections, |connections| {
            let failed = items(&connections["failed"]);
            match (self.failed, failed) {
                _ if !connection.has_server => NO_SERVER.to_owned(),
                (true, []) => "No attempt has failed since the server started.".to_owned(),
                (true, _) => failed.iter().map(describe).collect::<Vec<_>>().join("\n\n"),
                (false, _) => format!(
                    "Open: {}\nSenders that failed: {}; `trackyard connections --failed` lists them.",
                    connections["open"],
                    failed.len()
                ),
            }
        })
    }
}

fn describe(attempts: &Value) -> String {
    let [time, address, port, listener, device, first_bytes, advice] = [
        "time",
        "address",
        "port",
        "listener",
        "device",
        "first_bytes",
        "advice",
    ]
    .map(|key| plain(&attempts[key]));
    let mut text = format!("{time}  from {address} to port {port} ({listener})");
    if attempts["count"] != 1 {
        text += &format!(", {} times", attempts["count"]);
    }
    for (label, value) in [("id", device), ("first bytes", first_bytes)] {
        if !value.is_empty() {
            text += &format!("\n  {label}: {value}");
        }
    }
    format!("{text}\n  {advice}")
}
