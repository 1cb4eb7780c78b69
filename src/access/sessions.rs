//! Each browser in which a user is signed in.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::secret::new_secret;
use super::{SecretHash, User};
use crate::db::{self, Db, Record, Table};
use crate::fix::Millis;
use crate::fleet::Checked;

/// One more ends the one that would expire first.
const MOST_PER_USER: usize = 32;

#[derive(Serialize, Deserialize)]
pub(super) struct Session {
    hash: SecretHash,
    user: String,
    expires: Millis,
}

impl Record for Session {
    const PREFIX: &str = "session/";
    const PLURAL: &str = "sessions";
    const LIMIT: usize = User::LIMIT * MOST_PER_USER;
}

#[derive(Clone)]
pub(crate) struct Sessions(pub(super) Table<Session>);

impl Sessions {
    pub(super) fn open(db: &Db) -> db::Result<Self> {
        Table::open(db).map(Self)
    }

    pub(super) fn user_of(&self, secret: &str, now: Millis) -> Option<&str> {
        let hash = SecretHash::of(secret);
        let session = self.0.get(&hash.id())?;
        (session.hash == hash && now < session.expires).then_some(&session.user)
    }

    fn of(&self, user: &User) -> impl Iterator<Item = &Arc<Session>> {
        self.0.values().filter(|session| session.user == user.name)
    }

    pub(crate) fn count_of(&self, user: &User, now: Millis) -> usize {
        let valid = self.of(user).filter(|session| now < session.expires);
        valid.count()
    }

    /// Returns its secret.
    pub(crate) fn begin(&mut self, user: &User, expires: Millis) -> Checked<String> {
        if self.of(user).count() >= MOST_PER_USER
            && let Some(oldest) = self.of(user).min_by_key(|session| session.expires)
        {
            self.0.remove(&oldest.hash.id());
        }
        let secret = new_secret("tks")?;
        let session = Session {
            hash: SecretHash::of(&secret),
            user: user.name.clone(),
            expires,
        };
        self.0.put(&session.hash.id(), session)?;
        Ok(secret)
    }

    pub(crate) fn end(&mut self, secret: &str) {
        self.0.remove(&SecretHash::of(secret).id());
    }

    pub(crate) fn end_all_of(&mut self, user: &User) {
        self.0.retain(|session| session.user != user.name);
    }

    pub(crate) fn end_all(&mut self) {
        self.0.retain(|_| false);
    }

    pub(crate) fn drop_expired(&mut self, past: Millis) {
        self.0.retain(|session| past < session.expires);
    }
}
