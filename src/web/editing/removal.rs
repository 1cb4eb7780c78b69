//! What every DELETE shares: it says what depends on the thing, and with `dry_run` does no more.

use axum::Json;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Answer, Version};
use crate::access::Principal;
use crate::ops::Services;
use crate::ops::dependents::{Dependents, HasDependents};
use crate::ops::permissions::Permitted;
use crate::web::error::ApiError;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct RemovalParams {
    /// Its name, or a tracker's id, or a driver's key.
    pub name: String,
    /// As it was shown.
    #[param(value_type = String)]
    version: Version,
    /// Only say what depends on it.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Removal {
    removed: bool,
    #[serde(flatten)]
    dependents: Dependents,
}

impl RemovalParams {
    /// `current` is none if it is gone, or hidden from the user.
    pub(super) fn remove(
        &self,
        services: &Services,
        user: &Principal,
        current: Option<impl Serialize>,
        operation: impl Permitted + HasDependents,
    ) -> Answer<Removal> {
        self.version.check(current.as_ref())?;
        let dependents = operation.dependents(services, &user.groups)?;
        match &dependents.refusal {
            Some(refusal) if !self.dry_run => return Err(ApiError::invalid(refusal)),
            Some(_) => {}
            None if self.dry_run => operation.check(services, user)?,
            None => _ = services.perform_for(user, operation)?,
        }
        Ok(Json(Removal {
            removed: !self.dry_run,
            dependents,
        }))
    }
}
