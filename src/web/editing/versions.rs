//! Keeps two people who edit one thing from overwriting each other.

use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use crate::web::error::ApiError;

/// A hash of a thing as it is shown. So it needs no storing, outlives a restart, and notices an edit
/// from the command line. Only whether two are equal has a meaning.
#[derive(Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(transparent)]
pub(in crate::web) struct Version(String);

impl Version {
    pub(in crate::web) fn of(thing: &impl Serialize) -> Self {
        let hash = Sha256::digest(serde_json::to_vec(thing).expect("plain data"));
        Self(hex::encode(&hash[..8]))
    }

    /// `current` is none if it is gone, or hidden from the user.
    pub(super) fn check(&self, current: Option<&impl Serialize>) -> Result<(), ApiError> {
        if *self == Self::of(current.ok_or_else(gone)?) {
            return Ok(());
        }
        let message = "somebody has changed it since you opened it";
        Err(ApiError::new(StatusCode::CONFLICT, "changed", message))
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(in crate::web) struct Versioned<T> {
    #[serde(flatten)]
    pub item: T,
    pub version: Version,
}

impl<T: Serialize> Versioned<T> {
    pub(in crate::web) fn new(item: T) -> Self {
        Self {
            version: Version::of(&item),
            item,
        }
    }
}

pub(super) fn gone() -> ApiError {
    ApiError::not_found("it does not exist, or somebody has removed it")
}

/// Names are unique in the whole depot, so this tells even of one that is in another group.
pub(super) fn check_is_new(name: &str, exists: bool) -> Result<(), ApiError> {
    match exists {
        true => Err(ApiError::new(
            StatusCode::CONFLICT,
            "exists",
            format!("{name:?} is taken"),
        )),
        false => Ok(()),
    }
}
