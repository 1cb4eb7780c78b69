use std::path::PathBuf;

use anyhow::{Context as _, Result};

use super::consent::Consent;
use super::terminal::{self, items};
use super::{Context, diagnosis};
use crate::client;
use crate::fix::SpeedUnit;
use crate::fleet::{ProfileChange, State};
use crate::format::sheet::SheetFile;
use crate::ops::register::{
    ApproveDevices, DeviceRemoved, HeldDevicesRemoved, PutDevices, PutMode, RemoveDevice,
    RemoveHeldDevices,
};
use crate::ops::sheets::devices::{self as sheet, clock_offset};

#[derive(clap::Args)]
pub(super) struct Profile {
    /// What people call it; "" removes it
    #[arg(long)]
    name: Option<String>,
    #[arg(long)]
    group: Option<String>,
    #[arg(long)]
    model: Option<String>,
    /// The unit of `speed` in its OsmAnd requests [default: knots]
    #[arg(long)]
    speed_unit: Option<SpeedUnit>,
    /// How far its clock is ahead of UTC, such as +08:00, -3h or 0
    #[arg(long, allow_hyphen_values = true, value_parser = clock_offset, value_name = "OFFSET")]
    clock_offset: Option<i64>,
}

#[derive(clap::Subcommand)]
pub(super) enum Devices {
    /// Show the register, with each device's state
    List {
        /// Only those in this state
        #[arg(long)]
        state: Option<State>,
        /// Only those that have not been heard from for this long, such as 2d, or ever
        #[arg(long, value_name = "TIME")]
        silent_for: Option<String>,
    },
    /// Show how a device's messages are faring, and why it has no position
    Show {
        /// Its id or its name, a vehicle's name, or an id that was turned away
        device: String,
    },
    /// Add a device
    Add {
        /// The id that the tracker sends
        id: String,
        #[command(flatten)]
        profile: Profile,
    },
    /// Change a device
    Set {
        /// Its id or its name
        device: String,
        #[command(flatten)]
        profile: Profile,
    },
    /// Add or change devices from CSV or XLSX with the columns device, name, group, model, speed_unit and clock_offset
    Import {
        file: PathBuf,
        /// Change nothing; say what would be added and updated
        #[arg(long)]
        dry_run: bool,
    },
    /// Let in devices that are held, with all that they have sent
    Approve {
        #[arg(required_unless_present = "all", conflicts_with = "all")]
        devices: Vec<String>,
        /// Every device that is held
        #[arg(long)]
        all: bool,
    },
    /// Take a device out of the register and off the map; its history stays
    Remove {
        /// Its id or its name
        #[arg(required_unless_present = "held", conflicts_with = "held")]
        device: Option<String>,
        /// Every device that awaits approval, with all that it has sent
        #[arg(long)]
        held: bool,
        #[command(flatten)]
        consent: Consent,
    },
}

impl Devices {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Add { id, profile } => {
                put(context, vec![(id, profile.into())], PutMode::Add, false).await
            }
            Self::Set { device, profile } => {
                put(context, vec![(device, profile.into())], PutMode::Set, false).await
            }
            Self::Import { file, dry_run } => {
                let sheet = sheet::read(SheetFile::At(&file))
                    .with_context(|| file.display().to_string())?;
                for warning in &sheet.warnings {
                    terminal::remark(format!("warning: {warning}"));
                }
                put(context, sheet.devices, PutMode::AddOrSet, dry_run).await
            }
            Self::List { state, silent_for } => list(context, state, silent_for).await,
            Self::Show { device } => diagnosis::show(context, &device).await,
            Self::Approve { devices, .. } => approve(context, devices).await,
            Self::Remove {
                device, consent, ..
            } => match device {
                Some(device) => remove(context, consent, device).await,
                None => remove_held(context, consent).await,
            },
        }
    }
}

impl From<Profile> for ProfileChange {
    fn from(profile: Profile) -> Self {
        Self {
            name: profile.name,
            group: profile.group,
            model: profile.model,
            speed_unit: profile.speed_unit,
            clock_offset_seconds: profile.clock_offset,
        }
    }
}

async fn put(
    context: &Context,
    devices: Vec<(String, ProfileChange)>,
    mode: PutMode,
    dry_run: bool,
) -> Result<()> {
    let mut connection = if mode == PutMode::Set {
        context.connect().await?
    } else {
        context.connect_creating().await?
    };
    let outcome = connection
        .perform(
            "saving",
            PutDevices {
                devices,
                mode,
                dry_run,
            },
        )
        .await?;
    context.report(&outcome, |outcome| match dry_run {
        true => format!(
            "Would add {} and update {}.",
            outcome.added, outcome.updated
        ),
        false => format!("Added {} and updated {}.", outcome.added, outcome.updated),
    })
}

async fn list(context: &Context, state: Option<State>, silent_for: Option<String>) -> Result<()> {
    let state = serde_json::json!(state);
    let filters = [
        ("state", state.as_str()),
        ("silent_for", silent_for.as_deref()),
    ];
    let target = client::target("/api/v1/devices", &filters);
    let register = context.fetch_json(&target).await?;
    let columns = [
        "device",
        "name",
        "group",
        "model",
        "vehicle",
        "state",
        "last_seen",
        "last_fix",
    ];
    context.report(&register, |register| {
        terminal::table(items(&register["devices"]), &columns)
    })
}

async fn approve(context: &Context, devices: Vec<String>) -> Result<()> {
    let outcome = context.perform(ApproveDevices { devices }).await?;
    context.report(&outcome, |outcome| {
        format!(
            "Approved {} devices, with {} fixes.",
            outcome.approved, outcome.fixes
        )
    })
}

async fn remove(context: &Context, consent: Consent, device: String) -> Result<()> {
    let describe = |found: &DeviceRemoved| {
        format!(
            "{} from the register, with {} held fixes; its history stays",
            found.device, found.held_fixes
        )
    };
    let request = |dry_run| RemoveDevice {
        device: device.clone(),
        dry_run,
    };
    consent.remove(context, request, describe).await.map(drop)
}

async fn remove_held(context: &Context, consent: Consent) -> Result<()> {
    let describe = |found: &HeldDevicesRemoved| {
        format!(
            "{} devices that await approval, with {} held fixes",
            found.devices, found.held_fixes
        )
    };
    let request = |dry_run| RemoveHeldDevices { dry_run };
    consent.remove(context, request, describe).await.map(drop)
}
