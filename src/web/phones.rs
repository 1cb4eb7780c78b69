//! OsmAnd, Traccar Client and OwnTracks, on any other path of the ingest listener.
//!
//! A phone sends its queue in order and retries what is refused, so a payload that can never be used
//! gets a 200. A 4xx is only for a device that is missing or not let in.

use std::io::Read;
use std::sync::Arc;

use axum::Extension;
use axum::body::Body;
use axum::extract::RawQuery;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;

use super::error::{ApiError, Reply};
use super::fixes::INLINE_BYTES;
use super::loop_switch::LoopSwitch;
use super::{SharedContext, WebContext, body};
use crate::fix::{LaneId, Millis, check_device_id};
use crate::fleet::{Device, Sender};
use crate::ingest::{SubmitOptions, count_refusal};
use crate::protocol::osmand::Report;
use crate::protocol::{OVER_HTTP, Session, owntracks};

const MAX_BYTES: usize = 256 << 10;

fn admit(
    context: &WebContext,
    device: Option<String>,
    session: &mut Session,
) -> Result<Arc<Device>, ApiError> {
    let device =
        device.ok_or_else(|| ApiError::bad_parameter("id", "the request names no device"))?;
    check_device_id(&device).map_err(|problem| ApiError::bad_parameter("id", problem))?;
    let register = &context.services().fleet.register;
    register
        .admit(session.device.insert(device), Sender::Network)
        .map_err(|denied| {
            count_refusal("unknown_device");
            ApiError::new(StatusCode::FORBIDDEN, "unknown_device", denied)
        })
}

pub(super) async fn report(
    context: SharedContext,
    switch: Extension<LoopSwitch>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
    body: Body,
) -> Reply {
    let ingest = &context.services().ingest;
    let query = query.unwrap_or_default();
    let mut content = Vec::new();
    let body = body::receive(&headers, body, MAX_BYTES, ingest.settings.message_timeout).await?;
    if body.claimed_len() > INLINE_BYTES {
        switch.move_to(LaneId::Backfill).await;
    }
    body.reader(MAX_BYTES).read_to_end(&mut content)?;
    drop(body);
    let header = |name: &str| {
        headers
            .get(name)
            .map(|value| String::from_utf8_lossy(value.as_bytes()))
    };
    let parameter = |wanted: &str| {
        form_urlencoded::parse(query.as_bytes())
            .find(|(name, _)| name == wanted)
            .map(|(_, value)| value)
    };
    let user = header("x-limit-u").or_else(|| parameter("u"));
    let phone = header("x-limit-d").or_else(|| parameter("d"));
    let in_query = Report::from_form(&query, &[]).device();
    let is_json = content.starts_with(b"{")
        || header(header::CONTENT_TYPE.as_str())
            .is_some_and(|kind| kind.starts_with("application/json"));
    let report = if is_json && !content.is_empty() {
        Report::from_json(&content)
    } else {
        Report::from_form(&query, &content)
    };

    let mut session = Session::new(Millis::now(), None);
    let is_owntracks = match &report {
        Report::Json(message) if owntracks::is_message(message) => {
            let device = owntracks::device(message, user.as_deref(), phone.as_deref());
            if owntracks::is_location(message) {
                admit(&context, device, &mut session)?;
                owntracks::decode(&content, &mut session);
            }
            true
        }
        Report::Form(_)
            if content.is_empty() && in_query.is_none() && (is_json || user.is_some()) =>
        {
            true
        }
        Report::Garbled(_) if in_query.is_none() => {
            report.decode(None, &mut session);
            true
        }
        _ => {
            let device = admit(&context, report.device().or(in_query), &mut session)?;
            report.decode(device.profile.speed_unit, &mut session);
            false
        }
    };
    if session.parcel.batch.is_empty() {
        ingest.note_contact(&session);
    }
    let accepted = ingest
        .submit(session.parcel, SubmitOptions::network(session.now))
        .await?;
    switch.move_to(accepted.lane()).await;
    accepted.pace(OVER_HTTP).await;
    Ok(if is_owntracks {
        (
            [(header::CONTENT_TYPE, "application/json")],
            owntracks::REPLY,
        )
            .into_response()
    } else {
        ().into_response()
    })
}
