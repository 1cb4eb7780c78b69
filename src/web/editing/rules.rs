//! Adding, changing and removing rules.

use axum::Json;
use serde::Serialize;
use utoipa::ToSchema;

use super::{Answer, JsonBody, Removal, RemovalParams, Versioned, check_is_new};
use crate::access::Principal;
use crate::ops::Services;
use crate::ops::rules::{PutRule, RemoveRule, RuleView};
use crate::web::access::Dispatcher;
use crate::web::params::Params;

fn current(services: &Services, user: &Principal, name: &str) -> Option<RuleView> {
    let catalogue = services.fleet.catalogue.current();
    Some(RuleView::of(catalogue.named_rule(name, &user.groups).ok()?))
}

fn save(services: &Services, user: &Principal, rule: RuleView) -> Answer<Versioned<RuleView>> {
    let operation = PutRule {
        rule,
        may_replace: true,
    };
    Ok(Json(Versioned::new(services.perform_for(user, operation)?)))
}

/// Adds a rule. For a dispatcher.
#[utoipa::path(
    post,
    path = "/api/v1/rules",
    security(("session" = [])),
    request_body = RuleView,
    responses((status = 200, description = "As it was saved", body = Versioned<RuleView>)),
)]
pub(super) async fn add_rule(
    Dispatcher(dispatcher): Dispatcher,
    JsonBody(rule): JsonBody<RuleView>,
) -> Answer<Versioned<RuleView>> {
    dispatcher
        .edit(|services, user| {
            let catalogue = services.fleet.catalogue.current();
            check_is_new(&rule.name, catalogue.rules.get(&rule.name).is_some())?;
            save(services, user, rule)
        })
        .await
}

/// Replaces a rule. For a dispatcher.
#[utoipa::path(
    put,
    path = "/api/v1/rules",
    security(("session" = [])),
    request_body = Versioned<RuleView>,
    responses((status = 200, description = "As it was saved", body = Versioned<RuleView>)),
)]
pub(super) async fn change_rule(
    Dispatcher(dispatcher): Dispatcher,
    JsonBody(rule): JsonBody<Versioned<RuleView>>,
) -> Answer<Versioned<RuleView>> {
    dispatcher
        .edit(move |services, user| {
            rule.version
                .check(current(services, user, &rule.item.name).as_ref())?;
            save(services, user, rule.item)
        })
        .await
}

/// Removes a rule. For a dispatcher.
#[utoipa::path(
    delete,
    path = "/api/v1/rules",
    security(("session" = [])),
    params(RemovalParams),
    responses((status = 200, description = "What depends on it", body = Removal)),
)]
pub(super) async fn remove_rule(
    Dispatcher(dispatcher): Dispatcher,
    params: Params<RemovalParams>,
) -> Answer<Removal> {
    let params = params?;
    dispatcher
        .edit(move |services, user| {
            let name = params.name.clone();
            params.remove(
                services,
                user,
                current(services, user, &name),
                RemoveRule { name },
            )
        })
        .await
}

#[derive(Serialize, ToSchema)]
pub(super) struct ChannelNames {
    channels: Vec<String>,
}

/// The channels that a rule can tell. For a dispatcher.
#[utoipa::path(
    get,
    path = "/api/v1/channels",
    security(("session" = [])),
    responses((status = 200, description = "Their names alone", body = ChannelNames)),
)]
pub(super) async fn channels(Dispatcher(dispatcher): Dispatcher) -> Json<ChannelNames> {
    let all = dispatcher.context.services().channels.iter();
    Json(ChannelNames {
        channels: all.map(|channel| channel.name.clone()).collect(),
    })
}
