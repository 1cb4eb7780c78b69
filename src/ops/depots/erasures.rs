//! A depot's erasures, each applied once however often it comes.

use super::Receiving;
use crate::access::{Actor, Change, Via};
use crate::db::{Family, Write};
use crate::fix::{Millis, TimeRange};
use crate::fleet::Claim;
use crate::ops::{Error, Result, Services, changes, held, removal};
use crate::store::{Erasure, Removal, RemovalIdentity, Tombstone};

/// Of each depot: twice its own limit, since it may have been restored or set up afresh.
const MOST_KEPT: usize = 2 * removal::MAX_TOMBSTONES;

/// How many are kept is stored under this alone.
fn count_key(depot: &str) -> String {
    format!("depot_erasure/{depot}")
}

fn depot_prefix(depot: &str) -> String {
    count_key(depot) + "/"
}

/// No id has a control character.
fn device_prefix(depot: &str, device: &str) -> String {
    format!("{}{device}\u{1}", depot_prefix(depot))
}

/// An erasure is kept whole, since it may have got no tombstone here.
fn key_of(depot: &str, erasure: &Erasure) -> String {
    let id = erasure.identity.id;
    format!("{}{id:016x}", device_prefix(depot, &erasure.device))
}

/// Those that this server has applied.
pub(super) fn own_erasures(services: &Services) -> Vec<Erasure> {
    let tombstones = services.store.tombstones().current();
    tombstones.iter().filter_map(Tombstone::erasure).collect()
}

pub(super) fn erasures_of(services: &Services, depot: &str, device: &str) -> Result<Vec<Erasure>> {
    let mut all = Vec::new();
    let prefix = device_prefix(depot, device);
    let add = |_: &[u8], erasure| all.push(erasure);
    services.db.each(Family::Meta, prefix.as_bytes(), add)?;
    Ok(all)
}

pub(super) fn erasures_since(
    services: &Services,
    depot: &str,
    made: Millis,
) -> Result<Vec<Erasure>> {
    let mut later = Vec::new();
    let prefix = depot_prefix(depot);
    let add = |_: &[u8], erasure: Erasure| {
        if erasure.identity.made >= made {
            later.push(erasure);
        }
    };
    services.db.each(Family::Meta, prefix.as_bytes(), add)?;
    Ok(later)
}

pub(super) fn forget_erasures(services: &Services, depot: &str) -> Result<()> {
    let mut write = Write::default();
    write.delete(Family::Meta, count_key(depot));
    write.delete_under(Family::Meta, &depot_prefix(depot));
    Ok(services.db.commit(write)?)
}

impl Receiving<'_> {
    /// A second time would take fixes that came since, which the depot may no longer have.
    pub(super) fn erase(&self, erasure: Erasure) -> Result<()> {
        let earlier = erasures_of(self.services, self.depot, &erasure.device)?;
        if earlier.iter().any(|known| known.stands_for(&erasure)) {
            return Ok(());
        }
        let marks = self.mark_as_known(&erasure, &earlier)?;
        self.erase_held(&erasure)?;
        let catalogue = self.services.fleet.catalogue.current();
        if catalogue.owners.is_owned_by(&erasure.device, self.depot) {
            self.begin_removal(erasure)?;
        }
        Ok(self.services.db.commit(marks)?)
    }

    /// It takes the place of those of the `earlier` ones that it includes.
    fn mark_as_known(&self, erasure: &Erasure, earlier: &[Erasure]) -> Result<Write> {
        let count_key = count_key(self.depot);
        let count = self.services.db.get::<usize>(Family::Meta, &count_key)?;
        let mut count = count.unwrap_or(0) + 1;
        let mut marks = Write::default();
        for included in earlier.iter().filter(|old| erasure.stands_for(old)) {
            marks.delete(Family::Meta, key_of(self.depot, included));
            count -= 1;
        }
        if count > MOST_KEPT {
            return Err(Error::LimitReached(MOST_KEPT, "erasures from one depot"));
        }
        marks.put(Family::Meta, key_of(self.depot, erasure), erasure);
        marks.put(Family::Meta, count_key, &count);
        Ok(marks)
    }

    /// A depot with no fix of a device has no more claim to it.
    fn erase_held(&self, erasure: &Erasure) -> Result<()> {
        let services = self.services;
        let claim = Claim::key_of(&erasure.device, self.depot);
        let catalogue = services.fleet.catalogue.current();
        if catalogue.owners.claims.get(&claim).is_none() {
            return Ok(());
        }
        let Services { ingest, queue, .. } = services;
        let _moves = removal::lock_moves(services)?;
        let so_far = held::EVERYTHING_SO_FAR;
        held::discard(&ingest.held, queue, &[&claim], erasure.range, so_far)?;
        if erasure.range == TimeRange::ALL {
            services.edit_catalogue(|catalogue| {
                catalogue.owners.claims.remove(&claim);
                Ok(())
            })?;
        }
        Ok(())
    }

    /// The chores finish it.
    fn begin_removal(&self, erasure: Erasure) -> Result<()> {
        let services = self.services;
        let moves = removal::lock_moves(services)?;
        let tombstones = services.store.tombstones().current();
        let mut earlier = tombstones
            .of(Some(&erasure.device))
            .iter()
            .filter_map(Tombstone::erasure);
        // A crash came between the tombstone and the marks.
        if earlier.any(|known| known.stands_for(&erasure)) {
            return Ok(());
        }
        let actor = Actor {
            name: self.depot.to_owned(),
            via: Via::Depot,
        };
        let change = Change {
            action: "erase",
            subject: erasure.device.clone(),
            detail: changes::period(erasure.range),
        };
        let history = Removal::History {
            device: erasure.device,
            range: erasure.range,
        };
        // A lake that we wrote before now lacks it, however long ago it was made.
        let identity = RemovalIdentity {
            made: erasure.identity.made.max(Millis::now()),
            ..erasure.identity
        };
        services.audited(&actor, &change, || {
            removal::begin_as(services, history, identity, moves)
        })
    }
}
