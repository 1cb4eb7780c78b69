//! At head office: which depot each forwarded id belongs to, and which others have sent it too.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Checked;
use crate::db::{self, Db, Record, Table};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Owner {
    pub depot: String,
    /// The ids of the servers that the device has come through. It is never sent to any of them.
    pub via: Vec<String>,
    /// False while the depot has only listed it. The first to send a fix then takes it.
    pub is_settled: bool,
}

impl Record for Owner {
    const PREFIX: &str = "owner/";
    const PLURAL: &str = "forwarded devices";
    const LIMIT: usize = 1_000_000;
}

/// A depot has sent fixes for an id that is not its own, or has no place in the register. They are held under [`Claim::key`].
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Claim {
    pub device: String,
    pub depot: String,
    pub via: Vec<String>,
    /// Some are not held, so the depot would have to send them again.
    pub has_gaps: bool,
    /// An admin has discarded them, and no more have come since.
    pub is_dismissed: bool,
}

impl Record for Claim {
    const PREFIX: &str = "claim/";
    const PLURAL: &str = "contested devices";
    const LIMIT: usize = 200_000;
}

impl Claim {
    /// It is no device's id, since those have no control character.
    pub(crate) fn key_of(device: &str, depot: &str) -> String {
        format!("{device}\u{1}{depot}")
    }

    pub(crate) fn key(&self) -> String {
        Self::key_of(&self.device, &self.depot)
    }
}

#[derive(Clone)]
pub(crate) struct Owners {
    pub by_device: Table<Owner>,
    pub claims: Table<Claim>,
}

impl Owners {
    pub(super) fn open(db: &Db) -> db::Result<Self> {
        Ok(Self {
            by_device: Table::open(db)?,
            claims: Table::open(db)?,
        })
    }

    pub(crate) fn of(&self, device: &str) -> Option<&Arc<Owner>> {
        self.by_device.get(device)
    }

    /// Then it may name the device and put it into its vehicles.
    pub(crate) fn is_listed_by(&self, device: &str, depot: &str) -> bool {
        self.of(device).is_some_and(|owner| owner.depot == depot)
    }

    /// Then it may also store and erase the device's fixes.
    pub(crate) fn is_owned_by(&self, device: &str, depot: &str) -> bool {
        self.of(device)
            .is_some_and(|owner| owner.depot == depot && owner.is_settled)
    }

    /// Empty for one of this server's own.
    pub(crate) fn via(&self, device: &str) -> &[String] {
        self.of(device).map_or(&[], |owner| &owner.via)
    }

    pub(crate) fn set(&mut self, device: &str, owner: Owner) -> Checked {
        self.by_device.put(device, owner).map(drop)
    }

    pub(crate) fn note_claim(&mut self, claim: Claim) -> Checked {
        self.claims.put(&claim.key(), claim).map(drop)
    }

    pub(crate) fn claims_on(&self, device: &str) -> impl Iterator<Item = &Arc<Claim>> + use<'_> {
        self.claims.values_under(Claim::key_of(device, ""))
    }
}
