//! Trackyard is a program, not a library: `main` is all that this crate offers.
//! `docs/architecture.md` is the map of its modules.

mod access;
mod backup;
mod cache;
mod cli;
mod client;
mod config;
mod db;
mod derive;
mod drill;
mod events;
mod fix;
mod fleet;
mod format;
mod forward;
mod health;
mod ingest;
mod node;
mod notify;
mod ops;
mod os;
mod place;
mod protocol;
mod query;
mod queue;
mod report;
mod server;
mod shape;
mod store;
mod web;
mod writer;

/// Runs the command line.
pub fn main() -> std::process::ExitCode {
    cli::run()
}
