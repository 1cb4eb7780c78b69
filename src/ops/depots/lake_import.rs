//! Which of a lake's files are new to this server.

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};

use super::Receiving;
use super::erasures::{erasures_since, own_erasures};
use crate::db::{Family, Write};
use crate::fix::{Day, Millis};
use crate::fleet::Depot;
use crate::forward::message::PartVersion;
use crate::ops::{Operation, Reporter, Result, Services};
use crate::store::Erasure;

fn prefix_of(depot: &str) -> String {
    format!("depot_part/{depot}/")
}

/// Under it is the fingerprint of the version that was last imported. Keys are in order of day.
fn key_of(depot: &str, part: &PartVersion) -> String {
    format!("{}{}/{}", prefix_of(depot), part.day, part.name)
}

pub(super) fn forget_imports(services: &Services, depot: &str) -> Result<()> {
    let Services { fleet, db, .. } = services;
    let unprune = |depot: &mut Depot| depot.imports_pruned_before = None;
    fleet.depots.change(db, depot, unprune)?;
    let mut write = Write::default();
    write.delete_under(Family::Meta, &prefix_of(depot));
    Ok(db.commit(write)?)
}

/// For days that are being removed. A lake keeps them for ever, so its files of them go on counting as imported.
pub(crate) fn forget_imports_before(services: &Services, day: Day) -> Result<()> {
    let Services { fleet, db, .. } = services;
    for name in fleet.depots.all().into_keys() {
        let first = prefix_of(&name);
        let end = format!("{first}{day}");
        let mut has_any = false;
        db.scan(
            Family::Meta,
            first.as_bytes(),
            Some(end.as_bytes()),
            |_, _| {
                has_any = true;
                Ok(ControlFlow::Break(()))
            },
        )?;
        if has_any {
            fleet.depots.change(db, &name, |depot| {
                depot.imports_pruned_before = depot.imports_pruned_before.max(Some(day));
            })?;
            let mut write = Write::default();
            write.delete_range(Family::Meta, first, end);
            db.commit_unsynced(write)?;
        }
    }
    Ok(())
}

impl Receiving<'_> {
    pub(super) fn note_imported(&self, part: &PartVersion) -> Result<()> {
        let mut write = Write::default();
        write.put(Family::Meta, key_of(self.depot, part), &part.fingerprint);
        Ok(self.services.db.commit_unsynced(write)?)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct LakeImportPlan {
    /// For each part.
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
    pub parts: Vec<PartVersion>,
}

impl Operation for PlanLakeImport {
    type Answer = LakeImportPlan;

    fn run(self, services: &Services, _: &mut Reporter<'_>) -> Result<LakeImportPlan> {
        let depot = services.fleet.depots.get(&self.depot).unwrap_or_default();
        let is_new = |part: &PartVersion| {
            let imported = services
                .db
                .get::<String>(Family::Meta, key_of(&self.depot, part))?;
            let is_pruned = Some(part.day) < depot.imports_pruned_before;
            Ok(!is_pruned && imported.as_ref() != Some(&part.fingerprint))
        };
        let mut later_erasures = own_erasures(services);
        later_erasures.retain(|erasure| erasure.identity.made >= self.written);
        later_erasures.extend(erasures_since(services, &self.depot, self.written)?);
        Ok(LakeImportPlan {
            is_new: self.parts.iter().map(is_new).collect::<Result<_>>()?,
            later_erasures,
            has_later_news: depot.last_contact > self.written,
        })
    }
}
