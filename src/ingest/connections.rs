//! Accepts connections while there are files to spare. The rest wait in the listen queue.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;

/// For RocksDB, segments being read and written, and the admin socket.
const STORAGE_FILES: u64 = 384;
/// A peer that takes nothing of what it is sent for this long is dropped by the kernel.
const SEND_TIMEOUT: Duration = Duration::from_secs(60);
/// The kernel would otherwise take megabytes at a time, and a slow reader would look like a stalled one.
const UNSENT_BYTES: u32 = 128 << 10;

#[derive(Clone, Copy)]
pub(crate) enum Share {
    Trackers,
    Readers,
}

pub(crate) struct Connections {
    limit: usize,
    all: Arc<Semaphore>,
    /// Neither kind can take every place from the other.
    shares: [Arc<Semaphore>; 2],
}

impl Connections {
    pub(crate) fn new(at_most: usize) -> Self {
        let files = crate::os::threads::raise_open_files();
        let limit = at_most.min((files - STORAGE_FILES.min(files / 2)) as usize);
        let shares = [limit - limit.div_ceil(50), limit * 3 / 5]
            .map(|places| Arc::new(Semaphore::new(places)));
        Self {
            limit,
            all: Arc::new(Semaphore::new(limit)),
            shares,
        }
    }

    pub(crate) fn open(&self) -> usize {
        self.limit - self.all.available_permits()
    }

    /// Runs `serve` in a task of its own for each connection, until this future is dropped.
    pub(crate) async fn accept<F>(
        &self,
        listener: &TcpListener,
        share: Share,
        serve: impl Fn(TcpStream, SocketAddr) -> F,
    ) where
        F: Future<Output = ()> + Send + 'static,
    {
        loop {
            let accepted = listener.accept().await;
            // Each listener holds at most one connection that has no place yet.
            let places = (
                self.shares[share as usize].clone().acquire_owned().await,
                self.all.clone().acquire_owned().await,
            );
            match accepted {
                Ok((stream, address)) => {
                    _ = stream.set_nodelay(true);
                    _ = socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(SEND_TIMEOUT));
                    _ = socket2::SockRef::from(&stream).set_tcp_notsent_lowat(UNSENT_BYTES);
                    let serving = Box::pin(serve(stream, address));
                    tokio::spawn(async move {
                        serving.await;
                        drop(places);
                    });
                }
                Err(error) => {
                    tracing::warn!(%error, "a connection could not be accepted");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        }
    }
}
