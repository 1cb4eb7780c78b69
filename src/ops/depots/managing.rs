//! The depots that head office knows: their status, asking one for everything again, and giving one up.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::claims::{DiscardClaims, Discarded};
use super::erasures::forget_erasures;
use super::lake_import::forget_imports;
use crate::fleet::{Depot, Fleet};
use crate::health::DepotStatus;
use crate::ops::{Error, Operation, Reporter, Result, Services};

const CONTESTED_SHOWN: usize = 20;

pub(crate) fn statuses(fleet: &Fleet) -> BTreeMap<String, DepotStatus> {
    let status_of = |(name, depot): (String, Arc<Depot>)| {
        let status = DepotStatus {
            last_contact: depot.last_contact,
            in_contact: depot.is_in_contact(),
            current_as_of: depot.current_as_of,
            behind: depot.has_more_to_send(),
            ..DepotStatus::default()
        };
        (name, status)
    };
    let mut all: BTreeMap<_, _> = fleet.depots.all().into_iter().map(status_of).collect();
    for claim in fleet.catalogue.current().owners.claims.values() {
        if let Some(status) = all.get_mut(&claim.depot).filter(|_| !claim.is_dismissed) {
            status.contested += 1;
            if status.contested_devices.len() < CONTESTED_SHOWN {
                status.contested_devices.push(claim.device.clone());
            }
        }
    }
    all
}

pub(super) fn check_known(services: &Services, depot: &str) -> Result<()> {
    let unknown = || format!("no depot is named {depot:?}: `trackyard depots list` shows them");
    let known = services.fleet.depots.get(depot);
    known.map(drop).ok_or_else(|| Error::NotFound(unknown()))
}

/// Its next message begins a new session, in which it sends its register, and `with_history` all else.
pub(super) fn ask_again(services: &Services, depot: &str, with_history: bool) -> Result<()> {
    services.fleet.depots.change(&services.db, depot, |depot| {
        depot.session = None;
        depot.register_digests.clear();
        depot.place.take_if(|_| with_history);
        depot.is_behind |= with_history;
    })?;
    match with_history {
        true => forget_imports(services, depot),
        false => Ok(services.db.sync()?),
    }
}

/// Has a depot send all that it holds again, as after a repair here that lost fixes.
#[derive(Serialize, Deserialize)]
pub(crate) struct AskToResend {
    pub depot: String,
}

impl Operation for AskToResend {
    type Answer = ();

    fn run(self, services: &Services, _: &mut Reporter<'_>) -> Result<()> {
        check_known(services, &self.depot)?;
        ask_again(services, &self.depot, true)
    }
}

/// Stops waiting for a depot. Its devices, vehicles and history stay, as this server's own.
#[derive(Serialize, Deserialize)]
pub(crate) struct RemoveDepot {
    pub depot: String,
    pub dry_run: bool,
}

impl Operation for RemoveDepot {
    type Answer = Discarded;

    fn run(self, services: &Services, reporter: &mut Reporter<'_>) -> Result<Discarded> {
        let discard = DiscardClaims {
            depot: self.depot.clone(),
            devices: Vec::new(),
            dry_run: self.dry_run,
        };
        let discarded = discard.run(services, reporter)?;
        if !self.dry_run {
            services.edit_catalogue(|catalogue| catalogue.forget_depot(&self.depot))?;
            forget_imports(services, &self.depot)?;
            forget_erasures(services, &self.depot)?;
            services.fleet.depots.remove(&services.db, &self.depot)?;
        }
        Ok(discarded)
    }
}
