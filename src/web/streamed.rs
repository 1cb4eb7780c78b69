//! A response body that a thread writes while the reader takes it, a few chunks ahead at most.

use std::io::{self, Write};
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use tokio::runtime::Handle;
use tokio::sync::mpsc;

const CHUNK_BYTES: usize = 64 << 10;
const CHUNKS_AHEAD: usize = 4;

pub(super) struct BodyWriter {
    /// None marks a proper end.
    chunks: mpsc::Sender<Option<Bytes>>,
    patience: Option<Duration>,
    runtime: Handle,
}

/// If the writer is dropped without [`BodyWriter::finish`], the connection is broken off, so that
/// no reader takes a part for the whole. `patience` is how long a write waits for the reader.
pub(super) fn channel(patience: Option<Duration>) -> (BodyWriter, Body) {
    let (chunks, receiver) = mpsc::channel(CHUNKS_AHEAD);
    let body = futures_util::stream::unfold(receiver, |mut receiver| async {
        let chunk = match receiver.recv().await {
            Some(chunk) => Ok(chunk?),
            None => {
                // An error discards what the connection has buffered, so that is sent first.
                tokio::time::sleep(Duration::from_millis(100)).await;
                Err(io::Error::other("the answer was cut short"))
            }
        };
        Some((chunk, receiver))
    });
    (
        BodyWriter {
            chunks,
            patience,
            runtime: Handle::current(),
        },
        Body::from_stream(body),
    )
}

impl BodyWriter {
    fn send(&self, chunk: Option<Bytes>) -> io::Result<()> {
        let sent = match self.patience {
            Some(patience) => self
                .runtime
                .block_on(self.chunks.send_timeout(chunk, patience))
                .is_ok(),
            None => self.chunks.blocking_send(chunk).is_ok(),
        };
        if sent {
            Ok(())
        } else {
            Err(io::ErrorKind::BrokenPipe.into())
        }
    }

    /// Returns a test of whether anybody still waits for the answer.
    pub(super) fn watch_reader(&self) -> impl Fn() -> bool + use<> {
        let chunks = self.chunks.clone();
        move || !chunks.is_closed()
    }

    pub(super) fn finish(self) {
        _ = self.send(None);
    }
}

impl Write for BodyWriter {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        let chunk = &data[..data.len().min(CHUNK_BYTES)];
        self.send(Some(Bytes::copy_from_slice(chunk)))
            .map(|()| chunk.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
