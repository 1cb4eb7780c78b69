//! Tokens for reading and for ingest. Each is shown once; only its hash is kept.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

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
    fn describe(&self) -> Value {
        json!({"id": self.id, "name": self.name, "scope": self.scope, "created": self.created, "revoked": self.revoked})
    }
}

pub(crate) struct Tokens {
    db: Arc<Db>,
    all: RwLock<Vec<Token>>,
}

impl Tokens {
    pub(super) fn open(db: Arc<Db>) -> db::Result<Self> {
        let mut all: Vec<Token> = Vec::new();
        db.each(Family::Meta, KEY_PREFIX.as_bytes(), |_, token| all.push(token))?;
        all.sort_by_key(|token| token.created);
        Ok(Self { db, all: all.into() })
    }

    pub(crate) fn were_ever_issued(&self, scope: Scope) -> bool {
        self.all.read().iter().any(|token| token.scope == scope)
    }

    pub(crate) fn scope_of(&self, secret: &str) -> Option<Scope> {
        let hash: [u8; 32] = Sha256::digest(secret).into();
        self.all.read().iter().find(|token| token.hash == hash && token.revoked.is_none()).map(|token| token.scope)
    }

    fn save(&self, token: &Token) -> db::Result<()> {
        let mut write = Write::default();
        write.put(Family::Meta, format!("{KEY_PREFIX}{}", token.id), token);
        self.db.commit(write)?;
        // Losing the log must not open ingest to all, or bring a revoked token back.
        self.db.flush()
    }

    pub(super) fn create(&self, scope: Scope, name: Option<String>) -> Result<Value> {
        ensure!(self.all.read().len() < MAX_TOKENS, "the limit of {MAX_TOKENS} tokens has been reached");
        ensure!(
            name.as_ref().is_none_or(|name| name.len() <= MAX_NAME_BYTES),
            "a name has at most {MAX_NAME_BYTES} bytes"
        );
        let mut random = [0; 24];
        getrandom::fill(&mut random)?;
        let secret = format!("tky_{}", hex::encode(random));
        let hash: [u8; 32] = Sha256::digest(&secret).into();
        let token = Token { id: hex::encode(&hash[..6]), name, scope, hash, created: Millis::now(), revoked: None };
        self.save(&token)?;
        let mut shown = token.describe();
        shown["token"] = secret.into();
        self.all.write().push(token);
        Ok(shown)
    }

    pub(super) fn list(&self) -> Value {
        self.all.read().iter().map(Token::describe).collect()
    }

    pub(super) fn revoke(&self, id: &str) -> Result<Value> {
        let position = self.all.read().iter().position(|token| token.id == id);
        let position =
            position.with_context(|| format!("no token has the id {id:?}: `trackyard token list` shows them"))?;
        let token = {
            let token = &mut self.all.write()[position];
            token.revoked.get_or_insert_with(Millis::now);
            token.clone()
        };
        self.save(&token)?;
        Ok(token.describe())
    }
}
