//! Pausing a lane's writer, and waiting for the writers to catch up.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::{Error, Operation, Reporter, Result, Services};
use crate::fix::LaneId;
use crate::queue::Lane;
use crate::store;

/// How long a writer that is failing may make no progress before that is the answer.
const FAILURE_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
pub(crate) struct Pause {
    pub lane: LaneId,
    pub paused: bool,
}

impl Operation for Pause {
    type Answer = Self;

    fn run(self, services: &Services, _: &mut Reporter<'_>) -> Result<Self> {
        services.queue.lanes[self.lane].set_paused(self.paused);
        Ok(self)
    }
}

/// Waits until queries see all that has been acknowledged.
#[derive(Serialize, Deserialize)]
pub(crate) struct Drain {
    /// None for both.
    pub lane: Option<LaneId>,
}

impl Operation for Drain {
    type Answer = ();

    fn run(self, services: &Services, reporter: &mut Reporter<'_>) -> Result<()> {
        let is_meant = |lane: &Lane| self.lane.is_none_or(|meant| meant == lane.id);
        drain(services, is_meant, |done, total| {
            reporter.progress(done, total)
        })
    }
}

/// Waits until queries see all that some lanes hold now, or until `progress` fails.
pub(crate) fn drain(
    Services {
        queue,
        writers,
        store,
        ..
    }: &Services,
    which: impl Fn(&Lane) -> bool,
    mut progress: impl FnMut(u64, u64) -> Result<()>,
) -> Result<()> {
    let chosen = queue.lanes.iter().filter(|lane| which(lane));
    let goals: Vec<_> = chosen.map(|lane| (lane, lane.state().tail.fixes)).collect();
    let fixes_left = || {
        goals
            .iter()
            .map(|(lane, tail)| tail.saturating_sub(lane.state().written.fixes))
            .sum()
    };
    let total: u64 = fixes_left();
    let mut left = total;
    let mut last_moved = Instant::now();
    while left > 0 {
        if store.is_stopping() {
            return Err(store::Error::Stopping.into());
        }
        progress(total - left, total)?;
        writers.wait_a_turn()?;
        if fixes_left() < left {
            left = fixes_left();
            last_moved = Instant::now();
        } else if let Some(failure) = writers.failure()
            && last_moved.elapsed() > FAILURE_PATIENCE
        {
            return Err(Error::WriterFailing(failure));
        }
    }
    Ok(())
}

/// What waits in a paused lane stays there.
pub(crate) fn drain_unless_paused(services: &Services, reporter: &mut Reporter<'_>) -> Result<()> {
    drain(
        services,
        |lane| !lane.state().paused,
        |done, total| reporter.progress(done, total),
    )
}

pub(super) fn drain_even_if_paused(services: &Services, reporter: &mut Reporter<'_>) -> Result<()> {
    let _unpaused = services.queue.lanes.each_ref().map(Lane::unpause_for_now);
    drain(
        services,
        |_| true,
        |done, total| reporter.progress(done, total),
    )
}
