//! Moves fixes from the lanes into the store: for each lane, a thread that appends to its head and
//! one that seals it.
//!
//! Nothing here gives up. A refused fix becomes a dead letter; any other failure is retried.

mod pipe;
mod split_retry;
mod throttle;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::fix::LaneId;
use crate::os::threads::{self, Priority};
use crate::queue::{CommitError, LaneState, Offset, Queue};
use crate::store::{self, Store};
use pipe::Pipe;
use throttle::Throttle;
pub(crate) use throttle::ThrottleSettings;

const IDLE_RECHECK: Duration = Duration::from_secs(1);
const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const LONGEST_BACKOFF: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub batch_fixes: u64,
    pub head_bytes: [usize; 2],
    pub seal_after: Duration,
    pub throttle: ThrottleSettings,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Db(#[from] crate::db::Error),
    #[error(transparent)]
    Commit(#[from] CommitError),
    #[error(transparent)]
    Store(#[from] store::Error),
}

/// Reads the lanes for what segments do not keep: how and when each fix came.
pub(crate) trait LaneReader: Send + Sync {
    /// Saves all that it needs of the lane up to `cursor`, which is about to be trimmed.
    fn before_trim(&self, lane: LaneId, cursor: Offset) -> store::Result<()>;
}

pub(crate) struct Writers {
    queue: Arc<Queue>,
    pipes: [Pipe; 2],
    throttle: Mutex<Throttle>,
    /// What is being retried, and why.
    failures: Mutex<BTreeMap<String, String>>,
    live_turn_began: Mutex<Instant>,
    stopping: AtomicBool,
    threads: Mutex<Vec<JoinHandle<()>>>,
}

impl Writers {
    pub(crate) fn open(
        queue: &Arc<Queue>,
        store: &Arc<Store>,
        reader: Arc<dyn LaneReader>,
        settings: Settings,
    ) -> Result<Arc<Self>, Error> {
        let pipe = |lane| Pipe::open(queue.clone(), store.clone(), reader.clone(), lane, settings);
        Ok(Arc::new(Self {
            queue: queue.clone(),
            pipes: [pipe(LaneId::Live)?, pipe(LaneId::Backfill)?],
            throttle: Throttle::new(settings.throttle, Instant::now()).into(),
            failures: Mutex::default(),
            live_turn_began: Instant::now().into(),
            stopping: false.into(),
            threads: Mutex::default(),
        }))
    }

    pub(crate) fn start_threads(self: &Arc<Self>) {
        for lane in LaneId::BOTH {
            let sealer = self.clone();
            let appender = self.clone();
            let sealer = threads::spawn_vital(&format!("seal-{}", lane.name()), move || {
                sealer.run_sealer(lane)
            });
            let wake_sealer = sealer.thread().clone();
            let appender = threads::spawn_vital(&format!("write-{}", lane.name()), move || {
                appender.run_appender(lane, &wake_sealer)
            });
            self.threads.lock().extend([sealer, appender]);
        }
    }

    /// Gives the writers a moment. Until they have threads, the caller takes their turn.
    pub(crate) fn wait_a_turn(&self) -> Result<(), Error> {
        if self.threads.lock().is_empty() {
            return LaneId::BOTH
                .into_iter()
                .try_for_each(|lane| self.append_if_waiting(lane));
        }
        thread::sleep(Duration::from_millis(5));
        Ok(())
    }

    pub(crate) fn append_if_waiting(&self, lane: LaneId) -> Result<(), Error> {
        if self.queue.lanes[lane].state().is_to_be_written() {
            self.pipes[lane].append_batch()
        } else {
            Ok(())
        }
    }

    /// Runs `work` while no writer is making dead letters.
    pub(crate) fn between_batches<T>(&self, work: impl FnOnce() -> T) -> T {
        // A backfill batch may take long, and the live writer must not wait for it.
        let _held = [LaneId::Backfill, LaneId::Live].map(|lane| self.pipes[lane].hold());
        work()
    }

    /// Stops the threads and seals what they have written. The rest stays in the lanes.
    pub(crate) fn stop(&self) {
        self.stopping.store(true, Ordering::SeqCst);
        self.queue.lanes.iter().for_each(crate::queue::Lane::wake);
        for thread in self.threads.lock().drain(..) {
            thread.thread().unpark();
            _ = thread.join();
        }
        if let Err(error) = self.seal() {
            tracing::warn!(%error, "the heads could not be sealed; their fixes stay in the lanes");
        }
    }

    /// Puts into segments all that queries can see now.
    pub(crate) fn seal(&self) -> Result<(), Error> {
        self.pipes.iter().try_for_each(Pipe::seal)
    }

    pub(crate) fn failure(&self) -> Option<String> {
        self.failures
            .lock()
            .iter()
            .next()
            .map(|(task, cause)| format!("{task} is failing: {cause}"))
    }

    /// The live writer takes a turn every few seconds at least, even if idle, paused or failing.
    pub(crate) fn live_stuck_for(&self) -> Duration {
        self.live_turn_began.lock().elapsed()
    }

    /// The share of its time that the backfill writer allows itself.
    pub(crate) fn backfill_share(&self) -> f64 {
        self.throttle.lock().share()
    }

    /// How many fixes `drop-oldest` has given up since the start.
    pub(crate) fn dropped(&self) -> u64 {
        self.pipes.iter().map(Pipe::dropped).sum()
    }

    fn run_appender(&self, id: LaneId, sealer: &thread::Thread) {
        if id == LaneId::Backfill {
            threads::lower(Priority::Backfill);
        }
        let pipe = &self.pipes[id];
        let lane = &self.queue.lanes[id];
        self.keep_trying(&format!("writing the {} lane", id.name()), || {
            if id == LaneId::Live {
                *self.live_turn_began.lock() = Instant::now();
            }
            let state = lane.wait(IDLE_RECHECK, LaneState::is_to_be_written);
            pipe.drop_overflow()?;
            if pipe.seal_is_due() {
                sealer.unpark();
            }
            if pipe.head_is_full() {
                thread::sleep(Duration::from_millis(2));
            } else if state.is_to_be_written() {
                let started = Instant::now();
                pipe.append_batch()?;
                if id == LaneId::Backfill {
                    thread::sleep(self.rest_after(started));
                }
            }
            Ok(())
        });
    }

    fn rest_after(&self, batch_started: Instant) -> Duration {
        let live = &self.queue.lanes[LaneId::Live];
        // Slowing backfill would do nothing for a live lane that an operator has paused.
        let live_age = if live.state().paused {
            Duration::ZERO
        } else {
            live.age()
        };
        let mut throttle = self.throttle.lock();
        throttle.observe(Instant::now(), self.queue.latency(), live_age);
        throttle.rest_after(batch_started.elapsed())
    }

    fn run_sealer(&self, lane: LaneId) {
        threads::lower(Priority::Sealing);
        self.keep_trying(&format!("sealing the {} head", lane.name()), || {
            if self.pipes[lane].seal_is_due() {
                return self.pipes[lane].seal();
            }
            thread::park();
            Ok(())
        });
    }

    fn keep_trying(&self, task: &str, mut attempt: impl FnMut() -> Result<(), Error>) {
        let mut backoff = None;
        while !self.stopping.load(Ordering::SeqCst) {
            match attempt() {
                Ok(()) => {
                    if backoff.take().is_some() {
                        self.failures.lock().remove(task);
                    }
                }
                Err(error) => {
                    metrics::counter!("trackyard_store_errors_total").increment(1);
                    if self
                        .failures
                        .lock()
                        .insert(task.to_owned(), error.to_string())
                        .is_none()
                    {
                        tracing::error!(%error, "{task} failed, and will be retried");
                    }
                    thread::sleep(*backoff.insert(
                        backoff.map_or(FIRST_BACKOFF, |last| LONGEST_BACKOFF.min(last * 2)),
                    ));
                }
            }
        }
    }
}
