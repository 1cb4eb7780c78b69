//! One edition of the catalogue, made ready for finding events.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::sync::Arc;

use jiff::tz::TimeZone;
use parking_lot::Mutex;

use super::Settings;
use crate::fix::{Fix, LaneTails, Millis};
use crate::fleet::{Catalogue, Fleet, Groups, SensorReader};
use crate::report::events::{Event, EventRule, Rulebook};

/// A register may name as many models as it has devices.
const MOST_SENSOR_READERS: usize = 32;

pub(crate) struct RuleSet {
    pub catalogue: Arc<Catalogue>,
    pub book: Arc<Rulebook>,
    /// Of any rule or zone.
    pub(super) last_change: LaneTails,
    time_zone: TimeZone,
    sensors_by_model: Mutex<HashMap<Option<String>, Arc<SensorReader>>>,
}

impl RuleSet {
    /// It keeps an earlier one's book if it can, and with that the live detectors.
    pub(super) fn new(
        catalogue: Arc<Catalogue>,
        settings: &Settings,
        earlier: Option<&Self>,
    ) -> Self {
        let rules: Vec<_> = catalogue.rules.iter().cloned().collect();
        let zones = catalogue.zones.iter();
        let book = match earlier
            .filter(|earlier| earlier.catalogue.finds_the_same_events_as(&catalogue))
        {
            Some(alike) => alike.book.clone(),
            None => {
                let shapes = zones.clone().map(|zone| (zone.name.as_str(), &zone.shape));
                Rulebook::new(&rules, shapes, settings.trips, settings.time_zone.clone()).into()
            }
        };
        let changes = rules
            .iter()
            .map(|rule| rule.since)
            .chain(zones.map(|zone| zone.since));
        Self {
            last_change: changes.fold(LaneTails::default(), LaneTails::latest),
            time_zone: settings.time_zone.clone(),
            sensors_by_model: Mutex::default(),
            book,
            catalogue,
        }
    }

    /// Reads a device's sensors, by the model that it had at that time.
    pub(crate) fn sensors_of<'a>(
        &'a self,
        fleet: &'a Fleet,
        device: &'a str,
        time: Millis,
    ) -> impl Fn(&str, Fix<'_>) -> Option<f64> + 'a {
        let reader = LazyCell::new(move || self.sensor_reader(fleet.model_of(device, time)));
        move |name, fix| reader.value(name, fix)
    }

    fn sensor_reader(&self, model: Option<String>) -> Arc<SensorReader> {
        let mut readers = self.sensors_by_model.lock();
        if readers.len() > MOST_SENSOR_READERS {
            readers.clear();
        }
        let new = |model: &Option<String>| {
            SensorReader::new(self.catalogue.clone(), model.as_deref()).into()
        };
        readers.entry(model).or_insert_with_key(new).clone()
    }

    /// The rules that ask for this event, of a vehicle in this group.
    pub(crate) fn rules_for(&self, event: &Event, group: Option<&str>) -> Vec<&EventRule> {
        let rules = self.catalogue.rules.iter().map(Arc::as_ref);
        let asks = |rule: &&EventRule| {
            rule.kind == event.kind
                && event.rule.as_ref().is_none_or(|own| *own == rule.name)
                && rule.group.as_deref().is_none_or(|own| Some(own) == group)
                // A detector has judged the place and the hour itself.
                && (event.kind.is_detected() || self.holds_at(rule, event))
        };
        rules.filter(asks).collect()
    }

    /// Those of them that the reader may see.
    pub(crate) fn visible_rules_for(
        &self,
        event: &Event,
        group: Option<&str>,
        reader: &Groups,
    ) -> Vec<&EventRule> {
        let mut rules = self.rules_for(event, group);
        rules.retain(|rule| self.catalogue.shows_rule(rule, reader));
        rules
    }

    fn holds_at(&self, rule: &EventRule, event: &Event) -> bool {
        let is_inside = |name: &String| {
            let zone = self.catalogue.zones.get(name).zip(event.position);
            zone.is_some_and(|(zone, at)| zone.shape.contains(at.location()))
        };
        let hours = rule.hours.as_ref();
        rule.zone.as_ref().is_none_or(is_inside)
            && hours.is_none_or(|hours| hours.include(event.time, &self.time_zone))
    }

    /// The last change of a detected event's rule and zone. None if either is gone.
    pub(super) fn since(&self, event: &Event) -> Option<LaneTails> {
        let rule = self.catalogue.rules.get(event.rule.as_ref()?)?;
        match &event.zone {
            Some(name) => Some(rule.since.latest(self.catalogue.zones.get(name)?.since)),
            None => Some(rule.since),
        }
    }
}
