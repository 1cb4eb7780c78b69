//! The threads behind events: one for live fixes, one for late ones, one for silences, and one for each channel.

use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;

use super::Node;
use super::upkeep::sleep;
use crate::config::Service;
use crate::events::{Events, REWORKS_PER_TURN, SilenceTimer};
use crate::fix::LaneId;
use crate::notify::Delivery;
use crate::os::threads::{self, Priority};
use crate::store;

/// Live fixes gather for this long, so that their events share a write.
const LIVE_REST: Duration = Duration::from_millis(50);
const LATE_REST: Duration = Duration::from_millis(100);
/// An SOS in a backlog waits no longer for reworks, nor they for the backlog.
const LATE_TURN: Duration = Duration::from_millis(250);
const SILENCES_EVERY: Duration = Duration::from_secs(1);
const AFTER_A_FAILURE: Duration = Duration::from_secs(1);

/// Takes turns until the node stops. A turn says whether there may be more to do at once.
fn keep_going(
    node: &Node,
    stopped: &Receiver<()>,
    task: &'static str,
    rest: Duration,
    mut turn: impl FnMut() -> store::Result<bool>,
) {
    loop {
        let outcome = turn();
        node.vitals.note_outcome(task, outcome.as_ref().err());
        let rest = match outcome {
            Ok(true) => Duration::ZERO,
            Ok(false) => rest,
            Err(_) => AFTER_A_FAILURE,
        };
        if !sleep(stopped, rest) {
            return;
        }
    }
}

pub(super) fn watch_live_fixes(node: &Node, stopped: &Receiver<()>) {
    let turn = || node.services.events.follow(LaneId::Live);
    keep_going(node, stopped, "finding live events", LIVE_REST, turn);
}

pub(super) fn watch_late_fixes(node: &Node, stopped: &Receiver<()>) {
    threads::lower(Priority::BelowLive);
    let turn = || take_a_late_turn(&node.services.events);
    keep_going(node, stopped, "finding late events", LATE_REST, turn);
}

fn take_a_late_turn(events: &Events) -> store::Result<bool> {
    let began = Instant::now();
    while events.follow(LaneId::Backfill)? && began.elapsed() < LATE_TURN {}
    let has_more_to_read = began.elapsed() >= LATE_TURN;
    let began = Instant::now();
    let due = events.due_for_rework();
    for device in &due {
        if began.elapsed() >= LATE_TURN {
            return Ok(true);
        }
        events.rework(device)?;
    }
    Ok(has_more_to_read || due.len() == REWORKS_PER_TURN)
}

pub(super) fn watch_silences(node: &Node, stopped: &Receiver<()>) {
    threads::lower(Priority::BelowLive);
    let events = &node.services.events;
    let mut timer = None;
    keep_going(node, stopped, "finding silences", SILENCES_EVERY, || {
        let opened = timer
            .take()
            .map_or_else(|| SilenceTimer::open(events), Ok)?;
        timer.insert(opened).take_turn(events)?;
        Ok(false)
    });
}

pub(super) fn deliver(node: &Node, channel: &str, stopped: &Receiver<()>) {
    // A link names the port that the app has been given.
    while node.services.ingest.listening.get().is_none() {
        if !sleep(stopped, LIVE_REST) {
            return;
        }
    }
    let services = &node.services;
    let delivery = Delivery {
        channel: services
            .channels
            .named(channel)
            .expect("it is in the settings"),
        events: &services.events,
        queries: &services.queries,
        db: &services.db,
        app_url: app_url(node),
    };
    let stopped = stopped.clone();
    let until_stopped = async {
        tokio::select! {
            () = delivery.run() => {}
            _ = tokio::task::spawn_blocking(move || stopped.recv()) => {}
        }
    };
    threads::block_on(until_stopped).expect("the system has files to spare at a start");
}

fn app_url(node: &Node) -> String {
    let url = node.config.app_url(node.address_of(Service::Web));
    url.unwrap_or_default()
}
