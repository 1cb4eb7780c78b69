//! Times as they are written in files. Whatever would take a guess asks for an option instead.

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::problem::{Problem, quoted};
use crate::fix::Millis;
use crate::fix::time::{self, Written};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum DateOrder {
    /// Day first: 01/02/2026 is in February
    Dmy,
    /// Month first: 01/02/2026 is in January
    Mdy,
    /// Year first: 26/02/01 and 260201 are in February
    Ymd,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Dates {
    pub zone: Option<TimeZone>,
    /// From the option, or from an earlier date in the file that could be read only one way.
    pub order: Option<DateOrder>,
}

impl Dates {
    pub(super) fn read(&mut self, text: &str) -> Result<Millis, Problem> {
        let text = text.trim();
        let unreadable = |why: &str| Problem::from(format!("the time {} {why}", quoted(text)));
        if let Ok(number) = text.parse::<f64>() {
            if text.contains("E+") {
                return Err(unreadable(
                    "was rounded by a spreadsheet: format its column as text",
                ));
            } else if (30_000.0..60_000.0).contains(&number) {
                return Err(unreadable(
                    "is a spreadsheet's day number: format its column as a date and time",
                ));
            }
        }
        let written = match time::parse(text) {
            Some(written) => Some(written),
            None => self.standardise(text)?.as_deref().and_then(time::parse),
        };
        match (written, &self.zone) {
            (Some(Written::Instant(time)), _) => Ok(time),
            (Some(Written::Local(local)), Some(zone)) => {
                match zone.to_ambiguous_timestamp(local).unambiguous() {
                    Ok(time) => Ok(time.into()),
                    Err(_) => Err(unreadable(
                        "happened twice or never, as the clocks changed: write its offset",
                    )),
                }
            }
            (Some(Written::Local(_)), None) => Err(Problem::NeedsOption(format!(
                "the time {} has no zone: give one with --time-zone, such as UTC or Europe/Istanbul",
                quoted(text)
            ))),
            (Some(Written::Date(_)), _) => Err(unreadable("has no time of day")),
            (None, _) => Err(unreadable("is not a date and time")),
        }
    }

    /// For a row whose date may be in a cell of its own. `time` may also be a whole instant.
    pub(super) fn read_apart(&mut self, date: &str, time: &str) -> Result<Millis, Problem> {
        if date.is_empty() {
            return self.read(time);
        }
        let (whole, fraction) = time.split_at(time.find('.').unwrap_or(time.len()));
        let clock = match whole.len() {
            _ if time.find(':').is_some_and(|colon| colon <= 2) => time.to_owned(),
            // A spreadsheet drops the first zero. With fewer digits, it could be HHMM.
            5 | 6 if is_digits(whole) => {
                let digits = format!("{whole:0>6}");
                format!(
                    "{}:{}:{}{fraction}",
                    &digits[..2],
                    &digits[2..4],
                    &digits[4..]
                )
            }
            1..=4 if is_digits(whole) => {
                let time = quoted(time);
                return Err(format!(
                    "the time of day {time} is not HHMMSS: format its column as text"
                )
                .into());
            }
            _ => return self.read(time),
        };
        let date = self.separate(date)?;
        self.read(&format!("{date} {clock}"))
    }

    /// Puts slashes into a date that is all digits.
    fn separate(&self, date: &str) -> Result<String, Problem> {
        let [first, second] = match date.len() {
            _ if !is_digits(date) => return Ok(date.to_owned()),
            8 if date
                .parse::<Date>()
                .is_ok_and(|date| (1980..2100).contains(&date.year())) =>
            {
                [4, 6]
            }
            6 if self.order.is_none() => {
                return Err(Problem::NeedsOption(format!(
                    "the date {} may begin with its year, day or month: say which with --date-order ymd, dmy or mdy",
                    quoted(date)
                )));
            }
            6 | 8 => [2, 4],
            _ => return Ok(date.to_owned()),
        };
        Ok(format!(
            "{}/{}/{}",
            &date[..first],
            &date[first..second],
            &date[second..]
        ))
    }

    /// For a sheet's cell, which may leave out the time of day. A date alone stays a date.
    pub(crate) fn read_cell(&mut self, text: &str) -> Result<Written, String> {
        let is_bare = !text.contains(':');
        let read = match time::parse(text) {
            Some(Written::Date(date)) => Ok(Written::Date(date)),
            _ if is_bare => match self.date(text) {
                Ok(Some(date)) => Ok(Written::Date(date)),
                Ok(None) => {
                    return Err(format!(
                        "{} is not a date, such as 2026-03-01",
                        quoted(text)
                    ));
                }
                Err(problem) => Err(problem),
            },
            _ => self.read(text).map(Written::Instant),
        };
        read.map_err(|(Problem::Row(_, message) | Problem::NeedsOption(message))| message)
    }

    /// Rewrites the likes of `1/3/2026 8:05 PM` and `1 Mar 2026 20:05:00 UTC` as RFC 3339.
    fn standardise(&mut self, text: &str) -> Result<Option<String>, Problem> {
        let Some(colon) = text.find(':') else {
            return Ok(None);
        };
        let date = text[..colon].trim_end_matches(|c: char| c.is_ascii_digit());
        let Some((time, zone)) = time_of_day(&text[date.len()..]) else {
            return Ok(None);
        };
        Ok(self
            .date(date.trim_end_matches('T').trim())?
            .map(|date| format!("{date}T{time}{zone}")))
    }

    fn date(&mut self, text: &str) -> Result<Option<Date>, Problem> {
        let parts: Vec<_> = text
            .split(|c: char| !c.is_alphanumeric())
            .filter(|part| !part.is_empty())
            .collect();
        let [first, second, third] = parts[..] else {
            return Ok(None);
        };
        let named = |part: &str| {
            MONTHS
                .iter()
                .position(|month| part.len() >= 3 && month.starts_with(&part.to_lowercase()))
        };
        let month = |part: &str| {
            named(part)
                .map(|index| index as i8 + 1)
                .or_else(|| part.parse().ok())
        };
        let date = |year: &str, month_part: &str, day: &str| {
            let year = match (year.len(), year.parse().ok()?) {
                (4, year) => year,
                (2, year @ 80..) => 1900 + year,
                (2, year) => 2000 + year,
                _ => return None,
            };
            Date::new(year, month(month_part)?, day.parse().ok()?).ok()
        };
        let may_be_year_first = first.len() == 2 && third.len() <= 2;
        let is_year_first =
            first.len() == 4 || (may_be_year_first && self.order == Some(DateOrder::Ymd));
        if is_year_first && named(first).is_none() {
            return Ok(date(first, second, third));
        }
        let day_first = date(third, second, first);
        let month_first = date(third, first, second);
        if named(first).or(named(second)).is_some() || day_first == month_first {
            return Ok(day_first.or(month_first));
        }
        let order = match (self.order, day_first, month_first) {
            (Some(order), ..) if order != DateOrder::Ymd => order,
            // With a short year, even 25/03/26 may be year first.
            (None, Some(_), None) if third.len() == 4 => DateOrder::Dmy,
            (None, None, Some(_)) => DateOrder::Mdy,
            _ => {
                let or_year = if may_be_year_first {
                    ", or ymd if it is year-first"
                } else {
                    ""
                };
                let message = format!(
                    "the date {} may be day-first or month-first: say which with --date-order dmy or mdy{or_year}",
                    quoted(text)
                );
                return Err(Problem::NeedsOption(message));
            }
        };
        Ok(if *self.order.insert(order) == DateOrder::Dmy {
            day_first
        } else {
            month_first
        })
    }
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Splits `8:05:00 PM UTC` into a time and a zone in RFC 3339's spelling.
fn time_of_day(text: &str) -> Option<(Time, String)> {
    let (clock, rest) = text.split_at(
        text.find(|c: char| !matches!(c, '0'..='9' | ':' | '.' | ','))
            .unwrap_or(text.len()),
    );
    let time: Time = if clock.find(':')? == 1 {
        format!("0{clock}").parse()
    } else {
        clock.parse()
    }
    .ok()?;
    let rest = rest.trim().to_uppercase();
    let (hour, zone) = match rest.split_at_checked(2) {
        Some((half @ ("AM" | "PM"), zone)) if time.hour() <= 12 => (
            time.hour() % 12 + if half == "PM" { 12 } else { 0 },
            zone.trim(),
        ),
        _ => (time.hour(), &rest[..]),
    };
    let zone = match zone.strip_prefix("UTC").or(zone.strip_prefix("GMT")) {
        Some("") => "Z",
        Some(offset) => offset,
        None => zone,
    };
    let is_zone = zone.is_empty() || zone == "Z" || zone.starts_with(['+', '-']);
    Some((
        time.with().hour(hour).build().ok().filter(|_| is_zone)?,
        zone.to_owned(),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str, order: Option<DateOrder>) -> Result<String, Problem> {
        Dates {
            zone: Some(time::zone("Europe/Berlin").unwrap()),
            order,
        }
        .read(text)
        .map(|time| time.to_string())
    }

    #[test]
    fn spellings_with_one_meaning_are_read() {
        for text in [
            "2026/03/25 21:05",
            "25.03.2026 21:05:00",
            "3/25/2026 9:05:00 PM",
            "25-Mar-26 20:05 UTC",
            "March 25, 2026 23:05 +03:00",
        ] {
            assert_eq!(read(text, None).unwrap(), "2026-03-25T20:05:00Z", "{text}");
        }
        assert_eq!(
            read("1/2/26 12:00 AM", Some(DateOrder::Dmy)).unwrap(),
            "2026-01-31T23:00:00Z"
        );
    }

    #[test]
    fn nothing_is_guessed() {
        assert!(matches!(
            read("01/02/2026 08:00", None),
            Err(Problem::NeedsOption(_))
        ));
        for text in [
            "2026-10-25 02:30",
            "46082.33",
            "1.77E+09",
            "2026-03-01",
            "2026-03-01 08:00 EST",
            "25/03/2026 08:00",
        ] {
            assert!(
                matches!(read(text, Some(DateOrder::Mdy)), Err(Problem::Row(..))),
                "{text}"
            );
        }
    }
}
