//! The people who sign in.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{PasswordHash, Principal, PrincipalKind, UserRole};
use crate::db::{self, Db, Record, Table};
use crate::fix::Millis;
use crate::fleet::{Checked, Groups, check_name};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct User {
    pub name: String,
    pub role: UserRole,
    pub groups: Groups,
    pub password: PasswordHash,
    pub created: Millis,
}

impl Record for User {
    const PREFIX: &str = "user/";
    const PLURAL: &str = "users";
    const LIMIT: usize = 2000;
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = User)]
pub(crate) struct UserView {
    pub name: String,
    pub role: UserRole,
    /// Empty for the whole depot.
    #[schema(value_type = Vec<String>)]
    pub groups: Groups,
    pub created: Millis,
}

impl User {
    /// Equal for all spellings of one name, since phones capitalise what is typed.
    pub(crate) fn key_of(name: &str) -> String {
        name.trim().to_lowercase()
    }

    pub(crate) fn view(&self) -> UserView {
        UserView {
            name: self.name.clone(),
            role: self.role,
            groups: self.groups.clone(),
            created: self.created,
        }
    }

    pub(crate) fn principal(&self) -> Principal {
        Principal {
            kind: PrincipalKind::User,
            name: Some(self.name.clone()),
            role: self.role,
            groups: self.groups.clone(),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Users(pub(super) Table<User>);

impl Users {
    pub(super) fn open(db: &Db) -> db::Result<Self> {
        Table::open(db).map(Self)
    }

    /// In order of name.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Arc<User>> {
        self.0.values()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Arc<User>> {
        self.0.get(&User::key_of(name))
    }

    pub(crate) fn named(&self, name: &str) -> Checked<&Arc<User>> {
        let unknown = || format!("there is no user {name:?}: `trackyard users list` shows them");
        self.get(name).ok_or_else(unknown)
    }

    pub(crate) fn put(&mut self, user: User) -> Checked {
        check_name("a user's name", &user.name)?;
        user.groups.check()?;
        self.0.put(&User::key_of(&user.name), user).map(drop)
    }

    pub(crate) fn remove(&mut self, name: &str) -> Checked<Arc<User>> {
        let user = self.named(name)?.clone();
        self.0.remove(&User::key_of(name));
        Ok(user)
    }
}
