//! Opens a data folder, recovers it, wires the other modules together, and offers each operation once.

mod alarm_command;
mod backup;
mod dead_letters;
mod devices;
mod disk;
pub(crate) mod folder;
mod losses;
mod operations;
mod removal;
mod repair;
mod retention;
#[cfg(test)]
mod simulation;
mod tokens;
mod upkeep;
mod vitals;

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use parking_lot::Mutex;

use crate::config::Config;
use crate::db::{Db, Write};
use crate::fix::{Millis, Parcel, Receipt};
use crate::fleet::Fleet;
use crate::ingest::{Connections, Ingest, Terms};
use crate::query::Queries;
use crate::queue::{Committer, Held, Lane, LaneId, Passenger, Queue};
use crate::store::{self, Store, Survey};
use crate::writer::Writers;
pub(crate) use dead_letters::{GroupBy, LetterFilter, LetterSummary};
pub(crate) use devices::PutMode;
use folder::Folder;
use losses::{Loss, Losses};
use operations::Reporter;
pub(crate) use operations::{Event, Operation};
pub(crate) use tokens::Scope;

const REPAIR_ADVICE: &str = "restore a backup, or run `trackyard verify --repair` to save what can be saved";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Server,
    /// For one command while the server is stopped: no alarms, retention or background compaction.
    Command,
    /// The same, on a folder that would otherwise be refused.
    Repair,
}

pub(crate) struct Node {
    pub config: Config,
    pub fleet: Arc<Fleet>,
    pub ingest: Arc<Ingest>,
    pub queries: Arc<Queries>,
    pub tokens: tokens::Tokens,
    pub connections: Connections,
    pub listening: OnceLock<BTreeMap<String, String>>,
    queue: Arc<Queue>,
    store: Arc<Store>,
    writers: Arc<Writers>,
    db: Arc<Db>,
    disk: disk::Disk,
    vitals: vitals::Vitals,
    backup: Mutex<Option<backup::Snapshot>>,
    last_backup: Mutex<Option<Millis>>,
    /// What opening the folder found, until a repair reports it.
    repaired: Mutex<store::Repaired>,
    losses: Losses,
    removals: removal::Removals,
    pub folder: Folder,
}

/// A node and its threads. Dropping it saves what is in memory and stops them.
pub(crate) struct Running {
    pub node: Arc<Node>,
    upkeep: Option<upkeep::Upkeep>,
    _committer: Committer,
}

impl Passenger for Arc<Fleet> {
    fn board(&self, write: &mut Write, is_checkpoint: bool) -> Receipt {
        self.stage_unsaved(write, is_checkpoint);
        self.clock.present().receipt
    }

    fn finished(&self, committed: bool) {
        self.finish_saving(committed);
    }
}

impl Node {
    pub(crate) fn open(config: Config, folder: Folder, role: Role) -> Result<Running> {
        let mut running = Self::recover(config, folder, role)?;
        running.node.writers.start_threads();
        running.upkeep = Some(upkeep::Upkeep::start(&running.node, role));
        // A server has trackers waiting, and says in each answer whether it is complete. If the lanes
        // cannot be written at all, the alarms or the command's own errors say so.
        let patience = (role == Role::Server).then(|| Instant::now() + Duration::from_secs(2));
        _ = running.node.drain(
            |_| true,
            |_, _| patience.is_none_or(|until| Instant::now() < until).then_some(()).context("out of time"),
        );
        // A server leaves this to its chores. Either way, what is removed is hidden meanwhile.
        if role != Role::Server
            && let Err(error) = running.node.finish_removals(&mut Reporter::silent())
        {
            tracing::warn!("{error:#}");
        }
        Ok(running)
    }

