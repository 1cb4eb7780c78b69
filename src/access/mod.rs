//! Who is asking, and what they may do: users and their sessions, tokens, share links, and the audit log.
//!
//! - No secret is stored, only its hash.
//! - Nothing remembers a principal. Each request, and each turn of a stream, looks its secret up in the
//!   current edition of the accounts, so a change takes effect at once.

mod allowance;
mod attempts;
mod audit;
mod password;
mod principal;
mod secret;
mod sessions;
mod shares;
mod tokens;
mod users;

use std::sync::Arc;
use std::time::Duration;

use crate::db::{self, Db, Edition, Saved, Write};
use crate::fix::Millis;
use crate::fleet::{Checked, Fleet};
use allowance::ChangeCounts;
pub(crate) use attempts::{Attempts, Visitor};
pub(crate) use audit::{Actor, AuditEntry, AuditLog, Change, Outcome, Via};
pub(crate) use password::{Password, PasswordHash};
pub(crate) use principal::{Principal, PrincipalKind, UserRole};
use secret::SecretHash;
use sessions::Sessions;
pub(crate) use shares::{Share, ShareView, Shared, Shares};
use tokens::Tokens;
pub(crate) use tokens::{TokenScope, TokenView};
use users::Users;
pub(crate) use users::{User, UserView};

#[derive(Clone)]
pub(crate) struct Accounts {
    pub users: Users,
    pub sessions: Sessions,
    pub tokens: Tokens,
    pub shares: Shares,
}

impl Edition for Accounts {
    fn succeed(&mut self, earlier: &Self, write: &mut Write) {
        self.users.0.stage(&earlier.users.0, write);
        self.sessions.0.stage(&earlier.sessions.0, write);
        self.tokens.by_id.stage(&earlier.tokens.by_id, write);
        self.shares.0.stage(&earlier.shares.0, write);
    }
}

pub(crate) struct Access {
    pub accounts: Saved<Accounts>,
    pub audit: AuditLog,
    pub changes: ChangeCounts,
    fleet: Arc<Fleet>,
}

impl Access {
    pub(crate) fn open(db: &Arc<Db>, fleet: Arc<Fleet>) -> db::Result<Self> {
        let accounts = Accounts {
            users: Users::open(db)?,
            sessions: Sessions::open(db)?,
            tokens: Tokens::open(db)?,
            shares: Shares::open(db)?,
        };
        Ok(Self {
            accounts: Saved::new(accounts),
            audit: AuditLog::open(db.clone())?,
            changes: ChangeCounts::default(),
            fleet,
        })
    }

    /// For what expires. Setting the server's clock back revives nothing.
    pub(crate) fn now(&self) -> Millis {
        self.fleet.clock.never_set_back()
    }

    /// For deleting what has expired. A clock that has jumped ahead deletes nothing.
    pub(crate) fn surely_past(&self) -> Millis {
        Millis::now().min(self.fleet.clock.proven())
    }

    pub(crate) fn expiry_after(&self, lifetime: Duration, longest: Duration) -> Checked<Millis> {
        if lifetime < Duration::from_secs(1) || lifetime > longest {
            let days = longest.as_secs() / (24 * 3600);
            return Err(format!("it can last from 1 second to {days} days"));
        }
        Ok(self.now() + lifetime)
    }

    pub(crate) fn session_principal(&self, secret: &str) -> Option<Principal> {
        let accounts = self.accounts.current();
        let name = accounts.sessions.user_of(secret, self.now())?;
        accounts.users.get(name).map(|user| user.principal())
    }

    /// None unless it is valid now.
    pub(crate) fn token(&self, secret: &str) -> Option<(TokenScope, Principal)> {
        let accounts = self.accounts.current();
        let token = accounts.tokens.valid(secret, || self.now())?;
        Some((token.scope, token.principal()))
    }

    /// None unless it is valid now.
    pub(crate) fn share(&self, secret: &str) -> Option<Arc<Share>> {
        let accounts = self.accounts.current();
        accounts.shares.valid(secret, self.now()).cloned()
    }
}
