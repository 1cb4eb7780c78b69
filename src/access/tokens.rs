//! Tokens, with which programs read and phones send fixes.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::secret::new_secret;
use super::{Principal, PrincipalKind, SecretHash, UserRole};
use crate::db::{self, Db, Record, Table};
use crate::fix::Millis;
use crate::fleet::{Checked, Groups, check_depot_name};

const MAX_NAME_BYTES: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum TokenScope {
    /// The map and the reading routes of the API
    Read,
    /// Sending fixes over HTTP
    Ingest,
    /// Forwarding from the depot that --name gives
    Depot,
}

impl TokenScope {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Ingest => "ingest",
            Self::Depot => "depot",
        }
    }
}

/// One that is revoked or expired stays, so that the last ingest token's end does not open ingest to all.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Token {
    id: String,
    name: Option<String>,
    pub scope: TokenScope,
    hash: SecretHash,
    created: Millis,
    revoked: Option<Millis>,
    #[serde(default)]
    groups: Groups,
    #[serde(default)]
    expires: Option<Millis>,
}

impl Record for Token {
    const PREFIX: &str = "token/";
    const PLURAL: &str = "tokens";
    const LIMIT: usize = 10_000;
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Token)]
pub(crate) struct TokenView {
    pub id: String,
    pub name: Option<String>,
    pub scope: TokenScope,
    pub created: Millis,
    pub revoked: Option<Millis>,
    /// Empty for the whole depot.
    #[schema(value_type = Vec<String>)]
    pub groups: Groups,
    pub expires: Option<Millis>,
}

impl Token {
    fn view(&self) -> TokenView {
        TokenView {
            id: self.id.clone(),
            name: self.name.clone(),
            scope: self.scope,
            created: self.created,
            revoked: self.revoked,
            groups: self.groups.clone(),
            expires: self.expires,
        }
    }

    pub(super) fn principal(&self) -> Principal {
        Principal {
            kind: PrincipalKind::Token,
            name: self.name.clone(),
            role: UserRole::Viewer,
            groups: self.groups.clone(),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Tokens {
    pub(super) by_id: Table<Token>,
    /// From the first ingest token on. Each request that brings fixes asks.
    pub are_needed_for_ingest: bool,
}

impl Tokens {
    pub(super) fn open(db: &Db) -> db::Result<Self> {
        let by_id = Table::<Token>::open(db)?;
        let are_needed_for_ingest = by_id
            .values()
            .any(|token| token.scope == TokenScope::Ingest);
        Ok(Self {
            by_id,
            are_needed_for_ingest,
        })
    }

    /// At the limit, those that have ended go, but for ingest's.
    pub(crate) fn make_room(&mut self, past: Millis) {
        let has_ended = |token: &Token| {
            token.revoked.is_some() || token.expires.is_some_and(|time| time <= past)
        };
        if self.by_id.values().count() >= Token::LIMIT {
            self.by_id
                .retain(|token| token.scope == TokenScope::Ingest || !has_ended(token));
        }
    }

    pub(super) fn valid(&self, secret: &str, now: impl Fn() -> Millis) -> Option<&Arc<Token>> {
        let hash = SecretHash::of(secret);
        self.by_id.get(&hash.id()).filter(|token| {
            token.hash == hash
                && token.revoked.is_none()
                && token.expires.is_none_or(|expires| now() < expires)
        })
    }

    pub(crate) fn get(&self, id: &str) -> Option<TokenView> {
        self.by_id.get(id).map(|token| token.view())
    }

    /// The oldest first.
    pub(crate) fn list(&self) -> Vec<TokenView> {
        let mut all: Vec<_> = self.by_id.values().map(|token| token.view()).collect();
        all.sort_by_key(|token| token.created);
        all
    }

    /// Also returns its secret.
    pub(crate) fn create(
        &mut self,
        scope: TokenScope,
        name: Option<String>,
        groups: Groups,
        expires: Option<Millis>,
    ) -> Checked<(TokenView, String)> {
        if name
            .as_ref()
            .is_some_and(|name| name.len() > MAX_NAME_BYTES)
        {
            return Err(format!("a name has at most {MAX_NAME_BYTES} bytes"));
        }
        if scope == TokenScope::Ingest && !groups.is_all() {
            return Err("an ingest token can send as any device, so it takes no group".to_owned());
        }
        if scope == TokenScope::Depot {
            let missing = "a depot's token needs the depot's name, such as north";
            check_depot_name(name.as_deref().ok_or(missing)?)?;
            if !groups.is_all() {
                return Err("a depot brings its own groups, so its token takes none".to_owned());
            }
        }
        groups.check()?;
        let secret = new_secret("tky")?;
        let hash = SecretHash::of(&secret);
        let token = Token {
            id: hash.id(),
            name,
            scope,
            hash,
            created: Millis::now(),
            revoked: None,
            groups,
            expires,
        };
        let view = token.view();
        self.by_id.put(&view.id, token)?;
        self.are_needed_for_ingest |= scope == TokenScope::Ingest;
        Ok((view, secret))
    }

    pub(crate) fn revoke(&mut self, id: &str) -> Checked<TokenView> {
        let unknown = || format!("no token has the id {id:?}: `trackyard token list` shows them");
        let mut token = Token::clone(self.by_id.get(id).ok_or_else(unknown)?);
        token.revoked.get_or_insert_with(Millis::now);
        let view = token.view();
        self.by_id.put(id, token)?;
        Ok(view)
    }
}
