//! A depot's erasures, each applied once however often it comes.

use super::Receiving;
use crate::access::{Actor, Change, Via};
use crate::db::{Family, Write};
use crate::fleet::Claim;
use crate::ops::{Result, Services, changes, held, removal};
use crate::store::{Erasure, Removal, Tombstone};

/// An erasure is kept whole, since it may have got no tombstone here. None for one that was only ever
/// named as included in another.
type Known = Option<Erasure>;

fn prefix_of(depot: &str) -> String {
    format!("depot_erasure/{depot}/")
}

fn key_of(depot: &str, id: u64) -> String {
    format!("{}{id:016x}", prefix_of(depot))
}

/// Those that this server has applied.
pub(super) fn own_erasures(services: &Services) -> Vec<Erasure> {
    let tombstones = services.store.tombstones().current();
    tombstones.iter().filter_map(Tombstone::erasure).collect()
}

pub(super) fn erasures_sent_by(services: &Services, depot: &str) -> Result<Vec<Erasure>> {
    let mut all = Vec::new();
    let add = |_: &[u8], known: Known| all.extend(known);
    services
        .db
        .each(Family::Meta, prefix_of(depot).as_bytes(), add)?;
    Ok(all)
}

fn is_known(services: &Services, depot: &str, id: u64) -> Result<bool> {
    let mark = services.db.get::<Known>(Family::Meta, key_of(depot, id))?;
    Ok(mark.is_some())
}

impl Receiving<'_> {
    /// A second time would take fixes that came since, which the depot may no longer have.
    pub(super) fn erase(&self, erasure: Erasure) -> Result<()> {
        if is_known(self.services, self.depot, erasure.identity.id)? {
            return Ok(());
        }
        let mut marks = Write::default();
        for &id in &erasure.identity.includes {
            marks.put(Family::Meta, key_of(self.depot, id), &Known::None);
        }
        let key = key_of(self.depot, erasure.identity.id);
        marks.put(Family::Meta, key, &Some(&erasure));
        let catalogue = self.services.fleet.catalogue.current();
        let claim = Claim::key_of(&erasure.device, self.depot);
        if catalogue.owners.claims.get(&claim).is_some() {
            let Services { ingest, queue, .. } = self.services;
            let _moves = removal::lock_moves(self.services)?;
            let so_far = held::EVERYTHING_SO_FAR;
            held::discard(&ingest.held, queue, &[&claim], erasure.range, so_far)?;
        }
        if catalogue.owners.is_owned_by(&erasure.device, self.depot) {
            self.begin_removal(erasure)?;
        }
        Ok(self.services.db.commit(marks)?)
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
        if earlier.any(|known| known.identity.ids().any(|id| id == erasure.identity.id)) {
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
        services.audited(&actor, &change, || {
            removal::begin_as(services, history, erasure.identity, moves)
        })
    }
}
