//! At head office: how far each depot has got, and so what may still be on its way.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::Checked;
use crate::db::{self, Db, Family, Write};
use crate::fix::{Day, Millis, TimeRange, time};

const PREFIX: &str = "depot/";
const MAX_NAME_BYTES: usize = 32;
/// Several heartbeats.
const SILENT_AFTER: Duration = Duration::from_secs(30);

/// It names a folder of a lake, where engines would take digits for a number.
pub(crate) fn check_depot_name(name: &str) -> Checked {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_".contains(letter);
    let begins_well = name.starts_with(|letter: char| letter.is_ascii_alphabetic());
    if begins_well && name.len() <= MAX_NAME_BYTES && name.chars().all(is_plain) {
        return Ok(());
    }
    Err(format!(
        "a depot's name begins with a letter, and has up to {MAX_NAME_BYTES} of a-z, A-Z, 0-9, - and _"
    ))
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Depot {
    pub last_contact: Millis,
    /// When it last had nothing left to send.
    pub current_as_of: Option<Millis>,
    pub is_behind: bool,
    /// An import of its lake is under way, or was cut short.
    pub is_partly_imported: bool,
    /// Files of its lake from before this day were imported, and have been removed here since.
    #[serde(default)]
    pub imports_pruned_before: Option<Day>,
    /// How far it has got, in its own terms. Kept here, it rewinds when this server is restored.
    pub place: Option<String>,
    /// Of its register as it was last copied. Empty if that has to be done again.
    pub register_digests: Vec<u32>,
    /// Those of which the depot itself still lacks fixes.
    pub awaited_devices: BTreeSet<String>,
    /// A message of any other is from a connection that the depot has given up.
    #[serde(skip)]
    pub session: Option<u64>,
    #[serde(skip)]
    pub last_heard: Option<Instant>,
}

impl Depot {
    pub(crate) fn has_more_to_send(&self) -> bool {
        self.is_behind || self.is_partly_imported
    }

    pub(crate) fn is_in_contact(&self) -> bool {
        let is_recent = |heard| time::monotonic() - heard < SILENT_AFTER;
        self.last_heard.is_some_and(is_recent)
    }

    /// None if nothing of those times is known to be missing.
    fn shortfall_in(self: &Arc<Self>, range: TimeRange) -> Option<Shortfall> {
        let has_reached = self.is_in_contact() || self.current_as_of >= Some(range.to);
        if self.has_more_to_send() || !has_reached {
            return Some(Shortfall::OfAllDevices);
        }
        (!self.awaited_devices.is_empty()).then(|| Shortfall::OfAwaited(self.clone()))
    }
}

#[derive(Clone)]
pub(crate) enum Shortfall {
    OfAllDevices,
    OfAwaited(Arc<Depot>),
}

impl Shortfall {
    /// None for all.
    pub(crate) fn devices(&self) -> Option<&BTreeSet<String>> {
        match self {
            Self::OfAllDevices => None,
            Self::OfAwaited(depot) => Some(&depot.awaited_devices),
        }
    }

    pub(crate) fn includes(&self, device: &str) -> bool {
        self.devices()
            .is_none_or(|devices| devices.contains(device))
    }
}

pub(crate) struct Depots {
    by_name: Mutex<BTreeMap<String, Arc<Depot>>>,
    /// Keeps the writes in the order of the changes, while readers wait for neither.
    saving: Mutex<()>,
}

impl Depots {
    pub(super) fn open(db: &Db) -> db::Result<Self> {
        let mut by_name = BTreeMap::new();
        db.each(Family::Meta, PREFIX.as_bytes(), |name, depot| {
            by_name.insert(String::from_utf8_lossy(name).into_owned(), Arc::new(depot));
        })?;
        Ok(Self {
            by_name: by_name.into(),
            saving: Mutex::default(),
        })
    }

    pub(crate) fn get(&self, name: &str) -> Option<Depot> {
        self.by_name
            .lock()
            .get(name)
            .map(|depot| Depot::clone(depot))
    }

    pub(crate) fn all(&self) -> BTreeMap<String, Arc<Depot>> {
        self.by_name.lock().clone()
    }

    /// By depot.
    pub(crate) fn shortfalls_in(&self, range: TimeRange) -> BTreeMap<String, Shortfall> {
        let by_name = self.by_name.lock();
        let of = |(name, depot): (&String, &Arc<Depot>)| {
            Some((name.clone(), depot.shortfall_in(range)?))
        };
        by_name.iter().filter_map(of).collect()
    }

    /// Adds the depot if it is new. A power cut may undo the change, and the depot then sends more again.
    pub(crate) fn change<T>(
        &self,
        db: &Db,
        name: &str,
        change: impl FnOnce(&mut Depot) -> T,
    ) -> db::Result<T> {
        let _saving = self.saving.lock();
        let mut depot = self.get(name).unwrap_or_default();
        let outcome = change(&mut depot);
        self.save(db, name, depot)?;
        Ok(outcome)
    }

    /// For a caller that does not have the depot's turn, and so may come just after its removal.
    pub(crate) fn change_if_listed(
        &self,
        db: &Db,
        name: &str,
        change: impl FnOnce(&mut Depot),
    ) -> db::Result<()> {
        let _saving = self.saving.lock();
        let Some(mut depot) = self.get(name) else {
            return Ok(());
        };
        change(&mut depot);
        self.save(db, name, depot)
    }

    fn save(&self, db: &Db, name: &str, depot: Depot) -> db::Result<()> {
        let mut write = Write::default();
        write.put(Family::Meta, format!("{PREFIX}{name}"), &depot);
        db.commit_unsynced(write)?;
        self.by_name.lock().insert(name.to_owned(), depot.into());
        Ok(())
    }

    pub(crate) fn remove(&self, db: &Db, name: &str) -> db::Result<()> {
        let _saving = self.saving.lock();
        let mut write = Write::default();
        write.delete(Family::Meta, format!("{PREFIX}{name}"));
        db.commit(write)?;
        self.by_name.lock().remove(name);
        Ok(())
    }
}
