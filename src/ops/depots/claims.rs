//! What an admin at head office decides about a contested id.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::erasures::{erasures_of, own_erasures};
use super::managing::{ask_again, check_known};
use crate::fix::{Millis, TimeRange};
use crate::fleet::{Claim, Owner};
use crate::ops::removal::{self, MovesLock};
use crate::ops::{Error, Operation, Reporter, Result, Services, held, lanes};
use crate::store::Erasure;

/// All of the depot's, if no device is named.
fn claims_of(services: &Services, depot: &str, devices: &[String]) -> Result<Vec<Arc<Claim>>> {
    check_known(services, depot)?;
    let catalogue = services.fleet.catalogue.current();
    let claims = &catalogue.owners.claims;
    if devices.is_empty() {
        let is_open = |claim: &&Arc<Claim>| claim.depot == depot && !claim.is_dismissed;
        let own = claims.values().filter(is_open);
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

#[derive(Serialize, Deserialize)]
pub(crate) struct Moved {
    pub devices: usize,
    pub fixes: usize,
    /// The depot made these while the ids were not its own, so the earlier history here is not erased.
    pub unapplied_erasures: Vec<UnappliedErasure>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct UnappliedErasure {
    pub device: String,
    pub from: Millis,
    /// No later than it was made.
    pub to: Millis,
}

fn unapplied_erasures(
    services: &Services,
    depot: &str,
    claims: &[Arc<Claim>],
) -> Result<Vec<UnappliedErasure>> {
    let own = own_erasures(services);
    let applied: BTreeSet<_> = own.iter().flat_map(|own| own.identity.ids()).collect();
    let mut sent = Vec::new();
    for claim in claims {
        sent.extend(erasures_of(services, depot, &claim.device)?);
    }
    sent.retain(|sent| !applied.contains(&sent.identity.id));
    let unapplied = |sent: Erasure| UnappliedErasure {
        from: sent.range.from,
        to: sent.range.to.min(sent.identity.made),
        device: sent.device,
    };
    Ok(sent.into_iter().map(unapplied).collect())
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
        check_room_for(services, &claims)?;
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
            unapplied_erasures: unapplied_erasures(services, &self.depot, &claims)?,
        })
    }
}

fn check_room_for(services: &Services, claims: &[Arc<Claim>]) -> Result<()> {
    let register = &services.fleet.register;
    let new = claims.iter().filter(|claim| !register.knows(&claim.device));
    Ok(register.check_room(new.count())?)
}

/// A chore, which finishes a move that a crash or a full lane cut short.
pub(crate) fn finish_moves(services: &Services) -> Result<usize> {
    release_granted(services, &removal::lock_moves(services)?)
}

fn release_granted(services: &Services, moves: &MovesLock<'_>) -> Result<usize> {
    let catalogue = services.fleet.catalogue.current();
    let is_granted =
        |claim: &&Arc<Claim>| catalogue.owners.is_owned_by(&claim.device, &claim.depot);
    let claims = catalogue.owners.claims.values();
    let granted: Vec<_> = claims.filter(is_granted).cloned().collect();
    check_room_for(services, &granted)?;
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
            // They are kept, so that a later move knows that it has to ask for the fixes again.
            let mark_all = |is_dismissed| {
                services.edit_catalogue(|catalogue| {
                    claims.iter().try_for_each(|claim| {
                        catalogue.owners.note_claim(Claim {
                            has_gaps: true,
                            is_dismissed,
                            ..Claim::clone(claim)
                        })
                    })
                })
            };
            mark_all(false)?;
            let so_far = held::EVERYTHING_SO_FAR;
            held::discard(&ingest.held, queue, &keys, TimeRange::ALL, so_far)?;
            mark_all(true)?;
        }
        Ok(Discarded {
            devices: claims.len(),
            held_fixes,
        })
    }
}
