//! Managing tokens.

use axum::Json;
use serde::Serialize;
use utoipa::ToSchema;

use super::{Answer, JsonBody};
use crate::access::TokenView;
use crate::ops::tokens::{CreateToken, NewToken, RevokeToken};
use crate::web::access::Admin;
use crate::web::params::{IdParams, Params};

#[derive(Serialize, ToSchema)]
pub(super) struct Tokens {
    tokens: Vec<TokenView>,
}

/// The tokens, without their secrets. For an admin.
#[utoipa::path(
    get,
    path = "/api/v1/tokens",
    security(("session" = [])),
    responses((status = 200, description = "The oldest first", body = Tokens)),
)]
pub(super) async fn tokens(Admin(admin): Admin) -> Json<Tokens> {
    let mut tokens = admin
        .context
        .services()
        .access
        .accounts
        .current()
        .tokens
        .list();
    tokens.retain(|token| admin.user.groups.cover(&token.groups));
    Json(Tokens { tokens })
}

/// Makes a token. For an admin.
#[utoipa::path(
    post,
    path = "/api/v1/tokens",
    security(("session" = [])),
    request_body = CreateToken,
    responses((status = 200, description = "With its secret, this once", body = NewToken)),
)]
pub(super) async fn create_token(
    Admin(admin): Admin,
    JsonBody(new): JsonBody<CreateToken>,
) -> Answer<NewToken> {
    admin
        .edit(|services, user| Ok(Json(services.perform_for(user, new)?)))
        .await
}

/// Revokes a token. For an admin.
#[utoipa::path(
    delete,
    path = "/api/v1/tokens",
    security(("session" = [])),
    params(IdParams),
    responses((status = 200, description = "The token", body = TokenView)),
)]
pub(super) async fn revoke_token(
    Admin(admin): Admin,
    params: Params<IdParams>,
) -> Answer<TokenView> {
    let operation = RevokeToken { id: params?.0.id };
    admin
        .run(|services, user| Ok(Json(services.perform_for(user, operation)?)))
        .await
}
