//! The threads that look after a node: one watches it every second, one does slow chores, and one keeps
//! its views up to date.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, TryRecvError, bounded};

use super::{Node, Role, alerting, forwarding};
use crate::derive::Worker;
use crate::fix::{LaneId, Millis};
use crate::fleet::State;
use crate::ops::{self, Reporter, Services, register, removal, retention};
use crate::os::command;
use crate::os::threads::{self, Priority};
use crate::store::Pace;

const TICK: Duration = Duration::from_secs(1);
const CHORES_EVERY: Duration = Duration::from_secs(5);
const SAVE_EVERY: Duration = Duration::from_secs(600);
/// Backfill at this rate is a storm, during which views and the forwarding of history wait, and compaction does if it can.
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
            let node = node.clone();
            let stopped = stopped.clone();
            threads::spawn_vital(name, move || work(&node, &stopped))
        };
        let mut threads = vec![spawn("monitor", watch)];
        if node.role == Role::Server {
            threads.extend([
                spawn("chores", do_chores),
                spawn("views", update_views),
                spawn("alarm-command", tell_of_alarms),
                spawn("live-events", alerting::watch_live_fixes),
                spawn("late-events", alerting::watch_late_fixes),
                spawn("silences", alerting::watch_silences),
            ]);
            for channel in node.services.channels.iter() {
                let name = channel.name.clone();
                let node = node.clone();
                let stopped = stopped.clone();
                threads.push(threads::spawn_vital("channel", move || {
                    alerting::deliver(&node, &name, &stopped)
                }));
            }
            for name in node.services.forwarding.destinations.keys() {
                let name = name.clone();
                let node = node.clone();
                let stopped = stopped.clone();
                threads.push(threads::spawn_vital("forward", move || {
                    forwarding::forward(&node.services, &name, &stopped)
                }));
            }
        }
        Self {
            stop: Some(stop),
            threads,
        }
    }
}

impl Drop for Upkeep {
    fn drop(&mut self) {
        self.stop.take();
        self.threads.drain(..).for_each(|thread| _ = thread.join());
    }
}

pub(super) fn sleep(stopped: &Receiver<()>, duration: Duration) -> bool {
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
        let line = serde_json::json!(change).to_string();
        let running = command::run(
            &settings.command,
            line.as_bytes(),
            settings.command_timeout.value,
        );
        if let Err(error) = threads::block_on(running).unwrap_or_else(|error| Err(error.into())) {
            tracing::error!(
                alarm = change.alarm.name,
                "alarms.command failed: {error:#}"
            );
        }
    }
}

/// Tells a storm by the rate at which backfill is written.
pub(super) struct StormGauge<'a> {
    services: &'a Services,
    written: u64,
    read_at: Instant,
    is_storm: bool,
}

impl<'a> StormGauge<'a> {
    pub(super) fn new(services: &'a Services) -> Self {
        let written = services.queue.lanes[LaneId::Backfill].state().written.fixes;
        Self {
            services,
            written,
            read_at: Instant::now(),
            is_storm: false,
        }
    }

    pub(super) fn is_storm(&mut self) -> bool {
        let elapsed = self.read_at.elapsed();
        if elapsed >= TICK {
            let now = Self::new(self.services);
            let fixes_per_second = (now.written - self.written) as f64 / elapsed.as_secs_f64();
            *self = Self {
                is_storm: fixes_per_second > STORM_FIXES_PER_SECOND,
                ..now
            };
        }
        self.is_storm
    }
}

fn has_room_to_spare(services: &Services) -> bool {
    services.ingest.free_bytes.load(Ordering::Relaxed) > services.ingest.settings.reserve_bytes
}

fn update_views(node: &Node, stopped: &Receiver<()>) {
    threads::lower(Priority::Background);
    let services = &node.services;
    let mut worker = Worker::new();
    let mut gauge = StormGauge::new(services);
    let mut may_go_on = || {
        let is_running = stopped.try_recv() == Err(TryRecvError::Empty);
        is_running && has_room_to_spare(services) && !gauge.is_storm()
    };
    let mut last_warning = String::new();
    while sleep(stopped, CHORES_EVERY) {
        while may_go_on() {
            match update_views_once(services, &mut worker, &mut may_go_on) {
                Ok(true) => {}
                Ok(false) => break,
                // No alarm, since queries work out what the worker cannot.
                Err(error) => {
                    let message = error.to_string();
                    if message != last_warning {
                        tracing::warn!("day totals are not being kept up to date: {message}");
                        last_warning = message;
                    }
                    break;
                }
            }
        }
    }
}

/// Says whether there may be more to do at once.
pub(super) fn update_views_once(
    services: &Services,
    worker: &mut Worker,
    may_go_on: impl FnMut() -> bool,
) -> ops::Result<bool> {
    let moment = services.fleet.moment();
    let is_uploading = |id: &str| {
        let device = services.fleet.register.get(id);
        device.is_some_and(|device| device.state(&moment) == State::CatchingUp)
    };
    Ok(worker.take_turn(&services.views, is_uploading, may_go_on)?)
}

fn do_chores(node: &Node, stopped: &Receiver<()>) {
    threads::lower(Priority::Background);
    let mut gauge = StormGauge::new(&node.services);
    let mut saved: Option<Instant> = None;
    let mut rest = Duration::ZERO;
    while sleep(stopped, rest) {
        if saved.is_none_or(|at| at.elapsed() > SAVE_EVERY) && node.services.save_fleet().is_ok() {
            saved = Some(Instant::now());
        }
        let outcome = chore(
            &node.services,
            if gauge.is_storm() {
                Pace::OnlyIfUrgent
            } else {
                Pace::Normal
            },
        );
        rest = if matches!(outcome, Ok(true)) {
            Duration::ZERO
        } else {
            CHORES_EVERY
        };
        let failure = outcome.err().filter(|error| !error.is_stopping());
        node.vitals.note_outcome("compaction or retention", failure);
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
    if !has_room_to_spare(services) {
        return Ok(false);
    }
    ops::events::tidy_missing_channels(services)?;
    if let Err(error) = register::release_approved(services) {
        tracing::debug!("approved devices' fixes stay held for now: {error}");
    }
    if let Err(error) = ops::depots::finish_moves(services) {
        tracing::debug!("moved devices' fixes stay held for now: {error}");
    }
    Ok(services.store.compact_once(pace, Millis::now().day())?)
}
