//! The command line. A command talks to the running server, or to a node that it opens for itself.

mod audit;
mod backup;
mod compact;
mod config;
mod connection;
mod connections;
mod consent;
mod depots;
mod destination;
mod devices;
mod diagnosis;
mod dlq;
mod drill;
mod drivers;
mod events;
mod export;
mod groups;
mod import;
mod lanes;
mod manual;
mod notify;
mod positions;
mod removal;
mod report;
mod restore;
mod route;
mod rules;
mod search;
mod sensors;
mod serve;
mod share;
mod status;
mod terminal;
mod tls;
mod token;
mod users;
mod vehicles;
mod verify;
mod visits;
mod zones;

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use tracing_subscriber::EnvFilter;

use crate::config::Config;

/// A GPS tracking server that keeps every fix it acknowledges, and keeps its live map live
#[derive(Parser)]
#[command(name = "trackyard", version)]
struct Cli {
    /// The settings file [default: /etc/trackyard/trackyard.toml, if it exists]
    #[arg(
        long,
        global = true,
        env = "TRACKYARD_CONFIG",
        value_name = "FILE",
        help_heading = "Global options"
    )]
    config: Option<PathBuf>,
    /// The data folder [default: as the settings say, or else ~/.local/share/trackyard]
    #[arg(
        long,
        global = true,
        env = "TRACKYARD_DATA_DIR",
        value_name = "DIR",
        help_heading = "Global options"
    )]
    data_dir: Option<PathBuf>,
    /// Report in JSON
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the server
    Serve(serve::Serve),
    /// Run a temporary server with a simulated fleet
    Demo(drill::Demo),
    /// Show the running server's lanes, store and alarms
    Status(status::Status),
    /// Show every device's newest position, those in a zone, or the nearest to a place
    Positions(positions::Positions),
    /// Show a vehicle's or a device's fixes; the last 24 hours by default
    Route(route::Route),
    /// Show a vehicle's or a device's trips and stops; the last 24 hours by default
    Trips(route::Trips),
    /// Show each vehicle's distance for a day, a month or a range of days
    Report(report::Report),
    /// Show each trip with its driver and places, for a day, a month or a range of days
    Logbook(report::Book),
    /// Show who was in a zone or near a place, and when; the last 24 hours by default
    Visits(visits::Visits),
    /// Show alarms and what the rules have found, or acknowledge them; the last 24 hours by default
    Events(events::Events),
    /// Store the fixes in CSV, JSON, JSON Lines, GPX, NMEA or Parquet files, gzipped or not, or what is new in a lake
    Import(import::Import),
    /// Write out fixes, in order of device and time
    Export(export::Export),
    /// See and change the register of devices
    #[command(subcommand)]
    Devices(devices::Devices),
    /// Count the open connections, or show those that came to nothing, and why
    Connections(connections::Connections),
    /// See and change the vehicles, and which tracker each has had when
    #[command(subcommand)]
    Vehicles(vehicles::Vehicles),
    /// Turn trackers' attributes into readable values
    #[command(subcommand)]
    Sensors(sensors::Sensors),
    /// Name drivers' keys
    #[command(subcommand)]
    Drivers(drivers::Drivers),
    /// See and change the named areas: yards, customers, districts
    #[command(subcommand)]
    Zones(zones::Zones),
    /// Say what counts as an event, and who is told
    #[command(subcommand)]
    Rules(rules::Rules),
    /// Try a channel that events are sent to
    #[command(subcommand)]
    Notify(notify::Notify),
    /// At head office: see the depots that forward to it, and settle whose an id is
    #[command(subcommand)]
    Depots(depots::Depots),
    /// Pause or resume a lane's writer; ingest goes on
    #[command(subcommand)]
    Lanes(lanes::Lanes),
    /// See, replay or purge the dead letters
    #[command(subcommand)]
    Dlq(dlq::Dlq),
    /// Rehearse a reconnect storm or a cache stampede
    #[command(subcommand)]
    Drill(drill::Drill),
    /// Forecast an outage's catch-up time and disk need from this machine's measured rates
    Capacity(drill::Capacity),
    /// Seal and merge now, so that the Parquet files hold each fix exactly once
    Compact,
    /// Remove old days
    Prune(removal::Prune),
    /// Remove one device's or vehicle's history
    Erase(removal::Erase),
    /// Check every checksum
    Verify(verify::Verify),
    /// Copy a consistent state into a folder, adding to any earlier backup there
    Backup(backup::Backup),
    /// Restore a backup into an empty data folder
    Restore(restore::Restore),
    /// See and change who can sign in to the browser app
    #[command(subcommand)]
    Users(users::Users),
    /// Make a link that shows one vehicle's live position, or list or revoke such links
    Share(share::Share),
    /// Show who changed or erased what, and when
    Audit(audit::Audit),
    /// Make a certificate for HTTPS
    #[command(subcommand)]
    Tls(tls::Tls),
    /// Create, list or revoke access tokens
    #[command(subcommand)]
    Token(token::Token),
    /// Say that the server's clock is right, after it has jumped and no tracker has confirmed it
    TrustClock,
    /// Check or show the settings
    #[command(subcommand)]
    Config(config::Settings),
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
    /// Write the manual pages into a folder
    #[command(hide = true)]
    Manual { folder: PathBuf },
}

