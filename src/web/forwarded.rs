//! What depots forward, and what `import` reads from a lake. These routes are between two copies of
//! this program, and are no API.

use std::time::Duration;

use axum::Extension;
use axum::body::Body;
use axum::extract::Path;
use axum::http::HeaderMap;
use bytes::Bytes;

use super::access::{Reader, depot_of};
use super::error::ApiError;
use super::loop_switch::LoopSwitch;
use super::{IngestContext, WebContext, body};
use crate::fix::LaneId;
use crate::fleet::check_depot_name;
use crate::forward::message::{self, Message};
use crate::ops::Services;
use crate::ops::depots::{self, Way};
use crate::protocol::OVER_HTTP;

/// A large register over a slow link.
const BODY_TIMEOUT: Duration = Duration::from_secs(600);

async fn answer(
    context: &WebContext,
    depot: String,
    way: Way,
    body: impl AsRef<[u8]> + Send + 'static,
) -> Result<Vec<u8>, ApiError> {
    let take_in = move |services: &Services| {
        Ok(
            match message::decode(body.as_ref()).map_err(ApiError::bad_body)? {
                Message::Hello => (message::encode(&depots::welcome(services, &depot)?), None),
                Message::Delivery(delivery) => {
                    let (taken, accepted) = depots::receive(services, &depot, way, *delivery)?;
                    (message::encode(&taken), Some(accepted))
                }
            },
        )
    };
    let (answer, accepted) = context.run_on(&context.depots, take_in).await?;
    if let Some(accepted) = accepted {
        accepted.pace(OVER_HTTP).await;
    }
    Ok(answer)
}

/// On the ingest listener, where it has a guard of its own.
pub(super) async fn from_a_depot(
    context: IngestContext,
    switch: Extension<LoopSwitch>,
    headers: HeaderMap,
    body: Body,
) -> Result<Vec<u8>, ApiError> {
    let depot = depot_of(&context, &headers)?;
    switch.move_to(LaneId::Backfill).await;
    let body = body::receive(&headers, body, body::MAX_BYTES, BODY_TIMEOUT).await?;
    answer(&context, depot, Way::Link, body).await
}

/// On the admin socket.
pub(super) async fn from_a_lake(
    reader: Reader,
    Path(depot): Path<String>,
    body: Bytes,
) -> Result<Vec<u8>, ApiError> {
    check_depot_name(&depot).map_err(ApiError::invalid)?;
    answer(&reader, depot, Way::Import, body).await
}
