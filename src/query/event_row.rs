//! An event as programs and people get it: with its vehicle, its place and a sentence.

use std::io;

use serde::Serialize;
use utoipa::ToSchema;

use super::Queries;
use super::search::Row;
use crate::events::{Entry, EventId, RuleSet};
use crate::fix::time::spell_duration;
use crate::fix::{Millis, TimeRange};
use crate::fleet::Groups;
use crate::format::Units;
use crate::format::table::Cell;
use crate::report::events::{Event, EventKind};

#[derive(Serialize, ToSchema)]
#[schema(as = Event)]
pub(crate) struct EventRow {
    pub id: EventId,
    pub kind: EventKind,
    /// An alarm needs none. If several ask for it, this is the first by name.
    pub rule: Option<String>,
    pub device: String,
    pub vehicle: String,
    group: Option<String>,
    pub time: Millis,
    /// It happened during a silence, or before the first fix.
    pub time_unknown: bool,
    /// Of a spell or a silence, once that is over.
    pub end: Option<Millis>,
    /// The last that was known, if there was none at its time.
    pub lat: Option<f64>,
    pub lon: Option<f64>,
    /// When it was there.
    pub position_time: Option<Millis>,
    pub place: Option<String>,
    pub zone: Option<String>,
    /// A tracker's own word for its alarm, or a sensor's name.
    pub detail: Option<String>,
    /// The furthest past the threshold: km/h, or a sensor's value.
    pub value: Option<f64>,
    /// What happened, in a few words and the depot's units.
    pub summary: String,
    /// It was found over `lanes.live_window` after it happened.
    pub late: bool,
    acknowledged: bool,
}

impl Queries {
    /// Without what it owes to fixes that the reader may not see.
    pub(super) fn event_as_seen_by(
        &self,
        Entry { device, event, .. }: &Entry,
        reader: &Groups,
    ) -> Event {
        let visible = self.fleet.visible_around(device, event.time, reader);
        let visible = visible.unwrap_or(TimeRange::instant(event.time));
        let mut seen = event.clone();
        seen.position = event.position.filter(|at| visible.contains(at.time));
        let lasts = event.kind.is_spell() || event.kind == EventKind::Silent;
        if lasts && event.end.unwrap_or_else(Millis::now) >= visible.to {
            seen.end = Some(visible.to);
            seen.peak = None;
        }
        seen
    }

    /// An alert may go to the vehicle's own people, so no other group's zone names its place.
    pub(crate) fn describe_for_alert(&self, entry: &Entry, rule_set: &RuleSet) -> EventRow {
        let mut row = self.describe(entry, rule_set, &Groups::ALL);
        if let Some(group) = &row.group {
            let own = Groups::from(vec![group.clone()]);
            row.place = self.place_of(&entry.event, rule_set, &own);
        }
        row
    }

    fn place_of(&self, event: &Event, rule_set: &RuleSet, reader: &Groups) -> Option<String> {
        // On a border, rounding would decide whether the zone names the place.
        let crossed = event.zone.clone().filter(|_| event.kind.is_crossing());
        crossed.or_else(|| {
            let at = event.position?;
            Some(self.name_of_place(&rule_set.catalogue, at.lat, at.lon, reader))
        })
    }

    /// Blocks while it reads tiles.
    pub(crate) fn describe(&self, entry: &Entry, rule_set: &RuleSet, reader: &Groups) -> EventRow {
        let device = &entry.device;
        let event = &self.event_as_seen_by(entry, reader);
        let identity = self.fleet.identity_of(device, event.time);
        let asking = || {
            let rules = rule_set.visible_rules_for(event, identity.group.as_deref(), reader);
            rules.first().map(|rule| rule.name.clone())
        };
        let at = event.position;
        EventRow {
            id: entry.id,
            kind: event.kind,
            rule: event.rule.clone().or_else(asking),
            device: device.clone(),
            time: event.time,
            time_unknown: event.is_time_unknown,
            end: event.end,
            lat: at.map(|at| at.lat.get()),
            lon: at.map(|at| at.lon.get()),
            position_time: at.map(|at| at.time),
            place: self.place_of(event, rule_set, reader),
            zone: event.zone.clone(),
            detail: event.detail.clone(),
            value: event.peak,
            summary: summary(event, self.settings.units),
            late: entry.is_late,
            acknowledged: entry.is_acknowledged,
            vehicle: identity.vehicle,
            group: identity.group,
        }
    }
}

fn summary(event: &Event, units: Units) -> String {
    let zone = event.zone.as_deref().unwrap_or_default();
    let peak = event.peak.unwrap_or_default();
    match (event.kind, event.detail.as_deref()) {
        (EventKind::Sos, _) => "SOS".to_owned(),
        (EventKind::PowerCut, _) => "Power cut".to_owned(),
        (EventKind::Crash, _) => "Crash".to_owned(),
        (EventKind::Towed, _) => "Towed".to_owned(),
        (EventKind::Alarm, Some(word)) => format!("Alarm: {word}"),
        (EventKind::Alarm, None) => "Alarm".to_owned(),
        (EventKind::ZoneEntered, _) => format!("Entered {zone}"),
        (EventKind::ZoneLeft, _) => format!("Left {zone}"),
        (EventKind::Speeding, _) if event.peak.is_none() => "Speeding".to_owned(),
        (EventKind::Speeding, _) => format!(
            "Speeding at {:.0} {}",
            units.speed(peak),
            units.speed_name()
        ),
        (EventKind::Idling, _) => "Idling".to_owned(),
        (EventKind::Sensor, sensor) if event.peak.is_none() => {
            format!("Sensor {}", sensor.unwrap_or_default())
        }
        (EventKind::Sensor, sensor) => format!("Sensor {} at {peak}", sensor.unwrap_or_default()),
        (EventKind::OutOfHours, _) => "Driving out of hours".to_owned(),
        (EventKind::Silent, _) => {
            let silence = event.time.since(event.shown_from);
            format!("Silent for {}", spell_duration(silence))
        }
    }
}

impl EventRow {
    /// What a person should know beside the summary.
    pub(crate) fn remarks(&self) -> impl Iterator<Item = &'static str> + use<> {
        let remarks = [
            self.late.then_some("late"),
            self.time_unknown.then_some("true time unknown"),
            self.position_time
                .is_some_and(|time| time < self.time)
                .then_some("last known place"),
            self.acknowledged.then_some("acknowledged"),
        ];
        remarks.into_iter().flatten()
    }
}

impl Row for EventRow {
    const KEY: &str = "events";
    const TITLE: &str = "Events";
    const COLUMNS: &[&str] = &[
        "time", "vehicle", "group", "kind", "event", "place", "end", "rule", "note", "id",
    ];

    fn with_cells(&self, take: &mut dyn FnMut(&[Cell<'_>]) -> io::Result<()>) -> io::Result<()> {
        take(&[
            Cell::Time(self.time),
            Cell::Text(&self.vehicle),
            Cell::text_or_empty(self.group.as_deref()),
            Cell::Text(self.kind.name()),
            Cell::Text(&self.summary),
            Cell::text_or_empty(self.place.as_deref()),
            self.end.map_or(Cell::Empty, Cell::Time),
            Cell::text_or_empty(self.rule.as_deref()),
            Cell::Text(&Vec::from_iter(self.remarks()).join(", ")),
            Cell::Text(&self.id.to_string()),
        ])
    }
}
