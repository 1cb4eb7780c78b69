//! Some hours of each week, such as `Mon-Fri 06:00-20:00, Sat 08:00-12:00`.

use std::ops::Range;
use std::str::FromStr;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::fix::Millis;

const DAYS: [&str; 7] = [
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
    "sunday",
];
const DAY_MINUTES: u32 = 24 * 60;
const WEEK_MINUTES: u32 = 7 * DAY_MINUTES;
const MAX_BYTES: usize = 256;

/// It is stored as it was written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Hours {
    text: String,
    /// In minutes from Monday's start. Sunday night may run past the week's end.
    periods: Vec<Range<u32>>,
}

impl Hours {
    pub(crate) fn include(&self, time: Millis, zone: &TimeZone) -> bool {
        let local = zone.to_datetime(time.timestamp());
        let day = local.weekday().to_monday_zero_offset() as u32;
        let minute = day * DAY_MINUTES + local.hour() as u32 * 60 + local.minute() as u32;
        let has = |period: &Range<u32>| {
            period.contains(&minute) || period.contains(&(minute + WEEK_MINUTES))
        };
        self.periods.iter().any(has)
    }
}

fn day(word: &str) -> Option<u32> {
    let word = word.to_lowercase();
    let number = DAYS
        .iter()
        .position(|day| word.len() >= 2 && day.starts_with(&word))?;
    Some(number as u32)
}

/// `Mon`, or `Sat-Mon`.
fn days(word: &str) -> Option<impl Iterator<Item = u32> + use<>> {
    let (first, last) = word.split_once('-').unwrap_or((word, word));
    let first = day(first)?;
    let after_the_first = (day(last)? + 7 - first) % 7;
    Some((first..=first + after_the_first).map(|day| day % 7))
}

fn minute(word: &str) -> Option<u32> {
    let (hour, minute) = word.split_once(':')?;
    let hour: u8 = hour.parse().ok()?;
    let minute: u8 = minute.parse().ok().filter(|minute| *minute < 60)?;
    Some(u32::from(hour) * 60 + u32::from(minute)).filter(|minute| *minute <= DAY_MINUTES)
}

/// `22:00-06:00` ends on the next day.
fn minutes(word: &str) -> Option<Range<u32>> {
    let (start, end) = word.split_once('-')?;
    let start = minute(start)?;
    let end = minute(end).filter(|end| *end != start)?;
    Some(start..if end < start { end + DAY_MINUTES } else { end })
}

impl FromStr for Hours {
    type Err = String;

    /// Times belong to the days before them, or to every day. Days with no times are whole.
    fn from_str(text: &str) -> Result<Self, String> {
        if text.len() > MAX_BYTES {
            return Err(format!("hours take at most {MAX_BYTES} bytes"));
        }
        let advice = "write hours like \"Mon-Fri 06:00-20:00, Sat 08:00-12:00\"";
        let mut periods = Vec::new();
        let mut add = |days: &[u32], minutes: Range<u32>| {
            let starts = days.iter().map(|day| day * DAY_MINUTES);
            periods.extend(starts.map(|start| start + minutes.start..start + minutes.end));
        };
        let mut current_days: Vec<_> = (0..7).collect();
        let mut have_times = true;
        let plain = text.replace('–', "-").replace(" - ", "-");
        for word in plain.split([' ', ',', ';']).filter(|word| !word.is_empty()) {
            if let Some(minutes) = minutes(word) {
                add(&current_days, minutes);
                have_times = true;
                continue;
            }
            let days = days(word).ok_or(format!("{word:?} is no days or times: {advice}"))?;
            if std::mem::take(&mut have_times) {
                current_days.clear();
            }
            current_days.extend(days);
        }
        if !have_times {
            add(&current_days, 0..DAY_MINUTES);
        }
        if periods.is_empty() {
            return Err(advice.to_owned());
        }
        Ok(Self {
            text: text.trim().to_owned(),
            periods,
        })
    }
}

impl TryFrom<String> for Hours {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Hours> for String {
    fn from(hours: Hours) -> Self {
        hours.text
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fix::time;

    /// 2026-03-02 is a Monday, and the clocks in Rome go forward on the 29th.
    #[test]
    fn hours_are_local_and_may_run_past_midnight() {
        let rome = time::zone("Europe/Rome").unwrap();
        for (text, moment, expected) in [
            ("Mon-Fri 06:00-20:00", "2026-03-02T05:00:00Z", true),
            ("Mon-Fri 06:00-20:00", "2026-03-02T19:00:00Z", false),
            ("Mon-Fri 06:00-20:00", "2026-03-30T04:00:00Z", true),
            ("Mon-Fri 06:00-20:00, Sat", "2026-03-07T22:30:00Z", true),
            (
                "mon,wednesday 8:00-12:00 13:00-17:00",
                "2026-03-02T14:00:00Z",
                true,
            ),
            (
                "mon,wednesday 8:00-12:00 13:00-17:00",
                "2026-03-03T14:00:00Z",
                false,
            ),
            ("Sat-Sun 22:00-06:00", "2026-03-02T04:00:00Z", true),
            ("Sat-Sun 22:00-06:00", "2026-03-07T04:00:00Z", false),
            ("22:00 - 24:00", "2026-03-04T22:59:00Z", true),
        ] {
            let hours: Hours = text.parse().unwrap();
            let moment = time::parse_utc(moment).unwrap();
            assert_eq!(hours.include(moment, &rome), expected, "{text} at {moment}");
        }
        for text in [
            "",
            "Mon 6-20",
            "Funday",
            "Mon 06:00-25:00",
            "08:00-08:00",
            "T",
        ] {
            assert!(text.parse::<Hours>().is_err(), "{text}");
        }
    }
}
