//! Instants, UTC days and ranges, and the ways that people spell them.

use std::borrow::Cow;
use std::fmt;
use std::ops::{Add, Sub};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::temporal::{DateTimePrinter, Pieces};
use jiff::tz::TimeZone;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const DAY_MS: i64 = 86_400_000;

/// Milliseconds since 1970 UTC, within the years 1 to 9999 so that each can be printed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, utoipa::ToSchema)]
#[schema(as = Time, value_type = String, format = DateTime, description = "RFC 3339, in UTC")]
pub(crate) struct Millis(i64);

impl Millis {
    pub(crate) const MIN: Self = Self(-62_135_596_800_000);
    pub(crate) const MAX: Self = Self(253_402_128_000_000);

    pub(crate) const fn new(ms: i64) -> Self {
        if ms < Self::MIN.0 {
            Self::MIN
        } else if ms > Self::MAX.0 {
            Self::MAX
        } else {
            Self(ms)
        }
    }

    pub(crate) fn now() -> Self {
        #[cfg(test)]
        if let Some(simulated) = crate::os::simulated::wall_clock() {
            return simulated;
        }
        Timestamp::now().into()
    }

    pub(crate) const fn get(self) -> i64 {
        self.0
    }

    pub(crate) fn plus(self, ms: i64) -> Self {
        Self::new(self.0.saturating_add(ms))
    }

    pub(crate) fn day(self) -> Day {
        Day(self.0.div_euclid(DAY_MS) as i32)
    }

    /// Zero if `earlier` is in fact later.
    pub(crate) fn since(self, earlier: Self) -> Duration {
        Duration::from_millis((self.0 - earlier.0).max(0) as u64)
    }

    pub(crate) fn distance_to(self, other: Self) -> Duration {
        Duration::from_millis(self.0.abs_diff(other.0))
    }

    pub(crate) fn timestamp(self) -> Timestamp {
        Timestamp::from_millisecond(self.0).expect("Millis is narrower than Timestamp")
    }

    pub(crate) fn date_in(self, zone: &TimeZone) -> Date {
        zone.to_datetime(self.timestamp()).date()
    }

    pub(crate) fn start_of(date: Date, zone: &TimeZone) -> Self {
        let beyond = if date.year() < 0 {
            Self::MIN
        } else {
            Self::MAX
        };
        zone.to_timestamp(date.into()).map_or(beyond, Self::from)
    }

    pub(crate) fn from_utc(date: Date, time: Time) -> Option<Self> {
        TimeZone::UTC
            .to_timestamp(date.to_datetime(time))
            .ok()
            .map(Self::from)
    }

    /// Unix seconds, or milliseconds from 10^11 up, which as seconds would be past the year 5000.
    fn from_unix(number: f64) -> Self {
        let ms = if number.abs() < 1e11 {
            number * 1e3
        } else {
            number
        };
        Self::new(ms.round() as i64)
    }

    pub(crate) fn write(self, out: &mut Vec<u8>) {
        let digits = if self.0 % 1000 == 0 { 0 } else { 3 };
        DateTimePrinter::new()
            .precision(Some(digits))
            .print_timestamp(&self.timestamp(), out)
            .expect("a Vec takes any write");
    }
}

impl From<Timestamp> for Millis {
    fn from(timestamp: Timestamp) -> Self {
        Self::new(timestamp.as_millisecond())
    }
}

impl Add<Duration> for Millis {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        self.plus(i64::try_from(duration.as_millis()).unwrap_or(i64::MAX))
    }
}

impl Sub<Duration> for Millis {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        self.plus(-i64::try_from(duration.as_millis()).unwrap_or(i64::MAX))
    }
}

impl fmt::Display for Millis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = Vec::new();
        self.write(&mut text);
        f.write_str(&String::from_utf8_lossy(&text))
    }
}

/// Text in JSON, an integer on disk.
impl Serialize for Millis {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.collect_str(self)
        } else {
            serializer.serialize_i64(self.0)
        }
    }
}

