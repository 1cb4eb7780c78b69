//! Finds crossings and spells in one device's fixes, as they come.

use std::sync::Arc;
use std::time::Duration;

use jiff::tz::TimeZone;

use super::movement::{Move, Trail};
use super::{Event, EventKind, EventRule};
use crate::fix::{Fix, Millis, Readings, TimeRange};
use crate::report::legs::FASTEST_PARKED_KMH;
use crate::report::steps::{Step, StepKind, Stepper};
use crate::report::visits::{Change, LONGEST_LINGER, Visits};
use crate::report::{Rules, Tracer, Waypoint};
use crate::shape::{Shape, ShapeIndex};

/// Over less than this, the error of two positions says more than their distance.
const SHORTEST_PACED_STEP: Duration = Duration::from_secs(5);

/// Reads the sensor of some name from a fix.
type SensorValue<'a> = &'a dyn Fn(&str, Fix<'_>) -> Option<f64>;

struct SpellRule {
    rule: Arc<EventRule>,
    /// That of its zone.
    shape: Option<Shape>,
}

/// The rules on crossings and spells, with the zones that they watch.
pub(crate) struct Rulebook {
    pub trips: Rules,
    time_zone: TimeZone,
    on_crossings: Vec<Arc<EventRule>>,
    on_spells: Vec<SpellRule>,
    zone_names: Vec<String>,
    zones: ShapeIndex,
}

impl Rulebook {
    pub(crate) fn new<'a>(
        rules: &[Arc<EventRule>],
        zones: impl Iterator<Item = (&'a str, &'a Shape)> + Clone,
        trips: Rules,
        time_zone: TimeZone,
    ) -> Self {
        let on_crossings = rules.iter().filter(|rule| rule.kind.is_crossing());
        let on_crossings: Vec<_> = on_crossings.cloned().collect();
        let with_shape = |rule: &Arc<EventRule>| {
            let zone = zones
                .clone()
                .find(|(name, _)| rule.zone.as_deref() == Some(name));
            SpellRule {
                rule: rule.clone(),
                shape: zone.map(|(_, shape)| shape.clone()),
            }
        };
        let on_spells = rules.iter().filter(|rule| rule.kind.is_spell());
        let on_spells = on_spells.map(with_shape).collect();
        let watched = zones.filter(|(name, _)| on_crossings.iter().any(|rule| watches(rule, name)));
        let (zone_names, shapes) = watched
            .map(|(name, shape)| (name.to_owned(), shape.clone()))
            .unzip();
        Self {
            trips,
            time_zone,
            on_crossings,
            on_spells,
            zone_names,
            zones: ShapeIndex::new(shapes),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.zones.is_empty() && self.on_spells.is_empty()
    }

    /// After this long, a detector that began in the middle of a spell has raised it too.
    pub(crate) fn warm_up(&self) -> Duration {
        let of_rule = |SpellRule { rule, .. }: &SpellRule| {
            rule.least_duration() + 2 * self.longest_break(rule) + self.trips.stop
        };
        let longest = self.on_spells.iter().map(of_rule).max();
        longest.unwrap_or_default().max(self.trips.long_wait())
    }

    /// No fix changes an event that is decided this much later, apart from a silence on either side.
    pub(crate) fn memory(&self) -> Duration {
        match self.zones.is_empty() {
            true => self.warm_up(),
            false => self.warm_up().max(LONGEST_LINGER + self.trips.gap),
        }
    }

    /// A spell ends if nothing is heard of it for longer.
    fn longest_break(&self, rule: &EventRule) -> Duration {
        match rule.kind {
            EventKind::Speeding | EventKind::Idling => self.trips.long_wait().min(self.trips.gap),
            _ => self.trips.gap,
        }
    }

    fn is_in_force(&self, rule: &EventRule, time: Millis) -> bool {
        let is_inverse = rule.kind == EventKind::OutOfHours;
        let hours = rule.hours.as_ref();
        hours.is_none_or(|hours| hours.include(time, &self.time_zone) != is_inverse)
    }
}

fn watches(rule: &EventRule, zone: &str) -> bool {
    rule.zone.as_deref().is_none_or(|own| own == zone)
}

/// What one fix says of a rule's spell.
enum Verdict {
    Nothing,
    NotSo,
    So(Spell),
}

#[derive(Clone, Copy)]
struct Spell {
    start: Millis,
    position: Option<Waypoint>,
    end: Millis,
    /// The last fix that bore it out.
    heard: Millis,
    peak: Option<f64>,
    /// Once it has lasted long enough: the place of its event among all that the detector has raised.
    event: Option<usize>,
}

/// All that is remembered of one device. It belongs to one rulebook.
#[derive(Default)]
pub(crate) struct Detector {
    stepper: Stepper,
    visits: Visits,
    trail: Trail,
    /// For each rule on spells. They are boxed, since every device has a detector and few have a spell.
    spells: Vec<Option<Box<Spell>>>,
    events: Vec<Event>,
    /// How many events have been taken out before those.
    taken: usize,
}

impl Detector {
    pub(crate) fn last_position(&self) -> Option<Waypoint> {
        self.stepper.last()
    }

    pub(crate) fn take_events(&mut self) -> Vec<Event> {
        self.taken += self.events.len();
        std::mem::take(&mut self.events)
    }

    pub(crate) fn add(&mut self, fix: Fix<'_>, book: &Rulebook, sensor: SensorValue<'_>) {
        let step = self.stepper.take(fix, &book.trips);
        let mut movement = None;
        if let Some(step) = &step {
            self.find_crossings(step, book);
            if book
                .on_spells
                .iter()
                .any(|on| on.rule.kind == EventKind::OutOfHours)
            {
                movement = self.trail.follow(step, &book.trips);
            }
        }
        let moment = Moment {
            fix,
            step,
            movement,
            position: self.stepper.last(),
        };
        self.spells.resize(book.on_spells.len(), None);
        for (number, on_spell) in book.on_spells.iter().enumerate() {
            self.end_if_unheard(number, fix.point.time, book);
            match moment.judge(on_spell, book, sensor) {
                Verdict::Nothing => {}
                Verdict::NotSo => self.end_spell(number),
                Verdict::So(spell) => self.prolong_spell(number, spell, &on_spell.rule),
            }
        }
    }

    fn find_crossings(&mut self, step: &Step, book: &Rulebook) {
        self.visits
            .follow(step, &book.zones, &book.trips, |zone, change| {
                let (kind, crossing) = match change {
                    Change::Entered(crossing) => (EventKind::ZoneEntered, crossing),
                    Change::Left(_, crossing) => (EventKind::ZoneLeft, crossing),
                };
                let zone = &book.zone_names[zone];
                let time = crossing.at.time;
                let rules = book.on_crossings.iter().filter(|rule| {
                    rule.kind == kind && watches(rule, zone) && book.is_in_force(rule, time)
                });
                self.events.extend(rules.map(|rule| Event {
                    rule: Some(rule.name.clone()),
                    zone: Some(zone.clone()),
                    is_time_unknown: crossing.is_time_unknown,
                    position: Some(crossing.at),
                    shown_from: crossing.after,
                    decided: step.to.time,
                    ..Event::at(kind, time)
                }));
            });
    }

    fn prolong_spell(&mut self, number: usize, latest: Spell, rule: &EventRule) {
        let spell = self.spells[number].get_or_insert_with(|| latest.into());
        spell.end = spell.end.max(latest.end);
        spell.heard = latest.heard;
        spell.peak = spell.peak.zip(latest.peak).map(|(a, b)| rule.worse(a, b));
        if spell.event.is_none() && spell.end.since(spell.start) >= rule.least_duration() {
            spell.event = Some(self.taken + self.events.len());
            self.events.push(Event {
                rule: Some(rule.name.clone()),
                zone: rule.zone.clone(),
                detail: rule.sensor.clone(),
                position: spell.position,
                decided: spell.heard,
                ..Event::at(rule.kind, spell.start)
            });
        }
        let spell = **spell;
        if let Some(event) = self.event_of(&spell) {
            event.peak = spell.peak;
        }
    }

    fn end_if_unheard(&mut self, number: usize, now: Millis, book: &Rulebook) {
        let longest_break = book.longest_break(&book.on_spells[number].rule);
        if self.spells[number]
            .as_ref()
            .is_some_and(|spell| now.since(spell.heard) > longest_break)
        {
            self.end_spell(number);
        }
    }

    fn end_spell(&mut self, number: usize) {
        if let Some(spell) = self.spells[number].take()
            && let Some(event) = self.event_of(&spell)
        {
            event.end = Some(spell.end);
        }
    }

    fn event_of(&mut self, spell: &Spell) -> Option<&mut Event> {
        self.events.get_mut(spell.event?.checked_sub(self.taken)?)
    }
}

/// A fix, with what the earlier ones add to it.
struct Moment<'a> {
    fix: Fix<'a>,
    /// None if the fix is not a position that is believed.
    step: Option<Step>,
    movement: Option<Move>,
    /// The fix's own, or else the last.
    position: Option<Waypoint>,
}

