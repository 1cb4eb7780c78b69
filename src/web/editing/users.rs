//! Managing users. An admin who is held to groups knows only of those who are held to some of the same.

use axum::Json;
use serde::Serialize;
use utoipa::ToSchema;

use super::{Answer, JsonBody, Removal, RemovalParams, Versioned, check_is_new};
use crate::access::{Principal, UserView};
use crate::ops::Services;
use crate::ops::users::{AddUser, RemoveUser, SetUser};
use crate::web::access::Admin;
use crate::web::params::Params;

fn current(services: &Services, admin: &Principal, name: &str) -> Option<UserView> {
    let user = services.access.accounts.current().users.get(name)?.view();
    admin.groups.cover(&user.groups).then_some(user)
}

#[derive(Serialize, ToSchema)]
pub(super) struct Users {
    users: Vec<Versioned<UserView>>,
}

/// Who can sign in. For an admin.
#[utoipa::path(
    get,
    path = "/api/v1/users",
    security(("session" = [])),
    responses((status = 200, description = "In order of name", body = Users)),
)]
pub(super) async fn users(Admin(admin): Admin) -> Json<Users> {
    let accounts = admin.context.services().access.accounts.current();
    let visible = accounts
        .users
        .iter()
        .filter(|user| admin.user.groups.cover(&user.groups));
    Json(Users {
        users: visible.map(|user| Versioned::new(user.view())).collect(),
    })
}

/// Adds a user. For an admin.
#[utoipa::path(
    post,
    path = "/api/v1/users",
    security(("session" = [])),
    request_body = AddUser,
    responses((status = 200, description = "As it was saved", body = Versioned<UserView>)),
)]
pub(super) async fn add_user(
    Admin(admin): Admin,
    JsonBody(new): JsonBody<AddUser>,
) -> Answer<Versioned<UserView>> {
    admin
        .edit(|services, admin| {
            let accounts = services.access.accounts.current();
            check_is_new(&new.name, accounts.users.get(&new.name).is_some())?;
            Ok(Json(Versioned::new(services.perform_for(admin, new)?)))
        })
        .await
}

/// Changes another user's role, groups or password. For an admin.
#[utoipa::path(
    put,
    path = "/api/v1/users",
    security(("session" = [])),
    request_body = Versioned<SetUser>,
    responses((status = 200, description = "As it was saved", body = Versioned<UserView>)),
)]
pub(super) async fn change_user(
    Admin(admin): Admin,
    JsonBody(change): JsonBody<Versioned<SetUser>>,
) -> Answer<Versioned<UserView>> {
    admin
        .edit(move |services, admin| {
            change
                .version
                .check(current(services, admin, &change.item.name).as_ref())?;
            // One's own password is changed where the old one is asked for.
            admin.check_is_not(&change.item.name)?;
            Ok(Json(Versioned::new(
                services.perform_for(admin, change.item)?,
            )))
        })
        .await
}

/// Removes another user, and ends their sessions. For an admin.
#[utoipa::path(
    delete,
    path = "/api/v1/users",
    security(("session" = [])),
    params(RemovalParams),
    responses((status = 200, description = "What depends on it", body = Removal)),
)]
pub(super) async fn remove_user(
    Admin(admin): Admin,
    params: Params<RemovalParams>,
) -> Answer<Removal> {
    let params = params?;
    admin
        .edit(move |services, admin| {
            let name = params.name.clone();
            params.remove(
                services,
                admin,
                current(services, admin, &name),
                RemoveUser { name },
            )
        })
        .await
}
