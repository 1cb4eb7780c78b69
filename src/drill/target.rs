//! The server that a drill runs against: a temporary one of its own, or one that is already running.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

use crate::client::Client;
use crate::ops::admission::DescribeAdmission;
use crate::os::threads::{self, Priority};
use crate::protocol;

const START_PATIENCE: Duration = Duration::from_secs(60);

/// Reaches the admin socket of the server on a data folder, if there is one.
pub(crate) type Connect = fn(&Path) -> Result<Option<UnixStream>>;

pub(crate) struct Target {
    data_dir: PathBuf,
    connect: Connect,
    listen: BTreeMap<String, String>,
    /// Dropped in this order: the server, and then its folder.
    temporary: Option<(Server, TempDir)>,
}

struct Server {
    process: Child,
    priority: Option<Priority>,
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

impl Server {
    fn start(folder: &Path, priority: Option<Priority>) -> Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        command
            .arg("--config")
            .arg(folder.join("trackyard.toml"))
            .arg("--data-dir")
            .arg(folder.join("data"));
        // So that it cannot outlive this process, however that ends.
        command
            .args(["serve", "--until-input-ends"])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .env("TRACKYARD_LOG", "error");
        let process = match priority {
            Some(priority) => threads::start_at(priority, || command.spawn())?,
            None => command.spawn()?,
        };
        Ok(Self { process, priority })
    }
}

impl Target {
    pub(crate) async fn running(data_dir: &Path, connect: Connect) -> Result<Self> {
        let mut target = Self {
            data_dir: data_dir.to_owned(),
            connect,
            listen: BTreeMap::new(),
            temporary: None,
        };
        let mut admin = target.admin().await?;
        target.listen = admin.status().await?.listen;
        // The simulated phones have no token, so trackers take their places.
        if admin.perform(DescribeAdmission).await?.ingest_needs_token {
            target.listen.remove("ingest");
        }
        Ok(target)
    }

    /// `settings` are added to its settings file.
    pub(crate) async fn temporary(
        scratch: &Path,
        web_port: u16,
        settings: &str,
        connect: Connect,
    ) -> Result<Self> {
        Self::temporary_at(None, scratch, web_port, settings, connect).await
    }

    /// A temporary server that stands for another machine, and so must not take the processor from live fixes.
    pub(super) async fn distant(scratch: &Path, connect: Connect) -> Result<Self> {
        Self::temporary_at(Some(Priority::Backfill), scratch, 0, "", connect).await
    }

    async fn temporary_at(
        priority: Option<Priority>,
        scratch: &Path,
        web_port: u16,
        settings: &str,
        connect: Connect,
    ) -> Result<Self> {
        let folder = TempDir::with_prefix_in("trackyard-", scratch)
            .with_context(|| format!("cannot make a folder in {}", scratch.display()))?;
        let trackers = protocol::listeners().map(|(protocol, _)| protocol.name);
        let others: String = trackers
            .chain(["ingest"])
            .map(|name| format!("{name} = \"127.0.0.1:0\"\n"))
            .collect();
        std::fs::write(
            folder.path().join("trackyard.toml"),
            format!("{settings}\n[listen]\nweb = \"127.0.0.1:{web_port}\"\n{others}"),
        )?;
        let mut target = Self {
            data_dir: folder.path().join("data"),
            connect,
            listen: BTreeMap::new(),
            temporary: Some((Server::start(folder.path(), priority)?, folder)),
        };
        target.await_start().await?;
        Ok(target)
    }

    pub(crate) fn data_dir(&self) -> &Path {
        &self.data_dir
    }

    pub(super) fn is_temporary(&self) -> bool {
        self.temporary.is_some()
    }

    /// Leaves a temporary server with a cold cache, on new ports.
    pub(super) async fn restart(&mut self) -> Result<()> {
        let (server, folder) = self
            .temporary
            .as_mut()
            .context("only a temporary server is restarted")?;
        // Waiting closes its input, which stops it cleanly.
        server.process.wait()?;
        *server = Server::start(folder.path(), server.priority)?;
        self.await_start().await
    }

    async fn await_start(&mut self) -> Result<()> {
        let started = Instant::now();
        while (self.connect)(&self.data_dir)?.is_none() {
            if self
                .temporary
                .as_mut()
                .is_some_and(|(server, _)| !matches!(server.process.try_wait(), Ok(None)))
                || started.elapsed() > START_PATIENCE
            {
                bail!("the temporary server did not start");
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        self.listen = self.admin().await?.status().await?.listen;
        Ok(())
    }

    pub(super) async fn admin(&self) -> Result<Client> {
        Client::over_socket(
            (self.connect)(&self.data_dir)?
                .with_context(|| format!("no server is running on {}", self.data_dir.display()))?,
        )
        .await
    }

    pub(crate) fn address(&self, listener: &str) -> Result<SocketAddr> {
        let mut address: SocketAddr = self
            .listen
            .get(listener)
            .with_context(|| format!("the server's {listener} listener is off"))?
            .parse()?;
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        Ok(address)
    }
}
