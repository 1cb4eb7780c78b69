use std::time::Duration;

use anyhow::{Context as _, Result};
use serde_json::json;

use super::{Context, terminal};
use crate::client;
use crate::config::Service;
use crate::fleet::Groups;
use crate::ops::shares::{CreateShare, ListShares, RevokeShare};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub(super) struct Share {
    /// A vehicle's name, or a tracker's id or name
    #[arg(required = true)]
    vehicle: Option<String>,
    /// How long the link works, such as 4h; at most 30d
    #[arg(long = "for", value_name = "TIME", default_value = "4h", value_parser = humantime::parse_duration)]
    lifetime: Duration,
    #[command(subcommand)]
    other: Option<Other>,
}

#[derive(clap::Subcommand)]
enum Other {
    /// Show the links that still work, without their secrets
    List,
    /// Stop a link from working
    Revoke {
        /// As `share list` shows it
        id: String,
    },
}

impl Share {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        match self.other {
            None => create(context, self.vehicle.unwrap_or_default(), self.lifetime).await,
            Some(Other::List) => {
                let shares = context
                    .perform(ListShares {
                        reader: Groups::ALL,
                    })
                    .await?;
                context.report(&json!({"shares": shares}), |_| {
                    terminal::table(
                        &shares,
                        &["id", "vehicle", "created_by", "created", "expires"],
                    )
                })
            }
            Some(Other::Revoke { id }) => {
                let share = context.perform(RevokeShare { id }).await?;
                context.report(&share, |share| {
                    format!("The link to {} is revoked.", share.vehicle)
                })
            }
        }
    }
}

async fn create(context: &Context, vehicle: String, lifetime: Duration) -> Result<()> {
    let config = &context.config;
    let mut connection = context.connect().await?;
    // Only the server knows which port it was given.
    let listening = connection.client.status().await?.listen;
    let running = listening
        .get(Service::Web.name())
        .and_then(|address| address.parse().ok());
    let address = running.or(config.web_address());
    let public_url = config
        .app_url(address)
        .context("the web listener is off, so no link could work")?;
    let request = CreateShare {
        vehicle,
        lifetime,
        created_by: client::login_name(),
        groups: Groups::ALL,
        public_url: Some(public_url),
    };
    let share = connection.perform("saving", request).await?;
    terminal::remark(format!(
        "Link {} shows where {} is until {}. It is shown only this once.",
        share.view.id, share.view.vehicle, share.view.expires
    ));
    if config.web.public_url.is_empty() && address.is_some_and(|address| address.ip().is_loopback())
    {
        terminal::remark(
            "warning: it works only on this machine: set listen.web, or web.public_url behind a proxy",
        );
    }
    context.report(&share, |share| share.link.clone().unwrap_or_default())
}
