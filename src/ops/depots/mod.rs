//! Head office's side of forwarding: takes in what depots send, over a link or from a lake.
//!
//! - A depot changes and erases only the devices that belong to it.
//! - Its messages are taken one at a time. One of a session that it has given up is refused, so
//!   none that was delayed can bring back what a later one erased.
//! - Any message may come again. Its fixes are on disk before its place is noted.

mod claims;
mod erasures;
mod fixes;
mod lake_import;
mod managing;
mod ownership;
mod register;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Error, Result, Services};
use crate::fix::{Millis, time};
use crate::fleet::Depot;
use crate::forward::message::{Delivery, Progress, Taken, Welcome};
use crate::ingest::Accepted;
pub(crate) use claims::{DiscardClaims, MoveDevices, Moved, finish_moves};
pub(crate) use lake_import::{LakeImportPlan, PartVerdict, PlanLakeImport, forget_imports_before};
pub(crate) use managing::{AskToResend, RemoveDepot, statuses};

/// For each depot, a lock that is held while one of its messages is taken in.
#[derive(Default)]
pub(crate) struct DepotTurns(Mutex<HashMap<String, Arc<Mutex<()>>>>);

impl DepotTurns {
    fn of(&self, depot: &str) -> Arc<Mutex<()>> {
        self.0.lock().entry(depot.to_owned()).or_default().clone()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Way {
    Link,
    /// From a lake's folder. Like any import, it tells nobody of its events.
    Import,
}

/// One message's sender, and what has come of it so far.
struct Receiving<'a> {
    services: &'a Services,
    depot: &'a str,
    way: Way,
    /// The id of the server that sent it.
    server: String,
    taken: Taken,
    accepted: Accepted,
}

impl Receiving<'_> {
    /// `relayed` are the servers before the sender.
    fn via(&self, relayed: &[String]) -> Vec<String> {
        [relayed, std::slice::from_ref(&self.server)].concat()
    }

    fn change_depot(&self, change: impl FnOnce(&mut Depot)) -> Result<()> {
        let Services { fleet, db, .. } = self.services;
        Ok(fleet.depots.change(db, self.depot, change)?)
    }
}

/// Begins a session, which ends any earlier one.
pub(crate) fn welcome(services: &Services, name: &str) -> Result<Welcome> {
    let turn = services.depot_turns.of(name);
    let _turn = turn.lock();
    let session = fastrand::u64(..);
    let greet = |depot: &mut Depot| {
        depot.session = Some(session);
        depot.last_contact = Millis::now();
        depot.is_behind = true;
        Welcome {
            server: services.forwarding.server_id.clone(),
            run: services.forwarding.run(),
            session,
            place: depot.place.clone(),
            register_digests: depot.register_digests.clone(),
        }
    };
    Ok(services.fleet.depots.change(&services.db, name, greet)?)
}

/// Returns once all of it is on disk.
pub(crate) fn receive(
    services: &Services,
    name: &str,
    way: Way,
    delivery: Delivery,
) -> Result<(Taken, Accepted)> {
    delivery.check().map_err(Error::Invalid)?;
    let turn = services.depot_turns.of(name);
    let _turn = turn.lock();
    let is_current = |depot: &Depot| depot.session == Some(delivery.session);
    if way == Way::Link
        && !services
            .fleet
            .depots
            .get(name)
            .as_ref()
            .is_some_and(is_current)
    {
        return Err(Error::SessionEnded);
    }
    let mut receiving = Receiving {
        services,
        depot: name,
        way,
        server: delivery.server,
        taken: Taken::default(),
        accepted: Accepted::default(),
    };
    for erasure in delivery.erasures {
        receiving.erase(erasure)?;
    }
    if let Some(update) = delivery.register {
        receiving.mirror_register(update)?;
    }
    let packed = [&delivery.positions, &delivery.fixes];
    let contested = receiving.settle_owners(packed, &delivery.relayed)?;
    receiving.move_markers(&delivery.positions, &contested)?;
    receiving.store_fixes(&delivery.fixes, &contested)?;
    if let Some(part) = delivery.finished_part.filter(|_| way == Way::Import) {
        receiving.note_imported(&part)?;
    }
    receiving.change_depot(|depot| match way {
        Way::Link if is_current(depot) => note_link_progress(depot, delivery.progress),
        Way::Link => {}
        Way::Import => note_import_progress(depot, delivery.progress),
    })?;
    Ok((receiving.taken, receiving.accepted))
}

fn note_link_progress(depot: &mut Depot, progress: Progress) {
    depot.last_contact = Millis::now();
    depot.last_heard = Some(time::monotonic());
    depot.place = progress.place.or(depot.place.take());
    depot.is_behind = progress.current_as_of.is_none();
    depot.awaited_devices = progress.awaited_devices;
    // By our clock, which is the one that readers ask by.
    if !depot.is_behind {
        depot.current_as_of = Some(depot.last_contact);
        depot.is_partly_imported = false;
    }
}

/// A stick may be older than what is here, and its depot may have a link too.
fn note_import_progress(depot: &mut Depot, progress: Progress) {
    depot.is_partly_imported = progress.current_as_of.is_none();
    if let Some(time) = progress
        .current_as_of
        .filter(|time| *time >= depot.last_contact)
    {
        depot.is_behind = false;
        depot.current_as_of = Some(time);
        depot.last_contact = time;
        depot.awaited_devices = progress.awaited_devices;
    }
}
