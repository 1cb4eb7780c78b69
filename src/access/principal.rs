//! Whom a request comes from, once its secret has been looked up.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::fleet::Groups;

/// Each may do all that the one before may.
#[derive(
    Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize, ToSchema, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
#[schema(as = Role)]
pub(crate) enum UserRole {
    /// Reads
    Viewer,
    /// Also edits zones and rules, acknowledges events and shares vehicles
    Dispatcher,
    /// Also manages the register, users and tokens
    Admin,
}

impl UserRole {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Viewer => "viewer",
            Self::Dispatcher => "dispatcher",
            Self::Admin => "admin",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum PrincipalKind {
    /// The only kind that may change anything over the network.
    User,
    Token,
    /// On this machine, with no secret.
    Local,
}

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub(crate) struct Principal {
    pub kind: PrincipalKind,
    pub name: Option<String>,
    pub role: UserRole,
    /// Empty for the whole depot.
    #[schema(value_type = Vec<String>)]
    pub groups: Groups,
}

impl Principal {
    pub(crate) const LOCAL: Self = Self {
        kind: PrincipalKind::Local,
        name: None,
        role: UserRole::Viewer,
        groups: Groups::ALL,
    };
}
