//! What an admin at head office decides: whose a contested id is, and which depots there are.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::lake_import::forget_imports;
use crate::fix::TimeRange;
use crate::fleet::{Claim, Depot, Fleet, Owner};
use crate::health::DepotStatus;
use crate::ops::removal::{self, MovesLock};
use crate::ops::{Error, Operation, Reporter, Result, Services, held, lanes};

const CONTESTED_SHOWN: usize = 20;

pub(crate) fn statuses(fleet: &Fleet) -> BTreeMap<String, DepotStatus> {
    let status_of = |(name, depot): (String, Depot)| {
        let status = DepotStatus {
            last_contact: depot.last_contact,
            in_contact: depot.is_in_contact(),
            current_as_of: depot.current_as_of,
            behind: depot.is_behind,
            ..DepotStatus::default()
        };
        (name, status)
    };
    let mut all: BTreeMap<_, _> = fleet.depots.all().into_iter().map(status_of).collect();
    for claim in fleet.catalogue.current().owners.claims.values() {
        if let Some(status) = all.get_mut(&claim.depot) {
            status.contested += 1;
            if status.contested_devices.len() < CONTESTED_SHOWN {
                status.contested_devices.push(claim.device.clone());
            }
        }
    }
    all
}

fn check_known(services: &Services, depot: &str) -> Result<()> {
    let unknown = || format!("no depot is named {depot:?}: `trackyard depots list` shows them");
    let known = services.fleet.depots.get(depot);
    known.map(drop).ok_or_else(|| Error::NotFound(unknown()))
}

/// All of the depot's, if no device is named.
fn claims_of(services: &Services, depot: &str, devices: &[String]) -> Result<Vec<Arc<Claim>>> {
    check_known(services, depot)?;
    let catalogue = services.fleet.catalogue.current();
    let claims = &catalogue.owners.claims;
    if devices.is_empty() {
        let own = claims.values().filter(|claim| claim.depot == depot);
        return Ok(own.cloned().collect());
    }
    let claim_to = |device: &String| {
        let none = || format!("no fixes of {device:?} from the depot {depot} are held");
        let claim = claims.get(&Claim::key_of(device, depot)).cloned();
        claim.ok_or_else(|| Error::NotFound(none()))
    };
    devices.iter().map(claim_to).collect()
}

fn drop_claims(services: &Services, claims: &[Arc<Claim>]) -> Result<()> {
    services.edit_catalogue(|catalogue| {
        for claim in claims {
            catalogue.owners.claims.remove(&claim.key());
        }
        Ok(())
    })
}

/// Its next message begins a new session, in which it sends its register, and `with_history` all else.
fn ask_again(services: &Services, depot: &str, with_history: bool) -> Result<()> {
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

#[derive(Serialize, Deserialize)]
pub(crate) struct Moved {
    pub devices: usize,
    pub fixes: usize,
}

/// Gives a depot the ids that it has claimed, and lets in the fixes that it has sent for them.
#[derive(Serialize, Deserialize)]
pub(crate) struct MoveDevices {
    pub depot: String,
    /// All that it has claimed, if none is named.
    pub devices: Vec<String>,
}

impl Operation for MoveDevices {
    type Answer = Moved;

    fn run(self, services: &Services, reporter: &mut Reporter<'_>) -> Result<Moved> {
        let moves = removal::lock_moves(services)?;
        let claims = claims_of(services, &self.depot, &self.devices)?;
        services.edit_catalogue(|catalogue| {
            claims.iter().try_for_each(|claim| {
                let owner = Owner {
                    depot: claim.depot.clone(),
                    via: claim.via.clone(),
                    is_settled: true,
                };
                catalogue.owners.set(&claim.device, owner)
            })
        })?;
        let fixes = release_granted(services, &moves)?;
        drop(moves);
        lanes::drain_unless_paused(services, reporter)?;
        Ok(Moved {
            devices: claims.len(),
            fixes,
        })
    }
}

/// A chore, which finishes a move that a crash or a full lane cut short.
pub(crate) fn finish_moves(services: &Services) -> Result<usize> {
    release_granted(services, &removal::lock_moves(services)?)
}

fn release_granted(services: &Services, moves: &MovesLock<'_>) -> Result<usize> {
    let catalogue = services.fleet.catalogue.current();
    let is_granted = |claim: &&Arc<Claim>| catalogue.owners.belongs_to(&claim.device, &claim.depot);
    let claims = catalogue.owners.claims.values();
    let granted: Vec<_> = claims.filter(is_granted).cloned().collect();
    let mut fixes = 0;
    let mut has_gaps = BTreeMap::<&str, bool>::new();
    for claim in &granted {
        fixes += held::release_under(&services.ingest, &claim.key(), moves)?;
        *has_gaps.entry(&claim.depot).or_default() |= claim.has_gaps;
    }
    for (depot, has_gaps) in has_gaps {
        ask_again(services, depot, has_gaps)?;
    }
    drop_claims(services, &granted)?;
    Ok(fixes)
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Discarded {
    pub devices: usize,
    pub held_fixes: usize,
}

/// Removes the fixes that a depot has sent for ids that are not its own. It keeps its own copy.
#[derive(Serialize, Deserialize)]
pub(crate) struct DiscardClaims {
    pub depot: String,
    /// All that it has claimed, if none is named.
    pub devices: Vec<String>,
    pub dry_run: bool,
}

impl Operation for DiscardClaims {
    type Answer = Discarded;

    fn run(self, services: &Services, _: &mut Reporter<'_>) -> Result<Discarded> {
        let Services { ingest, queue, .. } = services;
        let _moves = removal::lock_moves(services)?;
        let claims = claims_of(services, &self.depot, &self.devices)?;
        let keys: Vec<_> = claims.iter().map(|claim| claim.key()).collect();
        let keys: Vec<_> = keys.iter().map(String::as_str).collect();
        let held_fixes = held::count(&ingest.held, &keys, TimeRange::ALL)?;
        if !self.dry_run {
            let so_far = held::EVERYTHING_SO_FAR;
            held::discard(&ingest.held, queue, &keys, TimeRange::ALL, so_far)?;
            drop_claims(services, &claims)?;
        }
        Ok(Discarded {
            devices: claims.len(),
            held_fixes,
        })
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
            services.fleet.depots.remove(&services.db, &self.depot)?;
        }
        Ok(discarded)
    }
}
