//! Acknowledging events, and looking after the channels.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Error, Operation, Reporter, Result, Services};
use crate::events::EventId;
use crate::notify;

#[derive(Serialize, Deserialize)]
pub(crate) struct AcknowledgeEvents {
    /// None means every urgent one that waits for it.
    pub ids: Vec<EventId>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct Acknowledged {
    pub acknowledged: Vec<EventId>,
}

impl Operation for AcknowledgeEvents {
    type Answer = Acknowledged;

    fn run(self, services: &Services, _: &mut Reporter<'_>) -> Result<Acknowledged> {
        let tombstone = services.store.tombstones().current().last_number;
        let ids = match self.ids.is_empty() {
            true => services.events.ledger.unacknowledged()?,
            false => self.ids,
        };
        let find = |&id: &EventId| {
            let entry = services.queries.event_with_id(id)?;
            entry.ok_or_else(|| unknown_event(id))
        };
        let entries = ids.iter().map(find).collect::<Result<_>>()?;
        services.events.acknowledge(entries, tombstone)?;
        Ok(Acknowledged { acknowledged: ids })
    }
}

pub(super) fn unknown_event(id: EventId) -> Error {
    Error::NotFound(format!(
        "no event has the id {id}: `trackyard events` shows them"
    ))
}

#[derive(Serialize, Deserialize)]
pub(crate) struct TestChannel {
    pub channel: String,
}

impl Operation for TestChannel {
    type Answer = Self;

    fn run(self, services: &Services, _: &mut Reporter<'_>) -> Result<Self> {
        let channel = services
            .channels
            .named(&self.channel)
            .map_err(Error::Invalid)?;
        let failed = |error| Error::Invalid(format!("{} took no message: {error:#}", self.channel));
        channel.send_a_trial().map_err(failed)?;
        Ok(self)
    }
}

/// A channel that has left the settings keeps its notices for as long as a rule names it, up to the
/// usual limit.
pub(crate) fn tidy_missing_channels(services: &Services) -> Result<()> {
    let Services {
        events,
        channels,
        fleet,
        ..
    } = services;
    let catalogue = fleet.catalogue.current();
    for name in events
        .undelivered
        .waiting()
        .keys()
        .filter(|name| channels.named(name).is_err())
    {
        match catalogue
            .rules
            .iter()
            .any(|rule| rule.channels.contains(name))
        {
            true => _ = events.undelivered.trim(name, notify::USUAL_LIMIT.into())?,
            false => events.discard_notices(name)?,
        }
    }
    Ok(())
}
