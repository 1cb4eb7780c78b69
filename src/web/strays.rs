//! Notes requests that were meant to bring fixes, but lacked a token or TLS, or came to the wrong listener.

use std::io::Read;
use std::time::Duration;

use axum::extract::Request;
use axum::http::Method;

use super::body;
use super::phones::{Message, opening_of};
use crate::fleet::{Cause, Trouble};
use crate::ingest::{Ingest, Peer};

/// A stranger's body is read only to learn whose it is, so it gets little room and time.
const MAX_BYTES: usize = 8 << 10;
const PATIENCE: Duration = Duration::from_secs(1);

/// Consumes a request that is being refused.
async fn note(ingest: &Ingest, request: Request, trouble: Trouble) {
    let (head, body) = request.into_parts();
    let mut content = Vec::new();
    if let Ok(body) = body::receive(&head.headers, body, MAX_BYTES, PATIENCE).await {
        _ = body.reader(MAX_BYTES).read_to_end(&mut content);
    }
    let device = Message::read(&head, &content).device;
    if let Some(peer) = head.extensions.get::<Peer>() {
        ingest.note_failure(*peer, device.as_deref(), trouble, &opening_of(&head));
    }
}

pub(super) async fn note_missing_token(ingest: &Ingest, request: Request) {
    note(ingest, request, Trouble::new(Cause::MissingToken)).await;
}

pub(super) async fn note_plain_http(ingest: &Ingest, request: Request) {
    let trouble = Trouble::such_as(Cause::TlsFailed, "it sent plain HTTP");
    note(ingest, request, trouble).await;
}

/// For the web listener, whose page a phone would take for an acknowledgement.
pub(super) fn brings_fixes(request: &Request) -> bool {
    let query = request.uri().query().unwrap_or_default();
    let has =
        |wanted: &str| form_urlencoded::parse(query.as_bytes()).any(|(name, _)| name == wanted);
    request.uri().path() == "/" && (request.method() == Method::POST || (has("id") && has("lat")))
}

pub(super) async fn note_wrong_port(ingest: &Ingest, request: Request) {
    if let Some(peer) = request.extensions().get::<Peer>() {
        let trouble = ingest.wrong_port_for_http(*peer);
        note(ingest, request, trouble).await;
    }
}
