//! Which of a lake's files are new to this server.

use serde::{Deserialize, Serialize};

use super::Receiving;
use super::erasures::{erasures_sent_by, own_erasures};
use crate::db::{Family, Write};
use crate::fix::Millis;
use crate::ops::{Operation, Reporter, Result, Services};
use crate::store::Erasure;

fn prefix_of(depot: &str) -> String {
    format!("depot_part/{depot}/")
}

pub(super) fn forget_imports(services: &Services, depot: &str) -> Result<()> {
    let mut write = Write::default();
    let prefix = prefix_of(depot);
    write.delete_range(
        Family::Meta,
        prefix.clone(),
        format!("{prefix}{}", char::MAX),
    );
    Ok(services.db.commit(write)?)
}

impl Receiving<'_> {
    pub(super) fn note_imported(&self, fingerprint: &str) -> Result<()> {
        let mut write = Write::default();
        write.put(Family::Meta, prefix_of(self.depot) + fingerprint, &());
        Ok(self.services.db.commit_unsynced(write)?)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct LakeImportPlan {
    /// For each fingerprint.
    pub is_new: Vec<bool>,
    /// Made since the lake was written, so it may still hold what they erased.
    pub later_erasures: Vec<Erasure>,
    /// Whether the depot has reported since, in which case the lake's register is outdated.
    pub has_later_news: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct PlanLakeImport {
    pub depot: String,
    /// When the depot last looked for erasures to put into it.
    pub written: Millis,
    pub fingerprints: Vec<String>,
}

impl Operation for PlanLakeImport {
    type Answer = LakeImportPlan;

    fn run(self, services: &Services, _: &mut Reporter<'_>) -> Result<LakeImportPlan> {
        let is_new = |fingerprint: &String| {
            let key = prefix_of(&self.depot) + fingerprint;
            Ok(services.db.get::<()>(Family::Meta, key)?.is_none())
        };
        let mut later_erasures = erasures_sent_by(services, &self.depot)?;
        later_erasures.extend(own_erasures(services));
        later_erasures.retain(|erasure| erasure.identity.made >= self.written);
        let depot = services.fleet.depots.get(&self.depot).unwrap_or_default();
        Ok(LakeImportPlan {
            is_new: self
                .fingerprints
                .iter()
                .map(is_new)
                .collect::<Result<_>>()?,
            later_erasures,
            has_later_news: depot.last_contact > self.written,
        })
    }
}
