//! Acknowledging events.

use axum::Json;
use serde::Deserialize;
use utoipa::ToSchema;

use super::{Answer, SmallJson};
use crate::events::EventId;
use crate::ops::events::{AcknowledgeEvents, Acknowledged};
use crate::web::access::Dispatcher;
use crate::web::error::ApiError;

const MOST_AT_ONCE: usize = 100;

#[derive(Deserialize, ToSchema)]
pub(super) struct EventIds {
    /// From 1 to 100. There is no "all", which could take in an SOS that nobody has seen yet.
    ids: Vec<EventId>,
}

/// Acknowledges events. For a dispatcher.
#[utoipa::path(
    post,
    path = "/api/v1/events/acknowledge",
    security(("session" = [])),
    request_body = EventIds,
    responses((status = 200, description = "Their ids", body = Acknowledged)),
)]
pub(super) async fn acknowledge_events(
    Dispatcher(dispatcher): Dispatcher,
    SmallJson(EventIds { ids }): SmallJson<EventIds>,
) -> Answer<Acknowledged> {
    if !(1..=MOST_AT_ONCE).contains(&ids.len()) {
        return Err(ApiError::invalid(format!(
            "give from 1 to {MOST_AT_ONCE} ids"
        )));
    }
    let operation = AcknowledgeEvents { ids };
    dispatcher
        .run(|services, user| Ok(Json(services.perform_for(user, operation)?)))
        .await
}
