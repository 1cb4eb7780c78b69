//! The steps of every removal: of old days, of a device's history, and of a device from the register.
//!
//! A removal begins with its tombstone, which hides what it covers. Every step after that may be
//! repeated, so whoever comes next after a crash or a failure can finish it.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering;

use parking_lot::{Mutex, MutexGuard};

use super::{Error, Reporter, Result, Services, depots, held, lanes, letters, repair};
use crate::fix::{Day, TimeRange};
use crate::queue::{Letter, LetterId, Queue};
use crate::store::{QueuePosition, Removal, RemovalIdentity, Tombstone};

/// Each change writes them all.
pub(super) const MAX_TOMBSTONES: usize = 100_000;

/// Lock `finishing` first.
#[derive(Default)]
pub(crate) struct Removals {
    finishing: Mutex<()>,
    /// Held while an operation moves held fixes or dead letters, or changes the register. It holds the numbers
    /// of the unfinished tombstones that those have been made to obey since the start.
    moves: Mutex<BTreeSet<u64>>,
}

pub(crate) type MovesLock<'a> = MutexGuard<'a, BTreeSet<u64>>;

fn unfinished(cause: Error) -> Error {
    Error::RemovalUnfinished(cause.into())
}

pub(crate) fn queue_position(queue: &Queue) -> QueuePosition {
    QueuePosition {
        lane_tails: queue.lanes.each_ref().map(|lane| lane.state().tail.fixes),
        last_letter: queue.dead_letters.tally().last_id,
    }
}

/// A held fix or a letter that moves into a lane gets an offset which no tombstone covers. So
/// this first takes out of them all that has been removed.
pub(crate) fn lock_moves(services: &Services) -> Result<MovesLock<'_>> {
    let mut obeyed = services.removals.moves.lock();
    obey_unfinished(services, &mut obeyed)?;
    Ok(obeyed)
}

fn obey_unfinished(services: &Services, obeyed: &mut MovesLock<'_>) -> Result<()> {
    services.store.tombstones().save()?;
    let tombstones = services.store.tombstones().current();
    let unfinished: BTreeSet<_> = tombstones
        .unfinished()
        .map(|tombstone| tombstone.number)
        .collect();
    obeyed.retain(|number| unfinished.contains(number));
    for tombstone in tombstones.unfinished() {
        if !obeyed.contains(&tombstone.number) {
            remove_outside_the_store(services, tombstone)?;
            obeyed.insert(tombstone.number);
        }
    }
    Ok(())
}

fn remove_outside_the_store(services: &Services, tombstone: &Tombstone) -> Result<()> {
    let Services {
        fleet,
        ingest,
        queue,
        store,
        ..
    } = services;
    match &tombstone.removal {
        Removal::Days { .. } => {}
        Removal::History { device, range } => {
            if let Some(registered) = fleet.register.get(device) {
                fleet.markers.erase(&registered, *range);
            }
            ingest.failed_connections.forget(device);
            held::discard(&ingest.held, queue, &[device], *range, tombstone.number)?;
            let is_covered = |id: LetterId, letter: &Letter| {
                id <= tombstone.queue.last_letter && letter.is_of(device, *range)
            };
            letters::purge(queue, is_covered)?;
            services.events.forget(&tombstone.removal)?;
            if *range == TimeRange::ALL {
                services.edit_catalogue(|catalogue| {
                    catalogue.former_devices.forget(device);
                    Ok(())
                })?;
            }
            services.save_fleet()?;
        }
        Removal::Registration { device } => {
            held::discard(
                &ingest.held,
                queue,
                &[device],
                TimeRange::ALL,
                tombstone.number,
            )?;
            fleet.register.remove(device);
            services.save_fleet()?;
            // At once: if the device comes back meanwhile, the next start would remove it again.
            store.tombstones().mark_finished(tombstone.number)?;
        }
    }
    Ok(())
}

/// Lets go of the lock once the tombstone is on disk and obeyed there.
pub(super) fn begin(services: &Services, removal: Removal, moves: MovesLock<'_>) -> Result<()> {
    begin_as(services, removal, RemovalIdentity::new(), moves)
}

/// The same for one that was first made elsewhere.
pub(super) fn begin_as(
    services: &Services,
    removal: Removal,
    identity: RemovalIdentity,
    mut moves: MovesLock<'_>,
) -> Result<()> {
    let Services {
        store,
        disk,
        writers,
        queue,
        ingest,
        ..
    } = services;
    if removal.device().is_some() && store.tombstones().current().iter().count() >= MAX_TOMBSTONES {
        return Err(Error::LimitReached(
            MAX_TOMBSTONES,
            "erasures and removed devices",
        ));
    }
    // A tombstone needs a little room, even when it is to make some.
    disk.free_bytes(true);
    writers.between_batches(|| store.add_tombstone(removal, identity, queue_position(queue)));
    ingest
        .last_tombstone
        .store(store.tombstones().current().last_number, Ordering::SeqCst);
    obey_unfinished(services, &mut moves).map_err(unfinished)
}

/// One that fails does not hold up the others: on a full disk, old days must be able to go first.
pub(crate) fn finish_all(services: &Services, reporter: &mut Reporter<'_>) -> Result<()> {
    let _finishing = services.removals.finishing.lock();
    let moves = lock_moves(services).map_err(unfinished)?;
    let tombstones = services.store.tombstones().current();
    drop(moves);
    let outcomes: Vec<_> = tombstones
        .unfinished()
        .map(|tombstone| finish(services, tombstone, reporter))
        .collect();
    outcomes
        .into_iter()
        .collect::<Result<()>>()
        .map_err(unfinished)
}

fn finish(services: &Services, tombstone: &Tombstone, reporter: &mut Reporter<'_>) -> Result<()> {
    let Services {
        store,
        queries,
        views,
        ..
    } = services;
    match &tombstone.removal {
        Removal::Days { before } => {
            store.purge(tombstone)?;
            depots::forget_imports_before(services, *before)?;
            views.forget(&tombstone.removal)?;
            services.events.forget(&tombstone.removal)?;
        }
        Removal::History { device, .. } => {
            lanes::drain_even_if_paused(services, reporter)?;
            services.writers.seal()?;
            store.purge(tombstone)?;
            views.forget(&tombstone.removal)?;
            repair::rebuild_marker(&services.fleet, store, device)?;
            services.save_fleet()?;
            services.db.purge_deleted()?;
            // Its copy of the database still holds all that has just been purged.
            services.backups.abandon();
            queries.clear_caches();
        }
        Removal::Registration { .. } => {}
    }
    Ok(store.tombstones().mark_finished(tombstone.number)?)
}

pub(super) fn remove_days(
    services: &Services,
    before: Day,
    reporter: &mut Reporter<'_>,
) -> Result<()> {
    // Without obeying earlier tombstones first, which may need room that only this one can make.
    begin(
        services,
        Removal::Days { before },
        services.removals.moves.lock(),
    )?;
    finish_all(services, reporter)
}
