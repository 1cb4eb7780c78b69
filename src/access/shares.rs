//! Links that show a customer where one vehicle is, until they expire.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::SecretHash;
use super::secret::new_secret;
use crate::db::{self, Db, Record, Table};
use crate::fix::{Millis, Point};
use crate::fleet::{Checked, Device, Fleet, Groups};

/// What a link follows.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Shared {
    /// By name, through any change of tracker.
    Vehicle(String),
    /// By id, for as long as it is in no vehicle.
    Tracker(String),
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Share {
    hash: SecretHash,
    pub shared: Shared,
    /// Its maker's. It shows nothing that they could not see.
    groups: Groups,
    pub created_by: String,
    created: Millis,
    pub expires: Millis,
}

impl Record for Share {
    const PREFIX: &str = "share/";
    const PLURAL: &str = "share links";
    const LIMIT: usize = 10_000;
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Share)]
pub(crate) struct ShareView {
    pub id: String,
    /// For a tracker that is in none, its name or id.
    pub vehicle: String,
    pub created_by: String,
    pub created: Millis,
    pub expires: Millis,
}

impl Share {
    /// Never a tracker's id, with which anyone could send fixes in its name.
    pub(crate) fn public_name(&self, fleet: &Fleet) -> Option<String> {
        self.name(fleet)
            .filter(|_| self.is_visible_to(fleet, &self.groups))
    }

    fn name(&self, fleet: &Fleet) -> Option<String> {
        match &self.shared {
            Shared::Vehicle(name) => Some(name.clone()),
            Shared::Tracker(id) => fleet.register.get(id)?.profile.name.clone(),
        }
    }

    pub(crate) fn view(&self, fleet: &Fleet) -> ShareView {
        let (Shared::Vehicle(key) | Shared::Tracker(key)) = &self.shared;
        ShareView {
            id: self.hash.id(),
            vehicle: self.name(fleet).unwrap_or_else(|| key.clone()),
            created_by: self.created_by.clone(),
            created: self.created,
            expires: self.expires,
        }
    }

    fn tracker(&self, fleet: &Fleet) -> Option<Arc<Device>> {
        let catalogue = fleet.catalogue.current();
        let id = match &self.shared {
            Shared::Vehicle(name) => catalogue.vehicles.get(name)?.tracker_at(Millis::now())?,
            Shared::Tracker(id) => id,
        };
        fleet.register.get(id)
    }

    /// None unless the tracker was in what is shared, both then and now.
    pub(crate) fn position(&self, fleet: &Fleet) -> Option<Point> {
        let catalogue = fleet.catalogue.current();
        let device = self.tracker(fleet).filter(|device| !device.is_held)?;
        let point = device.position()?;
        let is_shared_at = |time: Millis| {
            let vehicle = catalogue.vehicles.carrying(&device.id, time);
            let is_in_it = match &self.shared {
                Shared::Vehicle(name) => vehicle.is_some_and(|vehicle| vehicle.name == *name),
                Shared::Tracker(_) => vehicle.is_none(),
            };
            is_in_it && catalogue.shows_device(&device, time, &self.groups)
        };
        let now = Millis::now();
        let is_on_the_map = is_shared_at(now) && !catalogue.vehicles.has_retired(&device.id, now);
        (is_on_the_map && is_shared_at(point.time)).then_some(point)
    }

    /// For whoever manages links.
    pub(crate) fn is_visible_to(&self, fleet: &Fleet, reader: &Groups) -> bool {
        let catalogue = fleet.catalogue.current();
        let group = match &self.shared {
            Shared::Vehicle(name) => catalogue
                .vehicles
                .get(name)
                .and_then(|own| own.group.as_deref()),
            Shared::Tracker(_) => None,
        };
        let is_visible =
            |device: Arc<Device>| catalogue.shows_device(&device, Millis::now(), reader);
        reader.include(group) || self.tracker(fleet).is_some_and(is_visible)
    }
}

#[derive(Clone)]
pub(crate) struct Shares(pub(super) Table<Share>);

impl Shares {
    pub(super) fn open(db: &Db) -> db::Result<Self> {
        Table::open(db).map(Self)
    }

    pub(super) fn valid(&self, secret: &str, now: Millis) -> Option<&Arc<Share>> {
        let hash = SecretHash::of(secret);
        let share = self.get(&hash.id())?;
        (share.hash == hash && now < share.expires).then_some(share)
    }

    pub(crate) fn get(&self, id: &str) -> Option<&Arc<Share>> {
        self.0.get(id)
    }

    pub(crate) fn unexpired(&self, now: Millis) -> impl Iterator<Item = &Arc<Share>> {
        self.0.values().filter(move |share| now < share.expires)
    }

    /// Also returns its secret.
    pub(crate) fn create(
        &mut self,
        shared: Shared,
        groups: Groups,
        created_by: String,
        expires: Millis,
    ) -> Checked<(Share, String)> {
        let secret = new_secret("tkl")?;
        let share = Share {
            hash: SecretHash::of(&secret),
            shared,
            groups,
            created_by,
            created: Millis::now(),
            expires,
        };
        self.0.put(&share.hash.id(), share.clone())?;
        Ok((share, secret))
    }

    pub(crate) fn revoke(&mut self, id: &str) -> Checked<Arc<Share>> {
        let unknown = || format!("no link has the id {id:?}: `trackyard share list` shows them");
        self.0.remove(id).ok_or_else(unknown)
    }

    pub(crate) fn retain(&mut self, is_kept: impl Fn(&Share) -> bool) {
        self.0.retain(is_kept);
    }

    pub(crate) fn follow_rename(&mut self, name: &str, new_name: &str) -> Checked {
        let renamed = Shared::Vehicle(name.to_owned());
        for share in self
            .0
            .clone()
            .values()
            .filter(|share| share.shared == renamed)
        {
            let following = Share {
                shared: Shared::Vehicle(new_name.to_owned()),
                ..Share::clone(share)
            };
            self.0.put(&share.hash.id(), following)?;
        }
        Ok(())
    }
}