impl Moment<'_> {
    fn judge(&self, on_spell: &SpellRule, book: &Rulebook, sensor: SensorValue<'_>) -> Verdict {
        let rule = &*on_spell.rule;
        let verdict = match rule.kind {
            EventKind::Speeding => self.against_thresholds(self.speed_kmh(), rule),
            EventKind::Idling => self.idling(),
            EventKind::OutOfHours => self.driving(rule, book),
            _ => {
                let value = rule.sensor.as_ref().and_then(|name| sensor(name, self.fix));
                self.against_thresholds(value, rule)
            }
        };
        let is_inside = |shape: &Shape| {
            self.position
                .is_some_and(|at| shape.contains(at.location()))
        };
        let applies = |spell: &Spell| {
            book.is_in_force(rule, spell.end) && on_spell.shape.as_ref().is_none_or(is_inside)
        };
        match verdict {
            Verdict::So(spell) if !applies(&spell) => Verdict::NotSo,
            verdict => verdict,
        }
    }

    fn spell(&self, peak: Option<f64>) -> Spell {
        let now = self.fix.point.time;
        Spell {
            start: now,
            position: self.position,
            end: now,
            heard: now,
            peak,
            event: None,
        }
    }

    fn against_thresholds(&self, value: Option<f64>, rule: &EventRule) -> Verdict {
        match value {
            None => Verdict::Nothing,
            Some(value) if rule.is_past_a_threshold(value) => Verdict::So(self.spell(Some(value))),
            Some(_) => Verdict::NotSo,
        }
    }

    /// As reported, or else as the last two positions show.
    fn speed_kmh(&self) -> Option<f64> {
        let step = self.step?;
        let shows_pace = step.kind == StepKind::Driven && step.duration() >= SHORTEST_PACED_STEP;
        let pace_kmh = || shows_pace.then(|| step.pace_kmh().round());
        step.speed_kmh.or_else(pace_kmh)
    }

    fn idling(&self) -> Verdict {
        let stands = self.speed_kmh().map(|kmh| kmh <= FASTEST_PARKED_KMH);
        match (Readings::of(self.fix.attributes).ignition, stands) {
            (Some(false), _) | (_, Some(false)) => Verdict::NotSo,
            (Some(true), Some(true)) => Verdict::So(self.spell(None)),
            _ => Verdict::Nothing,
        }
    }

    fn driving(&self, rule: &EventRule, book: &Rulebook) -> Verdict {
        let Some(Move { from, time }) = self.movement else {
            return self.step.map_or(Verdict::Nothing, |_| Verdict::NotSo);
        };
        let mut spell = self.spell(None);
        spell.end = time.to;
        if book.is_in_force(rule, time.from) {
            spell.start = time.from;
            spell.position = Some(from);
        } else {
            spell.start = time.to;
            spell.position = self.position.map(|at| Waypoint {
                time: time.to,
                ..at
            });
        }
        Verdict::So(spell)
    }
}

