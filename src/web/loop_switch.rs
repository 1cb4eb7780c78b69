//! Moves an HTTP connection to the uploads' event loop while it sends old fixes or large bodies.

use crate::fix::LaneId;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;

use tokio::runtime::Handle;

/// Each request of a connection carries it.
#[derive(Clone, Default)]
pub(crate) struct LoopSwitch {
    is_uploading: Arc<AtomicBool>,
}

impl LoopSwitch {
    fn lane(&self) -> LaneId {
        if self.is_uploading.load(Ordering::Relaxed) {
            LaneId::Backfill
        } else {
            LaneId::Live
        }
    }

    /// Returns on that lane's event loop.
    pub(super) async fn move_to(&self, lane: LaneId) {
        if self.lane() != lane {
            self.is_uploading
                .store(lane == LaneId::Backfill, Ordering::Relaxed);
            tokio::task::yield_now().await;
        }
    }

    /// Call it on the live event loop.
    pub(crate) async fn drive(
        self,
        connection: impl Future<Output = ()> + Send + 'static,
        uploads: Handle,
    ) {
        let mut unfinished = Some(Box::pin(connection));
        while let Some(connection) = unfinished {
            let lane = self.lane();
            let running = self.clone().run_while_in(lane, connection);
            unfinished = match lane {
                LaneId::Live => running.await,
                LaneId::Backfill => uploads.spawn(running).await.ok().flatten(),
            };
        }
    }

    /// Returns the connection unless it has ended.
    async fn run_while_in<F: Future>(
        self,
        lane: LaneId,
        mut connection: Pin<Box<F>>,
    ) -> Option<Pin<Box<F>>> {
        let has_ended = poll_fn(|context| match connection.as_mut().poll(context) {
            Poll::Ready(_) => Poll::Ready(true),
            Poll::Pending if self.lane() != lane => Poll::Ready(false),
            Poll::Pending => Poll::Pending,
        });
        (!has_ended.await).then_some(connection)
    }
}
