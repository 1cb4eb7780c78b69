//! Runs a node behind its listeners until it is told to stop.

mod admin_socket;
mod event_loops;
mod http;
mod listeners;
mod systemd;
mod tls;
mod trackers;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, bail};
use futures_util::future::poll_immediate;
use metrics_exporter_prometheus::PrometheusBuilder;

use crate::config::Config;
use crate::node::folder::{Claim, Folder};
use crate::node::{Node, Role};
pub(crate) use admin_socket::serve_one_command;
use event_loops::{EventLoops, every};
use listeners::Bound;
pub(crate) use tls::Certificate;
use tls::Https;

const COMMIT_BUCKETS: [f64; 9] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0];

/// Calls `ready` with the listeners' addresses once they take connections, and stops at `stop`.
pub(crate) fn serve(
    config: Config,
    ready: impl FnOnce(&BTreeMap<String, String>),
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let Claim::Ours(folder) = Folder::claim(&config.data_dir, Role::Server)? else {
        bail!(
            "another server is already running on {}",
            config.data_dir.display()
        );
    };
    let listeners = config
        .listen
        .addresses()
        .map(|(service, address)| Bound::to(service, address));
    let listeners = listeners.collect::<Result<Vec<_>>>()?;
    let certificate = Certificate::load(&config)?;
    let metrics = PrometheusBuilder::new()
        .set_buckets(&COMMIT_BUCKETS)?
        .install_recorder()?;
    crate::health::describe_metrics();
    let loops = EventLoops::start(certificate.is_some())?;
    let mut stop = std::pin::pin!(stop);
    // One poll installs the signal handlers, so that a signal during recovery waits for its end.
    if loops.live.block_on(poll_immediate(&mut stop)).is_some() {
        return Ok(());
    }
    let recovering = loops.live.spawn(systemd::keep_asking_for_time());
    let running = Node::open(config, folder, Role::Server)?;
    recovering.abort();

    let node = &running.node;
    let addresses = listeners
        .iter()
        .map(|bound| (bound.service.name().to_owned(), bound.address.to_string()));
    let addresses = node
        .services
        .ingest
        .listening
        .get_or_init(|| addresses.collect());
    let https = certificate.map(|certificate| Https::start(certificate, node, &loops));
    let https = https.transpose()?;
    for listener in listeners {
        listener.start(node, &loops, https.as_ref(), &metrics)?;
    }
    if !node.services.access.accounts.current().users.is_empty()
        && let Some(warning) = node.config.warn_of_clear_passwords()
    {
        tracing::warn!("{warning}");
    }
    admin_socket::start(node, &loops.readers)?;
    loops
        .live
        .spawn(every(Duration::from_secs(5), move || metrics.run_upkeep()));
    // On the live loop, so that it falls silent if that does.
    loops.live.spawn(systemd::feed_watchdog(node.clone()));
    systemd::say_ready();
    ready(addresses);

    let outcome = loops.live.block_on(async {
        tokio::select! {
            () = stop => Ok(()),
            error = until_restart_is_needed(node) => Err(error),
        }
    });
    systemd::say_stopping();
    tracing::info!("stopping");
    loops.stop();
    drop(running);
    outcome
}

/// After most failed writes, RocksDB takes no other until it is opened again. A write that failed
/// may then turn out to be in its log, so all that is in memory has to be recovered with it.
async fn until_restart_is_needed(node: &Node) -> anyhow::Error {
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        if let Some(error) = node.needs_restart() {
            return anyhow::Error::new(error).context("stopping, in order to be started again");
        }
    }
}
