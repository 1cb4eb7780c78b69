//! Users, sessions, tokens and links under faults: a secret works exactly from its
//! making to its end, and nothing changes without an entry in the audit log.

use std::time::Duration;

use super::Simulation;
use crate::access::{Outcome, Principal, PrincipalKind, TokenScope, UserRole};
use crate::fix::Millis;
use crate::fleet::{Groups, ProfileChange};
use crate::node::Role;
use crate::ops::permissions::Permitted;
use crate::ops::register::{PutDevices, PutMode};
use crate::ops::shares::{CreateShare, RevokeShare};
use crate::ops::tokens::{CreateToken, RevokeToken};
use crate::ops::users::{self, AddUser, RemoveUser, SetUser};
use crate::ops::{Operation, Reporter};

const STEPS: usize = 30;
const USER: &str = "ada";
const PASSWORD: &str = "correct horse battery";
const LIFETIME: Duration = Duration::from_secs(6 * 3600);

#[derive(Clone, Debug, PartialEq)]
enum Kind {
    Session,
    /// With its id.
    Token(String),
    Link(String),
}

#[derive(Clone, Debug)]
struct Secret {
    kind: Kind,
    text: String,
    /// By the true time.
    expires: Millis,
    has_ended: bool,
}

impl Simulation {
    pub(super) fn run_accounts(&mut self) {
        self.start(Role::Server);
        let van = PutDevices {
            devices: vec![("van".to_owned(), ProfileChange::default())],
            mode: PutMode::Add,
            dry_run: false,
        };
        van.run(&self.node().services, &mut Reporter::silent())
            .unwrap();
        let mut secrets = Vec::new();
        for _ in 0..STEPS {
            match self.random.u8(..10) {
                0..4 => secrets.extend(self.make_a_secret()),
                4 | 5 => self.end_a_secret(&mut secrets),
                6 => self.change_the_user(&mut secrets),
                7 | 8 => self.let_time_pass(),
                _ => self.stop_or_kill(),
            }
            self.check_secrets(&secrets);
        }
    }

    fn works(&self, secret: &Secret) -> bool {
        let access = &self.node().services.access;
        match secret.kind {
            Kind::Session => access.session_principal(&secret.text).is_some(),
            Kind::Token(_) => access.token(&secret.text).is_some(),
            Kind::Link(_) => access.share(&secret.text).is_some(),
        }
    }

    fn check_secrets(&self, secrets: &[Secret]) {
        for secret in secrets {
            let is_valid = !secret.has_ended && self.true_time() < secret.expires;
            assert_eq!(self.works(secret), is_valid, "{secret:?}");
        }
    }

    /// Enough to tell whether any of these operations has taken effect.
    fn accounts_in_brief(&self) -> String {
        let node = self.node();
        let accounts = node.services.access.accounts.current();
        let password = accounts.users.get(USER).map(|user| &user.password);
        let tokens = accounts.tokens.list();
        let links = accounts.shares.unexpired(self.true_time()).count();
        serde_json::json!([password, tokens, links]).to_string()
    }

    /// As an admin in a browser. After a failure the server starts again, and the write may be there.
    fn perform_as_admin<O: Permitted>(&mut self, action: &str, operation: O) -> Option<O::Answer> {
        // So that the newest entry can be told from the one before.
        self.world.lock().pass(Duration::from_secs(1));
        self.tell(action, ());
        let admin = Principal {
            kind: PrincipalKind::User,
            name: Some("boss".to_owned()),
            role: UserRole::Admin,
            groups: Groups::ALL,
        };
        let before = self.accounts_in_brief();
        let answer = self.attempt(|node| Ok(node.services.perform_for(&admin, operation)?));
        match answer {
            Some(_) => self.recover(),
            None => self.restart(),
        }
        let (entries, _) = self
            .node()
            .services
            .access
            .audit
            .read(self.true_time(), 2)
            .unwrap();
        if self.accounts_in_brief() != before {
            assert_eq!(
                Vec::from_iter(entries.iter().map(|entry| &entry.action)),
                [action]
            );
            self.tell(&format!("audited as {:?}", entries[0].outcome), ());
        } else if answer.is_none() {
            assert!(entries.iter().all(|entry| entry.outcome != Outcome::Done));
        }
        answer
    }

