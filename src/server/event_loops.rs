//! Live trackers, trackers that are uploading their buffers, and readers each have an event loop,
//! the last two at a lower priority, as have TLS handshakes. So no crowd is ever ahead of a live packet.

use std::io;
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};

use crate::os::threads::{self, Priority};

pub(super) struct EventLoops {
    pub live: Runtime,
    pub uploads: Runtime,
    pub readers: Runtime,
    /// Only with TLS.
    pub handshakes: Option<Runtime>,
}

impl EventLoops {
    pub(super) fn start(has_tls: bool) -> io::Result<Self> {
        let handshakes = || event_loop("handshakes", Some(Priority::BelowLive));
        Ok(Self {
            live: event_loop("ingest", None)?,
            uploads: event_loop("uploads", Some(Priority::Backfill))?,
            readers: event_loop("web", Some(Priority::BelowLive))?,
            handshakes: has_tls.then(handshakes).transpose()?,
        })
    }

    /// Whatever is not acknowledged by now is sent again.
    pub(super) fn stop(self) {
        self.readers.shutdown_background();
        if let Some(handshakes) = self.handshakes {
            handshakes.shutdown_background();
        }
        self.live.shutdown_timeout(Duration::from_secs(1));
        self.uploads.shutdown_timeout(Duration::from_secs(1));
    }
}

pub(super) fn event_loop(name: &str, priority: Option<Priority>) -> io::Result<Runtime> {
    let threads = std::thread::available_parallelism()
        .map_or(2, usize::from)
        .min(8);
    Builder::new_multi_thread()
        .worker_threads(threads)
        .max_blocking_threads(64)
        .thread_name(name)
        .on_thread_start(move || priority.into_iter().for_each(threads::lower))
        .enable_all()
        .build()
}

pub(super) async fn every(period: Duration, action: impl Fn()) {
    loop {
        action();
        tokio::time::sleep(period).await;
    }
}
