//! The threads that look after a node: one that watches it every second, and one for slow chores.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};

use super::{Node, Role, alarm_command};
use crate::fix::{LaneId, Millis};
use crate::ops::{self, Reporter, Services, register, removal, retention};
use crate::os::threads::{self, Priority};
use crate::store::Pace;

const TICK: Duration = Duration::from_secs(1);
const CHORES_EVERY: Duration = Duration::from_secs(5);
const SAVE_EVERY: Duration = Duration::from_secs(600);
/// Backfill at this rate is a storm, during which compaction waits if it can.
const STORM_FIXES_PER_SECOND: f64 = 50_000.0;

/// Dropping it stops the threads and waits for them.
pub(super) struct Upkeep {
    stop: Option<Sender<()>>,
    threads: Vec<JoinHandle<()>>,
}

impl Upkeep {
    pub(super) fn start(node: &Arc<Node>) -> Self {
        let (stop, stopped) = bounded(0);
        let spawn = |name, work: fn(&Node, &Receiver<()>)| {
            let (node, stopped) = (node.clone(), stopped.clone());
            threads::spawn_vital(name, move || work(&node, &stopped))
        };
        let mut threads = vec![spawn("monitor", watch)];
        if node.role == Role::Server {
            threads.extend([spawn("chores", do_chores), spawn("alarm-command", tell_of_alarms)]);
        }
        Self { stop: Some(stop), threads }
    }
}

impl Drop for Upkeep {
    fn drop(&mut self) {
        self.stop.take();
        self.threads.drain(..).for_each(|thread| _ = thread.join());
    }
}

fn sleep(stopped: &Receiver<()>, duration: Duration) -> bool {
    stopped.recv_timeout(duration) == Err(RecvTimeoutError::Timeout)
}

fn watch(node: &Node, stopped: &Receiver<()>) {
    // The trend is judged in five parts, and each needs a few readings.
    let tick = (node.config.alarms.trend_window.value / 10).clamp(TICK / 10, TICK);
    loop {
        node.watch_disk();
        // Ingest refuses everything while writes fail, so something else must find that they work again.
        _ = node.services.db.probe();
        node.judge_alarms();
        if !sleep(stopped, tick) {
            return;
        }
    }
}

fn tell_of_alarms(node: &Node, stopped: &Receiver<()>) {
    let settings = &node.config.alarms;
    loop {
        let Ok(change) = (crossbeam_channel::select! {
            recv(node.vitals.changes.1) -> change => change,
            recv(stopped) -> _ => return,
        }) else {
            return;
        };
        if let Err(error) = alarm_command::run(&settings.command, &change, settings.command_timeout.value) {
            tracing::error!(alarm = change.alarm.name, "alarms.command failed: {error:#}");
        }
    }
}

fn do_chores(node: &Node, stopped: &Receiver<()>) {
    threads::lower(Priority::Background);
    let backfilled = || (node.services.queue.lanes[LaneId::Backfill].state().written.fixes, Instant::now());
    let (mut before, mut saved, mut rest) = (backfilled(), None::<Instant>, None);
    while rest.is_none_or(|rest| sleep(stopped, rest)) {
        let now = backfilled();
        let is_storm = (now.0 - before.0) as f64 > STORM_FIXES_PER_SECOND * (now.1 - before.1).as_secs_f64();
        before = now;
        if saved.is_none_or(|at| at.elapsed() > SAVE_EVERY) && node.services.save_fleet().is_ok() {
            saved = Some(Instant::now());
        }
        let outcome = chore(&node.services, if is_storm { Pace::OnlyIfUrgent } else { Pace::Normal });
        rest = Some(if matches!(outcome, Ok(true)) { Duration::ZERO } else { CHORES_EVERY });
        let failure = outcome.err().filter(|error| !error.is_stopping());
        *node.vitals.upkeep_failure.lock() =
            failure.map(|error| format!("compaction or retention is failing: {error}"));
    }
}

/// Says whether there may be more to do at once.
pub(super) fn chore(services: &Services, pace: Pace) -> ops::Result<bool> {
    services.backups.expire();
    register::note_returned_devices(services)?;
    // Retention may free the very room that an unfinished erasure lacks.
    let finished = removal::finish_all(services, &mut Reporter::silent());
    if retention::apply(services)? {
        return Ok(true);
    }
    finished?;
    // A merge needs room for its output, and the reserve is for sealing.
    if services.ingest.free_bytes.load(Ordering::Relaxed) <= services.ingest.settings.reserve_bytes {
        return Ok(false);
    }
    if let Err(error) = register::release_approved(services) {
        tracing::debug!("approved devices' fixes stay held for now: {error}");
    }
    Ok(services.store.compact_once(pace, Millis::now().day())?)
}