    /// Starts only the commit thread, so that the simulation can take the others' turns.
    fn recover(config: Config, mut folder: Folder, role: Role) -> Result<Running> {
        let disk = disk::Disk::open(&folder.path);
        let losses = Losses::open(&folder.path)?;
        let (db, store, repaired) = open_storage(&mut folder, &losses, role)?;
        let store = Arc::new(store);
        let fleet = Arc::new(Fleet::open(&db, config.fleet())?);
        let (queue, committer) = Queue::start(db.clone(), config.lanes(), config.dlq.limit.value, fleet.clone())?;
        queue.lanes[LaneId::Backfill].since_checkpoint(|batch, receipt| {
            batch.spans().for_each(|span| fleet.recall(&span, batch.fixes(), receipt));
        })?;
        let held = Held::open(db.clone(), config.devices.hold_limit.value)?;
        held.devices()?.iter().for_each(|id| fleet.note_held_fixes(id));
        let node = Arc::new(Self {
            ingest: Arc::new(Ingest::new(config.ingest(), db.clone(), queue.clone(), fleet.clone(), held)),
            queries: Queries::new(config.query(), db.clone(), store.clone(), fleet.clone(), queue.clone()),
            tokens: tokens::Tokens::open(db.clone())?,
            connections: Connections::new(config.connections.limit.0 as usize),
            listening: OnceLock::new(),
            writers: Writers::open(&queue, &store, config.writer())?,
            vitals: vitals::Vitals::new(config.alarms()),
            backup: None.into(),
            last_backup: backup::last_written(&db)?.into(),
            repaired: repaired.into(),
            removals: removal::Removals::default(),
            losses,
            config,
            fleet,
            queue,
            store,
            db,
            disk,
            folder,
        });
        node.watch_disk();
        node.queries.has_lost_data.store(node.losses.worst().is_some(), Ordering::SeqCst);
        node.store.tombstones().limit_to(node.queue_position())?;
        node.ingest.last_tombstone.store(node.store.tombstones().current().last_number, Ordering::SeqCst);
        // Before anyone can see an erased marker or letter.
        drop(node.lock_kept_aside()?);
        Ok(Running { upkeep: None, node, _committer: committer })
    }

    /// Waits until queries see all that some lanes hold now, or until `progress` fails.
    fn drain(&self, which: impl Fn(&Lane) -> bool, mut progress: impl FnMut(u64, u64) -> Result<()>) -> Result<()> {
        let lanes = || LaneId::BOTH.map(|lane| self.queue.lanes[lane].state());
        let tails = self.queue.lanes.each_ref().map(|lane| if which(lane) { lane.state().tail.fixes } else { 0 });
        let left =
            || lanes().iter().zip(tails).map(|(lane, tail)| tail.saturating_sub(lane.written.fixes)).sum::<u64>();
        let (total, mut moved) = (left(), (left(), Instant::now()));
        while moved.0 > 0 {
            ensure!(!self.store.is_stopping(), store::Error::Stopping);
            progress(total - moved.0, total)?;
            self.writers.wait_a_turn()?;
            if left() < moved.0 {
                moved = (left(), Instant::now());
            } else if let Some(failure) = self.writers.failure().filter(|_| moved.1.elapsed() > Duration::from_secs(1))
            {
                bail!("{failure}; the fixes are safe in their lane");
            }
        }
        Ok(())
    }

    /// For threads outside the event loops.
    fn submit(&self, parcel: Parcel, terms: Terms) -> Result<()> {
        tokio::runtime::Builder::new_current_thread().build()?.block_on(self.ingest.submit(parcel, terms))?;
        Ok(())
    }

    /// Returns once the register and the markers, as they are now, are on disk.
    fn save(&self) -> Result<()> {
        let mut write = Write::default();
        self.fleet.clock.stage(&mut write);
        Ok(self.queue.checkpoint(write)?)
    }
}

/// Any loss is recorded before the first write, which would hide it.
fn open_storage(folder: &mut Folder, losses: &Losses, role: Role) -> Result<(Arc<Db>, Store, store::Repaired)> {
    let path = folder.path.display().to_string();
    let cannot_open = || format!("cannot open the data folder {path}");
    let db = Arc::new(match role {
        Role::Repair => repair::open_database(&folder.path, losses)?,
        Role::Server | Role::Command => Db::open(&folder.path).map_err(|error| match error.is_damage() {
            true => anyhow!("the database in {path} is damaged ({error}): {REPAIR_ADVICE}"),
            false => anyhow!(error).context(cannot_open()),
        })?,
    });
    let survey = Survey::of(db.clone(), &folder.path).with_context(cannot_open)?;
    if db.has_lost_writes || survey.unknown_segments > 0 {
        losses.record(if survey.has_manifest() { Loss::RecentWrites } else { Loss::Database })?;
    }
    if losses.worst() == Some(Loss::Database) && !survey.has_manifest() {
        ensure!(role == Role::Repair, "in {path}, the database is gone or empty: {REPAIR_ADVICE}");
        // So that the next backup cannot replace the last one that had the database.
        folder.renew_id()?;
    }
    let (store, repaired) = survey.recover().with_context(cannot_open)?;
    Ok((db, store, repaired))
}

impl Drop for Running {
    fn drop(&mut self) {
        let node = &self.node;
        node.store.stop_rewrites();
        self.upkeep.take();
        node.backup.lock().take();
        node.writers.stop();
        if let Err(error) =
            node.save().and_then(|()| node.note_returned_devices()).and_then(|()| Ok(node.db.flush()?))
        {
            tracing::warn!(%error, "the newest markers could not be saved");
        }
    }
}
