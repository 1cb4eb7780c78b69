use std::collections::BTreeMap;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};

use super::terminal;
use crate::config::{Config, Service};
use crate::node::folder;
use crate::os::threads;
use crate::server;

#[derive(clap::Args)]
pub(super) struct Serve {
    /// Also stop when standard input ends, as it does when the parent process dies
    #[arg(long, hide = true)]
    until_input_ends: bool,
}

/// Resolves at SIGTERM or SIGINT.
pub(super) async fn told_to_stop() {
    let [mut terminate, mut interrupt] = [SignalKind::terminate(), SignalKind::interrupt()]
        .map(|kind| signal(kind).expect("these signals can be handled"));
    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
}

impl Serve {
    pub(super) fn run(self, config: Config) -> Result<()> {
        folder::act_as_owner(&config.data_dir)?;
        let (input_ended, end_of_input) = tokio::sync::oneshot::channel();
        if self.until_input_ends {
            threads::spawn("input", || {
                input_ended
                    .send(std::io::copy(&mut std::io::stdin(), &mut std::io::sink()))
                    .is_ok()
            });
        }
        let stop = async {
            tokio::select! {
                () = told_to_stop() => {}
                _ = end_of_input, if self.until_input_ends => {}
            }
        };
        let shown = config.clone();
        server::serve(
            config,
            |addresses| _ = terminal::say(greeting(&shown, addresses)),
            stop,
        )
    }
}

fn greeting(config: &Config, addresses: &BTreeMap<String, String>) -> String {
    let mut lines = vec![format!("data       {}", config.data_dir.display())];
    for service in Service::all() {
        let name = service.name();
        let scheme = match service {
            Service::Trackers(..) => String::new(),
            _ => format!("{}://", config.scheme_of(service)),
        };
        lines.extend(
            addresses
                .get(name)
                .map(|address| format!("{name:<10} {scheme}{address}")),
        );
    }
    let scheme = config.scheme_of(Service::Ingest);
    lines.push(addresses.get("ingest").map_or_else(
        || "Ready.".to_owned(),
        |ingest| format!("Ready. To send a first fix:\n  curl '{scheme}://{ingest}/?id=van-1&lat=43.7731&lon=11.2560'"),
    ));
    lines.join("\n")
}