impl<'de> Deserialize<'de> for Millis {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            Timestamp::deserialize(deserializer).map(Self::from)
        } else {
            i64::deserialize(deserializer).map(Self::new)
        }
    }
}

/// The monotonic time, for what the simulation must be able to hurry.
pub(crate) fn monotonic() -> Instant {
    #[cfg(test)]
    if let Some(world) = crate::os::simulated::current() {
        return world.lock().monotonic;
    }
    Instant::now()
}

/// A UTC day, counted from 1970-01-01.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Day(pub i32);

impl Day {
    pub(crate) fn range(self) -> TimeRange {
        let from = Millis::new(i64::from(self.0) * DAY_MS);
        TimeRange {
            from,
            to: from.plus(DAY_MS),
        }
    }
}

impl fmt::Display for Day {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.range().from.date_in(&TimeZone::UTC).fmt(f)
    }
}

/// Includes `from` and excludes `to`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct TimeRange {
    pub from: Millis,
    pub to: Millis,
}

impl TimeRange {
    pub(crate) const ALL: Self = Self {
        from: Millis::MIN,
        to: Millis::MAX,
    };

    pub(crate) fn instant(time: Millis) -> Self {
        Self {
            from: time,
            to: time.plus(1),
        }
    }

    /// Both dates are included.
    pub(crate) fn of_dates(first: Date, last: Date, zone: &TimeZone) -> Self {
        Self {
            from: Millis::start_of(first, zone),
            to: Millis::start_of(last.tomorrow().unwrap_or(last), zone),
        }
    }

    /// None if they share no instant.
    pub(crate) fn overlap(self, other: Self) -> Option<Self> {
        let from = self.from.max(other.from);
        let to = self.to.min(other.to);
        (from < to).then_some(Self { from, to })
    }

    pub(crate) fn contains(self, time: Millis) -> bool {
        self.from <= time && time < self.to
    }

    /// Whether any instant from `first` to `last`, both included, is in the range.
    pub(crate) fn touches(self, first: Millis, last: Millis) -> bool {
        first < self.to && self.from <= last
    }

    /// The shortest range that holds both.
    pub(crate) fn and(self, other: Self) -> Self {
        Self {
            from: self.from.min(other.from),
            to: self.to.max(other.to),
        }
    }

    pub(crate) fn widened(self, margin: Duration) -> Self {
        Self {
            from: self.from - margin,
            to: self.to + margin,
        }
    }
}

/// Of a range.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Side {
    From,
    /// A bare date includes its day.
    To,
}

/// A time as it was written, which may leave its zone open.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Written {
    Instant(Millis),
    Local(DateTime),
    Date(Date),
}

/// Reads RFC 3339, with a `T` or a space and with or without a zone, or a Unix time.
pub(crate) fn parse(text: &str) -> Option<Written> {
    let text = text.trim();
    // As Unix times, 20260301 would be in 1970 and 20260301080000 in 2612.
    let is_compact = matches!(text.len(), 8 | 14)
        && text.starts_with("20")
        && text.bytes().all(|byte| byte.is_ascii_digit());
    if is_compact && text.len() == 14 {
        return parse(&format!("{}T{}", &text[..8], &text[8..]));
    } else if !is_compact && let Ok(number) = text.parse::<f64>() {
        return number
            .is_finite()
            .then(|| Written::Instant(Millis::from_unix(number)));
    }
    let pieces = Pieces::parse(text).ok()?;
    let Some(time) = pieces.time() else {
        return Some(Written::Date(pieces.date()));
    };
    let local = pieces.date().to_datetime(time);
    match pieces.to_numeric_offset() {
        Some(offset) => Some(Written::Instant(offset.to_timestamp(local).ok()?.into())),
        None => Some(Written::Local(local)),
    }
}

/// Reads a time that came over the network, where no zone means UTC.
pub(crate) fn parse_utc(text: &str) -> Option<Millis> {
    match parse(&restore_plus(text))? {
        Written::Instant(time) => Some(time),
        Written::Local(local) => Millis::from_utc(local.date(), local.time()),
        Written::Date(_) => None,
    }
}

