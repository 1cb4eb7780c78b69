//! Removing old days on request.

use std::time::{Duration, Instant};

use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::{Operation, Reporter, Result, Services, removal};
use crate::db::RESUME_PATIENCE;
use crate::fix::{Day, Millis, TimeRange};
pub(crate) use crate::store::Removed;
use crate::store::Selection;

#[derive(Serialize, Deserialize)]
pub(crate) struct Prune {
    /// The first UTC day to keep.
    pub before: Date,
    pub dry_run: bool,
}

impl Operation for Prune {
    type Answer = Removed;

    fn run(self, services: &Services, reporter: &mut Reporter<'_>) -> Result<Removed> {
        let before = Millis::start_of(self.before, &TimeZone::UTC).day();
        let mut planned = services.store.prunable(before)?;
        for lane in &services.queue.lanes {
            planned.fixes += lane.count_unwritten_before(before)?;
        }
        if !self.dry_run {
            remove_waiting_for_room(services, before, reporter)?;
            // The heads come second, since sealing them needs room.
            purge_heads(services, before)?;
        }
        Ok(planned)
    }
}

fn remove_waiting_for_room(
    services: &Services,
    before: Day,
    reporter: &mut Reporter<'_>,
) -> Result<()> {
    let started = Instant::now();
    let lacks_room = || {
        services
            .db
            .failure()
            .is_some_and(|failure| failure.latest.is_lack_of_space())
    };
    let mut outcome = removal::remove_days(services, before, reporter);
    while outcome.is_err() && lacks_room() && started.elapsed() < RESUME_PATIENCE {
        std::thread::sleep(Duration::from_millis(500));
        outcome = removal::finish_all(services, reporter);
    }
    outcome
}

fn purge_heads(Services { store, writers, .. }: &Services, before: Day) -> Result<()> {
    let old = Selection::all(TimeRange {
        from: Millis::MIN,
        to: before.range().from,
    });
    if store.read(|snapshot| snapshot.devices_in(&old))?.is_empty() {
        return Ok(());
    }
    writers.seal()?;
    // A seal that was under way may have written some.
    for days in store.tombstones().current().of(None) {
        store.purge(days)?;
    }
    Ok(())
}
