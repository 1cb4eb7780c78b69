//! OsmAnd, Traccar Client, OwnTracks and Traccar's forwarding, on any other path of the ingest listener.
//!
//! A phone sends its queue in order and retries what is refused, so a payload that can never be used
//! gets a 200. A 4xx is only for a device that is missing or not let in.

use std::borrow::Cow;
use std::io::Read;
use std::sync::Arc;

use axum::Extension;
use axum::body::Body;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;

use super::error::{ApiError, Reply};
use super::fixes::INLINE_BYTES;
use super::loop_switch::LoopSwitch;
use super::{IngestContext, body};
use crate::fix::{LaneId, Millis, check_device_id};
use crate::fleet::{Cause, Device, Trouble};
use crate::ingest::{Ingest, Peer, SubmitOptions, count_chatter};
use crate::protocol::osmand::{self, Report};
use crate::protocol::{Protocol, Session, owntracks, traccar};

const MAX_BYTES: usize = 256 << 10;

/// A request, as far as it can be read without letting its sender in.
pub(super) struct Message<'a> {
    head: &'a Parts,
    content: &'a [u8],
    report: Report,
    protocol: &'static Protocol,
    pub device: Option<String>,
}

/// What `connections --failed` shows of a request. Its query may hold a token.
pub(super) fn opening_of(head: &Parts) -> Vec<u8> {
    format!("{} {}", head.method, head.uri.path()).into_bytes()
}

impl<'a> Message<'a> {
    pub(super) fn read(head: &'a Parts, content: &'a [u8]) -> Self {
        let query = head.uri.query().unwrap_or_default();
        let header = |name: &str| {
            let value = head.headers.get(name);
            value.map(|value| String::from_utf8_lossy(value.as_bytes()))
        };
        let parameter = |wanted: &str| -> Option<Cow<'_, str>> {
            let mut pairs = form_urlencoded::parse(query.as_bytes());
            pairs
                .find(|(name, _)| name == wanted)
                .map(|(_, value)| value)
        };
        let user = header("x-limit-u").or_else(|| parameter("u"));
        let phone = header("x-limit-d").or_else(|| parameter("d"));
        let in_query = Report::from_form(query, &[]).device();
        let is_json = content.starts_with(b"{")
            || header(header::CONTENT_TYPE.as_str())
                .is_some_and(|kind| kind.starts_with("application/json"));
        let report = if is_json && !content.is_empty() {
            Report::from_json(content)
        } else {
            Report::from_form(query, content)
        };
        let is_blank = content.is_empty() && (is_json || user.is_some());
        let (protocol, device) = match &report {
            Report::Json(json) if owntracks::is_message(json) => {
                let device = owntracks::device(json, user.as_deref(), phone.as_deref());
                (&owntracks::PROTOCOL, device)
            }
            Report::Json(json) if traccar::is_message(json) && in_query.is_none() => {
                (&traccar::PROTOCOL, traccar::device(json))
            }
            Report::Form(_) if is_blank && in_query.is_none() => (&owntracks::PROTOCOL, None),
            Report::Garbled(_) if in_query.is_none() => (&owntracks::PROTOCOL, None),
            _ => (&osmand::PROTOCOL, report.device().or(in_query)),
        };
        Self {
            head,
            content,
            report,
            protocol,
            device,
        }
    }

    fn is_owntracks(&self) -> bool {
        self.protocol.source == owntracks::PROTOCOL.source
    }

    fn decode(&self, ingest: &Ingest, peer: Peer) -> Result<Session, ApiError> {
        let mut session = Session::new(Millis::now(), None);
        let has_id = self
            .device
            .as_deref()
            .is_some_and(|id| check_device_id(id).is_ok());
        match &self.report {
            Report::Json(json) if self.protocol.source == traccar::PROTOCOL.source => {
                if has_id && traccar::has_position(json) {
                    self.let_in(ingest, peer, &mut session)?;
                }
                traccar::decode(json, self.content, &mut session);
            }
            Report::Json(json) if self.is_owntracks() => {
                // Only a location is ever refused.
                let is_let_in = if owntracks::is_location(json) {
                    self.let_in(ingest, peer, &mut session).map(|_| true)?
                } else {
                    owntracks::is_unsupported(json)
                        && (!has_id || self.let_in(ingest, peer, &mut session).is_ok())
                };
                if is_let_in {
                    owntracks::decode(self.content, &mut session);
                }
            }
            Report::Form(_) if self.is_owntracks() => {}
            Report::Garbled(_) if self.is_owntracks() => self.report.decode(None, &mut session),
            report => {
                let device = self.let_in(ingest, peer, &mut session)?;
                report.decode(device.profile.speed_unit, &mut session);
            }
        }
        Ok(session)
    }

    fn let_in(
        &self,
        ingest: &Ingest,
        peer: Peer,
        session: &mut Session,
    ) -> Result<Arc<Device>, ApiError> {
        let opening = opening_of(self.head);
        let named = self
            .device
            .as_deref()
            .ok_or("the request names no device".to_owned());
        let id = named.and_then(|id| check_device_id(id).map(|()| id));
        let id = id.map_err(|problem| {
            ingest.note_failure(
                peer,
                None,
                Trouble::such_as(Cause::NoId, &problem),
                &opening,
            );
            ApiError::bad_parameter("id", problem)
        })?;
        let device = ingest
            .let_in(id, self.protocol.source, peer, &opening)
            .map_err(|denied| ApiError::new(StatusCode::FORBIDDEN, "unknown_device", denied))?;
        session.device = Some(id.to_owned());
        Ok(device)
    }
}

pub(super) async fn report(
    context: IngestContext,
    switch: Extension<LoopSwitch>,
    Extension(peer): Extension<Peer>,
    head: Parts,
    body: Body,
) -> Reply {
    let ingest = &context.services().ingest;
    let mut content = Vec::new();
    let timeout = ingest.settings.message_timeout;
    let body = body::receive(&head.headers, body, MAX_BYTES, timeout).await?;
    if body.claimed_len() > INLINE_BYTES {
        switch.move_to(LaneId::Backfill).await;
    }
    body.reader(MAX_BYTES).read_to_end(&mut content)?;
    drop(body);
    let message = Message::read(&head, &content);
    let session = message.decode(ingest, peer)?;
    if session.parcel.is_empty() {
        count_chatter(message.protocol, 1);
        ingest.note_contact(&session);
    }
    let submitted = ingest.submit(session.parcel, SubmitOptions::network(session.now));
    let accepted = submitted
        .await
        .inspect_err(|refusal| ingest.note_refusal(session.device.as_deref(), refusal))?;
    switch.move_to(accepted.lane()).await;
    accepted.pace(message.protocol.resending).await;
    Ok(if message.is_owntracks() {
        let content_type = [(header::CONTENT_TYPE, "application/json")];
        (content_type, owntracks::REPLY).into_response()
    } else {
        ().into_response()
    })
}