fn pairs(digits: &str) -> Option<[i8; 3]> {
    let digits = digits
        .as_bytes()
        .as_chunks::<2>()
        .0
        .first_chunk::<3>()
        .filter(|_| digits.len() == 6)?;
    digits
        .as_flattened()
        .iter()
        .all(u8::is_ascii_digit)
        .then(|| digits.map(|[tens, ones]| ((tens - b'0') * 10 + ones - b'0') as i8))
}

/// Reads a receiver's `ddmmyy`.
pub(crate) fn date_digits(text: &str) -> Option<Date> {
    let [day, month, year] = pairs(text)?;
    Date::new(
        i16::from(year) + if year >= 80 { 1900 } else { 2000 },
        month,
        day,
    )
    .ok()
}

/// Reads a receiver's `hhmmss`, with any fraction. A leap second repeats the one before it.
pub(crate) fn clock_digits(text: &str) -> Option<Time> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let [hour, minute, second] = pairs(whole)?;
    let ms: u16 = format!("{fraction:0<3.3}").parse().ok()?;
    Time::new(
        hour,
        minute,
        if second == 60 { 59 } else { second },
        i32::from(ms) * 1_000_000,
    )
    .ok()
}

/// Finds a zone by its name or its offset.
pub(crate) fn zone(name: &str) -> Result<TimeZone, String> {
    let offset = || {
        jiff::fmt::temporal::DateTimeParser::new()
            .parse_time_zone(name)
            .ok()
            .filter(|_| name.starts_with(['+', '-']))
    };
    TimeZone::get(name).ok().or_else(offset).ok_or_else(|| {
        format!("{name:?} is not a time zone: write one like Europe/Istanbul, UTC or +03:00")
    })
}

pub(crate) fn zone_name(zone: &TimeZone) -> String {
    zone.iana_name().map_or_else(
        || zone.to_offset(Timestamp::now()).to_string(),
        str::to_owned,
    )
}

/// An unescaped `+` before an offset arrives from a query string as a space.
pub(crate) fn restore_plus(text: &str) -> Cow<'_, str> {
    match text.trim().rsplit_once(' ') {
        Some((time, offset)) if time.contains(':') => format!("{time}+{offset}").into(),
        _ => text.into(),
    }
}

/// In days at most: humantime alone would make 90 days into "2months 29days 2h 52m 48s".
pub(crate) fn spell_duration(duration: Duration) -> String {
    const DAY_SECONDS: u64 = DAY_MS as u64 / 1000;
    let days = duration.as_secs() / DAY_SECONDS;
    let rest = duration - Duration::from_secs(days * DAY_SECONDS);
    match days {
        0 | 1 => humantime::format_duration(duration).to_string(),
        _ if rest.is_zero() => format!("{days}days"),
        _ => format!("{days}days {}", humantime::format_duration(rest)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_is_spelled_in_days_at_most() {
        for text in ["1m 30s", "1day 2h", "90days", "400days 5m"] {
            let duration = humantime::parse_duration(text).unwrap();
            assert_eq!(spell_duration(duration), text);
        }
        assert!(spell_duration(Duration::MAX).starts_with("213503982334601days"));
    }

    #[test]
    fn every_spelling_of_a_time_is_read() {
        for (text, expected) in [
            ("2026-01-27T18:55:47Z", "2026-01-27T18:55:47Z"),
            ("2026-01-15 21:41:18.000", "2026-01-15T21:41:18Z"),
            ("2026-01-27T21:55:47 03:00", "2026-01-27T18:55:47Z"),
            ("1769540147.5", "2026-01-27T18:55:47.500Z"),
            ("1769540147011", "2026-01-27T18:55:47.011Z"),
            ("1e300", "9999-12-30T00:00:00Z"),
        ] {
            assert_eq!(parse_utc(text).unwrap().to_string(), expected, "{text}");
        }
        for text in [
            "",
            "NaN",
            "inf",
            "yesterday",
            "2026-02-30T00:00:00Z",
            "2026-01-27",
        ] {
            assert_eq!(parse_utc(text), None, "{text}");
        }
    }
}