    fn make_a_secret(&mut self) -> Option<Secret> {
        let (kind, text) = match self.random.u8(..3) {
            0 => {
                let token = CreateToken {
                    scope: TokenScope::Read,
                    name: None,
                    groups: Groups::ALL,
                    expires_in: Some(LIFETIME),
                };
                let made = self.perform_as_admin("token create", token)?;
                (Kind::Token(made.view.id), made.token)
            }
            1 => {
                let link = CreateShare {
                    vehicle: "van".to_owned(),
                    lifetime: LIFETIME,
                    created_by: USER.to_owned(),
                    groups: Groups::ALL,
                    public_url: None,
                };
                let made = self.perform_as_admin("share", link)?;
                (Kind::Link(made.view.id), made.path.replace("/share#", ""))
            }
            _ => (Kind::Session, self.sign_in()?),
        };
        Some(Secret {
            expires: self.true_time() + LIFETIME,
            has_ended: false,
            kind,
            text,
        })
    }

    fn sign_in(&mut self) -> Option<String> {
        let user = self
            .node()
            .services
            .access
            .accounts
            .current()
            .users
            .get(USER)?
            .clone();
        self.tell("sign in", ());
        let secret = self.attempt(|node| Ok(users::sign_in(&node.services, &user, LIFETIME)?));
        if secret.is_none() {
            self.restart();
        }
        secret.flatten()
    }

    fn end_a_secret(&mut self, secrets: &mut [Secret]) {
        let working: Vec<_> = secrets
            .iter_mut()
            .filter(|secret| self.works(secret))
            .collect();
        let Some(secret) = self.random.choice(working) else {
            return;
        };
        let succeeded = match secret.kind.clone() {
            Kind::Token(id) => self
                .perform_as_admin("token revoke", RevokeToken { id })
                .is_some(),
            Kind::Link(id) => self
                .perform_as_admin("share revoke", RevokeShare { id })
                .is_some(),
            Kind::Session => {
                self.tell("sign out", ());
                let ended = self.attempt(|node| Ok(users::sign_out(&node.services, &secret.text)?));
                self.restart();
                ended.is_some()
            }
        };
        secret.has_ended = succeeded || !self.works(secret);
    }

    /// Whichever of these takes effect ends every session, in the same write.
    fn change_the_user(&mut self, secrets: &mut [Secret]) {
        let current = |simulation: &Self| {
            let accounts = simulation.node().services.access.accounts.current();
            accounts.users.get(USER).map(|user| user.password.clone())
        };
        let before = current(self);
        let name = USER.to_owned();
        let password = PASSWORD.to_owned().into();
        let answer = if before.is_none() {
            let role = UserRole::Viewer;
            let groups = Groups::ALL;
            self.perform_as_admin(
                "users add",
                AddUser {
                    name,
                    role,
                    groups,
                    password,
                },
            )
        } else if self.chance(50) {
            self.perform_as_admin("users remove", RemoveUser { name })
        } else {
            let change = SetUser {
                name,
                role: None,
                groups: None,
                password: Some(password),
            };
            self.perform_as_admin("users set", change)
        };
        let has_changed = current(self) != before;
        assert!(has_changed || answer.is_none());
        for session in secrets
            .iter_mut()
            .filter(|secret| secret.kind == Kind::Session)
        {
            session.has_ended |= has_changed;
        }
    }

    pub(super) fn set_the_clock_back_after_an_expiry(&mut self) {
        self.start(Role::Server);
        let token = CreateToken {
            scope: TokenScope::Read,
            name: None,
            groups: Groups::ALL,
            expires_in: Some(LIFETIME),
        };
        let made = token
            .run(&self.node().services, &mut Reporter::silent())
            .unwrap();
        assert!(self.node().services.access.token(&made.token).is_some());
        self.world.lock().pass(2 * LIFETIME);
        assert!(self.node().services.access.token(&made.token).is_none());
        self.node().services.save_fleet().unwrap();
        self.world.lock().clock_error_ms = -2 * LIFETIME.as_millis() as i64;
        for _ in 0..2 {
            assert!(self.node().services.access.token(&made.token).is_none());
            self.restart();
        }
    }
}
