//! Why a device has no position, in plain words.

use std::time::Duration;

use serde::Serialize;
use utoipa::ToSchema;

use super::activity::Activity;
use super::profile::MAX_CLOCK_OFFSET_SECONDS;
use super::reception::{MessageKind, Tally};
use super::{Cause, Denied, Device, Moment, State, Trouble};
use crate::fix::Millis;
use crate::protocol;

/// Less than this may be the network's delay.
const CLOCK_SLACK_SECONDS: i64 = 120;
/// Time zones are multiples of this apart.
const ZONE_STEP_SECONDS: i64 = 15 * 60;

#[derive(Serialize, ToSchema)]
pub(crate) struct Diagnosis {
    pub device: String,
    /// Null if it is not in the register.
    state: Option<State>,
    /// Null until it is heard after a start, as are the next two.
    protocol: Option<&'static str>,
    address: Option<String>,
    last_message: Option<MessageKind>,
    last_seen: Option<Millis>,
    last_fix: Option<Millis>,
    /// What is wrong now, the most telling first. Empty if its positions are coming in.
    pub problems: Vec<Problem>,
    /// All that has gone wrong since the server started, the latest first.
    pub faults: Vec<FaultCount>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Problem {
    pub cause: Cause,
    explanation: String,
    /// If its clock is or may be wrong, the offset that would mend it.
    clock_offset_seconds: Option<i64>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct FaultCount {
    cause: Cause,
    count: u64,
    first: Millis,
    last: Millis,
    explanation: String,
}

impl From<&Trouble> for Problem {
    fn from(trouble: &Trouble) -> Self {
        Self::new(trouble.cause, trouble.advice())
    }
}

impl Problem {
    pub(crate) fn new(cause: Cause, explanation: String) -> Self {
        Self {
            cause,
            explanation,
            clock_offset_seconds: None,
        }
    }
}

impl From<&Tally> for FaultCount {
    fn from(tally: &Tally) -> Self {
        Self {
            cause: tally.trouble.cause,
            count: tally.count,
            first: tally.first,
            last: tally.last,
            explanation: tally.trouble.advice(),
        }
    }
}

impl Diagnosis {
    /// For an id that is not in the register.
    pub(crate) fn of_stranger(device: &str, problems: Vec<Problem>) -> Self {
        Self {
            device: device.to_owned(),
            state: None,
            protocol: None,
            address: None,
            last_message: None,
            last_seen: None,
            last_fix: None,
            problems,
            faults: Vec::new(),
        }
    }

    /// For a reader who has seen the tracker only since that time.
    pub(crate) fn hide_before(&mut self, time: Millis) {
        self.faults.retain(|fault| fault.first >= time);
        self.last_fix.take_if(|fix| *fix < time);
        if self.last_seen.take_if(|seen| *seen < time).is_some() {
            self.address = None;
            self.last_message = None;
            let explanation = "It has not been heard since it came to this vehicle.".to_owned();
            self.problems = vec![Problem::new(Cause::Silent, explanation)];
        }
    }

    /// The last time that anything came of it, sound or not.
    pub(crate) fn last_heard(&self) -> Option<Millis> {
        self.last_seen
            .max(self.faults.first().map(|fault| fault.last))
    }
}

impl Device {
    pub(crate) fn diagnose(&self, moment: &Moment) -> Diagnosis {
        let activity = self.activity.lock();
        let reception = &activity.reception;
        Diagnosis {
            device: self.id.to_string(),
            state: Some(self.state_of(&activity, moment)),
            protocol: reception.source.map(protocol::name_of),
            address: reception.address.map(|address| address.to_string()),
            last_message: reception.last_message,
            last_seen: activity.sighting.last_seen,
            last_fix: activity.marker_time(),
            problems: self.problems(&activity, moment),
            faults: reception.tallies.iter().rev().map(Into::into).collect(),
        }
    }

    /// Whether it is in contact and yet has a problem. It is quicker than a diagnosis.
    pub(crate) fn is_in_trouble(&self, moment: &Moment) -> bool {
        let activity = self.activity.lock();
        let tallies = &activity.reception.tallies;
        let has_fault = tallies.iter().any(|tally| tally.is_current);
        let has_problem = has_fault || wrong_clock_seconds(&activity, moment).is_some();
        has_problem && !self.is_held && silence(&activity, moment).is_none()
    }

    fn problems(&self, activity: &Activity, moment: &Moment) -> Vec<Problem> {
        let mut problems = Vec::from_iter(self.is_held.then(|| (&held_stranger(&self.id)).into()));
        problems.extend(silence(activity, moment));
        let tallies = activity.reception.tallies.iter().rev();
        let current = tallies.filter(|tally| tally.is_current);
        problems.extend(current.map(|tally| Problem::from(&tally.trouble)));
        if let Some(lead_seconds) = wrong_clock_seconds(activity, moment) {
            problems.push(self.wrong_clock(lead_seconds));
        }
        if problems.is_empty() {
            problems.extend(self.lack_of_positions(activity, moment));
        }
        problems
    }

    fn wrong_clock(&self, lead_seconds: i64) -> Problem {
        let lead = rounded_lead(lead_seconds);
        let way = if lead > 0 { "ahead" } else { "behind" };
        let offset = self.offset_for(lead);
        let remedy = match offset {
            Some(offset) => format!("Set its time zone, or run {}.", self.command_to_set(offset)),
            None => "No offset reaches that far; update or reset the tracker.".to_owned(),
        };
        let explanation = format!("Its clock is {} {way}. {remedy}", spell_seconds(lead));
        Problem {
            clock_offset_seconds: offset,
            ..Problem::new(Cause::WrongClock, explanation)
        }
    }

    /// Its times have been corrected by the offset that it has already.
    fn offset_for(&self, lead_seconds: i64) -> Option<i64> {
        let offset = self.profile.clock_offset_seconds + lead_seconds;
        (offset.abs() <= MAX_CLOCK_OFFSET_SECONDS).then_some(offset)
    }

    fn command_to_set(&self, offset_seconds: i64) -> String {
        let sign = if offset_seconds < 0 { '-' } else { '+' };
        let minutes = offset_seconds.abs() / 60;
        let offset = format!("{sign}{:02}:{:02}", minutes / 60, minutes % 60);
        let id = for_a_shell(&self.id);
        format!("`trackyard devices set {id} --clock-offset {offset}`")
    }

    /// For one that is in contact, and has no fault.
    fn lack_of_positions(&self, activity: &Activity, moment: &Moment) -> Option<Problem> {
        let is_old = |age: Duration| age > moment.settings.offline_after;
        let marker_time = activity.marker_time();
        if marker_time.is_some_and(|time| !is_old(moment.present.agreed.since(time))) {
            return None;
        }
        let lead_seconds = activity.reception.lead_ms.unwrap_or(0) / 1000;
        if !is_old(Duration::from_secs(lead_seconds.min(0).unsigned_abs())) {
            return Some((&Trouble::new(Cause::NoPosition)).into());
        }
        let lead = rounded_lead(lead_seconds);
        let mut explanation = format!(
            "Its last position was {} old when it came, as if from its buffer.",
            spell_seconds(lead)
        );
        let may_be_a_zone = lead % ZONE_STEP_SECONDS == 0 && !activity.reception.is_lead_changing;
        let offset = self.offset_for(lead).filter(|_| may_be_a_zone);
        if let Some(offset) = offset {
            let command = self.command_to_set(offset);
            explanation += &format!(
                " If it has been in coverage all along, its clock is behind: run {command}."
            );
        }
        Some(Problem {
            clock_offset_seconds: offset,
            ..Problem::new(Cause::OldPositions, explanation)
        })
    }
}

pub(crate) fn held_stranger(id: &str) -> Trouble {
    let explanation = format!(
        "Its id is unknown, so its fixes are held. If it is yours, run `trackyard devices approve {}`.",
        for_a_shell(id)
    );
    Trouble::explained(Cause::UnknownId, explanation)
}

pub(crate) fn refused_stranger(id: &str, denied: Denied) -> Trouble {
    let explanation = match denied {
        Denied::Unknown => format!(
            "Its id is unknown, so it is refused. If it is yours, run `trackyard devices add {}`.",
            for_a_shell(id)
        ),
        Denied::TooMany => {
            "Its id is unknown, and the register has no room for it: see devices.limit.".to_owned()
        }
    };
    Trouble::explained(Cause::UnknownId, explanation)
}

/// People paste these commands, and anyone can choose an id. So an odd one is not spelled out.
fn for_a_shell(id: &str) -> &str {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_./:@".contains(letter);
    let is_safe = id.chars().all(is_plain) && !id.starts_with('-');
    if is_safe { id } else { "ID" }
}

fn silence(activity: &Activity, moment: &Moment) -> Option<Problem> {
    let last_fault = activity.reception.tallies.last().map(|tally| tally.last);
    let last_heard = activity.sighting.last_seen.max(last_fault);
    let explanation = match last_heard.map(|time| moment.now().since(time)) {
        Some(silence) if silence <= moment.settings.offline_after => return None,
        Some(silence) => format!(
            "It is silent: nothing has come from it for {}. Check its power, its SIM card's credit \
             and the coverage.",
            spell_seconds(silence.as_secs() as i64)
        ),
        None => {
            "It is silent: nothing has ever come from it. Check its power, its SIM card and APN, \
                 the server's address and port in it, and any firewall."
                .to_owned()
        }
    };
    Some(Problem::new(Cause::Silent, explanation))
}

/// No buffer holds the future, so one fix shows a fast clock. A slow one must have kept pace.
fn wrong_clock_seconds(activity: &Activity, moment: &Moment) -> Option<i64> {
    let lead = activity.reception.lead_ms? / 1000;
    let believed = (activity.time(moment).now.get() - moment.present.agreed.get()) / 1000;
    let is_slow = believed < -CLOCK_SLACK_SECONDS && (lead - believed).abs() <= CLOCK_SLACK_SECONDS;
    let is_wrong = is_slow || lead > CLOCK_SLACK_SECONDS;
    (is_wrong && moment.present.receipt.clock_trusted).then_some(lead)
}

/// To a time zone's difference if it is near one, and otherwise to the minute.
fn rounded_lead(seconds: i64) -> i64 {
    let to_nearest = |step: i64| (seconds + step / 2).div_euclid(step) * step;
    let zone = to_nearest(ZONE_STEP_SECONDS);
    let is_a_zone = zone != 0 && (zone - seconds).abs() <= CLOCK_SLACK_SECONDS;
    if is_a_zone { zone } else { to_nearest(60) }
}

/// Without its sign.
fn spell_seconds(seconds: i64) -> String {
    let minutes = seconds.abs() / 60;
    match (minutes / 60, minutes % 60) {
        (0, 0) => format!("{} s", seconds.abs()),
        (0, minutes) => format!("{minutes} min"),
        (hours @ 48.., _) => format!("{} days", hours / 24),
        (hours, 0) => format!("{hours} h"),
        (hours, minutes) => format!("{hours} h {minutes} min"),
    }
}
