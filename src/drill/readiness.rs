//! Refuses a server on which a drill could only fail, before any simulated device is left in it.

use anyhow::{Context, Result, bail, ensure};
use tokio::net::TcpStream;

use super::Target;
use crate::client::Client;
use crate::fleet::Unknown;
use crate::ops::admission::DescribeAdmission;

const NOT_BEGUN: &str = "the drill was not begun";

/// Whether it would store the fixes of this many new devices.
pub(super) async fn check_ingest(target: &Target, devices: u32) -> Result<()> {
    find_obstacle(target, devices).await.context(NOT_BEGUN)
}

async fn find_obstacle(target: &Target, devices: u32) -> Result<()> {
    let mut admin = target.admin().await?;
    let admission = admin.perform(DescribeAdmission).await?;
    let treatment = match admission.unknown {
        Unknown::Accept => None,
        Unknown::Hold => Some("hold"),
        Unknown::Refuse => Some("refuse"),
    };
    if let Some(treatment) = treatment {
        bail!(
            "this server would {treatment} the simulated devices, as devices.unknown says; leave out --on-running-server"
        );
    }
    ensure!(
        admission.free_places >= devices as usize,
        "it needs {devices} devices, and devices.limit has room for {}",
        admission.free_places
    );
    let lanes = admin.status().await?.lanes;
    for (name, lane) in [("live", lanes.live), ("backfill", lanes.backfill)] {
        ensure!(!lane.paused, "the {name} lane is paused");
        if let Some(reason) = lane.refusing {
            bail!("the {name} lane is refusing fixes ({reason})");
        }
    }
    target.address("teltonika").map(drop)
}

/// Whether it would answer readers who have no token.
pub(super) async fn check_reading(target: &Target) -> Result<()> {
    let read = async {
        let socket = TcpStream::connect(target.address("web")?).await?;
        Client::over(socket).await?.status().await
    };
    read.await
        .map(drop)
        .context("its readers, who have no token, would get no answer")
        .context(NOT_BEGUN)
}
