//! When each alarm is raised, and the gentler condition on which it clears.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::trend::Trend;
use super::{ChannelStatus, Reading, advice, forwarding};
use crate::fix::time::spell_duration;
use crate::fix::{LaneId, Millis};

/// An alarm on a measurement clears only once things have been calm for this long.
const CALM_FOR: Duration = Duration::from_secs(5);
const SPIKE_FACTOR: f64 = 4.0;
const LARGEST_SKEW: Duration = Duration::from_secs(120);
const CLEARED_KEPT: usize = 20;

#[derive(Clone, Copy, Debug)]
pub(crate) struct AlarmSettings {
    pub live_age: Duration,
    pub trend_window: Duration,
    /// Fewer dead letters than this in the trend window are never a spike.
    pub dead_letter_spike: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct Alarm {
    pub name: String,
    pub since: Millis,
    pub message: String,
    /// What to do about it.
    #[serde(default)]
    pub advice: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct ClearedAlarm {
    pub name: String,
    pub since: Millis,
    pub until: Millis,
    /// The last that it had.
    pub message: String,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct AlarmChange {
    #[serde(flatten)]
    pub alarm: Alarm,
    /// `raised` or `cleared`.
    pub state: &'static str,
}

pub(super) enum Verdict {
    Raise(String),
    /// Neither bad enough to raise it nor good enough to clear it.
    Hold,
    Calm,
    /// The cause was a fact, not a measurement, and it is gone.
    Over,
}

impl Verdict {
    fn of_measurement(raise: Option<String>, calm: bool) -> Self {
        raise.map_or(if calm { Self::Calm } else { Self::Hold }, Self::Raise)
    }

    pub(super) fn of_fact(raise: Option<String>) -> Self {
        raise.map_or(Self::Over, Self::Raise)
    }
}

type Rule = fn(&Alarms, &Reading, &Trend) -> Verdict;

/// Each with its alarm's name and advice.
pub(super) const RULES: [(&str, Rule, &str); 17] = [
    ("live_lag", live_lag, advice::LIVE_LAG),
    ("backlog_growing", backlog_growing, advice::BACKLOG_GROWING),
    ("lane_full", lane_full, advice::LANE_FULL),
    ("lane_paused", lane_paused, advice::LANE_PAUSED),
    ("register_full", register_full, advice::REGISTER_FULL),
    ("disk_low", disk_low, advice::DISK_LOW),
    ("store_failing", store_failing, advice::STORE_FAILING),
    (
        "dead_letter_spike",
        dead_letter_spike,
        advice::DEAD_LETTER_SPIKE,
    ),
    ("breaker_open", breaker_open, advice::BREAKER_OPEN),
    ("clock_skew", clock_skew, advice::CLOCK_SKEW),
    ("segment_damaged", segment_damaged, advice::SEGMENT_DAMAGED),
    ("data_lost", data_lost, advice::DATA_LOST),
    ("notify_failing", notify_failing, advice::NOTIFY_FAILING),
    (
        "certificate_failing",
        certificate_failing,
        advice::CERTIFICATE_FAILING,
    ),
    ("forward_behind", forwarding::behind, advice::FORWARD_BEHIND),
    (
        "forward_expiring",
        forwarding::expiring,
        advice::FORWARD_EXPIRING,
    ),
    (
        "device_contested",
        forwarding::contested,
        advice::DEVICE_CONTESTED,
    ),
];

pub(super) struct Alarms {
    settings: AlarmSettings,
    /// Each with the uptime at which it was last not calm.
    raised: BTreeMap<&'static str, (Alarm, Duration)>,
    /// The latest first.
    cleared: VecDeque<ClearedAlarm>,
    dropped_before: u64,
}

impl Alarms {
    pub(super) fn new(settings: AlarmSettings) -> Self {
        Self {
            settings,
            raised: BTreeMap::new(),
            cleared: VecDeque::new(),
            dropped_before: 0,
        }
    }

    pub(super) fn raised(&self) -> Vec<Alarm> {
        self.raised
            .values()
            .map(|(alarm, _)| alarm.clone())
            .collect()
    }

    pub(super) fn cleared(&self) -> Vec<ClearedAlarm> {
        self.cleared.iter().cloned().collect()
    }

    pub(super) fn judge(&mut self, reading: &Reading, trend: &Trend) -> Vec<AlarmChange> {
        let mut changes = Vec::new();
        for (name, rule, advice) in RULES {
            match (rule(self, reading, trend), self.raised.get_mut(name)) {
                (Verdict::Raise(message), Some((alarm, troubled))) => {
                    alarm.message = message;
                    *troubled = reading.uptime;
                }
                (Verdict::Raise(message), None) => {
                    let alarm = Alarm {
                        name: name.to_owned(),
                        since: reading.now,
                        message,
                        advice: advice.to_owned(),
                    };
                    changes.push(AlarmChange {
                        alarm: alarm.clone(),
                        state: "raised",
                    });
                    self.raised.insert(name, (alarm, reading.uptime));
                }
                (Verdict::Hold, Some((_, troubled))) => *troubled = reading.uptime,
                (Verdict::Calm, Some((_, troubled))) if reading.uptime < *troubled + CALM_FOR => {}
                _ => changes.extend(self.clear(name, reading.now)),
            }
        }
        self.dropped_before = reading.dropped;
        changes
    }

    fn clear(&mut self, name: &str, now: Millis) -> Option<AlarmChange> {
        let (alarm, _) = self.raised.remove(name)?;
        self.cleared.push_front(ClearedAlarm {
            name: alarm.name.clone(),
            since: alarm.since,
            until: now,
            message: alarm.message.clone(),
        });
        self.cleared.truncate(CLEARED_KEPT);
        Some(AlarmChange {
            alarm,
            state: "cleared",
        })
    }
}

fn live_lag(alarms: &Alarms, reading: &Reading, _: &Trend) -> Verdict {
    let age = reading.lanes[LaneId::Live].age;
    let limit = alarms.settings.live_age;
    Verdict::of_measurement(
        (age > limit).then(|| format!("the oldest live fix has waited {:.1} s", age.as_secs_f64())),
        age <= limit / 2,
    )
}

fn backlog_growing(_: &Alarms, reading: &Reading, trend: &Trend) -> Verdict {
    let raise = LaneId::BOTH.into_iter().find_map(|lane| {
        let per_second = trend.widening(reading, lane)?;
        Some(format!(
            "the {} lane takes in {per_second:.1} more fixes a second than it writes",
            lane.name()
        ))
    });
    Verdict::of_measurement(
        raise,
        LaneId::BOTH
            .iter()
            .all(|lane| trend.has_stopped_widening(reading, *lane)),
    )
}

fn lane_full(alarms: &Alarms, reading: &Reading, _: &Trend) -> Verdict {
    let full_lane = LaneId::BOTH
        .into_iter()
        .find(|lane| reading.lanes[*lane].full);
    let causes = [
        (reading.dropped > alarms.dropped_before).then(|| {
            format!(
                "the backfill lane is full, and has dropped {} fixes",
                reading.dropped
            )
        }),
        full_lane.map(|lane| {
            format!(
                "the {} lane is full, so its senders are refused",
                lane.name()
            )
        }),
        reading
            .dead_letters_full
            .then(|| "dlq.limit is reached, so unreadable packets are refused".to_owned()),
        reading.held_full.then(|| {
            "devices.hold_limit is reached, so devices that await approval are refused".to_owned()
        }),
    ];
    Verdict::of_measurement(
        causes.into_iter().flatten().next(),
        reading
            .lanes
            .iter()
            .all(|lane| lane.waiting_bytes < lane.limit_bytes / 10 * 9),
    )
}

fn lane_paused(_: &Alarms, reading: &Reading, _: &Trend) -> Verdict {
    let paused = LaneId::BOTH
        .into_iter()
        .find(|lane| reading.lanes[*lane].paused)
        .map(|lane| lane.name());
    Verdict::of_fact(paused.map(|lane| {
        format!("the {lane} lane is paused: `trackyard lanes resume {lane}` restarts it")
    }))
}

fn register_full(_: &Alarms, reading: &Reading, _: &Trend) -> Verdict {
    Verdict::of_fact(reading.register_full.clone())
}

fn disk_low(_: &Alarms, reading: &Reading, _: &Trend) -> Verdict {
    let free = reading.free_bytes;
    let reserve = reading.reserve_bytes;
    let refused = if free < reserve / 2 {
        "all fixes are"
    } else {
        "backfill is"
    };
    let message = || {
        format!(
            "{} of disk is free and the reserve is {}, so {refused} refused",
            ByteSize(free),
            ByteSize(reserve)
        )
    };
    Verdict::of_measurement(
        (free < reserve || free == 0).then(message),
        free / 11 >= reserve / 10,
    )
}

fn store_failing(_: &Alarms, reading: &Reading, _: &Trend) -> Verdict {
    Verdict::of_measurement(reading.store_failure.clone(), true)
}

fn certificate_failing(_: &Alarms, reading: &Reading, _: &Trend) -> Verdict {
    Verdict::of_fact(reading.certificate_failure.clone())
}

fn dead_letter_spike(alarms: &Alarms, reading: &Reading, trend: &Trend) -> Verdict {
    let (recent, usual) = trend.dead_letters(reading);
    let threshold = (usual * SPIKE_FACTOR).max(alarms.settings.dead_letter_spike as f64);
    let window = spell_duration(alarms.settings.trend_window);
    let message = || {
        format!(
            "{recent} new dead letters in {window}, against a usual {usual:.0}: see `trackyard dlq summary`"
        )
    };
    Verdict::of_measurement(
        (recent as f64 >= threshold).then(message),
        (recent as f64) < threshold / 2.0,
    )
}

fn breaker_open(_: &Alarms, reading: &Reading, _: &Trend) -> Verdict {
    let message = || {
        "queries are slow or failing, so readers get stale answers or are asked to wait".to_owned()
    };
    Verdict::of_measurement(
        (reading.cache.breaker == "open").then(message),
        reading.cache.breaker != "half_open",
    )
}

fn clock_skew(_: &Alarms, reading: &Reading, _: &Trend) -> Verdict {
    let now = reading.now;
    let skew = Duration::from_secs(reading.clock_skew_ms.unsigned_abs() / 1000);
    if let Some(why) = reading.clock_doubt {
        Verdict::Raise(format!(
            "the server's clock says {now}, but {why}; nothing expires meanwhile"
        ))
    } else if skew >= LARGEST_SKEW {
        let way = if reading.clock_skew_ms > 0 {
            "ahead of"
        } else {
            "behind"
        };
        let skew = spell_duration(skew);
        Verdict::Raise(format!(
            "the server's clock says {now}, which is {skew} {way} the trackers'"
        ))
    } else if skew >= LARGEST_SKEW / 2 {
        Verdict::Hold
    } else {
        Verdict::Over
    }
}

fn segment_damaged(_: &Alarms, reading: &Reading, _: &Trend) -> Verdict {
    let count = reading.damaged_segments;
    Verdict::of_fact((count > 0).then(|| {
        format!(
            "damaged or missing segments: {count}; `trackyard verify --repair` saves what it can"
        )
    }))
}

fn data_lost(_: &Alarms, reading: &Reading, _: &Trend) -> Verdict {
    let advise = |loss| {
        format!("{loss}. Restore a backup, or accept the loss with `trackyard verify --repair`")
    };
    Verdict::of_fact(reading.data_loss.as_ref().map(advise))
}

fn notify_failing(_: &Alarms, reading: &Reading, _: &Trend) -> Verdict {
    let trouble = |(name, channel): (&String, &ChannelStatus)| {
        let ChannelStatus {
            waiting, dropped, ..
        } = channel;
        let cause = channel.error.as_deref().unwrap_or("it is too slow");
        channel.failing.then(|| {
            format!(
                "the channel {name} has {waiting} notices waiting and {dropped} dropped: {cause}"
            )
        })
    };
    Verdict::of_fact(reading.channels.iter().find_map(trouble))
}
