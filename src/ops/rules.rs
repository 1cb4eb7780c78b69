//! Adding and removing rules for events.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Error, Operation, Reporter, Result, Services};
use crate::fix::LaneTails;
use crate::report::events::{EventKind, EventRule, Hours};

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = Rule)]
pub(crate) struct RuleView {
    pub name: String,
    pub on: EventKind,
    pub zone: Option<String>,
    pub group: Option<String>,
    /// In km/h, or in the sensor's unit.
    pub over: Option<f64>,
    pub under: Option<f64>,
    pub sensor: Option<String>,
    pub for_seconds: Option<u64>,
    #[schema(value_type = Option<String>)]
    pub hours: Option<Hours>,
    /// The channels that are told.
    #[serde(default)]
    pub notify: Vec<String>,
}

impl RuleView {
    pub(crate) fn of(rule: &EventRule) -> Self {
        let lasts = rule.kind.is_spell() || rule.kind == EventKind::Silent;
        Self {
            name: rule.name.clone(),
            on: rule.kind,
            zone: rule.zone.clone(),
            group: rule.group.clone(),
            over: rule.over,
            under: rule.under,
            sensor: rule.sensor.clone(),
            for_seconds: lasts.then(|| rule.least_duration().as_secs()),
            hours: rule.hours.clone(),
            notify: rule.channels.clone(),
        }
    }

    fn into_rule(mut self, since: LaneTails) -> EventRule {
        self.notify.sort();
        self.notify.dedup();
        EventRule {
            name: self.name,
            kind: self.on,
            zone: self.zone,
            group: self.group,
            over: self.over,
            under: self.under,
            sensor: self.sensor,
            duration: self.for_seconds.map(Duration::from_secs),
            hours: self.hours,
            channels: self.notify,
            since,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct PutRule {
    pub rule: RuleView,
    /// Whether it may take the place of another of its name.
    pub may_replace: bool,
}

impl Operation for PutRule {
    type Answer = RuleView;

    fn run(self, services: &Services, _: &mut Reporter<'_>) -> Result<RuleView> {
        for channel in &self.rule.notify {
            services.channels.named(channel).map_err(Error::Invalid)?;
        }
        let mut rule = self.rule.into_rule(services.lane_tails());
        services.edit_catalogue(|catalogue| {
            if let Some(zone) = &rule.zone {
                catalogue.zones.named(zone)?;
            }
            if let Some(earlier) = catalogue.rules.get(&rule.name) {
                if !self.may_replace {
                    let name = &rule.name;
                    return Err(format!(
                        "there is a rule {name:?} already: give --replace to change it"
                    ));
                }
                if rule.carries_on_from(earlier) {
                    rule.since = earlier.since;
                }
            }
            catalogue.rules.put(rule.clone())?;
            Ok(RuleView::of(&rule))
        })
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct RemoveRule {
    pub name: String,
}

impl Operation for RemoveRule {
    type Answer = RuleView;

    fn run(self, services: &Services, _: &mut Reporter<'_>) -> Result<RuleView> {
        let removed = services.edit_catalogue(|catalogue| catalogue.rules.remove(&self.name))?;
        Ok(RuleView::of(&removed))
    }
}
