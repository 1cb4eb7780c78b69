//! What a channel is sent: JSON for a program, and text for people.

use std::collections::BTreeMap;
use std::fmt::Write;

use jiff::tz::TimeZone;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::events::{Notice, RuleSet};
use crate::fix::Millis;
use crate::format::escape;
use crate::query::{EventRow, Queries};

/// An event, with what a person needs who is not looking at the map.
#[derive(Serialize)]
struct Item {
    #[serde(flatten)]
    event: EventRow,
    local_time: String,
    link: String,
}

#[derive(Default)]
pub(super) struct Message {
    events: Vec<Item>,
    retracted: Vec<Item>,
    /// Of a digest's notices that are not spelled out, by kind.
    others: BTreeMap<&'static str, usize>,
    /// The app's address.
    app_url: String,
    is_trial: bool,
}

fn local_time(time: Millis, zone: &TimeZone) -> String {
    time.timestamp()
        .to_zoned_datetime(zone.clone())
        .strftime("%F %T %Z")
        .to_string()
}

fn link(event: &EventRow, app_url: &str) -> String {
    let vehicle = utf8_percent_encode(&event.device, NON_ALPHANUMERIC);
    let mut link = format!("{app_url}/#/map?vehicle={vehicle}&time={}", event.time);
    if let Some((lat, lon)) = event.lat.zip(event.lon) {
        _ = write!(link, "&at={lat:.5},{lon:.5},16");
    }
    link
}

impl Message {
    /// It spells out the first `most` notices, and counts the rest.
    pub(super) fn of(
        notices: &[Notice],
        most: usize,
        queries: &Queries,
        rule_set: &RuleSet,
        app_url: &str,
    ) -> Self {
        let mut message = Self {
            app_url: app_url.to_owned(),
            ..Self::default()
        };
        for notice in notices.iter().take(most) {
            let event = queries.describe_for_alert(&notice.entry, rule_set);
            let item = Item {
                local_time: local_time(event.time, &queries.settings.zone),
                link: link(&event, app_url),
                event,
            };
            match notice.is_retraction {
                true => message.retracted.push(item),
                false => message.events.push(item),
            }
        }
        for notice in notices.iter().skip(most) {
            let kind = if notice.is_retraction {
                "withdrawn"
            } else {
                notice.entry.event.kind.name()
            };
            *message.others.entry(kind).or_default() += 1;
        }
        message
    }

    pub(super) fn trial() -> Self {
        Self {
            is_trial: true,
            ..Self::default()
        }
    }

    pub(super) fn to_json(&self) -> Vec<u8> {
        let retracted: Vec<_> = self.retracted.iter().map(|item| item.event.id).collect();
        let mut message = json!({"events": self.events, "retracted": retracted});
        if self.is_trial {
            message["test"] = true.into();
        }
        let mut text = message.to_string().into_bytes();
        escape::in_json(&mut text, 0);
        text
    }

    /// The same each time that the same events are sent, so that a mailbox can drop repeats.
    pub(super) fn fingerprint(&self) -> String {
        let mut hash = Sha256::new();
        for items in [&self.events, &self.retracted] {
            items
                .iter()
                .for_each(|item| hash.update(item.event.id.to_string()));
            hash.update([0]);
        }
        hash.update(match self.is_trial {
            true => Millis::now().to_string(),
            false => format!("{:?}", self.others),
        });
        hex::encode(&hash.finalize()[..16])
    }

    pub(super) fn subject(&self) -> String {
        let count = self.events.len() + self.retracted.len() + self.others.values().sum::<usize>();
        let subject = match (self.events.first(), self.retracted.first()) {
            (None, None) => "Trackyard: a trial message".to_owned(),
            (Some(item), _) => item.headline(),
            (None, Some(item)) => format!("Withdrawn: {}", item.headline()),
        };
        let subject = match count {
            ..=1 => subject,
            _ => format!("{subject}, and {} more", count - 1),
        };
        let one_line = subject.replace(char::is_whitespace, " ");
        // A mail reader would take what follows for an encoded word.
        escape::for_a_terminal(&one_line).replace("=?", "= ?")
    }

    pub(super) fn text(&self) -> String {
        if self.is_trial {
            return "This channel works. Events will come the same way.\n".to_owned();
        }
        let mut paragraphs: Vec<_> = self.events.iter().map(Item::paragraph).collect();
        if !self.retracted.is_empty() {
            paragraphs.push(
                "Withdrawn, since fixes that came late show that it did not happen:".to_owned(),
            );
            paragraphs.extend(self.retracted.iter().map(Item::paragraph));
        }
        if !self.others.is_empty() {
            let counts = self
                .others
                .iter()
                .map(|(kind, count)| format!("{count} {}", kind.replace('_', " ")));
            let counts = Vec::from_iter(counts).join(", ");
            paragraphs.push(format!("And more: {counts}.\n{}/#/events", self.app_url));
        }
        paragraphs.join("\n\n") + "\n"
    }
}

impl Item {
    fn headline(&self) -> String {
        let EventRow {
            vehicle,
            summary,
            late,
            ..
        } = &self.event;
        format!("{vehicle}: {summary}{}", if *late { " (late)" } else { "" })
    }

    fn paragraph(&self) -> String {
        let EventRow {
            vehicle,
            summary,
            place,
            id,
            ..
        } = &self.event;
        let remarks: String = self
            .event
            .remarks()
            .map(|remark| format!(" ({remark})"))
            .collect();
        let place = place.as_deref().unwrap_or("place unknown");
        format!(
            "{vehicle}: {summary}{remarks}\n{}, {place}\n{}\nEvent {id}",
            self.local_time, self.link
        )
    }
}
