//! What removed devices were called, so that removing one changes no report of an earlier period.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Checked;
use crate::db::{self, Db, Record, Table};
use crate::fix::Millis;
use crate::fleet::Profile;

/// Of one device. Past this, the earliest is forgotten.
const MAX_REMOVALS: usize = 16;

#[derive(Clone, Serialize, Deserialize)]
struct Former {
    removed: Millis,
    name: Option<String>,
    group: Option<String>,
    model: Option<String>,
}

/// In order.
#[derive(Serialize, Deserialize)]
pub(super) struct Removals(Vec<Former>);

impl Record for Removals {
    const PREFIX: &str = "former/";
    const PLURAL: &str = "removed devices";
    const LIMIT: usize = 200_000;
}

#[derive(Clone)]
pub(crate) struct FormerDevices(pub(super) Table<Removals>);

impl FormerDevices {
    pub(super) fn open(db: &Db) -> db::Result<Self> {
        Table::open(db).map(Self)
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = &Arc<str>> {
        self.0.keys()
    }

    fn removals_of(&self, id: &str) -> &[Former] {
        self.0.get(id).map_or(&[], |removals| &removals.0)
    }

    /// In order.
    pub(crate) fn removal_times(&self, id: &str) -> impl Iterator<Item = Millis> {
        self.removals_of(id).iter().map(|former| former.removed)
    }

    /// The one with this id, or else those that last had this name.
    pub(crate) fn known_as(&self, id_or_name: &str) -> Vec<Arc<str>> {
        if self.0.get(id_or_name).is_some() {
            return vec![id_or_name.into()];
        }
        let has_the_name = |removals: &Removals| {
            let last = removals.0.last();
            last.is_some_and(|former| former.name.as_deref() == Some(id_or_name))
        };
        let namesakes = self
            .ids()
            .zip(self.0.values())
            .filter(|(_, removals)| has_the_name(removals));
        namesakes.map(|(id, _)| id.clone()).collect()
    }

    pub(crate) fn groups(&self) -> impl Iterator<Item = &String> {
        let all = self.0.values().flat_map(|removals| &removals.0);
        all.filter_map(|former| former.group.as_ref())
    }

    /// None if it goes by its current profile at that time.
    fn former_at(&self, id: &str, time: Millis, is_registered: bool) -> Option<&Former> {
        let removals = self.removals_of(id);
        let next = removals.iter().find(|former| former.removed >= time);
        next.or(removals.last().filter(|_| !is_registered))
    }

    pub(crate) fn group_at<'a>(
        &'a self,
        id: &str,
        time: Millis,
        current: Option<&'a Profile>,
    ) -> Option<&'a str> {
        match self.former_at(id, time, current.is_some()) {
            Some(former) => former.group.as_deref(),
            None => current?.group.as_deref(),
        }
    }

    /// The device as it was known at `time`. `current` is its profile, if it is in the register.
    pub(crate) fn profile_at(&self, id: &str, time: Millis, current: Option<&Profile>) -> Profile {
        match self.former_at(id, time, current.is_some()) {
            Some(former) => Profile {
                name: former.name.clone(),
                group: former.group.clone(),
                model: former.model.clone(),
                ..Profile::default()
            },
            None => current.cloned().unwrap_or_default(),
        }
    }

    pub(crate) fn remember(&mut self, id: &str, profile: &Profile, removed: Millis) -> Checked {
        let mut removals = self.removals_of(id).to_vec();
        if removals.len() == MAX_REMOVALS {
            removals.remove(0);
        }
        removals.push(Former {
            removed,
            name: profile.name.clone(),
            group: profile.group.clone(),
            model: profile.model.clone(),
        });
        self.0.put(id, Removals(removals)).map(drop)
    }

    pub(crate) fn forget(&mut self, id: &str) {
        self.0.remove(id);
    }
}
