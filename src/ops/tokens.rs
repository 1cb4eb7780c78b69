//! Tokens for reading and for ingest. Each is shown once.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Operation, Reporter, Result, Services};
use crate::access::{TokenScope, TokenView};
use crate::fleet::Groups;

const LONGEST_LIFETIME: Duration = Duration::from_secs(3660 * 24 * 3600);

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct NewToken {
    #[serde(flatten)]
    pub view: TokenView,
    /// The secret.
    pub token: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct CreateToken {
    pub scope: TokenScope,
    pub name: Option<String>,
    /// With none, it sees the whole depot.
    #[serde(default)]
    #[schema(value_type = Vec<String>)]
    pub groups: Groups,
    /// Such as 90d. With none, it lasts until it is revoked.
    #[serde(default, with = "humantime_serde")]
    #[schema(value_type = Option<String>)]
    pub expires_in: Option<Duration>,
}

impl Operation for CreateToken {
    type Answer = NewToken;

    fn run(self, services: &Services, _: &mut Reporter<'_>) -> Result<NewToken> {
        let expiry = |lifetime| services.access.expiry_after(lifetime, LONGEST_LIFETIME);
        let (view, token) = services.edit_accounts(|accounts| {
            let expires = self.expires_in.map(expiry).transpose()?;
            let tokens = &mut accounts.tokens;
            tokens.make_room(services.access.surely_past());
            tokens.create(self.scope, self.name, self.groups, expires)
        })?;
        Ok(NewToken { view, token })
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ListTokens;

impl Operation for ListTokens {
    type Answer = Vec<TokenView>;

    fn run(self, services: &Services, _: &mut Reporter<'_>) -> Result<Vec<TokenView>> {
        Ok(services.access.accounts.current().tokens.list())
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct RevokeToken {
    pub id: String,
}

impl Operation for RevokeToken {
    type Answer = TokenView;

    fn run(self, services: &Services, _: &mut Reporter<'_>) -> Result<TokenView> {
        services.edit_accounts(|accounts| accounts.tokens.revoke(&self.id))
    }
}
