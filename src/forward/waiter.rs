//! Lets a destination's thread wait for the network, within its bandwidth and until the server stops.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use crossbeam_channel::{Receiver, RecvTimeoutError};
use tokio::runtime::{Builder, Runtime};

const STOP_NOTICED_WITHIN: Duration = Duration::from_millis(100);

pub(crate) struct Waiter {
    runtime: Option<Runtime>,
    stopped: Receiver<()>,
    bytes_per_second: Option<u64>,
}

impl Waiter {
    pub(crate) fn new(stopped: Receiver<()>, bytes_per_second: Option<u64>) -> Result<Self> {
        Ok(Self {
            runtime: Some(Builder::new_current_thread().enable_all().build()?),
            stopped,
            bytes_per_second,
        })
    }

    /// Fails once the server is stopping.
    pub(crate) fn rest(&self, duration: Duration) -> Result<()> {
        let is_running = self.stopped.recv_timeout(duration) == Err(RecvTimeoutError::Timeout);
        ensure!(is_running, "the server is stopping");
        Ok(())
    }

    /// Runs one request, and then rests for what is left of the time that its bytes may take. `work` also
    /// gives their number.
    pub(super) fn transfer<T>(&self, work: impl Future<Output = Result<(T, usize)>>) -> Result<T> {
        let started = Instant::now();
        let runtime = self.runtime.as_ref().expect("it is there until the drop");
        let (outcome, bytes) = runtime.block_on(async {
            let mut work = std::pin::pin!(work);
            loop {
                self.rest(Duration::ZERO)?;
                if let Ok(outcome) = tokio::time::timeout(STOP_NOTICED_WITHIN, &mut work).await {
                    return outcome;
                }
            }
        })?;
        if let Some(rate) = self.bytes_per_second {
            let due = Duration::from_secs_f64(bytes as f64 / rate as f64);
            self.rest(due.saturating_sub(started.elapsed()))?;
        }
        Ok(outcome)
    }
}

/// A name that is still being looked up is not waited for.
impl Drop for Waiter {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
