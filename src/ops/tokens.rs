//! Tokens for reading and for ingest. Each is shown once; only its hash is kept.

use std::sync::Arc;

use parking_lot::RwLock;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Error, Operation, Reporter, Result, Services};
use crate::db::{self, Db, Family, Write};
use crate::fix::Millis;

const KEY_PREFIX: &str = "token/";
const MAX_TOKENS: usize = 10_000;
const MAX_NAME_BYTES: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Scope {
    /// The map and the read-only API
    Read,
    /// Sending fixes over HTTP
    Ingest,
}

/// A revoked token stays, so that revoking the last ingest token does not open ingest to all.
#[derive(Clone, Serialize, Deserialize)]
struct Token {
    id: String,
    name: Option<String>,
    scope: Scope,
    /// The secret is 192 random bits, so a fast hash is enough.
    hash: [u8; 32],
    created: Millis,
    revoked: Option<Millis>,
}

impl Token {
    fn view(&self) -> TokenView {
        TokenView {
            id: self.id.clone(),
            name: self.name.clone(),
            scope: self.scope,
            created: self.created,
            revoked: self.revoked,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct TokenView {
    pub id: String,
    pub name: Option<String>,
    pub scope: Scope,
    pub created: Millis,
    pub revoked: Option<Millis>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct NewToken {
    #[serde(flatten)]
    pub view: TokenView,
    /// The secret.
    pub token: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct CreateToken {
    pub scope: Scope,
    pub name: Option<String>,
}

impl Operation for CreateToken {
    type Answer = NewToken;

    fn run(self, services: &Services, _: &mut Reporter<'_>) -> Result<NewToken> {
        services.tokens.create(self.scope, self.name)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ListTokens;

impl Operation for ListTokens {
    type Answer = Vec<TokenView>;

    fn run(self, services: &Services, _: &mut Reporter<'_>) -> Result<Vec<TokenView>> {
        Ok(services.tokens.list())
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct RevokeToken {
    pub id: String,
}

impl Operation for RevokeToken {
    type Answer = TokenView;

    fn run(self, services: &Services, _: &mut Reporter<'_>) -> Result<TokenView> {
        services.tokens.revoke(&self.id)
    }
}

pub(crate) struct Tokens {
    db: Arc<Db>,
    all: RwLock<Vec<Token>>,
}

impl Tokens {
    pub(crate) fn open(db: Arc<Db>) -> db::Result<Self> {
        let mut all: Vec<Token> = Vec::new();
        db.each(Family::Meta, KEY_PREFIX.as_bytes(), |_, token| {
            all.push(token)
        })?;
        all.sort_by_key(|token| token.created);
        Ok(Self {
            db,
            all: all.into(),
        })
    }

    pub(crate) fn were_ever_issued(&self, scope: Scope) -> bool {
        self.all.read().iter().any(|token| token.scope == scope)
    }

    pub(crate) fn scope_of(&self, secret: &str) -> Option<Scope> {
        let hash: [u8; 32] = Sha256::digest(secret).into();
        self.all
            .read()
            .iter()
            .find(|token| token.hash == hash && token.revoked.is_none())
            .map(|token| token.scope)
    }

    fn save(&self, token: &Token) -> db::Result<()> {
        let mut write = Write::default();
        write.put(Family::Meta, format!("{KEY_PREFIX}{}", token.id), token);
        self.db.commit(write)?;
        // Losing the log must not open ingest to all, or bring a revoked token back.
        self.db.flush()
    }

    fn create(&self, scope: Scope, name: Option<String>) -> Result<NewToken> {
        if self.all.read().len() >= MAX_TOKENS {
            return Err(Error::LimitReached(MAX_TOKENS, "tokens"));
        }
        if name
            .as_ref()
            .is_some_and(|name| name.len() > MAX_NAME_BYTES)
        {
            return Err(Error::Invalid(format!(
                "a name has at most {MAX_NAME_BYTES} bytes"
            )));
        }
        let mut random = [0; 24];
        getrandom::fill(&mut random).map_err(std::io::Error::other)?;
        let secret = format!("tky_{}", hex::encode(random));
        let hash: [u8; 32] = Sha256::digest(&secret).into();
        let token = Token {
            id: hex::encode(&hash[..6]),
            name,
            scope,
            hash,
            created: Millis::now(),
            revoked: None,
        };
        self.save(&token)?;
        let shown = NewToken {
            view: token.view(),
            token: secret,
        };
        self.all.write().push(token);
        Ok(shown)
    }

    fn list(&self) -> Vec<TokenView> {
        self.all.read().iter().map(Token::view).collect()
    }

    fn revoke(&self, id: &str) -> Result<TokenView> {
        let position = self.all.read().iter().position(|token| token.id == id);
        let position = position.ok_or_else(|| {
            Error::NotFound(format!(
                "no token has the id {id:?}: `trackyard token list` shows them"
            ))
        })?;
        let token = {
            let token = &mut self.all.write()[position];
            token.revoked.get_or_insert_with(Millis::now);
            token.clone()
        };
        self.save(&token)?;
        Ok(token.view())
    }
}
