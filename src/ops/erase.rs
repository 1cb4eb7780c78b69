//! Removing one device's or vehicle's history.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Error, Operation, Reporter, Result, Services, held, lanes, letters, removal};
use crate::fix::TimeRange;
use crate::fleet::{Groups, RegisterError, Stint, Subject};
use crate::store::{Removal, Selection};

#[derive(Serialize, Deserialize)]
pub(crate) struct Erased {
    pub device: String,
    /// For a vehicle, its trackers.
    pub trackers: BTreeSet<String>,
    pub fixes: usize,
    pub dead_letters: usize,
    /// These cannot be rewritten, so they may still hold some.
    pub damaged_segments: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Erase {
    /// By id or name.
    pub device: String,
    pub range: TimeRange,
    pub dry_run: bool,
}

impl Operation for Erase {
    type Answer = Erased;

    fn run(self, services: &Services, reporter: &mut Reporter<'_>) -> Result<Erased> {
        let subject = services.fleet.subject(&self.device, &Groups::ALL)?;
        check_names_only_its_own(&subject)?;
        let mut erased = Erased {
            device: subject.name().to_owned(),
            trackers: BTreeSet::new(),
            fixes: 0,
            dead_letters: 0,
            damaged_segments: 0,
        };
        // Of a vehicle, only what its trackers sent while they were in it.
        for stint in subject.stints(self.range) {
            // From here on no fix can be on its way from being held to being stored, where neither count has it.
            let moves = removal::lock_moves(services)?;
            if !self.dry_run {
                lanes::drain_even_if_paused(services, reporter)?;
            }
            erased.count(services, &stint)?;
            let has_nothing = erased.fixes + erased.dead_letters == 0;
            if let Subject::Vehicle { .. } = subject {
                erased.trackers.insert(stint.device.to_string());
            } else if has_nothing && !services.has_ever_known(&stint.device) {
                return Err(RegisterError::Unknown(self.device).into());
            }
            if !self.dry_run {
                // Not by the tombstone, since a depot's own erasure spares what others have claimed.
                let (held, queue) = (&services.ingest.held, &services.queue);
                for key in claim_keys(services, &stint.device) {
                    held::discard(held, queue, &[&key], stint.range, held::EVERYTHING_SO_FAR)?;
                }
                let history = Removal::History {
                    device: stint.device.to_string(),
                    range: stint.range,
                };
                removal::begin(services, history, moves)?;
            }
        }
        if !self.dry_run {
            removal::finish_all(services, reporter)?;
        }
        erased.damaged_segments = services.store.size().damaged_segments;
        Ok(erased)
    }
}

impl Erased {
    fn count(&mut self, services: &Services, Stint { device, range, .. }: &Stint) -> Result<()> {
        let selection = Selection::device(device, *range);
        self.fixes += services.store.read(|snapshot| snapshot.count(&selection))? as usize;
        self.fixes += held::count(&services.ingest.held, &[device], *range)?;
        for key in claim_keys(services, device) {
            self.fixes += held::count(&services.ingest.held, &[&key], *range)?;
        }
        self.dead_letters +=
            letters::count(&services.queue, |_, letter| letter.is_of(device, *range))?;
        Ok(())
    }
}

/// Under these are held the fixes that depots have sent for a device which is not theirs.
fn claim_keys(services: &Services, device: &str) -> Vec<String> {
    let catalogue = services.fleet.catalogue.current();
    let claims = catalogue.owners.claims_on(device);
    claims.map(|claim| claim.key()).collect()
}

/// A device with a vehicle's name is read as that vehicle's past, which is too loose a tie to erase by.
fn check_names_only_its_own(subject: &Subject) -> Result<()> {
    let Subject::Vehicle { name, stints } = subject else {
        return Ok(());
    };
    let was_assigned = |device: &str| {
        stints
            .iter()
            .any(|stint| stint.vehicle.is_some() && *stint.device == *device)
    };
    match stints.iter().find(|stint| !was_assigned(&stint.device)) {
        Some(Stint { device, .. }) => Err(Error::Invalid(format!(
            "{name:?} names both a vehicle and the device {device:?}, which was never in it: erase by id, or rename the vehicle"
        ))),
        None => Ok(()),
    }
}
