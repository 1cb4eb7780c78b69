//! Adding, changing and removing users, and signing them in and out.

use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Error, Operation, Reporter, Result, Services};
use crate::access::{Actor, Change, Outcome, Password, User, UserRole, UserView, Via};
use crate::backup;
use crate::fix::Millis;
use crate::fleet::Groups;
use crate::os::durable;

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct AddUser {
    pub name: String,
    pub role: UserRole,
    /// Empty for the whole depot.
    #[schema(value_type = Vec<String>)]
    pub groups: Groups,
    pub password: Password,
}

impl Operation for AddUser {
    type Answer = UserView;

    fn run(self, services: &Services, _: &mut Reporter<'_>) -> Result<UserView> {
        let user = User {
            password: self.password.hash().map_err(Error::Invalid)?,
            name: self.name,
            role: self.role,
            groups: self.groups,
            created: Millis::now(),
        };
        let view = user.view();
        services.edit_accounts(|accounts| match accounts.users.get(&user.name) {
            Some(earlier) => Err(format!(
                "there is a user {:?} already: `trackyard users set` changes them",
                earlier.name
            )),
            None => accounts.users.put(user),
        })?;
        Ok(view)
    }
}

/// Leaves alone what it does not give. A new password ends all of the user's sessions.
#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct SetUser {
    pub name: String,
    pub role: Option<UserRole>,
    /// Empty for the whole depot.
    #[schema(value_type = Option<Vec<String>>)]
    pub groups: Option<Groups>,
    pub password: Option<Password>,
}

impl Operation for SetUser {
    type Answer = UserView;

    fn run(self, services: &Services, _: &mut Reporter<'_>) -> Result<UserView> {
        if self.role.is_none() && self.groups.is_none() && self.password.is_none() {
            return Err(Error::Invalid(
                "give a role, groups or a password".to_owned(),
            ));
        }
        let password = self.password.as_ref().map(Password::hash).transpose();
        let password = password.map_err(Error::Invalid)?;
        services.edit_accounts(|accounts| {
            let mut user = User::clone(accounts.users.named(&self.name)?);
            user.role = self.role.unwrap_or(user.role);
            user.groups = self.groups.unwrap_or(user.groups);
            if let Some(password) = password {
                user.password = password;
                accounts.sessions.end_all_of(&user);
            }
            let view = user.view();
            accounts.users.put(user)?;
            Ok(view)
        })
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct RemoveUser {
    pub name: String,
}

impl Operation for RemoveUser {
    type Answer = UserView;

    fn run(self, services: &Services, _: &mut Reporter<'_>) -> Result<UserView> {
        services.edit_accounts(|accounts| {
            let user = accounts.users.remove(&self.name)?;
            accounts.sessions.end_all_of(&user);
            Ok(user.view())
        })
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ListUsers;

impl Operation for ListUsers {
    type Answer = Vec<UserView>;

    fn run(self, services: &Services, _: &mut Reporter<'_>) -> Result<Vec<UserView>> {
        let accounts = services.access.accounts.current();
        Ok(accounts.users.iter().map(|user| user.view()).collect())
    }
}

/// For a user whose password has been checked. Returns the session's secret, or none if that
/// password has been changed meanwhile.
pub(crate) fn sign_in(
    services: &Services,
    user: &User,
    lifetime: Duration,
) -> Result<Option<String>> {
    let Services { access, db, .. } = services;
    access.accounts.edit(db, |accounts| {
        let current = accounts.users.get(&user.name);
        if current.is_none_or(|current| current.password != user.password) {
            return Ok(None);
        }
        accounts.sessions.drop_expired(access.surely_past());
        let secret = accounts.sessions.begin(user, access.now() + lifetime);
        secret.map(Some).map_err(Error::Invalid)
    })
}

pub(crate) fn sign_out(Services { access, db, .. }: &Services, secret: &str) -> Result<()> {
    access.accounts.edit(db, |accounts| {
        accounts.sessions.end(secret);
        Ok(())
    })
}

/// A backup has the sessions of its time, and some of those have ended since.
pub(crate) fn sign_all_out_if_restored(services: &Services, data_dir: &Path) -> Result<()> {
    let mark = data_dir.join(backup::RESTORED);
    if !mark.try_exists()? {
        return Ok(());
    }
    let actor = Actor {
        name: String::new(),
        via: Via::Command,
    };
    let change = Change {
        action: "restore",
        subject: String::new(),
        detail: "entries since the backup are gone, and everyone is signed out".to_owned(),
    };
    services
        .access
        .audit
        .begin(&actor, &change)
        .save(Outcome::Done)?;
    services.edit_accounts(|accounts| {
        accounts.sessions.end_all();
        Ok(())
    })?;
    Ok(durable::delete(&mark)?)
}
