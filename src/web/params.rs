//! A request's parameters: words, areas, groups, and ranges of time and of days.

use std::time::Duration;

use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query};
use clap::ValueEnum;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::Deserialize;
use utoipa::IntoParams;

use super::error::ApiError;
use crate::fix::time::{self, Side, Written};
use crate::fix::{Degrees, Millis, Point, TimeRange};
use crate::format::table::TableFormat;

const MAX_REPORT_DAYS: i32 = 3660;

pub(super) type Params<T> = Result<Query<T>, QueryRejection>;
pub(super) type DeviceId = Result<Path<String>, PathRejection>;

/// Reads one of a fixed set of words.
pub(super) fn choice<T: ValueEnum>(
    name: &str,
    text: Option<&str>,
    default: T,
) -> Result<T, ApiError> {
    text.map_or(Ok(default), |text| {
        T::from_str(text, true).map_err(|_| {
            ApiError::bad_parameter(
                name,
                format!("{text:?} is not one of {}", crate::format::names_of::<T>()),
            )
        })
    })
}

/// An empty parameter is as good as none.
pub(super) fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

pub(super) fn count_up_to(
    name: &str,
    text: &Option<String>,
    most: usize,
) -> Result<Option<usize>, ApiError> {
    let read = |text: &str| {
        let count = text.parse().ok().filter(|count| (1..=most).contains(count));
        count.ok_or_else(|| {
            ApiError::bad_parameter(name, format!("it is not a number from 1 to {most}"))
        })
    };
    given(text).map(read).transpose()
}

/// Of a log book or a fleet report.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum BookFormat {
    Table,
    Json,
    Csv,
    Xlsx,
}

