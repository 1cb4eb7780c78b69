//! A silent tracker is a timer on its last contact.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::edit::LedgerEdit;
use super::{EventId, Events, keys};
use crate::db::{Family, Result};
use crate::fix::{Millis, time};
use crate::fleet::{Device, Moment};
use crate::report::Waypoint;
use crate::report::events::{Event, EventKind, EventRule};

const SAVE_EVERY: Duration = Duration::from_secs(60);
/// The clock has been set if it differs by this much from the time that has passed.
const CLOCK_STEP: Duration = Duration::from_secs(30);

pub(crate) struct SilenceTimer {
    /// Every silence that began by then has been raised.
    checked: Millis,
    saved: Millis,
    /// The last turn, by both clocks. None before the first.
    last_turn: Option<(Millis, Instant)>,
    not_before: Instant,
    /// Each with its device and that one's last contact.
    still_silent: BTreeMap<EventId, (String, Millis)>,
}

impl SilenceTimer {
    pub(crate) fn open(events: &Events) -> Result<Self> {
        let saved = events.db.get(Family::Events, keys::SILENCES_CHECKED)?;
        let mut still_silent = BTreeMap::new();
        for id in events.ledger.ids_on(keys::STILL_SILENT)? {
            let entry = events.ledger.get(id)?;
            still_silent.extend(entry.map(|entry| (id, (entry.device, entry.event.shown_from))));
        }
        Ok(Self {
            checked: saved.unwrap_or_else(Millis::now),
            saved: saved.unwrap_or(Millis::MIN),
            last_turn: None,
            not_before: time::monotonic(),
            still_silent,
        })
    }

    pub(crate) fn take_turn(&mut self, events: &Events) -> Result<()> {
        self.end_silences(events)?;
        let rule_set = events.rule_set();
        let rules = rule_set.catalogue.rules.iter().map(AsRef::as_ref);
        let rules: Vec<&EventRule> = rules
            .filter(|rule: &&EventRule| rule.kind == EventKind::Silent)
            .collect();
        let moment = events.fleet.moment();
        let now = moment.now();
        let longest = rules.iter().map(|rule| rule.least_duration()).max();
        let patience = longest
            .unwrap_or_default()
            .min(events.fleet.settings.offline_after);
        if self.must_wait(now, patience) {
            return Ok(());
        }
        if rules.is_empty() {
            self.checked = now;
            return Ok(());
        }

        let tombstone = events.store.tombstones().current().last_number;
        let mut begun = Vec::new();
        events.fleet.register.walk(|device| {
            for event in self.silences_of(device, &rules, &moment) {
                begun.push((device.id.clone(), event));
            }
        });
        let watch = events.watch.lock();
        if events.has_removal_after(tombstone) {
            return Ok(());
        }
        let mut edit = LedgerEdit::new(events, &watch);
        // A last contact that a crash has put back must not begin the same silence again.
        let must_save = !begun.is_empty() || now.distance_to(self.saved) > SAVE_EVERY;
        for (device, event) in begun {
            let group = events.fleet.identity_of(&device, now).group;
            let rules = rule_set.rules_for(&event, group.as_deref());
            if !rules.is_empty() && !rule_set.catalogue.vehicles.has_retired(&device, now) {
                let last_contact = event.shown_from;
                let id = edit.raise(&device, event, &rules, None)?;
                self.still_silent
                    .insert(id, (device.to_string(), last_contact));
                events.edition.fetch_add(1, Ordering::SeqCst);
            }
        }
        if must_save {
            edit.changes
                .write
                .put(Family::Events, keys::SILENCES_CHECKED, &now);
            self.saved = now;
        }
        edit.commit()?;
        self.checked = now;
        Ok(())
    }

    /// After the server has been off, or its clock has jumped, every tracker looks silent. So they are
    /// given time to make contact.
    fn must_wait(&mut self, now: Millis, patience: Duration) -> bool {
        let instant = time::monotonic();
        let last_turn = self.last_turn.replace((now, instant));
        let has_kept_pace =
            |(then, at): (Millis, Instant)| now.distance_to(then + (instant - at)) < CLOCK_STEP;
        if !last_turn.is_some_and(has_kept_pace) {
            self.not_before = instant + patience.min(now.since(self.checked));
        }
        instant < self.not_before
    }

    /// Those that have begun since the last check.
    fn silences_of(&self, device: &Device, rules: &[&EventRule], moment: &Moment) -> Vec<Event> {
        let (last_seen, position) = device.presence(moment, |presence| {
            let position = presence.marker.map(|marker| Waypoint::of(&marker.point));
            (presence.last_seen, position)
        });
        let silence = |rule: &&EventRule| {
            let last_contact = last_seen.filter(|_| !device.is_held)?;
            let time = last_contact + rule.least_duration();
            (self.checked < time && time <= moment.now()).then(|| Event {
                rule: Some(rule.name.clone()),
                position,
                shown_from: last_contact,
                ..Event::at(EventKind::Silent, time)
            })
        };
        rules.iter().filter_map(silence).collect()
    }

    fn end_silences(&mut self, events: &Events) -> Result<()> {
        let moment = events.fleet.moment();
        let mut ended = Vec::new();
        for (id, (device, last_contact)) in &self.still_silent {
            let device = events.fleet.register.get(device);
            let seen =
                device.and_then(|device| device.presence(&moment, |presence| presence.last_seen));
            ended.extend(
                seen.filter(|seen| seen > last_contact)
                    .map(|seen| (*id, seen)),
            );
        }
        if ended.is_empty() {
            return Ok(());
        }
        let watch = events.watch.lock();
        let mut edit = LedgerEdit::new(events, &watch);
        for &(id, seen) in &ended {
            if let Some(entry) = events.ledger.get(id)? {
                edit.change(entry, |entry| {
                    entry.event.end = Some(seen.max(entry.event.time))
                });
            }
        }
        edit.commit()?;
        events.edition.fetch_add(1, Ordering::SeqCst);
        ended
            .iter()
            .for_each(|(id, _)| _ = self.still_silent.remove(id));
        Ok(())
    }
}
