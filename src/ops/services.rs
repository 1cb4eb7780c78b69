//! The parts of an open data folder that operations work on.

use std::sync::Arc;

use parking_lot::Mutex;

use super::backup::Backups;
use super::depots::DepotTurns;
use super::losses::Losses;
use super::removal::{Removals, queue_position};
use super::retention::Retention;
use super::{Error, Result};
use crate::access::{Access, Accounts};
use crate::db::{Db, Write};
use crate::derive::Views;
use crate::events::Events;
use crate::fix::LaneTails;
use crate::fleet::{Catalogue, Checked, Fleet};
use crate::forward::Forwarding;
use crate::ingest::Ingest;
use crate::notify::Channels;
use crate::os::disk::Disk;
use crate::query::Queries;
use crate::queue::Queue;
use crate::store::{Repaired, Store};
use crate::writer::Writers;

pub(crate) struct Services {
    pub fleet: Arc<Fleet>,
    pub ingest: Arc<Ingest>,
    pub queries: Arc<Queries>,
    pub views: Arc<Views>,
    pub events: Arc<Events>,
    pub channels: Channels,
    pub forwarding: Forwarding,
    pub depot_turns: DepotTurns,
    pub access: Access,
    pub queue: Arc<Queue>,
    pub store: Arc<Store>,
    pub writers: Arc<Writers>,
    pub db: Arc<Db>,
    pub disk: Disk,
    pub backups: Backups,
    pub losses: Losses,
    pub removals: Removals,
    pub retention: Retention,
    /// Held from the checks of an edit to its end.
    pub editing: Mutex<()>,
    /// What opening the folder found, until a repair reports it.
    pub repaired: Mutex<Repaired>,
}

impl Services {
    /// Whether the device is in the register, or has been removed or erased.
    pub(super) fn has_ever_known(&self, id: &str) -> bool {
        let has_a_tombstone = !self.store.tombstones().current().of(Some(id)).is_empty();
        has_a_tombstone || self.fleet.register.knows(id)
    }

    pub(super) fn lane_tails(&self) -> LaneTails {
        LaneTails(queue_position(&self.queue).lane_tails)
    }

    /// Returns once the edit is on disk. One that is refused changes nothing.
    pub(super) fn edit_catalogue<T>(
        &self,
        edit: impl FnOnce(&mut Catalogue) -> Checked<T>,
    ) -> Result<T> {
        let checked = |catalogue: &mut Catalogue| edit(catalogue).map_err(Error::Invalid);
        self.fleet.catalogue.edit(&self.db, checked)
    }

    /// Returns once the edit is on disk. One that is refused changes nothing.
    pub(super) fn edit_accounts<T>(
        &self,
        edit: impl FnOnce(&mut Accounts) -> Checked<T>,
    ) -> Result<T> {
        let checked = |accounts: &mut Accounts| edit(accounts).map_err(Error::Invalid);
        let outcome = self.access.accounts.edit(&self.db, checked)?;
        // Losing the log must not open ingest to all, or bring a revoked token or a removed user back.
        self.db.flush()?;
        Ok(outcome)
    }

    /// Quicker than [`Self::save_fleet`] in a large fleet, but not enough after a removal: a start would
    /// work the marker out again from the lanes.
    pub(crate) fn save_register(&self) -> Result<()> {
        Ok(self.queue.commit_with_hook(Write::default())?)
    }

    /// Returns once the register, the markers and the clock, as they are now, are on disk.
    pub(crate) fn save_fleet(&self) -> Result<()> {
        let mut write = Write::default();
        self.fleet.clock.stage(&mut write);
        Ok(self.queue.checkpoint(write)?)
    }
}
