use anyhow::Result;
use serde_json::json;

use super::consent::Consent;
use super::{Context, terminal};
use crate::fix::Millis;
use crate::health::DepotStatus;
use crate::ops::depots::{AskToResend, DiscardClaims, MoveDevices, Moved, RemoveDepot};

#[derive(clap::Subcommand)]
pub(super) enum Depots {
    /// Show each depot's last contact, and the ids that it has sent which are not its own
    List,
    /// Give a depot ids that it has sent, and let in the fixes that are held for them
    Move {
        #[command(flatten)]
        which: Which,
        /// The depot that they now belong to
        #[arg(long = "to", value_name = "DEPOT")]
        depot: String,
    },
    /// Remove the fixes that are held because a depot sent them for ids that are not its own
    Discard {
        #[command(flatten)]
        which: Which,
        /// The depot that sent them
        #[arg(long = "from", value_name = "DEPOT")]
        depot: String,
        #[command(flatten)]
        consent: Consent,
    },
    /// Have a depot send all that it holds again
    Resend { depot: String },
    /// Stop waiting for a depot; its devices, vehicles and history stay
    Remove {
        depot: String,
        #[command(flatten)]
        consent: Consent,
    },
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub(super) struct Which {
    #[arg(value_name = "ID")]
    devices: Vec<String>,
    /// Every id that the depot has sent and that is not its own
    #[arg(long)]
    all: bool,
}

pub(super) fn state_of(depot: &DepotStatus) -> &'static str {
    match (depot.in_contact, depot.behind) {
        (true, true) => "catching up",
        (true, false) => "current",
        (false, _) => "not in contact",
    }
}

impl Depots {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::List => list(context).await,
            Self::Move { which, depot } => {
                let devices = which.devices;
                let moved = context.perform(MoveDevices { depot, devices }).await?;
                context.report(&moved, describe_move)
            }
            Self::Discard {
                which,
                depot,
                consent,
            } => {
                let discard = |dry_run| DiscardClaims {
                    depot: depot.clone(),
                    devices: which.devices.clone(),
                    dry_run,
                };
                let removing = consent.remove(context, discard, |held| {
                    format!("{} held fixes of {} devices", held.held_fixes, held.devices)
                });
                removing.await.map(drop)
            }
            Self::Resend { depot } => {
                let resend = AskToResend {
                    depot: depot.clone(),
                };
                context.perform(resend).await?;
                context.report(&json!({"depot": depot}), |_| {
                    format!("{depot} sends everything again, from its next contact or import.")
                })
            }
            Self::Remove { depot, consent } => {
                let remove = |dry_run| RemoveDepot {
                    depot: depot.clone(),
                    dry_run,
                };
                let removing = consent.remove(context, remove, |held| {
                    format!(
                        "the depot {depot}, and {} fixes of it that are held",
                        held.held_fixes
                    )
                });
                removing.await.map(drop)
            }
        }
    }
}

fn describe_move(moved: &Moved) -> String {
    let mut text = format!(
        "Moved {} devices, with {} held fixes.",
        moved.devices, moved.fixes
    );
    for erasure in &moved.unapplied_erasures {
        let from = match erasure.from {
            Millis::MIN => String::new(),
            from => format!(" from {from}"),
        };
        text += &format!(
            "\nThe depot had erased {:?}{from} until {}. What was here before is not erased: see `trackyard erase`.",
            erasure.device, erasure.to
        );
    }
    text
}

async fn list(context: &Context) -> Result<()> {
    let depots = context.connect().await?.client.status().await?.depots;
    let row = |(name, depot): (&String, &DepotStatus)| {
        let unlisted = depot.contested - depot.contested_devices.len() as u64;
        let more = (unlisted > 0).then(|| format!("and {unlisted} more"));
        let contested = Vec::from_iter(depot.contested_devices.iter().cloned().chain(more));
        json!({
            "depot": name,
            "state": state_of(depot),
            "last_contact": depot.last_contact,
            "current_as_of": depot.current_as_of,
            "contested": contested.join(" "),
        })
    };
    context.report(&json!({"depots": depots}), |_| {
        let columns = [
            "depot",
            "state",
            "last_contact",
            "current_as_of",
            "contested",
        ];
        terminal::table(&Vec::from_iter(depots.iter().map(row)), &columns)
    })
}
