//! Performs an operation for somebody: with their permission checked, and with an entry in the audit log.

use parking_lot::MutexGuard;
use serde_json::Value;

use super::permissions::Permitted;
use super::{Error, Reporter, Request, Result, Services};
use crate::access::{Actor, Change, Outcome, Principal, Via};

impl Services {
    /// For the admin socket, whose callers may do anything.
    pub(crate) fn perform_command(
        &self,
        login_name: String,
        request: Request,
        reporter: &mut Reporter<'_>,
    ) -> Result<Value> {
        let _turn = request.is_an_edit().then(|| self.take_turn_to_edit());
        let actor = Actor {
            name: login_name,
            via: Via::Command,
        };
        self.perform_audited(&actor, request, reporter)
    }

    /// While it is held nobody else edits, so what the holder has checked stays true.
    pub(crate) fn take_turn_to_edit(&self) -> MutexGuard<'_, ()> {
        self.editing.lock()
    }

    /// For an edit, the caller holds the turn.
    pub(crate) fn perform_for<O: Permitted>(
        &self,
        user: &Principal,
        operation: O,
    ) -> Result<O::Answer> {
        operation.check(self, user)?;
        let actor = Actor {
            name: user.name.clone().unwrap_or_default(),
            via: Via::Browser,
        };
        let answer = self.perform_audited(&actor, operation.into(), &mut Reporter::silent())?;
        Ok(serde_json::from_value(answer)?)
    }

    fn perform_audited(
        &self,
        actor: &Actor,
        request: Request,
        reporter: &mut Reporter<'_>,
    ) -> Result<Value> {
        let Some(change) = request.change(self) else {
            return request.run(self, reporter);
        };
        self.audited(actor, &change, || request.run(self, reporter))
    }

    pub(super) fn audited<T>(
        &self,
        actor: &Actor,
        change: &Change,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let mut entry = self.access.audit.begin(actor, change);
        let begun = entry.save(Outcome::Unfinished);
        // A command goes on regardless, since it may be what makes room or mends the database.
        if actor.via != Via::Command {
            begun?;
        }
        let outcome = work();
        let saved = match &outcome {
            Ok(_) => entry.save(Outcome::Done),
            Err(error) if error.is_refusal() => entry.withdraw(),
            Err(_) => entry.save(Outcome::Failed),
        };
        if let Err(error) = saved {
            tracing::warn!(action = change.action, %error, "the audit log lacks how a change ended");
        }
        outcome
    }
}

impl Error {
    /// Whether it changed nothing.
    fn is_refusal(&self) -> bool {
        matches!(
            self,
            Self::Invalid(_) | Self::NotFound(_) | Self::Forbidden(_) | Self::Register(_)
        )
    }
}