/// What every command is given.
struct Context {
    config: Config,
    json: bool,
}

/// A failure that the command has already explained.
#[derive(Debug, thiserror::Error)]
#[error("failed")]
struct Explained;

/// A mistake in the command line that clap could not see.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

pub(crate) fn run() -> ExitCode {
    let cli = Cli::parse();
    let level = if matches!(cli.command, Command::Serve(_)) {
        "info"
    } else {
        "error"
    };
    let filter = EnvFilter::try_from_env("TRACKYARD_LOG").unwrap_or_else(|_| level.into());
    // A log that cannot be written, on a full disk say, must not stop the server.
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(io::stderr)
        .with_ansi(io::stderr().is_terminal())
        .with_target(false)
        .log_internal_errors(false)
        .init();
    match dispatch(cli) {
        Ok(()) => ExitCode::SUCCESS,
        // Whoever was reading, `head` for one, has had enough.
        Err(error) if error.is::<terminal::OutputClosed>() => ExitCode::SUCCESS,
        Err(error) => {
            if !error.is::<Explained>() {
                terminal::remark(format!("trackyard: {error:#}"));
            }
            let is_usage = error.is::<Usage>()
                || error
                    .downcast_ref()
                    .is_some_and(|refused: &crate::client::Refused| {
                        refused.code == "bad_parameter"
                    });
            ExitCode::from(if is_usage { 2 } else { 1 })
        }
    }
}

fn dispatch(cli: Cli) -> Result<()> {
    let load = || {
        Ok::<_, anyhow::Error>(Context {
            config: Config::load(cli.config.as_deref(), cli.data_dir.clone())?,
            json: cli.json,
        })
    };
    match cli.command {
        Command::Completions { shell } => manual::completions(shell),
        Command::Manual { folder } => manual::pages(&folder),
        Command::Serve(serve) => serve.run(load()?.config),
        command => {
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()?;
            runtime.block_on(perform(command, &load()?))
        }
    }
}

async fn perform(command: Command, context: &Context) -> Result<()> {
    match command {
        Command::Demo(demo) => demo.run(context).await,
        Command::Status(status) => status.run(context).await,
        Command::Positions(positions) => positions.run(context).await,
        Command::Route(route) => route.run(context).await,
        Command::Trips(trips) => trips.run(context).await,
        Command::Report(report) => report.run(context).await,
        Command::Import(import) => import.run(context).await,
        Command::Export(export) => export.run(context).await,
        Command::Devices(devices) => devices.run(context).await,
        Command::Connections(connections) => connections.run(context).await,
        Command::Logbook(book) => book.run_logbook(context).await,
        Command::Vehicles(vehicles) => vehicles.run(context).await,
        Command::Sensors(sensors) => sensors.run(context).await,
        Command::Drivers(drivers) => drivers.run(context).await,
        Command::Zones(zones) => zones.run(context).await,
        Command::Visits(visits) => visits.run(context).await,
        Command::Events(events) => events.run(context).await,
        Command::Rules(rules) => rules.run(context).await,
        Command::Notify(notify) => notify.run(context).await,
        Command::Depots(depots) => depots.run(context).await,
        Command::Lanes(lanes) => lanes.run(context).await,
        Command::Dlq(dlq) => dlq.run(context).await,
        Command::Drill(drill) => drill.run(context).await,
        Command::Capacity(capacity) => capacity.run(context).await,
        Command::Compact => compact::run(context).await,
        Command::Prune(prune) => prune.run(context).await,
        Command::Erase(erase) => erase.run(context).await,
        Command::Verify(verify) => verify.run(context).await,
        Command::Backup(backup) => backup.run(context).await,
        Command::Restore(restore) => restore.run(context),
        Command::Users(users) => users.run(context).await,
        Command::Share(share) => share.run(context).await,
        Command::Audit(audit) => audit.run(context).await,
        Command::Tls(tls) => tls.run(context),
        Command::Token(token) => token.run(context).await,
        Command::TrustClock => status::trust_clock(context).await,
        Command::Config(settings) => settings.run(context).await,
        Command::Completions { .. } | Command::Manual { .. } | Command::Serve(_) => {
            unreachable!("these need no event loop of ours")
        }
    }
}
