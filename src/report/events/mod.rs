//! What happened, by a depot's rules. `docs/events.md` states them.
//!
//! An alarm is one fix's own word. All other events but silences come from a [`Detector`], which never
//! looks ahead. So a fix can change only the events that were decided at its time or later.

mod alarms;
mod detector;
mod hours;
mod movement;
mod rule;
mod shifts;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Waypoint;
use crate::fix::{Millis, TimeRange};
pub(crate) use alarms::{alarms_depend_on, alarms_of, has_alarm};
pub(crate) use detector::{Detection, Detector, Rulebook};
pub(crate) use hours::Hours;
pub(crate) use rule::EventRule;
pub(crate) use shifts::pair_shifted;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    ToSchema,
    clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub(crate) enum EventKind {
    Sos,
    PowerCut,
    Crash,
    Towed,
    Alarm,
    ZoneEntered,
    ZoneLeft,
    Speeding,
    Idling,
    Sensor,
    OutOfHours,
    Silent,
}

impl EventKind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Sos => "sos",
            Self::PowerCut => "power_cut",
            Self::Crash => "crash",
            Self::Towed => "towed",
            Self::Alarm => "alarm",
            Self::ZoneEntered => "zone_entered",
            Self::ZoneLeft => "zone_left",
            Self::Speeding => "speeding",
            Self::Idling => "idling",
            Self::Sensor => "sensor",
            Self::OutOfHours => "out_of_hours",
            Self::Silent => "silent",
        }
    }

    /// The tracker says so, and it needs no rule.
    pub(crate) fn is_alarm(self) -> bool {
        self.is_urgent() || matches!(self, Self::Towed | Self::Alarm)
    }

    /// It waits for no other message, and is shown until it is acknowledged.
    pub(crate) fn is_urgent(self) -> bool {
        matches!(self, Self::Sos | Self::PowerCut | Self::Crash)
    }

    pub(crate) fn is_crossing(self) -> bool {
        matches!(self, Self::ZoneEntered | Self::ZoneLeft)
    }

    /// Something is so for a while, and the event has an end.
    pub(crate) fn is_spell(self) -> bool {
        matches!(
            self,
            Self::Speeding | Self::Idling | Self::Sensor | Self::OutOfHours
        )
    }

    pub(crate) fn is_detected(self) -> bool {
        self.is_crossing() || self.is_spell()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Event {
    pub kind: EventKind,
    /// None for an alarm, which is the same event whichever rules tell of it.
    pub rule: Option<String>,
    pub zone: Option<String>,
    /// A tracker's own word for its alarm, or a sensor's name.
    pub detail: Option<String>,
    pub time: Millis,
    pub is_time_unknown: bool,
    /// Of a spell or a silence that is over.
    pub end: Option<Millis>,
    /// If there was none at its time, the last before.
    pub position: Option<Waypoint>,
    /// The furthest past the threshold: km/h, or a sensor's value.
    pub peak: Option<f64>,
    /// The time of the first fix that shows it,
    pub shown_from: Millis,
    /// and of the one that made it certain.
    pub decided: Millis,
}

impl Event {
    pub(crate) fn at(kind: EventKind, time: Millis) -> Self {
        Self {
            kind,
            rule: None,
            zone: None,
            detail: None,
            time,
            is_time_unknown: false,
            end: None,
            position: None,
            peak: None,
            shown_from: time,
            decided: time,
        }
    }

    /// The times of the fixes that it rests on.
    pub(crate) fn evidence(&self) -> TimeRange {
        TimeRange {
            from: self.shown_from,
            to: self.decided.plus(1),
        }
    }

    /// A spell has happened only once it has lasted as long as its rule asks.
    pub(crate) fn happened(&self) -> Millis {
        if self.kind.is_spell() {
            self.decided
        } else {
            self.time
        }
    }

    /// Equal for events that only their times tell apart.
    pub(crate) fn cause(&self) -> (EventKind, [Option<&str>; 3]) {
        let names = [&self.rule, &self.zone, &self.detail];
        (self.kind, names.map(Option::as_deref))
    }
}
