//! Opens a data folder, recovers it, wires the other modules together, and supervises their threads.

mod alerting;
pub(crate) mod folder;
mod forwarding;
#[cfg(test)]
mod simulation;
mod upkeep;
mod vitals;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};

use crate::access::Access;
use crate::config::{Config, Service};
use crate::db::{self, Db, Write};
use crate::derive::Views;
use crate::events::Events;
use crate::fix::{LaneId, Receipt};
use crate::fleet::Fleet;
use crate::forward::Forwarding;
use crate::ingest::{Connections, Ingest};
use crate::notify::Channels;
use crate::ops::backup::Backups;
use crate::ops::losses::{Loss, Losses};
use crate::ops::removal::{self, Removals};
use crate::ops::{self, Event, Reporter, Request, Services, lanes, register, repair};
use crate::os::disk::Disk;
use crate::query::Queries;
use crate::queue::{CommitHook, Committer, Held, Offset, Queue};
use crate::store::{self, Recovery, Store};
use crate::writer::{LaneReader, Writers};
use folder::Folder;

/// How long a server's start waits for the lanes to be replayed, with trackers waiting.
const REPLAY_PATIENCE: Duration = Duration::from_secs(2);
const REPAIR_ADVICE: &str =
    "restore a backup, or run `trackyard verify --repair` to save what can be saved";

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
    pub services: Services,
    pub connections: Connections,
    role: Role,
    vitals: vitals::Vitals,
    /// Last, so that its lock outlives the database.
    pub folder: Folder,
}

/// A node and its threads. Dropping it saves what is in memory and stops them.
pub(crate) struct Running {
    pub node: Arc<Node>,
    upkeep: Option<upkeep::Upkeep>,
    _committer: Committer,
}

impl CommitHook for Arc<Fleet> {
    fn before_commit(&self, write: &mut Write) -> Receipt {
        self.stage_unsaved(write);
        self.clock.present().receipt
    }

    fn begin_checkpoint(&self) {
        self.markers.begin_checkpoint();
    }

    fn has_staged_checkpoint(&self) -> bool {
        self.markers.has_staged_checkpoint()
    }

    fn after_commit(&self, committed: bool) {
        self.finish_saving(committed);
    }
}

impl LaneReader for Events {
    fn before_trim(&self, lane: LaneId, cursor: Offset) -> store::Result<()> {
        self.save_up_to(lane, cursor)
    }
}

impl Node {
    pub(crate) fn open(config: Config, folder: Folder, role: Role) -> Result<Running> {
        let mut running = Self::recover(config, folder, role)?;
        let services = &running.node.services;
        services.writers.start_threads();
        running.upkeep = Some(upkeep::Upkeep::start(&running.node));
        let started = Instant::now();
        let keep_waiting = |_, _| match role {
            // It says in each answer whether that is complete.
            Role::Server if started.elapsed() > REPLAY_PATIENCE => Err(ops::Error::Abandoned),
            _ => Ok(()),
        };
        // If the lanes cannot be written at all, the alarms or the command's own errors say so.
        _ = lanes::drain(services, |_| true, keep_waiting);
        // A server leaves this to its chores. Either way, what is removed is hidden meanwhile.
        if role != Role::Server
            && let Err(error) = removal::finish_all(services, &mut Reporter::silent())
        {
            tracing::warn!("{error}");
        }
        Ok(running)
    }

    /// Starts only the commit thread, so that the simulation can take the others' turns.
    fn recover(config: Config, mut folder: Folder, role: Role) -> Result<Running> {
        let (services, committer) = open_services(&config, &mut folder, role)?;
        let node = Arc::new(Self {
            services,
            connections: Connections::new(config.connections.limit.0 as usize),
            role,
            vitals: vitals::Vitals::new(config.alarms()),
            config,
            folder,
        });
        node.watch_disk();
        let Services {
            queries,
            losses,
            store,
            queue,
            ingest,
            ..
        } = &node.services;
        queries
            .has_lost_data
            .store(losses.worst().is_some(), Ordering::SeqCst);
        store
            .tombstones()
            .limit_to(removal::queue_position(queue))?;
        ingest
            .last_tombstone
            .store(store.tombstones().current().last_number, Ordering::SeqCst);
        ops::users::sign_all_out_if_restored(&node.services, &node.folder.path)?;
        // Before anyone can see an erased marker or letter.
        drop(removal::lock_moves(&node.services)?);
        Ok(Running {
            upkeep: None,
            node,
            _committer: committer,
        })
    }

    /// None if it is turned off, or nothing listens yet.
    pub(crate) fn address_of(&self, service: Service) -> Option<SocketAddr> {
        self.services.ingest.address_of(service.name())
    }

    /// Blocks until it has reported the outcome.
    pub(crate) fn perform(&self, login_name: String, request: Request, mut reporter: Reporter<'_>) {
        let outcome = self
            .services
            .perform_command(login_name, request, &mut reporter);
        // So that the next status shows what the operation has changed.
        self.judge_alarms();
        _ = reporter
            .send(outcome.map_or_else(|error| Event::Failed(error.to_string()), Event::Done));
    }
}

