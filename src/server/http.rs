//! Serves one HTTP connection.

use std::time::Duration;

use axum::Router;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::web::LoopSwitch;

const MAX_HEAD_BYTES: usize = 32 << 10;

/// `head_timeout` is also how long an idle connection is kept.
pub(super) async fn serve_http(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    router: Router,
    head_timeout: Option<Duration>,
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
        router.call(request)
    });
    _ = builder
        .serve_connection(TokioIo::new(stream), service)
        .await;
}