impl BookFormat {
    pub(crate) fn of_table(self) -> Option<TableFormat> {
        match self {
            Self::Table => Some(TableFormat::Table),
            Self::Json => None,
            Self::Csv => Some(TableFormat::Csv),
            Self::Xlsx => Some(TableFormat::Xlsx),
        }
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum ReportBy {
    /// A row for each vehicle
    Vehicle,
    /// A row for each vehicle and day
    Day,
}

/// Reads a time, a date in `zone`, or how long ago. `bare_times` is the zone of a time without one.
pub(crate) fn bound(
    text: &str,
    side: Side,
    zone: &TimeZone,
    bare_times: &TimeZone,
) -> Result<Millis, String> {
    let found = match time::parse(&time::restore_plus(text)) {
        Some(Written::Instant(time)) => Some(time),
        Some(Written::Local(local)) => bare_times.to_timestamp(local).ok().map(Millis::from),
        Some(Written::Date(date)) if side == Side::To => Some(
            date.tomorrow()
                .map_or(Millis::MAX, |next| Millis::start_of(next, zone)),
        ),
        Some(Written::Date(date)) => Some(Millis::start_of(date, zone)),
        None => humantime::parse_duration(text)
            .ok()
            .map(|ago| Millis::now() - ago),
    };
    found.ok_or_else(|| {
        format!("{text:?} is not a time (2026-03-01T08:00:00Z), a date (2026-03-01) or how long ago (2h)")
    })
}

#[derive(Debug, Default, Deserialize, IntoParams, clap::Args)]
#[into_params(parameter_in = Query)]
pub(crate) struct RangeParams {
    /// The start: a time, a date, or how long ago, such as 2h
    #[arg(long, value_name = "WHEN")]
    pub from: Option<String>,
    /// The end, which is excluded; a bare date includes that day
    #[arg(long, value_name = "WHEN")]
    pub to: Option<String>,
}

impl RangeParams {
    /// Without a `from`, the range is the `default_length` before its end, or everything before it.
    /// An error comes with the name of its parameter.
    pub(crate) fn resolve(
        &self,
        zone: &TimeZone,
        bare_times: &TimeZone,
        default_length: Option<Duration>,
    ) -> Result<TimeRange, (&'static str, String)> {
        let read = |name, text: &Option<String>, side| {
            let given = text.as_deref().filter(|text| !text.is_empty());
            given
                .map(|text| bound(text, side, zone, bare_times).map_err(|problem| (name, problem)))
                .transpose()
        };
        let from = read("from", &self.from, Side::From)?;
        let to = read("to", &self.to, Side::To)?;
        let from =
            from.or_else(|| default_length.map(|length| to.unwrap_or_else(Millis::now) - length));
        let range = TimeRange {
            from: from.unwrap_or(Millis::MIN),
            to: to.unwrap_or(Millis::MAX),
        };
        if range.from >= range.to {
            return Err((
                "to",
                format!("{} is not after `from`, which is {}", range.to, range.from),
            ));
        }
        Ok(range)
    }
}

impl From<(&'static str, String)> for ApiError {
    fn from((name, problem): (&'static str, String)) -> Self {
        Self::bad_parameter(name, problem)
    }
}

#[derive(Debug, Deserialize, IntoParams, clap::Args)]
#[into_params(parameter_in = Query)]
pub(crate) struct DaysParams {
    /// One day, as 2026-03-01 [default: today]
    #[arg(long, conflicts_with_all = ["month", "from", "to"])]
    pub date: Option<String>,
    /// One month, as 2026-03
    #[arg(long, conflicts_with_all = ["from", "to"])]
    pub month: Option<String>,
    /// The first day
    #[arg(long, value_name = "DATE")]
    pub from: Option<String>,
    /// The last day, which is included [default: today]
    #[arg(long, value_name = "DATE")]
    pub to: Option<String>,
}

impl DaysParams {
    /// The first and the last day.
    pub(super) fn resolve(&self, zone: &TimeZone) -> Result<(Date, Date), ApiError> {
        let today = Millis::now().date_in(zone);
        let day = |name: &str, text: &str, side| {
            // Totals are by day, so a time that is not a midnight cannot be honoured.
            let time = bound(text, side, zone, zone)
                .ok()
                .filter(|time| Millis::start_of(time.date_in(zone), zone) == *time);
            let day = time.map(|time| time.plus(-i64::from(side == Side::To)).date_in(zone));
            day.ok_or_else(|| {
                ApiError::bad_parameter(name, format!("{text:?} is not a date, such as 2026-03-01"))
            })
        };
        let (first, last) = match (&self.date, &self.month, &self.from, &self.to) {
            (None, None, None, None) => (today, today),
            (Some(date), None, None, None) => {
                day("date", date, Side::From).map(|day| (day, day))?
            }
            (None, Some(month), None, None) => {
                let first = format!("{month}-01").parse::<Date>();
                let first = first.map_err(|_| {
                    ApiError::bad_parameter(
                        "month",
                        format!("{month:?} is not a month, such as 2026-03"),
                    )
                })?;
                (first, first.last_of_month())
            }
            (None, None, Some(from), to) => (
                day("from", from, Side::From)?,
                to.as_ref()
                    .map_or(Ok(today), |to| day("to", to, Side::To))?,
            ),
            (None, None, None, Some(_)) => {
                return Err(ApiError::bad_parameter("from", "it is needed with `to`"));
            }
            _ => {
                return Err(ApiError::bad_parameter(
                    "date",
                    "give only one of date, month, and from with to",
                ));
            }
        };
        match (last - first).get_days() {
            ..0 => Err(ApiError::bad_parameter(
                "to",
                format!("{last} is before `from`, which is {first}"),
            )),
            MAX_REPORT_DAYS.. => Err(ApiError::bad_parameter(
                "from",
                format!("a report covers at most {MAX_REPORT_DAYS} days"),
            )),
            _ => Ok((first, last)),
        }
    }
}

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct AreaParams {
    /// West, south, east and north, in degrees. A west that is greater than the east crosses the antimeridian.
    bbox: Option<String>,
}

#[derive(Clone, Copy)]
pub(super) struct Area([f64; 4]);

impl AreaParams {
    pub(super) fn resolve(&self) -> Result<Option<Area>, ApiError> {
        let read = |text: &String| {
            let numbers = text.split(',').map(|part| {
                part.trim()
                    .parse()
                    .ok()
                    .filter(|number: &f64| number.is_finite())
            });
            let edges: Option<[f64; 4]> = numbers
                .collect::<Option<Vec<_>>>()
                .and_then(|numbers| numbers.try_into().ok());
            let area = edges
                .filter(|[_, south, _, north]| south <= north)
                .map(Area);
            area.ok_or_else(|| {
                ApiError::bad_parameter("bbox", "it is not four numbers: west,south,east,north")
            })
        };
        self.bbox.as_ref().map(read).transpose()
    }
}

impl Area {
    pub(super) fn contains(self, point: &Point) -> bool {
        self.contains_place([point.lat, point.lon])
    }

    pub(super) fn contains_place(self, [lat, lon]: [Degrees; 2]) -> bool {
        let Self([west, south, east, north]) = self;
        // Each stream asks this of every change, and a remainder is slow.
        let wrapped = |degrees: f64| match degrees {
            0.0..360.0 => degrees,
            -360.0..0.0 => degrees + 360.0,
            _ => degrees.rem_euclid(360.0),
        };
        let width = if east >= west {
            east - west
        } else {
            wrapped(east - west)
        };
        (south..=north).contains(&lat.get()) && wrapped(lon.get() - west) <= width
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct GroupParams {
    /// Only this group's vehicles and devices.
    group: Option<String>,
}

impl GroupParams {
    pub(super) fn resolve(&self) -> Option<String> {
        self.group.clone().filter(|group| !group.is_empty())
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct IdParams {
    /// As its list shows it.
    pub id: String,
}
