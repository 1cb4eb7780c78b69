//! Whose an id is: the first depot's that sends a fix for it, unless it has a past here already.

use std::collections::{BTreeMap, BTreeSet};

use super::Receiving;
use crate::fix::{Packed, check_device_id};
use crate::fleet::{Catalogue, Claim, Fleet, Owner, ProfileChange};
use crate::ops::{Error, Result, removal};

/// The devices in a message that are not the sender's, or do not fit into the register, each as the sender's claim to it.
pub(super) type Contested = BTreeMap<String, Claim>;

/// Whether anything has been stored for it here, by whatever way.
pub(super) fn has_a_past(fleet: &Fleet, catalogue: &Catalogue, id: &str) -> bool {
    let device = fleet.register.get(id).filter(|device| !device.is_held);
    let was_removed = catalogue.former_devices.removal_times(id).next().is_some();
    was_removed || device.is_some_and(|device| device.last_seen().is_some())
}

impl Receiving<'_> {
    /// Afterwards each device that is the depot's is in the register.
    pub(super) fn settle_owners(
        &mut self,
        packed: [&Packed; 2],
        relayed: &BTreeMap<String, Vec<String>>,
    ) -> Result<Contested> {
        let fleet = &self.services.fleet;
        let bundles = packed.into_iter().flat_map(Packed::bundles);
        let mut ids: BTreeSet<_> = bundles.map(|bundle| bundle.device).collect();
        let catalogue = fleet.catalogue.current();
        let owners = &catalogue.owners;
        ids.retain(|id| !(owners.is_owned_by(id, self.depot) && fleet.register.is_approved(id)));
        if ids.is_empty() {
            return Ok(Contested::new());
        }
        let checked = ids.iter().try_for_each(|id| check_device_id(id));
        checked.map_err(Error::Invalid)?;

        let _moves = removal::lock_moves(self.services)?;
        let contested = self.take_or_contest(&ids, relayed)?;
        ids.retain(|id| !contested.contains_key(*id));
        let is_unlisted =
            |id: &&str| !owners.is_listed_by(id, self.depot) || !fleet.register.is_approved(id);
        let unlisted: Vec<_> = ids.into_iter().filter(is_unlisted).collect();
        if !unlisted.is_empty() {
            // Its name and its vehicles have been passed over, or it has left the depot's register.
            self.change_depot(|depot| depot.register_digests.clear())?;
            self.taken.wants_register = true;
        }
        for id in unlisted {
            let change = ProfileChange {
                group: Some(self.depot.to_owned()),
                ..ProfileChange::default()
            };
            fleet.register.put(id, change, true);
        }
        Ok(contested)
    }

    fn take_or_contest(
        &self,
        ids: &BTreeSet<&str>,
        relayed: &BTreeMap<String, Vec<String>>,
    ) -> Result<Contested> {
        let fleet = &self.services.fleet;
        self.services.edit_catalogue(|catalogue| {
            let mut contested = Contested::new();
            let mut free_places = fleet.register.free_places();
            for &id in ids {
                let depot = self.depot.to_owned();
                let via = self.via(relayed.get(id).map_or(&[], Vec::as_slice));
                let is_its_own = catalogue.owners.is_owned_by(id, &depot);
                let is_taken = catalogue.owners.of(id).is_some_and(|of| of.is_settled)
                    || has_a_past(fleet, catalogue, id);
                let places_needed = usize::from(!fleet.register.knows(id));
                if (is_taken && !is_its_own) || places_needed > free_places {
                    let claim = Claim {
                        device: id.to_owned(),
                        depot,
                        via,
                        has_gaps: false,
                        is_dismissed: false,
                    };
                    contested.insert(id.to_owned(), claim);
                    continue;
                }
                free_places -= places_needed;
                if !is_its_own {
                    let owner = Owner {
                        depot,
                        via,
                        is_settled: true,
                    };
                    catalogue.owners.set(id, owner)?;
                }
            }
            Ok(contested)
        })
    }
}
