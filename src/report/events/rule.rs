//! A depot's rule: what counts as an event, and who is told.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{EventKind, Hours};
use crate::fix::LaneTails;

/// A late fix has this much of its device's history read again.
const LONGEST_SPELL: Duration = Duration::from_secs(24 * 3600);
const LONGEST_SILENCE: Duration = Duration::from_secs(366 * 24 * 3600);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct EventRule {
    pub name: String,
    pub kind: EventKind,
    /// For a crossing, none means every zone. Any other event counts only inside it.
    pub zone: Option<String>,
    pub group: Option<String>,
    /// In km/h, or in the sensor's unit.
    pub over: Option<f64>,
    pub under: Option<f64>,
    pub sensor: Option<String>,
    pub duration: Option<Duration>,
    /// The rule holds only in these; `out_of_hours` only outside them.
    pub hours: Option<Hours>,
    pub channels: Vec<String>,
    /// When it last changed. Only later fixes notify by it.
    pub since: LaneTails,
}

impl EventRule {
    /// How long something must be so.
    pub(crate) fn least_duration(&self) -> Duration {
        self.duration.unwrap_or(match self.kind {
            EventKind::Idling => Duration::from_secs(5 * 60),
            EventKind::Silent => Duration::from_secs(3600),
            _ => Duration::ZERO,
        })
    }

    /// Whether it can take over the fixes that came under `earlier`, with no event new or gone.
    pub(crate) fn carries_on_from(&self, earlier: &Self) -> bool {
        let as_earlier = Self {
            channels: earlier.channels.clone(),
            since: earlier.since,
            ..self.clone()
        };
        // An alarm is an event whatever its rule says.
        as_earlier == *earlier || (self.kind.is_alarm() && self.kind == earlier.kind)
    }

    pub(super) fn is_past_a_threshold(&self, value: f64) -> bool {
        self.over.is_some_and(|over| value > over) || self.under.is_some_and(|under| value < under)
    }

    /// Of two values that are past a threshold, the one that is further past.
    pub(super) fn worse(&self, value: f64, other: f64) -> f64 {
        let excess = |value: f64| {
            let above = self.over.map_or(0.0, |over| value - over);
            above.max(self.under.map_or(0.0, |under| under - value))
        };
        if excess(other) > excess(value) {
            other
        } else {
            value
        }
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        use EventKind::{OutOfHours, Sensor, Silent, Speeding};

        let kind = self.kind;
        let has_threshold = self.over.is_some() || self.under.is_some();
        let lacks = [
            ("--over", kind == Speeding && self.over.is_none()),
            ("--sensor", kind == Sensor && self.sensor.is_none()),
            ("--over or --under", kind == Sensor && !has_threshold),
            ("--hours", kind == OutOfHours && self.hours.is_none()),
        ];
        if let Some((flag, _)) = lacks.iter().find(|(_, is_so)| *is_so) {
            return Err(format!("a rule on {} needs {flag}", kind.name()));
        }
        let has_no_use_for = [
            (
                "--over",
                self.over.is_some() && !matches!(kind, Speeding | Sensor),
            ),
            ("--under", self.under.is_some() && kind != Sensor),
            ("--sensor", self.sensor.is_some() && kind != Sensor),
            (
                "--for",
                self.duration.is_some() && !kind.is_spell() && kind != Silent,
            ),
        ];
        if let Some((flag, _)) = has_no_use_for.iter().find(|(_, is_so)| *is_so) {
            return Err(format!("a rule on {} takes no {flag}", kind.name()));
        }
        self.check_figures()
    }

    fn check_figures(&self) -> Result<(), String> {
        if !self
            .over
            .iter()
            .chain(&self.under)
            .all(|number| number.is_finite())
        {
            return Err("--over and --under are numbers".to_owned());
        }
        if self.kind == EventKind::Speeding && self.over <= Some(0.0) {
            return Err("a speed limit is above 0".to_owned());
        }
        if self
            .under
            .zip(self.over)
            .is_some_and(|(under, over)| under > over)
        {
            return Err("--under is above --over, so every value would be an event".to_owned());
        }
        let allowed = match self.kind {
            EventKind::Silent => Duration::from_secs(1)..=LONGEST_SILENCE,
            _ => Duration::ZERO..=LONGEST_SPELL,
        };
        if !allowed.contains(&self.least_duration()) {
            let [least, most] = [allowed.start(), allowed.end()].map(Duration::as_secs);
            return Err(format!("--for is from {least} s to {} hours", most / 3600));
        }
        Ok(())
    }
}