/// A detector with all that it needs, for reading stored fixes.
pub(crate) struct Detection<'a> {
    pub detector: Detector,
    pub book: &'a Rulebook,
    pub sensor: SensorValue<'a>,
}

impl<'a> Detection<'a> {
    pub(crate) fn new(book: &'a Rulebook, sensor: SensorValue<'a>) -> Self {
        Self {
            detector: Detector::default(),
            book,
            sensor,
        }
    }

    /// With an end for each spell of which nothing has been heard for too long before `now`.
    pub(crate) fn finish(mut self, now: Millis) -> Vec<Event> {
        for number in 0..self.detector.spells.len() {
            self.detector.end_if_unheard(number, now, self.book);
        }
        self.detector.events
    }
}

/// Begin it [`Rulebook::warm_up`] before the times that are wanted.
impl Tracer for Detection<'_> {
    fn add(&mut self, fix: Fix<'_>) {
        self.detector.add(fix, self.book, self.sensor);
    }

    fn is_settled(&self) -> bool {
        self.detector.stepper.is_settled() && self.detector.visits.is_settled()
    }

    fn needs_more(&self, range: TimeRange) -> bool {
        let Detector {
            stepper,
            visits,
            spells,
            ..
        } = &self.detector;
        // A trip is noticed a little after it has begun.
        let is_short = |last: Waypoint| last.time < range.to + self.book.trips.stop;
        stepper.last().is_some_and(is_short)
            || visits.may_have_left_before(range.to)
            || spells
                .iter()
                .flatten()
                .any(|spell| range.contains(spell.start))
    }
}
