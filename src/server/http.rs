//! Serves one HTTP connection.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use super::tls::{self, Https};
use crate::fleet::{Cause, Trouble};
use crate::ingest::{Ingest, Peer};
use crate::protocol::OPENING_BYTES;
use crate::web::LoopSwitch;

const MAX_HEAD_BYTES: usize = 32 << 10;

/// Looks at the first bytes before it serves them, since a tracker may have been given this port.
pub(super) async fn serve_network(
    ingest: Arc<Ingest>,
    stream: TcpStream,
    peer: Peer,
    router: Router,
    https: Option<Https>,
    switch: Option<LoopSwitch>,
) {
    let timeout = ingest.settings.message_timeout;
    if tokio::time::timeout(timeout, stream.peek(&mut [0]))
        .await
        .is_err()
    {
        return;
    }
    let mut opening = vec![0; OPENING_BYTES];
    let len = stream.peek(&mut opening).await.unwrap_or(0);
    opening.truncate(len);
    if let Some(https) = https.as_ref().filter(|_| tls::may_begin(&opening)) {
        // Boxed, so that a plain connection does not pay for the room that this takes.
        return Box::pin(async move {
            if let Some(stream) = https.accept(stream, peer).await {
                serve_http(stream, router, Some(timeout), Some(peer), switch).await;
            }
        })
        .await;
    }
    if !may_begin_http(&opening) && !ingest.note_if_wrong_port(peer, &opening) {
        ingest.note_failure(peer, None, Trouble::new(Cause::UnknownProtocol), &opening);
    }
    drop(opening);
    let router = https.map_or(router, |https| https.for_plain_requests());
    serve_http(stream, router, Some(timeout), Some(peer), switch).await;
}

/// With a method, or the start of one.
fn may_begin_http(opening: &[u8]) -> bool {
    let mut method = opening
        .trim_ascii_start()
        .iter()
        .take_while(|byte| **byte != b' ');
    method.all(u8::is_ascii_uppercase)
}

/// `head_timeout` is also how long an idle connection is kept.
pub(super) async fn serve_http(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    router: Router,
    head_timeout: Option<Duration>,
    peer: Option<Peer>,
    switch: Option<LoopSwitch>,
) {
    let mut builder = http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(head_timeout);
    if head_timeout.is_some() {
        builder.max_buf_size(MAX_HEAD_BYTES);
        // A modem closes its half once it has sent the request, and still waits for the reply.
        builder.half_close(true);
    }
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |mut request: Request<Incoming>| {
        if let Some(switch) = &switch {
            request.extensions_mut().insert(switch.clone());
        }
        if let Some(peer) = peer {
            request.extensions_mut().insert(peer);
        }
        router.call(request)
    });
    _ = builder
        .serve_connection(TokioIo::new(stream), service)
        .await;
}
