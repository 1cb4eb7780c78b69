//! The kinds of caller that a route can be for. Taking one as an argument is the check.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Instant;

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;

use super::credentials::token_holder;
use super::{Credentials, Gate};
use crate::access::{Principal, Share, TokenScope, UserRole};
use crate::fleet::Groups;
use crate::ops::Services;
use crate::query::Pool;
use crate::web::WebContext;
use crate::web::error::ApiError;

/// For the few routes that tell nothing of the fleet.
pub(in crate::web) struct Anyone(pub Arc<WebContext>);

impl FromRequestParts<Gate> for Anyone {
    type Rejection = ApiError;

    async fn from_request_parts(_: &mut Parts, gate: &Gate) -> Result<Self, ApiError> {
        Ok(Self(gate.0.clone()))
    }
}

/// A user, a read token, or this machine. Whatever it is given must be cut to its groups.
pub(in crate::web) struct Reader {
    context: Arc<WebContext>,
    credentials: Credentials,
    pub principal: Principal,
}

impl Reader {
    pub(in crate::web) fn groups(&self) -> &Groups {
        &self.principal.groups
    }

    /// For an answer that goes on.
    pub(in crate::web) fn is_unchanged(&self) -> bool {
        let now = self.credentials.reader(&self.context);
        now.is_ok_and(|principal| principal == self.principal)
    }
}

impl Deref for Reader {
    type Target = WebContext;

    fn deref(&self) -> &WebContext {
        &self.context
    }
}

impl FromRequestParts<Gate> for Reader {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, gate: &Gate) -> Result<Self, ApiError> {
        let credentials = Credentials::of(&request.headers);
        Ok(Self {
            principal: credentials.reader(&gate.0)?,
            context: gate.0.clone(),
            credentials,
        })
    }
}

/// For what cannot be cut to groups.
pub(in crate::web) struct DepotReader(pub Reader);

impl FromRequestParts<Gate> for DepotReader {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, gate: &Gate) -> Result<Self, ApiError> {
        let reader = Reader::from_request_parts(request, gate).await?;
        reader.principal.check_sees_whole_depot()?;
        Ok(Self(reader))
    }
}

pub(in crate::web) struct ShareHolder {
    pub context: Arc<WebContext>,
    pub share: Arc<Share>,
}

impl FromRequestParts<Gate> for ShareHolder {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, gate: &Gate) -> Result<Self, ApiError> {
        let access = &gate.0.services().access;
        let secrets = Credentials::of(&request.headers).tokens;
        let share = secrets.iter().find_map(|secret| access.share(secret));
        let ended = || ApiError::unauthorized("this link has expired, or has been revoked");
        Ok(Self {
            share: share.ok_or_else(ended)?,
            context: gate.0.clone(),
        })
    }
}

/// A reader or the holder of a share link. It opens nothing.
pub(in crate::web) struct MapReader;

impl FromRequestParts<Gate> for MapReader {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, gate: &Gate) -> Result<Self, ApiError> {
        if ShareHolder::from_request_parts(request, gate)
            .await
            .is_err()
        {
            Reader::from_request_parts(request, gate).await?;
        }
        Ok(Self)
    }
}

/// A user with a session. No token and no address can stand in for one.
pub(in crate::web) struct SignedIn {
    pub context: Arc<WebContext>,
    credentials: Credentials,
    pub user: Principal,
}

impl SignedIn {
    fn with_role(least: UserRole, request: &Parts, gate: &Gate) -> Result<Self, ApiError> {
        let access = &gate.0.services().access;
        let credentials = Credentials::of(&request.headers);
        let Some(user) = credentials.user(access) else {
            return Err(
                match token_holder(access, &credentials.tokens, TokenScope::Read) {
                    Some(_) => ApiError::new(
                        StatusCode::FORBIDDEN,
                        "forbidden",
                        "a token only reads: this needs a signed-in user",
                    ),
                    None => not_signed_in(),
                },
            );
        };
        user.check_role(least)?;
        Ok(Self {
            context: gate.0.clone(),
            credentials,
            user,
        })
    }

    /// Runs `edit` while nobody else edits.
    pub(in crate::web) async fn edit<T: Send + 'static>(
        &self,
        edit: impl FnOnce(&Services, &Principal) -> Result<T, ApiError> + Send + 'static,
    ) -> Result<T, ApiError> {
        self.count_change()?;
        let edit = self.as_present_user(edit);
        let in_turn = move |services: &Services| {
            let _turn = services.take_turn_to_edit();
            edit(services)
        };
        self.context.run_on(&self.context.edits, in_turn).await
    }

    /// For work that blocks, and cannot clash with an edit.
    pub(in crate::web) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Services, &Principal) -> Result<T, ApiError> + Send + 'static,
    ) -> Result<T, ApiError> {
        self.count_change()?;
        let work = self.as_present_user(work);
        self.context.run_on(&self.context.errands, work).await
    }

    /// While the work waits, an edit may change or remove this very user.
    fn as_present_user<T, W: FnOnce(&Services, &Principal) -> Result<T, ApiError>>(
        &self,
        work: W,
    ) -> impl FnOnce(&Services) -> Result<T, ApiError> + use<T, W> {
        let credentials = self.credentials.clone();
        move |services| {
            let user = credentials.user(&services.access);
            work(services, &user.ok_or_else(not_signed_in)?)
        }
    }

    fn count_change(&self) -> Result<(), ApiError> {
        let name = self.user.name.as_deref().unwrap_or_default();
        let changes = &self.context.services().access.changes;
        let too_many = |wait| ApiError::too_many("too_many_changes", "changes", wait);
        changes.count(name, Instant::now()).map_err(too_many)
    }
}

fn not_signed_in() -> ApiError {
    ApiError::unauthorized("this needs a signed-in user")
}

impl WebContext {
    pub(in crate::web) async fn run_on<T: Send + 'static>(
        &self,
        pool: &Pool,
        work: impl FnOnce(&Services) -> Result<T, ApiError> + Send + 'static,
    ) -> Result<T, ApiError> {
        let node = self.node.clone();
        pool.run(move || Ok(work(&node.services))).await?
    }
}

macro_rules! users_of_at_least {
    ($($role:ident),*) => {$(
        pub(in crate::web) struct $role(pub SignedIn);

        impl FromRequestParts<Gate> for $role {
            type Rejection = ApiError;

            async fn from_request_parts(request: &mut Parts, gate: &Gate) -> Result<Self, ApiError> {
                SignedIn::with_role(UserRole::$role, request, gate).map(Self)
            }
        }
    )*};
}

users_of_at_least!(Viewer, Dispatcher, Admin);

/// For what belongs to no group, or reaches into all.
pub(in crate::web) struct DepotAdmin(pub SignedIn);

impl FromRequestParts<Gate> for DepotAdmin {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, gate: &Gate) -> Result<Self, ApiError> {
        let admin = SignedIn::with_role(UserRole::Admin, request, gate)?;
        admin.user.check_sees_whole_depot()?;
        Ok(Self(admin))
    }
}
