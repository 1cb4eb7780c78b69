//! A few threads behind a short queue. Work that finds the queue full is refused at once.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crossbeam_channel::{Sender, bounded};
use tokio::sync::oneshot;

use crate::cache::Failure;
use crate::os::threads::{self, Priority};

type Job = Box<dyn FnOnce() + Send>;

pub(crate) struct Pool(Sender<Job>);

impl Pool {
    pub(crate) fn start(name: &str, threads: usize, queue: usize, priority: Priority) -> Self {
        let (sender, jobs) = bounded::<Job>(queue);
        for jobs in vec![jobs; threads] {
            threads::spawn(name, move || {
                threads::lower(priority);
                jobs.iter()
                    .for_each(|job| _ = catch_unwind(AssertUnwindSafe(job)));
            });
        }
        Self(sender)
    }

    pub(crate) fn spawn(&self, job: impl FnOnce() + Send + 'static) -> Result<(), Failure> {
        self.0.try_send(Box::new(job)).map_err(|_| {
            metrics::counter!("trackyard_queries_shed_total").increment(1);
            Failure::Busy
        })
    }

    /// The job is skipped if nobody is waiting for it by the time that its turn comes.
    pub(crate) fn run<T: Send + 'static, J: FnOnce() -> Result<T, Failure> + Send + 'static>(
        &self,
        job: J,
    ) -> impl Future<Output = Result<T, Failure>> + use<T, J> {
        let (reply, result) = oneshot::channel();
        let queued = self.spawn(move || {
            if !reply.is_closed() {
                _ = reply.send(job());
            }
        });
        async move {
            queued?;
            result.await.unwrap_or_else(|_| {
                Err(Failure::Failed("the query stopped unexpectedly".to_owned()))
            })
        }
    }
}
