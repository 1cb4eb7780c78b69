//! Which of a lake's files are new to this server.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Receiving;
use super::erasures::{erasures_since, own_erasures};
use crate::db::{Family, Write};
use crate::fix::{Day, Millis};
use crate::fleet::Depot;
use crate::forward::message::PartVersion;
use crate::ops::{Operation, Reporter, Result, Services};
use crate::store::Erasure;

/// Of one file. Each stick may have its own.
const MOST_VERSIONS: usize = 8;

#[derive(Serialize, Deserialize)]
struct ImportedPart {
    day: Day,
    /// The latest first.
    fingerprints: Vec<String>,
}

fn prefix_of(depot: &str) -> String {
    format!("depot_part/{depot}/")
}

/// Keys are in order of day.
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
pub(crate) fn forget_imports_before(services: &Services, pruned_before: Day) -> Result<()> {
    let Services { fleet, db, .. } = services;
    for name in fleet.depots.all().into_keys() {
        let prefix = prefix_of(&name);
        let mut days = BTreeSet::new();
        db.each(Family::Meta, prefix.as_bytes(), |_, part: ImportedPart| {
            days.insert(part.day);
        })?;
        // The last may have been imported only in part, so its files are still told by their fingerprints.
        let mut pruned = days.range(..pruned_before.min(Millis::now().day()));
        let Some(&last) = pruned.next_back().filter(|_| pruned.next().is_some()) else {
            continue;
        };
        fleet.depots.change_if_listed(db, &name, |depot| {
            depot.imports_pruned_before = depot.imports_pruned_before.max(Some(last));
        })?;
        let mut write = Write::default();
        write.delete_range(Family::Meta, prefix.clone(), format!("{prefix}{last}"));
        db.commit_unsynced(write)?;
    }
    Ok(())
}

fn imported_versions(services: &Services, depot: &str, part: &PartVersion) -> Result<Vec<String>> {
    let imported: Option<ImportedPart> = services.db.get(Family::Meta, key_of(depot, part))?;
    Ok(imported.map(|part| part.fingerprints).unwrap_or_default())
}

impl Receiving<'_> {
    pub(super) fn note_imported(&self, part: &PartVersion) -> Result<()> {
        let mut fingerprints = imported_versions(self.services, self.depot, part)?;
        fingerprints.insert(0, part.fingerprint.clone());
        fingerprints.truncate(MOST_VERSIONS);
        let imported = ImportedPart {
            day: part.day,
            fingerprints,
        };
        let mut write = Write::default();
        write.put(Family::Meta, key_of(self.depot, part), &imported);
        Ok(self.services.db.commit_unsynced(write)?)
    }
}

/// What an import is to do with a file.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum PartVerdict {
    New,
    ImportedBefore,
    OfAPrunedDay,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct LakeImportPlan {
    /// For each part.
    pub verdicts: Vec<PartVerdict>,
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
        let judge = |part: &PartVersion| {
            if Some(part.day) < depot.imports_pruned_before {
                return Ok(PartVerdict::OfAPrunedDay);
            }
            let imported = imported_versions(services, &self.depot, part)?;
            Ok(match imported.contains(&part.fingerprint) {
                true => PartVerdict::ImportedBefore,
                false => PartVerdict::New,
            })
        };
        let mut later_erasures = own_erasures(services);
        later_erasures.retain(|erasure| erasure.identity.made >= self.written);
        later_erasures.extend(erasures_since(services, &self.depot, self.written)?);
        Ok(LakeImportPlan {
            verdicts: self.parts.iter().map(judge).collect::<Result<_>>()?,
            later_erasures,
            has_later_news: depot.last_contact > self.written,
        })
    }
}
