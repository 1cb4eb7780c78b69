//! The depot's rules for events.

use std::sync::Arc;

use super::{Checked, check_name};
use crate::db::{self, Db, Record, Table};
use crate::fix::LaneTails;
use crate::report::events::EventRule;

impl Record for EventRule {
    const PREFIX: &str = "rule/";
    const PLURAL: &str = "rules";
    const LIMIT: usize = 256;
}

impl EventRule {
    pub(crate) fn unknown(name: &str) -> String {
        format!("there is no rule {name:?}: `trackyard rules list` shows them")
    }
}

#[derive(Clone)]
pub(crate) struct EventRules(pub(super) Table<EventRule>);

impl EventRules {
    pub(super) fn open(db: &Db) -> db::Result<Self> {
        Table::open(db).map(Self)
    }

    /// In order of name.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Arc<EventRule>> {
        self.0.values()
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Arc<EventRule>> {
        self.0.get(name)
    }

    pub(crate) fn put(&mut self, rule: EventRule) -> Checked {
        check_name("a rule's name", &rule.name)?;
        for (what, name) in [("a group", &rule.group), ("a sensor's name", &rule.sensor)] {
            name.iter().try_for_each(|name| check_name(what, name))?;
        }
        rule.check()?;
        self.0.put(&rule.name.clone(), rule).map(drop)
    }

    pub(crate) fn named(&self, name: &str) -> Checked<&Arc<EventRule>> {
        self.get(name).ok_or_else(|| EventRule::unknown(name))
    }

    pub(crate) fn remove(&mut self, name: &str) -> Checked<Arc<EventRule>> {
        let rule = self.named(name)?.clone();
        self.0.remove(name);
        Ok(rule)
    }

    /// A change to a sensor is one to the rules that read it.
    pub(crate) fn note_change_of_sensor(&mut self, sensor: &str, since: LaneTails) -> Checked {
        let reading_it = self
            .iter()
            .filter(|rule| rule.sensor.as_deref() == Some(sensor));
        let renewed = reading_it.map(|rule| EventRule {
            since,
            ..EventRule::clone(rule)
        });
        renewed
            .collect::<Vec<_>>()
            .into_iter()
            .try_for_each(|rule| self.put(rule))
    }
}
