//! What else a removal would touch, in sentences for whoever is about to ask for it.

use serde::Serialize;
use utoipa::ToSchema;

use super::drivers::RemoveDriver;
use super::register::RemoveDevice;
use super::rules::RemoveRule;
use super::sensors::RemoveSensor;
use super::users::RemoveUser;
use super::vehicles::EditVehicle;
use super::zones::RemoveZone;
use super::{Error, Result, Services, held};
use crate::access::{Share, Shared};
use crate::fix::{Millis, TimeRange};
use crate::fleet::{Catalogue, Groups};
use crate::report::events::EventRule;

#[derive(Default, Serialize, ToSchema)]
pub(crate) struct Dependents {
    pub dependents: Vec<String>,
    /// Why it cannot be removed, if it cannot.
    pub refusal: Option<String>,
}

impl From<Vec<String>> for Dependents {
    fn from(dependents: Vec<String>) -> Self {
        Self {
            dependents,
            refusal: None,
        }
    }
}

pub(crate) trait HasDependents {
    fn dependents(&self, services: &Services, reader: &Groups) -> Result<Dependents>;
}

fn count_links(services: &Services, is_meant: impl Fn(&Share) -> bool) -> usize {
    let accounts = services.access.accounts.current();
    let all = accounts.shares.unexpired(services.access.now());
    all.filter(|share| is_meant(share)).count()
}

/// None if there are none.
fn counted(what: &str, count: usize) -> Option<String> {
    (count > 0).then(|| format!("{what}: {count}."))
}

fn name_rule(catalogue: &Catalogue, rule: &EventRule, reader: &Groups) -> String {
    match catalogue.shows_rule(rule, reader) {
        true => format!("The rule “{}”", rule.name),
        false => "Another group's rule".to_owned(),
    }
}

impl HasDependents for RemoveDevice {
    fn dependents(&self, services: &Services, _: &Groups) -> Result<Dependents> {
        let id = &self.device;
        let catalogue = services.fleet.catalogue.current();
        let vehicle = catalogue.vehicles.carrying(id, Millis::now());
        let held_fixes = held::count(&services.ingest.held, &[id], TimeRange::ALL)?;
        let links = count_links(services, |share| {
            share.shared == Shared::Tracker(id.clone())
        });
        let sentences = [
            vehicle
                .map(|vehicle| format!("It is in “{}”, which will leave the map.", vehicle.name)),
            counted(
                "Positions that await approval, and will be deleted",
                held_fixes,
            ),
            counted("Share links that will stop working", links),
            (services.fleet.register.is_approved(id)).then(|| "Its history stays.".to_owned()),
            Some("If it sends again, it counts as a new tracker.".to_owned()),
        ];
        Ok(Vec::from_iter(sentences.into_iter().flatten()).into())
    }
}

/// For the edit that removes it.
impl HasDependents for EditVehicle {
    fn dependents(&self, services: &Services, _: &Groups) -> Result<Dependents> {
        let catalogue = services.fleet.catalogue.current();
        let vehicle = catalogue.vehicles.get(&self.name).into_iter();
        let stints = vehicle.flat_map(|vehicle| vehicle.stints(TimeRange::ALL));
        let mut dependents: Vec<_> = stints
            .map(|stint| format!("It has had the tracker {}.", stint.device))
            .collect();
        dependents.dedup();
        let refusal = "Removing it would change past reports. Retire it instead, or unassign its trackers first.";
        Ok(Dependents {
            refusal: (!dependents.is_empty()).then(|| refusal.to_owned()),
            dependents,
        })
    }
}

impl HasDependents for RemoveDriver {
    fn dependents(&self, _: &Services, _: &Groups) -> Result<Dependents> {
        let key = &self.key;
        Ok(vec![format!(
            "Log books, past ones too, will show the key {key} in place of the name."
        )]
        .into())
    }
}

impl HasDependents for RemoveSensor {
    fn dependents(&self, services: &Services, reader: &Groups) -> Result<Dependents> {
        let catalogue = services.fleet.catalogue.current();
        let rules = catalogue.rules.iter();
        let reading_it = rules.filter(|rule| rule.sensor.as_ref() == Some(&self.name));
        let sentence = |rule| format!("{} reads it.", name_rule(&catalogue, rule, reader));
        Ok(Vec::from_iter(reading_it.map(|rule| sentence(rule))).into())
    }
}

impl HasDependents for RemoveZone {
    fn dependents(&self, services: &Services, reader: &Groups) -> Result<Dependents> {
        let catalogue = services.fleet.catalogue.current();
        let mut found = Dependents::default();
        for rule in catalogue.rules.iter() {
            let name = name_rule(&catalogue, rule, reader);
            if rule.zone.as_ref() == Some(&self.name) {
                found.dependents.push(format!("{name} watches it."));
                found.refusal = Some("Remove or change the rules that watch it first.".to_owned());
            } else if rule.zone.is_none()
                && rule.kind.is_crossing()
                && catalogue.shows_rule(rule, reader)
            {
                let sentence =
                    format!("{name} watches every zone, and will lose this one's events.");
                found.dependents.push(sentence);
            }
        }
        Ok(found)
    }
}

impl HasDependents for RemoveRule {
    fn dependents(&self, services: &Services, _: &Groups) -> Result<Dependents> {
        let catalogue = services.fleet.catalogue.current();
        let rule = catalogue.rules.named(&self.name).map_err(Error::NotFound)?;
        let untold = |channel| format!("It will no longer tell the channel “{channel}”.");
        let mut sentences: Vec<_> = rule.channels.iter().map(untold).collect();
        if !rule.kind.is_alarm() {
            sentences.push("Its events, past ones too, will leave the list.".to_owned());
        }
        Ok(sentences.into())
    }
}

impl HasDependents for RemoveUser {
    fn dependents(&self, services: &Services, _: &Groups) -> Result<Dependents> {
        let accounts = services.access.accounts.current();
        let user = accounts.users.named(&self.name).map_err(Error::NotFound)?;
        let sessions = accounts.sessions.count_of(user, services.access.now());
        let links = count_links(services, |share| share.created_by == user.name);
        let sentences = [
            counted("Browsers that will be signed out", sessions),
            counted(
                "Share links that they made, which work until they expire",
                links,
            ),
        ];
        Ok(Vec::from_iter(sentences.into_iter().flatten()).into())
    }
}
