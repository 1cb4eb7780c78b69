//! A command's connection: to the running server, or else to a node on a thread of this process.

use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::thread::JoinHandle;

use anyhow::{Context as _, Result, ensure};
use serde_json::Value;

use super::{Context, terminal};
use crate::client::Client;
use crate::node::Role;
use crate::node::folder::{self, Claim, Folder};
use crate::ops::{Event, Operation};
use crate::os::threads;
use crate::server;

pub(super) const NO_SERVER: &str = "No server is running, so no tracker can connect.";

enum Peer {
    Server(UnixStream),
    OwnNode(UnixStream),
}

pub(super) struct Connection {
    pub client: Client,
    pub has_server: bool,
    socket: UnixStream,
    node: Option<JoinHandle<()>>,
}

impl Drop for Connection {
    fn drop(&mut self) {
        // The node closes its folder properly once its one connection ends.
        _ = self.socket.shutdown(Shutdown::Both);
        self.node.take().map(JoinHandle::join);
    }
}

impl Context {
    /// For commands that make sense only with a running server.
    pub(super) async fn connect_to_server(&self) -> Result<Connection> {
        let path = &self.config.data_dir;
        let socket = folder::connect(path)?
            .with_context(|| format!("no server is running on {}", path.display()))?;
        Connection::new(Peer::Server(socket), None).await
    }

    pub(super) async fn connect(&self) -> Result<Connection> {
        self.connect_as(Role::Command).await
    }

    /// For commands that put something into a data folder, which need not exist yet.
    pub(super) async fn connect_creating(&self) -> Result<Connection> {
        self.open(Role::Command).await
    }

    pub(super) async fn connect_as(&self, role: Role) -> Result<Connection> {
        let path = &self.config.data_dir;
        ensure!(
            !matches!(path.try_exists(), Ok(false)),
            "there is no data folder at {}",
            path.display()
        );
        self.open(role).await
    }

    async fn open(&self, role: Role) -> Result<Connection> {
        let config = self.config.clone();
        let (opened, outcome) = tokio::sync::oneshot::channel();
        // Only this thread gives up root, so the command can still read and write the caller's files.
        let node = threads::spawn("node", move || {
            let claim = folder::act_as_owner(&config.data_dir)
                .and_then(|()| Ok((Folder::claim(&config.data_dir, role)?, UnixStream::pair()?)));
            match claim {
                Ok((Claim::Ours(folder), (ours, theirs))) => {
                    server::serve_one_command(config, folder, role, theirs, |result| {
                        _ = opened.send(result.map(|()| Peer::OwnNode(ours)))
                    })
                }
                Ok((Claim::Served(server), _)) => _ = opened.send(Ok(Peer::Server(server))),
                Err(error) => _ = opened.send(Err(error)),
            }
        });
        Connection::new(outcome.await??, Some(node)).await
    }

    /// Connects, reads one route and disconnects.
    pub(super) async fn fetch_json(&self, target: &str) -> Result<Value> {
        self.connect().await?.client.json(target).await
    }

    /// Connects, performs one operation and disconnects.
    pub(super) async fn perform<O: Operation>(&self, operation: O) -> Result<O::Answer> {
        self.connect().await?.perform("working", operation).await
    }
}

impl Connection {
    async fn new(peer: Peer, node: Option<JoinHandle<()>>) -> Result<Self> {
        let has_server = matches!(peer, Peer::Server(_));
        let (Peer::Server(socket) | Peer::OwnNode(socket)) = peer;
        Ok(Self {
            client: Client::over_socket(socket.try_clone()?).await?,
            has_server,
            socket,
            node,
        })
    }

    /// Shows the operation's progress under `label`.
    pub(super) async fn perform<O: Operation>(
        &mut self,
        label: &'static str,
        operation: O,
    ) -> Result<O::Answer> {
        self.perform_listing(label, operation, |_| Ok(())).await
    }

    pub(super) async fn perform_listing<O: Operation>(
        &mut self,
        label: &'static str,
        operation: O,
        mut item: impl FnMut(Value) -> Result<()>,
    ) -> Result<O::Answer> {
        let bar = terminal::Progress::new();
        let on_event = |event| match event {
            Event::Item(value) => item(value),
            Event::Progress { done, total } => {
                bar.show(label, done, total);
                Ok(())
            }
            Event::Done(_) | Event::Failed(_) => Ok(()),
        };
        self.client.perform_with(operation, on_event).await
    }
}