/// Moves on those that were waiting for a checkpoint.
fn recall_markers(queue: &Queue, fleet: &Fleet) -> Result<()> {
    for lane in LaneId::BOTH {
        queue.lanes[lane].since_checkpoint(|batch, receipt| {
            for span in batch.spans() {
                if let Some(device) = fleet.register.get(span.device) {
                    let fixes = batch.fixes();
                    fleet.markers.replay(&device, &span, fixes, lane, receipt);
                }
            }
        })?;
    }
    Ok(())
}

fn open_services(
    config: &Config,
    folder: &mut Folder,
    role: Role,
) -> Result<(Services, Committer)> {
    let disk = Disk::open(&folder.path);
    let losses = Losses::open(&folder.path)?;
    let (db, store, repaired) = open_storage(folder, &losses, role)?;
    let store = Arc::new(store);
    let fleet = Arc::new(Fleet::open(&db, config.fleet())?);
    let (queue, committer) = Queue::start(
        db.clone(),
        config.lanes(),
        config.dlq.limit.value,
        fleet.clone(),
    )?;
    recall_markers(&queue, &fleet)?;
    let held = Held::open(db.clone(), config.devices.hold_limit.value)?;
    held.devices()?
        .iter()
        .for_each(|id| fleet.register.note_held_fixes(id));
    let views = Arc::new(Views::new(db.clone(), store.clone(), config.views()));
    let events = Events::open(
        config.events(),
        db.clone(),
        store.clone(),
        queue.clone(),
        fleet.clone(),
    )?;
    let events = Arc::new(events);
    let queries = Queries::new(
        config.query(),
        views.clone(),
        events.clone(),
        store.clone(),
        fleet.clone(),
        queue.clone(),
    );
    let services = Services {
        ingest: Arc::new(Ingest::new(
            config.ingest(),
            db.clone(),
            queue.clone(),
            fleet.clone(),
            held,
        )),
        forwarding: Forwarding::open(
            config.destinations()?,
            folder.id.clone(),
            &db,
            store.clone(),
            fleet.clone(),
            queries.clone(),
        )?,
        depot_turns: Default::default(),
        access: Access::open(&db, fleet.clone())?,
        editing: Default::default(),
        writers: Writers::open(&queue, &store, events.clone(), config.writer())?,
        backups: Backups::open(&db, &folder.path, folder.id.clone(), config.text.clone())?,
        repaired: repaired.into(),
        removals: Removals::default(),
        retention: config.retention(),
        channels: Channels::new(config.channels()?),
        queries,
        views,
        events,
        losses,
        fleet,
        queue,
        store,
        db,
        disk,
    };
    Ok((services, committer))
}

/// Any loss is recorded before the first write, which would hide it.
fn open_storage(
    folder: &mut Folder,
    losses: &Losses,
    role: Role,
) -> Result<(Arc<Db>, Store, store::Repaired)> {
    let path = folder.path.display().to_string();
    let cannot_open = || format!("cannot open the data folder {path}");
    let explain = |error: db::Error| {
        if error.is_damage() {
            anyhow!("the database in {path} is damaged ({error}): {REPAIR_ADVICE}")
        } else {
            anyhow!(error).context(cannot_open())
        }
    };
    let db = Arc::new(match role {
        Role::Repair => repair::open_database(&folder.path, losses)?,
        Role::Server | Role::Command => Db::open(&folder.path).map_err(explain)?,
    });
    let has_manifest = store::has_manifest(&db).map_err(explain)?;
    let loss = if has_manifest {
        Loss::RecentWrites
    } else {
        Loss::Database
    };
    if db.has_lost_writes {
        losses.record(loss)?;
    }
    db.migrate().map_err(explain)?;
    let recovery = Recovery::inspect(db.clone(), &folder.path).with_context(cannot_open)?;
    if recovery.unknown_segments > 0 {
        losses.record(loss)?;
    }
    if losses.worst() == Some(Loss::Database) && !has_manifest {
        ensure!(
            role == Role::Repair,
            "in {path}, the database is gone or empty: {REPAIR_ADVICE}"
        );
        // So that the next backup cannot replace the last one that had the database.
        folder.renew_id()?;
    }
    let (store, repaired) = recovery.finish().with_context(cannot_open)?;
    Ok((db, store, repaired))
}

impl Drop for Running {
    fn drop(&mut self) {
        let services = &self.node.services;
        services.store.stop_rewrites();
        self.upkeep.take();
        services.backups.abandon();
        services.writers.stop();
        if let Err(error) = save_everything(services) {
            tracing::warn!(%error, "the newest markers could not be saved");
        }
    }
}

fn save_everything(services: &Services) -> ops::Result<()> {
    services.save_fleet()?;
    register::note_returned_devices(services)?;
    Ok(services.db.flush()?)
}
